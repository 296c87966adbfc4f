"""The default black-box search: the greedy path, then its neighbours, then a proof if cheap."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Generator, Iterable
from itertools import combinations

from .greedy import put_back
from .trials import Search, Trials
from .units import NOTHING, Removed

WIDTH = 2
SHORTLIST = 8
# A row is searched further only if its best attempt has come this much of the way to the goal.
HOPE = 0.6
MOST_ENUMERATED = 64
# From this size on, sets grow by several units a step, and their neighbours are not searched.
LARGE = 8


class Beam:
    """Searches one row.

    Args:
        start: A set that is thought to meet the goal, or to come close.
    """

    def __init__(self, trials: Trials, start: Removed = NOTHING) -> None:
        self._trials, self._start = trials, start
        self._gains = dict.fromkeys(trials.moves, -math.inf)  # The most that each was seen to add.
        self._extended: dict[Removed, float] = {}
        self._best: Removed | None = None

    def search(self) -> Search:
        trials = self._trials
        yield from trials.score([self._start])
        yield from self._take_hits()
        yield from self._descend()
        if self._is_hopeful():
            yield from self._widen()
        yield from enumerate_smaller(trials, MOST_ENUMERATED)

    @property
    def _size(self) -> int:
        """The largest set that would be an improvement."""
        most = self._trials.most
        return most if self._best is None else min(most, len(self._best) - 1)

    def _extend(self, bases: Iterable[Removed], count: float) -> Search:
        """Score each base with each of the `count` most promising moves."""
        trials, gains, pairs = self._trials, self._gains, []
        ranked = sorted(gains, key=gains.__getitem__, reverse=True)
        for base in bases:
            if self._extended.get(base, 0) < count:
                self._extended[base] = count
                moves = [move for move in ranked if not move <= base][
                    : int(min(count, len(ranked)))
                ]
                pairs += [(base, move, base | move) for move in moves]
        spare = 3 * max((len(base) for base, _, _ in pairs), default=0)
        yield from trials.score(larger for _, _, larger in pairs[: max(0, trials.left - spare)])
        margins = trials.margins
        for base, move, larger in pairs:
            if larger in margins and base in margins:
                gains[move] = max(gains[move], (margins[larger] - margins[base]) / len(move))

    def _take_hits(self) -> Search:
        hit = self._trials.best(self._trials.met)
        if hit is not None and (self._best is None or len(hit) < len(self._best)):
            self._best = yield from put_back(self._trials, hit)

    def _descend(self) -> Search:
        """The greedy path. On a plateau or past the limit, its strides double."""
        trials, margins, removed, stride = self._trials, self._trials.margins, NOTHING, 1
        while self._best is None or len(removed) < self._size:
            # Later steps try only the moves that have looked best, unless none of those helps.
            for count in (SHORTLIST, math.inf) if removed else (math.inf,):
                yield from self._extend([removed], count)
                gains = self._gains_at(removed)
                if max(gains.values(), default=0) > 0:
                    break
            yield from self._take_hits()
            useful = sorted(
                (m for m in gains if gains[m] >= 0), key=gains.__getitem__, reverse=True
            )
            if not useful or (self._best is not None and len(removed) + 1 >= self._size):
                return
            is_flat = gains[useful[0]] == 0
            if len(removed) >= min(trials.most, LARGE) or is_flat:
                if self._best is not None or not (is_flat or self._is_hopeful()):
                    return
                stride *= 2
            removed = removed.union(*(useful if is_flat else useful[:stride]))
            yield from trials.score([removed])
            yield from self._take_hits()
            if removed not in margins:
                return

    def _gains_at(self, base: Removed) -> dict[Removed, float]:
        """What each move that has been tried on `base` adds for each unit."""
        margins = self._trials.margins
        return {
            move: (margins[larger] - margins[base]) / (len(larger) - len(base))
            for move in self._trials.moves
            if (larger := base | move) in margins and len(larger) > len(base)
        }

    def _is_hopeful(self) -> bool:
        margins, size = self._trials.margins, self._size
        if size < 2:
            return False
        closest = max(margin for each, margin in margins.items() if len(each) <= size)
        return closest >= (1 - HOPE) * margins[NOTHING] or size > LARGE

    def _widen(self) -> Search:
        """Extend the best sets of each size, and swap their members, until none is new."""
        trials, margins = self._trials, self._trials.margins
        while 2 <= self._size <= LARGE and trials.left:
            left, by_size = trials.left, defaultdict(list)
            for each in margins:
                by_size[len(each)].append(each)
            top = {
                k: heapq.nlargest(WIDTH, sets, margins.__getitem__) for k, sets in by_size.items()
            }
            leaders = [each for k in (self._size, self._size + 1) for each in top.get(k, ())]
            swaps = [each - {unit} for each in leaders for unit in sorted(each)]
            yield from trials.score(swaps)
            near = [each for k in range(1, self._size) for each in top.get(k, ())]
            yield from self._extend([*near, *(s for s in swaps if len(s) < self._size)], SHORTLIST)
            if trials.left == left:
                yield from self._extend(top.get(self._size - 1, ()), math.inf)
            yield from self._take_hits()
            if trials.left == left:
                return


def enumerate_smaller(trials: Trials, most: int) -> Generator[list[Removed], None, None]:
    """Try every set of each size in turn, while there are at most `most` of that size."""
    for size in range(1, trials.most + 1):
        count = math.comb(len(trials.units), size)
        if count > most or any(len(each) <= size for each in trials.met):
            return
        yield from trials.score(map(frozenset, combinations(trials.units, size)))
