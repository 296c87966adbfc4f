"""Searching among integers that float64 cannot all hold, such as times in nanoseconds.

The searches see only the integers that are floats. A problem loosened by that difference gives the
bound, and stricter ones give a point that obeys the rules on the user's own integers.
"""

from __future__ import annotations

import math
from dataclasses import replace

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.attempt import Attempt
from ...problem.batch import where_true
from ...problem.distance import Distance
from ...problem.primitives import Inequalities, times
from ...problem.tolerances import COARSE, DOUBLE_EPS, SAME_DISTANCE
from .cases import Solve

ROUNDS = 4


def solve_coarsely(
    solve: Solve, distance: Distance, allowed: AllowedSet, rows: Tensor
) -> tuple[Attempt, Tensor]:
    """`solve`, with no answer and no claim that rests on rounding."""
    origin, remainder, inner = allowed.origin, allowed.remainder, inside_bounds(allowed)
    assert remainder is not None
    nothing = origin.new_zeros(1, 0, origin.shape[1])
    rules = (
        allowed.inequalities or Inequalities(nothing, nothing.sum(2), torch.zeros(0).bool())
    ).one_sided()
    blur, shift = rules.blur(origin), rules.dropped - times(rules.matrix, remainder)

    def moved(within: AllowedSet, amounts: Tensor) -> AllowedSet:
        return replace(
            within,
            inequalities=allowed.inequalities and replace(rules, bound=rules.bound + amounts),
        )

    attempt, sizes = solve(moved(allowed, blur), rows)
    bound, proved = attempt.lower_bound.clone(), attempt.proved.clone()
    for turn in range(ROUNDS + 1):
        points = attempt.points
        unsure = ~allowed.meets_couplings(points) | (inner.clipped(points) != points).any(1)
        some = where_true(sizes.isfinite() & unsure)
        if len(some) == 0:
            break
        if turn == ROUNDS:
            attempt.points[some], sizes[some] = origin[some], math.inf
            break
        if turn:  # A changed cell loses its remainder, so tighten the rules that are still broken.
            shift = shift - blur * (rules.excess(points, origin, DOUBLE_EPS, remainder) > 0)
        other, sizes[some] = solve(moved(inner, shift).take(some), rows[some])
        attempt.points[some] = other.points
        attempt.iterations[some] += other.iterations
    bound = (bound - _grid_error(allowed, distance.take(rows), attempt.points)).clamp(min=0)
    proved &= sizes.isfinite() & (bound >= sizes * (1 - SAME_DISTANCE))
    return replace(attempt, lower_bound=torch.where(proved, sizes, bound), proved=proved), sizes


def _is_coarse(allowed: AllowedSet, values: Tensor) -> Tensor:
    """Mask of the `values` in integer columns that are too large for float64 to hold them all."""
    if allowed.integer is None:
        return torch.zeros_like(values, dtype=torch.bool)
    lower, upper = allowed.box()
    may_move = (lower < upper) | (lower != allowed.origin)
    return allowed.integer & ~allowed.layout.is_single & may_move & (values.abs() >= COARSE)


def inside_bounds(allowed: AllowedSet) -> AllowedSet:
    """A bound may have been rounded outward, so changed cells keep one float away from it."""
    origin, (lower, upper) = allowed.origin, allowed.box()
    lower, upper = (
        torch.where(
            _is_coarse(allowed, side) & side.isfinite() & (side != origin),
            side.nextafter(side.new_tensor(inward)),
            side,
        )
        for side, inward in ((lower, math.inf), (upper, -math.inf))
    )
    return replace(allowed, lower=lower, upper=upper)


def _grid_error(allowed: AllowedSet, distance: Distance, points: Tensor) -> Tensor:
    """(N,) how much shorter a change could be on the integers between the floats."""
    values = torch.maximum(points.abs(), allowed.origin.abs())
    spacing = DOUBLE_EPS * values * _is_coarse(allowed, values) * (distance.norm > 0)
    return (spacing if distance.scale is None else spacing / distance.scale).sum(1)
