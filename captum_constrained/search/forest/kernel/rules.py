"""Inequalities and balls: what they rule out of a box, and whether its cheapest point is in."""

from __future__ import annotations

import math

import numpy as np

from ....compiled import inner, kernel
from ....problem.formula import COLUMN
from ....problem.tolerances import BALL_PRUNING, BALL_SLACK, FOREST_SLACK, PRUNING_SLACK
from ...program.features import at_least, at_most, reach
from ...program.intervals import value_range
from ...program.nodes import leeway
from .boxes import narrow
from .state import State, with_room

PASSES = 4


@kernel
def tighten(state: State) -> bool:
    """Narrow the box to what the inequalities and balls allow; False if they allow none of it."""
    run = state.run[0]
    for _ in range(PASSES):
        before = run.trail
        for at in range(len(state.inequalities)):
            if not _tighten_inequality(state, state.inequalities[at], state.inequality_bounds[at]):
                return False
        for ball in range(len(state.radii)):
            if not _tighten_ball(state, ball):
                return False
        if len(state.formulas) and not _tighten_formulas(state):
            return False
        if run.trail == before:
            break
    return True


@kernel
def _tighten_inequality(state: State, slopes: np.ndarray, bound: float) -> bool:
    run, features, columns, choices = (
        state.run[0],
        state.features,
        state.inequality_columns,
        state.choices,
    )
    state.trail = with_room(state.trail, run.trail + len(columns))
    run.work += len(columns)
    least, size, unbounded = 0.0, abs(bound), 0
    for place in range(len(columns)):
        if slopes[place] != 0:
            feature = features[columns[place]]
            term = slopes[place] * (feature.low if slopes[place] > 0 else feature.high)
            if term == -math.inf:
                unbounded += 1
            else:
                least, size = least + term, size + abs(term)
    if unbounded == 0 and least > bound + PRUNING_SLACK * size:
        return False
    for place in range(len(columns) if unbounded <= 1 else 0):
        feature, slope = features[columns[place]], slopes[place]
        term = slope * (feature.low if slope > 0 else feature.high)
        if slope == 0 or (unbounded and term != -math.inf):
            continue
        # Rounded outward, so that no point that obeys the inequality is lost.
        edge = (bound - (least if unbounded else least - term) + PRUNING_SLACK * size) / slope
        low = max(feature.low, at_least(feature, edge, choices)) if slope < 0 else feature.low
        high = min(feature.high, at_most(feature, edge, choices)) if slope > 0 else feature.high
        if low > high:
            return False
        if low > feature.low or high < feature.high:
            narrow(run, features, state.in_group, state.trail, columns[place], low, high)
    return True


@kernel
def _tighten_formulas(state: State) -> bool:
    """A derived feature can only take values that its sources give within the limits."""
    run, features, program, choices = state.run[0], state.features, state.program, state.choices
    state.trail = with_room(state.trail, run.trail + len(state.formulas))
    lows, highs = state.reach[0], state.reach[1]
    is_full = run.changed >= run.most or (run.norm == 0 and run.changed + 1 >= run.limit)
    run.work += 4 * len(program)
    for formula in state.formulas:
        if not formula.is_active:
            continue
        for place in range(formula.first, formula.first_band):
            if program[place, 0] == COLUMN:
                at = int(program[place, 1])
                source = features[at]
                spare = max(run.limit - run.spent, 0.0) + source.cost
                lows[at], highs[at] = reach(source, spare, run.norm)
                if is_full and state.in_group[source.group] == 0:
                    lows[at] = highs[at] = source.point
        feature = features[formula.column]
        low, high = value_range(formula, program, features, lows, highs)
        low = max(feature.low, at_least(feature, low, choices))
        high = min(feature.high, at_most(feature, high, choices))
        if low > high:
            return False
        if low > feature.low or high < feature.high:
            narrow(run, features, state.in_group, state.trail, formula.column, low, high)
    return True


@kernel
def _tighten_ball(state: State, ball: int) -> bool:
    """Each feature may use only the part of the radius that the others leave."""
    run, features, choices, centers = state.run[0], state.features, state.choices, state.centers
    state.trail = with_room(state.trail, run.trail + len(features))
    norm, spare = state.radii[ball, 1], _room(state, ball)
    for column, feature in enumerate(features):
        spare -= _term(centers[ball, column], feature.low, feature.high, norm)
    if spare < 0:
        return False
    for column, feature in enumerate(features):
        if feature.low == feature.high:
            continue
        center = centers[ball, column]
        own = spare + _term(center, feature.low, feature.high, norm)
        # Rounded outward, so that no point of the ball is lost.
        reach = (math.sqrt(own) if norm == 2 else own) + BALL_PRUNING * state.radii[ball, 0]
        reach += PRUNING_SLACK * abs(center)
        low = max(feature.low, at_least(feature, center - reach, choices))
        high = min(feature.high, at_most(feature, center + reach, choices))
        if low > high:
            return False
        if low > feature.low or high < feature.high:
            narrow(run, features, state.in_group, state.trail, column, low, high)
    return True


@inner
def _term(center: float, low: float, high: float, norm: float) -> float:
    """The least that a value between `low` and `high` adds to the distance from a ball's centre."""
    apart = abs(min(max(center, low), high) - center)
    return apart * apart if norm == 2 else apart


@kernel
def _room(state: State, ball: int) -> float:
    return (state.radii[ball, 0] * (1 + BALL_SLACK)) ** state.radii[ball, 1]


@kernel
def point_obeys(state: State, point: np.ndarray) -> bool:
    """Whether `point` meets every inequality and ball."""
    for at, bound in enumerate(state.inequality_bounds):
        total, slack = -bound, leeway(1.0, bound, bound, FOREST_SLACK)
        for place, column in enumerate(state.inequality_columns):
            slope, value = state.inequalities[at, place], point[column]
            total, slack = total + slope * value, slack + leeway(slope, value, value, FOREST_SLACK)
        if total > slack:
            return False
    for ball in range(len(state.radii)):
        spare, norm = _room(state, ball), state.radii[ball, 1]
        for column, value in enumerate(point):
            spare -= _term(state.centers[ball, column], value, value, norm)
        if spare < 0:
            return False
    return True
