"""The table that a model takes, made from a CSV file's cells."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from ..forest.readers import read_trees
from ..tables.signals import Signal, trace
from ..tables.wrappers import unwrap
from .sheet import Sheet


def read_rows(sheet: Sheet, model: Any, label: Hashable | None) -> pd.DataFrame:
    parts = unwrap(model)
    if any(hasattr(step, "build_analyzer") for step in parts.steps):
        raise ValueError(f"This model reads text. Name its column with --text: {sheet.columns}.")
    native = _native_categories(parts.estimator)
    width, fitted_names = parts.columns()
    names = _names(sheet, width, fitted_names, label)
    signals = trace(parts.steps, [Signal(position) for position in range(len(names))])
    categories: dict[int, Sequence[Any]] = {
        **{signals[position].source: known for position, known in native.items()},
        **{signal.source: signal.levels for signal in signals if signal.levels is not None},
    }
    read, rows = {signal.source for signal in signals}, {}
    for position, name in enumerate(names):
        cells = sheet.texts(name, "the model")
        if position in categories:
            cells = sheet.choices(cells, categories[position])
            if not any(isinstance(level, str) for level in categories[position]):
                cells = cells.infer_objects()
            if place := sheet.first_unknown(cells, categories[position]):
                print(f"Warning: {place}, a category new to the model.", file=sys.stderr)
            if native and not parts.steps:
                cells = cells.astype("category")
        elif position in read:
            cells = sheet.numbers(cells)
        rows[name] = cells
    table = pd.DataFrame(rows)
    _refuse_gaps(sheet, model, table, by_name=fitted_names is not None)
    return table


def _refuse_gaps(sheet: Sheet, model: Any, table: pd.DataFrame, by_name: bool) -> None:
    """A model that takes no gaps says so without saying where they are."""
    gaps = table.isna()
    for row in sorted(set(gaps.loc[:, gaps.any()].idxmax())):
        try:
            model.predict(table.loc[[row]] if by_name else table.loc[[row]].to_numpy())
        except ValueError as error:
            columns = ", ".join(map(repr, table.columns[gaps.loc[row]]))
            raise ValueError(
                f"{sheet.path}: row {row} has no value for {columns}, and the model refuses it: "
                f"{str(error).splitlines()[0]}"
            ) from None


def _native_categories(estimator: Any) -> Mapping[int, Sequence[Any]]:
    """The categories that a booster reads without an encoder. Refuses other kinds of model."""
    if hasattr(estimator, "coef_"):
        return {}
    try:
        return read_trees(estimator).levels
    except TypeError as error:
        raise ValueError(f"--model must be a tree ensemble or a linear model. {error}") from None


def _names(sheet: Sheet, width: int, names: list[str] | None, label: Hashable | None) -> list[str]:
    """The model's columns. One fitted on an array takes all of the file's but the label."""
    if names:
        return names
    names = [name for name in sheet.columns if name != label]
    if len(names) != width:
        raise ValueError(
            f"The model has no column names and takes {width} columns, but the file has "
            f"{len(names)} besides --label: {names}. Keep just the model's columns, in its order."
        )
    print(f"The model has no column names, so they are taken in order: {names}.", file=sys.stderr)
    return names
