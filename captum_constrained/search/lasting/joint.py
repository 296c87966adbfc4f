"""The smallest change that several models accept together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...models.jury import TablePanel
from ...models.network.adapter import NetworkScorer
from ...problem.attempt import Attempt
from ...problem.budget import Budget
from ...problem.containers import join_rows
from ..program.batch import ExactRun
from ..protocol import Assignment
from ..scores_only.search import ROUNDS, rows_at_once, search_by_scores
from ..votes import all_accept
from .mixed import MIXED_STEPS
from .stacking import Demand, Stack, is_mixed, is_stackable

FURTHER = 1.3  # How many times as far a change usually goes for a harder demand.


@dataclass(frozen=True)
class JointSearch:
    """Searches exactly where the models stack into one, and else by their scores."""

    assignment: Assignment[FlatProblem, Any]
    panel: TablePanel

    def run(
        self, demands: Sequence[Demand], lanes: np.ndarray, budget: Budget, expected: np.ndarray
    ) -> Attempt:
        """`expected` is a guess at each lane's distance."""
        if not is_stackable(demands):
            return self.by_scores(demands, lanes, budget)
        if is_mixed(demands) and budget.is_default:
            budget = replace(budget, max_steps=min(budget.max_steps, MIXED_STEPS))
        assignment = replace(self.assignment, lanes=torch.from_numpy(lanes))
        stack = Stack(demands, self.panel.stacks)
        conditions = list(map(stack.conditions, lanes.tolist()))
        lone = [demand.voters[0] for demand in demands if demand.shifts is None]
        return ExactRun(
            assignment.problem,
            stack.scorer,
            stack.make_solver,
            *(assignment.rows, assignment.goal, budget, conditions),
            lambda points, places: all_accept(lone, points, lanes[places.numpy()]).all(),
            expected,
        ).search()

    def by_scores(self, demands: Sequence[Demand], lanes: np.ndarray, budget: Budget) -> Attempt:
        budget = replace(budget, max_steps=min(budget.max_steps, ROUNDS))
        size = max(1, min(rows_at_once(self.assignment.problem), -(-len(lanes) // budget.workers)))
        pieces = np.split(lanes, range(size, len(lanes), size))
        work = partial(self._piece_by_scores, demands, budget, self.panel.examples())
        found: Attempt = join_rows(budget.map(work, pieces, list(map(len, pieces))))
        if isinstance(self.assignment.scorer, NetworkScorer):  # Its margins allow for rounding.
            found.lower_bound.zero_()
            found.proved.zero_()
        return found

    def _piece_by_scores(
        self, demands: Sequence[Demand], budget: Budget, examples: Tensor, lanes: np.ndarray
    ) -> Attempt:
        assignment = replace(self.assignment, lanes=torch.from_numpy(lanes), budget=budget)
        # Each model's margins are measured in their own spread over the examples.
        units = np.ones((len(demands), len(lanes)))

        def are_short(points: Tensor, _: Tensor, places: Tensor) -> np.ndarray:
            if len(points) == 0:
                return np.zeros(0, bool)
            allowed = assignment.problem.allowed.take(assignment.rows[places])
            points = torch.where(allowed.in_domain(points), points, allowed.origin)
            found = np.array([each.margins(points, lanes[places.numpy()]) for each in demands])
            spreads = (
                np.nan_to_num(found, False, 0, 0, 0).reshape(len(demands), -1, len(lanes)).std(1)
            )
            units[spreads > 0] = spreads[spreads > 0]
            return np.asarray(~(found >= 0).all(0))

        def judge(points: Tensor, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = np.array([each.margins(points, lanes[places]) for each in demands])
            met, found = np.asarray((found >= 0).all(0)), found / units[:, places]
            return np.where(met, found.min(0), found.clip(max=0).sum(0)), met

        return search_by_scores(assignment, judge, examples, are_short)
