"""The least weighted norm of steps in a box under rows, by whichever library is quickest."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from quadprog import solve_qp

from ...problem.primitives import Inequalities
from ...problem.tolerances import CERTIFICATE_MARGIN, LP_DROPS, LP_ERROR, QP_ERROR, SOLVER_ERROR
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


def least_norm(problem: Steps, norm: int) -> tuple[np.ndarray | None, bool]:
    """The best steps; or None, and whether it is proved that there are none."""
    steps = _quadratic(problem) if norm == 2 else _proximal(problem)
    if steps is not None:
        return steps, False
    steps, is_empty = _simplex(problem)
    return None if norm == 2 else steps, is_empty


def _quadratic(problem: Steps) -> np.ndarray | None:
    """Least 2-norm, or None unless the solver's answer passes the conditions of optimality."""
    matrix, room, low, high, weights = problem
    if len(low) > DENSE_FEATURES:
        steps, multipliers = _dual_newton(problem)
    else:
        scaled = matrix / weights
        lengths = np.sqrt(np.square(scaled).sum(1))
        sides = _half_spaces(
            scaled / lengths[:, None], room / lengths, low * weights, high * weights
        )
        steps, multipliers = _nearest(np.zeros(len(low)), *sides)
        steps, multipliers = (
            np.minimum(np.maximum(steps / weights, low), high),
            multipliers[: len(room)],
        )
    residual, tolerance = (
        matrix @ steps - room,
        SOLVER_ERROR * (100 + np.abs(steps).max()) / weights.min(),
    )
    optimal = np.where(multipliers > CERTIFICATE_MARGIN, np.abs(residual), residual) <= tolerance
    return steps if optimal.all() else None


def _dual_newton(problem: Steps) -> tuple[np.ndarray, np.ndarray]:
    A, b, lower, upper, weights = (torch.from_numpy(part)[None] for part in problem)
    rows, zeros = (
        Inequalities(A, b, torch.zeros(b.shape[1], dtype=torch.bool)),
        torch.zeros_like(lower),
    )
    steps, multipliers = project_polyhedron(zeros, 1 / weights, (lower, upper), rows)
    return steps[0].numpy(), multipliers[0].numpy()


def _proximal(problem: Steps) -> np.ndarray | None:
    """Least 1-norm by projected strides downhill, which stand still only at the optimum.

    A few small projections take a fraction of the time that it takes to set up the simplex method.
    """
    width = len(problem.low)
    if width > PROXIMAL_FEATURES:
        return None
    matrix, room, low, high, weights = _split(problem)
    sides, parts = _half_spaces(matrix, room, low, high), low
    for _ in range(PROXIMAL_ROUNDS):
        before, parts = parts, _nearest(parts - PROXIMAL_STRIDE * weights, *sides)[0]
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


def _half_spaces(
    matrix: np.ndarray, room: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows, then the box, as quadprog's `normals.T @ z >= levels`."""
    identity = np.eye(len(low))
    normals, levels = (
        np.concatenate([-matrix, identity, -identity]),
        np.concatenate([-room, low, -high]),
    )
    finite = levels > -math.inf
    # Inequalities that only just meet can come out a rounding error apart.
    return normals[finite].T, levels[finite] - QP_ERROR * np.maximum(np.abs(levels[finite]), 1)


def _nearest(
    target: np.ndarray, normals: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The projection of `target` and its multipliers; NaN, which is no proof, if none is found."""
    try:
        point, *_, multipliers, _ = solve_qp(np.eye(len(target)), target, normals, levels)
    except ValueError:
        return np.full(len(target), math.nan), np.zeros(len(levels))
    return point, multipliers
