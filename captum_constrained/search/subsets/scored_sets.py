"""What a search has learned about one row, and running many rows' searches in shared batches."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...inputs.removal.units import NOTHING, Removed
from ...problem.budget import clock

# A search yields the sets that it wants scored, and then reads their scores from its `ScoredSets`.
Proposals = Generator[list[Removed], None, None]
# Given searches by position and a set for each: its margin, and whether it meets the goal.
Judge = Callable[[np.ndarray, list[Removed]], tuple[np.ndarray, np.ndarray]]
LEAST_TIMED = 8


@dataclass(frozen=True)
class Finding:
    """What a search proposes for a row. Only the final check decides whether it succeeded.

    Attributes:
        removed: A set that it takes to meet the goal, if `met`; else its best attempt.
        bound: No smaller set meets the goal; inf if no allowed one does.
        too_long: Whether some sets met the goal, but all were over the limit.
        is_final: Whether no further search is due.
    """

    removed: Removed = NOTHING
    met: bool = False
    bound: float = 1
    steps: int = 0
    too_long: bool = False
    is_final: bool = False

    @property
    def is_settled(self) -> bool:
        return self.bound >= (len(self.removed) if self.met else math.inf)


class ScoredSets:
    """The sets that have been scored for one row.

    Attributes:
        moves: The steps that a search can take; `units` are the single ones.
        most: The largest set that counts as an explanation.
        margins: How far past the goal each scored set is.
        met: Those that meet it.
        left: How many more may be scored.
    """

    def __init__(self, moves: list[Removed], most: int | None, margin: float, steps: int) -> None:
        self.moves, self.units = moves, [min(move) for move in moves if len(move) == 1]
        self.most = len(self.units) if most is None else min(most, len(self.units))
        self.margins: dict[Removed, float] = {NOTHING: margin}
        self.met: set[Removed] = set()
        self.left, self.spent = steps, 0

    def spend(self, steps: int) -> None:
        self.left, self.spent = self.left - steps, self.spent + steps

    def score(self, sets: Iterable[Removed], spare: int = 0) -> Proposals:
        """Have those of `sets` scored that are new, as far as the budget less `spare` goes."""
        new = [each for each in dict.fromkeys(sets) if each not in self.margins]
        if new := new[: max(0, self.left - spare)]:
            self.spend(len(new))
            yield new

    def is_compact(self, removed: Removed) -> bool:
        """Whether putting back any one member is known to lose the goal."""
        smaller = (removed - {unit} for unit in removed)
        return all(each in self.margins and each not in self.met for each in smaller)

    def best(self, sets: Iterable[Removed]) -> Removed | None:
        """The smallest of `sets`, and of those the one that goes furthest."""
        return min(sets, key=lambda s: (len(s), -self.margins[s], sorted(s)), default=None)

    def bound(self) -> float:
        """The first size of which some set is not known to fail."""
        failed = Counter(map(len, self.margins.keys() - self.met))
        sizes = range(1, self.most + 1)
        return next((k for k in sizes if failed[k] < math.comb(len(self.units), k)), math.inf)

    def finding(self, compact: bool) -> Finding:
        steps, bound = self.spent, self.bound()
        best = self.best(filter(self.is_compact, self.met) if compact else self.met)
        if best is not None and len(best) <= self.most:
            return Finding(best, True, bound, steps)
        short = (s for s in self.margins if len(s) <= self.most and s not in self.met)
        closest = max(short, key=self.margins.__getitem__) if bound < math.inf else NOTHING
        return Finding(closest, False, bound, steps, best is not None)


def run_together(
    searches: Sequence[tuple[ScoredSets, Proposals]], judge: Judge, time_limit: float | None
) -> None:
    """Advance every row's search in rounds, scoring all that they ask for at once."""
    running, seconds = dict(enumerate(searches)), [0.0] * len(searches)
    waiting: list[list[Removed]] = [[] for _ in searches]
    while running:
        asked, start = {}, clock()
        for row, (scored, search) in list(running.items()):
            if time_limit is not None and seconds[row] >= time_limit:
                scored.spend(-len(waiting[row]))
                scored.left, waiting[row] = 0, []
            sets = waiting[row] or next(search, [])
            if not sets:
                del running[row]
            elif time_limit is None:
                asked[row] = sets
            else:  # One request can far outlast the limit, so it is cut up by the pace so far.
                to_come = (time_limit / seconds[row] - 1) if seconds[row] else 0
                count = LEAST_TIMED + int(min(to_come * len(scored.margins), len(sets)))
                asked[row], waiting[row] = sets[:count], sets[count:]
        if not asked:
            return
        rows = np.repeat(list(asked), [len(sets) for sets in asked.values()])
        margins, met = judge(rows, [each for sets in asked.values() for each in sets])
        each_took, position = (clock() - start) / len(rows), 0
        for row, sets in asked.items():
            scored, own = running[row][0], slice(position, position + len(sets))
            scored.margins.update(zip(sets, margins[own].tolist(), strict=True))
            scored.met.update(sets[place] for place in np.flatnonzero(met[own]).tolist())
            seconds[row] += each_took * len(sets)
            position = own.stop
