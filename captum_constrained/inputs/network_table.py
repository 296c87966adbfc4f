"""Table rows as the input of a network."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from ..problem.devices import workable
from .flat import FlatProblem
from .table.defaults import pose_table
from .table.inputs import TableInputs
from .table.schema import Schema


class NetworkTable(TableInputs):
    """Numeric columns, handed to the model as one tensor in the order of `data`."""

    REPEATS_ARGUMENTS = True

    def __init__(self, rows: Any, schema: Schema | None, forward_func: Any) -> None:
        self._is_tuple = isinstance(rows, tuple)
        if self._is_tuple and len(rows) != 1:
            raise ValueError(f"With data=, inputs must be one table, got a tuple of {len(rows)}.")
        rows = rows[0] if self._is_tuple else rows
        super().__init__(
            workable(rows) if isinstance(rows, Tensor) else rows, schema or Schema(None, None)
        )
        model = getattr(forward_func, "__self__", forward_func)
        weights = model.parameters() if isinstance(model, torch.nn.Module) else iter(())
        self._like = rows if isinstance(rows, Tensor) else next(weights, torch.empty(0))

    def _read(self, names: tuple[Hashable, ...] | None, labels: Any) -> None:
        super()._read(names, labels)
        for position in self.used.tolist():
            name, codes = self.layout.name_of(position), self.codes.get(position, ())
            if self.layout.columns[position].is_text:
                raise ValueError(
                    f"Column {name!r} is not numeric, or is ordered otherwise than its numbers. "
                    "Encode it as the network expects."
                )
            if None in codes or (self.missing is not None and self.missing[:, position].any()):
                raise ValueError(
                    f"Column {name!r} has missing values. Fill them as the network expects."
                )

    def feed(self, model: Any, points: Tensor, rows: Tensor, extras: tuple[Any, ...]) -> Any:
        return model(self._handed(points[:, self.used]), *extras)

    def pose(self, **arguments: Any) -> FlatProblem:
        return pose_table(self, **arguments)

    def restore(self, points: Tensor) -> Any:
        rows = super().restore(points)
        return rows.to(self._like.device) if isinstance(rows, Tensor) else rows

    def as_tensors(self, values: Tensor) -> Any:
        values = self._handed(values).contiguous()
        return (values,) if self._is_tuple else values

    def _handed(self, values: Tensor) -> Tensor:
        return values.to(self._like.dtype).to(self._like.device)  # The device may lack float64.
