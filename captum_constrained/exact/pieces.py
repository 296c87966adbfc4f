"""Running an exact search over a batch: in pieces for the workers, and in cases for each row."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from time import perf_counter

import numpy as np
import torch
from torch import Tensor

from ..core.budget import Budget
from ..core.goal import Goal
from ..core.loop import Attempt
from ..projectors.geometry.allowed import AllowedSet
from ..projectors.geometry.batch import where_true
from ..projectors.geometry.nearest import project
from .call import Call
from .cases import solve_cases
from .coarse import solve_coarsely
from .heads import Condition
from .reading import RowReader
from .row import Answer, RowProblem

PIECES_PER_WORKER = 8
PIECE_CELLS = 500_000

# Solves the problem at one place among a reader's rows.
SolveRow = Callable[[int, RowProblem, list[Condition], Budget], Answer]
# Asks the user's model whether a point meets the goal of the row at one such place.
Confirm = Callable[[int, np.ndarray], bool]
# Makes the solver for a reader, given its first problem.
MakeSolver = Callable[[RowReader, RowProblem, Confirm], SolveRow]


def search_exactly(call: Call, goal: Goal, rows: Tensor, make_solver: MakeSolver) -> Attempt:
    budget, allowed = call.budget, call.problem.allowed
    cells = allowed.layout.width + sum(len(each.values) for each in allowed.choices.values())
    size = max(1, PIECE_CELLS // cells)
    if budget.workers > 1 or budget.show_progress:
        size = min(size, math.ceil(len(rows) / (PIECES_PER_WORKER * budget.workers)))
    by_row = zip(rows.tolist(), call.deployed.head.conditions(goal.take(rows)), strict=True)
    # A slice would take all the rows with it to another process.
    pieces = [piece.clone() for piece in rows.split(size)]
    run = _Run(call, goal, dict(by_row), make_solver)
    try:
        attempts = budget.map(partial(_search_piece, run), pieces, [len(piece) for piece in pieces])
    finally:
        run.is_over = True
    return Attempt.joined(attempts)


@dataclass
class _Run:
    """What the pieces share. After Ctrl-C or an error, `is_over` stops those on other threads."""

    call: Call
    goal: Goal
    conditions: dict[int, list[Condition]]
    make_solver: MakeSolver
    is_over: bool = False


def _search_piece(run: _Run, piece: Tensor) -> Attempt:
    call, conditions = run.call, run.conditions
    problem = call.problem
    left = dict.fromkeys(piece.tolist(), call.budget)  # A row's cases share one budget.
    whole = problem.allowed
    has_cases = whole.either or whole.fillable is not None or whole.remainder is not None

    def solve(allowed: AllowedSet, rows: Tensor) -> tuple[Attempt, Tensor]:
        reader, answers = RowReader(allowed, problem.distance.take(rows)), []
        first = next(problems := reader.problems())

        def confirm(place: int, point: np.ndarray) -> bool:
            row, points = rows[[place]], torch.from_numpy(reader.to_inputs(place, point))[None]
            return bool(run.goal.take(row).met(call.score(points, row)))

        solve_row = run.make_solver(reader, first, confirm)
        for place, (row, posed) in enumerate(
            zip(rows.tolist(), chain([first], problems), strict=True)
        ):
            start, budget, answer = perf_counter(), left[row], Answer(None, math.inf, 0.0)
            if _is_left(budget) and not run.is_over:
                search, ask = partial(solve_row, place, posed), partial(confirm, place)
                answer = _with_ties(search, ask, conditions[row], budget)
            if has_cases:
                left[row] = _less(budget, answer.steps, perf_counter() - start)
            answers.append(answer)
        return reader.attempt(answers)

    allowed = whole.take(piece)
    plain = solve if allowed.remainder is None else partial(solve_coarsely, solve, problem.distance)
    attempt, sizes = solve_cases(plain, allowed, piece, problem.distance.norm)
    # A row that found nothing, and whose input is not allowed, holds the nearest point that is.
    failed = where_true(sizes.isinf() & problem.forced[piece])
    if len(failed):
        attempt.points[failed] = project(allowed.take(failed), allowed.origin[failed])
    return attempt


def _with_ties(
    search: Callable[[list[Condition], Budget], Answer],
    confirm: Callable[[np.ndarray], bool],
    conditions: list[Condition],
    budget: Budget,
) -> Answer:
    """Search, and where rounding decides whether a point meets the goal, ask the user's model."""
    start = perf_counter()
    first = search(conditions, budget)
    best, surer = first, [each.surer for each in conditions if each.surer]
    if not (first.is_tied or surer):
        return first
    steps = first.steps

    def again(others: list[Condition]) -> Answer:
        nonlocal steps
        rest = _less(budget, steps, perf_counter() - start)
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
