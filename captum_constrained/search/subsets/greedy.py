"""Rivelo's algorithm: remove what helps most, cross plateaus, then put back what is not needed."""

from __future__ import annotations

import random
from collections.abc import Generator

from ...inputs.removal.units import NOTHING, Removed
from .scored_sets import Proposals, ScoredSets


def greedy(scored: ScoredSets, seed: int, compact: bool) -> Proposals:
    choose, removed = random.Random(seed), NOTHING
    while removed not in scored.met:
        larger = [removed | {unit} for unit in scored.units if unit not in removed]
        # Some of the budget is held back for the compaction.
        yield from scored.score(larger[: max(0, scored.left - 3 * len(removed))])
        margins = {each: scored.margins[each] for each in larger if each in scored.margins}
        top = max(margins.values(), default=None)
        hits = [each for each in margins if each in scored.met]
        if top is None or (top < scored.margins[removed] and not hits):
            return
        tied = [each for each, margin in margins.items() if margin == top]
        on_plateau = top == scored.margins[removed]
        removed = scored.best(hits) or (choose.choice(tied) if on_plateau else tied[0])
    if compact:
        yield from put_back(scored, removed)


def put_back(
    scored: ScoredSets, removed: Removed, at_once: bool = True
) -> Generator[list[Removed], None, Removed]:
    """Shrink a set that meets the goal until it needs every member.

    Trying all members `at_once` takes fewer calls of the model; one by one, fewer rows.
    """
    while True:
        start = removed
        if at_once:
            removed = yield from _put_back_several(scored, removed)
        for unit in () if at_once else sorted(removed):
            yield from scored.score([removed - {unit}])
            removed = removed - {unit} if removed - {unit} in scored.met else removed
        if removed == start:
            return removed


def _put_back_several(
    scored: ScoredSets, removed: Removed
) -> Generator[list[Removed], None, Removed]:
    """Put back as many members as can go, starting with those that matter least."""
    without = {unit: removed - {unit} for unit in sorted(removed)}
    yield from scored.score(without.values())
    spare = [unit for unit, smaller in without.items() if smaller in scored.met]
    spare.sort(key=lambda unit: -scored.margins[without[unit]])
    smaller = [removed.difference(spare[:count]) for count in range(len(spare) + 1)]
    yield from scored.score(smaller)
    return next(each for each in reversed(smaller) if each in scored.met)
