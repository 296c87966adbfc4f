"""Projection onto a box cut by linear inequalities.

The box stays inside the Lagrangian, so the dual has one variable for each and a step costs
O(inequalities x features). That solves a whole batch at once, and scales to whole images.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from ...problem.batch import dot, take, where_true
from ...problem.primitives import Inequalities, times
from ...problem.tolerances import CERTIFICATE_MARGIN, QP_ERROR
from .dense import nearest_point

NEWTON_STEPS = 80
STEPS_BETWEEN_PROOFS = 5
PULL_ERROR = 0.05  # As a share of QP_ERROR.
LEAST_DAMPING = 1e-14
DENSE_SOLVER_FEATURES = 1000
ELEMENTS_PER_PASS = 2**23
FEW_CELLS = 256  # With a larger matrix, a start from each inequality alone does not pay.
FARTHEST = 1e100  # Stands in for no limit on a multiplier.


@dataclass(frozen=True)
class _Problem:
    """Minimise |(z - target) / scale| over the box and `matrix @ z <= bound`; normals are unit."""

    target: Tensor
    scale: Tensor
    lower: Tensor
    upper: Tensor
    matrix: Tensor
    bound: Tensor

    def take(self, rows: Tensor) -> _Problem:
        return _Problem(*(take(getattr(self, part.name), rows) for part in fields(self)))

    def unclipped(self, multipliers: Tensor) -> Tensor:
        return self.target - self.scale.square() * times(self.matrix.mT, multipliers)

    def is_refuted(self, multipliers: Tensor) -> Tensor:
        """(N,) whether this sum of the inequalities excludes the whole box, leaving no point."""
        slopes = times(self.matrix.mT, multipliers)
        least = (slopes * torch.where(slopes > 0, self.lower, self.upper)).masked_fill(
            slopes == 0, 0
        )
        terms = torch.cat([least, -multipliers * self.bound], 1)
        return terms.sum(1) > CERTIFICATE_MARGIN * terms.abs().sum(1)


def project_polyhedron(
    target: Tensor,
    scale: Tensor | None,
    box: tuple[Tensor, Tensor],
    inequalities: Inequalities,
    start: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Nearest float64 points (N, D) and their multipliers (N, m), which can seed `start`.

    Where the set is empty or the solve fails, the point is in the box and breaks an inequality.
    """
    lower, upper = box[0].double(), box[1].double()
    points = target.double().clamp(lower, upper)
    multipliers = points.new_zeros(len(points), len(inequalities.equal))
    residual = inequalities.residual(points)
    broken = where_true(((residual > 0) | (inequalities.equal & (residual < 0))).any(1))
    used = where_true(inequalities.matrix.any(0).any(0))
    if len(broken) == 0 or len(used) == 0:
        return points, multipliers

    columns = used if len(used) < points.shape[1] else slice(None)
    scale = points.new_ones(1, len(used)) if scale is None else scale[:, columns].double()
    matrix = inequalities.matrix[:, :, columns]
    lengths = torch.linalg.vector_norm(matrix * scale[:, None], dim=2)
    lengths = torch.where(lengths > 0, lengths, 1.0)
    problem = _Problem(
        target[:, columns].double(),
        scale,
        lower[:, columns],
        upper[:, columns],
        matrix / lengths[:, :, None],
        inequalities.bound / lengths,
    )
    count = len(inequalities.equal)
    for batch in broken.split(max(1, ELEMENTS_PER_PASS // (count * (count + len(used))))):
        part, seed = problem.take(batch), (multipliers if start is None else start)[batch]
        if start is None and count * len(used) <= FEW_CELLS:
            seed = _each_alone(part, inequalities.equal)
        solved, multipliers[batch] = _solve(part, inequalities, seed)
        points[(batch[:, None], used) if columns is used else batch] = solved
    return points, multipliers


def _solve(
    problem: _Problem, inequalities: Inequalities, multipliers: Tensor
) -> tuple[Tensor, Tensor]:
    if inequalities.solver is None:
        points, multipliers, settled = _dual_newton(problem, inequalities.equal, multipliers)
        if points.shape[1] > DENSE_SOLVER_FEATURES:
            return points, multipliers
        remaining = where_true(~settled)
    else:
        points = problem.target.clamp(problem.lower, problem.upper)
        remaining = torch.arange(len(points), device=points.device)
    for row in remaining.split(1) if len(remaining) else ():
        point, found = _dense_solve(problem.take(row), inequalities)
        if point.isfinite().all():
            points[row], multipliers[row] = point, found
    return points.clamp(problem.lower, problem.upper), multipliers


def _dual_newton(
    problem: _Problem, equal: Tensor, multipliers: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Damped Newton ascent on the dual; returns points, multipliers and which rows are settled."""
    unclipped = problem.unclipped(multipliers)
    points = unclipped.clamp(problem.lower, problem.upper)
    residual = times(problem.matrix, points) - problem.bound
    sizes = problem.matrix.abs()
    damping = points.new_full((len(points), 1), LEAST_DAMPING)
    empty = torch.zeros(len(points), dtype=torch.bool, device=points.device)
    for step in range(NEWTON_STEPS + 1):
        if step and step % STEPS_BETWEEN_PROOFS == 0:
            empty |= problem.is_refuted(multipliers)
        # Inequalities that pull a feature opposite ways leave the rounding error of their pulls.
        pulls = PULL_ERROR * problem.scale.square() * times(sizes.mT, multipliers.abs())
        sums = points.abs() + problem.target.abs() + pulls * (points == unclipped)
        tolerance = QP_ERROR * (times(sizes, sums) + 1e-3)
        binding = equal | (multipliers > 0)
        settled = (torch.where(binding, residual.abs(), residual) <= tolerance).all(1) | empty
        if step == NEWTON_STEPS or settled.all():
            break
        curvature = _curvature(problem, points == unclipped) + torch.diag_embed(
            damping.expand_as(residual)
        )
        trial = _newton_step(curvature, residual, multipliers, equal)
        trial_unclipped = problem.unclipped(trial)
        if points.shape[1] <= DENSE_SOLVER_FEATURES:
            slope = dot(trial - multipliers, residual)
            share = _best_share(problem, unclipped, trial_unclipped - unclipped, slope)
            trial = multipliers.lerp(trial, share)
            trial_unclipped = problem.unclipped(trial)
        trial_points = trial_unclipped.clamp(problem.lower, problem.upper)
        trial_residual = times(problem.matrix, trial_points) - problem.bound
        # The dual's rise, written in small differences so that it stays accurate near the top.
        rise = dot(trial - multipliers, trial_residual) + dot(
            (trial_points - points) / problem.scale.square(),
            (trial_points + points) / 2 - unclipped,
        )
        accept = ((rise > 0) & ~settled)[:, None]
        multipliers = torch.where(accept, trial, multipliers)
        unclipped = torch.where(accept, trial_unclipped, unclipped)
        points = torch.where(accept, trial_points, points)
        residual = torch.where(accept, trial_residual, residual)
        raised = torch.where(damping < 1e-6, damping * 1e4, damping * 8)
        damping = torch.where(accept, damping / 16, raised).clamp(LEAST_DAMPING, 1e6)
    return points, multipliers, settled


def _each_alone(problem: _Problem, equal: Tensor) -> Tensor:
    """The multiplier that each inequality needs by itself: the answer, unless they interfere."""
    target, scale, lower, upper = (
        part[:, None] for part in (problem.target, problem.scale, problem.lower, problem.upper)
    )
    residual = (problem.matrix * target.clamp(lower, upper)).sum(2) - problem.bound
    signs = torch.where(equal | (residual > 0), residual.sign(), 0)
    move = -signs[:, :, None] * problem.matrix * scale.square()
    tops = _top(lower - target, upper - target, scale, move, residual.abs(), FARTHEST)
    return signs * tops.nan_to_num(0.0, 0.0, 0.0)


def _best_share(problem: _Problem, unclipped: Tensor, move: Tensor, slope: Tensor) -> Tensor:
    """(N, 1) share of Newton's step to take. It overshoots when it brings features into the box."""
    box = problem.lower - unclipped, problem.upper - unclipped
    top = _top(*box, problem.scale, move, slope, 1.0)[:, None]
    return torch.where((top > 0) & (top < 0.9), top, 1.0)


def _top(
    below: Tensor, above: Tensor, scale: Tensor, move: Tensor, slope: Tensor, longest: float
) -> Tensor:
    """The multiple of `move` at which the dual, rising by `slope` at first, stops; or else inf.

    While a feature has moved between `below` and `above`, it bends the dual down at a steady rate.
    """
    first, second = ((end / move).nan_to_num(0.0).clamp(0, longest) for end in (below, above))
    enters, leaves = first.minimum(second), first.maximum(second)
    bends = (move / scale).square() * (leaves > enters)
    shares, order = torch.cat([enters, leaves], -1).sort(dim=-1, stable=True)
    rates = torch.cat([bends, -bends], -1).gather(-1, order).cumsum(-1)[..., :-1]
    left = slope[..., None] - (rates * shares.diff()).cumsum(-1)
    is_past, place = (left < 0).max(-1, keepdim=True)
    starts = torch.cat([slope[..., None], left], -1).gather(-1, place)
    top = shares.gather(-1, place) + starts / rates.gather(-1, place)
    return torch.where(is_past, top, torch.inf)[..., 0]


def _curvature(problem: _Problem, free: Tensor) -> Tensor:
    weighted = problem.matrix * (free * problem.scale.square())[:, None]
    return weighted @ (problem.matrix[0].T if len(problem.matrix) == 1 else problem.matrix.mT)


def _newton_step(curvature: Tensor, residual: Tensor, multipliers: Tensor, equal: Tensor) -> Tensor:
    """The next multipliers. One that would turn negative is set to zero and the rest re-solved."""
    active = equal | (multipliers > 0) | (residual > 0)
    for _ in range(min(len(equal), 8)):
        released = torch.where(active, 0.0, -multipliers)
        system = torch.where(active[:, :, None] & active[:, None], curvature, 0.0)
        wanted = torch.where(active, residual - times(curvature, released), released)
        step = torch.linalg.solve_ex(system + torch.diag_embed(~active), wanted).result
        trial = torch.where(active, multipliers + step, 0.0)
        negative = (trial < 0) & ~equal
        if not negative.any():
            break
        # Release the multiplier that reaches zero first along the step.
        first = torch.where(negative, multipliers / -step, torch.inf).amin(1, keepdim=True)
        active = active & ~(negative & (multipliers / -step <= first))
    return torch.where(equal, trial, trial.clamp(min=0))


def _dense_solve(problem: _Problem, inequalities: Inequalities) -> tuple[Tensor, Tensor]:
    """One input's projection by a library, which is given it in scaled steps from the target."""
    target, scale, lower, upper, matrix, bound = (
        getattr(problem, part.name)[0].cpu().numpy() for part in fields(problem)
    )
    steps, multipliers = nearest_point(
        np.zeros(len(target)),
        matrix * scale,
        bound - matrix @ target,
        (lower - target) / scale,
        (upper - target) / scale,
        inequalities.solver,
        inequalities.equal.cpu().numpy(),
    )
    return problem.target.new_tensor(target + scale * steps), problem.target.new_tensor(multipliers)
