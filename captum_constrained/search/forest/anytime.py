"""The default search for one row: find an answer, improve it, then prove it smallest."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...models.estimator.links import Condition
from ...problem.budget import Budget, clock
from ...problem.tolerances import INTEGER_SLACK
from ..program.instance import Answer, RowProblem
from ..program.spatial import solve_derived
from .climber import Climber
from .kernel.search import begin, open_bound, resolve
from .kernel.state import FINISHED, NEEDS_SOLVING, PAUSED
from .limits import limits_of
from .workspace import WORK_PER_STEP, Workspace

SOLVE_WORK, REPAIR_WORK = 5 * WORK_PER_STEP, 100 * WORK_PER_STEP
SOLVE_STEPS = 500
FIRST_PROBE = 60 * WORK_PER_STEP
NEIGHBOURHOOD = 30 * WORK_PER_STEP
FIRST_PROOF = 150 * WORK_PER_STEP
DIVE = 40
GROWTH = 1.6
PATIENCE = 12
LOST_EFFORT = 12  # How much longer a brief search goes on if the local search finds no answer.
PASSES, MORE_PASSES = 20, 40  # Of the local search, at first and before a long proof.
CLIMB_WORK = 2_000 * WORK_PER_STEP  # The most for one local search, which reads no clock.
PROBE_PER_LEVEL = 30  # What a first local search takes for each level of each tree, roughly.


class RowSearch:
    """Runs the compiled branch and bound over several boxes and cost limits.

    Meeting any one of `goals` will do. Tight limits are what make the search fast, so it starts
    with a small one and raises it until an answer turns up. Given a `climber`, it turns to local
    search for an answer as soon as that is the quicker way.
    """

    def __init__(
        self,
        workspace: Workspace,
        row: RowProblem,
        goals: Sequence[Condition],
        budget: Budget,
        climber: Callable[[], Climber] | None = None,
    ) -> None:
        self._deadline, self.is_late = budget.deadline(), False
        self._space, self._run, self._row, self._goals = workspace, workspace.run, row, goals
        self._most_work = budget.max_steps * WORK_PER_STEP
        self._low, self._high = row.features["low"].copy(), row.features["high"].copy()
        self._bound, self._unsolved = 0.0, math.inf
        # A search that does no more than this has hardly left the row's own leaves.
        self._idle_work = 40 * len(workspace.ensemble.roots) * len(goals)
        self._climber, self._limits = climber, limits_of(workspace.ensemble, row)
        workspace.load(row)

    def answer(self) -> Answer:
        if self._climber:
            forest = self._space.ensemble
            self._probe(max(PROBE_PER_LEVEL * len(forest.roots) * forest.depth, NEIGHBOURHOOD))
            self._climb(PASSES, seed=0)
        self._find()
        if not self._search_all(math.inf, FIRST_PROOF // 2 if self._climber else FIRST_PROOF):
            if self._climber:
                self._climb(MORE_PASSES, seed=1)
            else:
                self._improve()
            self._prove()
        return self._found()

    def brief_answer(self, passes: int, work: int) -> Answer:
        """A local search, and then `work` of branch and bound if that may be enough to finish."""
        if work > FIRST_PROBE:  # Deep trees are rugged, and their near answers quick to prove.
            self._probe(work // 2)
        self._climb(passes, seed=0)
        if self._run["best"] == math.inf:
            work *= LOST_EFFORT
        self._run["most_gathering"] = work / 2
        if work:
            self._search_all(math.inf, work, dive=0)
        return self._found()

    def _found(self) -> Answer:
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
        run = self._run
        if self._bound >= run["best"] or run["work"] >= self._most_work:
            return True
        self.is_late = self.is_late or clock() > self._deadline
        return self.is_late

    def _probe(self, work: int) -> None:
        """Raise the limit for as long as the next search is likely to take less than `work`."""
        limit, last = self._limits
        limit = max(limit, min(self._row.expected, last))
        while self._run["best"] == math.inf and 0 < limit <= last:
            before = self._run["work"]
            self._search_all(limit**self._row.norm, work, dive=0)
            spent = self._run["work"] - before
            if spent > work / 4 or self._is_over:
                return
            limit *= 4 if spent < min(self._idle_work, work / 10) else 2

    def _climb(self, passes: int, seed: int) -> None:
        first_cost = max(self._bound, (4 * self._limits[0]) ** self._row.norm)
        for goal in self._goals:
            if self._climber and not self._is_over:
                self._space.aim(goal)
                until = min(self._run["work"] + CLIMB_WORK, self._most_work)
                self._climber().run(self._row, passes, first_cost, until, seed)

    def _find(self) -> None:
        """Raise the limit until there is an incumbent, or no limit is left to raise."""
        norm, power = self._row.norm, self._row.norm or 1
        limit, last = self._limits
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

    def _prove(self) -> None:
        """Search without a limit, after some lower ones if the proved bound is far below."""
        power = self._row.norm or 1
        while self._row.norm and self._bound > 0 and not self._is_over:
            limit = self._bound * GROWTH**power
            if limit * GROWTH**power > min(self._run["best"], self._limits[1] ** power):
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

    def _search_all(self, limit: float, work: int, dive: int = DIVE) -> bool:
        """Search the whole allowed box below `limit`; whether nothing is left to do there."""
        if self._is_over:
            return True
        finished, bound = self._search(self._low, self._high, limit, work, dive)
        self._bound = max(self._bound, min(limit, self._run["best"]) if finished else bound)
        return finished

    def _search(
        self, low: np.ndarray, high: np.ndarray, limit: float, work: int, dive: int = DIVE
    ) -> tuple[bool, float]:
        """Search a box for each goal: whether all finished, and a bound on what they left open."""
        state, run = self._space.state, self._run
        finished, bound = True, math.inf

        def until() -> int:
            # However many leaves there are, allow enough nodes to get to the bottom once.
            return min(start + max(work, dive * run["gathered"]), self._most_work)

        for goal in self._goals:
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
