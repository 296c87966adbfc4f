"""The parts of a row that a result shows: stretches of a signal, words, and a layer's channels."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..problem.containers import as_array, as_matrix, channels_first, each_input, form_of
from .record import Record


def drawn_part(row: Record, values: Any) -> np.ndarray:
    """From a field that is shaped like the inputs, the first row's image, signal or volume."""
    return as_array(drawn_batch(row, values)[:1])[0]


def drawn_batch(found: Record, values: Any) -> Any:
    """The same for all rows, with channels first."""
    return channels_first(each_input(values)[form_of(found.inputs)[1]])


def runs_of(flags: np.ndarray) -> np.ndarray:
    """(k, 2) the start and the end of each run of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def has_named_parts(found: Record) -> bool:
    return found.words is not None or (found.layer is not None and found.is_removal)


def found_names(row: Record) -> list[str] | None:
    """The words, or the groups of a layer, that were removed or kept; None for other results."""
    ids = (row.changed_ids if row.kept_ids is None else row.kept_ids)[0]
    if not has_named_parts(row):
        return None
    if row.words is None:
        return [f"{row.group_name} {each}" for each in ids]
    if row.feature_mask is None:
        return row.words[0, ids].tolist()
    groups = as_matrix(row.feature_mask)[0]
    return [" ".join(row.words[0, groups == each]).replace(" ##", "") for each in ids]
