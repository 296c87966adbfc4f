"""The scores-only search as the driver sees it: improve, trim, and prove where that can be done."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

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
from .trials import Trials
from .trimming import trim

MOST_ROWS = 250
PIECE_CELLS = 4_000_000
MOST_DONORS = 100


class ScoresSearch:
    """A `Search` that asks the model for scores, and proves only what it has covered."""

    def pieces(self, problem: FlatProblem, request: Request, budget: Budget) -> Sequence[Tensor]:
        allowed = problem.allowed
        levels = sum(len(choices.values) for choices in allowed.choices.values())
        size = min(MOST_ROWS, PIECE_CELLS // (MOST_EXAMPLES * allowed.layout.width + 8 * levels))
        size = max(1, min(size, math.ceil(len(problem.rows) / budget.workers)))
        return [piece.clone() for piece in problem.rows.split(size)]

    def run(self, assignment: Assignment[FlatProblem, OpaqueScorer]) -> Attempt:
        problem, rows, goal = assignment.problem, assignment.rows, assignment.goal
        seconds, scorer = assignment.budget.time_limit, assignment.scorer
        deadline = math.inf if seconds is None else clock() + seconds * len(rows)
        space = Space.of(problem.allowed.take(rows), problem.distance.take(rows))
        donors, steps = _donors(space, scorer, goal), np.zeros(len(rows), int)

        def trials_of(goal: Goal, with_predict: bool) -> Trials:
            judge = partial(_judge, scorer, rows, goal, with_predict)
            return Trials(space.measure, space.home, judge)

        def search(trials: Trials, lanes: np.ndarray) -> None:
            steps[:] += Rounds(space, trials, donors).run(lanes, assignment.budget, deadline)
            trim(space.take(lanes), trials, deadline)

        trials, due = trials_of(goal, with_predict=goal.threshold is None), space.lanes
        if goal.limit is not None or (goal.threshold is None and scorer.model.follows_confidence):
            # Leaving `predict` out halves the model's work, and without a range's far end gains
            # add up. Lanes that either of those misled start again.
            search(quick := trials_of(replace(goal, limit=None), with_predict=False), due)
            trials.attempt(due, quick.best.values)
            due = np.flatnonzero(quick.best.met != trials.best.met)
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


def _donors(space: Space, scorer: OpaqueScorer, goal: Goal) -> np.ndarray:
    """(S, N, V) rows of `data` within each lane's box: first the nearest that meet its goal."""
    examples, scores = scorer.examples()
    count = len(space.lanes)
    which, lanes = (torch.from_numpy(each.ravel()) for each in np.indices((len(examples), count)))
    measure, points = space.measure.without_lists().take(lanes.numpy()), examples[which]
    points = measure.allowed.clipped(torch.where(points.isnan(), measure.allowed.origin, points))
    is_short = ~goal.take(lanes).met(scores.take(which)).numpy()
    keys = measure.costs(points).sum(1), is_short
    order = np.lexsort([key.reshape(-1, count) for key in keys], axis=0)[:MOST_DONORS]
    values = measure.values(points).reshape(len(examples), *space.home.shape)
    return np.r_[space.home[None], values[order, np.arange(count)]]
