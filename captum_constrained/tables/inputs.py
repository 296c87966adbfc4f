"""A user's table as a float64 matrix, and the way back."""

from __future__ import annotations

import math
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..core.containers import take_rows
from ..projectors.geometry.layout import Column, Layout
from .schema import Schema, as_frame, holds_numbers

# Keeps a gap's stand-in off every value that could be filled in; float32 holds the sum exactly.
STAND_IN_OFFSET = 0.0123291015625


class TableInputs:
    """Rows as a flat `origin`, in which a category is a code and a missing number a stand-in.

    A category of numbers uses them as its codes, so that bounds and rules can read it.

    Attributes:
        frame: The rows, with the schema's keys for column labels.
        used: Positions of the columns that the model takes, in its order.
        missing: (N, D) mask of the missing numbers, if there are any.
    """

    def __init__(self, rows: Any, schema: Schema) -> None:
        self._given, self.schema = rows, schema
        self._named = as_frame("inputs", rows)
        self._is_frame = isinstance(rows, pd.DataFrame | pd.Series)
        self.frame = schema.keyed(self._named, self._is_frame, "inputs")
        self.keys: list[Hashable] = self.frame.columns.tolist()
        self.dtypes: list[Any] = self.frame.dtypes.tolist()
        self.index = self.frame.index.to_numpy()
        self.used = np.arange(len(self.keys))
        if schema.names is not None and self.keys != list(schema.names):
            self.used = self.frame.columns.get_indexer(list(schema.names))
        self.codes: dict[int, dict[Any, float]] = {}
        values = self._as_numbers()
        gaps = np.isnan(values)
        self.missing = torch.from_numpy(gaps) if gaps.any() else None
        columns = tuple(map(self._column, range(len(self.keys))))
        if self.missing is not None:
            values = np.where(gaps, [_stand_in(column) for column in columns], values)
        self.origin = torch.from_numpy(values)
        names = tuple(self._named.columns) if self._is_frame else schema.names
        self.layout = Layout(
            len(values), (values.shape[1:],), (torch.float64,), self.origin.device, names, columns
        )

    def _as_numbers(self) -> np.ndarray:
        plain = [
            key not in self.schema.levels and isinstance(dtype, np.dtype) and dtype.kind in "fiu"
            for key, dtype in zip(self.keys, self.dtypes, strict=True)
        ]
        if all(plain):
            values = np.array(self.frame.to_numpy(float), order="C")
        else:
            values = np.empty(self.frame.shape)
            for position, (key, column) in enumerate(self.frame.items()):
                values[:, position] = self._numbers_of(position, key, column)
        if np.isinf(values).any():
            key = self.keys[np.isinf(values).any(0).argmax()]
            raise ValueError(f"inputs has infinite values in column {key!r}.")
        return values

    def _numbers_of(self, position: int, key: Hashable, column: pd.Series) -> np.ndarray:
        if key in self.schema.numbers or (
            key not in self.schema.levels
            and (holds_numbers(column) or (column.isna().all() and column.dtype == object))
        ):
            try:
                return column.to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise ValueError(f"Column {key!r} of inputs should hold numbers: {error}") from None
        which, distinct = pd.factorize(column)
        seen = distinct.tolist()
        levels = [*dict.fromkeys([*self.destinations(position), *seen])]
        numeric = all(isinstance(level, Real) for level in levels)
        codes = {level: float(level if numeric else code) for code, level in enumerate(levels)}
        if key in self.schema.gaps or (which < 0).any():
            codes[None] = math.floor(min(codes.values(), default=0)) - 1.0
        self.codes[position] = codes
        return np.array([*(codes[level] for level in seen), codes.get(None, np.nan)])[which]

    def destinations(self, position: int) -> list[Any]:
        """The values that a category may change to."""
        dtype, known = self.dtypes[position], self.schema.levels.get(self.keys[position])
        if pd.api.types.is_bool_dtype(dtype):
            return [bool(level) for level in known or (False, True)]
        if known or not isinstance(dtype, pd.CategoricalDtype):
            return list(known or ())
        return dtype.categories.tolist()

    def _column(self, position: int) -> Column:
        usual = self.schema.numbers.get(self.keys[position])
        is_single = getattr(self.dtypes[position], "type", None) is np.float32
        codes = self.codes.get(position)
        return Column(codes, is_single and codes is None, usual.median if usual else 0.0)

    def gap_columns(self) -> list[int]:
        """The numeric columns that have gaps, here or in `data`."""
        here = np.zeros(len(self.keys)) if self.missing is None else self.missing.any(0).numpy()
        gaps = (at for at, key in enumerate(self.keys) if here[at] or key in self.schema.gaps)
        return [position for position in gaps if position not in self.codes]

    def with_gaps_as(self, points: np.ndarray, gap: float) -> np.ndarray:
        """`points`, one for each row, with `gap` where a number is still missing."""
        if self.missing is None:
            return points
        return np.where(self.missing.numpy() & (points == self.origin.numpy()), gap, points)

    def signature(self) -> Hashable:
        """Equal for two tables if a model read for one serves for the other."""
        levels = tuple(
            (position, tuple(self.codes[position].items()))
            for position in self.codes
            if position in self.used
        )
        kinds = tuple(
            tuple(dtype.categories)
            if isinstance(dtype, pd.CategoricalDtype)
            else dtype == np.float32
            for dtype in self.dtypes
        )
        return tuple(self.keys), levels, kinds, tuple(self.gap_columns())

    def restore(self, points: Tensor) -> Any:
        """`points`, one for each row, as the user's own type. Untouched cells are copied."""
        frame = self.changed(points)
        if self._is_frame:
            return frame.set_axis(self._named.columns, axis=1)
        array = frame.to_numpy(
            getattr(self._given, "dtype", None)
            if isinstance(self._given, np.ndarray) and self._given.dtype != np.float16
            else None,
            copy=True,
        )
        return (
            torch.from_numpy(array).to(self._given.device)
            if isinstance(self._given, Tensor)
            else array
        )

    def repeated(self, count: int) -> Any:
        """The only row, that many times over."""
        if len(self.frame) != 1:
            raise ValueError(f"row must be a single row, got {len(self.frame)}.")
        rows = self._named if self._is_frame else self.restore(self.origin)
        return take_rows(rows, np.zeros(count, int))

    def like(self, values: Tensor) -> Any:
        if self._is_frame:
            return pd.DataFrame(values.numpy(), self.frame.index, self._named.columns)
        return values.clone() if isinstance(self._given, Tensor) else values.numpy().copy()

    def changed(self, points: Tensor, rows: np.ndarray | None = None) -> pd.DataFrame:
        """The frame's `rows`, which may repeat, with the cells that `points` change written in."""
        frame = self.frame if rows is None else self.frame.take(rows)
        values = points.numpy()
        moved = values != (self.origin.numpy() if rows is None else self.origin.numpy()[rows])
        if (
            not self.codes
            and len(set(self.dtypes)) == 1
            and isinstance(self.dtypes[0], np.dtype)
            and self.dtypes[0].kind in "fiu"
        ):
            cells = frame.to_numpy(copy=True)
            cells[moved] = values[moved]
            return pd.DataFrame(cells, frame.index, frame.columns, copy=False)
        frame = frame.copy()
        for position in np.flatnonzero(moved.any(0)).tolist():
            where = moved[:, position]
            cells = self.decoded(position, values[where, position])
            frame.isetitem(position, _written(frame.iloc[:, position], where, cells))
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
        column, cells = self.frame.iloc[:, position], self.decoded(position, codes)
        gaps = pd.isna(cells)
        if gaps.any() and column.dtype.kind in "iub":
            column = column.astype(float)
        elif gaps.any() and column.dtype == object and column.isna().any():
            cells[gaps] = column[column.isna()].iloc[0]  # Encoders tell None from NaN.
        blank = column.take(np.zeros(len(codes), int))
        return pd.Series(_written(blank, np.ones(len(codes), bool), cells))

    def for_model(self, frame: pd.DataFrame, by_name: bool) -> Any:
        """The columns that the model takes, in its order."""
        if len(self.used) < len(self.keys) or (np.diff(self.used) < 0).any():
            frame = frame.iloc[:, self.used]
        categories = any(isinstance(dtype, pd.CategoricalDtype) for dtype in self.dtypes)
        return frame if by_name or categories else frame.to_numpy()


def _stand_in(column: Column) -> float:
    value = np.float32(column.median + STAND_IN_OFFSET)
    return float(
        value if value != round(float(value)) or column.is_single else value + np.float64(0.25)
    )


def _written(column: pd.Series, where: np.ndarray, cells: np.ndarray) -> Any:
    """`column` with `cells` in the marked places, keeping its dtype."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        new = [
            cell
            for cell in dict.fromkeys(cells)
            if not pd.isna(cell) and cell not in dtype.categories
        ]
        array = column.array.add_categories(new) if new else column.array.copy()
        array[where] = cells
        return array
    if isinstance(dtype, np.dtype):
        values = column.to_numpy(copy=True)
        values[where] = cells
        return pd.Series(values, column.index, dtype)
    array = column.array.copy()
    array[where] = pd.array(cells, dtype=dtype)
    return array
