"""The cheapest point under several rows and balls, as if all values were continuous."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import torch

from ..projectors.geometry.parts import Rows
from ..projectors.geometry.polyhedron import project_polyhedron
from .row import RowProblem

CUT_ROUNDS = 300
BALL_GAP = 1e-8
DENSE_FEATURES = 100
SOLVED, INFEASIBLE = 0, 2  # scipy.optimize.linprog's status codes


def relax(
    row: RowProblem, features: np.ndarray, may_solve: Callable[[], bool]
) -> tuple[np.ndarray | None, float]:
    """A point and a bound on the cost. No point means a failure, or with inf that none exists.

    `may_solve` is asked before each call of a solver, and says whether there is budget for it.
    """
    matrix, bounds = row.dense_rows(), row.row_bounds
    cheapest, inset, bound = features["point"], 0.0, 0.0
    for _ in range(CUT_ROUNDS):
        if not may_solve():
            break
        limits = bounds - inset * np.abs(bounds - matrix @ cheapest) * (
            np.arange(len(bounds)) >= len(row.rows)
        )
        point, empty = _solve(row, features, matrix, limits)
        if point is None:
            return None, math.inf if empty and not inset else bound
        bound = bound if inset else row.cost(point)
        offsets = point - row.centers
        lengths = np.array(
            [np.linalg.norm(o, n) for o, n in zip(offsets, row.radii[:, 1], strict=True)]
        )
        outside = lengths > row.radii[:, 0] * (1 + 1e-10)
        if not outside.any():
            return point, bound
        if (lengths <= row.radii[:, 0] * (1 + BALL_GAP)).all():
            inset = 4 * BALL_GAP  # Near enough for the bound; now aim to get inside.
        normals = np.where(
            row.radii[:, 1:] == 2, offsets / lengths[:, None].clip(1e-300), np.sign(offsets)
        )
        matrix = np.vstack([matrix, normals[outside]])
        bounds = np.r_[bounds, ((normals * row.centers).sum(1) + row.radii[:, 0])[outside]]
    return None, bound


def _solve(
    row: RowProblem, features: np.ndarray, matrix: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray | None, bool]:
    """One QP or LP in scaled steps from the origin: the point, or whether there is none."""
    point = np.clip(features["origin"], features["low"], features["high"])
    free = matrix.any(0) & (features["low"] < features["high"])
    if not free.any():
        return (point, False) if (matrix @ point <= bounds).all() else (None, True)
    origin, prices, units = (features[field][free] for field in ("origin", "weight", "unit"))
    weight = np.divide(1, units, out=prices.copy(), where=units > 0)
    low, high = ((features[side][free] - origin) * weight for side in ("low", "high"))
    room = bounds - matrix[:, ~free] @ point[~free] - matrix[:, free] @ origin
    room += 1e-14 * (np.abs(matrix) @ np.abs(point))
    scaled = matrix[:, free] / weight
    lengths = np.linalg.norm(scaled, axis=1)
    if (room[lengths == 0] < 0).any():
        return None, True
    used = lengths > 0
    scaled, room = scaled[used] / lengths[used, None], room[used] / lengths[used]
    # Solvers' tolerances are absolute, so the step is measured in units of the largest shortfall.
    unit = max(float((scaled @ np.clip(0, low, high) - room).max()), 0.0)
    if unit == 0:
        return point, False
    problem = scaled, room / unit, low / unit, high / unit, prices / weight
    steps = _quadratic(*problem) if row.norm == 2 else None
    if steps is None:
        steps, empty = _linear(*problem)
        if steps is None or row.norm == 2:
            return None, empty
    steps[np.abs(steps) < 1e-12] = 0
    point[free] = np.clip(
        origin + unit * steps / weight, features["low"][free], features["high"][free]
    )
    return point, False


def _quadratic(
    matrix: np.ndarray, room: np.ndarray, low: np.ndarray, high: np.ndarray, prices: np.ndarray
) -> np.ndarray | None:
    A, b, lower, upper, scale = (
        torch.from_numpy(part)[None] for part in (matrix, room, low, high, 1 / prices)
    )
    solver = "quadprog" if len(low) <= DENSE_FEATURES else None
    rows = Rows(A, b, torch.zeros(len(room), dtype=torch.bool), solver)
    steps, multipliers = project_polyhedron(torch.zeros_like(lower), scale, (lower, upper), rows)
    residual, tolerance = rows.residual(steps), 1e-12 * (100 + steps.abs().max()) * scale.max()
    optimal = torch.where(multipliers > 1e-9, residual.abs(), residual) <= tolerance
    return steps[0].numpy() if optimal.all() else None


def _linear(
    matrix: np.ndarray, room: np.ndarray, low: np.ndarray, high: np.ndarray, prices: np.ndarray
) -> tuple[np.ndarray | None, bool]:
    """Least 1-norm, with each step split into a rise and a fall."""
    from scipy.optimize import linprog

    sides = np.c_[np.r_[low, -high], np.r_[high, -low]].clip(min=0)
    result = linprog(
        np.tile(prices, 2),
        np.c_[matrix, -matrix],
        room,
        bounds=sides,
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if result.status == SOLVED:
        return result.x[: len(low)] - result.x[len(low) :], False
    # The solver drops coefficients below 1e-9, so with such ones its "infeasible" is no proof.
    return None, result.status == INFEASIBLE and not (np.abs(matrix[matrix != 0]) < 1e-9).any()
