"""Narrowing the current box one feature at a time, and undoing that."""

from __future__ import annotations

import math

import numpy as np

from ....compiled import Element, inner
from ...program.features import at_least, at_most, cost_of


@inner
def group_bit(feature: Element) -> np.uint64:
    return np.uint64(1) << np.uint64(feature.group & 63)


@inner
def narrow(
    run: Element,
    features: np.ndarray,
    in_group: np.ndarray,
    trail: np.ndarray,
    column: int,
    low: float,
    high: float,
) -> None:
    """Give a feature the legal range `low` to `high`, and update the cheapest point."""
    feature, undo = features[column], trail[run.trail]
    undo.feature, undo.low, undo.high = column, feature.low, feature.high
    undo.point, undo.cost, undo.spent, undo.changed = (
        feature.point,
        feature.cost,
        run.spent,
        run.changed,
    )
    run.trail += 1
    run.stale |= group_bit(feature)
    feature.low, feature.high = low, high
    point = min(max(feature.anchor, low), high)
    if point == feature.point:
        return
    if feature.point == feature.origin:
        run.changed += in_group[feature.group] == 0
        in_group[feature.group] += 1
    feature.point, feature.cost = point, cost_of(feature, point, run.norm)
    run.spent = run.changed if run.norm == 0 else run.spent + (feature.cost - undo.cost)


@inner
def undo_to(
    run: Element, features: np.ndarray, in_group: np.ndarray, trail: np.ndarray, length: int
) -> None:
    while run.trail > length:
        run.trail -= 1
        undo = trail[run.trail]
        feature = features[undo.feature]
        in_group[feature.group] -= undo.point == feature.origin and feature.point != feature.origin
        feature.low, feature.high = undo.low, undo.high
        feature.point, feature.cost = undo.point, undo.cost
        run.spent, run.changed = undo.spent, undo.changed


@inner
def left_edge(feature: Element, cut: float, choices: np.ndarray) -> float:
    """The largest legal value that goes left at `cut`."""
    return at_most(feature, cut, choices)


@inner
def right_edge(feature: Element, cut: float, choices: np.ndarray) -> float:
    """The smallest legal value that goes right at `cut`."""
    return at_least(feature, np.nextafter(cut, math.inf), choices)
