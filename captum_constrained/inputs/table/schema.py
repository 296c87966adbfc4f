"""What is known about a table's columns: from the model, and learned from `data`."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.special import gammaln

from ...errors import suggestion
from ...problem.grid import MOST_DECIMALS
from ...problem.labels import as_pandas
from ...problem.memo import Memo
from .cells import as_frame, holds_dates, holds_numbers

KINDS_KEPT = 16
# An unread column with more values than this is an id, a time or a text, so they are not listed.
MOST_LISTED = 1000
# 0/1 columns are a one-hot block only if independent ones would be this unlikely never to overlap.
BLOCK_CHANCE = 1e-3
DECIMALS_CHANCE = 1e-3  # The same for unrounded numbers to have as few decimals as a column does.
# Columns like `has_car` and `has_job` are separate facts, unless each row has exactly one of them.
FLAG_PREFIX = re.compile(r"(^|_)(has|had|is|was|can|owns|uses)_$", re.IGNORECASE)


@dataclass(frozen=True)
class Usual:
    """A numeric column as `data` shows it. Its `decimals` are None if it was never rounded."""

    low: float
    high: float
    median: float
    spread: float
    is_whole: bool
    decimals: int | None


@dataclass(frozen=True)
class Schema:
    """Columns by name, or by position when the model has no names for them.

    Attributes:
        names: The columns that the model takes, in its order, if it knows their names.
        width: How many it takes, if known.
        levels: The values that each category may take.
        numbers: What `data` shows of each numeric column.
        blocks: One-hot blocks found in `data`: their columns, and whether all may be zero.
        dtypes: The dtypes of `data`.
        unread: Columns that the model takes but drops.
        dtype_levels: The model's categories for each column of dtype "category", until a table
            shows which columns those are.
        raw: Positions of the columns that reach the model as they are, in its order.
        narrowed: Categories of which `data` may show fewer values than the model takes.
        orders: The levels of each ordered category, from the lowest up.
        others: What `data` shows of the numeric columns that the model does not take.
        linked: The columns in a call's formulas, which move whether the model reads them or not.
        layouts: What was worked out for the latest kinds of table that were read with it.
    """

    names: tuple[Hashable, ...] | None
    width: int | None
    levels: Mapping[Hashable, Sequence[Any]] = field(default_factory=dict)
    numbers: Mapping[Hashable, Usual] = field(default_factory=dict)
    blocks: Sequence[tuple[list[Hashable], bool]] = ()
    dtypes: Mapping[Hashable, Any] = field(default_factory=dict)
    unread: frozenset[Hashable] = frozenset()
    dtype_levels: Sequence[Sequence[Any]] = ()
    raw: Sequence[int] = ()
    narrowed: frozenset[Hashable] = frozenset()
    orders: Mapping[Hashable, Sequence[Any]] = field(default_factory=dict)
    others: Mapping[Hashable, Usual] = field(default_factory=dict)
    linked: frozenset[Hashable] = frozenset()
    layouts: Memo = field(default_factory=partial(Memo, KINDS_KEPT), init=False, compare=False)

    @classmethod
    def learn(
        cls,
        data: Any,
        names: Sequence[Hashable] | None,
        width: int | None,
        levels: Mapping[int, Sequence[Any]],
        read: Collection[int] | None = None,
        dtype_levels: Sequence[Sequence[Any]] = (),
        raw: Sequence[int] = (),
        held: Collection[int] = (),
    ) -> Schema:
        """`levels` are the model's categories and `read` the columns it reads, by position.

        Rules may also name the values of the unread columns that are `held` still.
        """
        data = as_pandas(data)
        if (
            names is None
            and isinstance(data, pd.DataFrame)
            and data.shape[1] == (width or data.shape[1])
        ):
            names = list(data.columns)
        keys = None if names is None else tuple(names)
        known = {keys[column] if keys else column: _present(v) for column, v in levels.items()}
        every = enumerate(keys or range(width or 0))
        unread = frozenset(key for column, key in every if read is not None and column not in read)
        bare = cls(keys, width if keys is None else len(keys), known, unread=unread)
        bare = replace(bare, dtype_levels=dtype_levels, raw=raw)
        if data is None:
            return bare
        frame = bare.keyed(as_frame("data", data), isinstance(data, pd.DataFrame), "data")
        if len(frame) == 0:
            raise ValueError("data has no rows to learn the columns from.")
        known = dict[Hashable, Any](bare.matched(frame).levels)
        others = _usual_of_others(frame.drop(columns=list(keys))) if keys else {}
        frame = frame[list(keys)] if keys else frame
        numbers, categories, narrowed = {}, dict(known), set()
        for position, (key, column) in enumerate(frame.items()):
            is_listed = key not in unread or (position in held and column.nunique() <= MOST_LISTED)
            if not (is_listed or holds_numbers(column)) or (
                holds_dates(column) and key not in known
            ):
                continue
            if key in known or not holds_numbers(column):
                seen = _present(column.dropna().unique())
                taken = set(known.get(key) or ((False, True) if column.dtype.kind == "b" else ()))
                categories[key] = [v for v in seen if v in taken] if taken else seen
                if len(categories[key]) != len(taken):
                    narrowed.add(key)
            elif column.notna().any():
                numbers[key] = _usual(key, column.dropna())
        blocks, dtypes = _one_hot_blocks(frame), frame.dtypes.to_dict()
        learned = cls(keys, frame.shape[1], categories, numbers, blocks, dtypes, unread)
        learned = replace(learned, narrowed=frozenset(narrowed), orders=orders_of(dtypes))
        return replace(learned, others=others)

    def matched(self, frame: pd.DataFrame) -> Schema:
        """This schema with `dtype_levels` given to the category columns of a keyed `frame`."""
        if not self.dtype_levels:
            return self
        keys = [self.names[position] if self.names else position for position in self.raw]
        keys = [key for key in keys if isinstance(frame[key].dtype, pd.CategoricalDtype)]
        if len(keys) != len(self.dtype_levels):
            return self  # A step makes the categories, or the model will refuse these dtypes.
        named = zip(keys, map(_present, self.dtype_levels), strict=True)
        return replace(self, levels={**self.levels, **dict(named)}, dtype_levels=())

    def keyed(self, frame: pd.DataFrame, has_names: bool, argument: str) -> pd.DataFrame:
        """`frame` with this schema's keys for column labels. It must have all of the columns."""
        if self.names is None or not has_names:
            if self.width not in (None, frame.shape[1]):
                raise ValueError(
                    f"{argument} has {frame.shape[1]} columns, but the model takes {self.width}."
                )
            keys = range(frame.shape[1]) if self.names is None else list(self.names)
            return frame.set_axis(keys, axis=1) if has_names or self.names else frame
        if not frame.columns.is_unique:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"{argument} has two columns named {twice!r}. Rename one.")
        if set(frame.columns.tolist()).issuperset(self.names):
            return frame
        # Boosters store names as text, and LightGBM turns their spaces into underscores.
        stored = {re.sub(r"\s", "_", str(label)): label for label in frame.columns}
        absent = [name for name in self.names if name not in frame.columns and name in stored]
        frame = frame.rename(columns={stored[str(name)]: name for name in absent})
        for name in self.names:
            if name not in frame.columns:
                raise ValueError(
                    f"{argument} has no column {name!r}, which the model takes. "
                    f"{suggestion(name, frame.columns).replace('Choose from', 'It has')}"
                )
        return frame


def _present(values: Sequence[Any]) -> list[Any]:
    """The values that are not missing, as Python objects in a fixed order."""
    found = [value for value in pd.Index(values, dtype=object).tolist() if not pd.isna(value)]
    found = [value.item() if isinstance(value, np.generic) else value for value in found]
    return sorted(found, key=lambda value: (isinstance(value, str), value))


def orders_of(dtypes: Mapping[Hashable, Any]) -> dict[Hashable, list[Any]]:
    """The levels of the columns that are ordered Categoricals."""
    return {
        key: dtype.categories.tolist()
        for key, dtype in dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    }


def _usual_of_others(frame: pd.DataFrame) -> dict[Hashable, Usual]:
    """Nothing is wrong with a column that the model does not take, so infinities are left out."""
    numbers = {key: each.dropna() for key, each in frame.items() if is_numeric_dtype(each.dtype)}
    finite = {key: each[np.isfinite(each)] for key, each in numbers.items() if holds_numbers(each)}
    return {key: _usual(key, each) for key, each in finite.items() if len(each)}


def _usual(key: Hashable, column: pd.Series) -> Usual:
    values = column.to_numpy(float)
    if not np.isfinite(values).all():
        raise ValueError(f"data has infinite values in column {key!r}.")
    return Usual(
        float(values.min()),
        float(values.max()),
        float(np.median(values)),
        float(values.std()) if values.min() < values.max() else 1.0,
        is_whole := bool((values == values.round()).all()),
        0 if is_whole else _decimals(values, column.dtype.type is np.float32),
    )


def _decimals(values: np.ndarray, is_single: bool) -> int | None:
    """The fewest decimals that write every value, unless unrounded numbers could fit them too."""
    precision = np.float32 if is_single else np.float64
    errors = np.spacing(np.abs(values).astype(precision)).astype(float)
    errors *= 0.5 if is_single else 2  # A sum of cents in float64 is off in its last bit.
    for decimals in range(1, MOST_DECIMALS + 1):
        # A few values rule out most counts, at no cost for a long column.
        if all(
            (np.abs(values[some].round(decimals) - values[some]) <= errors[some]).all()
            for some in (slice(8), slice(None))
        ):
            distinct = np.unique(values, return_index=True)[1]
            fractions = distinct[values[distinct] % 1 != 0]
            chance = np.minimum(2 * errors[fractions] * 10.0**decimals, 1).prod()
            return decimals if chance < DECIMALS_CHANCE else None
    return None


def _one_hot_blocks(frame: pd.DataFrame) -> list[tuple[list[Hashable], bool]]:
    """Runs of 0/1 columns, named like `job_a` and `job_b`, too exclusive to be so by chance."""
    by_prefix: dict[str, list[Hashable]] = defaultdict(list)
    for name, column in frame.items():
        if isinstance(name, str) and is_numeric_dtype(column.dtype) and column.isin([0, 1]).all():
            for separator in re.finditer("[_=]", name):
                by_prefix[name[: separator.end()]].append(name)
    blocks = []
    taken: set[Hashable] = set()
    for prefix in sorted(by_prefix, key=len):
        for names, lit in _exclusive_runs(frame, [n for n in by_prefix[prefix] if n not in taken]):
            may_be_block = len(names) > 1 and (lit.all() or not FLAG_PREFIX.search(prefix))
            if may_be_block and _chance_of_no_overlap(frame[names]) < BLOCK_CHANCE:
                blocks.append((names, not lit.all()))
                taken.update(names)
    return blocks


def _chance_of_no_overlap(flags: pd.DataFrame) -> float:
    """How likely independent columns, each on as often as these, are never to be on together."""
    rows, counts = len(flags), flags.sum().to_numpy(float)
    apart = gammaln(rows + 1) - gammaln(rows - counts.sum() + 1)
    return math.exp(apart - (gammaln(rows + 1) - gammaln(rows - counts + 1)).sum())


def _exclusive_runs(
    frame: pd.DataFrame, names: list[Hashable]
) -> list[tuple[list[Hashable], np.ndarray]]:
    """Cut `names` wherever a column is on together with an earlier one; also, which rows are on."""
    runs: list[tuple[list[Hashable], np.ndarray]] = []
    for name in names:
        on = frame[name].to_numpy(float) == 1
        if runs and not (runs[-1][1] & on).any():
            runs[-1] = [*runs[-1][0], name], runs[-1][1] | on
        else:
            runs.append(([name], on))
    return runs
