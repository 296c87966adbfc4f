"""Columns that are computed from others."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from .layout import Layout
from .tolerances import DERIVED_NOISE, SAME_DERIVED

COLUMN, NUMBER, ADD, SUBTRACT, MULTIPLY, DIVIDE, LOG, LOG1P, SQRT = range(9)
BINARY = {ADD: operator.add, SUBTRACT: operator.sub, MULTIPLY: operator.mul}
BINARY[DIVIDE] = operator.truediv
UNARY = {LOG: "log", LOG1P: "log1p", SQRT: "sqrt"}
DIFFERENCE = 1e-6  # The share of a value by which it is moved to measure a slope.

# Operations in postfix order, each with its column's position or its number.
Program = tuple[tuple[int, float], ...]


def evaluated(program: Program, column: Callable[[int], Any]) -> Any:
    """The result on any values that have arithmetic, and methods named as in `UNARY`."""
    stack: list[Any] = []
    for operation, operand in program:
        if operation in BINARY:
            right = stack.pop()
            stack[-1] = BINARY[operation](stack[-1], right)
        elif operation in UNARY:
            stack[-1] = getattr(stack[-1], UNARY[operation])()
        else:
            stack.append(column(int(operand)) if operation == COLUMN else operand)
    return stack[0]


@dataclass(frozen=True)
class Formula:
    """How a derived column follows: by a raw result, which is then rounded or put into a band.

    Attributes:
        denominator: If not zero, the result is rounded to a whole multiple of its inverse.
        is_floor: Whether it is rounded down, and not to the nearest.
        starts, codes: Each band's least raw result, from -inf up, and the column's value in it.
    """

    column: int
    program: Program
    denominator: float = 0.0
    is_floor: bool = False
    starts: tuple[float, ...] = ()
    codes: tuple[float, ...] = ()

    @cached_property
    def sources(self) -> list[int]:
        return sorted({int(at) for operation, at in self.program if operation == COLUMN})

    def raw(self, points: Tensor) -> Tensor:
        return evaluated(self.program, lambda at: points[:, at].double())

    def values(self, points: Tensor, origin: Tensor, layout: Layout) -> Tensor:
        """(N,) what the column must hold at each point; NaN where the formula has no result."""
        raw, own = self.raw(points), origin[:, self.column]
        values = raw
        if self.starts:
            band = torch.bucketize(raw.contiguous(), raw.new_tensor(self.starts), right=True)
            values = raw.new_tensor(self.codes)[band - 1]
        elif self.denominator:
            values = raw * self.denominator
            values = (values.floor() if self.is_floor else values.round()) / self.denominator
        values = values.to(layout.dtype_of(self.column)).to(own.dtype)
        values = values.where(raw.isfinite() & values.isfinite(), math.nan)
        # A table may have broken a tie the other way, or have its own value for 1 / 0.
        rounding = 0.5 / self.denominator if self.denominator and not self.is_floor else 0.0
        agrees = (raw - own).abs() <= rounding + DERIVED_NOISE * raw.abs()
        agrees = values.isnan() | (agrees & (not self.starts))
        is_still = (points[:, self.sources] == origin[:, self.sources]).all(1)
        is_same = (values - own).abs() <= SAME_DERIVED * own.abs()
        return torch.where((is_still & agrees) | is_same, own, values)


def in_order(formulas: Sequence[Formula], layout: Layout) -> list[Formula]:
    """The formulas, each after those whose columns it reads."""
    waiting, done = list(dict.fromkeys(formulas)), list[Formula]()
    while waiting:
        columns = [formula.column for formula in waiting]
        ready = [formula for formula in waiting if set(formula.sources).isdisjoint(columns)]
        if twice := [column for column in columns if columns.count(column) > 1]:
            raise ValueError(f"Two Derived compute {layout.name_of(twice[0])!r}. Keep one.")
        if not ready:
            names = ", ".join(repr(layout.name_of(column)) for column in columns)
            raise ValueError(f"Derived computes {names} in a circle. Leave one of them out.")
        waiting, done = [formula for formula in waiting if formula not in ready], done + ready
    return done


def raw_slopes(formulas: Sequence[Formula], points: Tensor) -> dict[int, Tensor]:
    """For each derived column, the (N, D) slopes of its raw result in the columns not derived."""
    points, found = points.double(), dict[int, Tensor]()
    banded = {formula.column for formula in formulas if formula.starts}
    for formula in formulas:
        slopes = torch.zeros_like(points)
        for source in set(formula.sources) - banded:
            step = torch.zeros_like(points)
            size = points[:, source].abs()
            step[:, source] = DIFFERENCE * size.where(size > 0, DIFFERENCE)
            rise = formula.raw(points + step) - formula.raw(points - step)
            slope = (rise / (2 * step[:, source])).nan_to_num(0.0, 0.0, 0.0)
            slopes += slope[:, None] * (found[source] if source in found else step.sign())
        found[formula.column] = slopes
    return found


def through_sources(formulas: Sequence[Formula], points: Tensor, gradient: Tensor) -> Tensor:
    """An (..., N, D) gradient, with each derived column's part passed on to its sources."""
    if not formulas:
        return gradient
    slopes, passed = raw_slopes(formulas, points), gradient.clone()
    for formula in formulas:
        passed[..., formula.column] = 0
        if not formula.starts:
            passed += (gradient[..., [formula.column]] * slopes[formula.column]).to(passed.dtype)
    return passed
