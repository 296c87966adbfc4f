"""The least weighted norm of steps in a box under inequalities, by the quickest library."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from ...problem.primitives import Inequalities
from ...problem.tolerances import CERTIFICATE_MARGIN, LP_DROPS, LP_ERROR, SOLVER_ERROR
from ...projectors.projection.dense import ACTIVE_SET_SOLVERS, nearest_point
from ...projectors.projection.polyhedron import project_polyhedron

DENSE_FEATURES = 100
PROXIMAL_FEATURES, PROXIMAL_ROUNDS, PROXIMAL_STRIDE = 30, 6, 100.0
SOLVED, INFEASIBLE = 0, 2  # scipy.optimize.linprog's status codes


class Steps(NamedTuple):
    """Minimise the norm of `weights * z` for `matrix @ z <= room` and `low <= z <= high`."""

    matrix: np.ndarray
    room: np.ndarray
    low: np.ndarray
    high: np.ndarray
    weights: np.ndarray


def least_norm(problem: Steps, norm: int, solver: str | None) -> tuple[np.ndarray | None, bool]:
    """The best steps; or None, and whether it is proved that there are none."""
    steps = _quadratic(problem, solver) if norm == 2 else _proximal(problem, solver)
    if steps is not None:
        return steps, False
    steps, is_empty = _simplex(problem)
    return None if norm == 2 else steps, is_empty


def _quadratic(problem: Steps, solver: str | None) -> np.ndarray | None:
    """Least 2-norm, or None unless the solver's answer passes the conditions of optimality."""
    matrix, room, low, high, weights = problem
    if solver is None and len(low) > DENSE_FEATURES:
        steps, multipliers = _dual_newton(problem, np.zeros(len(room)))
    else:
        scaled = matrix / weights
        lengths = np.sqrt(np.square(scaled).sum(1))
        box = low * weights, high * weights
        steps, multipliers = nearest_point(
            np.zeros(len(low)), scaled / lengths[:, None], room / lengths, *box, solver
        )
        steps = np.minimum(np.maximum(steps / weights, low), high)
        if solver not in ACTIVE_SET_SOLVERS:  # A proof needs more digits than these give.
            steps, multipliers = _dual_newton(problem, multipliers.clip(0))
    residual = matrix @ steps - room
    tolerance = SOLVER_ERROR * (100 + np.abs(steps).max()) / weights.min()
    optimal = np.where(multipliers > CERTIFICATE_MARGIN, np.abs(residual), residual) <= tolerance
    return steps if optimal.all() else None


def _dual_newton(problem: Steps, multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    A, b, lower, upper, weights, start = (
        torch.from_numpy(part)[None] for part in (*problem, multipliers)
    )
    inequalities = Inequalities(A, b, torch.zeros(b.shape[1], dtype=torch.bool))
    target = torch.zeros_like(lower)
    steps, found = project_polyhedron(target, 1 / weights, (lower, upper), inequalities, start)
    return steps[0].numpy(), found[0].numpy()


def _proximal(problem: Steps, solver: str | None) -> np.ndarray | None:
    """Least 1-norm by projected gradient steps, which stand still only at the optimum.

    A few small projections take a fraction of the time that it takes to set up the simplex method.
    """
    width = len(problem.low)
    if width > PROXIMAL_FEATURES or solver not in ACTIVE_SET_SOLVERS:
        return None
    matrix, room, low, high, weights = _split(problem)
    parts = low
    for _ in range(PROXIMAL_ROUNDS):
        before, downhill = parts, parts - PROXIMAL_STRIDE * weights
        parts, _ = nearest_point(downhill, matrix, room, low, high, solver)
        if not np.abs(parts - before).max() > 10 * SOLVER_ERROR * weights.min():
            steps = parts[:width] - parts[width:]
            return steps if (problem.matrix @ steps <= room + SOLVER_ERROR).all() else None
    return None


def _simplex(problem: Steps) -> tuple[np.ndarray | None, bool]:
    from scipy.optimize import linprog

    matrix, room, low, high, weights = _split(problem)
    options = {"primal_feasibility_tolerance": LP_ERROR, "dual_feasibility_tolerance": LP_ERROR}
    result = linprog(weights, matrix, room, bounds=np.c_[low, high], options=options)
    if result.status == SOLVED:
        return np.subtract(*result.x.reshape(2, -1)), False
    return None, result.status == INFEASIBLE and not (np.abs(matrix[matrix != 0]) < LP_DROPS).any()


def _split(problem: Steps) -> Steps:
    """Each step as a rise and a fall, whose 1-norm is linear."""
    matrix, room, low, high, weights = problem
    return Steps(
        np.concatenate([matrix, -matrix], 1),
        room,
        np.maximum(np.concatenate([low, -high]), 0),
        np.maximum(np.concatenate([high, -low]), 0),
        np.concatenate([weights, weights]),
    )
