"""The cheapest point of a box under one linear inequality, by Lagrangian relaxation.

For a given multiplier, each feature separately maximises its profit: how far it lowers the
inequality's left side (its "drop"), less cost / multiplier. A limit on changes keeps the most
profitable groups. Raising the multiplier until the inequality holds gives the paper's Proposition
5.1 for the 2-norm and the greedy answer for the 1-norm. With whole numbers or a limit, it gives a
point and a lower bound.
"""

from __future__ import annotations

import math

import numpy as np

from ...compiled import Element, kernel
from ...problem.tolerances import LAGRANGIAN_ERROR, SOLVER_ERROR
from .features import SINGLE, at_least, at_most, cost_of

NO_SPLIT, SPLIT_VALUE, SPLIT_GROUP = range(3)
SECANT_STEPS, EVEN_STEPS = 6, 30  # Informed guesses at the multiplier, before plain bisection.
GIVE_BACK_ROUNDS = 4


@kernel
def solve_one_inequality(
    features: np.ndarray,
    choices: np.ndarray,
    slopes: np.ndarray,
    excess: float,
    norm: int,
    paid: np.ndarray,
    room: int,
) -> tuple[np.ndarray, float, int, int, float]:
    """Lower `slopes @ x` by `excess` from the features' cheapest point, at least cost.

    Args:
        paid: Groups that may change freely; `room` others may change too.

    Returns:
        The point; a bound on the cost added, which is inf if no point will do; and how to split
        the box if the point may not be cheapest: the kind of split, its feature and its value.
    """
    far = _far_ends(features, choices, slopes, excess)
    short, enough, trial = np.empty(len(far)), np.empty(len(far)), np.empty(len(far))
    given = (features, choices, slopes, far, norm, paid, room)
    if _respond(*given, math.inf, enough)[0] < excess * (1 - SOLVER_ERROR):
        return enough, math.inf, NO_SPLIT, 0, 0.0
    short_drop = _respond(*given, 0.0, short)[0]
    low, high, bound, last_multiplier, last_drop = 0.0, math.inf, 0.0, 0.0, short_drop
    multiplier = _unbounded_multiplier(features, slopes, far, excess) if norm == 2 else 1.0
    short_cost = enough_cost = enough_drop = 0.0
    for attempt in range(200):
        drop, cost = _respond(*given, multiplier, trial)
        # Far above the optimal multiplier, rounding error swamps this lower bound.
        if drop == 0 or multiplier * excess < 1e6 * cost:
            bound = max(bound, cost + multiplier * (excess - drop))
        if abs(drop - excess) <= LAGRANGIAN_ERROR * excess:
            return trial, max(bound, cost), NO_SPLIT, 0, 0.0
        # The multiplier is optimal if the points at both ends of the bracket are optimal for it.
        if high < math.inf:
            worse = max(
                short_cost - multiplier * short_drop, enough_cost - multiplier * enough_drop
            )
            if worse - (cost - multiplier * drop) <= LAGRANGIAN_ERROR * bound:
                break
        if drop >= excess * (1 - SOLVER_ERROR):
            high, enough, trial, enough_drop, enough_cost = multiplier, trial, enough, drop, cost
        else:
            low, short, trial, short_drop, short_cost = multiplier, trial, short, drop, cost
        if high <= low * (1 + LAGRANGIAN_ERROR):
            break
        # In the 2-norm the drop is piecewise linear in the multiplier, apart from jumps. A jump
        # lies at the multiplier for which the points on either side are equally profitable.
        secant = multiplier + (excess - drop) * (multiplier - last_multiplier) / (drop - last_drop)
        even = (enough_cost - short_cost) / (enough_drop - short_drop)
        last_multiplier, last_drop = multiplier, drop
        multiplier = low * 1e3 if high == math.inf else math.sqrt(low * high) if low else high / 1e3
        if norm == 2 and attempt < SECANT_STEPS and low < secant < high:
            multiplier = secant
        elif attempt < EVEN_STEPS and low <= even <= high < math.inf and even > 0:
            multiplier = even
    kind, column, value = _split(features, slopes, short, enough, excess - short_drop, paid, room)
    surplus = _give_back(features, slopes, short, enough, excess)
    _give_back_steps(features, choices, slopes, norm, enough, surplus)
    return enough, bound, kind, column, value


@kernel
def _unbounded_multiplier(
    features: np.ndarray, slopes: np.ndarray, far: np.ndarray, excess: float
) -> float:
    """The optimal multiplier in the 2-norm, if no feature that can move meets a bound."""
    rate = 0.0
    for column, feature in enumerate(features):
        if far[column] != feature.point:
            rate += (slopes[column] / feature.weight) ** 2 / 2
    return excess / rate if 0 < excess / rate < math.inf else 1.0


@kernel
def _far_ends(
    features: np.ndarray, choices: np.ndarray, slopes: np.ndarray, excess: float
) -> np.ndarray:
    """How far each feature could usefully go: to its bound, or until it alone drops `excess`."""
    far = np.empty(len(features))
    for column, feature in enumerate(features):
        far[column] = feature.point
        if slopes[column] != 0:
            alone = feature.point - excess / slopes[column]
            spare = LAGRANGIAN_ERROR * abs(alone - feature.point) * (feature.kind > SINGLE)
            if slopes[column] < 0:
                alone = max(alone - spare, np.nextafter(feature.point, math.inf))
                far[column] = min(
                    feature.high, at_least(feature, np.nextafter(alone, math.inf), choices)
                )
            else:
                alone = min(alone + spare, np.nextafter(feature.point, -math.inf))
                far[column] = max(
                    feature.low, at_most(feature, np.nextafter(alone, -math.inf), choices)
                )
    return far


@kernel
def _respond(
    features: np.ndarray,
    choices: np.ndarray,
    slopes: np.ndarray,
    far: np.ndarray,
    norm: int,
    paid: np.ndarray,
    room: int,
    multiplier: float,
    point: np.ndarray,
) -> tuple[float, float]:
    """Set `point` to the most profitable one at `multiplier`; return its drop and its cost."""
    for column, feature in enumerate(features):
        point[column] = feature.point
        if far[column] != feature.point and multiplier > 0:
            point[column] = _best_value(
                feature, choices, slopes[column], far[column], norm, multiplier
            )
    if room < len(paid):
        _keep_best_groups(features, slopes, norm, paid, room, multiplier, point)
    drop = cost = 0.0
    for column, feature in enumerate(features):
        if point[column] != feature.point:
            drop += slopes[column] * (feature.point - point[column])
            cost += cost_of(feature, point[column], norm) - feature.cost
    return drop, cost


@kernel
def _profit(feature: Element, slope: float, value: float, norm: int, multiplier: float) -> float:
    return (
        slope * (feature.point - value)
        - (cost_of(feature, value, norm) - feature.cost) / multiplier
    )


@kernel
def _best_value(
    feature: Element, choices: np.ndarray, slope: float, far: float, norm: int, multiplier: float
) -> float:
    weight = feature.weight * (feature.down if slope > 0 else 1.0)
    if multiplier == math.inf or (norm == 1 and multiplier * abs(slope) > weight):
        return far
    low, high = min(feature.point, far), max(feature.point, far)
    if norm == 2:
        free = min(max(feature.origin - multiplier * slope / (2 * weight**2), low), high)
        if feature.kind <= SINGLE:
            return free
        below, above = at_most(feature, free, choices), at_least(feature, free, choices)
        extra = cost_of(feature, above, norm) - cost_of(feature, below, norm)
        return above if extra < multiplier * slope * (below - above) else below
    # An origin between two legal values has a cheap step to the one on its other side.
    start = min(max(feature.origin, low), high)
    across = at_least(feature, start, choices) if slope < 0 else at_most(feature, start, choices)
    return across if _profit(feature, slope, across, norm, multiplier) > 0 else feature.point


@kernel
def _keep_best_groups(
    features: np.ndarray,
    slopes: np.ndarray,
    norm: int,
    paid: np.ndarray,
    room: int,
    multiplier: float,
    point: np.ndarray,
) -> None:
    profits, kept = np.zeros(len(paid)), paid.copy()
    for column, feature in enumerate(features):
        if not paid[feature.group] and point[column] != feature.point:
            profits[feature.group] += _profit(
                feature, slopes[column], point[column], norm, multiplier
            )
    for _ in range(room):
        best = 0
        for group in range(len(profits)):
            if profits[group] > profits[best]:
                best = group
        if profits[best] <= 0:
            break
        kept[best], profits[best] = True, 0.0
    for column, feature in enumerate(features):
        if not kept[feature.group]:
            point[column] = feature.point


@kernel
def _split(
    features: np.ndarray,
    slopes: np.ndarray,
    short: np.ndarray,
    enough: np.ndarray,
    shortfall: float,
    paid: np.ndarray,
    room: int,
) -> tuple[int, int, float]:
    """Where to branch, if no blend of the points on either side of the multiplier is allowed."""
    moving, count, newcomer = paid.copy(), 0, 0
    for column, feature in enumerate(features):
        if not moving[feature.group] and not short[column] == enough[column] == feature.point:
            moving[feature.group], count = True, count + 1
            newcomer = column if short[column] == feature.point or count == 1 else newcomer
    if count > room:
        return SPLIT_GROUP, newcomer, 0.0
    for column, feature in enumerate(features):
        if feature.kind > SINGLE and short[column] != enough[column]:
            low, high = min(short[column], enough[column]), max(short[column], enough[column])
            between = min(max(short[column] - shortfall / slopes[column], low), high)
            return SPLIT_VALUE, column, between if between < high else np.nextafter(high, low)
    return NO_SPLIT, 0, 0.0


@kernel
def _give_back(
    features: np.ndarray, slopes: np.ndarray, short: np.ndarray, point: np.ndarray, excess: float
) -> float:
    """Move continuous features of `point` back toward `short`; return the drop still to spare."""
    surplus = -excess
    for column, feature in enumerate(features):
        surplus += slopes[column] * (feature.point - point[column])
    for column in range(len(features) - 1, -1, -1):
        gain = slopes[column] * (short[column] - point[column])
        if features[column].kind <= SINGLE and gain > 0 and surplus > 0:
            whole = gain <= surplus + LAGRANGIAN_ERROR * excess
            point[column] = short[column] if whole else point[column] + surplus / slopes[column]
            surplus -= min(gain, surplus)
    return surplus


@kernel
def _give_back_steps(
    features: np.ndarray,
    choices: np.ndarray,
    slopes: np.ndarray,
    norm: int,
    point: np.ndarray,
    surplus: float,
) -> None:
    """Spend `surplus` on taking back whole steps, first those that save the most."""
    for _ in range(GIVE_BACK_ROUNDS if surplus > 0 else 0):
        saving, chosen, value = 0.0, -1, 0.0
        for column, feature in enumerate(features):
            if point[column] == feature.point or slopes[column] == 0:
                continue
            edge = point[column] + surplus / slopes[column]
            if slopes[column] < 0:
                back = at_least(feature, max(edge, feature.point), choices)
            else:
                back = at_most(feature, min(edge, feature.point), choices)
            saved = cost_of(feature, point[column], norm) - cost_of(feature, back, norm)
            if saved > saving:
                saving, chosen, value = saved, column, back
        if chosen < 0:
            return
        surplus -= slopes[chosen] * (value - point[chosen])
        point[chosen] = value
