"""Projection onto a whole allowed set: picks the exact method where there is one."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet, in_any
from ...problem.batch import take, where_true
from ...problem.grid import Grid
from ...problem.primitives import times
from ...problem.settling import within
from ...problem.tolerances import RESIDUE, SINGLE_EPS
from .convex import project_convex
from .following import project_sources
from .separable import nearest_legal, on_best_support, project_separable

TIGHTENING_ROUNDS = 6
ALTERNATING_ROUNDS = 25
MOST_ROUNDED_ONE_BY_ONE = 32


def project(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None = None) -> Tensor:
    """Each row's nearest allowed point by |change / scale|, in values that the inputs can hold.

    The point is the true nearest for a convex set, and for a box and domains under one limit.
    Other sets get a nearby allowed point, at worst the origin. If not even that is found the
    point is not allowed, which `allowed.contains` reports.
    """
    if len(candidate) == 0:
        return candidate
    if allowed.either:
        return _nearest_case(allowed, candidate, scale)
    if allowed.formulas:
        return project_sources(allowed, candidate, scale, project)
    if not allowed.is_coupled:
        return allowed.layout.rounded(project_separable(allowed, candidate, scale))
    if allowed.opaque or not (allowed.is_discrete or allowed.limits or allowed.convex):
        return _project_tied(allowed, candidate, scale)
    # The nearest point of a larger set is also the nearest of any subset that holds it.
    points = _cleaned(allowed, project_separable(allowed, candidate, scale))
    tied = where_true(~allowed.contains(points))
    if len(tied):
        points[tied] = _project_tied(allowed.take(tied), candidate[tied], take(scale, tied))
    return points


def _project_tied(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> Tensor:
    if allowed.opaque:
        points = _alternate(allowed, candidate, scale)
    else:
        points = _project_coupled(allowed, candidate, scale)
    failed = where_true(~allowed.contains(points))
    if len(failed):
        rest = allowed.take(failed)
        stays = rest.contains(rest.origin)[:, None]
        points = points.index_copy(0, failed, torch.where(stays, rest.origin, points[failed]))
    return points


def _nearest_case(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> Tensor:
    """Project as if there were no cases; rows that then meet none take their nearest one."""
    cases, rest = allowed.either[-1], replace(allowed, either=allowed.either[:-1])
    points = project(rest, candidate, scale)
    broken = where_true(~in_any(cases, points))
    if len(broken) == 0:
        return points
    wanted, scale, whole = candidate[broken], take(scale, broken), allowed.take(broken)
    rest = rest.take(broken)
    tried = torch.stack([project(within(rest, case), wanted, scale) for case in whole.either[-1]])
    gaps = ((tried - wanted) * ~whole.derived / (1 if scale is None else scale)).norm(dim=2)
    gaps = gaps.masked_fill(~torch.stack([whole.contains(one) for one in tried]), torch.inf)
    return points.index_copy(0, broken, tried[gaps.argmin(0), torch.arange(len(broken))])


def _alternate(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> Tensor:
    """Take turns between users' projectors and the rest, until each row satisfies both."""
    lone = len(allowed.opaque) == 1 and not replace(allowed, opaque=[]).is_coupled
    if lone:
        points = allowed.opaque[0].project(candidate, allowed.origin)
        open_rows = where_true(~allowed.contains(points))
    else:
        points = candidate
        open_rows = torch.arange(len(candidate), device=candidate.device)
    points = points.to(allowed.origin.dtype, copy=True)
    known = replace(allowed, opaque=[region for region in allowed.opaque if region.convex])
    moving = candidate[open_rows]
    for _ in range(ALTERNATING_ROUNDS):
        if len(open_rows) == 0:
            break
        rest = allowed.take(open_rows)
        moving = _project_coupled(known.take(open_rows), moving, take(scale, open_rows))
        for region in rest.opaque:
            inside = region.contains(moving, rest.origin)[:, None]
            moving = torch.where(inside, moving, region.project(moving, rest.origin))
        points[open_rows] = moving
        outside = ~rest.contains(moving)
        open_rows, moving = open_rows[outside], moving[outside]
    return points


def _project_coupled(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> Tensor:
    """Project, and where rounding broke an inequality or a ball, try again further inside."""
    points = _relax_and_round(allowed, candidate, scale, one_by_one=False)
    failed = where_true(~allowed.contains(points))
    if len(failed) == 0 or not (allowed.inequalities or allowed.balls):
        return points
    blurred = failed[_is_all_but_met(allowed.take(failed), points[failed])]
    if len(blurred):  # A distant candidate costs the answer its last digits, so project that too.
        rest, near = allowed.take(blurred), points[blurred]
        again = project_convex(rest.around(near), near, take(scale, blurred))
        points[blurred] = _cleaned(rest, again)
        failed = failed[~allowed.take(failed).contains(points[failed])]
    if len(failed) == 0:
        return points
    aim = allowed.take(failed)
    for attempt in range(TIGHTENING_ROUNDS):
        rest = allowed.take(failed)
        if attempt or not allowed.is_discrete:
            aim = _tightened(aim, rest, points[failed], factor=2.0**attempt)
        retried = _relax_and_round(aim, candidate[failed], take(scale, failed), one_by_one=True)
        points[failed] = retried
        outside = where_true(~rest.contains(retried))
        if attempt == 0 and len(outside):  # One retry mends most rows, so check only the rest.
            some, rest = failed[outside], rest.take(outside)
            # If the set is not met even before any rounding, no other aim will help.
            relaxed = project_convex(rest, candidate[some], take(scale, some))
            outside = outside[_is_all_but_met(rest, relaxed)]
        if len(outside) == 0:
            break
        failed, aim = failed[outside], aim.take(outside)
    return points


def _is_all_but_met(allowed: AllowedSet, points: Tensor) -> Tensor:
    """(N,) whether the points meet the couplings to the precision of float32."""
    near = replace(allowed, inequalities=None, balls=[], opaque=[]).meets_couplings(points)
    if allowed.inequalities:
        near &= (allowed.inequalities.excess(points, allowed.origin, SINGLE_EPS) == 0).all(1)
    for ball in allowed.balls:
        near &= ball.excess(points, SINGLE_EPS) == 0
    return near


def _tightened(aim: AllowedSet, allowed: AllowedSet, points: Tensor, factor: float) -> AllowedSet:
    """Move `aim`'s inequalities and balls inward by a multiple of how far `points` break them."""
    eps, linear = allowed.layout.eps, aim.inequalities
    if linear and allowed.inequalities:
        excess = allowed.inequalities.excess(points, allowed.origin, eps) * ~linear.equal
        linear = replace(linear, bound=linear.bound - 2 * factor * excess)
    balls = [
        replace(ball, radius=(ball.radius - 2 * factor * true.excess(points, eps)).clamp(min=0))
        for ball, true in zip(aim.balls, allowed.balls, strict=True)
    ]
    return replace(aim, inequalities=linear, balls=balls)


def _relax_and_round(
    allowed: AllowedSet, candidate: Tensor, scale: Tensor | None, one_by_one: bool
) -> Tensor:
    """Solve the convex relaxation, fix the groups and discrete values it suggests, solve again."""
    if allowed.limits:
        points = project_convex(allowed, candidate, scale, is_rough=True)
        allowed = on_best_support(allowed, points, scale)
    for jumping in _rounding_order(allowed, one_by_one):
        points = project_convex(allowed, candidate, scale, is_rough=not allowed.grid)
        legal = nearest_legal(allowed, points, scale)
        if allowed.grid and not one_by_one:
            legal = nearest_legal(allowed, _inward(allowed, allowed.grid, points, legal), scale)
        allowed = allowed.pinned(~jumping, legal)
    return _cleaned(allowed, project_convex(allowed, candidate, scale))


def _inward(allowed: AllowedSet, grid: Grid, points: Tensor, legal: Tensor) -> Tensor:
    """`points`, moved so that their decimals round away from whatever `legal` breaks."""
    outward, eps = torch.zeros_like(points), allowed.layout.eps
    if rules := allowed.inequalities:
        is_broken = (rules.excess(legal, allowed.origin, eps) > 0) & ~rules.equal
        outward += times(rules.matrix.mT.sign(), is_broken.double())
    for ball in allowed.balls:
        outward += (legal - ball.center).sign() * (ball.excess(legal, eps) > 0)[:, None]
    is_decimal = grid.covers & ~allowed.jumping() & (legal != allowed.origin)
    is_wrong = is_decimal & (outward * (legal - points) > 0)
    return torch.where(is_wrong, legal - outward.sign() * grid.stride / grid.denominator, points)


def _cleaned(allowed: AllowedSet, points: Tensor) -> Tensor:
    """Without solver residue, and in values that the inputs can hold."""
    change = (points - allowed.origin).abs()
    residue = change <= RESIDUE * (allowed.origin.abs() + 0.01 * change.amax(1, keepdim=True))
    return allowed.layout.rounded(allowed.clipped(torch.where(residue, allowed.origin, points)))


def _rounding_order(allowed: AllowedSet, one_by_one: bool) -> list[Tensor]:
    """Masks of discrete features to fix in turn; one by one lets the others make up for each."""
    if not allowed.is_discrete:
        return []
    coarse = allowed.jumping()
    jumping = coarse | allowed.grid.covers if allowed.grid else coarse
    if not one_by_one or not allowed.inequalities or allowed.replacement is not None:
        # Decimals go last, so that they can make up for the larger jumps.
        return [coarse, jumping] if coarse.any() and (jumping & ~coarse).any() else [jumping]
    tied = where_true(allowed.inequalities.matrix.any(0).any(0) & jumping.any(0))
    positions = torch.arange(jumping.shape[1], device=jumping.device)
    singles = [jumping & (positions == column) for column in tied[:MOST_ROUNDED_ONE_BY_ONE]]
    return [*singles, jumping]
