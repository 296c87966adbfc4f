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
    may_jump: bool = False,
) -> Tensor:
    """For each row, the smallest t >= 0 at which `function` reaches zero.

    Secant steps, kept inside a bracket. A row that does not converge gets the smallest t seen with
    a positive value, or else the largest t tried.

    Args:
        may_jump: Whether the function has jumps, with a slope of at most 1 between them. That bound
            shows when a bracket holds a jump across zero, and the row then gets its upper end.
    """
    low, high = torch.zeros_like(guess), torch.full_like(guess, math.inf)
    ceiling = high if ceiling is None else ceiling
    at_low, at_high, smooth_steps = at_zero, high, low
    done = at_zero >= -tolerance
    previous, previous_value = low, at_zero
    trial = torch.where(done, 0.0, guess)
    for _ in range(steps):
        if done.all():
            break
        value = function(trial)
        short = value < 0
        if may_jump:
            # The secant through the last point on this side does not span the jump.
            side, at_side = torch.where(short, low, high), torch.where(short, at_low, at_high)
            smooth = (value - at_side).abs() < 1.5 * (trial - side).abs()
            previous = torch.where(smooth, side, previous)
            previous_value = torch.where(smooth, at_side, previous_value)
            at_low, at_high = torch.where(short, value, at_low), torch.where(short, at_high, value)
        low, high = torch.where(short, trial, low), torch.where(value >= 0, trial, high)
        bracketed = high < math.inf
        done = done | (value.abs() <= tolerance) | (low >= ceiling)
        secant = trial - value * (trial - previous) / (value - previous_value)
        previous, previous_value = trial, value
        farthest, middle = GROWTH * low, (low + high) / 2
        if may_jump:
            smooth_steps = (smooth_steps + 1) * (smooth & bracketed)
            at_jump = (smooth_steps >= 2) & (high - low < (at_high - at_low) / 2)
            trial, done = torch.where(at_jump & ~done, high, trial), done | at_jump
            # A flat stretch gives no sign of how far off the next jump is.
            farthest = torch.where(secant.abs() < GROWTH**2 * low, farthest, GROWTH**3 * low)
            middle = torch.where(low > 0, (low * high).sqrt(), middle)
        farthest = farthest.minimum(ceiling)
        usable = (secant > low) & (secant < torch.where(bracketed, high, farthest))
        following = torch.where(usable, secant, torch.where(bracketed, middle, farthest))
        trial = torch.where(done, trial, following)
    return torch.where(done, trial, torch.where(high < math.inf, high, low))
