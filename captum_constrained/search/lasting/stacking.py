"""Several models and their goals, restated as one problem for an exact search."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from torch import Tensor

from ...models.estimator.links import ALL, Condition, Link
from ...models.stacked import StackedForest, stacked_linear
from ...models.trees.raw import RawForest
from ...problem.tolerances import SCORE_SAFETY
from ..forest.solver import forest_solver
from ..linear import linear_solver
from ..program.batch import MakeSolver
from ..program.goals import both
from ..votes import Voter
from .mixed import MixedSolver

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

    @property
    def scorers(self) -> list[Any]:
        return [voter.scorer for voter in self.voters]

    @property
    def link(self) -> Link:
        link: Link = self.scorers[0].deployed.link
        return link

    @property
    def is_trees(self) -> bool:
        return isinstance(self.scorers[0].form, RawForest)

    def margins(self, points: Tensor, lanes: np.ndarray) -> np.ndarray:
        if self.shifts is None:
            return self.voters[0].votes(points, lanes)
        each = [voter.margins(points, lanes) for voter in self.voters]
        return np.mean(each, axis=0) - self.shifts[lanes]


def is_stackable(demands: Sequence[Demand]) -> bool:
    """Whether the models are trees or plainly linear, and have conditions that combine."""
    if any(voter.conditions is None for demand in demands for voter in demand.voters):
        return False
    for scorers in (demand.scorers for demand in demands):
        links = (scorer.deployed.link for scorer in scorers)
        kinds = {(type(x.form), y.function, y.outputs) for x, y in zip(scorers, links, strict=True)}
        if len(kinds) > 1 or any(x.has_hidden or getattr(x.form, "curves", None) for x in scorers):
            return False
    ways = [demand.voters[0].conditions or [] for demand in demands]
    modes = {each.mode for own in ways for conditions in own for each in conditions}
    count = math.prod(max(map(len, own)) for own in ways)
    return len(demands) == 1 or (modes <= {ALL} and count <= MOST_WAYS)


def is_mixed(demands: Sequence[Demand]) -> bool:
    return len({demand.is_trees for demand in demands}) > 1


class Stack:
    """Stackable models as one. Its outputs are the trees' and a zero, then the others' and a zero.

    Attributes:
        scorer, make_solver: For an `ExactRun`.
    """

    def __init__(self, demands: Sequence[Demand], kept: dict[Hashable, Any]) -> None:
        trees, lines = ([x for x in demands if x.is_trees == kind] for kind in (True, False))
        self.scorer = scorer = copy.copy(demands[0].scorers[0])
        self.make_solver: MakeSolver = forest_solver
        self._places: list[_Place] = []
        start = 0
        if trees:
            groups = _forms(trees)
            scorer.form = kept[groups] = kept.get(groups) or StackedForest(groups)
            for old in list(kept)[:-STACKS_KEPT]:
                kept.pop(old, None)
            self._place(trees, 0, scorer.form.outputs, scorer.form.factors)
            start = scorer.form.outputs + 1
        if lines:
            form = stacked_linear(_forms(lines))
            self._place(lines, start, start + len(form.base), [1.0] * len(lines))
            self.make_solver = MixedSolver(form, start) if trees else linear_solver
        if not trees:
            scorer.form, scorer.deployed = form, copy.copy(scorer.deployed)
            scorer.deployed.link = Link("margin", len(form.base)) if lines[1:] else lines[0].link

    def _place(self, demands: list[Demand], start: int, zero: int, factors: list[float]) -> None:
        for demand, factor in zip(demands, factors, strict=True):
            self._places.append(_Place(demand, start, zero, factor))
            start += demand.link.outputs

    def conditions(self, lane: int) -> list[Condition]:
        """Conditions of which any one meets every demand."""
        each = (
            [place.restated(one, lane) for one in (place.demand.voters[0].conditions or [])[lane]]
            for place in self._places
        )
        return [reduce(both, parts) for parts in product(*each)]


def _forms(demands: list[Demand]) -> tuple[tuple[Any, ...], ...]:
    return tuple(tuple(scorer.form for scorer in demand.scorers) for demand in demands)


@dataclass(frozen=True)
class _Place:
    """Where a demand's outputs start in a stack, the zero that it uses, and their factor."""

    demand: Demand
    start: int
    zero: int
    factor: float

    def restated(self, condition: Condition, lane: int) -> Condition:
        contrasts, shifts, link = condition.contrasts.copy(), self.demand.shifts, self.demand.link
        for side in ("plus", "minus"):
            is_zero = contrasts[side] == link.outputs
            contrasts[side] = np.where(is_zero, self.zero, contrasts[side] + self.start)
        contrasts["level"] += 0 if shifts is None else shifts[lane]
        contrasts["level"] *= self.factor
        if shifts is not None:
            return Condition(contrasts, condition.mode, 0.0)
        surer = condition.surer and self.restated(condition.surer, lane)
        moved = Condition(contrasts, condition.mode, self.factor * condition.noise, surer)
        return _bracketed(moved, link.function == "mean") if self.demand.is_trees else moved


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
