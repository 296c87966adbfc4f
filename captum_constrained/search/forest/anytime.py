"""The default search for one row: find an answer, improve it, then prove it smallest."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...models.estimator.links import Condition
from ...problem.budget import Budget, clock
from ...problem.tolerances import INTEGER_SLACK
from ..program.instance import Answer, RowProblem
from ..program.spatial import solve_derived
from .kernel.search import begin, open_bound, resolve
from .kernel.state import FINISHED, NEEDS_SOLVING, PAUSED
from .workspace import WORK_PER_STEP, Workspace

SOLVE_WORK, REPAIR_WORK = 5 * WORK_PER_STEP, 100 * WORK_PER_STEP
SOLVE_STEPS = 500
FIRST_PROBE = 60 * WORK_PER_STEP
NEIGHBOURHOOD = 30 * WORK_PER_STEP
FIRST_PROOF = 150 * WORK_PER_STEP
DIVE = 40
GROWTH = 1.6
PATIENCE = 12
FAR_SOURCE = 100  # In multiples of its own size, for a source of a formula that has no range.


class RowSearch:
    """Runs the compiled branch and bound over several boxes and cost limits.

    Meeting any one of `goals` will do. Tight limits are what make the search fast, so it starts
    with a small one and raises it until an answer turns up.
    """

    def __init__(
        self,
        workspace: Workspace,
        row: RowProblem,
        goals: Sequence[Condition],
        budget: Budget,
    ) -> None:
        self._deadline = budget.deadline()
        self._space, self._run, self._row, self._goals = workspace, workspace.run, row, goals
        self._most_work = budget.max_steps * WORK_PER_STEP
        self._low, self._high = row.features["low"].copy(), row.features["high"].copy()
        self._bound, self._unsolved = 0.0, math.inf
        # A search that does no more than this has hardly left the row's own leaves.
        self._idle_work = 40 * len(workspace.ensemble.roots) * len(goals)
        workspace.load(row)
        if len(goals) == 1:
            workspace.aim(goals[0])

    def answer(self) -> Answer:
        self._find()
        if not self._search_all(math.inf, FIRST_PROOF):
            self._improve()
            self._prove()
        cost, doubt = float(self._run["best"]), float(self._run["doubt"])
        bound = min(self._bound, cost, doubt, self._unsolved)
        if self._row.norm == 0 and math.isfinite(bound):
            bound = math.ceil(bound - INTEGER_SLACK)
        if self._row.norm == 0 and math.isfinite(cost):
            self._shorten()
        point = self._space.best.copy() if math.isfinite(cost) else None
        return Answer(point, cost, bound, self._space.steps, is_tied=doubt < cost)

    @property
    def _is_over(self) -> bool:
        spent = self._run["work"] >= self._most_work or clock() > self._deadline
        return spent or self._bound >= self._run["best"]

    def _find(self) -> None:
        """Raise the limit until there is an incumbent, or no limit is left to raise."""
        norm, power = self._row.norm, self._row.norm or 1
        limit, last = self._limits()
        limit, probe = max(limit, min(self._row.expected * (norm > 0), last)), FIRST_PROBE
        while self._run["best"] == math.inf and 0 < limit <= last and not self._is_over:
            before = self._run["work"]
            finished = self._search_all(limit**power, probe)
            if norm == 0:
                limit += 1 + limit // 4
            elif finished:
                work = self._run["work"] - before
                limit *= 4 if work < self._idle_work else 2 if work < probe / 10 else GROWTH
            else:  # The answer may already be within the limit, so look harder as well as further.
                limit, probe = limit * GROWTH**0.5, probe * 5 // 4

    def _limits(self) -> tuple[float, float]:
        """The first limit to try, and the distance that would cross every threshold."""
        features, (lowest, highest) = self._row.features, self._space.ensemble.cut_range
        start = features["anchor"]
        down = start - np.maximum(np.minimum(lowest, start), self._low)
        up = np.minimum(np.maximum(highest, start), self._high) - start
        longest = np.maximum(np.abs(down) * features["down"], np.abs(up))
        # A source may have to go anywhere, though no tree reads it.
        linked, far = self._row.derived.columns, FAR_SOURCE * (1 + np.abs(start))
        longest[linked] = np.minimum(self._high - self._low, far)[linked]
        is_moving = (longest > 0) & ~features["is_derived"]
        steps = (np.where(features["is_category"], 1, longest) * features["weight"])[is_moving]
        if self._row.norm == 0:
            return 1.5, len(steps)
        if len(steps) == 0:
            return 0, 0
        return max(float(steps.min()) / 16, float(steps.sum()) * 1e-15), float(steps.sum())

    def _prove(self) -> None:
        """Search without a limit, after some lower ones if the proved bound is far below."""
        power = self._row.norm or 1
        while self._row.norm and self._bound > 0 and not self._is_over:
            limit = self._bound * GROWTH**power
            if limit * GROWTH**power > min(self._run["best"], self._limits()[1] ** power):
                break
            if not self._search_all(limit, self._most_work):
                return
        self._search_all(math.inf, self._most_work)

    def _improve(self) -> None:
        """Keep a random part of the incumbent's change, and search the rest afresh."""
        choose, origin = random.Random(0), self._row.features["origin"]
        failures = 0
        while failures < PATIENCE and self._run["best"] < math.inf and not self._is_over:
            best, point = self._run["best"], self._space.best
            moved = np.flatnonzero(point != origin).tolist()
            low, high = self._low.copy(), self._high.copy()
            if failures % 4 == 0:
                low, high = origin.copy(), origin.copy()
                low[moved], high[moved] = self._low[moved], self._high[moved]
            else:
                kept = choose.sample(moved, max(1, int(len(moved) * choose.uniform(0.3, 0.8))))
                low[kept] = np.where(point > origin, point, low)[kept]
                high[kept] = np.where(point < origin, point, high)[kept]
            self._search(low, high, math.inf, NEIGHBOURHOOD)
            failures = 0 if self._run["best"] < best else failures + 1

    def _shorten(self) -> None:
        """Among changes to the same groups, take one that is short in the 2-norm."""
        features, point, work = self._row.features, self._space.best.copy(), self._run["work"]
        free = np.isin(features["group"], features["group"][point != features["origin"]])
        free |= features["is_derived"]
        low = np.where(free, self._low, features["origin"])
        high = np.where(free, self._high, features["origin"])
        self._row = replace(self._row, norm=2)
        self._space.load(self._row)
        self._run["best"], self._run["work"] = self._row.cost(point), work
        self._most_work = work + FIRST_PROOF
        self._search(low, high, math.inf, FIRST_PROOF)

    def _search_all(self, limit: float, work: int) -> bool:
        """Search the whole allowed box below `limit`; whether nothing is left to do there."""
        if self._is_over:
            return True
        finished, bound = self._search(self._low, self._high, limit, work)
        self._bound = max(self._bound, min(limit, self._run["best"]) if finished else bound)
        return finished

    def _search(
        self, low: np.ndarray, high: np.ndarray, limit: float, work: int
    ) -> tuple[bool, float]:
        """Search a box for each goal: whether all finished, and a bound on what they left open."""
        state, run = self._space.state, self._run
        finished, bound = True, math.inf

        def until() -> int:
            # However many leaves there are, allow enough nodes to get to the bottom once.
            return min(start + max(work, DIVE * run["gathered"]), self._most_work)

        for goal in self._goals:
            if len(self._goals) > 1:
                self._space.aim(goal)
            begin(state, low, high, limit)
            start = run["work"]
            while (status := self._space.advance(until(), self._deadline)) != FINISHED:
                if status == PAUSED and run["work"] < until() and clock() <= self._deadline:
                    continue
                if status == NEEDS_SOLVING:
                    self._solve_node()
                if status != NEEDS_SOLVING or clock() > self._deadline:
                    finished, bound = False, min(bound, open_bound(state))
                    break
        return finished, bound

    def _solve_node(self) -> None:
        """The box's cheapest point meets the goal but breaks a rule: find one that obeys them."""
        row, run, features = self._row, self._run, self._space.features
        low, high = features["low"].copy(), features["high"].copy()
        answer = solve_derived(
            row.within(low, high), float(run["limit"]), SOLVE_STEPS, self._deadline
        )
        run["work"] += SOLVE_WORK * answer.steps
        point = answer.point
        if not answer.is_proved and answer.bound < run["limit"]:
            self._unsolved = min(self._unsolved, answer.bound)
        if point is not None and row.repair is not None:
            self._unsolved, run["work"] = (
                min(self._unsolved, answer.cost),
                run["work"] + REPAIR_WORK,
            )
            point = row.repair(point, row.within(low, high))
        if point is not None:
            resolve(self._space.state, point, row.cost(point))
