"""The cheapest point that meets a row's constraints: branch and bound on values and groups."""

from __future__ import annotations

import heapq
import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...compiled import brief_kernel
from ...problem.budget import clock
from ...problem.tolerances import (
    FOREST_GAP,
    GRID_GAP,
    INTEGER_SLACK,
    LARGE,
    PROGRAM_GAP,
    SINGLE_COST,
    SINGLE_EPS,
)
from .features import GRID, SINGLE, legalise, nearest_value
from .instance import Answer, RowProblem, copied
from .lagrangian import NO_SPLIT, SPLIT_GROUP, SPLIT_VALUE
from .levels import Levels
from .nodes import discrete_split, offer, rounding_split, split_off, visit
from .relaxation import relax
from .surrogate import visit_jointly

RELAXATION_STEPS = 4  # A call of a QP or LP solver counts as this many steps.
STEP_CELLS, LEAST_NODE_STEPS = 1000, 0.1  # A node of a smaller matrix counts as a part of a step.
# Decimals that are this near to the bound have countless rivals, so nodes are whole steps again.
NEARLY_PROVED = 1e-3
JOINT_INEQUALITIES, JOINT_CELLS = 50, 20_000  # Larger matrices are left to the libraries.
QUEUE_CELLS = 200_000  # Features in all the boxes that wait. With more, the search is depth first.

Split = tuple[int, int, float]
NONE: Split = (NO_SPLIT, 0, 0.0)


def solve_program(row: RowProblem, limit: float, max_steps: int, deadline: float) -> Answer:
    """The cheapest point below the cost `limit`; if none is, the bound is at least that.

    Derived features must be held still. `solve_derived` takes them as they are.
    """
    levels = Levels(row)
    if row.norm == 0:
        return levels.restored(_fewest_groups(levels, limit, max_steps, deadline))
    search = _Search(levels, levels.problem, limit - levels.constant)
    answer = levels.restored(search.run(max_steps, deadline))
    # Taking the constant off the limit and adding it back may lose the last bit.
    is_exhausted = answer.point is None and answer.bound >= limit * (1 - FOREST_GAP)
    return replace(answer, bound=max(answer.bound, limit)) if is_exhausted else answer


def _fewest_groups(levels: Levels, limit: float, max_steps: int, deadline: float) -> Answer:
    """Find the fewest changed groups that allow a point; ties go to the shortest change."""
    row = replace(levels.problem, norm=2)
    most = min(row.most, len(np.unique(row.features["group"])))
    most = min(most, math.ceil(limit) - 1) if limit < math.inf else most
    best, steps, proved, too_few, enough, trial = None, 0, -1, -1, most + 1, min(1, most)
    while too_few + 1 < enough:
        share = max(1, (max_steps - steps) // 4)
        answer = _Search(levels, replace(row, most=trial), math.inf).run(share, deadline)
        steps += answer.steps
        if answer.point is None:
            too_few, proved = trial, trial if answer.bound == math.inf else proved
        else:
            best, enough = answer.point, levels.changed_groups(answer.point)
        trial = min(most, 2 * trial + 1) if best is None else (too_few + enough) // 2
    bound = limit if proved >= most else proved + 1
    return Answer(best, math.inf if best is None else enough, bound, steps)


class _Node(NamedTuple):
    """A box, its changed groups and its parent's multipliers. Nodes sort by their cost's bound."""

    bound: float
    order: int
    features: np.ndarray
    paid: np.ndarray
    multipliers: np.ndarray


class _Search:
    """Branch and bound that dives to the bottom, each time from the box with the least bound."""

    def __init__(self, levels: Levels, row: RowProblem, limit: float) -> None:
        self._levels, self._row, self._limit, self._steps = levels, row, limit, 0.0
        self._rules, self._best = row.rules(), np.empty(len(row.features))
        kinds = row.features["kind"].tolist()
        self._has_grid = GRID in kinds
        is_discrete = max(kinds) > SINGLE or row.most < len(kinds)
        cells, count = self._rules[0].size, len(row.inequalities)
        is_small = 1 < count <= JOINT_INEQUALITIES and cells <= JOINT_CELLS
        self._is_joint = is_discrete and is_small and row.solver is None
        self._node_steps = min(max(cells / STEP_CELLS, LEAST_NODE_STEPS), 1)
        # Formulas have a search of their own around this one, which uses half of the gap.
        gap = GRID_GAP * row.norm / (2 if row.derived.formulas else 1)
        self._costs = np.array([math.inf, limit, gap if self._has_grid else PROGRAM_GAP])
        self._incumbent = self._rules, row.features, row.norm, self._best, self._costs

    def run(self, max_steps: int, deadline: float) -> Answer:
        row, costs, undecided = self._row, self._costs, math.inf
        self._max_steps, self._deadline = max_steps, deadline
        multipliers, order = np.zeros(len(row.inequalities)), itertools.count()
        stack = [_Node(0.0, 0, copied(row.features), self._levels.paid.copy(), multipliers)]
        queue: list[_Node] = []
        while (stack or queue) and (self._steps == 0 or self._has_budget()):
            node = stack.pop() if stack else heapq.heappop(queue)
            if node.bound >= costs[1]:
                continue
            least = min(node.bound, queue[0].bound) if queue else node.bound
            is_near = self._has_grid and least >= costs[0] * (1 - NEARLY_PROVED * row.norm)
            self._steps += 1 if is_near else self._node_steps
            bound, split, is_back = self._visit(node)
            if bound >= costs[1]:
                continue
            if split[0] == NO_SPLIT:
                undecided = min(undecided, bound)
                continue
            halves = split_off(node.features, node.paid, *split), (node.features, node.paid)
            first, later = (
                _Node(bound, -next(order), box, paid, node.multipliers.copy())
                for box, paid in (halves[::-1] if is_back else halves)
            )
            if len(queue) * len(row.features) < QUEUE_CELLS:
                heapq.heappush(queue, later)
            else:
                stack.append(later)
            stack.append(first)
        cost, bound = float(costs[0]), min([undecided, *(node.bound for node in stack + queue[:1])])
        bound = bound if bound < costs[1] else min(cost, self._limit)
        return Answer(self._best if cost < math.inf else None, cost, bound, math.ceil(self._steps))

    def _visit(self, node: _Node) -> tuple[float, Split, bool]:
        """A bound, a split, and whether to search the half that changes less first."""
        row, cutoff, (inherited, _, features, paid, multipliers) = self._row, self._costs[1:], node
        given = *self._incumbent, row.choices
        visited = visit(*given, self._levels.owners, row.most, features, paid, multipliers)
        bound, room, split = max(visited[0], inherited), visited[1], visited[2:]
        if split[0] != NO_SPLIT or bound >= cutoff[0]:
            return bound, split, False
        if self._is_joint:
            joint = visit_jointly(*given, features, paid, room, multipliers)
            bound, split = max(bound, joint[0]), joint[1:]
        if split[0] == NO_SPLIT and bound < cutoff[0]:
            relaxed, split = self._by_relaxation(features, paid, room)
            bound = max(bound, relaxed)
        return bound, split, self._has_grid and _rounds_back(features, row.choices, *split)

    def _has_budget(self) -> bool:
        return self._steps < self._max_steps and clock() < self._deadline

    def _may_solve(self) -> bool:
        allowed = self._has_budget()
        self._steps += RELAXATION_STEPS
        return allowed

    def _by_relaxation(
        self, features: np.ndarray, paid: np.ndarray, room: int
    ) -> tuple[float, Split]:
        row, (matrix, bounds, *_) = self._row, self._rules
        point, bound = relax(row, features, self._may_solve, self._costs[1])
        if point is None:
            return bound, NONE
        legal = legalise(features, row.choices, point, np.zeros(len(point)))
        split = discrete_split(features, point, legal, paid, room, INTEGER_SLACK)
        if split[0] == SPLIT_GROUP:
            return bound, split
        shifts = np.abs(legal - point) * (features["kind"] > SINGLE)
        obeys = offer(*self._incumbent, legal)
        if split[0] == NO_SPLIT:
            if not obeys:  # Rounding to float32 may break an inequality, so round the other way.
                toward = np.sign(-matrix[matrix @ legal > bounds].sum(0))
                legal = legalise(features, row.choices, np.where(shifts > 0, legal, point), toward)
                obeys = offer(*self._incumbent, legal)
            if obeys:
                inside = point.clip(features["low"], features["high"])
                split = rounding_split(features, inside, legal, row.norm)
                return (math.inf if split == NONE else bound), split
            if (cost := self._inside_rounding(features, legal)) < math.inf:
                return (math.inf if cost <= bound * (1 + SINGLE_COST) else bound), NONE
            if not shifts.any():
                return bound, _past_rounding(features, point, toward)
        steps = shifts * features["weight"]
        if row.norm == 2 and len(row.radii) == 0:
            # The cost rises at least with the squared distance from the relaxation's optimum.
            bound += float(np.square(steps * features["down"].clip(max=1)).sum())
        column = int(steps.argmax())
        return bound, (SPLIT_VALUE, column, float(point[column]))

    def _inside_rounding(self, features: np.ndarray, near: np.ndarray) -> float:
        """Offer a point far enough inside the inequalities to survive rounding to float32.

        Returns its cost, or inf if there is none. Only the real numbers that `near` changes move.
        """
        row, held = self._row, copied(features)
        is_free = (features["kind"] <= SINGLE) & (near != features["origin"])
        spacing = SINGLE_EPS * np.abs(near) * (is_free & (features["kind"] == SINGLE))
        if not spacing.any():
            return math.inf
        for field in ("low", "high", "point"):
            held[field][~is_free] = near[~is_free]
        bounds = row.inequality_bounds - np.abs(self._rules[0]) @ spacing
        point, _ = relax(replace(row, inequality_bounds=bounds), held, self._may_solve, math.inf)
        if point is None:
            return math.inf
        legal = legalise(held, row.choices, point, np.zeros(len(point)))
        return row.cost(legal) if offer(*self._incumbent, legal) else math.inf


@brief_kernel
def _rounds_back(
    features: np.ndarray, choices: np.ndarray, kind: int, column: int, value: float
) -> bool:
    """Whether the legal value nearest to a split lies in the half that changes less."""
    feature = features[column]
    is_below = nearest_value(feature, value, choices) <= value
    return kind == SPLIT_VALUE and is_below == (feature.point <= value)


def _past_rounding(features: np.ndarray, point: np.ndarray, toward: np.ndarray) -> Split:
    """Split just beyond a value so large that the rest of its step was rounded away."""
    ends = np.where(toward > 0, features["high"], features["low"])
    for column in np.flatnonzero((toward != 0) & (point != ends) & (np.abs(point) > LARGE)):
        value = point[column] if toward[column] > 0 else np.nextafter(point[column], -math.inf)
        return SPLIT_VALUE, int(column), float(value)
    return NONE
