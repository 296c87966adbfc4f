"""Bounds on whole numbers that follow from linear inequalities."""

from __future__ import annotations

import math
from dataclasses import replace

import torch

from ...problem.allowed import AllowedSet
from ...problem.batch import where_true
from ...problem.tolerances import SINGLE_EPS

MOST_CELLS = 256


def with_implied_bounds(allowed: AllowedSet) -> AllowedSet:
    """The same set, in a box without the whole numbers that no other feature can make up for.

    Rounding to one of those leaves a projection with no point, which is slow to find out and mend.
    """
    if not allowed.inequalities or allowed.integer is None or allowed.fillable is not None:
        return allowed
    rules = allowed.inequalities.one_sided()
    used = where_true(rules.matrix.any(0).any(0))
    if not 0 < len(used) * len(rules.equal) <= MOST_CELLS:
        return allowed
    lower, upper = (side.expand_as(allowed.origin).clone() for side in allowed.box())
    slopes, low, high = rules.matrix[:, :, used], lower[:, used].double(), upper[:, used].double()
    least = (slopes * torch.where(slopes > 0, low[:, None], high[:, None])).where(slopes != 0, 0)
    rounding = 4 * SINGLE_EPS * (least.abs().sum(2) + rules.bound.abs())
    reach = (rules.bound - least.sum(2) + rounding)[:, :, None] / slopes.abs()
    top = (low + reach.where(slopes > 0, math.inf).amin(1)).floor()
    bottom = (high - reach.where(slopes < 0, math.inf).amin(1)).ceil()
    top, bottom = top.fmin(high), bottom.fmax(low)
    is_whole = allowed.integer[:, used] & (bottom <= top)
    lower[:, used], upper[:, used] = (
        torch.where(is_whole, new, old).to(lower) for new, old in ((bottom, low), (top, high))
    )
    return replace(allowed, lower=lower, upper=upper)
