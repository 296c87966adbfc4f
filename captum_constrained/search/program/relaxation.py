"""The cheapest point under several inequalities and balls, as if all values were continuous."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...problem.tolerances import BALL_GAP, BALL_SLACK, DOUBLE_TINY, QP_ERROR, SOLVER_ERROR
from .instance import RowProblem
from .nodes import excesses
from .solvers import Steps, least_norm

CUT_ROUNDS = 300


def relax(
    row: RowProblem, features: np.ndarray, may_solve: Callable[[], bool], limit: float
) -> tuple[np.ndarray | None, float]:
    """A point and a bound on the cost. No point means a failure, or with inf that none exists.

    `may_solve` is asked before each call of a solver, and says whether there is budget for it.
    Once the bound reaches `limit`, no point is needed.
    """
    matrix, bounds = row.dense_inequalities(), row.inequality_bounds
    limits, inset, bound = bounds, 0.0, 0.0
    for _ in range(CUT_ROUNDS):
        if bound >= limit or not may_solve():
            break
        if inset:
            is_cut = np.arange(len(bounds)) >= len(row.inequalities)
            limits = bounds - inset * np.abs(bounds - matrix @ features["point"]) * is_cut
        point, empty = _solve(row, features, matrix, limits)
        if point is None:
            return None, math.inf if empty and not inset else bound
        bound = bound if inset else row.cost(point)
        if len(row.radii) == 0:
            return point, bound
        offsets = point - row.centers
        lengths = np.array(
            [np.linalg.norm(o, n) for o, n in zip(offsets, row.radii[:, 1], strict=True)]
        )
        outside = lengths > row.radii[:, 0] * (1 + BALL_SLACK)
        if not outside.any():
            return point, bound
        if (lengths <= row.radii[:, 0] * (1 + BALL_GAP)).all():
            inset = 4 * BALL_GAP  # Near enough for the bound; now aim to get inside.
        normals = np.where(
            row.radii[:, 1:] == 2, offsets / lengths[:, None].clip(DOUBLE_TINY), np.sign(offsets)
        )
        matrix = np.vstack([matrix, normals[outside]])
        reach = (normals * row.centers).sum(1) + row.radii[:, 0]
        limits = bounds = np.concatenate([bounds, reach[outside]])
    return None, bound


def _solve(
    row: RowProblem, features: np.ndarray, matrix: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray | None, bool]:
    """One QP or LP in scaled steps from the origin: the point, or whether there is none."""
    origin, lowest, highest = features["origin"], features["low"], features["high"]
    point = np.minimum(np.maximum(origin, lowest), highest)
    free = np.flatnonzero(matrix.any(0) & (lowest < highest))
    shortfall = excesses(matrix, bounds.copy(), features, point, QP_ERROR)
    if len(free) == 0:
        return (point, False) if (shortfall <= 0).all() else (None, True)
    origin, lowest, highest = origin[free], lowest[free], highest[free]
    weights, units = features["weight"][free], features["unit"][free]
    inverse_unit = np.divide(1, units, out=weights.copy(), where=units > 0)
    scaled, start = matrix[:, free] / inverse_unit, (point[free] - origin) * inverse_unit
    lengths = np.sqrt(np.square(scaled).sum(1))
    if not lengths.all():
        used = lengths > 0
        if (shortfall[~used] > 0).any():
            return None, True
        scaled, shortfall, lengths = scaled[used], shortfall[used], lengths[used]
    scaled, shortfall = scaled / lengths[:, None], shortfall / lengths
    # Solvers' tolerances are absolute, so the step is measured in units of the largest shortfall.
    unit = shortfall.max(initial=0.0)
    if unit == 0:
        return point, False
    low, high = ((side - origin) * (inverse_unit / unit) for side in (lowest, highest))
    problem = Steps(scaled, (scaled @ start - shortfall) / unit, low, high, weights / inverse_unit)
    steps, is_empty = _least_cost(problem, features["down"][free], row)
    if steps is None:
        return None, is_empty
    steps[np.abs(steps) < SOLVER_ERROR] = 0
    point[free] = np.minimum(np.maximum(origin + unit * steps / inverse_unit, lowest), highest)
    return point, False


def _least_cost(
    problem: Steps, down: np.ndarray, row: RowProblem
) -> tuple[np.ndarray | None, bool]:
    """`least_norm`, with a variable for each direction of a step whose cost depends on that."""
    uneven = np.flatnonzero(down != 1)
    if len(uneven) == 0:
        return least_norm(problem, row.norm, row.solver)
    matrix, room, low, high, weights = problem
    low, high = (
        np.r_[np.where(down != 1, side.clip(min=0), side), side[uneven].clip(max=0)]
        for side in (low, high)
    )
    weights = np.r_[weights, (weights * down)[uneven]]
    both = Steps(np.c_[matrix, matrix[:, uneven]], room, low, high, weights)
    parts, is_empty = least_norm(both, row.norm, row.solver)
    if parts is None:
        return None, is_empty
    parts[uneven] += parts[len(down) :]
    return parts[: len(down)], False
