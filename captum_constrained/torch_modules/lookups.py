"""Watching a model's embedding lookups, to learn which codes its columns may hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

MOST_COLUMNS = 256  # More than this are pixels or the like, not categories.


class Lookups(TorchFunctionMode):
    """Records this thread's lookups in tables, keeps them in range, and puts them in the graph.

    Attributes:
        seen: The table and the flat indices of each lookup.
    """

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[tuple[Tensor, Tensor]] = []

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.embedding:
            indices, table, *rest = args
            return func(self._noted(table, indices), _tracked(table), *rest, **kwargs)
        if func is Tensor.__getitem__ and getattr(args[1], "dtype", None) == torch.long:
            return _tracked(args[0])[self._noted(*args)]
        return func(*args, **kwargs)

    def _noted(self, table: Tensor, indices: Tensor) -> Tensor:
        self.seen.append((table, indices.flatten().clone()))
        return indices.clamp(max=len(table) - 1)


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
        return watched.seen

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
