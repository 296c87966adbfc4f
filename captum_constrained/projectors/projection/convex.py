"""The nearest point in the convex part of an allowed set."""

from __future__ import annotations

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.batch import dot, take, where_true
from ...problem.primitives import Inequalities, NormBall, cut_through
from ...problem.tolerances import BALL_ERROR, CURVED_ERROR
from .polyhedron import project_polyhedron
from .roots import find_root

DRAGGED_ROUNDS = 50
CUT_ROUNDS = 400
SETTLING_ROUNDS = 30
FINEST_ANGLE = 1e-4
ROUGH_ERROR = 1e-2  # As a share of a radius.

Box = tuple[Tensor, Tensor]


def project_convex(
    allowed: AllowedSet, candidate: Tensor, scale: Tensor | None, is_rough: bool = False
) -> Tensor:
    """The nearest float64 point within the box, inequalities, balls and users' convex sets.

    With `is_rough`, the point only has to show which way to round.
    """
    candidate = candidate.double()
    curved = len(allowed.balls) + len(allowed.convex) + sum(r.convex for r in allowed.opaque)
    if curved == 0 and allowed.inequalities:
        return project_polyhedron(candidate, scale, allowed.box(), allowed.inequalities)[0]
    if curved == 0:
        return allowed.clipped(candidate)
    if curved == 1 and allowed.balls and not allowed.inequalities:
        error = ROUGH_ERROR if is_rough else BALL_ERROR
        return _project_ball(allowed.balls[0], allowed.box(), candidate, scale, error)
    return _project_by_cuts(allowed, candidate, scale)


def _project_ball(
    ball: NormBall, box: Box, candidate: Tensor, scale: Tensor | None, error: float
) -> Tensor:
    """Ball and box together: pull toward the centre and clip, just hard enough to get inside."""
    points = candidate.clamp(*box)
    length = ball.length(points)
    rows = where_true(length > ball.radius)
    if len(rows) == 0:
        return points
    ball, length, (lower, upper) = ball.take(rows), length[rows], (take(side, rows) for side in box)
    offset, below, above = (each - ball.center for each in (candidate[rows], lower, upper))
    give = offset.new_ones(1, 1) if scale is None else take(scale, rows).double().square()
    give = give / give.amax(1, keepdim=True)

    def pulled(strength: Tensor) -> Tensor:
        pull = strength[:, None] * give
        return offset / (1 + pull) if ball.norm == 2 else offset - offset.clamp(-pull, pull)

    def spare(strength: Tensor) -> Tensor:
        """Zero on the surface, and close to linear in the strength."""
        size = torch.linalg.vector_norm(pulled(strength).clamp(below, above), ball.norm, dim=1)
        return ball.radius / size - 1 if ball.norm == 2 else 1 - size / ball.radius

    # Where the box misses the ball, no pull is enough.
    closest = ball.center.clamp(lower, upper).expand_as(offset)
    hopeless = ball.length(closest) >= ball.radius
    guess = (length - ball.radius) / offset.shape[1]
    if ball.norm == 2:  # A far candidate needs a hard pull, however near its clipped image is.
        squares = (offset * (points[rows] != closest)).square()
        reach, rate = squares.sum(1), dot(squares, give)
        guess = (reach.sqrt().maximum(length) / ball.radius - 1) * reach / rate
    at_zero = spare(torch.zeros_like(length)).masked_fill(hopeless, 0)
    strength = find_root(spare, at_zero, guess, torch.full_like(length, error), steps=100)
    inside = (ball.center + pulled(strength)).clamp(lower, upper)
    return points.index_copy_(0, rows, torch.where(hopeless[:, None], closest, inside))


def _project_by_cuts(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> Tensor:
    """Project onto a polyhedron that encloses the set, and cut it closer until the point is in.

    Flat cuts let the point slide too far along a curved surface, so each round aims only part of
    the way from the last point to the candidate; `drag` is that resistance. The rounds end when
    the point is inside the set and the drag no longer holds it back.
    """
    result, points = torch.empty_like(candidate), candidate
    open_rows = torch.arange(len(candidate), device=candidate.device)
    fixed = len(allowed.inequalities.equal) if allowed.inequalities else 0
    cuts = _as_cuts(candidate[:, None][:, :0], candidate[:, :0])
    multipliers = candidate.new_zeros(len(candidate), fixed)
    drag = candidate.new_zeros(len(candidate), 1)
    unit = candidate.new_ones(1, candidate.shape[1]) if scale is None else scale
    angle = max(FINEST_ANGLE, 5 * allowed.layout.eps**0.5)
    for round_number in range(CUT_ROUNDS + SETTLING_ROUNDS):
        faces = allowed.inequalities.joined(cuts) if allowed.inequalities else cuts
        previous, aim = points, torch.lerp(points, candidate, 1 / (1 + drag))
        points, multipliers = project_polyhedron(aim, unit, allowed.box(), faces, multipliers)
        result[open_rows] = points
        new = _cuts_at(allowed, points)
        depth = new.residual(points) / (new.matrix * unit[:, None]).norm(dim=2)
        depth = depth.nan_to_num(0.0, 0.0, 0.0).amax(1, keepdim=True)
        moved, away = (
            ((points - to) / unit).norm(dim=1, keepdim=True) for to in (previous, candidate)
        )
        unfinished = (depth > 0) | (drag * moved > angle * away)
        solved = (faces.excess(points, aim, CURVED_ERROR) == 0).all(1)
        going = where_true(unfinished[:, 0] & solved)
        if len(going) == 0:
            break
        # A surface of curvature c leaves its tangent by c * moved**2 / 2.
        slowed = torch.where(
            depth > 0, (2 * depth * away / moved**2).nan_to_num(0.0, 0.0), drag / 4
        )
        if round_number >= DRAGGED_ROUNDS:  # A corner, not a curve: plain cuts close in on it.
            slowed = 0 * slowed
        cuts, weights = _binding(cuts, multipliers[:, fixed:])
        multipliers = torch.cat([multipliers[:, :fixed], weights, 0 * new.bound], 1)
        multipliers = (multipliers * (1 + drag) / (1 + slowed))[going]
        if round_number >= CUT_ROUNDS:  # Nearly there: settle for getting inside.
            candidate, multipliers = points, 0 * multipliers
        allowed, cuts = allowed.take(going), cuts.joined(new).take(going)
        unit, drag, points = take(unit, going), slowed[going], points[going]
        candidate, open_rows = candidate[going], open_rows[going]
    return result


def _cuts_at(allowed: AllowedSet, points: Tensor) -> Inequalities:
    found = [region.cuts(points, allowed.origin) for region in allowed.convex]
    found += [region.cuts(points, allowed.origin) for region in allowed.opaque if region.convex]
    for ball in allowed.balls:
        far = points.new_full((1, 1), torch.inf)
        nearest = _project_ball(ball, (-far, far), points, None, BALL_ERROR)
        found.append(cut_through(points, nearest, ball.excess(points, 0.0) > 0))
    normals, bounds = zip(*found, strict=True)
    return _as_cuts(torch.cat(normals, 1), torch.cat(bounds, 1))


def _binding(cuts: Inequalities, multipliers: Tensor) -> tuple[Inequalities, Tensor]:
    """Keep each row's cuts that hold its point in place, padded with empty ones."""
    binding = multipliers > 0
    order = binding.argsort(dim=1, descending=True, stable=True)[:, : int(binding.sum(1).max())]
    keep = binding.gather(1, order)
    normals = cuts.matrix.take_along_dim(order[:, :, None], 1) * keep[:, :, None]
    return _as_cuts(normals, cuts.bound.gather(1, order) * keep), multipliers.gather(1, order)


def _as_cuts(normals: Tensor, bounds: Tensor) -> Inequalities:
    return Inequalities(normals, bounds, bounds.new_zeros(bounds.shape[1], dtype=torch.bool))
