"""Formulas in compiled form, and the range of their results over a box.

Rounding is monotone, so plain floating-point arithmetic on the ends of intervals gives true bounds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...compiled import Element, brief_kernel, inner, kernel
from ...problem.formula import ADD, COLUMN, DIVIDE, LOG, LOG1P, MULTIPLY, NUMBER, SUBTRACT, Formula
from ...problem.tolerances import SAME_DERIVED
from .features import at_least

FORMULA = np.dtype(
    [
        ("denominator", "f8"),
        ("column", "i4"),
        ("first", "i4"),  # Its operations, and then its bands, are rows of `program`.
        ("first_band", "i4"),
        ("stop", "i4"),
        ("is_floor", "?"),
        ("is_active", "?"),  # If not, the column is held still, as a source is missing.
        ("stays", "?"),  # Whether the column keeps its value for as long as the sources do.
    ],
    align=True,
)


def packed(formulas: Sequence[Formula]) -> tuple[np.ndarray, np.ndarray]:
    """`FORMULA` records, and their (operation, operand) and (start, code) rows."""
    records, program = [], list[tuple[float, float]]()
    for each in formulas:
        places = len(program), len(program) + len(each.program)
        program += [*each.program, *zip(each.starts, each.codes, strict=True)]
        records.append((each.denominator, each.column, *places, len(program), each.is_floor, 0, 0))
    return np.array(records, FORMULA), np.array(program, float).reshape(-1, 2)


@inner
def _extremes(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """NaN, as from 0 * inf or 0 / 0, counts as zero."""
    a, b = a if a == a else 0.0, b if b == b else 0.0
    c, d = c if c == c else 0.0, d if d == d else 0.0
    return min(a, b, c, d), max(a, b, c, d)


@inner
def _combined(operation: int, a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """The range of an operation on one value from `a` to `b` and one from `c` to `d`."""
    if operation == MULTIPLY:
        return _extremes(a * c, a * d, b * c, b * d)
    if operation == DIVIDE:
        if c == 0 and d == 0:
            return math.inf, -math.inf
        if c < 0 < d:
            return -math.inf, math.inf
        c, d = (0.0 if c == 0 else c), (-0.0 if d == 0 else d)
        return _extremes(a / c, a / d, b / c, b / d)
    return (a + c, b + d) if operation == ADD else (a - d, b - c)


@kernel
def raw_range(
    formula: Element, program: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> tuple[float, float]:
    """The least and the greatest raw result in a box; the first is greater if there is none."""
    stack, top = np.empty((formula.first_band - formula.first, 2)), -1
    for place in range(formula.first, formula.first_band):
        operation, operand = int(program[place, 0]), program[place, 1]
        if operation == COLUMN:
            top, low, high = top + 1, lows[int(operand)], highs[int(operand)]
        elif operation == NUMBER:
            top, low, high = top + 1, operand, operand
        elif operation in (ADD, SUBTRACT, MULTIPLY, DIVIDE):
            top -= 1
            low, high = _combined(
                operation, stack[top, 0], stack[top, 1], stack[top + 1, 0], stack[top + 1, 1]
            )
        elif operation == LOG:
            low, high = np.log(max(stack[top, 0], 0.0)), np.log(stack[top, 1])
        elif operation == LOG1P:
            low, high = np.log1p(max(stack[top, 0], -1.0)), np.log1p(stack[top, 1])
        else:
            low, high = np.sqrt(max(stack[top, 0], 0.0)), np.sqrt(stack[top, 1])
        if not (low <= high and low < math.inf and high > -math.inf):
            return math.inf, -math.inf
        stack[top, 0], stack[top, 1] = low, high
    return stack[0, 0], stack[0, 1]


@inner
def _rounded(formula: Element, feature: Element, raw: float) -> float:
    if formula.denominator:
        raw *= formula.denominator
        raw = (np.floor(raw) if formula.is_floor else np.rint(raw)) / formula.denominator
    return np.float64(np.float32(raw)) if feature.is_single else raw


@kernel
def value_range(
    formula: Element, program: np.ndarray, features: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> tuple[float, float]:
    """The least and the greatest value of the derived column in a box."""
    feature, (raw_low, raw_high) = (
        features[formula.column],
        raw_range(formula, program, lows, highs),
    )
    low, high = _rounded(formula, feature, raw_low), _rounded(formula, feature, raw_high)
    if formula.first_band < formula.stop:
        low, high = math.inf, -math.inf
        for band in range(formula.first_band, formula.stop):
            is_last = band + 1 == formula.stop
            is_reached = program[band, 0] <= raw_high and (
                is_last or raw_low < program[band + 1, 0]
            )
            if is_reached and raw_low <= raw_high:
                low, high = min(low, program[band, 1]), max(high, program[band, 1])
    own, may_stay, must_stay = feature.origin, formula.stays, formula.stays
    for place in range(formula.first, formula.first_band):
        if program[place, 0] == COLUMN:
            source = int(program[place, 1])
            may_stay &= lows[source] <= features[source].origin <= highs[source]
            must_stay &= lows[source] == features[source].origin == highs[source]
    near = SAME_DERIVED * abs(own)
    if must_stay or own - near <= low <= high <= own + near:
        return own, own
    if may_stay or (low <= own + near and high >= own - near):
        return min(low, own), max(high, own)
    return low, high


@brief_kernel
def follow(
    formulas: np.ndarray, program: np.ndarray, features: np.ndarray, point: np.ndarray
) -> bool:
    """Work out the derived columns of `point`; False if one is outside its range."""
    is_inside = True
    for formula in formulas:
        if formula.is_active:
            feature = features[formula.column]
            low, high = value_range(formula, program, features, point, point)
            if low > high:
                return False
            point[formula.column] = low
            is_inside &= feature.low <= low <= feature.high
    return is_inside


@brief_kernel
def is_legal(features: np.ndarray, choices: np.ndarray, point: np.ndarray) -> bool:
    """Whether each derived feature has one of its legal values."""
    for column, feature in enumerate(features):
        if feature.is_derived and at_least(feature, point[column], choices) != point[column]:
            return False
    return True
