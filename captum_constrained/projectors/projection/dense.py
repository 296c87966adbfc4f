"""The one place that calls a library's quadratic solver."""

from __future__ import annotations

import daqp
import numpy as np
from scipy.sparse import csc_matrix

from ...problem.tolerances import QP_ERROR

# These solve to rounding error. The other back ends iterate, and stop near the answer.
ACTIVE_SET_SOLVERS = (None, "daqp", "quadprog")
# With its defaults, daqp leaves violations of 1e-6 and gives up on nearly parallel inequalities.
DAQP_OPTIONS = {"primal_tol": 10 * QP_ERROR, "sing_tol": QP_ERROR, "zero_tol": QP_ERROR}


def nearest_point(
    target: np.ndarray,
    matrix: np.ndarray,
    bound: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    solver: str | None,
    equal: np.ndarray | bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The projection of `target` onto a box cut by `matrix @ z <= bound`, and its multipliers.

    The rows of `matrix` should have unit length, and are equalities where `equal`. Where the solver
    finds no point the result is NaN, which does not prove that there is none.
    """
    width = len(target)
    upper = np.concatenate([high, bound])
    lower = np.concatenate([low, np.where(equal, bound, -np.inf)])
    # Inequalities that only just meet can come out a rounding error apart.
    upper += QP_ERROR * np.maximum(np.abs(upper), 1)
    lower -= QP_ERROR * np.maximum(np.abs(lower), 1)
    if solver is None or solver == "daqp":  # qpsolvers would take longer than the solve itself.
        point, _, status, details = daqp.solve(
            np.eye(width), -target, np.ascontiguousarray(matrix), upper, lower, **DAQP_OPTIONS
        )
        if status > 0:
            return point, details["lam"][width:]
    elif found := _through_qpsolvers(target, matrix, lower, upper, solver):
        return found
    return np.full(width, np.nan), np.zeros(len(bound))


def _through_qpsolvers(
    target: np.ndarray, matrix: np.ndarray, lower: np.ndarray, upper: np.ndarray, solver: str
) -> tuple[np.ndarray, np.ndarray] | None:
    import qpsolvers

    identity = np.eye(len(target))
    G, h = np.vstack([identity, matrix, -identity, -matrix]), np.concatenate([upper, -lower])
    finite = np.isfinite(h)
    # Sparse solvers warn when they have to convert a matrix.
    form = csc_matrix if solver in qpsolvers.sparse_solvers else np.asarray
    posed = qpsolvers.Problem(form(identity), -target, form(G[finite]), h[finite])
    solution = qpsolvers.solve_problem(posed, solver)
    if not solution.found or solution.x is None:
        return None
    multipliers = np.zeros(len(h))
    multipliers[finite] = solution.z
    return solution.x, np.subtract(*multipliers.reshape(2, -1))[len(target) :]
