"""A search whose answers a jury has to accept as well."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...models.jury import TableJury
from ...problem.attempt import Attempt
from ...problem.batch import where_true
from ...problem.budget import Budget
from ...problem.goal import Request
from ..program.batch import for_attribution
from ..protocol import Assignment, Search
from ..votes import Voter, all_accept, voters_of
from .joint import FURTHER, JointSearch
from .margin import MarginSearch
from .stacking import Demand, is_mixed, is_stackable


@dataclass(frozen=True)
class LastingSearch:
    """A `Search` that tries the model's own first.

    An answer that the jury accepts keeps its proof, and any other gives a lower bound.
    """

    plain: Search

    def pieces(self, problem: FlatProblem, request: Request, budget: Budget) -> Sequence[Tensor]:
        return self.plain.pieces(problem, request, budget)

    def run(self, assignment: Assignment[FlatProblem, Any]) -> Attempt:
        problem, jury, lanes = assignment.problem, assignment.jury, assignment.lanes.numpy()
        assert isinstance(jury, TableJury)
        count, budget = len(problem.rows), assignment.budget.for_one_of(2)
        voters = voters_of(assignment.scorer, jury, assignment.goals, count)
        attempt = self._alone(replace(assignment, budget=budget))
        joint, margin = JointSearch(assignment, jury.panel), None
        is_done = all_accept(voters, attempt.points, lanes)
        if jury.checking:
            refits = jury.pooled, jury.checking
            pooled, checking = ([Voter(one, assignment.goals, count) for one in x] for x in refits)
            margin = MarginSearch(joint, voters, pooled, checking)
            is_done &= margin.shortfall(attempt.points, lanes)[0] < 0
        due = np.flatnonzero(~is_done & attempt.lower_bound.isfinite().numpy())
        if len(due):
            budget = for_attribution(budget) if assignment.attributing else budget
            budget = replace(budget, show_progress=False)
            if margin:
                found, is_done[due] = margin.run(attempt.take(due), lanes[due], budget)
            else:
                sizes = problem.take(assignment.rows[due]).sizes(attempt.points[due]).numpy()
                found, is_done[due] = _together(joint, voters, lanes[due], budget, sizes)
            attempt.points[due[is_done[due]]] = found.points[is_done[due]]
            attempt.lower_bound[due] = attempt.lower_bound[due].maximum(found.lower_bound)
            attempt.iterations[due] += found.iterations
            attempt.proved[due] = found.proved
        if jury.detectors:  # A best attempt has to be allowed.
            failed = where_true(torch.from_numpy(~is_done) & ~problem.forced[assignment.rows])
            attempt.points[failed] = problem.allowed.origin[assignment.rows[failed]]
        return attempt

    def _alone(self, assignment: Assignment[FlatProblem, Any]) -> Attempt:
        """The smallest changes for the explained model, which may be none."""
        problem, rows = assignment.problem, assignment.rows
        attempt, is_met = (
            problem.unchanged(rows),
            assignment.goal.met(assignment.scorer.before.take(rows)),
        )
        if len(due := where_true(~is_met | problem.forced[rows])):
            attempt.put(due, self.plain.run(replace(assignment, lanes=assignment.lanes[due])))
        return attempt


def _together(
    joint: JointSearch, voters: list[Voter], lanes: np.ndarray, budget: Budget, sizes: np.ndarray
) -> tuple[Attempt, np.ndarray]:
    """An attempt at what all voters accept, and whether they do. `sizes` are the plain ones."""
    demands = [Demand([voter]) for voter in voters]
    found = joint.run(demands, lanes, budget, FURTHER * sizes)
    is_met = all_accept(voters, found.points, lanes)
    if not is_stackable(demands):
        return found, is_met
    # Where the steps ran out, scores may find an answer; and beside a linear model, a better one.
    is_open = ~is_met | (~found.proved.numpy() & is_mixed(demands))
    if len(left := np.flatnonzero(is_open & found.lower_bound.isfinite().numpy())):
        points = joint.by_scores(demands, lanes[left], budget).points
        problem = joint.assignment.problem
        sizes_of = problem.take(torch.from_numpy(lanes[left] % len(problem.rows))).sizes
        is_better = ~is_met[left] | (sizes_of(points) < sizes_of(found.points[left])).numpy()
        is_better &= all_accept(voters, points, lanes[left])
        better = left[is_better]
        found.points[better], found.proved[better], is_met[better] = points[is_better], False, True
    return found, is_met
