"""From points back to rows of a user's table, for the model and for the result."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .cells import written
from .coded import CodedTable
from .polars_frames import as_polars, with_changes


class TableInputs(CodedTable):
    """A table as `FlatInputs`: its coded rows, and the way back to their own types."""

    def restore(self, points: Tensor) -> Any:
        """`points`, one for each row, as the user's own type. Untouched cells are copied."""
        cells = self.changed(points)
        if self._polars is not None:
            return with_changes(self._polars, pd.DataFrame(cells), (points != self.origin).numpy())
        if self._is_frame:
            if isinstance(cells, np.ndarray):
                return pd.DataFrame(cells, self.frame.index, self._named.columns, copy=False)
            cells.columns = self._named.columns
            return cells
        is_mixed = isinstance(self._given, np.ndarray) and self._given.dtype.kind == "O"
        array = np.array(cells, object if is_mixed else None)
        if isinstance(self._given, Tensor):
            return torch.from_numpy(array).to(self._given.device)
        return array

    def like(self, values: Tensor) -> Any:
        if self._is_frame:
            frame = pd.DataFrame(values.numpy(), self.frame.index, self._named.columns)
            return frame if self._polars is None else as_polars(frame, {}).fill_null(np.nan)
        return values.clone() if isinstance(self._given, Tensor) else values.numpy().copy()

    def as_tensors(self, values: Tensor) -> Any:
        return values

    def changed(self, points: Tensor, rows: np.ndarray | None = None) -> pd.DataFrame | np.ndarray:
        """The table's `rows`, which may repeat, with the cells that `points` change written in.

        A table of one number type comes back as an array, which is much quicker to make.
        """
        values, chosen = points.numpy(), np.arange(len(self.index)) if rows is None else rows
        moved = values != self.origin.numpy()[chosen]
        if self._cells is not None:
            cells = self._cells[chosen]
            cells[moved] = values[moved]
            return cells
        frame = self.frame.copy() if rows is None else self.frame.take(rows)
        for position in np.flatnonzero(moved.any(0)).tolist():
            where = moved[:, position]
            cells = self.decoded(position, values[where, position])
            frame.isetitem(
                position, written(self._series[position], chosen, where, cells, frame.index)
            )
        return frame

    def decoded(self, position: int, values: np.ndarray) -> np.ndarray:
        """The values that a column's numbers stand for."""
        if position not in self.codes:
            return values
        levels = {
            code: np.nan if level is None else level for level, code in self.codes[position].items()
        }
        return np.array([levels[code] for code in values.tolist()], dtype=object)

    def typed(self, position: int, codes: np.ndarray) -> pd.Series:
        """A category's values at these codes, in a column like the user's."""
        column, cells = self._series[position], self.decoded(position, codes)
        if None in self.codes[position]:
            cells[pd.isna(cells)] = self._missing_mark(position)
        first, index = np.zeros(len(codes), int), column.index[:1].repeat(len(codes))
        return pd.Series(written(column, first, first == 0, cells, index))

    def for_model(self, frame: pd.DataFrame | np.ndarray, by_name: bool) -> Any:
        """The columns that the model takes, in its order."""
        in_order = self.schema.names is None or self.schema.names == tuple(self.keys)
        if isinstance(frame, np.ndarray):
            cells, names = frame, self.frame.columns
            if not in_order:
                cells, names = cells[:, self.used], names[self.used]
            return pd.DataFrame(cells, columns=names, copy=False) if by_name else cells
        if not in_order:
            frame = frame.iloc[:, self.used]
        categories = any(isinstance(dtype, pd.CategoricalDtype) for dtype in self.dtypes)
        return frame if by_name or categories else frame.to_numpy()

    def ranges(self, low: Tensor, high: Tensor) -> np.ndarray:
        """For each row, a dict of the ends of its columns' ranges, in their own values."""
        found = np.array([{} for _ in low], object)
        for row, position in (low < high).nonzero().tolist():
            ends: Any = self.decoded(position, np.array([low[row, position], high[row, position]]))
            dtype = self.dtypes[position]
            if position not in self.codes:
                kind = (
                    int if dtype.kind in "iu" else np.float32 if dtype.type is np.float32 else float
                )
                ends = [kind(end) if np.isfinite(end) else float(end) for end in ends]
            name = position if self.layout.names is None else self.layout.names[position]
            found[row][name] = tuple(ends)
        return found
