"""The fewest removals from a linear model's input, also when that is scaled to length 1 afterwards.

With scaling, a contrast is `sum / length + offset`, and has the sign of `sum + offset * length`.
Over the lengths that k removals can leave, a straight line bounds the length, and under that bound
each unit has a fixed gain. Sets are tried in order of gain, as long as they could reach the goal.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...compiled import inner, kernel
from ...models.estimator.links import SOFTMAX_DOWN
from ...problem.tolerances import SCORE_SAFETY, SOLVER_ERROR
from ..forest.kernel.scoring import DOUBTFUL, MET, standing

NONE_WILL_DO, FOUND, UNDECIDED = range(3)


class Contributions(NamedTuple):
    """One row under one condition.

    Attributes:
        parts: (contrasts, units) what each removable unit adds to each sum.
        fixed_sums, offsets: (contrasts,) what the other units add, and the constants.
        masses, fixed_mass: The same for the mass, whose `power`-th root is the length.
        power: 2 or 1, or 0 if rows are not scaled.
    """

    parts: np.ndarray
    fixed_sums: np.ndarray
    offsets: np.ndarray
    masses: np.ndarray
    fixed_mass: float
    power: int


@inner
def _length(terms: Contributions, mass: float) -> float:
    return 1.0 if terms.power == 0 else max(mass, 0.0) ** (1 / terms.power)


@kernel
def _gains(terms: Contributions, size: int, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's gain for each contrast, and the least total gain that the contrast needs."""
    ordered, mass = np.sort(terms.masses), terms.fixed_mass + terms.masses.sum()
    # A little wider than the true range, which keeps the line's slope finite.
    low = max(mass * (1 - SOLVER_ERROR) - ordered[-size:].sum(), 0.0)
    high = mass * (1 + 1e-6) - ordered[:size].sum()
    gains, needed = -terms.parts, np.empty(len(terms.offsets))
    for contrast in range(len(needed)):
        offset = terms.offsets[contrast] + slack[contrast]
        at, slope = low, 1.0 if terms.power == 1 else 0.0
        if terms.power == 2 and high > 0:
            # A square root lies below its tangents, and above its chords.
            at = (low + high) / 2 if offset > 0 else low
            slope = 1 / (math.sqrt(at) + math.sqrt(at if offset > 0 else high))
        for unit in range(len(terms.masses)):
            gains[contrast, unit] -= offset * slope * terms.masses[unit]
        length = _length(terms, at) + slope * (mass - at)
        total = terms.fixed_sums[contrast] + terms.parts[contrast].sum()
        rounding = SCORE_SAFETY * (np.abs(terms.parts[contrast]).sum() + abs(offset))
        needed[contrast] = -(total + offset * length) - rounding
    return gains, needed


@kernel
def _reach(gains: np.ndarray, size: int) -> np.ndarray:
    """[contrast, place, count]: the most that `count` units from `place` on can gain."""
    reach = np.full((gains.shape[0], gains.shape[1] + 1, size + 1), -np.inf)
    for contrast in range(gains.shape[0]):
        table = reach[contrast]
        table[-1, 0] = 0.0
        for place in range(gains.shape[1] - 1, -1, -1):
            table[place, 0] = 0.0
            for count in range(1, size + 1):
                taken = gains[contrast, place] + table[place + 1, count - 1]
                table[place, count] = max(table[place + 1, count], taken)
    return reach


@kernel
def _judge(
    terms: Contributions, removed: np.ndarray, contrasts: np.ndarray, mode: int, noise: float
) -> int:
    # What stays is summed afresh: subtracting would lose a small remainder in rounding.
    kept = np.ones(len(terms.masses))
    kept[removed] = 0
    length = _length(terms, terms.fixed_mass + (terms.masses * kept).sum())
    for place, contrast in enumerate(contrasts):
        total = terms.fixed_sums[place] + (terms.parts[place] * kept).sum()
        contrast.value = terms.offsets[place] + (total / length if length else 0.0)
    return standing(contrasts, mode, noise)


@kernel
def search_size(
    terms: Contributions,
    contrasts: np.ndarray,
    mode: int,
    noise: float,
    removed: np.ndarray,
    work: int,
) -> tuple[int, int]:
    """Fill `removed` with that many units that meet the goal. Returns the outcome and work left."""
    size, count = len(removed), len(contrasts)
    # Every contrast must reach zero, except to lower a softmax: one rival's share may then do.
    any_will_do = mode == SOFTMAX_DOWN
    slack = np.full(count, 2 * noise + (math.log(count) if any_will_do else 0.0))
    gains, needed = _gains(terms, size, slack)
    order = np.argsort(
        -gains[needed.argmin() if any_will_do else needed.argmax()], kind="mergesort"
    )
    gains = gains[:, order]
    reach, places = _reach(gains, size), np.full(size, -1)
    short = np.empty((size + 1, count))  # What is still needed after each choice.
    short[0] = needed
    depth, outcome, work = 0, NONE_WILL_DO, work - reach.size // 8
    while depth >= 0:
        place = places[depth] = places[depth] + 1
        work -= count
        if work < 0:
            return UNDECIDED, 0
        open_contrasts = 0
        for contrast in range(count):
            open_contrasts += reach[contrast, place, size - depth] >= short[depth, contrast]
        if open_contrasts < (1 if any_will_do else count):
            depth -= 1
            continue
        removed[depth] = order[place]
        if depth + 1 < size:
            for contrast in range(count):
                short[depth + 1, contrast] = short[depth, contrast] - gains[contrast, place]
            depth += 1
            places[depth] = place
            continue
        verdict = _judge(terms, removed, contrasts, mode, noise)
        work -= gains.size // 8
        if verdict == MET:
            return FOUND, work
        outcome = UNDECIDED if verdict == DOUBTFUL else outcome
    return outcome, work
