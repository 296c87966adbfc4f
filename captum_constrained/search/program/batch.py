"""Running an exact search over a batch: in pieces for the workers, and in cases for each row."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...models.estimator.adapter import ReadableScorer
from ...models.estimator.links import Condition
from ...problem.allowed import AllowedSet
from ...problem.attempt import Attempt
from ...problem.batch import where_true
from ...problem.budget import Budget, clock
from ...problem.containers import join_rows
from ...problem.goal import Goal, Request
from ...projectors.projection.nearest import project
from ..protocol import Assignment
from .cases import Solve, solve_cases, solve_convex_last
from .coarse import inside_bounds, solve_coarsely
from .goals import conditions_of
from .instance import Answer, RowProblem
from .lowering import RowReader
from .priced import solve_priced

PIECES_PER_WORKER = 8
PIECE_CELLS = 500_000
# `attribute` reports no proofs, and a longer search is mostly spent on proving.
ATTRIBUTE_STEPS = 3_000
# A matrix product rounds a row by its place in a block of up to 16. A tie is asked in each place.
COPIES = 19
CLOSER_ROUNDS = 4
CLOSER_SHARE = 0.05

# Solves the problem at one place among a reader's rows.
SolveRow = Callable[[int, RowProblem, list[Condition], Budget], Answer]
# Asks the user's model whether a point meets the goal of the row at one such place.
Confirm = Callable[[int, np.ndarray], bool]
# Makes the solver for a reader, given its first problem.
MakeSolver = Callable[[ReadableScorer, RowReader, RowProblem, Confirm], SolveRow]


@dataclass(frozen=True)
class ExactSearch:
    """A `Search` that proves its answers, with the solver of one kind of model."""

    make_solver: MakeSolver

    def pieces(self, problem: FlatProblem, request: Request, budget: Budget) -> Sequence[Tensor]:
        """No pieces, so that the user's model is called once for the batch, from one thread."""
        return ()

    def run(self, assignment: Assignment[FlatProblem, ReadableScorer]) -> Attempt:
        problem, rows, budget = assignment.problem, assignment.rows, assignment.budget
        budget = for_attribution(budget) if assignment.attributing else budget
        run = ExactRun(problem, assignment.scorer, self.make_solver, rows, assignment.goal, budget)
        attempt = run.search()
        # `attribute` reports no status, so it also moves as far as it can toward impossible goals.
        short = (attempt.points == problem.allowed.origin[rows]).all(1)
        short &= assignment.attributing | attempt.lower_bound.isfinite()
        is_graded = run.goal.threshold is not None or run.scorer.deployed.link.is_probability
        if is_graded and len(lanes := where_true(short)):
            rest = replace(run, rows=rows[lanes], goal=run.goal.take(lanes))
            attempt.points[lanes], steps = _come_closer(rest)
            attempt.iterations[lanes] += steps
        return attempt


def for_attribution(budget: Budget) -> Budget:
    if not budget.is_default:
        return budget
    return replace(budget, max_steps=min(budget.max_steps, ATTRIBUTE_STEPS))


def _come_closer(run: ExactRun) -> tuple[Tensor, Tensor]:
    """For lanes that fell short, the best points that a short bisection finds, and its steps."""
    goal, scorer, allowed = run.goal, run.scorer, run.problem.allowed.take(run.rows)

    def confidence(points: Tensor) -> Tensor:
        scores = scorer.deployed.link.scores(scorer.outputs(points, run.rows))
        return goal.of_target(scores.confidence)

    points, steps = allowed.origin.clone(), torch.zeros_like(run.rows)
    reached, budget = confidence(points), run.budget.share(CLOSER_SHARE)
    missed = torch.full_like(reached, 0.5) if goal.threshold is None else goal.threshold
    for _ in range(CLOSER_ROUNDS):
        halfway = (reached + missed) / 2
        trial = replace(run, goal=replace(goal, threshold=halfway), budget=budget).search()
        found = confidence(trial.points)
        closer = goal.sign * (found - reached) > 0
        points[closer], steps = trial.points[closer], steps + trial.iterations
        missed, reached = torch.where(closer, missed, halfway), torch.where(closer, found, reached)
    return points, steps


@dataclass
class ExactRun:
    """The searches to run. A lane is one row with one goal.

    Attributes:
        conditions, accept: If the scorer's form stands for several models, each lane's conditions
            on it, and the models' own word on whether points meet the goals of some lanes.
        expected: For each lane, as in `RowProblem`.
    """

    problem: FlatProblem
    scorer: ReadableScorer
    make_solver: MakeSolver
    rows: Tensor
    goal: Goal
    budget: Budget
    conditions: list[list[Condition]] | None = None
    accept: Callable[[Tensor, Tensor], Any] | None = None
    expected: np.ndarray | None = None

    def search(self) -> Attempt:
        budget, allowed, count = self.budget, self.problem.allowed, len(self.rows)
        cells = allowed.layout.width + sum(len(each.values) for each in allowed.choices.values())
        size = max(1, PIECE_CELLS // cells)
        if budget.workers > 1 or budget.show_progress:
            size = min(size, math.ceil(count / (PIECES_PER_WORKER * budget.workers)))
        # Cloned, since pickling a view for another process would send the whole tensor.
        pieces = [piece.clone() for piece in torch.arange(count).split(size)]
        conditions = self.conditions or conditions_of(self.scorer.deployed.link, self.goal)
        work = partial(self._search_piece, conditions)
        return join_rows(budget.map(work, pieces, [len(piece) for piece in pieces]))

    def _search_piece(self, conditions: list[list[Condition]], piece: Tensor) -> Attempt:
        problem, rows = self.problem, self.rows[piece]
        allowed = problem.allowed.take(rows)
        left = dict.fromkeys(piece.tolist(), self.budget)  # A lane's cases share one budget.
        solve: Solve = partial(self._solve, conditions, left)
        if allowed.convex:
            solve = partial(solve_convex_last, solve)
        if allowed.remainder is not None:
            solve = partial(solve_coarsely, solve, problem.distance.take(self.rows))
        attempt, sizes = solve_cases(solve, allowed, piece, problem.distance.norm)
        # A failed row whose input breaks a constraint gets the nearest allowed point.
        failed = where_true(sizes.isinf() & problem.forced[rows])
        if len(failed):
            attempt.points[failed] = project(
                inside_bounds(allowed.take(failed)), allowed.origin[failed]
            )
        return attempt

    def _solve(
        self,
        conditions: list[list[Condition]],
        left: dict[int, Budget],
        allowed: AllowedSet,
        lanes: Tensor,
    ) -> tuple[Attempt, Tensor]:
        """Search these lanes in a set with no cases, and deduct the work from their budgets."""
        whole, rows = self.problem.allowed, self.rows[lanes]
        has_cases = whole.either or whole.fillable is not None or whole.remainder is not None
        reader, answers = RowReader(allowed, self.problem.distance.take(rows)), []
        first = next(problems := reader.problems())
        # An answer may take a level that is too dear, or break a convex function that was left
        # for later, so steps are saved for the next.
        is_priced = bool(self.problem.distance.levels and self.problem.distance.norm)
        is_tentative = is_priced or len(whole.convex) > len(allowed.convex)

        def confirm(place: int, point: np.ndarray) -> bool:
            points = torch.from_numpy(reader.to_inputs(place, point)).repeat(COPIES, 1)
            if self.accept:
                return bool(self.accept(points, lanes[[place] * COPIES]))
            scores = self.scorer.ask(points, rows[[place] * COPIES])
            return bool(self.goal.take(lanes[[place] * COPIES]).met(scores).all())

        def solve_lane(place: int, lane: int, posed: RowProblem) -> Answer:
            start, budget = clock(), left[lane]
            if not _is_left(budget):
                return Answer(None, math.inf, 0.0)
            share = replace(budget, max_steps=-(-budget.max_steps // 2)) if is_tentative else budget
            search, ask = partial(solve_row, place, posed), partial(confirm, place)
            answer = _with_ties(search, ask, conditions[lane], share)
            if has_cases or is_tentative:
                left[lane] = _less(budget, answer.steps, clock() - start)
            return answer

        def solve_alone(place: int, row: RowProblem, *rest: Any) -> Answer:
            scorer = self.scorer.for_row(int(rows[place]))
            return self.make_solver(scorer, reader, row, confirm)(place, row, *rest)

        solve_row: SolveRow = solve_alone
        if not self.scorer.has_hidden:
            solve_row = self.make_solver(self.scorer, reader, first, confirm)
        posed_by_lane = zip(lanes.tolist(), chain([first], problems), strict=True)
        for place, (lane, posed) in enumerate(posed_by_lane):
            solve = partial(solve_lane, place, lane)
            posed = posed if self.expected is None else replace(posed, expected=self.expected[lane])
            answers.append(solve_priced(solve, posed, reader.level_costs(place)))
        return reader.attempt(answers)


def _with_ties(
    search: Callable[[list[Condition], Budget], Answer],
    confirm: Callable[[np.ndarray], bool],
    conditions: list[Condition],
    budget: Budget,
) -> Answer:
    """Search, and where rounding decides whether a point meets the goal, ask the user's model."""
    start = clock()
    first = search(conditions, budget)
    best, surer = first, [each.surer for each in conditions if each.surer]
    if not (first.is_tied or surer):
        return first
    steps = first.steps

    def again(others: list[Condition]) -> Answer:
        nonlocal steps
        rest = _less(budget, steps, clock() - start)
        answer = search(others, rest) if _is_left(rest) else Answer(None, math.inf, 0.0)
        steps += answer.steps
        return answer

    if surer and first.point is not None and not confirm(first.point):
        best = again(surer)
    if first.is_tied:
        tied = again([each.loosened(each.noise) for each in conditions])
        if tied.point is not None and tied.cost < best.cost and confirm(tied.point):
            best = tied
    return Answer(best.point, best.cost, min(first.bound, best.cost), steps)


def _is_left(budget: Budget) -> bool:
    return budget.max_steps > 0 and (budget.time_limit or 0) >= 0


def _less(budget: Budget, steps: int, seconds: float) -> Budget:
    limit = None if budget.time_limit is None else budget.time_limit - seconds
    return replace(budget, max_steps=budget.max_steps - steps, time_limit=limit)
