"""A batched root finder for increasing functions of one non-negative number."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

GROWTH = 8.0


def find_root(
    function: Callable[[Tensor], Tensor],
    at_zero: Tensor,
    guess: Tensor,
    tolerance: Tensor,
    steps: int,
    ceiling: Tensor | None = None,
) -> Tensor:
    """For each row, the smallest t >= 0 at which `function` reaches zero.

    Secant steps, kept inside a bracket. A row that does not converge, as at a jump, gets the
    smallest t seen with a positive value, or else the largest t tried.
    """
    low, high = torch.zeros_like(guess), torch.full_like(guess, math.inf)
    ceiling = high if ceiling is None else ceiling
    done = at_zero >= -tolerance
    previous, previous_value = low, at_zero
    trial = torch.where(done, 0.0, guess)
    for _ in range(steps):
        if done.all():
            break
        value = function(trial)
        low = torch.where(~done & (value < 0), trial, low)
        high = torch.where(~done & (value >= 0), trial, high)
        done = done | (value.abs() <= tolerance) | (low >= ceiling)
        secant = trial - value * (trial - previous) / (value - previous_value)
        farthest = torch.minimum(GROWTH * low, ceiling)
        bracketed = high < math.inf
        usable = (secant > low) & (secant < torch.where(bracketed, high, farthest))
        safe = torch.where(bracketed, (low + high) / 2, farthest)
        previous, previous_value = trial, value
        trial = torch.where(done, trial, torch.where(usable, secant, safe))
    return torch.where(done, trial, torch.where(high < math.inf, high, low))


def find_crossing(
    function: Callable[[Tensor], Tensor],
    at_zero: Tensor,
    guess: Tensor,
    tolerance: Tensor,
    steps: int,
    ceiling: Tensor,
    is_narrow: Callable[[], Tensor] | None = None,
) -> Tensor:
    """As `find_root`, for a function that may jump, and whose slope is at most 1 between jumps.

    That bound shows when a bracket holds a jump across zero, which is then not narrowed further.
    Nor is one of which `is_narrow` says so. Such rows get the bracket's upper end.
    """
    low, high = torch.zeros_like(guess), torch.full_like(guess, math.inf)
    at_low, at_high, calm = at_zero, high, low
    done = at_zero >= -tolerance
    previous, previous_value = low, at_zero
    trial = torch.where(done, 0.0, guess)
    for _ in range(steps):
        if done.all():
            break
        value = function(trial)
        short = value < 0
        # The secant through the last point on this side does not span the jump.
        side, at_side = torch.where(short, low, high), torch.where(short, at_low, at_high)
        smooth = (value - at_side).abs() < 1.5 * (trial - side).abs()
        previous = torch.where(smooth, side, previous)
        previous_value = torch.where(smooth, at_side, previous_value)
        low, at_low = torch.where(short, trial, low), torch.where(short, value, at_low)
        high, at_high = torch.where(short, high, trial), torch.where(short, at_high, value)
        bracketed = high < math.inf
        calm = (calm + 1) * (smooth & bracketed)
        done = done | (value.abs() <= tolerance) | (low >= ceiling)
        cornered = (calm >= 2) & (high - low < (at_high - at_low) / 2)
        if is_narrow:
            cornered |= bracketed & is_narrow()
        secant = trial - value * (trial - previous) / (value - previous_value)
        growth = torch.where(secant.abs() < GROWTH**2 * low, GROWTH, GROWTH**3)
        farthest = torch.minimum(growth * low, ceiling)
        usable = (secant > low) & (secant < torch.where(bracketed, high, farthest))
        middle = torch.where(low > 0, (low * high).sqrt(), high / 2)
        following = torch.where(usable, secant, torch.where(bracketed, middle, farthest))
        previous, previous_value = trial, value
        trial = torch.where(done, trial, torch.where(cornered, high, following))
        done = done | cornered
    return torch.where(done, trial, torch.where(high < math.inf, high, low))
