"""The default black-box search: each move alone, a leap to what looks enough, then swaps.

One call of a model often costs as much as many rows, so each round asks all that it can at once.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from ...inputs.removal.units import NOTHING, Removed
from .effects import Effects, Step
from .greedy import put_back
from .scored_sets import Proposals, ScoredSets
from .sieve import sieve

WIDTH, SHORTLIST, RIVALS = 2, 8, 3
# A round of swaps is worth it if the closest set has come some share of the way to the goal. Once
# there is an answer, it must also be short by at most so many times the largest surprise. Each pair
# is for one stage.
FIRST, GAINING, STALLED, SPENT = (0.5, 6.0), (0.65, 3.0), (0.75, 1.5), (math.inf, 0.0)
# While a large set would be the first answer of all, the share may be this much less.
LENIENCE = 0.1
MOST_ENUMERATED = 64
LARGE = 8  # Of larger sets, only the weakest members are swapped.


def beam(scored: ScoredSets, start: Removed, occurrences: np.ndarray) -> Proposals:
    yield from sieve(scored, occurrences)
    yield from Beam(scored).search(start)


class Beam:
    """Searches one row."""

    def __init__(self, scored: ScoredSets) -> None:
        self._scored, self._effects = scored, Effects(scored.margins)

    def search(self, start: Removed) -> Proposals:
        """`start` is thought to meet the goal, or to come close."""
        scored = self._scored
        yield from self._try([(NOTHING, move) for move in scored.moves], [start])
        if self._size >= 2:
            yield from self._leap()
        yield from self._improve()
        if (hit := scored.best(scored.met)) is not None and len(hit) <= scored.most:
            yield from put_back(scored, hit)
        yield from enumerate_smaller(scored, MOST_ENUMERATED)

    @property
    def _size(self) -> int:
        """The largest set that would be an improvement."""
        return min([self._scored.most, *(len(each) - 1 for each in self._scored.met)])

    def _closest(self) -> Removed:
        margins, size = self._scored.margins, self._size
        return max([each for each in margins if len(each) <= size], key=margins.__getitem__)

    def _try(self, steps: Sequence[Step], others: Iterable[Removed]) -> Proposals:
        """Score the `others`, and both ends of each step."""
        spare = 3 * max((len(base) for base, _ in steps), default=0)  # For putting back.
        ends = (end for base, move in steps for end in (base, base | move))
        yield from self._scored.score([*others, *ends], spare)
        self._effects.learn(steps)

    def _leap(self) -> Proposals:
        """Try the best moves together, and with all that did nothing alone but may add up."""
        effects, size = self._effects, self._size
        helpful = effects.helpful()
        last = max(effects.enough(helpful, NOTHING, size) - 1, 0)
        base = NOTHING.union(*helpful[:last])
        rivals = [(base, move) for move in helpful[last : last + 1 + RIVALS]]
        idle = (move for move, gain in effects.latest.items() if gain == 0)
        leaps = effects.leaps(helpful, NOTHING, size)
        yield from self._try(rivals, [*leaps, NOTHING.union(*helpful[:size], *idle)])

    def _improve(self) -> Proposals:
        """Each round shrinks the best answer, and looks beside the closest set that is smaller."""
        scored, effects, stage = self._scored, self._effects, FIRST
        closest = self._closest()
        while True:
            size, margin, spent = self._size, scored.margins[closest], scored.spent
            is_hopeful = self._is_hopeful(closest, *stage)
            steps, leaps = self._shrinking(is_measured=stage != FIRST)
            if is_hopeful:
                if size <= LARGE or not steps:
                    steps += [(closest - move, move) for move in effects.members(closest)]
                steps += self._swaps(closest, is_stalled=stage == STALLED)
                if stage != FIRST:
                    leaps += effects.leaps(effects.helpful(), closest, size)
                    leaps += effects.trades(closest, RIVALS)
            yield from self._try(steps, leaps)
            if scored.spent == spent and not is_hopeful:
                return
            closest = self._closest()
            if self._size < size or scored.margins[closest] > margin:
                stage = GAINING
            else:
                stage = STALLED if stage in (FIRST, GAINING) else SPENT

    def _is_hopeful(self, closest: Removed, share: float, surprises: float) -> bool:
        margins, size = self._scored.margins, self._size
        if size < 2 or share == math.inf:
            return False
        has_answer = size < self._scored.most
        share -= LENIENCE if size > LARGE and not has_answer else 0
        reach = (1 - share) * margins[NOTHING]
        if has_answer and len(closest) == size:  # With room to grow, it needs no surprise.
            reach = max(reach, -surprises * self._effects.surprise)
        return margins[closest] >= reach

    def _shrinking(self, is_measured: bool) -> tuple[list[Step], list[Removed]]:
        """The best answer without each member; and, once they are measured, without the weakest."""
        scored, effects = self._scored, self._effects
        hit = scored.best(scored.met)
        if hit is None or scored.is_compact(hit):
            return [], []
        members = effects.members(hit)
        steps = [(hit - move, move) for move in members]
        if not is_measured:
            return steps, []
        fewer = [hit.difference(*members[-(2**n) :]) for n in range(1, len(hit).bit_length())]
        return steps, effects.leaps(members, hit, len(hit)) + fewer

    def _swaps(self, closest: Removed, is_stalled: bool) -> list[Step]:
        """Promising moves on the best sets that have room for one. If stalled, all moves on one."""
        margins, size, ranked = self._scored.margins, self._size, self._effects.promising()
        bases = [NOTHING.union(*self._effects.members(closest)[: size - 1])]
        if size <= LARGE:
            for length in (size - 1, size - 2):
                sets = (each for each in margins if len(each) == length)
                bases += heapq.nlargest(WIDTH, sets, margins.__getitem__)
            bases += [closest - {unit} for unit in sorted(closest) if is_stalled]
        is_wide = len(closest) < size - 1 or (is_stalled and size <= LARGE)
        steps: list[Step] = []
        for base in dict.fromkeys(bases):
            most = len(ranked) if is_wide and not steps else max(SHORTLIST, size + size // 2)
            moves = [move for move in ranked[: most + len(base)] if not move <= base]
            steps += [(base, move) for move in moves[:most]]
        return steps


def enumerate_smaller(scored: ScoredSets, most: int) -> Proposals:
    """Try every set of each size in turn, while there are at most `most` of that size."""
    for size in range(1, scored.most + 1):
        count = math.comb(len(scored.units), size)
        if count > most or any(len(each) <= size for each in scored.met):
            return
        yield from scored.score(map(frozenset, combinations(scored.units, size)))
