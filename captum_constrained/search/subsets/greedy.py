"""Rivelo's algorithm: remove what helps most, cross plateaus, then put back what is not needed."""

from __future__ import annotations

import random
from collections.abc import Generator

from ...inputs.removal.units import NOTHING, Removed
from .scored_sets import Proposals, ScoredSets


def greedy(trials: ScoredSets, seed: int, compact: bool) -> Proposals:
    choose, removed = random.Random(seed), NOTHING
    while removed not in trials.met:
        larger = [removed | {unit} for unit in trials.units if unit not in removed]
        # Some of the budget is held back for the compaction.
        yield from trials.score(larger[: max(0, trials.left - 3 * len(removed))])
        margins = {each: trials.margins[each] for each in larger if each in trials.margins}
        top = max(margins.values(), default=None)
        hits = [each for each in margins if each in trials.met]
        if top is None or (top < trials.margins[removed] and not hits):
            return
        tied = [each for each, margin in margins.items() if margin == top]
        on_plateau = top == trials.margins[removed]
        removed = trials.best(hits) or (choose.choice(tied) if on_plateau else tied[0])
    if compact:
        yield from put_back(trials, removed)


def put_back(
    trials: ScoredSets, removed: Removed, at_once: bool = True
) -> Generator[list[Removed], None, Removed]:
    """Shrink a set that meets the goal until it needs every member.

    Trying all members `at_once` takes fewer calls of the model; one by one, fewer rows.
    """
    while True:
        start = removed
        if at_once:
            removed = yield from _put_back_several(trials, removed)
        for unit in () if at_once else sorted(removed):
            yield from trials.score([removed - {unit}])
            removed = removed - {unit} if removed - {unit} in trials.met else removed
        if removed == start:
            return removed


def _put_back_several(
    trials: ScoredSets, removed: Removed
) -> Generator[list[Removed], None, Removed]:
    """The members that are missed least go back first."""
    without = {unit: removed - {unit} for unit in sorted(removed)}
    yield from trials.score(without.values())
    spare = [unit for unit, smaller in without.items() if smaller in trials.met]
    spare.sort(key=lambda unit: -trials.margins[without[unit]])
    smaller = [removed.difference(spare[:count]) for count in range(len(spare) + 1)]
    yield from trials.score(smaller)
    return next(each for each in reversed(smaller) if each in trials.met)
