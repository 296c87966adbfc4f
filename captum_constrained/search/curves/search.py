"""The cheapest point of a row's problem when some of its columns add curves to the goal.

Bins, and whole numbers with a cell each, end in a proof. On a smooth curve the cells leave a small
gap above the lower bound.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...models.estimator.curves import Curves
from ...problem.primitives import MISSING
from ...problem.tolerances import PROGRAM_GAP
from ..program.instance import Answer, RowProblem
from .cells import cut_into_cells
from .tree import solve_on_cells

ROUNDS = 5
WORTH_A_ROUND = 0.8  # Cells are cut afresh once an answer costs this share of their limit.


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
            left = self._max_steps - self._steps
            found = solve_on_cells(row, signs, cells, limit, left, self._deadline)
            self._steps += found.steps
            bound = max(bound, min(found.bound, unexplored))
            best = best if found.point is None else replace(found, cost=row.cost(found.point))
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
