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
