"""Branch and bound over the cells of curved columns, with a program for all else at each node.

Columns that only one goal ties together are merged into a front, which is searched by halving. A
column that a rule reads as well is searched cell by cell. Bins, and whole numbers with a cell each,
end in a proof. On a smooth curve the cells leave a small gap above the lower bound.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...models.estimator.curves import Curves
from ...problem.budget import clock
from ...problem.primitives import MISSING
from ...problem.tolerances import PROGRAM_GAP
from ..program.branching import solve_program
from ..program.features import REAL
from ..program.instance import Answer, RowProblem, copied
from .cells import HIGHEST, LOWEST, Cells, cut_into_cells
from .front import Front, front_of

ROUNDS = 5
WORTH_A_ROUND = 0.8  # Cells are cut afresh once an answer costs this share of their limit.
SMOOTH_GAP = 4e-3  # With inexact cells, a node this near to the best distance is closed.
NODE_STEPS = 200


class CurvedProgram:
    """A row's problem in which inequality i also has `signs[i]` times the curves' sum."""

    def __init__(
        self, row: RowProblem, curves: Curves, signs: np.ndarray, max_steps: int, deadline: float
    ) -> None:
        self._row, self._curves, self._signs = row, curves, signs
        self._max_steps, self._deadline, self._steps = max_steps, deadline, 0
        self._columns = [at for at in curves.columns if row.features["origin"][at] != MISSING]

    def solve(self, limit: float) -> Answer:
        """The cheapest point below the cost `limit`; if none is, the bound is at least that."""
        row = self._row
        if row.norm:
            return replace(self._lazily(row, limit), steps=self._steps)
        most, bound = min(row.most, len(np.unique(row.features["group"]))), math.inf
        # Each limit on groups in turn; ties go to the shortest change.
        for count in range(math.ceil(min(most + 1, limit))):
            found = self._lazily(replace(row, norm=2, most=count), math.inf)
            bound = min(bound, count if found.bound < math.inf else math.inf)
            if found.point is not None:
                return Answer(found.point, row.cost(found.point), bound, self._steps)
        return Answer(None, math.inf, min(bound, limit), self._steps)

    def _lazily(self, row: RowProblem, limit: float) -> Answer:
        """Leave out the balls and inequalities that tie curves, until an answer breaks them."""
        is_goal = self._signs != 0
        is_active = ~row.inequalities[:, self._columns].any(1) & ~is_goal
        is_active[is_goal] = is_goal.sum() == 1
        has_balls = False
        while True:
            balls = slice(None if has_balls else 0)
            relaxed = replace(row, centers=row.centers[balls], radii=row.radii[balls])
            found = self._in_rounds(_only(relaxed, is_active), self._signs[is_active], limit)
            if found.point is None or (is_active.all() and len(relaxed.radii) == len(row.radii)):
                return found
            fixed = pinned(row, self._curves, self._signs, found.point)
            is_broken = ~is_active & (_sums(fixed, found.point) > fixed.inequality_bounds)
            if is_broken.any():
                is_active = is_active | is_broken
            elif has_balls or _only(fixed, np.zeros_like(is_active)).obeys(found.point):
                return found
            else:
                has_balls = True

    def _in_rounds(self, row: RowProblem, signs: np.ndarray, limit: float) -> Answer:
        """Each answer narrows the range that the next round's cells have to cover."""
        best, bound = Answer(None, math.inf, 0.0), 0.0
        for _ in range(ROUNDS):
            cells, unexplored = cut_into_cells(row, self._curves, self._columns, limit)
            tree = _Tree(row, signs, cells, limit, self._deadline)
            found = tree.search(self._max_steps - self._steps)
            self._steps += found.steps
            bound = max(bound, min(found.bound, unexplored))
            best = best if found.point is None else found
            if bound >= best.cost * (1 - PROGRAM_GAP):
                return replace(best, bound=best.cost)
            if not found.cost < WORTH_A_ROUND * limit:
                break
            limit = found.cost
        return replace(best, bound=min(bound, best.cost))


def pinned(row: RowProblem, curves: Curves, signs: np.ndarray, point: np.ndarray) -> RowProblem:
    """The plain problem in which the curved columns are held where `point` has them."""
    columns = [at for at in curves.columns if point[at] != MISSING]
    added = sum(each.sum() for each in curves.terms({at: point[[at]] for at in columns}).values())
    low, high = row.features["low"].copy(), row.features["high"].copy()
    low[columns] = high[columns] = point[columns]
    return replace(row.within(low, high), inequality_bounds=row.inequality_bounds - signs * added)


def _only(row: RowProblem, kept: np.ndarray) -> RowProblem:
    return replace(
        row,
        inequalities=row.inequalities[kept],
        inequality_bounds=row.inequality_bounds[kept],
        tables={at: (codes, amounts[kept]) for at, (codes, amounts) in row.tables.items()},
    )


def _sums(row: RowProblem, point: np.ndarray) -> np.ndarray:
    sums = row.inequalities @ np.where(point == MISSING, 0, point)
    for at, (codes, amounts) in row.tables.items():
        sums += amounts[:, np.searchsorted(codes, point[at])]
    return sums


class _Node(NamedTuple):
    """`spans` are the first and last cell of each tied column, then those entries of the front."""

    bound: float
    spans: tuple[tuple[int, int], ...]
    point: np.ndarray | None


class _Tree:
    """One search on fixed cells."""

    def __init__(
        self,
        row: RowProblem,
        signs: np.ndarray,
        cells: Mapping[int, Cells],
        limit: float,
        deadline: float,
    ) -> None:
        self._row, self._signs, self._limit, self._deadline = row, signs, limit, deadline
        features, self._steps, self._best = row.features, 0, Answer(None, math.inf, 0.0)
        sizes = np.bincount(features["group"])
        is_counted = row.most < np.count_nonzero(sizes)
        is_tied = row.inequalities.any(0) | (is_counted & (sizes[features["group"]] > 1))
        is_tied |= np.isnan(features["origin"]) | bool(
            len(row.radii) or np.count_nonzero(signs) > 1
        )
        self._tied = {at: each for at, each in cells.items() if is_tied[at]}
        self._free = [at for at in cells if not is_tied[at]]
        self._front: Front = front_of(
            [cells[at] for at in self._free],
            features["origin"][self._free],
            -signs.sum(),
            row.most if is_counted else None,
            limit,
        )
        is_exact = all((each.least == each.most).all() for each in cells.values())
        self._gap = PROGRAM_GAP if is_exact else SMOOTH_GAP * row.norm
        # The programs see the front's columns as unchanged, and its cost is added to theirs.
        self._features = copied(features)
        self._features["kind"][self._free], self._features["is_category"][self._free] = REAL, False
        for side in ("low", "high"):
            self._features[side][self._free] = features["origin"][self._free]

    def search(self, max_steps: int) -> Answer:
        changed, bound = self._front.changed, self._limit
        spans = [(0, len(each.least) - 1) for each in self._tied.values()]
        counts = np.unique(changed) if all(last >= 0 for _, last in spans) else ()
        runs = [np.flatnonzero(changed == count)[[0, -1]].tolist() for count in counts]
        stack = self._nodes([(*spans, (first, last)) for first, last in runs], 0.0)
        while stack and self._steps < max_steps and clock() < self._deadline:
            node = stack.pop()
            if node.bound < min(self._best.cost, self._limit) * (1 - self._gap):
                if halves := self._halves(node):
                    stack += self._nodes(halves, node.bound)
                    continue
                self._try(node)
            bound = min(bound, node.bound)
        bound = min([bound, self._best.cost, *(node.bound for node in stack)])
        return replace(self._best, bound=bound, steps=self._steps)

    def _nodes(self, boxes: list[tuple[tuple[int, int], ...]], inherited: float) -> list[_Node]:
        """Bound each box by the most that its curves could help. The cheapest comes last."""
        nodes = []
        for spans in boxes:
            first, last = spans[-1]
            floor = self._front.floor[first]
            found = self._solve(spans, floor, self._front.ceiling[last], is_sure=False)
            nodes.append(_Node(max(inherited, floor + found.bound), spans, found.point))
        return sorted(nodes, key=lambda node: -node.bound)

    def _halves(self, node: _Node) -> list[tuple[tuple[int, int], ...]]:
        """Halve the span whose bound is furthest from the truth at the node's point."""
        slack = []
        for (at, cells), (first, last) in zip(self._tied.items(), node.spans, strict=False):
            own = last if node.point is None else cells.holding(node.point[at])
            here, anywhere = self._help(cells, own, own), self._help(cells, first, last)
            is_known = node.point is not None
            slack.append((here - anywhere).max(initial=0) if is_known else last - first)
        first, last = node.spans[-1]
        slack.append(self._front.ceiling[last] - self._front.ceiling[first])
        if max(slack) <= 0:
            return []
        place = int(np.argmax(slack))
        first, last = node.spans[place]
        halves = (first, (first + last) // 2), ((first + last) // 2 + 1, last)
        return [(*node.spans[:place], half, *node.spans[place + 1 :]) for half in halves]

    def _help(self, cells: Cells, first: int, last: int, is_sure: bool = False) -> np.ndarray:
        """The least that a curve adds to each inequality in these cells; or surely, the most."""
        ends = cells.least[first : last + 1].min(), cells.most[first : last + 1].max()
        return (np.max if is_sure else np.min)(np.outer(self._signs, ends), axis=1)

    def _try(self, node: _Node) -> None:
        """Look for a true answer in the cells of the node's point."""
        if node.point is None:
            return
        places = [cells.holding(node.point[at]) for at, cells in self._tied.items()]
        front, entry = self._front, node.spans[-1][0]
        spans = (*((place, place) for place in places), (entry, entry))
        found = self._solve(spans, front.cost[entry], front.gain[entry], is_sure=True)
        if found.point is not None:
            point = found.point.copy()
            point[self._free] = front.values[entry]
            self._best = Answer(point, self._row.cost(point), 0.0)

    def _solve(
        self, spans: tuple[tuple[int, int], ...], spent: float, gain: float, is_sure: bool
    ) -> Answer:
        row, features = self._row, copied(self._features)
        limit = min(self._limit, self._best.cost) - spent
        if limit <= 0:
            return Answer(None, math.inf, 0.0)
        bounds = row.inequality_bounds + gain * (self._signs != 0)
        for (at, cells), (first, last) in zip(self._tied.items(), spans, strict=False):
            features["low"][at] = cells.values[LOWEST, first]
            features["high"][at] = cells.values[HIGHEST, last]
            bounds -= self._help(cells, first, last, is_sure)
        most = row.most - int(self._front.changed[spans[-1][0]])
        rest = replace(row, features=features, inequality_bounds=bounds, most=most)
        found = solve_program(rest, limit, NODE_STEPS, self._deadline)
        self._steps += max(found.steps, 1)
        return found
