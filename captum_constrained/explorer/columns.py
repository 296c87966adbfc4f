"""Columns for the page to show, search and filter by: the model's, and the user's others."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..result.explanation import Explanation
from .outcomes import check_row_order, coded

LARGEST_EXACT = 2**53


def column_content(name: str, column: pd.Series) -> dict[str, Any]:
    column = column.infer_objects()
    kind = column.dtype.kind
    if kind == "f" or (kind in "iu" and not (column.abs() > LARGEST_EXACT).any()):
        dtype = np.float32 if column.dtype.type is np.float32 else float
        return {"name": name, "numbers": column.to_numpy(dtype, na_value=np.nan)}
    texts = column.astype(str).where(column.notna())
    return {"name": name, **coded(texts)}


def other_columns(columns: Any, found: Explanation, shown: Collection[str]) -> list[dict[str, Any]]:
    """The user's `columns`, less those that the page has already."""
    if columns is None:
        return []
    if isinstance(columns, pd.Series):
        columns = columns.to_frame()
    if not (isinstance(columns, Mapping) or hasattr(columns, "columns")):
        raise TypeError(
            f"columns must be a DataFrame or a dict with a value for each row, got "
            f"{type(columns).__name__}. Pass frame[names], not the names."
        )
    content = []
    for name, values in columns.items() if hasattr(columns, "items") else columns.to_dict().items():
        if not hasattr(values, "__len__") or isinstance(values, str) or len(values) != len(found):
            raise ValueError(
                f"columns[{name!r}] must have one value for each of the {len(found):,} rows. "
                "Select the rows that were explained."
            )
        check_row_order("columns", values, found)
        if str(name) not in shown:
            cells = values.tolist() if hasattr(values, "cpu") else values
            content.append(column_content(str(name), pd.Series(cells)))
    return content
