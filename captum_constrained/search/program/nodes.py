"""The compiled work at one node of the branch and bound in `branching`.

`rules` are a problem's dense inequalities, their bounds, and its balls' centres and radii.
"""

from __future__ import annotations

import math

import numpy as np

from ...compiled import brief_kernel, inner, kernel
from ...problem.tolerances import (
    BALL_SLACK,
    DOUBLE_EPS,
    LAGRANGIAN_ERROR,
    LARGE,
    PROGRAM_SLACK,
    SINGLE_COST,
)
from .features import GRID, SINGLE, cost_of, legalise, open_ranges
from .lagrangian import NO_SPLIT, SPLIT_GROUP, SPLIT_VALUE, solve_one_inequality

Rules = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@brief_kernel
def point_cost(features: np.ndarray, point: np.ndarray, norm: int) -> float:
    """The distance from the origin, squared for norm 2."""
    total, counted = 0.0, np.zeros(len(features), np.bool_)
    for column, feature in enumerate(features):
        total += cost_of(feature, point[column], norm)
        is_counted = counted[feature.group] or feature.is_derived
        if norm == 0 and point[column] != feature.origin and not is_counted:
            total, counted[feature.group] = total + 1, True
    return total


@inner
def leeway(slope: float, value: float, anchor: float, share: float) -> float:
    """The error allowed in one term of an inequality: a `share` of its size, capped if large.

    A solver's error grows with the step from `anchor`. Products of whole numbers are exact.
    """
    size = max(abs(value), abs(anchor))
    if slope == np.floor(slope) and value == np.floor(value):
        return share * min(abs(slope) * size, LARGE)
    solving = share * max(min(size, LARGE), abs(value - anchor))
    return abs(slope) * (solving + min(DOUBLE_EPS, share / 100) * abs(value))


@brief_kernel
def excesses(
    matrix: np.ndarray, bounds: np.ndarray, features: np.ndarray, point: np.ndarray, share: float
) -> np.ndarray:
    """How far `point` is past each inequality, beyond the leeway of its terms."""
    found = np.empty(len(bounds))
    for at, bound in enumerate(bounds):
        total, slack = -bound, leeway(1.0, bound, bound, share)
        for column, slope in enumerate(matrix[at]):
            if slope != 0:
                total += slope * point[column]
                slack += leeway(slope, point[column], features[column].anchor, share)
        found[at] = total - slack
    return found


@brief_kernel
def obeys(rules: Rules, features: np.ndarray, point: np.ndarray) -> bool:
    """Whether `point` meets the inequalities and the balls, to rounding error."""
    for excess in excesses(rules[0], rules[1], features, point, PROGRAM_SLACK):
        if excess > 0:
            return False
    return meets_balls(rules, point, point)


@kernel
def meets_balls(rules: Rules, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the box from `low` to `high` has a point in each ball."""
    centers, radii = rules[2:]
    for ball in range(len(radii)):
        total, is_round = 0.0, radii[ball, 1] == 2
        for column, center in enumerate(centers[ball]):
            apart = max(low[column] - center, center - high[column], 0.0)
            total += apart * apart if is_round else apart
        if (math.sqrt(total) if is_round else total) > radii[ball, 0] * (1 + BALL_SLACK):
            return False
    return True


@brief_kernel
def offer(
    rules: Rules,
    root: np.ndarray,
    norm: int,
    best: np.ndarray,
    costs: np.ndarray,
    point: np.ndarray,
) -> bool:
    """Whether `point` obeys the rules; if so it may become the incumbent.

    Args:
        root: The whole problem's features.
        best: The incumbent.
        costs: Its cost; the cost from which on nodes are pruned; and the relative gap between them.
    """
    if not obeys(rules, root, point):
        return False
    cost = point_cost(root, point, norm)
    if cost < costs[1]:
        costs[0], costs[1] = cost, cost * (1 - costs[2])
        for column, value in enumerate(point):
            best[column] = value
    return True


@kernel
def visit(
    rules: Rules,
    root: np.ndarray,
    norm: int,
    best: np.ndarray,
    costs: np.ndarray,
    choices: np.ndarray,
    owners: np.ndarray,
    most: int,
    features: np.ndarray,
    paid: np.ndarray,
    multipliers: np.ndarray,
) -> tuple[float, int, int, int, float]:
    """Bound a box by each broken inequality alone; split by one whose answer obeys the rest.

    That is left out if `multipliers` show that several inequalities hold the answer in place.

    Returns:
        The bound, which is inf if the box is done with; how many more groups may change; and the
        split, as `solve_one_inequality` gives it.
    """
    done = math.inf, 0, NO_SPLIT, 0, 0.0
    if not open_ranges(features, choices, norm):
        return done
    cheapest, low, high = np.empty(len(features)), np.empty(len(features)), np.empty(len(features))
    room, spent = most, 0.0
    for column, feature in enumerate(features):
        cheapest[column], low[column], high[column] = feature.point, feature.low, feature.high
        paid[feature.group] |= feature.point != feature.origin
        spent += feature.cost
    for is_paid in paid:
        room -= is_paid
    if room < 0 or spent >= costs[1] or offer(rules, root, norm, best, costs, cheapest):
        return done
    if not meets_balls(rules, low, high):
        return done
    for feature in features:
        if room == 0 and not paid[feature.group]:
            feature.low = feature.high = feature.point
    bound, matrix, bounds, binding = spent, rules[0], rules[1], 0
    for multiplier in multipliers:
        binding += multiplier > 0
    if binding > 1:
        return bound, room, NO_SPLIT, 0, 0.0
    lenient = excesses(matrix, bounds, features, cheapest, LAGRANGIAN_ERROR)
    for at in range(len(bounds)):
        excess, has_grid, has_real = -bounds[at], False, False
        for column, slope in enumerate(matrix[at]):
            excess += slope * cheapest[column]
            has_grid |= slope != 0 and features[column].kind == GRID
            has_real |= slope != 0 and features[column].kind <= SINGLE
        # Otherwise the rounding error of 0.1 + 0.2 would cost a whole step.
        excess = lenient[at] if has_grid or not has_real else excess
        if excess <= 0:
            continue
        slopes = _undominated(matrix[at], features, owners)
        point, added, kind, column, value = solve_one_inequality(
            features, choices, slopes, excess, norm, paid, room
        )
        bound = max(bound, spent + added)
        if bound >= costs[1]:
            break
        legal = legalise(features, choices, point, -slopes)
        if offer(rules, root, norm, best, costs, legal):
            if kind == NO_SPLIT:
                kind, column, value = rounding_split(features, point, legal, norm)
            return done if kind == NO_SPLIT else (bound, room, kind, column, value)
        switch = _second_switch(point, owners)
        if switch >= 0:
            return bound, room, SPLIT_VALUE, switch, 0.5
    return bound, room, NO_SPLIT, 0, 0.0


@kernel
def rounding_split(
    features: np.ndarray, point: np.ndarray, legal: np.ndarray, norm: int
) -> tuple[int, int, float]:
    """A split at a float32 that `point` moves by a fraction of its spacing, and `legal` by all."""
    most, worst = SINGLE_COST * point_cost(features, point, norm), -1
    for column, feature in enumerate(features):
        if feature.kind == SINGLE:
            before = cost_of(feature, point[column], norm)
            extra = cost_of(feature, legal[column], norm) - before
            if extra > max(most, before):
                most, worst = extra, column
    return (NO_SPLIT, 0, 0.0) if worst < 0 else (SPLIT_VALUE, worst, point[worst])


@brief_kernel
def discrete_split(
    features: np.ndarray,
    point: np.ndarray,
    legal: np.ndarray,
    paid: np.ndarray,
    room: int,
    slack: float,
) -> tuple[int, int, float]:
    """A split that cuts off `point`, if it changes too many groups or is `slack` from `legal`."""
    moving, largest, mover, widest, worst = np.zeros(len(paid), np.bool_), 0.0, 0, 0.0, -1
    for column, feature in enumerate(features):
        size = abs(point[column] - feature.origin) * feature.weight
        if size > 0 and not paid[feature.group]:
            room -= not moving[feature.group]
            moving[feature.group] = True
            if size > largest:
                largest, mover = size, column
        # A shift is negligible only beside the step between two legal values.
        shift = abs(legal[column] - point[column]) * (feature.kind > SINGLE)
        is_off = shift * (feature.denominator if feature.kind == GRID else 1.0) > slack
        if is_off and shift * feature.weight >= widest:
            widest, worst = shift * feature.weight, column
    if room < 0:
        return SPLIT_GROUP, mover, 0.0
    return (NO_SPLIT, 0, 0.0) if worst < 0 else (SPLIT_VALUE, worst, point[worst])


@kernel
def _undominated(slopes: np.ndarray, features: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """`slopes`, with only each category's steepest switch, and any cheaper ones, able to help.

    The switches are the last features; `owners` are their categories, in runs.
    """
    kept, first = slopes.copy(), len(slopes) - len(owners)
    chosen, decided, run_start = -1, False, first
    for column in range(first, len(slopes)):
        switch, place = features[column], column - first
        kept[column], decided = 0.0, decided or switch.low > 0
        if switch.low < switch.high and (chosen < 0 or slopes[column] < slopes[chosen]):
            chosen = column
        if place + 1 == len(owners) or owners[place + 1] != owners[place]:
            for other in range(run_start, column + 1 if chosen >= 0 and not decided else 0):
                if other == chosen or features[other].weight < features[chosen].weight:
                    kept[other] = slopes[other]
            chosen, decided, run_start = -1, False, column + 1
    return kept


@kernel
def _second_switch(point: np.ndarray, owners: np.ndarray) -> int:
    """A switch that is on together with another of its category, or -1."""
    first, owner = len(point) - len(owners), -1
    for place in range(len(owners)):
        if point[first + place] > 0:
            if owners[place] == owner:
                return first + place
            owner = owners[place]
    return -1


@brief_kernel
def split_off(
    features: np.ndarray, paid: np.ndarray, kind: int, column: int, value: float
) -> tuple[np.ndarray, np.ndarray]:
    """Narrow the box to its half that changes less, and return the other half."""
    moved, moved_paid, feature = features.copy(), paid.copy(), features[column]
    if kind == SPLIT_GROUP:
        moved_paid[feature.group] = True
        for member in features:
            if member.group == feature.group:
                member.low = member.high = member.origin
    else:
        below, above = (features, moved) if feature.point <= value else (moved, features)
        below[column].high, above[column].low = value, np.nextafter(value, math.inf)
    return moved, moved_paid
