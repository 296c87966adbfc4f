"""Arguments that carry labels of their own, and so are not read by position."""

from __future__ import annotations

from typing import Any

import pandas as pd


def is_polars(value: Any) -> bool:
    """Whether `value` is a polars DataFrame."""
    return type(value).__module__.startswith("polars.") and hasattr(value, "get_columns")


def as_pandas(value: Any) -> Any:
    """A polars DataFrame as a pandas one, with no need of pyarrow; anything else as it is."""
    if not is_polars(value):
        return value
    columns = {}
    for column in value.get_columns():
        cells, kind = column.to_numpy(), str(column.dtype)
        if kind.startswith(("Categorical", "Enum")):
            levels = column.dtype.categories.to_list() if kind.startswith("Enum") else None
            cells = pd.Categorical(cells, levels)
        columns[column.name] = cells
    return pd.DataFrame(columns)


def in_row_order(name: str, value: Any, labels: pd.Index | None) -> Any:
    """A Series or DataFrame with one entry for each of the rows' `labels`; else `value` itself."""
    if labels is None or not isinstance(value, pd.Series | pd.DataFrame):
        return value
    if value.index.equals(labels):
        return value
    remedy = "To match it by position instead, pass its .to_numpy()."
    is_known = labels.isin(value.index) if labels.nlevels == value.index.nlevels else [False]
    for label in labels[: len(is_known)][~pd.Series(is_known).to_numpy()][:1].tolist():
        raise ValueError(f"{name} is matched by index, but has no row {label!r}. {remedy}")
    wanted = value[value.index.isin(labels)]
    for label in wanted.index[wanted.index.duplicated()][:1].tolist():
        raise ValueError(f"{name} is matched by index, but has row {label!r} twice. {remedy}")
    # Copies of one row share its entry. Other repeats may be different rows, given one entry each.
    if len(value) == len(labels) and 1 < len(wanted) < len(labels):
        (label,) = labels[labels.duplicated()][:1].tolist()
        raise ValueError(f"{name} is matched by index, but inputs has {label!r} twice. {remedy}")
    return wanted.reindex(labels)
