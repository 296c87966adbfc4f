"""Changed values with few enough digits to read."""

from __future__ import annotations

import torch
from torch import Tensor

from .allowed import AllowedSet

# The most that rounding adds to a change, as a share of it. A larger share would often carry a
# value over a forest's next split, and the row would then have to be shown in full.
OVERSHOOT = 1e-3
MOST_DECIMALS = 22  # Larger powers of ten are not exact in float64.


def rounded_onward(allowed: AllowedSet, points: Tensor) -> Tensor:
    """`points` with each changed value rounded in the direction of its change.

    A value stays exact if rounding would take it out of its range, and so does a whole row if
    rounding would break a rule.
    """
    is_long = (points != allowed.origin) & (points != points.round())
    if allowed.grid:  # These values are as short as the table's own.
        is_long &= ~allowed.grid.covers
    if allowed.formulas:
        is_long &= ~allowed.derived
    if not is_long.any():
        return points
    values, change = points.double(), (points - allowed.origin).double()
    decimals = (-(OVERSHOOT * change.abs()).log10()).ceil()
    unit, sign = 10.0 ** decimals.clamp(0, MOST_DECIMALS), change.sign()
    onward = allowed.layout.rounded(sign * (sign * values * unit).ceil() / unit)
    nearest = allowed.layout.rounded((values * unit).round() / unit)
    needs_rounding = is_long & (decimals <= MOST_DECIMALS) & (nearest != points)
    needs_rounding &= (sign * (onward - points) > 0) & allowed.in_domain(onward)
    if not needs_rounding.any():
        return points
    rounded = allowed.followed(torch.where(needs_rounding, onward, points))
    return torch.where(allowed.contains(rounded)[:, None], rounded, points)
