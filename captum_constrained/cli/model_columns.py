"""The table that a model takes, made from a CSV file's cells."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pandas as pd

from ..errors import UnreadableError
from ..models.estimator.lineage import Signal, trace
from ..models.estimator.outline import Outline
from ..models.trees.readers import read_trees
from .lightgbm_columns import category_lists
from .records import column_key
from .sheet import Sheet
from .xgboost_columns import training_levels


def read_rows(sheet: Sheet, model: Any, aside: Sequence[str]) -> pd.DataFrame:
    outline = Outline.of(model)
    parts, fitted_names = outline.parts, outline.names
    names = _names(sheet, outline.width, fitted_names, aside)
    signals = _signals(outline, len(names))
    native = _native_categories(parts.estimator, sheet, [names[s.source] for s in signals])
    # An encoder's output is a code, whatever the booster takes it for.
    native = {signals[at].source: known for at, known in native.items() if signals[at].is_raw}
    categories = {**outline.levels(), **native}
    sheet.keep_cases([*model.classes_, *chain(*categories.values())])
    traced, read, rows = {signal.source for signal in signals}, outline.read(), {}
    for position, name in enumerate(names):
        cells = sheet.texts(name, "the model")
        if position in categories:
            cells = _category(sheet, cells, categories[position])
            if position in native and (fitted_names or hasattr(parts.estimator, "booster_")):
                levels = pd.Series([*native[position], *cells], dtype=object).dropna().unique()
                if not len(native[position]) and hasattr(parts.estimator, "get_booster"):
                    at = next(at for at, each in enumerate(signals) if each.source == position)
                    levels = training_levels(parts.estimator.get_booster(), at, name, levels)
                cells = cells.astype(pd.CategoricalDtype(list(levels)))
            elif not any(isinstance(level, str | None) for level in categories[position]):
                cells = cells.infer_objects()
        elif position in traced or ((read is None or position in read) and sheet.is_numeric(cells)):
            cells = sheet.numbers(cells)
        rows[name] = cells
    table = pd.DataFrame(rows)
    _refuse_missing(sheet, model, table, by_name=fitted_names is not None)
    return table


def _signals(outline: Outline, width: int) -> list[Signal]:
    """The inputs of the estimator; none unless it takes numbers that each follow one column."""
    parts = outline.parts
    with suppress(UnreadableError):
        if not outline.refusal and not hasattr(parts.estimator, "named_estimators_"):
            return trace(parts.steps, [Signal(position) for position in range(width)])
    return []


def _category(sheet: Sheet, cells: pd.Series, known: Sequence[Any]) -> pd.Series:
    values = sheet.choices(cells, known)
    if len(known) and (place := sheet.first_unknown(values, known)):
        if not any(isinstance(level, str) for level in known):
            new = sheet.numbers(cells[values.map(type).eq(str)])
            values[new.index] = pd.Series(
                [int(n) if n.is_integer() else n for n in new], new.index, object
            )
        print(f"Warning: {place}, a category new to the model.", file=sys.stderr)
    return values


def _refuse_missing(sheet: Sheet, model: Any, table: pd.DataFrame, by_name: bool) -> None:
    """Name the cell if the model refuses a missing value, which its own error does not."""
    missing = table.isna()
    for row in sorted(set(missing.loc[:, missing.any()].idxmax())):
        try:
            model.predict(table.loc[[row]] if by_name else table.loc[[row]].to_numpy())
        except ValueError as error:
            columns = ", ".join(map(repr, table.columns[missing.loc[row]]))
            raise ValueError(
                f"{sheet.path}: row {row} has no value for {columns}, and the model refuses it: "
                f"{str(error).splitlines()[0]}"
            ) from None


def _native_categories(
    estimator: Any, sheet: Sheet, sources: list[str]
) -> Mapping[int, Sequence[Any]]:
    """The categories that a booster reads by name, with no encoder.

    Args:
        sources: The file's column behind each of the estimator's inputs.
    """
    if hasattr(estimator, "coef_") or not sources:
        return {}
    try:
        levels = read_trees(estimator).levels
    except UnreadableError:
        return {}

    def spelled(position: int, known: list[Any]) -> bool:
        cells = sheet.texts(sources[position], "the model").drop_duplicates()
        return bool(sheet.choices(cells, known).isin(known).any())

    if hasattr(estimator, "booster_"):
        return category_lists(estimator.booster_, spelled)
    if estimator.get_params().get("feature_types"):  # It was fitted on plain codes.
        return {position: known for position, known in levels.items() if len(known)}
    return levels


def _names(
    sheet: Sheet, width: int | None, names: list[str] | None, aside: Sequence[str]
) -> list[str]:
    """The model's columns. One fitted on an array takes all of the file's but those set `aside`."""
    if names:
        return names
    keys = set(map(column_key, aside))
    names = [name for name in sheet.columns if column_key(name) not in keys]
    if width not in (None, len(names)):
        raise ValueError(
            f"The model has no column names and takes {width} columns, but the file has "
            f"{len(names)} besides --label and --id: {names}. "
            "Keep just the model's columns, in its order."
        )
    print(f"The model has no column names, so they are taken in order: {names}.", file=sys.stderr)
    return names
