"""Linear enclosures of a formula over a box, whose error shrinks with the square of its width.

A formula is kept as a quotient for as long as possible, since a bound on a quotient of linear
forms is itself linear, with no error at all.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Affine:
    """A value within `error` of `slopes @ x + constant`, for every x in `box`."""

    slopes: dict[int, float]
    constant: float
    error: float
    box: tuple[np.ndarray, np.ndarray]

    @classmethod
    def between(cls, low: float, high: float, box: tuple[np.ndarray, np.ndarray]) -> Affine:
        if math.isinf(high - low):
            return cls({}, 0.0, math.inf, box)
        return cls({}, (low + high) / 2, (high - low) / 2, box)

    @property
    def is_constant(self) -> bool:
        return not self.slopes and self.error == 0

    def span(self) -> tuple[float, float]:
        low, high = self.constant - self.error, self.constant + self.error
        for column, slope in self.slopes.items():
            ends = slope * float(self.box[0][column]), slope * float(self.box[1][column])
            low, high = low + min(ends), high + max(ends)
        return low, high

    def plus(self, other: Affine, factor: float = 1.0) -> Affine:
        if factor == 0:
            return self
        slopes = dict(self.slopes)
        for column, slope in other.slopes.items():
            slopes[column] = slopes.get(column, 0.0) + factor * slope
        slopes = {column: slope for column, slope in slopes.items() if slope}
        error = self.error + abs(factor) * other.error
        return Affine(slopes, self.constant + factor * other.constant, error, self.box)

    def scaled(self, factor: float, shift: float = 0.0, error: float = 0.0) -> Affine:
        return Affine({}, shift, error, self.box).plus(self, factor)

    def times(self, other: Affine) -> Affine:
        if self.is_constant or other.is_constant:
            return other.scaled(self.constant) if self.is_constant else self.scaled(other.constant)
        first, second = (Affine.between(*each.span(), self.box) for each in (self, other))
        if math.isinf(first.error + second.error):
            return Affine.between(-math.inf, math.inf, self.box)
        product, error = first.constant * second.constant, first.error * second.error
        return self.scaled(second.constant, -product, error).plus(other, first.constant)

    def bent(
        self, function: Callable[[float], float], touching: Callable[[float], float], start: float
    ) -> Affine:
        """A convex or concave function of the values above `start`, between chord and tangent.

        Args:
            touching: Gives the value at which the function has a given slope.
        """
        low, high = self.span()
        if not start < low <= high < math.inf:
            return Affine.between(-math.inf, math.inf, self.box)
        slope = (function(high) - function(low)) / (high - low) if low < high else 0.0
        touch = min(max(touching(slope), low), high) if slope else low
        bulge = function(touch) - function(low) - slope * (touch - low)
        return self.scaled(slope, function(low) - slope * low + bulge / 2, abs(bulge) / 2)

    def reciprocal(self) -> Affine:
        sign = -1.0 if self.span()[1] < 0 else 1.0
        inverse = self.scaled(sign).bent(lambda x: 1 / x, lambda slope: (-slope) ** -0.5, 0.0)
        return inverse.scaled(sign)


@dataclass(frozen=True, slots=True)
class Quotient:
    """`above / below`, with the arithmetic that `evaluated` needs."""

    above: Affine
    below: Affine

    @classmethod
    def of(cls, value: Affine) -> Quotient:
        return cls(value, Affine({}, 1.0, 0.0, value.box))

    def as_affine(self) -> Affine:
        return self.above.times(self.below.reciprocal())

    def _like(self, other: Quotient | float) -> Quotient:
        if isinstance(other, Quotient):
            return other
        return Quotient.of(Affine({}, other, 0.0, self.above.box))

    def __add__(self, other: Quotient | float) -> Quotient:
        other = self._like(other)
        first, second = self.below, other.below
        if first.error == second.error == 0 and (first.slopes, first.constant) == (
            second.slopes,
            second.constant,
        ):
            return Quotient(self.above.plus(other.above), first)
        above = self.above.times(second).plus(other.above.times(first))
        return Quotient(above, first.times(second))

    def __mul__(self, other: Quotient | float) -> Quotient:
        other = self._like(other)
        return Quotient(self.above.times(other.above), self.below.times(other.below))

    def __sub__(self, other: Quotient | float) -> Quotient:
        return self + other * -1.0

    def __truediv__(self, other: Quotient | float) -> Quotient:
        other = self._like(other)
        return self * Quotient(other.below, other.above)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> Quotient:
        return self._like(other) - self

    def __rtruediv__(self, other: float) -> Quotient:
        return self._like(other) / self

    def log(self) -> Quotient:
        return Quotient.of(self.as_affine().bent(math.log, lambda slope: 1 / slope, 0.0))

    def log1p(self) -> Quotient:
        return Quotient.of(self.as_affine().bent(math.log1p, lambda slope: 1 / slope - 1, -1.0))

    def sqrt(self) -> Quotient:
        start = math.nextafter(0.0, -1.0)
        return Quotient.of(self.as_affine().bent(math.sqrt, lambda slope: 0.25 / slope**2, start))
