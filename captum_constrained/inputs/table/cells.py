"""Reading and writing the cells of pandas columns, whatever their dtype."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import torch
from pandas.api.types import infer_dtype, is_any_real_numeric_dtype
from torch import Tensor

from ...problem.labels import as_pandas

NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def as_frame(argument: str, rows: Any) -> pd.DataFrame:
    """A DataFrame, a Series for one row, or an array-like, as a DataFrame."""
    rows = as_pandas(rows)
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series):
        label = 0 if rows.name is None else rows.name
        return pd.DataFrame([rows.tolist()], [label], rows.index).infer_objects()
    if hasattr(rows, "tocsr") or (isinstance(rows, Tensor) and rows.layout != torch.strided):
        raise TypeError(
            f"{argument} is a sparse matrix. RemovalAttribution finds the fewest entries to remove "
            "from sparse rows; for other changes, pass a few rows with .toarray()."
        )
    if isinstance(rows, Tensor) and rows.is_floating_point() and rows.element_size() < 4:
        raise TypeError(f"{argument} is a table in {rows.dtype}. Convert it to float32.")
    try:
        array = rows.detach().cpu().numpy() if isinstance(rows, Tensor) else np.asarray(rows)
    except ValueError:
        raise ValueError(f"{argument} has rows of different lengths.") from None
    if array.ndim == 0:
        raise TypeError(f"{argument} must be a DataFrame or an array, got {type(rows).__name__}.")
    if array.ndim > 2:
        raise ValueError(f"{argument} must be shaped (rows, features), got shape {array.shape}.")
    if array.dtype.kind in "mM":
        raise TypeError(f"{argument} should hold numbers, but is an array of {array.dtype}.")
    if array.dtype.kind in "USO":
        return pd.DataFrame(np.atleast_2d(np.array(rows, dtype=object))).infer_objects()
    to_float = isinstance(rows, list | tuple) or array.dtype == bool
    return pd.DataFrame(np.atleast_2d(array.astype(float) if to_float else array), copy=False)


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        return infer_dtype(column, skipna=True) in NUMBER_KINDS
    return is_any_real_numeric_dtype(column.dtype)


def holds_dates(column: pd.Series) -> bool:
    """Whether a column is of dates, times or durations, which are carried along unchanged."""
    return infer_dtype(column, skipna=True).startswith(("date", "time", "period"))


def is_plain(dtype: Any) -> bool:
    """Whether `dtype` is one of NumPy's own number types."""
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def as_typed(column: pd.Series, dtype: Any) -> pd.Series:
    """`column` in `dtype` if that loses nothing, else as it is."""
    if isinstance(dtype, pd.CategoricalDtype) and not column.dropna().isin(dtype.categories).all():
        return column.astype("category")
    try:
        typed = column.astype(dtype)
    except (TypeError, ValueError):
        return column
    same = (
        typed.isna().equals(column.isna()) and typed.dropna().tolist() == column.dropna().tolist()
    )
    return typed if same else column


def written(
    column: pd.Series, rows: np.ndarray, where: np.ndarray, cells: np.ndarray, index: pd.Index
) -> Any:
    """These rows of `column` with `cells` in the marked places, as values of the same dtype."""
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        dense = written(column.sparse.to_dense(), rows, where, cells, index)
        return pd.Series(dense, index).astype(dtype)
    if isinstance(dtype, np.dtype):
        values = column.to_numpy()[rows]
        values[where] = cells
        # pandas would take an array of objects for text or dates.
        return pd.Series(values, index, dtype) if dtype.kind == "O" else values
    array = column.array.take(rows)
    if isinstance(dtype, pd.CategoricalDtype):
        new = [c for c in dict.fromkeys(cells) if not pd.isna(c) and c not in dtype.categories]
        array = array.add_categories(new) if new else array
        array[where] = cells
    else:
        array[where] = pd.array(cells, dtype=dtype)
    return array
