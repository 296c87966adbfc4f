"""The range of cost limits that are worth trying for a row."""

from __future__ import annotations

import math

import numpy as np

from ...compiled import brief_kernel
from ...models.trees.ensemble import Ensemble
from ..program.instance import RowProblem

FAR_SOURCE = 100  # In multiples of its own size, for a source of a formula that has no range.


def limits_of(forest: Ensemble, row: RowProblem) -> tuple[float, float]:
    """The first limit to try, and the distance that would cross every threshold."""
    is_source = np.zeros(len(row.features), bool)
    if row.derived.formulas:
        is_source[row.derived.columns] = True
    shortest, total, count = _longest_steps(row.features, *forest.cut_range, is_source)
    if row.norm == 0:
        return 1.5, count
    return (max(shortest / 16, total * 1e-15), total) if count else (0, 0)


@brief_kernel
def _longest_steps(
    features: np.ndarray, lowest: np.ndarray, highest: np.ndarray, is_source: np.ndarray
) -> tuple[float, float, int]:
    """Of the longest useful step of each feature that can move: the least, the sum, the count."""
    shortest, total, count = math.inf, 0.0, 0
    for column in range(len(features)):
        feature = features[column]
        start = feature.anchor
        down = start - max(min(lowest[column], start), feature.low)
        up = min(max(highest[column], start), feature.high) - start
        longest = max(abs(down) * feature.down, abs(up))
        if is_source[column]:  # It may have to go anywhere, though no tree reads it.
            longest = min(feature.high - feature.low, FAR_SOURCE * (1 + abs(start)))
        if longest > 0 and not feature.is_derived and not math.isnan(start):
            step = (1.0 if feature.is_category else longest) * feature.weight
            shortest, total, count = min(shortest, step), total + step, count + 1
    return shortest, total, count
