"""The smallest change that several models accept together."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...models.estimator.linear import LinearForm
from ...models.estimator.links import ALL, Condition, Link
from ...models.jury import TablePanel
from ...models.network.adapter import NetworkScorer
from ...models.stacked import StackedForest, stacked_linear
from ...models.trees.raw import RawForest
from ...problem.attempt import Attempt
from ...problem.budget import Budget
from ...problem.containers import join_rows
from ...problem.tolerances import SCORE_SAFETY
from ..forest.solver import forest_solver
from ..linear import linear_solver
from ..program.batch import ExactRun
from ..program.goals import both
from ..protocol import Assignment
from ..scores_only.search import ROUNDS, rows_at_once, search_by_scores
from ..votes import Voter, all_accept

MOST_WAYS = 100  # Combinations of the models' ways to meet a goal, such as by each rival class.
STACKS_KEPT = 4


@dataclass(frozen=True)
class Demand:
    """What one model asks of a change; or a pool of them, by the mean of their margins.

    Attributes:
        shifts: For a pool, the margin to reach in each lane.
    """

    voters: Sequence[Voter]
    shifts: np.ndarray | None = None

    def margins(self, points: Tensor, lanes: np.ndarray) -> np.ndarray:
        if self.shifts is None:
            return self.voters[0].votes(points, lanes)
        each = [voter.margins(points, lanes) for voter in self.voters]
        return np.mean(each, axis=0) - self.shifts[lanes]


@dataclass(frozen=True)
class JointSearch:
    """Searches exactly where the models stack into one, and else by their scores."""

    assignment: Assignment[FlatProblem, Any]
    panel: TablePanel

    def run(self, demands: Sequence[Demand], lanes: np.ndarray, budget: Budget) -> Attempt:
        assignment = replace(self.assignment, lanes=torch.from_numpy(lanes), budget=budget)
        if not is_stackable(demands):
            return self.by_scores(demands, lanes, budget)
        scorer, conditions = _stacked(demands, lanes, self.panel.stacks)
        lone = [demand.voters[0] for demand in demands if demand.shifts is None]
        return ExactRun(
            assignment.problem,
            scorer,
            linear_solver if isinstance(scorer.form, LinearForm) else forest_solver,
            *(assignment.rows, assignment.goal, budget, conditions),
            lambda points, places: all_accept(lone, points, lanes[places.numpy()]).all(),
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


def is_stackable(demands: Sequence[Demand]) -> bool:
    """Whether the models are all trees, or all plainly linear, with conditions that combine."""
    scorers: list[Any] = [voter.scorer for demand in demands for voter in demand.voters]
    if any(voter.conditions is None for demand in demands for voter in demand.voters):
        return False
    forms = [scorer.form for scorer in scorers]
    are_trees = all(isinstance(form, RawForest) for form in forms)
    are_linear = all(isinstance(form, LinearForm) and form.curves is None for form in forms)
    if any(scorer.has_hidden for scorer in scorers) or not (are_trees or are_linear):
        return False
    links = [[_link(voter) for voter in demand.voters] for demand in demands]
    if any(len({(link.function, link.outputs) for link in own}) > 1 for own in links):
        return False
    ways = [demand.voters[0].conditions or [] for demand in demands]
    modes = {each.mode for own in ways for conditions in own for each in conditions}
    count = math.prod(max(map(len, own)) for own in ways)
    return len(demands) == 1 or (modes <= {ALL} and count <= MOST_WAYS)


def _link(voter: Voter) -> Link:
    scorer: Any = voter.scorer
    link: Link = scorer.deployed.link
    return link


def _stacked(
    demands: Sequence[Demand], lanes: np.ndarray, stacks: dict[Hashable, Any]
) -> tuple[Any, list[list[Condition]]]:
    """A scorer whose form holds all of the models, and each lane's conditions on its outputs."""
    scorers: list[list[Any]] = [[voter.scorer for voter in each.voters] for each in demands]
    groups = tuple(tuple(scorer.form for scorer in own) for own in scorers)
    links, stack = [_link(each.voters[0]) for each in demands], copy.copy(scorers[0][0])
    starts = np.cumsum([0, *(link.outputs for link in links)]).tolist()
    if are_trees := isinstance(stack.form, RawForest):
        stack.form = stacks[groups] = stacks.get(groups) or StackedForest(groups)
        for old in list(stacks)[:-STACKS_KEPT]:
            stacks.pop(old, None)
        factors, zero = stack.form.factors, stack.form.outputs
    else:
        stack.form, factors, zero = stacked_linear(groups), [1.0] * len(groups), starts[-1]
        stack.deployed = copy.copy(stack.deployed)
        stack.deployed.link = links[0] if len(links) == 1 else Link("margin", zero)

    def restated(place: int, lane: int, condition: Condition) -> Condition:
        contrasts, shifts, factor = (
            condition.contrasts.copy(),
            demands[place].shifts,
            factors[place],
        )
        for side in ("plus", "minus"):
            is_zero = contrasts[side] == links[place].outputs
            contrasts[side] = np.where(is_zero, zero, contrasts[side] + starts[place])
        contrasts["level"] = factor * (contrasts["level"] + (0 if shifts is None else shifts[lane]))
        if shifts is not None:
            return Condition(contrasts, condition.mode, 0.0)
        surer = condition.surer and restated(place, lane, condition.surer)
        moved = Condition(contrasts, condition.mode, factor * condition.noise, surer)
        is_vote = links[place].function == "mean"
        return _bracketed(moved, is_vote) if are_trees else moved

    def ways(lane: int) -> list[Condition]:
        each = (
            [restated(place, lane, one) for one in (demand.voters[0].conditions or [])[lane]]
            for place, demand in enumerate(demands)
        )
        return [reduce(both, parts) for parts in product(*each)]

    return stack, list(map(ways, lanes.tolist()))


def _bracketed(condition: Condition, is_vote: bool) -> Condition:
    """A condition that misses no point for any rounding, and a surer one that admits none by it.

    The search has one allowance for rounding, which would leave one model's exact ties in doubt
    for the sake of another's.
    """
    loose, tight = condition.contrasts.copy(), condition.contrasts.copy()
    slack = condition.noise + SCORE_SAFETY * (1 + np.abs(loose["level"]))
    is_lead = loose["strict"] & (loose["level"] == 0) & (is_vote and condition.noise == 0)
    loose["level"] -= slack * ~is_lead
    tight["level"] += slack
    surer = condition.surer or Condition(tight, condition.mode, 0.0)
    return Condition(loose, condition.mode, 0.0, surer.surer or surer)
