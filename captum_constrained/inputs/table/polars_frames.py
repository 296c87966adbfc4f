"""From pandas, in which tables are worked on, back to polars, with no need of pyarrow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def as_polars(frame: pd.DataFrame, dtypes: Mapping[str, Any]) -> Any:
    """`frame` with nulls for missing values, and in the given dtypes where they hold its values."""
    import polars

    return polars.DataFrame(
        [_as_series(str(name), cells, dtypes.get(str(name))) for name, cells in frame.items()]
    )


def with_changes(given: Any, changed: pd.DataFrame, moved: np.ndarray) -> Any:
    """The polars frame `given`, with the cells in the (N, D) mask taken from `changed`."""
    import polars

    columns = [column.clone() for column in given.get_columns()]
    for position in np.flatnonzero(moved.any(0)).tolist():
        old = columns[position]
        new = _as_series(old.name, changed.iloc[:, position], old.dtype)
        columns[position] = new.zip_with(polars.Series(moved[:, position]), old.cast(new.dtype))
    return polars.DataFrame(columns)


def _as_series(name: str, cells: pd.Series, dtype: Any) -> Any:
    import polars

    values: Any = cells.to_numpy()
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] == "s":
        values = values.astype(values.dtype.name.replace("[s]", "[ms]"))  # Polars has no seconds.
    if values.dtype == object:
        values = cells.astype(object).where(cells.notna(), None).tolist()
    series = polars.Series(name, values, strict=False, nan_to_null=True)
    if dtype is None:
        return series
    typed = series.cast(dtype, strict=False)
    return typed if typed.cast(series.dtype, strict=False).equals(series) else series
