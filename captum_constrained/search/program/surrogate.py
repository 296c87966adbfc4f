"""Bounding a box by one weighted sum of its inequalities, which `lagrangian` can then solve.

Unlike a continuous relaxation, that bound counts whole numbers and a limit on changes.
"""

from __future__ import annotations

import math

import numpy as np

from ...compiled import kernel
from ...problem.tolerances import LAGRANGIAN_ERROR, SOLVER_ERROR
from .features import legalise
from .lagrangian import NO_SPLIT, SPLIT_GROUP, solve_one_inequality
from .multipliers import find_multipliers
from .nodes import Rules, discrete_split, excesses, meets_balls, offer

NEARLY_LEGAL = 1e-5  # A share of a step that the multipliers are too inexact to tell from none.


@kernel
def visit_jointly(
    rules: Rules,
    root: np.ndarray,
    norm: int,
    best: np.ndarray,
    costs: np.ndarray,
    choices: np.ndarray,
    features: np.ndarray,
    paid: np.ndarray,
    room: int,
    multipliers: np.ndarray,
) -> tuple[float, int, int, float]:
    """A bound and a split for a box that `visit` has left open, improving its `multipliers`."""
    matrix, cheapest, spent = rules[0], np.empty(len(features)), 0.0
    for column, feature in enumerate(features):
        cheapest[column], spent = feature.point, spent + feature.cost
    excess = excesses(matrix, rules[1], features, cheapest, LAGRANGIAN_ERROR)
    point, is_settled = find_multipliers(
        features, matrix, excess, norm, 1.001 * (costs[1] - spent), multipliers
    )
    slopes, total = _summed(matrix, excess, multipliers, point, cheapest)
    bound = spent
    if 0 < total < math.inf:
        found = solve_one_inequality(features, choices, slopes, total, norm, paid, room)
        bound += found[1]
        if bound < costs[1]:
            offer(rules, root, norm, best, costs, legalise(features, choices, found[0], -slopes))
    if bound >= costs[1] or not is_settled or not meets_balls(rules, point, point):
        return bound, NO_SPLIT, 0, 0.0
    legal = legalise(features, choices, point, np.zeros(len(point)))
    kind, column, value = discrete_split(features, point, legal, paid, room, NEARLY_LEGAL)
    if kind != SPLIT_GROUP:
        offer(rules, root, norm, best, costs, legal)
    return bound, kind, column, value


@kernel
def _summed(
    matrix: np.ndarray,
    excess: np.ndarray,
    multipliers: np.ndarray,
    point: np.ndarray,
    cheapest: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The sum's slopes and its excess, less what rounding may add as far away as `point`."""
    slopes, total = np.zeros(len(point)), 0.0
    for at, multiplier in enumerate(multipliers):
        size = abs(excess[at])
        for column in range(len(point) if multiplier else 0):
            slopes[column] += multiplier * matrix[at, column]
            size += abs(matrix[at, column] * (point[column] - cheapest[column]))
        total += multiplier * (excess[at] - SOLVER_ERROR * size) if multiplier else 0.0
    return slopes, total
