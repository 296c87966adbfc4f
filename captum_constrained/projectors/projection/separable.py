"""Exact projection onto boxes, domains and group limits, which decide feature by feature."""

from __future__ import annotations

import math
from dataclasses import replace

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.grid import Grid
from ...problem.primitives import Limit


def project_separable(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> Tensor:
    """The nearest point that meets everything but the couplings.

    Each feature goes to its nearest legal value; a limit then keeps the groups for which that
    gains most over staying at the origin. One limit is solved exactly, several one by one.
    """
    legal = nearest_legal(allowed, candidate, scale)
    if not allowed.limits:
        return legal
    return torch.where(support(allowed, candidate, legal, scale), legal, allowed.origin)


def on_best_support(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> AllowedSet:
    """The limit-free subset in which only the groups that best serve `candidate` may change."""
    if not allowed.limits:
        return allowed
    free = support(allowed, candidate, nearest_legal(allowed, candidate, scale), scale)
    return replace(allowed.pinned(free, allowed.origin), limits=[])


def nearest_legal(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> Tensor:
    """The nearest point within the box and the domains."""
    legal = _nearest_values(allowed, candidate, scale)
    if allowed.missing is None:
        return legal
    lower, upper = allowed.box()
    held = (lower == allowed.origin) & (upper == allowed.origin)
    return torch.where(
        allowed.missing & (held | (candidate == allowed.origin)), allowed.origin, legal
    )


def _nearest_values(allowed: AllowedSet, candidate: Tensor, scale: Tensor | None) -> Tensor:
    if allowed.replacement is not None:
        return _kept_or_replaced(allowed, allowed.replacement, candidate, scale)
    legal = allowed.clipped(candidate)
    if not allowed.is_discrete:
        return legal
    clipped, legal = legal, legal.clone()
    if allowed.integer is not None:
        legal = torch.where(allowed.integer, legal.round(), legal)
    if allowed.grid:
        _snap_to_grid(allowed, allowed.grid, clipped, legal)
    lower, upper = allowed.box()
    for column, choices in allowed.choices.items():
        values = choices.values
        fits = (
            choices.open & (values >= lower[:, column, None]) & (values <= upper[:, column, None])
        )
        gaps = torch.where(fits, (candidate[:, column, None] - values).abs(), math.inf)
        legal[:, column] = values[gaps.argmin(1)]
    for columns, may_be_zero in allowed.one_hot:
        gains = _scaled_squares(2 * candidate[:, columns] - 1, scale, columns)
        gains = torch.where(upper[:, columns] < 1, -math.inf, gains)
        gains = torch.where(lower[:, columns] > 0, math.inf, gains)
        best, level = gains.max(1, keepdim=True)
        lit = (best > 0) | (not may_be_zero)
        legal[:, columns] = torch.zeros_like(gains).scatter_(1, level, lit.to(gains.dtype))
    return legal


def _snap_to_grid(allowed: AllowedSet, whole_grid: Grid, clipped: Tensor, legal: Tensor) -> None:
    """Write into `legal` the nearest value in the box that is on the grid, or is the origin."""
    origin, is_whole = allowed.origin, allowed.integer
    may_stay = torch.ones_like(origin[:1], dtype=torch.bool)
    if is_whole is not None:
        may_stay = ~is_whole | (origin == origin.round())
    grid, cast, cells = whole_grid.only((clipped != origin) | ~may_stay, allowed.layout)
    wanted, own, lower, upper, may_stay = (
        each.expand_as(clipped)[cells] for each in (clipped, origin, *allowed.box(), may_stay)
    )
    below, above = grid.neighbours(wanted, cast)
    is_below = (below >= lower) & ((wanted - below <= above - wanted) | (above > upper))
    nearest = torch.where(is_below, below, above)
    is_own = ((own - wanted).abs() <= (nearest - wanted).abs()) | (nearest > upper)
    legal[cells] = torch.where(is_own & may_stay & (own >= lower) & (own <= upper), own, nearest)


def support(allowed: AllowedSet, candidate: Tensor, legal: Tensor, scale: Tensor | None) -> Tensor:
    """(N, D) mask of the features in the groups that the limits leave free."""
    gains = _gains(allowed.origin, legal, candidate, scale)
    forced = _forced(allowed)
    free = None
    for limit in allowed.limits:
        if free is not None:
            gains = gains * free
        chosen = limit.groups.spread(_best_groups(limit, gains, forced))
        free = chosen if free is None else free & chosen
    assert free is not None
    return free


def _forced(allowed: AllowedSet) -> Tensor | None:
    """Features that must change because the origin's value is not legal, if there are any."""
    if not allowed.is_discrete and allowed.lower is None and allowed.upper is None:
        return None
    legal = nearest_legal(allowed, allowed.origin, None)
    return None if torch.equal(legal, allowed.origin) else legal != allowed.origin


def _best_groups(limit: Limit, gains: Tensor, forced: Tensor | None) -> Tensor:
    totals = limit.groups.sum(gains)
    if forced is not None:
        totals = totals.masked_fill(limit.groups.any(forced), math.inf)
    if limit.exempt is not None:
        totals = totals.masked_fill(limit.exempt, -math.inf)
    chosen = _largest(totals, limit.most.expand(len(totals)).clamp(max=limit.groups.count))
    return chosen if limit.exempt is None else chosen | limit.exempt


def _largest(totals: Tensor, most: Tensor) -> Tensor:
    """Mask of each row's `most` largest totals. Ties go to the first, whatever the batch."""
    top = totals.topk(max(int(most.max()), 1), dim=1).values
    cutoff = top.gather(1, (most[:, None] - 1).clamp(min=0))
    above, tied = totals > cutoff, totals == cutoff
    room = most[:, None] - (top > cutoff).sum(1, keepdim=True)
    return above | (tied & (tied.cumsum(1) <= room))


def _kept_or_replaced(
    allowed: AllowedSet, replacement: Tensor, candidate: Tensor, scale: Tensor | None
) -> Tensor:
    origin, groups = allowed.origin, allowed.groups
    better = groups.sum(_gains(origin, replacement, candidate, scale)) > 0
    must_go = groups.any(~allowed.in_domain(origin))
    must_stay = groups.any(~allowed.in_domain(replacement.expand_as(origin)))
    return torch.where(groups.spread((better | must_go) & ~must_stay), replacement, origin)


def _gains(origin: Tensor, moved: Tensor, candidate: Tensor, scale: Tensor | None) -> Tensor:
    """How much each feature's squared distance to `candidate` falls when it moves."""
    change = moved - origin
    if moved is candidate:
        return _scaled_squares(change.square_(), scale)
    return _scaled_squares(change * (2 * (candidate - origin) - change), scale)


def _scaled_squares(
    squares: Tensor, scale: Tensor | None, columns: Tensor | slice = slice(None)
) -> Tensor:
    return squares if scale is None else squares / scale[:, columns].square()
