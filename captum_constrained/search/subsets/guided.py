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
CLEAR_GAIN = 1.0  # In log-odds.
MOST_ENUMERATED = 8


def guided(
    scored: ScoredSets, gains: Callable[[Removed], np.ndarray], is_costly: bool
) -> Proposals:
    """`gains` estimates, once some units are gone, what removing each other one adds.

    If a pass `is_costly`, the shortlist is scored one set at a time, until one clearly helps.
    """
    removed, longest = NOTHING, min(OVERSHOOT * scored.most, len(scored.units))
    while not scored.met and len(removed) < longest and scored.left > 1 + 2 * len(removed):
        scored.spend(1)
        ranked = sorted(set(scored.units) - removed, key=(-gains(removed)).__getitem__)
        if len(removed) < CAREFUL:
            larger = [removed | {unit} for unit in ranked[:SHORTLIST]]
        else:
            larger = [removed.union(ranked[: len(removed) // 3 + 1])]
        for sets in [[each] for each in larger] if is_costly else [larger]:
            yield from scored.score(sets)
            if (
                scored.met
                or scored.margins.get(sets[0], -np.inf) > scored.margins[removed] + CLEAR_GAIN
            ):
                break
        removed = scored.best(filter(scored.margins.__contains__, larger)) or removed
    if (hit := scored.best(scored.met)) is not None:
        yield from put_back(scored, hit, at_once=False)
    yield from enumerate_smaller(scored, MOST_ENUMERATED)
