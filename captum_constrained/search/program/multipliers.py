"""Multipliers for several inequalities at once, by Newton's method on the dual.

They only say how to add the inequalities up. Any such sum gives a true bound, so no proof rests on
how well they were found.

Each feature has two moves from its cheapest value, up and down. A move starts once the multipliers
pay more than its price, and then grows at a steady rate until it reaches the end of the box.
"""

from __future__ import annotations

import math

import numpy as np

from ...compiled import Element, inner, kernel

MOVE = np.dtype(
    [
        ("column", "i8"),
        ("sign", "f8"),
        ("price", "f8"),  # What its first unit costs.
        ("give", "f8"),  # Units for each unit of pay above that.
        ("length", "f8"),
        ("pay", "f8"),
        ("rate", "f8"),  # How fast the pay changes along a Newton step.
    ]
)
NEWTON_STEPS = 40
MOST_KINKS = 200  # Passed in one step.
SMOOTHING = 1e-8  # The share of a squared cost that makes the 1-norm's dual differentiable.
DAMPING = 1e-12
SETTLED = 1e-6  # As a share of the first shortfall.


@kernel
def find_multipliers(
    features: np.ndarray,
    matrix: np.ndarray,
    excess: np.ndarray,
    norm: int,
    spare: float,
    multipliers: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Improve `multipliers` in place, as if all values were continuous.

    Args:
        excess: How far the features' cheapest point is past each inequality.
        spare: The search stops early once it is clear that more cost than this has to be added.

    Returns:
        The point that they lead to, and whether that is about the cheapest one to obey them all.
    """
    lengths, shortfall = _lengths(features, matrix), 0.0
    for at, length in enumerate(lengths):
        shortfall = max(shortfall, excess[at] / length)
    moves, point = _moves(features, norm, shortfall), np.empty(len(features))
    residual, direction = np.empty(len(excess)), np.empty(len(excess))
    system = np.empty((2, len(excess), len(excess)))
    for _ in range(NEWTON_STEPS):
        value = _respond(features, moves, matrix, excess, multipliers, point, residual)
        error = 0.0
        for at, left in enumerate(residual):
            error = max(error, (abs(left) if multipliers[at] > 0 else left) / lengths[at])
        if error <= SETTLED * shortfall:
            return point, True
        if not value < spare:
            break
        _curvature(moves, matrix, lengths, system[0])
        _newton_direction(system, residual, multipliers, direction)
        if not _advance(moves, matrix, residual, direction, multipliers):
            break
    return point, False


@kernel
def _lengths(features: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each inequality's length in scaled steps; 1 if nothing in it can move."""
    lengths = np.empty(len(matrix))
    for at in range(len(matrix)):
        total = 0.0
        for column, feature in enumerate(features):
            if feature.low < feature.high:
                total += (matrix[at, column] / feature.weight) ** 2
        lengths[at] = math.sqrt(total) if total > 0 else 1.0
    return lengths


@kernel
def _moves(features: np.ndarray, norm: int, shortfall: float) -> np.ndarray:
    moves, count = np.empty(2 * len(features), MOVE), 0
    for column, feature in enumerate(features):
        for sign, end in ((1.0, feature.high), (-1.0, feature.low)):
            if end != feature.point:
                weight, move = feature.weight * (1.0 if sign > 0 else feature.down), moves[count]
                gone = max(sign * (feature.point - feature.origin), 0.0)
                move.column, move.sign, move.length = column, sign, abs(end - feature.point)
                move.price = 2 * weight**2 * gone if norm == 2 else weight
                move.give = (0.5 if norm == 2 else shortfall / SMOOTHING) / weight**2
                count += 1
    return moves[:count]


@inner
def _paid(move: Element, matrix: np.ndarray, multipliers: np.ndarray) -> float:
    total = 0.0
    for at in range(len(matrix)):
        total -= multipliers[at] * matrix[at, move.column]
    return total * move.sign


@inner
def _respond(
    features: np.ndarray,
    moves: np.ndarray,
    matrix: np.ndarray,
    excess: np.ndarray,
    multipliers: np.ndarray,
    point: np.ndarray,
    residual: np.ndarray,
) -> float:
    """Set the most profitable `point` and its `residual`, and return the dual's value."""
    value = 0.0
    for column in range(len(features)):
        point[column] = features[column].point
    for at in range(len(excess)):
        residual[at], value = excess[at], value + multipliers[at] * excess[at]
    for move in moves:
        move.pay = _paid(move, matrix, multipliers)
        if move.pay > move.price:
            size = min((move.pay - move.price) * move.give, move.length)
            feature = features[move.column]
            moved = feature.point + move.sign * size
            point[move.column] = min(max(moved, feature.low), feature.high)
            value -= size * (move.pay - move.price - size / (2 * move.give))
            for at in range(len(excess)):
                residual[at] += matrix[at, move.column] * move.sign * size
    return value


@inner
def _curvature(
    moves: np.ndarray, matrix: np.ndarray, lengths: np.ndarray, curvature: np.ndarray
) -> None:
    """The dual's second derivatives, which come from the moves that are under way."""
    count, largest = len(matrix), 0.0
    for first in range(count):
        for second in range(count):
            curvature[first, second] = 0.0
    for move in moves:
        if 0 <= (move.pay - move.price) * move.give < move.length:
            for first in range(count):
                slope = move.give * matrix[first, move.column]
                for second in range(count if slope else 0):
                    curvature[first, second] += slope * matrix[second, move.column]
    for at in range(count):
        largest = max(largest, curvature[at, at] / lengths[at] ** 2)
    for at in range(count):
        curvature[at, at] += (DAMPING * largest if largest else 1.0) * lengths[at] ** 2


@kernel
def _newton_direction(
    system: np.ndarray, residual: np.ndarray, multipliers: np.ndarray, direction: np.ndarray
) -> None:
    """Solve with the curvature `system[0]`, leaving out zero multipliers that would fall."""
    active = np.empty(len(residual), np.int64)
    solution, count = np.empty(len(residual)), 0
    for at in range(len(residual)):
        if multipliers[at] > 0 or residual[at] > 0:
            active[count], count = at, count + 1
    while True:
        for first in range(count):
            solution[first] = residual[active[first]]
            for second in range(count):
                system[1, first, second] = system[0, active[first], active[second]]
        _eliminate(system[1], solution, count)
        falling = -1
        for place in range(count):
            if multipliers[active[place]] == 0 and solution[place] < 0:
                falling = place
        if falling < 0:
            break
        active[falling], count = active[count - 1], count - 1
    for at in range(len(residual)):
        direction[at] = 0.0
    for place in range(count):
        direction[active[place]] = solution[place]


@inner
def _eliminate(system: np.ndarray, solution: np.ndarray, count: int) -> None:
    """Solve a positive definite system in place. LAPACK takes longer to call than this to run."""
    for pivot in range(count):
        for other in range(count):
            if other != pivot:
                factor = system[other, pivot] / system[pivot, pivot]
                solution[other] -= factor * solution[pivot]
                for column in range(pivot, count):
                    system[other, column] -= factor * system[pivot, column]
    for pivot in range(count):
        solution[pivot] /= system[pivot, pivot]


@inner
def _advance(
    moves: np.ndarray,
    matrix: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    multipliers: np.ndarray,
) -> bool:
    """Follow `direction` while the dual rises; False if it never does, or never stops."""
    slope, longest = 0.0, math.inf
    for at in range(len(direction)):
        slope += direction[at] * residual[at]
        if direction[at] < 0:
            longest = min(longest, -multipliers[at] / direction[at])
    for move in moves:
        move.rate = _paid(move, matrix, direction)
    stride = _best_stride(moves, slope, longest) if slope > 0 else 0.0
    for at in range(len(direction) if stride > 0 else 0):
        if stride == math.inf:  # This sum of the inequalities excludes the whole box.
            multipliers[at] = direction[at]
        elif direction[at] < 0 and stride >= -multipliers[at] / direction[at]:
            multipliers[at] = 0.0
        else:
            multipliers[at] = max(multipliers[at] + stride * direction[at], 0.0)
    return 0 < stride < math.inf


@inner
def _best_stride(moves: np.ndarray, slope: float, longest: float) -> float:
    """Where the dual, rising by `slope` at first, stops rising. Each move under way bends it."""
    stride = 0.0
    for _ in range(MOST_KINKS):
        bend, kink = 0.0, longest
        for move in moves:
            if move.rate != 0:
                start = (move.price - move.pay) / move.rate
                end = start + move.length / (move.give * move.rate)
                enters, leaves = min(start, end), max(start, end)
                if stride < enters:
                    kink = min(kink, enters)
                elif stride < leaves:
                    bend, kink = bend + move.give * move.rate**2, min(kink, leaves)
        if bend > 0 and slope <= bend * (kink - stride):
            return stride + slope / bend
        if kink == longest:
            return longest
        slope, stride = slope - bend * (kink - stride), kink
    return stride
