"""The scores-only search as the driver sees it: improve, trim, and prove where that can be done."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...models.estimator.opaque import MOST_EXAMPLES, OpaqueScorer
from ...problem.attempt import Attempt
from ...problem.budget import Budget, clock
from ...problem.goal import Goal, Request
from ..protocol import Assignment
from .cover import cover
from .margins import margins
from .rounds import Rounds
from .space import Space
from .trials import Judge, Trials
from .trimming import trim

MOST_ROWS = 250
PIECE_CELLS = 4_000_000
MOST_DONORS = 100
ROUNDS = 40

# Given points, which example each was made from, and its lane: whether it misses the goal.
AreShort = Callable[[Tensor, Tensor, Tensor], np.ndarray]


class ScoresSearch:
    """A `Search` that asks the model for scores, and proves only what it has covered."""

    def pieces(self, problem: FlatProblem, request: Request, budget: Budget) -> Sequence[Tensor]:
        size = max(1, min(rows_at_once(problem), math.ceil(len(problem.rows) / budget.workers)))
        return [piece.clone() for piece in problem.rows.split(size)]

    def run(self, assignment: Assignment[FlatProblem, OpaqueScorer]) -> Attempt:
        scorer, rows, goal = assignment.scorer, assignment.rows, assignment.goal
        (examples, scores), quick = scorer.examples(), None
        if goal.limit is not None or (goal.threshold is None and scorer.model.follows_confidence):
            # Leaving `predict` out halves the model's work, and without a range's far end gains
            # add up.
            quick = partial(_judge, scorer, rows, replace(goal, limit=None), False)

        def are_short(_: Tensor, which: Tensor, lanes: Tensor) -> np.ndarray:
            return ~goal.take(lanes).met(scores.take(which)).numpy()

        judge = partial(_judge, scorer, rows, goal, goal.threshold is None)
        return search_by_scores(assignment, judge, examples, are_short, quick)


def rows_at_once(problem: FlatProblem) -> int:
    allowed = problem.allowed
    levels = sum(len(choices.values) for choices in allowed.choices.values())
    return min(MOST_ROWS, PIECE_CELLS // (MOST_EXAMPLES * allowed.layout.width + 8 * levels))


def search_by_scores(
    assignment: Assignment[FlatProblem, Any],
    judge: Judge,
    examples: Tensor,
    are_short: AreShort,
    quick: Judge | None = None,
) -> Attempt:
    """The search itself. A `quick` judge goes first, and lanes that it misled start again."""
    problem, rows, seconds = assignment.problem, assignment.rows, assignment.budget.time_limit
    deadline = math.inf if seconds is None else clock() + seconds * len(rows)
    space = Space.of(problem.allowed.take(rows), problem.distance.take(rows))
    donors, steps = _donors(space, examples, are_short), np.zeros(len(rows), int)

    def search(trials: Trials, lanes: np.ndarray) -> None:
        steps[:] += Rounds(space, trials, donors).run(lanes, assignment.budget, deadline)
        trim(space.take(lanes), trials, deadline)

    trials, due = Trials(space.measure, space.home, judge), space.lanes
    if quick is not None:
        search(first := Trials(space.measure, space.home, quick), due)
        trials.attempt(due, first.best.values)
        due = np.flatnonzero(first.best.met != trials.best.met)
    if len(due):
        search(trials, due)
    is_covered, best = cover(space, trials, deadline), trials.best
    points = space.measure.points(best.values)
    sizes = np.where(best.met, space.measure.distance(space.measure.allowed, points), np.inf)
    claims = steps, np.where(is_covered, sizes, 0), is_covered & best.met
    return Attempt(points, *map(torch.from_numpy, claims))


def _judge(
    scorer: OpaqueScorer,
    rows: Tensor,
    goals: Goal,
    with_predict: bool,
    points: Tensor,
    lanes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    chosen = torch.from_numpy(lanes)
    scores = scorer.try_out(points, rows[chosen], with_predict)
    goal, is_probability = goals.take(chosen), scorer.model.deployed.is_probability
    return margins(goal, scores, is_probability).numpy(), goal.met(scores).numpy()


def _donors(space: Space, examples: Tensor, are_short: AreShort) -> np.ndarray:
    """(S, N, V) rows of `data` within each lane's box: first the nearest that meet its goal."""
    count = len(space.lanes)
    which, lanes = (torch.from_numpy(each.ravel()) for each in np.indices((len(examples), count)))
    measure, points = space.measure.without_lists().take(lanes.numpy()), examples[which]
    points = measure.allowed.clipped(torch.where(points.isnan(), measure.allowed.origin, points))
    keys = measure.costs(points).sum(1), are_short(points, which, lanes)
    order = np.lexsort([key.reshape(-1, count) for key in keys], axis=0)[:MOST_DONORS]
    values = measure.values(points).reshape(len(examples), *space.home.shape)
    return np.r_[space.home[None], values[order, np.arange(count)]]
