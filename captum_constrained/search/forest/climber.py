"""Python's handle on the compiled local search."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...models.trees.ensemble import Ensemble
from ..program.instance import RowProblem, copied
from .kernel.climb import CLIMB, climb
from .kernel.lines import Lines
from .workspace import Workspace


class Cuts(NamedTuple):
    """What the local search needs to know of a forest.

    Attributes:
        cuts, firsts: Each feature's distinct cuts in order, and where each feature's start.
        ranks: As in `Lines`.
        spread: The standard deviation of what a leaf adds to an output.
    """

    cuts: np.ndarray
    firsts: np.ndarray
    ranks: np.ndarray
    spread: float


_cuts: WeakKeyDictionary[Ensemble, Cuts] = WeakKeyDictionary()


def _cuts_of(forest: Ensemble) -> Cuts:
    splits = np.flatnonzero(forest.nodes["feature"] >= 0)
    levels, level = np.unique(forest.nodes["cut"][splits], return_inverse=True)
    feature, count = forest.nodes["feature"][splits].astype(np.int64), max(len(levels), 1)
    pairs, place = np.unique(feature * count + level, return_inverse=True)
    firsts = np.searchsorted(pairs, np.arange(forest.width + 1) * count)
    ranks = np.zeros(len(forest.nodes), np.int32)
    ranks[splits] = place - firsts[feature]
    spread = float(forest.values.std(0).max()) / forest.divisor
    return Cuts(levels[pairs % count], firsts, ranks, spread)


def can_climb(row: RowProblem) -> bool:
    """Whether each feature may move by itself, and at a cost that adds to the others'."""
    is_tied = len(row.inequalities) or len(row.radii) or row.derived.formulas or row.tables
    return not is_tied and row.repair is None and row.norm > 0 and row.most >= len(row.features)


class Climber:
    """The arrays for local search in a workspace's forest."""

    def __init__(self, space: Workspace) -> None:
        forest, self._space, self._own = space.ensemble, space, np.zeros(1, CLIMB)[0]
        if forest not in _cuts:
            _cuts[forest] = _cuts_of(forest)
        self._cuts = cuts = _cuts[forest]
        trees, cells = len(forest.roots), int(np.diff(cuts.firsts).max()) + 1
        self._lines = Lines(
            *(forest.nodes, forest.roots, forest.outputs_of, forest.values, cuts.ranks),
            contrasts=space.contrasts,
            kept=np.zeros(len(space.contrasts)),
            choices=space.choices,
            found=np.zeros(forest.width),
            point=np.zeros(forest.width),
            reached=np.zeros(trees, np.int32),
            testers=np.zeros((forest.width, trees // 64 + 1), np.uint64),
            steps=np.zeros((cells, len(space.contrasts))),
            stepped=np.zeros(cells // 64 + 1, np.uint64),
            spans=np.zeros((trees, 2)),
            forks=np.zeros(forest.depth + 1, np.uint32),
            fork_ends=np.zeros(forest.depth + 1),
        )

    @property
    def margins(self) -> tuple[float, float]:
        """By how much the last search's first point met the goal, and its best one."""
        return float(self._own["first_margin"]), float(self._own["top_margin"])

    def run(self, row: RowProblem, passes: int, first_cost: float, until: int, seed: int) -> None:
        """Improve the workspace's incumbent for the goal that it aims at.

        `first_cost` is a guess, on the low side, at what an answer costs.
        """
        cuts, own, lines = self._cuts, self._own, self._lines
        own["seed"], own["spread"] = seed, cuts.spread
        own["first_margin"] = own["top_margin"] = 0
        lines.testers.fill(0)
        if len(lines.contrasts) != (count := self._space.run["contrasts"]):
            self._lines = lines = lines._replace(contrasts=self._space.contrasts[:count])
        arrays = lines, cuts.cuts, cuts.firsts, copied(row.features)
        climb(self._space.state, *arrays, own, passes, first_cost, until)
