"""A tuple of inputs in which integer tensors hold the codes of categories."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..problem.batch import where_true
from ..projectors import Bounds, Integer
from ..torch_modules.extras import take_batched
from ..torch_modules.lookups import MOST_COLUMNS, code_ranges
from ..torch_modules.modes import EvaluationMode
from .flat import FlatProblem
from .tensors import TensorInputs
from .tokens import are_token_ids


def has_codes(inputs: Any) -> bool:
    """Whether `inputs` mixes integer tensors with float ones."""
    parts = inputs if isinstance(inputs, tuple) else ()
    has_floats = any(isinstance(part, Tensor) and part.is_floating_point() for part in parts)
    return has_floats and any(map(are_token_ids, parts))


class CodedInputs(TensorInputs):
    """Each code may become any other that its embedding has, at a cost of 1."""

    def __init__(self, inputs: tuple[Any, ...], model: Any, extras: tuple[Any, ...]) -> None:
        flags = [are_token_ids(part) for part in inputs]
        super().__init__(
            tuple(part.float() if flag else part for part, flag in zip(inputs, flags, strict=True))
        )
        self._dtypes = [part.dtype for part in inputs]
        self._is_code = self.layout.spread("inputs", tuple(flags), torch.bool)
        self._lower = torch.full_like(self._is_code, -torch.inf, dtype=self.origin.dtype)
        self._upper = -self._lower
        if self.layout.rows:
            self._learn_ranges(model, extras)

    def _learn_ranges(self, model: Any, extras: tuple[Any, ...]) -> None:
        columns = where_true(self._is_code[0]).tolist()
        first = torch.arange(1, device=self.origin.device)
        extras = take_batched(extras, first, self.layout.rows)
        with EvaluationMode(model) as mode, mode.watching():
            ranges = code_ranges(
                lambda point: self.feed(model, point.clone(), first, extras),
                self.origin[:1],
                columns[:MOST_COLUMNS],
            )
        if len(ranges) < len(columns):
            raise TypeError(
                f"Integer inputs have no gradient. Beside float ones they are up to {MOST_COLUMNS} "
                "categories, each of which forward_func looks up in an nn.Embedding, and these are "
                "not. Convert them to float, or hold them fixed in additional_forward_args."
            )
        for column, (low, high) in ranges.items():
            self._lower[0, column], self._upper[0, column] = low, high
        for code in self.origin[(self.origin < self._lower) | (self.origin > self._upper)][:1]:
            raise ValueError(f"inputs holds the code {code:g}, which its embedding does not have.")

    def restore(self, points: Tensor) -> Any:
        pieces = zip(self.layout.pieces(points), self._dtypes, strict=True)
        return self._structured(tuple(piece.to(dtype) for piece, dtype in pieces))

    def like(self, values: Tensor) -> Any:
        return super().restore(values) if values.is_floating_point() else super().like(values)

    as_tensors = like

    def feed(self, model: Any, points: Tensor, rows: Tensor, extras: tuple[Any, ...]) -> Any:
        return model(*self.restore(points), *extras)

    def pose(self, **arguments: Any) -> FlatProblem:
        pieces = self.layout.pieces
        own = [Integer(pieces(self._is_code)), Bounds(pieces(self._lower), pieces(self._upper))]
        problem = super().pose(**{**arguments, "constraints": [arguments["constraints"], *own]})
        return replace(problem, distance=replace(problem.distance, flat=self._is_code))
