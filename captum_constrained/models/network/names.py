"""Classes that are given by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...errors import suggestion


def numbered(argument: str, value: Any, names: Mapping[int, str] | None) -> Any:
    """`value`, with the number of the class wherever it has a name."""
    if isinstance(value, str):
        return class_number(argument, str(value), names)
    if isinstance(value, pd.Series) and not pd.api.types.is_numeric_dtype(value):
        return pd.Series(numbered(argument, value.tolist(), names), value.index)
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return numbered(argument, value.tolist(), names)
    if type(value) in (list, tuple):
        return type(value)(numbered(argument, each, names) for each in value)
    return value


def class_number(argument: str, name: str, names: Mapping[int, str] | None) -> int:
    """The class with this name; else in another case; else with it among its synonyms."""
    if not names:
        raise ValueError(
            f"{argument}={name!r} is a name, but this model's classes have none. Give the class's "
            "index, or make the explainer with class_names."
        )
    lower = name.lower()
    for matches in (
        lambda text: text == name,
        lambda text: text.lower() == lower,
        lambda text: lower in text.lower().split(", "),
    ):
        numbers = [number for number, text in names.items() if matches(str(text))]
        if len(numbers) > 1:
            raise ValueError(
                f"{argument}: classes {numbers} are all named {name!r}. Give the number."
            )
        if numbers:
            return int(numbers[0])
    short = dict.fromkeys(str(text).split(", ")[0] for text in names.values())
    raise ValueError(f"{argument}: there is no class {name!r}. {suggestion(name, short, 10)}")
