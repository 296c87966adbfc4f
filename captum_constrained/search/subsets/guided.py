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
# On a costly model, this many units are taken from one gradient's ranking, each unconfirmed.
TRUSTED = 3
MOST_ENUMERATED = 8


def guided(
    scored: ScoredSets, gains: Callable[[Removed], np.ndarray], is_costly: bool
) -> Proposals:
    """`gains` estimates, once some units are gone, what removing each other one adds.

    If a pass `is_costly`, there is no shortlist: the set grows down the ranking until it is enough.
    """
    removed, longest = NOTHING, min(OVERSHOOT * scored.most, len(scored.units))
    while not scored.met and len(removed) < longest and scored.left > 1 + 2 * len(removed):
        scored.spend(1)
        ranked = sorted(set(scored.units) - removed, key=(-gains(removed)).__getitem__)
        if len(removed) >= CAREFUL:
            larger = [removed.union(ranked[: len(removed) // 3 + 1])]
        elif is_costly:
            for unit in ranked[:TRUSTED]:
                if not scored.met:
                    removed |= {unit}
                    yield from scored.score([removed])
            continue
        else:
            larger = [removed | {unit} for unit in ranked[:SHORTLIST]]
        yield from scored.score(larger)
        removed = scored.best(filter(scored.margins.__contains__, larger)) or removed
    if (hit := scored.best(scored.met)) is not None:
        yield from put_back(scored, hit, at_once=False)
    yield from enumerate_smaller(scored, MOST_ENUMERATED)
