"""The format of a pickled `Explanation`, and reading older ones."""

from __future__ import annotations

import math
from dataclasses import fields
from typing import Any

import numpy as np

from .record import Record

FORMAT = 2  # Format 1 is that of release 0.1.0, which wrote no number.


def to_stored(record: Record) -> dict[str, Any]:
    return {"format": FORMAT, **{each.name: getattr(record, each.name) for each in fields(record)}}


def from_stored(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Record`. One that was added since has its default."""
    state = dict(state)
    version = state.pop("format", 1)
    if version > FORMAT:
        raise ValueError(
            f"This explanation was stored in format {version}, but this release of "
            f"captum_constrained reads up to {FORMAT}. Upgrade it."
        )
    return _from_format_1(state) if version == 1 else state


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    unchanged = np.array([len(ids) == 0 for ids in old["changed_ids"]], bool)
    distance = np.where(unchanged & ~old["success"], math.nan, old["distance"])
    return {
        **old,
        "predicted_after": np.where(unchanged, old["predicted"].astype(object), np.array(None)),
        "terms": np.full(len(unchanged), "Its rules were not stored.", object),
        "task": "regression" if old["class_names"] == {0: "prediction"} else "classification",
        "distance": np.where(old["status"] == "infeasible", math.inf, distance),
        # Format 1's rounded values could be far from the answer. NaN makes the exact value print.
        "shortened": None if old["shortened"] is None else np.full_like(old["shortened"], math.nan),
    }
