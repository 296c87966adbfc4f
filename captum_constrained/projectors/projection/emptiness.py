"""Proofs that an allowed set is empty, or holds a single point."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.batch import where_true
from ...problem.settling import within
from ...problem.tolerances import BALL_PRUNING, LARGE, LP_DROPS
from .separable import nearest_legal

INFEASIBLE = 2  # scipy.optimize.milp's status code
FAR = 1e7


def proved_empty(allowed: AllowedSet) -> Tensor:
    """(N,) whether no point meets the constraints. False means only that there is no proof."""
    origin = allowed.origin
    legal = nearest_legal(allowed, origin, None)
    empty = ~allowed.in_domain(legal).all(1)
    lower, upper = allowed.box()
    for columns, may_be_zero in allowed.one_hot:
        empty |= (lower[:, columns] > 0).sum(1) > 1
        empty |= (upper[:, columns] < 1).all(1) & (not may_be_zero)
    for limit in allowed.limits:
        empty |= ~limit.holds(allowed.marked(legal))
    for position, ball in enumerate(allowed.balls):
        closest = nearest_legal(allowed, ball.center.expand_as(origin), None)
        if ball.norm == 2 or not (allowed.one_hot or allowed.replacement is not None):
            empty |= ball.excess(closest, allowed.layout.eps) > 0
        for other in allowed.balls[:position]:
            apart = torch.linalg.vector_norm(
                ball.center - other.center, max(ball.norm, other.norm), dim=1
            )
            empty |= apart > (ball.radius + other.radius) * (1 + BALL_PRUNING)
    if allowed.inequalities:  # An inequality on a value that stays missing proves nothing.
        allowed = replace(
            allowed, inequalities=allowed.inequalities.ignoring(allowed.missing_cells(origin))
        )
    plain = replace(allowed, either=[])
    for cases in allowed.either:
        empty |= torch.stack([proved_empty(within(plain, case)) for case in cases]).all(0)
    if allowed.inequalities:
        broken = allowed.inequalities.excess(
            legal, origin, allowed.layout.eps, allowed.remainder
        ).any(1)
        for row in where_true(broken & ~empty).reshape(-1, 1):
            empty[row] = _inequalities_contradict(allowed.take(row))
    return empty


def proved_single(allowed: AllowedSet) -> Tensor:
    """(N,) whether the constraints leave at most one point."""
    lower, upper = allowed.box()
    single = (lower >= upper).all(1).expand(len(allowed))
    if allowed.missing is not None:
        single = single & ~(allowed.missing & (lower != allowed.origin)).any(1)
    for limit in allowed.limits:
        if limit.exempt is None:
            single = single | (limit.most == 0)
    for ball in allowed.balls:
        single = single | (ball.radius == 0)
    return single


def _inequalities_contradict(allowed: AllowedSet) -> bool:
    """Whether one row's linear constraints exclude its whole box, by linear programming."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    assert allowed.inequalities
    # The solver's tolerances are absolute, so large values are measured from the origin.
    linear, origin = allowed.inequalities, allowed.origin.double()
    center = origin.round() * (origin.abs() > LARGE)
    matrix, bound, blur = (
        part[0].cpu().numpy()
        for part in (linear.matrix, -linear.residual(center), linear.blur(origin))
    )
    floor, bound = np.where(linear.equal.cpu().numpy(), bound - blur, -np.inf), bound + blur
    used = matrix.any(0)
    if not used.any():
        return True
    lower, upper = ((side - center)[0].cpu().numpy()[used] for side in allowed.box())
    whole = np.zeros_like(used) if allowed.integer is None else allowed.integer[0].cpu().numpy()
    # Its search among whole numbers loses its way on huge ones, so the question is made easier.
    reach = 1 + np.abs(bound).max()
    matrix, whole = matrix[:, used], whole[used] & (reach < FAR and not blur.any())
    lower[whole & (lower < -FAR * reach)], upper[whole & (upper > FAR * reach)] = -np.inf, np.inf
    # The solver drops tiny coefficients, so columns and normals are brought to unit size first.
    units = np.where(whole, 1.0, 1 / np.abs(matrix).max(0))
    lengths = np.abs(matrix * units).max(1, keepdims=True).clip(min=np.finfo(float).tiny ** 0.5)
    matrix = matrix * units / lengths
    if (np.abs(matrix[matrix != 0]) < 10 * LP_DROPS).any():
        return False
    result = milp(
        np.zeros(len(units)),
        constraints=LinearConstraint(matrix, floor / lengths[:, 0], bound / lengths[:, 0]),
        bounds=Bounds(lower / units, upper / units),
        integrality=whole,
        options={"node_limit": 1000},
    )
    return bool(result.status == INFEASIBLE)
