"""A model's embedding lookups: watching them, and fading tokens to give them gradients.

Both act on this thread's calls of `F.embedding`. They need no hook and no access to the model, so a
plain function works as a module does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

MOST_COLUMNS = 256  # More than this are pixels or the like, not categories.


class Lookup(NamedTuple):
    table: Tensor
    indices: Tensor  # The very tensor that the model passed.
    values: Tensor  # What it held at the time, flattened.
    padding: int | None
    is_embedding: bool  # Otherwise the table was indexed directly.


class Lookups(TorchFunctionMode):
    """Records lookups in `seen`, keeps them in range, and puts their tables in the graph."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[Lookup] = []

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.embedding:
            indices, table, *rest = args
            indices = self._noted(table, indices, kwargs.get("padding_idx"), True)
            return func(indices.clamp(min=0), _tracked(table), *rest, **kwargs)
        if func is Tensor.__getitem__ and getattr(args[1], "dtype", None) == torch.long:
            return _tracked(args[0])[self._noted(args[0], args[1], None, False)]
        return func(*args, **kwargs)

    def embedding_of(self, ids: Tensor) -> Lookup | None:
        embeddings = (each for each in self.seen if each.is_embedding)
        return next((each for each in embeddings if _are_ids(each.indices, ids)), None)

    def _noted(self, table: Tensor, indices: Tensor, padding: Any, is_embedding: bool) -> Tensor:
        self.seen.append(Lookup(table, indices, indices.flatten().clone(), padding, is_embedding))
        return indices.clamp(max=len(table) - 1)


class FadedTokens(TorchFunctionMode):
    """Where a model looks up `ids`, it gets vectors between those of `fill` and of `original`.

    Args:
        presence: The share of the original's vector for each token, which can have a gradient.
        fill: The ids that tokens fade toward, or None for a vector of zeros.
    """

    def __init__(
        self, ids: Tensor, presence: Tensor, original: Tensor, fill: Tensor | None
    ) -> None:
        super().__init__()
        self._ids, self._presence, self._original, self._fill = ids, presence, original, fill

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is not F.embedding or not _are_ids(args[0], self._ids):
            return func(*args, **kwargs)

        def vectors(ids: Tensor) -> Tensor:
            return func(self._arranged(ids, args[0]), *args[1:], **kwargs).detach()

        kept = vectors(self._original)
        gone = torch.zeros_like(kept) if self._fill is None else vectors(self._fill)
        return gone.lerp(kept, self._arranged(self._presence, args[0])[..., None].to(kept.dtype))

    def _arranged(self, values: Tensor, like: Tensor) -> Tensor:
        """`values`, transposed or sliced as the model did with the ids."""
        if not _is_view(like, self._ids):
            return values.to(like.device)
        own = values.clone(memory_format=torch.contiguous_format)
        return own.as_strided(like.shape, like.stride(), like.storage_offset())


def _are_ids(indices: Tensor, ids: Tensor) -> bool:
    """Whether these are the ids, and not the positions or segments that are also looked up."""
    return _is_view(indices, ids) or torch.equal(indices.to(ids), ids)


def _is_view(indices: Tensor, ids: Tensor) -> bool:
    return indices.untyped_storage().data_ptr() == ids.untyped_storage().data_ptr()


def _tracked(table: Tensor) -> Tensor:
    return table.detach().requires_grad_(table.is_floating_point())


def code_ranges(
    run: Callable[[Tensor], Any], point: Tensor, columns: Iterable[int]
) -> dict[int, tuple[int, int]]:
    """The lowest and highest code of each of `columns` that `run` looks up in an embedding.

    Each column of the (1, D) `point` is raised by one, to see which index follows it.
    """

    def lookups(at: Tensor) -> list[tuple[Tensor, Tensor]]:
        with Lookups() as watched:
            run(at)
        return [(each.table, each.values) for each in watched.seen]

    usual, uses = lookups(point), []
    for column in columns if usual else ():
        raised = point.clone()
        raised[0, column] += 1
        for (table, before), (_, after) in zip(usual, lookups(raised), strict=False):
            if before.shape == after.shape:
                offsets = before[after == before + 1] - int(point[0, column])
                uses += [(column, table, offset) for offset in offsets.tolist()]
    ranges: dict[int, tuple[int, int]] = {}
    for column, table, offset in uses:
        # Columns that share a table each have a stretch of it, which ends where the next starts.
        later = [start for _, other, start in uses if other is table and start > offset]
        low, high = max(0, -offset), min([len(table), *later]) - offset - 1
        known = ranges.get(column, (low, high))
        ranges[column] = max(low, known[0]), min(high, known[1])
    return ranges
