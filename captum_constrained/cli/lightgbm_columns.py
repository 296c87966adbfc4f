"""Which columns a LightGBM model had as pandas categories. It keeps only the lists, in order."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any


def category_lists(booster: Any, spelled: Callable[[int, list[Any]], bool]) -> dict[int, list[Any]]:
    """Each list of categories, by the position of its column.

    Args:
        spelled: Whether the file has any of a list's values at a position.
    """
    lists, text = booster.pandas_categorical or [], booster.model_to_string()
    seen = re.findall(r"^feature_infos=(.*)", text, re.MULTILINE)[0].split()
    setting = "".join(re.findall(r"^\[categorical_feature: (.*)\]", text, re.MULTILINE))
    declared = set(map(int, re.findall(r"\d+", setting)))

    def evidence(position: int, known: list[Any]) -> float:
        """How well a list fits a column. An ordered category shows only as a range of codes."""
        codes = [] if seen[position] == "none" else seen[position].strip("[]").split(":")
        if not all(float(code).is_integer() and -1 <= float(code) < len(known) for code in codes):
            return -math.inf
        is_text = any(isinstance(value, str) for value in known)
        return (position in declared) + spelled(position, known) * (1 + is_text)

    # For each count of lists placed so far: the most evidence, and up to two placings that have it.
    best: list[tuple[float, list[tuple[int, ...]]]] = [(0, [()])]
    best += [(-math.inf, [])] * len(lists)
    for position in range(len(seen)):
        for count in reversed(range(len(lists))):
            score = best[count][0] + evidence(position, lists[count])
            leading, rivals = best[count + 1]
            if score >= leading and score > -math.inf:
                placings = [(*placing, position) for placing in best[count][1]]
                best[count + 1] = score, (placings + rivals * (score == leading))[:2]
    placings = best[-1][1]
    if len(placings) != 1:
        names = [booster.feature_name()[position] for position in sorted(set().union(*placings))]
        raise ValueError(
            f"This LightGBM model does not record which of {names} were pandas categories, and the "
            "file does not show it. Explain a DataFrame with the training dtypes in Python."
        )
    return dict(zip(placings[0], lists, strict=True))
