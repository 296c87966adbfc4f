"""The categories of an XGBoost model whose own record of them cannot be read."""

from __future__ import annotations

import json
from collections.abc import Iterable
from itertools import accumulate
from typing import Any


def training_levels(booster: Any, position: int, name: str, seen: Iterable[Any]) -> list[str]:
    """The values `seen` in a column, in the order of the model's codes.

    XGBoost 3.1 and 3.2 measure names in characters but cut them in bytes. Once a name is not ASCII,
    the model predicts rightly only for the very list that it was fitted on. So the file's names,
    sorted as pandas sorts them, must give the same record.
    """
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    records = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc")
    if not records:
        raise ValueError(
            f"This model does not record the categories of {name!r}, so a file's would get other "
            "codes. Fit it with XGBoost 3.1 or newer, or explain a DataFrame with the training "
            "dtypes in Python."
        )
    levels = sorted(map(str, seen))
    offsets = [0, *accumulate(map(len, levels))]
    stored = bytes(value % 256 for value in records[position]["values"])
    if offsets != records[position]["offsets"] or not "".join(levels).encode().startswith(stored):
        raise ValueError(
            f"XGBoost garbles category names that are not ASCII, as in {name!r}. It reads them "
            f"rightly only if the file has all {len(records[position]['offsets']) - 1} and no "
            "other, and they were sorted in training. Add a row for each, or explain a DataFrame "
            "with the training dtypes in Python."
        )
    return levels
