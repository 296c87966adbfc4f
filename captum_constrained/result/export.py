"""A result as a long table of changes, and as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..problem.containers import as_matrix, is_sparse
from ..problem.labels import as_pandas
from ..version import __version__
from .question import in_words
from .record import Record
from .text import feature_name, has_ranges


def changes(found: Record) -> pd.DataFrame:
    table = _changed_cells(found)
    return table.assign(row=found.index[table.row.to_numpy(int)])


def to_json(found: Record, by_row: pd.DataFrame, indent: int | None) -> str:
    """`by_row` has the values to write for each row, besides its label and its changes."""
    cells: list[list[dict[str, Any]]] = [[] for _ in range(len(found))]
    for cell in _changed_cells(found).to_dict("records"):
        cells[cell.pop("row")].append(cell)
    by_row = by_row.drop(columns=["changed", "ranges"], errors="ignore").assign(
        threshold=found.threshold
    )
    rows = zip(found.index, by_row.to_dict("records"), cells, strict=True)
    document = {
        "version": __version__,
        "question": in_words(found),
        "rules": list(dict.fromkeys(found.terms)),
        "rows": [{"row": label, **values, "changes": own} for label, values, own in rows],
    }
    return json.dumps(_plain(document), indent=indent, ensure_ascii=False, allow_nan=False)


def _changed_cells(found: Record) -> pd.DataFrame:
    """The changes of the successful rows, by position, the largest of each row first."""
    if is_sparse(found.delta):
        entries = found.delta.tocoo()
        rows, columns, sizes = entries.row, entries.col, np.abs(entries.data)
        old, new = -entries.data, np.zeros(len(rows))
        if found.tokens is not None:  # A text loses a word.
            old, new = np.array(found.feature_names, object)[columns], np.full(len(rows), "")
    else:
        rows, columns = as_matrix(found.delta).nonzero()
        sizes = np.abs(as_matrix(found.attribution)[rows, columns])
        old, new = (_cells(each, rows, columns) for each in (found.inputs, found.counterfactual))
        if found.words is not None:
            old, new = found.words[rows, columns], np.full(len(rows), "")
    order = np.lexsort((columns, -sizes, rows))
    order = order[found.success[rows[order]]]
    names = [feature_name(found, column) for column in columns[order].tolist()]
    values = {"row": rows[order], "column": names, "old": old[order], "new": new[order]}
    if found.ranges is not None:
        places = zip(rows[order].tolist(), columns[order].tolist(), new[order], strict=True)
        ends = [_ends(found, *place) for place in places]
        values |= {"low": [low for low, _ in ends], "high": [high for _, high in ends]}
    table = pd.DataFrame(values, dtype=object)
    return table.assign(derived=np.isin(columns[order], found.derived)) if found.derived else table


def _ends(found: Record, row: int, column: int, value: Any) -> tuple[Any, Any]:
    """A derived column follows the others' ranges, and has no ends of its own."""
    if column in found.derived and has_ranges(found, row):
        return None, None
    return found.range_of(row, column) or (value, value)


def _cells(values: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The values at these places, each of its column's own type."""
    values = as_pandas(values)
    if not isinstance(values, pd.DataFrame):
        return as_matrix(values)[rows, columns]
    cells = np.empty(len(rows), object)
    for column in np.unique(columns).tolist():
        cells[columns == column] = values.iloc[rows[columns == column], column].tolist()
    return cells


def _plain(value: Any) -> Any:
    """`value` in JSON's own types. It has no NaN or infinity, so those become null."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(entry) for entry in value]
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)
