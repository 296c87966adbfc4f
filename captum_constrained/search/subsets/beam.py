"""The default black-box search: the greedy path, then its neighbours, then a proof if cheap."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, combinations

import numpy as np

from ...inputs.removal.units import NOTHING, Removed
from .greedy import put_back
from .scored_sets import Proposals, ScoredSets
from .sieve import sieve

WIDTH = 2
SHORTLIST = 8
# How much of the way to the goal the best set must have come for the greedy path to be followed
# (FAINT_HOPE), and for that path's neighbours to be tried (HOPE).
FAINT_HOPE, HOPE = 0.55, 0.75
MOST_ENUMERATED = 64
# From this size on, sets grow by several units a step, and their neighbours are not searched.
LARGE = 8


def beam(scored: ScoredSets, start: Removed, occurrences: np.ndarray) -> Proposals:
    yield from sieve(scored, occurrences)
    yield from Beam(scored, start).search()


class Beam:
    """Searches one row.

    Args:
        start: A set that is thought to meet the goal, or to come close.
    """

    def __init__(self, scored: ScoredSets, start: Removed = NOTHING) -> None:
        self._trials, self._start = scored, start
        self._gains = dict.fromkeys(scored.moves, -math.inf)  # The most that each was seen to add.
        self._extended: dict[Removed, int] = {}
        self._best: Removed | None = None

    def search(self) -> Proposals:
        scored = self._trials
        yield from self._extend([NOTHING], len(scored.moves), [self._start])
        yield from self._leap()
        if scored.most > LARGE or self._has_come(FAINT_HOPE, math.inf):
            yield from self._descend()
        if self._has_come(HOPE, self._size):
            yield from self._widen()
        yield from enumerate_smaller(scored, MOST_ENUMERATED)

    @property
    def _size(self) -> int:
        """The largest set that would be an improvement."""
        most = self._trials.most
        return most if self._best is None else min(most, len(self._best) - 1)

    def _has_come(self, share: float, size: float) -> bool:
        margins = self._trials.margins
        closest = max(margin for each, margin in margins.items() if len(each) <= size)
        return self._size >= 2 and closest >= (1 - share) * margins[NOTHING]

    def _ranked(self) -> list[Removed]:
        return sorted(self._gains, key=self._gains.__getitem__, reverse=True)

    def _extend(
        self, bases: Iterable[Removed], count: int, others: Sequence[Removed] = ()
    ) -> Proposals:
        """Score each base with each of the `count` most promising moves, and the `others` too."""
        scored, gains, ranked, pairs = self._trials, self._gains, self._ranked(), []
        for base in bases:
            if self._extended.get(base, 0) < count:
                self._extended[base] = count
                moves = [move for move in ranked[: count + len(base)] if not move <= base][:count]
                pairs += [(base, move, base | move) for move in moves]
        spare = 3 * max((len(base) for base, _, _ in pairs), default=0)  # For putting back.
        pairs = pairs[: max(0, scored.left - spare)]
        yield from scored.score([*others, *(larger for _, _, larger in pairs)])
        margins = scored.margins
        for base, move, larger in pairs:
            if larger in margins and base in margins:
                gains[move] = max(gains[move], (margins[larger] - margins[base]) / len(move))
        hit = scored.best(scored.met)
        if hit is not None and len(hit) <= (math.inf if self._best is None else self._size):
            self._best = yield from put_back(scored, hit)

    def _leap(self) -> Proposals:
        """Try the best few moves together, then also all that did nothing alone but may add up."""
        if self._size >= 2:
            helpful = [move for move in self._ranked() if self._gains[move] > 0][: self._size]
            leaps = list(accumulate(helpful[:LARGE], frozenset.union, initial=NOTHING))
            idle = leaps[-1].union(*(move for move, gain in self._gains.items() if gain == 0))
            yield from self._extend((), 0, leaps)
            if self._best is None:
                yield from self._extend((), 0, [idle])

    def _descend(self) -> Proposals:
        """The greedy path. On a plateau or past the limit, its strides grow."""
        scored, removed, stride = self._trials, NOTHING, 1
        while self._best is None or len(removed) < self._size:
            # Only the moves that have looked best are tried, unless none of those helps.
            for count in (SHORTLIST * stride, len(scored.moves)):
                yield from self._extend([removed], count, [removed])
                gains = self._gains_at(removed)
                if max(gains.values(), default=0) > 0 or self._best is not None:
                    break
            useful = sorted((move for move in gains if gains[move] >= 0), key=lambda m: -gains[m])
            if not useful:
                return
            if gains[useful[0]] == 0 and self._best is None:
                removed = removed.union(*useful)
                continue
            if len(removed) >= min(scored.most, LARGE):
                if len(removed) >= scored.most and not self._has_come(HOPE, scored.most):
                    return
                stride = 1 + len(removed) // 4
            if self._best is None and len(removed) >= 2 * scored.most:
                return
            removed = removed.union(*useful[:stride])

    def _gains_at(self, base: Removed) -> dict[Removed, float]:
        """What each move that has been tried on `base` adds for each unit."""
        margins = self._trials.margins
        return {
            move: (margins[larger] - margins[base]) / (len(larger) - len(base))
            for move in (self._trials.moves if base in margins else ())
            if (larger := base | move) in margins and len(larger) > len(base)
        }

    def _widen(self) -> Proposals:
        """Extend the best sets of each size, and swap their members, until none is new."""
        scored, margins, spent = self._trials, self._trials.margins, -1
        while 2 <= self._size <= LARGE and scored.spent > spent:
            spent, by_size = scored.spent, defaultdict(list)
            for each in margins:
                by_size[len(each)].append(each)
            top = {
                k: heapq.nlargest(WIDTH, sets, margins.__getitem__) for k, sets in by_size.items()
            }
            leaders = [each for k in (self._size, self._size + 1) for each in top.get(k, ())]
            swaps = [each - {unit} for each in leaders for unit in sorted(each)]
            near = [each for k in range(1, self._size) for each in top.get(k, ())]
            near += [each for each in swaps if len(each) < self._size]
            yield from self._extend(near, SHORTLIST, swaps)
            if scored.spent == spent:
                yield from self._extend(top.get(self._size - 1, [])[:1], len(scored.moves))


def enumerate_smaller(scored: ScoredSets, most: int) -> Proposals:
    """Try every set of each size in turn, while there are at most `most` of that size."""
    for size in range(1, scored.most + 1):
        count = math.comb(len(scored.units), size)
        if count > most or any(len(each) <= size for each in scored.met):
            return
        yield from scored.score(map(frozenset, combinations(scored.units, size)))
