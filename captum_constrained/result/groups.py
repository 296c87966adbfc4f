"""Splitting a result's rows into groups, and how each group fares."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..errors import suggestion
from ..problem.containers import as_array, is_sparse
from ..problem.labels import as_pandas, in_row_order
from .record import Record

CLASS_FIELDS = ("predicted", "predicted_after", "target", "labels")
MISSING = "(missing)"


def split(found: Record, by: Any) -> tuple[pd.Index, np.ndarray]:
    """The groups in order, and each row's position among them."""
    keys = _keys(found, by)
    codes, levels = zip(*(_levels(column) for _, column in keys.items()), strict=True)
    distinct, group_of = np.unique(np.stack(codes, 1), axis=0, return_inverse=True)
    index = pd.MultiIndex(levels, distinct.T, names=list(keys.columns))
    return index if len(levels) > 1 else index.get_level_values(0), group_of.ravel()


def outcomes(found: Record, groups: pd.Index, group_of: np.ndarray) -> pd.DataFrame:
    """The table that `Summary.groups` describes."""
    changed = np.isin(found.status, ("optimal", "found"))
    rows = pd.DataFrame(
        {
            "rows": 1,
            "already_met": found.status == "already_met",
            "changed": changed,
            "infeasible": found.status == "infeasible",
            "not_found": found.status == "not_found",
        }
    )
    table = rows.groupby(group_of).sum()
    failed = table.infeasible + table.not_found
    table["without_recourse"] = failed / (failed + table.changed)
    costs = pd.Series(found.distance, dtype=float).where(changed).groupby(group_of)
    for name, share in (("cost_q1", 0.25), ("median_cost", 0.5), ("cost_q3", 0.75)):
        table[name] = costs.quantile(share)
    table["mean_cost"] = costs.mean()
    return table.set_axis(groups)


def for_each_row(name: str, values: Any, found: Record) -> pd.DataFrame:
    """`values` with a line for each row, matched by index if both sides have one."""
    has_index = hasattr(found.inputs, "iloc")
    values = in_row_order(
        name, as_pandas(values), pd.Index(list(found.index)) if has_index else None
    )
    if hasattr(values, "cpu"):
        values = as_array(values)
    if not pd.api.types.is_list_like(values, allow_sets=False) or isinstance(values, dict):
        raise TypeError(f"{name} must have one value for each row, got {values!r}.")
    if len(values) != len(found):
        raise ValueError(
            f"{name} must have one value for each of the {len(found):,} rows, got {len(values):,}."
        )
    if isinstance(values, pd.DataFrame):
        return values.reset_index(drop=True)
    if np.ndim(values) > 1:
        return pd.DataFrame(np.reshape(values, (len(values), -1)))
    column = pd.Series(values).reset_index(drop=True)
    return column.to_frame(column.name)


def _keys(found: Record, by: Any) -> pd.DataFrame:
    inputs = as_pandas(found.inputs)
    is_frame = isinstance(inputs, pd.DataFrame)
    names = list(inputs.columns if is_frame else found.feature_names or ())
    is_names = isinstance(by, list) and all(isinstance(n, str) and n in names for n in by)
    if is_frame and is_names and by:
        return inputs[by]
    if not np.isscalar(by):
        return for_each_row("by", by, found)
    if found.tokens is not None or isinstance(inputs, tuple | dict):
        names = []
    if by in names and is_frame:
        return inputs[[by]]
    if by in names:
        column = (inputs.tocsr() if is_sparse(inputs) else inputs)[:, [names.index(by)]]
        return pd.DataFrame(as_array(column), columns=[by])
    fields = [name for name in CLASS_FIELDS if getattr(found, name) is not None]
    fields = [name for name in fields if found.task != "regression" or name == "labels"]
    if by not in fields:
        raise ValueError(
            f"by={by!r} is not a column of the inputs or a class in this result. Give a value for "
            f"each row, or a name. {suggestion(by, fields + names) if fields + names else ''}"
        )
    keys = for_each_row(str(by), getattr(found, str(by)), found)
    return keys.set_axis([by], axis=1) if keys.shape[1] == 1 else keys


def _levels(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's code and the sorted levels, with one more for missing values."""
    codes, levels = pd.factorize(column, sort=True)
    if (codes < 0).any():
        return np.where(codes < 0, len(levels), codes), pd.Index([*levels, MISSING], dtype=object)
    return codes, levels
