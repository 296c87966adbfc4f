"""Running an exact search over a batch: in pieces for the workers, and in cases for each row."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from time import perf_counter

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
# Makes that function for a reader, given its first problem and its rows' positions in the call.
MakeSolver = Callable[[RowReader, RowProblem, Tensor], SolveRow]


def search_exactly(call: Call, goal: Goal, rows: Tensor, make_solver: MakeSolver) -> Attempt:
    budget, allowed = call.budget, call.problem.allowed
    cells = allowed.layout.width + sum(len(each.values) for each in allowed.choices.values())
    size = max(1, PIECE_CELLS // cells)
    if budget.workers > 1 or budget.show_progress:
        size = min(size, math.ceil(len(rows) / (PIECES_PER_WORKER * budget.workers)))
    by_row = zip(rows.tolist(), call.deployed.head.conditions(goal.take(rows)), strict=True)
    # A slice would take all the rows with it to another process.
    pieces = [piece.clone() for piece in rows.split(size)]
    run = _Run(call, dict(by_row), make_solver)
    try:
        attempts = budget.map(partial(_search_piece, run), pieces, [len(piece) for piece in pieces])
    finally:
        run.is_over = True
    return Attempt.joined(attempts)


@dataclass
class _Run:
    """What the pieces share. After Ctrl-C or an error, `is_over` stops those on other threads."""

    call: Call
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
        solve_row = run.make_solver(reader, first, rows)
        for place, (row, posed) in enumerate(
            zip(rows.tolist(), chain([first], problems), strict=True)
        ):
            start, budget, answer = perf_counter(), left[row], Answer(None, math.inf, 0.0)
            if budget.max_steps > 0 and (budget.time_limit or 0) >= 0 and not run.is_over:
                answer = solve_row(place, posed, conditions[row], budget)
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


def _less(budget: Budget, steps: int, seconds: float) -> Budget:
    limit = None if budget.time_limit is None else budget.time_limit - seconds
    return replace(budget, max_steps=budget.max_steps - steps, time_limit=limit)
