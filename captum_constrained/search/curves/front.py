"""The ways to move several curved columns that no other way beats in both cost and gain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .cells import CHEAPEST, Cells

MOST_SORTED = 50_000  # More candidates than this are first pooled by cost.
POOLS = 1000


class Front(NamedTuple):
    """Arrays with an entry for each way. An entry may stand for others that are much like it.

    Attributes:
        floor, ceiling: None of those costs less, or gains more.
        changed: How many columns they change, or zero if that is not counted.
        cost, gain, values: One of them, with its (entries, columns) values.
    """

    floor: np.ndarray
    ceiling: np.ndarray
    changed: np.ndarray
    cost: np.ndarray
    gain: np.ndarray
    values: np.ndarray

    def take(self, entries: np.ndarray) -> Front:
        return Front(*(part[entries] for part in self))

    def sure(self) -> Front:
        """The front in which each entry stands only for itself."""
        own = self._replace(floor=self.cost, ceiling=self.gain)
        return own.take(_unbeaten(*own[:3]))


def front_of(
    cells: Sequence[Cells], origins: np.ndarray, sign: float, most: int | None, limit: float
) -> Front:
    """Sorted by `changed`, and then by floor and ceiling at once.

    Args:
        sign: The gain for each unit of the model's output.
        most: How many columns may change, if that is limited.
    """
    zero = np.zeros(1)
    front = Front(zero, zero, np.zeros(1, int), zero, zero, np.zeros((1, 0)))
    for each, origin in zip(cells, origins, strict=True):
        changed = (each.values[CHEAPEST] != origin) * int(most is not None)
        ceiling = np.maximum(sign * each.least, sign * each.most)
        best = (sign * each.amounts).argmax(0), np.arange(len(ceiling))
        gain, floor = sign * each.amounts[best], each.costs[CHEAPEST]
        own = Front(floor, ceiling, changed, each.costs[best], gain, each.values[best])
        front = _merged(front, own.take(_unbeaten(*own[:3])), most or 0, limit)
    return front


def _merged(front: Front, own: Front, most: int, limit: float) -> Front:
    floor, ceiling, changed = (
        np.add.outer(a, b).ravel() for a, b in zip(front[:3], own, strict=False)
    )
    pairs = np.flatnonzero((floor < limit) & (changed <= most))
    if len(pairs) > MOST_SORTED:
        chosen, floors = _pooled(floor[pairs], ceiling[pairs], changed[pairs], limit)
        pairs = pairs[chosen]
        floor[pairs] = floors
    pairs = pairs[_unbeaten(floor[pairs], ceiling[pairs], changed[pairs])]
    old, new = np.divmod(pairs, max(len(own.floor), 1))
    return Front(
        *(floor[pairs], ceiling[pairs], changed[pairs]),
        front.cost[old] + own.cost[new],
        front.gain[old] + own.gain[new],
        np.c_[front.values[old], own.values[new]],
    )


def _unbeaten(floor: np.ndarray, ceiling: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """The entries that gain more than all cheaper ones that change as many columns, in order."""
    order, kept = np.lexsort((-ceiling, floor)), [np.zeros(0, int)]
    for count in np.unique(changed):
        alike = order[changed[order] == count]
        best = np.maximum.accumulate(ceiling[alike])
        kept.append(alike[np.r_[True, best[1:] > best[:-1]]])
    return np.concatenate(kept)


def _pooled(
    floor: np.ndarray, ceiling: np.ndarray, changed: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """In each narrow band of cost, an entry with the highest ceiling; and the lowest floor."""
    # Until an answer gives a limit, it could cost anything, so the bands widen with the cost.
    places = floor / limit if limit < np.inf else floor / (1 + floor)
    pools = changed * (POOLS + 1) + (places * POOLS).astype(int)
    lowest, highest = np.full((2, pools.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(lowest, pools, floor)
    np.maximum.at(highest, pools, ceiling)
    best = np.flatnonzero(ceiling == highest[pools])
    return best, lowest[pools[best]]
