"""Linear rows and balls: what they rule out of a box, and whether its cheapest point obeys them."""

from __future__ import annotations

import math

import numpy as np

from ...exact.compiled import kernel
from ...exact.features import at_least, at_most
from .boxes import narrow
from .state import State, with_room

PASSES = 4
ROUNDING = 1e-13


@kernel
def tighten(state: State) -> bool:
    """Narrow the box to what the rows allow; False if no point of it can obey them."""
    run = state.run[0]
    for _ in range(PASSES):
        before = run.trail
        for row in range(len(state.rows)):
            if not _tighten_row(state, state.rows[row], state.row_bounds[row]):
                return False
        if run.trail == before:
            break
    return _balls_missed(state, True) == 0


@kernel
def _tighten_row(state: State, row: np.ndarray, bound: float) -> bool:
    run, features, columns, choices = state.run[0], state.features, state.row_columns, state.choices
    state.trail = with_room(state.trail, run.trail + len(columns))
    run.work += len(columns)
    least, size, unbounded = 0.0, abs(bound), 0
    for place in range(len(columns)):
        if row[place] != 0:
            feature = features[columns[place]]
            term = row[place] * (feature.low if row[place] > 0 else feature.high)
            if term == -math.inf:
                unbounded += 1
            else:
                least, size = least + term, size + abs(term)
    if unbounded == 0 and least > bound + ROUNDING * size:
        return False
    for place in range(len(columns) if unbounded <= 1 else 0):
        feature, slope = features[columns[place]], row[place]
        term = slope * (feature.low if slope > 0 else feature.high)
        if slope == 0 or (unbounded and term != -math.inf):
            continue
        # Rounded outward, so that no point that obeys the row is lost.
        edge = (bound - (least if unbounded else least - term) + ROUNDING * size) / slope
        low = max(feature.low, at_least(feature, edge, choices)) if slope < 0 else feature.low
        high = min(feature.high, at_most(feature, edge, choices)) if slope > 0 else feature.high
        if low > high:
            return False
        if low > feature.low or high < feature.high:
            narrow(run, features, state.in_group, state.trail, columns[place], low, high)
    return True


@kernel
def _balls_missed(state: State, whole_box: bool) -> int:
    """How many balls the cheapest point, or else every point of the box, is outside of."""
    missed = 0
    for ball in range(len(state.radii)):
        radius, norm, total = state.radii[ball, 0], state.radii[ball, 1], 0.0
        for column, feature in enumerate(state.features):
            center = state.centers[ball, column]
            nearest = min(max(center, feature.low), feature.high) if whole_box else feature.point
            total += (nearest - center) ** 2 if norm == 2 else abs(nearest - center)
        missed += (math.sqrt(total) if norm == 2 else total) > radius * (1 + 1e-10)
    return missed


@kernel
def point_obeys(state: State) -> bool:
    """Whether the box's cheapest point meets every row and ball."""
    for row in range(len(state.rows)):
        total, size = 0.0, abs(state.row_bounds[row])
        for place, column in enumerate(state.row_columns):
            term = state.rows[row, place] * state.features[column].point
            total, size = total + term, size + abs(term)
        if total > state.row_bounds[row] + 3 * ROUNDING * size:
            return False
    return _balls_missed(state, False) == 0
