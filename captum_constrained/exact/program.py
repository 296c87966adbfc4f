"""The cheapest point that meets a row's constraints: branch and bound on values and groups."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from .features import SINGLE, legalise, open_ranges
from .levels import Levels
from .one_row import NO_SPLIT, SPLIT_GROUP, SPLIT_VALUE, solve_one_row
from .relaxation import relax
from .row import Answer, RowProblem

CLOSE_ENOUGH = 1e-7
RELAXATION_STEPS = 4  # A library solve takes about as long as this many compiled ones.

Split = tuple[int, int, float]


@dataclass(frozen=True)
class _Node:
    """A box, the groups counted as changed in it, and a bound on its cost."""

    features: np.ndarray
    paid: np.ndarray
    bound: float


def solve_program(row: RowProblem, limit: float, max_steps: int, deadline: float) -> Answer:
    """The cheapest point below the cost `limit`; if none is, the bound is at least that."""
    levels = Levels(row)
    if row.norm == 0:
        return levels.restored(_fewest_groups(levels, limit, max_steps, deadline))
    search = _Search(levels, levels.problem, limit - levels.constant)
    return levels.restored(search.run(max_steps, deadline))


def _fewest_groups(levels: Levels, limit: float, max_steps: int, deadline: float) -> Answer:
    """Find the least limit on groups that has a point; ties go to the shortest change."""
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


class _Search:
    def __init__(self, levels: Levels, row: RowProblem, limit: float) -> None:
        self._levels, self._row, self._limit = levels, row, limit
        self._matrix = row.dense_rows()
        self._best: np.ndarray | None = None
        self._cost, self._undecided, self._steps = math.inf, math.inf, 0

    def run(self, max_steps: int, deadline: float) -> Answer:
        stack = [_Node(self._row.features.copy(), self._levels.paid.copy(), 0.0)]
        self._max_steps, self._deadline = max_steps, deadline
        while stack and (self._steps == 0 or self._has_budget()):
            node = stack.pop()
            if self._is_worthwhile(node.bound):
                self._steps += 1
                stack += self._expand(node)
        open_bounds = [node.bound for node in stack] + [self._undecided]
        bound = min((b for b in open_bounds if self._is_worthwhile(b)), default=math.inf)
        return Answer(self._best, self._cost, min(bound, self._cost, self._limit), self._steps)

    def _has_budget(self) -> bool:
        return self._steps < self._max_steps and perf_counter() < self._deadline

    def _may_solve(self) -> bool:
        allowed = self._has_budget()
        self._steps += RELAXATION_STEPS
        return allowed

    def _is_worthwhile(self, bound: float) -> bool:
        return bound < min(self._limit, self._cost * (1 - CLOSE_ENOUGH))

    def _expand(self, node: _Node) -> list[_Node]:
        row, features, paid = self._row, node.features, node.paid
        if not open_ranges(features, row.choices, row.norm):
            return []
        cheapest = features["point"].copy()
        paid[features["group"][cheapest != features["origin"]]] = True
        room, spent = row.most - int(paid.sum()), float(features["cost"].sum())
        if room < 0 or not self._is_worthwhile(spent) or self._offer(cheapest):
            return []
        if _misses_a_ball(row, features):
            return []
        if room == 0:
            fixed = ~paid[features["group"]]
            features["low"][fixed] = features["high"][fixed] = cheapest[fixed]
        bound, split = self._by_single_rows(features, paid, room, spent)
        bound = max(bound, node.bound)
        if split is None and self._is_worthwhile(bound):
            relaxed, split = self._by_relaxation(features, paid, room)
            bound = max(bound, relaxed)
        if not self._is_worthwhile(bound):
            return []
        if split is None:
            self._undecided = min(self._undecided, bound)
            return []
        return _halves(replace(node, bound=bound), split)

    def _by_single_rows(
        self, features: np.ndarray, paid: np.ndarray, room: int, spent: float
    ) -> tuple[float, Split | None]:
        """Bound by each broken row alone. One whose answer obeys the others gives the split."""
        row, bound = self._row, spent
        excesses = self._matrix @ features["point"] - row.row_bounds
        for position in np.flatnonzero(excesses > 0):
            slopes = self._levels.undominated(self._matrix[position], features)
            point, added, *split = solve_one_row(
                features, row.choices, slopes, excesses[position], row.norm, paid, room
            )
            bound = max(bound, spent + added)
            if not self._is_worthwhile(bound):
                break
            if self._offer(legalise(features, row.choices, point, -slopes)):
                return (math.inf, None) if split[0] == NO_SPLIT else (bound, tuple(split))
        return bound, None

    def _by_relaxation(
        self, features: np.ndarray, paid: np.ndarray, room: int
    ) -> tuple[float, Split | None]:
        row = self._row
        point, bound = relax(row, features, self._may_solve)
        if point is None:
            return bound, None
        legal = legalise(features, row.choices, point, np.zeros(len(point)))
        sizes = np.abs(point - features["origin"]) * features["weight"] * ~paid[features["group"]]
        if len(np.unique(features["group"][sizes > 0])) > room:
            return bound, (SPLIT_GROUP, int(sizes.argmax()), 0.0)
        gaps = np.abs(legal - point) * (features["kind"] > SINGLE)
        obeys = self._offer(legal)
        if (gaps <= 1e-9).all():
            # Rounding to float32 may have broken a row; then round in the direction that mends it.
            toward = np.sign(-self._matrix[self._matrix @ legal > row.row_bounds].sum(0))
            whole = np.where(gaps > 0, legal, point)
            if obeys or self._offer(legalise(features, row.choices, whole, toward)):
                return math.inf, None
        if not gaps.any():
            return bound, None
        column = int((gaps * features["weight"]).argmax())
        return bound, (SPLIT_VALUE, column, float(point[column]))

    def _offer(self, point: np.ndarray) -> bool:
        """Whether `point` obeys the rows and balls; if so it may become the incumbent."""
        if not self._row.obeys(point):
            return False
        cost = self._row.cost(point)
        if cost < min(self._cost, self._limit):
            self._best, self._cost = point, cost
        return True


def _misses_a_ball(row: RowProblem, features: np.ndarray) -> bool:
    return any(
        np.linalg.norm(center.clip(features["low"], features["high"]) - center, norm)
        > radius * (1 + 1e-10)
        for center, (radius, norm) in zip(row.centers, row.radii, strict=True)
    )


def _halves(node: _Node, split: Split) -> list[_Node]:
    """The two children of a node, with the one that changes more to be searched first."""
    kind, column, value = split
    still, moved = node, _Node(node.features.copy(), node.paid.copy(), node.bound)
    feature = node.features[column]
    if kind == SPLIT_GROUP:
        members = node.features["group"] == feature["group"]
        for side in ("low", "high"):
            still.features[side][members] = node.features["origin"][members]
        moved.paid[feature["group"]] = True
    else:
        below, above = (still, moved) if feature["point"] <= value else (moved, still)
        below.features["high"][column] = value
        above.features["low"][column] = np.nextafter(value, math.inf)
    return [still, moved]
