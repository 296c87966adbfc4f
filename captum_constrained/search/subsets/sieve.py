"""Shortlisting by groups, for a row with more units than its budget could score one at a time."""

from __future__ import annotations

import heapq
import math
from collections.abc import Generator

import numpy as np

from ...inputs.removal.units import NOTHING, Removed
from .scored_sets import Proposals, ScoredSets

FEWEST_SIEVED = 64
MOST_GROUPS, MOST_KEPT = 64, 64

Sifting = Generator[list[Removed], None, list[int]]


def sieve(scored: ScoredSets, occurrences: np.ndarray) -> Proposals:
    """Leave in `scored.moves` only the units that look best, if not all can be tried."""
    if len(scored.units) <= max(FEWEST_SIEVED, scored.left // 2):
        return
    # Groups take equal shares of the text, so that the most frequent words stand alone.
    units = np.array(sorted(scored.units, key=lambda unit: -occurrences[unit]))
    shares = occurrences[units].cumsum() / occurrences[units].sum()
    cuts = np.linspace(0, 1, 1 + min(MOST_GROUPS, scored.left // 5))[1:-1]
    parts = np.split(units, np.searchsorted(shares, cuts) + 1)
    groups = [part.tolist() for part in parts if len(part)]
    reserve = scored.left // 4
    yield from scored.score(map(frozenset, groups))
    if any(_gain(scored, group) > 0 for group in groups):
        kept = yield from _halve(scored, groups, reserve)
    else:
        kept = yield from _needed_together(scored, units.tolist())
    # A large set that meets the goal would use up the budget on putting its members back.
    for group in list(scored.margins):
        _forget(scored, group)
    singles = [frozenset((unit,)) for unit in kept]
    words = (move for move in scored.moves if 1 < len(move) <= scored.most)
    scored.moves = singles + [move for move in words if not move.isdisjoint(kept)]


def _gain(scored: ScoredSets, group: list[int]) -> float:
    start = scored.margins[NOTHING]
    return scored.margins.get(frozenset(group), start) - start


def _halve(scored: ScoredSets, groups: list[list[int]], reserve: int) -> Sifting:
    """Split the most promising group until single units remain, and return the best of those."""
    waiting: list[tuple[float, float, list[int]]] = []
    gains: dict[int, float] = {}

    def add(group: list[int], gain: float) -> None:
        if len(group) == 1:
            gains[group[0]] = gain
        elif gain > 0:  # Many slight effects add up to about the square root of their number.
            heapq.heappush(waiting, (-gain / math.sqrt(len(group)), gain, group))

    for group in groups:
        add(group, _gain(scored, group))
    while waiting and scored.left > reserve and not any(len(each) == 1 for each in scored.met):
        _, gain, group = heapq.heappop(waiting)
        first, second = group[: len(group) // 2], group[len(group) // 2 :]
        yield from scored.score([frozenset(first)])
        add(first, _gain(scored, first))
        add(second, gain - _gain(scored, first))
    helpful = sorted((unit for unit in gains if gains[unit] > 0), key=lambda unit: -gains[unit])
    return helpful[: min(MOST_KEPT, 1 + scored.left // 3)]


def _needed_together(scored: ScoredSets, pool: list[int]) -> Sifting:
    """On a plateau, bisect for the shortest prefix that meets the goal: its last unit is needed."""
    needed: list[int] = []
    if not (yield from _is_enough(scored, pool)):
        return needed
    while len(needed) < scored.most and pool:
        short, enough = 0, len(pool)
        while enough - short > 1:
            middle = (short + enough) // 2
            if scored.left == 0:
                return needed
            is_enough = yield from _is_enough(scored, needed + pool[:middle])
            short, enough = (short, middle) if is_enough else (middle, enough)
        needed, pool = [*needed, pool[enough - 1]], pool[: enough - 1]
        if (yield from _is_enough(scored, needed)):
            break
    return needed


def _is_enough(scored: ScoredSets, units: list[int]) -> Generator[list[Removed], None, bool]:
    """Whether these meet the goal. A group is not kept, as it may hold most of a long text."""
    removed = frozenset(units)
    yield from scored.score([removed])
    is_met = removed in scored.met
    _forget(scored, removed)
    return is_met


def _forget(scored: ScoredSets, removed: Removed) -> None:
    if len(removed) > 1:
        scored.margins.pop(removed, None)
        scored.met.discard(removed)
