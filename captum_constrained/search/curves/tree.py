"""Branch and bound over fixed cells of the curved columns, with a program for all else.

Columns that only one goal ties together are merged into a front, which is searched by halving. A
column that something else reads as well is searched cell by cell.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...problem.budget import clock
from ...problem.tolerances import PROGRAM_GAP
from ..program.features import REAL
from ..program.instance import Answer, RowProblem, copied
from ..program.spatial import solve_derived
from .cells import HIGHEST, LOWEST, Cells, cells_of_levels
from .front import Front, front_of

SMOOTH_GAP = 4e-3  # With inexact cells, a node this near to the best distance is closed.
ROUGH_GAP = 0.1  # The same before any answer is known, as finer cells will follow.
# A few steps bound a program well. The many that prove it are spent only where no span is left.
QUICK_STEPS, THOROUGH_STEPS = 8, 200

# The first and last cell of each tied column, and then the first and last entry of the front.
Spans = tuple[tuple[int, int], ...]


def solve_on_cells(
    row: RowProblem,
    signs: np.ndarray,
    cells: Mapping[int, Cells],
    limit: float,
    max_steps: int,
    deadline: float,
) -> Answer:
    """The point comes from taking each cell at its worst, and the bound from it at its best."""
    features = row.features
    sizes = np.bincount(features["group"])
    is_counted = row.most < np.count_nonzero(sizes)
    is_tied = row.inequalities.any(0) | (is_counted & (sizes[features["group"]] > 1))
    is_tied |= np.isnan(features["origin"]) | bool(len(row.radii) or np.count_nonzero(signs) > 1)
    is_tied[row.derived.columns] = True
    # Categories join the front too, which spares each program a search of their levels.
    levels = {
        at: cells_of_levels(row, at, codes, signs @ amounts)
        for at, (codes, amounts) in row.tables.items()
        if not is_tied[at]
    }
    cells = {**cells, **levels}
    row = replace(row, tables={at: table for at, table in row.tables.items() if at not in levels})
    tied = {at: each for at, each in cells.items() if is_tied[at]}
    free = [at for at in cells if not is_tied[at]]
    most = row.most if is_counted else None
    front = front_of(
        [cells[at] for at in free], features["origin"][free], -signs.sum(), most, limit
    )

    def search(is_sure: bool, limit: float, steps: int, gap: float) -> Answer:
        tree = _Tree(row, signs, tied, free, front.sure() if is_sure else front, is_sure, deadline)
        return tree.search(limit, steps, gap)

    is_exact = all((each.least == each.most).all() for each in cells.values())
    if is_exact and np.array_equal(front.floor, front.cost):
        return search(True, limit, max_steps, PROGRAM_GAP)
    gap = PROGRAM_GAP if is_exact else row.norm * (SMOOTH_GAP if limit < math.inf else ROUGH_GAP)
    found = search(True, limit, max_steps // 2, gap)
    loose = search(False, min(limit, found.cost), max_steps // 4, gap)
    return replace(found, bound=loose.bound, steps=found.steps + loose.steps)


class _Node(NamedTuple):
    """A box of cells, a bound on its cost, and its program's answer."""

    bound: float
    spans: Spans
    answer: Answer
    steps_allowed: int


class _Tree:
    """One search, in which a cell adds what it surely does, or else the most that it may."""

    def __init__(
        self,
        row: RowProblem,
        signs: np.ndarray,
        tied: Mapping[int, Cells],
        free: list[int],
        front: Front,
        is_sure: bool,
        deadline: float,
    ) -> None:
        self._row, self._tied, self._free, self._front = row, tied, free, front
        self._is_goal, self._deadline, self._steps = signs != 0, deadline, 0
        self._is_sure, worst = is_sure, np.maximum if is_sure else np.minimum
        # (inequalities, cells) what each tied column adds to the left sides.
        self._adds = [
            worst(np.outer(signs, c.least), np.outer(signs, c.most)) for c in tied.values()
        ]
        # The programs see the front's columns as unchanged, and its cost is added to theirs.
        self._features = copied(row.features)
        self._features["kind"][free], self._features["is_category"][free] = REAL, False
        for side in ("low", "high"):
            self._features[side][free] = row.features["origin"][free]

    def search(self, limit: float, max_steps: int, gap: float) -> Answer:
        front, best, bound = self._front, Answer(None, math.inf, 0.0), limit
        spans = [(0, len(each.least) - 1) for each in self._tied.values()]
        counts = np.unique(front.changed) if all(last >= 0 for _, last in spans) else ()
        runs = [np.flatnonzero(front.changed == count)[[0, -1]].tolist() for count in counts]
        stack = self._nodes([(*spans, (first, last)) for first, last in runs], 0.0, limit)
        while stack and self._steps < max_steps and clock() < self._deadline:
            if not self._is_sure:  # Only its bound is wanted, which the lowest node sets.
                stack.sort(key=lambda node: -node.bound)
            node = stack.pop()
            is_open = node.bound < limit * (1 - gap)
            if is_open and (halves := self._halves(node)):
                stack += self._nodes(halves, node.bound, limit)
                continue
            entry = node.spans[-1][0]
            cost = front.floor[entry] + node.answer.cost
            if is_open and node.steps_allowed == QUICK_STEPS and node.bound < cost * (1 - gap):
                stack += self._nodes([node.spans], node.bound, limit, THOROUGH_STEPS)
                continue
            bound = min(bound, node.bound)
            if node.answer.point is not None and is_open and cost < limit:
                point = node.answer.point.copy()
                point[self._free] = front.values[entry]
                best, limit = Answer(point, cost, 0.0), cost
        bound = min([bound, *(node.bound for node in stack)])
        return replace(best, bound=bound, steps=self._steps)

    def _nodes(
        self, boxes: list[Spans], inherited: float, limit: float, steps: int = QUICK_STEPS
    ) -> list[_Node]:
        """Bound each box by the most that its cells could help. The cheapest comes last."""
        nodes = []
        for spans in boxes:
            floor = self._front.floor[spans[-1][0]]
            found = self._solve(spans, limit - floor, steps)
            nodes.append(_Node(max(inherited, floor + found.bound), spans, found, steps))
        return sorted(nodes, key=lambda node: -node.bound)

    def _halves(self, node: _Node) -> list[Spans]:
        """Halve the span whose bound is furthest from the truth at the node's point."""
        point, slack = node.answer.point, []
        for place, (at, cells) in enumerate(self._tied.items()):
            (first, last), adds = node.spans[place], self._adds[place]
            span = adds[:, first : last + 1]
            here = span.max(1) if point is None else adds[:, cells.holding(point[at])]
            slack.append((here - span.min(1)).max(initial=0))
        first, last = node.spans[-1]
        slack.append(self._front.ceiling[last] - self._front.ceiling[first])
        if max(slack) <= 0:
            return []
        place = int(np.argmax(slack))
        first, last = node.spans[place]
        halves = (first, (first + last) // 2), ((first + last) // 2 + 1, last)
        return [(*node.spans[:place], half, *node.spans[place + 1 :]) for half in halves]

    def _solve(self, spans: Spans, limit: float, steps: int) -> Answer:
        if limit <= 0:
            return Answer(None, math.inf, 0.0)
        row, features, entry = self._row, copied(self._features), spans[-1][1]
        bounds = row.inequality_bounds + self._front.ceiling[entry] * self._is_goal
        for place, (at, cells) in enumerate(self._tied.items()):
            first, last = spans[place]
            features["low"][at] = cells.values[LOWEST, first]
            features["high"][at] = cells.values[HIGHEST, last]
            bounds -= self._adds[place][:, first : last + 1].min(1)
        most = row.most - int(self._front.changed[entry])
        rest = replace(row, features=features, inequality_bounds=bounds, most=most)
        found = solve_derived(rest, limit, steps, self._deadline)
        self._steps += max(found.steps, 1)
        return found
