"""The isolation forest that `Plausible()` fits on a table."""

from __future__ import annotations

from typing import Any

from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from ..inputs.table.inputs import TableInputs
from .readings import Readings

TREES = 50


def isolation_forest(data: TableInputs, share: float) -> Readings:
    """A detector that accepts this share of `data`, judging by the columns that can be read."""
    rows = data.frame.iloc[:, data.used]
    numbers, steps = [], list[tuple[Any, list[int]]]()
    for place, position in enumerate(data.used.tolist()):
        column, cells = data.layout.columns[position], rows.iloc[:, place]
        if column.is_carried or data.keys[position] in data.schema.unread:
            continue
        if not column.is_text:
            numbers.append(place)
            continue
        # The rarest levels come last, where they are the easiest to set apart.
        levels = cells.value_counts().index.tolist()
        encoder = OrdinalEncoder(
            categories=[levels], handle_unknown="use_encoded_value", unknown_value=len(levels)
        )
        steps.append((encoder, [place]))
    steps.append((SimpleImputer(strategy="median", keep_empty_features=True), numbers))
    forest = IsolationForest(n_estimators=TREES, contamination=1 - share, random_state=0)
    table = rows if all(isinstance(key, str) for key in rows) else rows.to_numpy()
    return Readings(make_pipeline(make_column_transformer(*steps), forest).fit(table), table)
