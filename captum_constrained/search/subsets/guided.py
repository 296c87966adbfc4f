"""The search for costly models: gradients make a shortlist, and only that is scored."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...inputs.removal.units import NOTHING, Removed
from .beam import enumerate_smaller
from .greedy import put_back
from .scored_sets import Proposals, ScoredSets

SHORTLIST = 4
# Up to this size, units are confirmed one at a time. After it, sets grow by a third a step.
CAREFUL = 5
OVERSHOOT = 2
MOST_ENUMERATED = 8


def guided(trials: ScoredSets, gains: Callable[[Removed], np.ndarray]) -> Proposals:
    """`gains` estimates, once some units are gone, what removing each other one adds."""
    removed, longest = NOTHING, min(OVERSHOOT * trials.most, len(trials.units))
    while not trials.met and len(removed) < longest and trials.left > 1 + 2 * len(removed):
        trials.spend(1)
        ranked = sorted(set(trials.units) - removed, key=(-gains(removed)).__getitem__)
        if len(removed) < CAREFUL:
            larger = [removed | {unit} for unit in ranked[:SHORTLIST]]
        else:
            larger = [removed.union(ranked[: len(removed) // 3 + 1])]
        yield from trials.score(larger)
        removed = trials.best(filter(trials.margins.__contains__, larger)) or removed
    if (hit := trials.best(trials.met)) is not None:
        yield from put_back(trials, hit, at_once=False)
    yield from enumerate_smaller(trials, MOST_ENUMERATED)
