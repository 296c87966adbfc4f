"""One feature of one row, as the compiled searches see it: its legal values and their cost."""

from __future__ import annotations

import math

import numpy as np

from ...compiled import Element, brief_kernel, inner, kernel
from ...problem.tolerances import FINEST_STEP, PROOF_GAP

REAL, SINGLE, WHOLE, GRID, LISTED = range(5)

FEATURE = np.dtype(
    [
        ("origin", "f8"),
        ("typical", "f8"),  # Where a missing value to be filled starts; its origin is NaN.
        ("weight", "f8"),  # 1 / scale
        ("down", "f8"),  # What multiplies `weight` below the origin.
        ("unit", "f8"),  # If not zero, the solver's scale, as `weight` is then too small to be one.
        ("low", "f8"),
        ("high", "f8"),
        ("anchor", "f8"),  # The legal value nearest to the origin.
        ("point", "f8"),  # The cheapest value between low and high.
        ("cost", "f8"),  # What `point` costs.
        ("share", "f8"),  # 1 / the size of its group
        ("offset", "f8"),  # A GRID feature takes (offset + k * stride) / denominator.
        ("stride", "f8"),
        ("denominator", "f8"),
        ("kept", "f8"),  # It may also keep this value, unless that is NaN.
        ("group", "i4"),
        ("first_choice", "i4"),  # A LISTED feature's sorted values are a slice of `choices`.
        ("stop_choice", "i4"),
        ("kind", "i1"),
        ("is_category", "?"),  # Any change then costs `weight`.
        ("is_derived", "?"),  # It then has no weight, and is not counted as a change.
        ("is_single", "?"),  # Whether it is float32, as a WHOLE or GRID feature can be too.
    ],
    align=True,
)


@inner
def _up_to_single(value: float) -> float:
    single = np.float32(value)
    return np.float64(single if single >= value else np.nextafter(single, np.float32(np.inf)))


@inner
def _grid_point(feature: Element, offset: float, position: float) -> float:
    value = (offset + position * feature.stride) / feature.denominator
    return np.float64(np.float32(value)) if feature.is_single else value


@inner
def _up_to_grid(feature: Element, value: float, offset: float, kept: float) -> float:
    """`at_least` on a grid. With `offset` and `kept` negated, it is on the mirrored grid."""
    if feature.is_single:
        value = _up_to_single(value)
    if not feature.stride > FINEST_STEP * feature.denominator * abs(value):
        return value
    position = np.rint((value * feature.denominator - offset) / feature.stride)
    found = _grid_point(feature, offset, position)
    if found < value:
        found = _grid_point(feature, offset, position + 1)
    return kept if value <= kept < found else found


@inner
def at_least(feature: Element, value: float, choices: np.ndarray) -> float:
    """The smallest legal value that is not below `value`; inf if there is none."""
    if feature.kind == REAL or (value == -math.inf and feature.kind != LISTED):
        return value
    if feature.kind == GRID:
        return _up_to_grid(feature, value, feature.offset, feature.kept)
    if feature.kind == WHOLE:
        value = np.ceil(value)
        if not feature.is_single:
            return value
    if feature.kind != LISTED:
        return _up_to_single(value)
    position = _first_from(feature, value, choices)
    return choices[position] if position < feature.stop_choice else math.inf


@inner
def at_most(feature: Element, value: float, choices: np.ndarray) -> float:
    """The largest legal value that is not above `value`; -inf if there is none."""
    if feature.kind == GRID:
        return -_up_to_grid(feature, -value, -feature.offset, -feature.kept)
    if feature.kind != LISTED:
        return -at_least(feature, -value, choices)
    position = _first_from(feature, value, choices)
    if position < feature.stop_choice and choices[position] == value:
        return value
    return choices[position - 1] if position > feature.first_choice else -math.inf


@inner
def _first_from(feature: Element, value: float, choices: np.ndarray) -> int:
    """Where the feature's choices stop being below `value`."""
    low, high = np.int64(feature.first_choice), np.int64(feature.stop_choice)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if choices[middle] < value else (low, middle)
    return int(low)


@inner
def step_to(feature: Element, value: float) -> float:
    """The scaled size of a change to `value`."""
    if feature.is_category:
        return feature.weight
    change = value - feature.origin
    return feature.weight * max(change, -change * feature.down)


@inner
def cost_of(feature: Element, value: float, norm: int) -> float:
    """What moving to `value` adds to the distance, squared for norm 2. Norm 0 counts elsewhere."""
    if norm == 0 or value == feature.origin:
        return 0.0
    step = step_to(feature, value)
    return step * step if norm == 2 else step


@inner
def reach(feature: Element, cost: float, norm: int) -> tuple[float, float]:
    """The part of a feature's range, around its cheapest value, that costs up to `cost`."""
    if norm == 0 or feature.is_derived:
        return feature.low, feature.high
    step = (math.sqrt(cost) if norm == 2 else cost) * (1 + PROOF_GAP)
    if feature.is_category:
        is_open = step >= feature.weight
        return (feature.low, feature.high) if is_open else (feature.point, feature.point)
    low = max(feature.low, feature.origin - step / (feature.weight * feature.down))
    high = min(feature.high, feature.origin + step / feature.weight)
    return min(low, feature.point), max(high, feature.point)


@inner
def nearest_value(feature: Element, value: float, choices: np.ndarray) -> float:
    """The legal value between `low` and `high` that is nearest to `value`, or cheapest from it."""
    down = feature.down if value == feature.origin else 1.0
    value = min(max(value, feature.low), feature.high)
    below, above = at_most(feature, value, choices), at_least(feature, value, choices)
    return below if (value - below) * down <= above - value else above


@kernel
def open_ranges(features: np.ndarray, choices: np.ndarray, norm: int) -> bool:
    """Round each range inward and find its cheapest value; False if a range is empty."""
    for feature in features:
        feature.low = at_least(feature, feature.low, choices)
        feature.high = at_most(feature, feature.high, choices)
        if feature.low > feature.high:
            return False
        start = feature.typical if math.isnan(feature.origin) else feature.origin
        feature.anchor = feature.point = nearest_value(feature, start, choices)
        feature.cost = cost_of(feature, feature.point, norm)
    return True


@brief_kernel
def added_steps(features: np.ndarray, values: np.ndarray, norm: int) -> np.ndarray:
    """The size of a step that costs what each value does beyond its feature's cheapest one."""
    steps = np.empty(len(values))
    for column, feature in enumerate(features):
        added = cost_of(feature, values[column], norm) - cost_of(feature, feature.point, norm)
        steps[column] = math.sqrt(max(added, 0.0)) if norm == 2 else max(added, 0.0)
    return steps


@kernel
def legalise(
    features: np.ndarray, choices: np.ndarray, point: np.ndarray, toward: np.ndarray
) -> np.ndarray:
    """`point` on legal values: up where `toward` is positive, down where negative, else nearest."""
    legal = np.empty(len(point))
    for column, feature in enumerate(features):
        value = min(max(point[column], feature.low), feature.high)
        if toward[column] > 0:
            legal[column] = at_least(feature, value, choices)
        elif toward[column] < 0:
            legal[column] = at_most(feature, value, choices)
        else:
            legal[column] = nearest_value(feature, value, choices)
    return legal
