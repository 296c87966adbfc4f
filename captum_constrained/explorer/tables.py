"""The page's content for tables. A feature is a column and the way that it changed."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..problem.containers import as_matrix, each_input
from ..problem.labels import as_pandas
from ..result.explanation import Explanation
from ..result.text import feature_changes, feature_name
from .bundle import ragged
from .columns import column_content
from .outcomes import Outcomes


def table_content(explanation: Explanation, outcomes: Outcomes) -> dict[str, Any]:
    frame = _as_frame(explanation.inputs)
    columns = [feature_name(explanation, column) for column in range(frame.shape[1])]
    features: dict[tuple[int, str], int] = {}
    changes: list[list[tuple[int, int, str, str]]] = [[] for _ in range(len(frame))]
    ranges: list[list[Any]] = [[] for _ in range(len(frame))]
    explained = np.flatnonzero(outcomes.explained)
    for position, row in zip(explained, _as_arrays(explanation[explained]), strict=True):
        if row.ranges is not None:
            ranges[position], row = _ranges(row), replace(row, ranges=None)
        for column, direction, old, new in _terms(row):
            feature = column, direction
            changes[position].append(
                (features.setdefault(feature, len(features)), int(column), old, new)
            )
    # After those features comes one for each column, which totals its directions.
    totals = {column: None for column, _ in features}
    total_of = {column: len(features) + place for place, column in enumerate(totals)}
    return {
        "kind": "table",
        "features": [f"{columns[column]} {direction}" for column, direction in features]
        + [columns[column] for column in totals],
        "directions": [direction for _, direction in features],
        "secondList": len(features),
        "totalOf": [total_of[column] for column, _ in features],
        "terms": ragged([[feature for feature, *_ in row] for row in changes]),
        "changes": changes,
        "ranges": None if explanation.ranges is None else ranges,
        "columns": [
            column_content(name, column)
            for name, (_, column) in zip(columns, frame.items(), strict=True)
        ],
    }


def _terms(row: Explanation) -> list[tuple[int, str, str, str]]:
    """Column, direction, old and new value of each part of a row's explanation."""
    if row.kept_ids is not None:
        kept = np.flatnonzero(row.attribution[0]).tolist()
        return [(column, "kept", str(row.inputs[0, column]), "kept") for column in kept]
    return [
        (column, _direction(row.delta[0, column], new, old), old, new)
        for column, _, old, new in feature_changes(row)
    ]


def _ranges(row: Explanation) -> list[Any]:
    """The column, the words and the two ends of each of a row's ranges. An open end is None."""
    return [
        (int(column), words, *(None if math.isinf(end) else float(end) for end in ends))
        for column, _, _, words in feature_changes(row)
        if (ends := row.range_of(0, column)) is not None
    ]


def _direction(delta: float, new: str, old: str) -> str:
    if not np.isnan(delta):
        return "↑" if delta > 0 else "↓"
    return "filled in" if old == "missing" else f"→ {new}"


def _as_frame(inputs: Any) -> pd.DataFrame:
    if isinstance(inputs, tuple | dict):
        return pd.concat(map(_as_frame, each_input(inputs)), axis=1)
    if isinstance(inputs := as_pandas(inputs), pd.DataFrame):
        return inputs
    return pd.DataFrame(as_matrix(inputs)).infer_objects()


def _as_arrays(explanation: Explanation) -> Explanation:
    """The same explanation in arrays, whose rows are far quicker to take than a DataFrame's."""

    def cells(values: Any) -> np.ndarray:
        frame = _as_frame(values)
        if frame.dtypes.nunique() <= 1:
            return frame.to_numpy()
        # One by one, so that a float32 stays one and prints with its own few digits.
        return np.stack([np.fromiter(column.array, object) for _, column in frame.items()], axis=1)

    return replace(
        explanation,
        inputs=cells(explanation.inputs),
        counterfactual=cells(explanation.counterfactual),
        delta=as_matrix(explanation.delta),
        attribution=as_matrix(explanation.attribution),
        feature_mask=None,
    )
