"""A user's table as a float64 matrix."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...problem.features import Column
from ...problem.labels import as_pandas, is_polars
from ...problem.layout import Layout
from ...problem.memo import Memo
from ...problem.tolerances import COARSE
from .cells import as_frame, as_typed, holds_dates, holds_numbers, is_plain
from .schema import MOST_LISTED, Schema, orders_of

# Added to the median, so that a missing value's stand-in differs from any likely filled value.
# float32 holds the sum exactly.
STAND_IN_OFFSET = 0.0123291015625
# Trees cannot take more, and squared distances between much larger numbers overflow.
LARGEST = float(np.finfo(np.float32).max)
FACTS_KEPT = 16
MOST_TERMS = 1024  # Assumed bound on the cells, or multiples of one cell, that a rule adds up.


class CodedTable:
    """Rows as a flat `origin`, in which a category is a code and a missing number a stand-in.

    A category of numbers uses them as its codes, so that bounds and rules can read it.

    Attributes:
        frame: The rows, with the schema's keys for column labels.
        used: Positions of the columns that the model takes, in its order.
        codes: For each category that the model reads, the code of each value.
        carried: The same for other columns that are not numbers, which never change.
        missing: (N, D) mask of the missing numbers, if there are any.
        memo: For what follows from the columns alone, and so is shared with tables like this one.
    """

    REPEATS_ARGUMENTS = False

    def __init__(self, rows: Any, schema: Schema) -> None:
        self._polars = rows if is_polars(rows) else None
        has_labels, rows = isinstance(rows, pd.DataFrame | pd.Series), as_pandas(rows)
        self._given, self.schema = rows, schema
        self._named = as_frame("inputs", rows)
        self._is_frame = isinstance(rows, pd.DataFrame | pd.Series)
        self.frame = schema.keyed(self._named, self._is_frame, "inputs")
        self.schema = schema.matched(self.frame)
        self.keys: list[Hashable] = self.frame.columns.tolist()
        self.dtypes: list[Any] = self.frame.dtypes.tolist()
        self._retype()
        self.index = self.frame.index.to_numpy()
        self.used = self._positions(schema.names)
        names = tuple(self._named.columns.tolist()) if self._is_frame else schema.names
        self._read(names, self.frame.index if has_labels else None)

    def _positions(self, names: tuple[Hashable, ...] | None) -> np.ndarray:
        if names is None or self.keys == list(names):
            return np.arange(len(self.keys))
        return self.frame.columns.get_indexer(list(names))

    def with_columns_of(self, other: Schema) -> Self:
        """The same points and codes, for another model, which may take other columns."""
        if (other.names, other.width) == (self.schema.names, self.schema.width):
            return self
        table, named = copy.copy(self), self.frame.set_axis(self._named.columns, axis=1)
        table.frame = other.keyed(named, self._is_frame, "inputs")
        table.schema = replace(self.schema, names=other.names, width=other.width)
        table.keys = table.frame.columns.tolist()
        vars(table).pop("signature", None)
        table.used, table.memo = table._positions(other.names), Memo(FACTS_KEPT)
        return table

    def read_as(self, schema: Schema) -> Self:
        """The same rows under a schema that a call's constraints have added to."""
        table = copy.copy(self)
        table.schema = schema
        for name in ("_cells", "_series", "signature"):
            vars(table).pop(name, None)
        table._retype()
        table._read(self.layout.names, self.layout.labels)
        return table

    def _read(self, names: tuple[Hashable, ...] | None, labels: Any) -> None:
        dtypes = dict(zip(self.keys, self.dtypes, strict=True))
        known, own = self.schema.levels, orders_of(dtypes)
        # A batch whose dtype has only some of the model's levels does not show their order.
        whole = {key: order for key, order in own.items() if set(order) >= set(known.get(key, ()))}
        orders = {**whole, **self.schema.orders}
        self._orders = {key: _coded(levels, is_order=True) for key, levels in orders.items()}
        self.codes: dict[int, dict[Any, float]] = {}
        self.carried: dict[int, dict[Any, float]] = {}
        values = self._as_numbers()
        is_missing = np.isnan(values)
        self.missing = torch.from_numpy(is_missing) if is_missing.any() else None
        layout, self.memo = self.schema.layouts.get(
            self._kind(names), lambda: self._laid_out(names)
        )
        if self.missing is not None:
            values = np.where(is_missing, [_stand_in(column) for column in layout.columns], values)
        self.origin = torch.from_numpy(values)
        self.layout = layout.for_rows(len(values), labels, self._remainder())

    def _kind(self, names: tuple[Hashable, ...] | None) -> Hashable:
        """Equal for two tables whose columns are alike in all but their numbers."""
        coded = self.codes, self.carried, self._orders
        levels = tuple(tuple((at, *codes.items()) for at, codes in each.items()) for each in coded)
        types = tuple((dtype.type, dtype.kind) for dtype in self.dtypes)
        # 1, 1.0 and True are equal, but are shown differently.
        return names, types, levels, repr((names, levels)), self._is_frame, self.REPEATS_ARGUMENTS

    def _laid_out(self, names: tuple[Hashable, ...] | None) -> tuple[Layout, Memo]:
        columns = tuple(map(self._column, range(len(self.keys))))
        about = torch.device("cpu"), names, columns, self.REPEATS_ARGUMENTS
        return Layout(0, ((len(columns),),), (torch.float64,), *about), Memo(FACTS_KEPT)

    def _retype(self) -> None:
        """Correct the dtypes that pandas inferred from a few rows, by `data` or the model."""
        frame, schema, changed = self.frame, self.schema, {}
        is_series = isinstance(self._given, pd.Series)
        for key, dtype in zip(self.keys, self.dtypes, strict=True):
            if dtype.type is np.float16:
                raise ValueError(f"Column {key!r} is float16, too coarse to change. Use float32.")
            if is_series and key in schema.dtypes:
                changed[key] = as_typed(frame[key], schema.dtypes[key])
            elif dtype.kind in "iu" and key in schema.numbers and not schema.numbers[key].is_whole:
                floats = frame[key].astype(float)
                changed[key] = frame[key] if (floats.abs() >= COARSE).any() else floats
            elif dtype.kind == "f" and key in schema.levels and frame[key].isna().all():
                is_text = any(isinstance(level, str) for level in schema.levels[key])
                changed[key] = frame[key].astype(object if is_text else dtype)
        if changed:
            self.frame = frame.copy()
            for key, column in changed.items():
                self.frame[key] = column
            self.dtypes = self.frame.dtypes.tolist()

    @cached_property
    def _cells(self) -> np.ndarray | None:
        """The rows as an array, if they are all numbers of one type."""
        is_uniform = len(set(self.dtypes)) == 1 and is_plain(self.dtypes[0])
        is_numeric = self.schema.levels.keys().isdisjoint(self.keys)
        return self.frame.to_numpy() if is_uniform and is_numeric else None

    @cached_property
    def _series(self) -> list[pd.Series]:
        return [column for _, column in self.frame.items()]

    def _remainder(self) -> Tensor | None:
        """(N, D) what float64 drops from large integers; None if even sums of cells are exact."""
        origin = self.origin.numpy()
        is_large = np.abs(origin) >= COARSE / MOST_TERMS
        if not is_large.any():
            return None
        remainder = np.zeros(origin.shape)
        for position in {*np.flatnonzero(is_large.any(0))} - {*self.codes, *self.carried}:
            remainder[:, position] = [
                int(cell) - int(float(cell)) if isinstance(cell, Integral) else 0
                for cell in self.frame.iloc[:, position]
            ]
        return torch.from_numpy(remainder)

    def _as_numbers(self) -> np.ndarray:
        if self._cells is not None:
            values = np.array(self._cells, float, order="C")
        elif all(map(is_plain, self.dtypes)) and self.schema.levels.keys().isdisjoint(self.keys):
            values = np.array(self.frame.to_numpy(float), order="C")
        else:
            values = np.empty(self.frame.shape)
            for position, (key, column) in enumerate(zip(self.keys, self._series, strict=True)):
                values[:, position] = self._numbers_of(position, key, column)
        too_large = np.abs(values) > LARGEST
        for position in np.flatnonzero(too_large.any(0)).tolist():
            if position in self.used:
                value = values[too_large[:, position], position][0]
                raise ValueError(
                    f"inputs has {'infinite' if np.isinf(value) else 'huge'} values in column "
                    f"{self.keys[position]!r}, such as {value:g}. Keep them within {LARGEST:.1e}, "
                    "and mark missing values with NaN."
                )
            values[too_large[:, position], position] = np.nan
        return values

    def _numbers_of(self, position: int, key: Hashable, column: pd.Series) -> np.ndarray:
        if key in self.schema.numbers or (key not in self.schema.levels and holds_numbers(column)):
            if is_plain(self.dtypes[position]):
                return column.to_numpy()
            try:
                return column.to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise ValueError(f"Column {key!r} of inputs should hold numbers: {error}") from None
        which, distinct = pd.factorize(column.array)
        is_read = position in self.used and key not in self.schema.unread
        is_read |= key in self.schema.linked
        is_read &= key in self.schema.levels or not holds_dates(column)
        if not is_read and len(distinct) > MOST_LISTED:
            self.carried[position] = {"": 0.0}
            return np.zeros(len(column))
        seen = distinct.tolist()
        known = self.destinations(position)
        if is_read and seen and not known and key not in self.schema.levels:
            raise ValueError(
                f"Column {key!r} of inputs should hold numbers, but holds {seen[0]!r}. Convert it, "
                "for instance with pandas.to_numeric."
            )
        levels = [*dict.fromkeys([*known, *seen])]
        every = self._orders.get(key) or _coded(levels, is_order=False)
        if unplaced := [level for level in levels if level not in every]:
            raise ValueError(
                f"Column {key!r} has the levels {unplaced[:10]}, which its order leaves out. List "
                "all of its levels with Ordered."
            )
        codes = {level: every[level] for level in levels}
        if (which < 0).any():
            codes[None] = math.floor(min(every.values(), default=0)) - 1.0
        (self.codes if is_read else self.carried)[position] = codes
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
        codes = self.codes.get(position, self.carried.get(position))
        median = usual.median if usual else 0.0
        order = self._orders.get(self.keys[position]) if codes else None
        decimals = 0 if self.dtypes[position].kind in "iu" else usual.decimals if usual else None
        is_carried = position in self.carried
        return Column(codes, is_single and codes is None, median, is_carried, order, decimals)

    @property
    def movable(self) -> list[int]:
        """Positions of the columns that the model takes, and of others that are in formulas."""
        linked = [at for at, key in enumerate(self.keys) if key in self.schema.linked]
        return list(dict.fromkeys([*self.used.tolist(), *linked]))

    def columns_with_missing(self) -> list[int]:
        """The model's numeric columns that have missing values."""
        if self.missing is None:
            return []
        return np.intersect1d(np.flatnonzero(self.missing.any(0)), self.used).tolist()

    @cached_property
    def signature(self) -> Hashable:
        """Equal for two tables if a model read for one serves for the other."""
        levels = tuple((position, *codes.items()) for position, codes in self.codes.items())
        kinds = tuple(
            tuple(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else dtype
            for dtype in self.dtypes
        )
        marks = tuple(
            repr(self._missing_mark(at)) for at, codes in self.codes.items() if None in codes
        )
        return tuple(self.keys), levels, kinds, marks, tuple(self.columns_with_missing())

    def _missing_mark(self, position: int) -> Any:
        """The object that marks a missing value in a column; encoders tell None from NaN."""
        column = self._series[position]
        return column[column.isna()].iloc[0]

    def points_of(self, other: CodedTable) -> Tensor:
        """Another table's rows in this one's columns and codes; NaN where they have no value."""
        values = other.origin.numpy().copy()
        if other.missing is not None:
            values[other.missing.numpy()] = np.nan
        points = np.full((len(values), len(self.keys)), np.nan)
        for position, source in zip(self.used.tolist(), other.used.tolist(), strict=True):
            if position in self.codes and source in other.codes:
                codes = {**self.codes[position], None: np.nan}
                recoded = {code: codes.get(level) for level, code in other.codes[source].items()}
                points[:, position] = [recoded[code] for code in values[:, source].tolist()]
            elif self.layout.columns[position].codes is other.layout.columns[source].codes is None:
                points[:, position] = values[:, source]
        return torch.from_numpy(points)


def _coded(levels: Sequence[Any], is_order: bool) -> dict[Any, float]:
    """Numbers are their own codes, unless that goes against their order. Others are numbered."""
    # Distinct long ids can round to one float, so they get running numbers, as text does.
    numeric = all(isinstance(level, Real) and abs(float(level)) < COARSE for level in levels)
    numeric = numeric and (not is_order or list(levels) == sorted(levels))
    return {level: float(level if numeric else code) for code, level in enumerate(levels)}


def _stand_in(column: Column) -> float:
    value = np.float32(column.median + STAND_IN_OFFSET)
    return float(
        value if value != round(float(value)) or column.is_single else value + np.float64(0.25)
    )
