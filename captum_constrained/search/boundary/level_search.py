"""Trying the levels of columns that have no gradient.

For each lane, a beam search changes one more category at a time, by forward passes. The most
promising sets of levels are then held still while the gradient search moves the other columns.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...models.network.model import Network
from ...problem.allowed import AllowedSet
from ...problem.attempt import Attempt
from ...problem.batch import where_true
from ...problem.budget import Budget, clock
from ...problem.distance import Distance
from ...problem.goal import Goal
from ...projectors.projection.emptiness import proved_single
from ...projectors.projection.nearest import project
from ..loop import Stepper, perturb_and_project, take_state
from .levels import Category, categories, keep_to_embeddings, without_gradient
from .steppers import Opening, open_search

BEAM = 8  # Sets of levels that are kept by each of two rankings.

MakeStepper = Callable[[Network, Tensor, Opening], Stepper]


@dataclass(frozen=True)
class LaneTask:
    """What is asked of a batch of lanes.

    Attributes:
        level: (N,) the strength to reach.
        opening: The gradient at the origin.
    """

    network: Network
    allowed: AllowedSet
    goal: Goal
    distance: Distance
    level: Tensor
    opening: Opening

    def take(self, lanes: Tensor) -> LaneTask:
        return take_state(self, lanes)

    def follow_gradient(self, make_stepper: MakeStepper, budget: Budget) -> Attempt:
        stepper = make_stepper(self.network, self.level, self.opening)
        return perturb_and_project(stepper, self.allowed, self.goal, self.distance, budget)

    def margins(self, points: Tensor) -> Tensor:
        strength = self.network.link.strength(self.network.outputs(points), self.goal)
        return (self.goal.sign * (strength - self.level)).nan_to_num(-math.inf, math.inf, -math.inf)

    def judge(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's distance if it is a success, else inf; and its margin if it is allowed."""
        margin = self.margins(points).masked_fill(~self.allowed.contains(points), -math.inf)
        return self.distance(self.allowed, points).masked_fill(margin < 0, math.inf), margin


def descend(task: LaneTask, make_stepper: MakeStepper, budget: Budget, batch_size: int) -> Attempt:
    """The gradient search, bettered where another level of a column with no gradient can."""
    if (task.allowed.is_discrete or task.allowed.formulas) and task.allowed.replacement is None:
        silent = without_gradient(task.allowed, task.opening.gradient)
        if silent.any():
            return _try_levels(task, silent, make_stepper, budget, batch_size)
    return task.follow_gradient(make_stepper, budget)


def _try_levels(
    task: LaneTask, silent: Tensor, make_stepper: MakeStepper, budget: Budget, batch_size: int
) -> Attempt:
    budget = budget.for_one_of(3)  # The three stages share a row's seconds.
    keep_to_embeddings(task.network, task.allowed, silent)
    every = torch.arange(len(silent), device=silent.device)
    best = task.take(every).follow_gradient(make_stepper, budget)
    sizes, margins = task.judge(best.points)

    def offer(lanes: Tensor, attempt: Attempt) -> None:
        judged = zip(lanes.tolist(), *task.take(lanes).judge(attempt.points), strict=True)
        for place, (lane, size, margin) in enumerate(judged):
            if size < sizes[lane] or (sizes[lane] == math.inf and margin > margins[lane]):
                sizes[lane], margins[lane] = size, margin
                best.points[lane] = attempt.points[place]
                best.iterations[lane] = attempt.iterations[place]

    starts = project(task.allowed, task.allowed.origin, task.distance.scale)
    for group in where_true(silent.any(1)).split(max(1, batch_size // (2 * BEAM + 2))):
        shortlists = [
            _Beam(task.take(lane), starts[lane], silent[lane][0], batch_size).shortlist(
                float(sizes[lane]), budget.deadline()
            )
            for lane in group.split(1)
        ]
        counts = group.new_tensor([len(points) for points in shortlists])
        owners, points = group.repeat_interleave(counts), torch.cat(shortlists)
        each = budget.for_one_of(int(counts.max()))
        for lanes, some in zip(owners.split(batch_size), points.split(batch_size), strict=True):
            offer(lanes, Attempt.unchanged(some))
            free = ~proved_single(task.allowed.take(lanes).pinned(~silent[lanes], some))
            if len(lanes := lanes[free]):
                held = _holding(task.take(lanes), silent[lanes], some[free], budget.max_steps)
                offer(lanes, held.follow_gradient(make_stepper, each))
    return best


def _holding(task: LaneTask, silent: Tensor, points: Tensor, steps: int) -> LaneTask:
    """The task that is left once the `silent` features are held where `points` have them."""
    allowed = task.allowed.pinned(~silent, points)
    if allowed.limits or allowed.opaque or allowed.convex or allowed.either or allowed.formulas:
        return replace(task, allowed=allowed)  # These constraints read the true origin.
    allowed = replace(allowed, origin=torch.where(silent, points, allowed.origin))
    first = task.network.forward(allowed.origin)
    opening = open_search(task.network.link, first, task.goal, allowed, task.distance, steps)
    return replace(task, allowed=allowed, opening=opening)


class _Beam:
    """The search of one lane. A set of levels is a vector with an entry for each category."""

    def __init__(self, task: LaneTask, start: Tensor, silent: Tensor, batch_size: int) -> None:
        self._task, self._start, self._batch_size = task, start, batch_size
        self._categories: list[Category] = categories(task.allowed, silent)
        self._first = torch.stack([each.level_of(start[0]).to(start) for each in self._categories])
        lower, upper = task.allowed.box()
        scale = 1.0 if task.distance.scale is None else task.distance.scale
        slopes = task.opening.gradient * (lower < upper) * scale
        # How much margin a unit of distance buys among the other columns.
        self._rate = float(slopes.norm(2 if task.distance.norm == 2 else math.inf))

    def shortlist(self, bound: float, deadline: float) -> Tensor:
        """(M, D) points that are worth finishing, given a success at the distance `bound`."""
        beam, pool, winner = self._first[None], [], self._first[None][:0]
        for _ in self._categories:
            tried = self._neighbours(beam)
            size, margin, is_met = self._score(tried, bound, deadline)
            if is_met.any():
                place = size.masked_fill(~is_met, math.inf).argmin()
                bound, winner = float(size[place]), tried[place, None]
            kept = self._promising(size, margin, bound)
            beam = tried[kept]
            pool.append((beam, size[kept], margin[kept]))
            if len(beam) == 0:
                break
        levels, size, margin = (torch.cat(part) for part in zip(*pool, strict=True))
        kept = self._promising(size, margin, bound)
        return self._points(torch.cat([self._first[None], winner, levels[kept]]))

    def _neighbours(self, beam: Tensor) -> Tensor:
        """Each set with one more category changed."""
        sets = []
        for place, category in enumerate(self._categories):
            others = category.levels[category.levels != self._first[place]]
            parents = beam[beam[:, place] == self._first[place]]
            sets.append(parents.repeat_interleave(len(others), 0))
            sets[-1][:, place] = others.repeat(len(parents))
        return torch.cat(sets).unique(dim=0)

    def _score(self, sets: Tensor, bound: float, deadline: float) -> tuple[Tensor, Tensor, Tensor]:
        """Distances, margins and successes. Sets that are not worth a pass have margin -inf."""
        size = sets.new_full((len(sets),), math.inf, dtype=torch.float64)
        margin, is_met = -size, size < 0
        for places in torch.arange(len(sets), device=sets.device).split(self._batch_size):
            if len(places) == 0 or clock() > deadline:
                break
            task, points = self._task.take(0 * places), self._points(sets[places])
            size[places] = task.distance(task.allowed, points)
            # The other columns may yet mend a rule that ties them to a category.
            apart = replace(
                task.allowed, inequalities=None, balls=[], convex=[], opaque=[], either=[]
            )
            worth = where_true(apart.contains(points) & (size[places] < bound))
            if len(worth):
                task, points, places = task.take(worth), points[worth], places[worth]
                margin[places] = task.margins(points)
                is_met[places] = (margin[places] >= 0) & task.allowed.contains(points)
        return size, margin, is_met

    def _promising(self, size: Tensor, margin: Tensor, bound: float) -> Tensor:
        """The sets that look cheapest to finish, and, as bounds may bar that, the nearest."""
        open_sets = where_true((size < bound) & (margin > -math.inf))
        size, margin, norm = size[open_sets], margin[open_sets], self._task.distance.norm
        rest = (-margin).clamp(min=0) / max(self._rate, 1e-6)
        estimate = size.hypot(rest) if norm == 2 else size + rest
        rankings = (each.argsort(stable=True)[:BEAM] for each in (estimate, -margin))
        return open_sets[torch.cat(list(rankings)).unique()]

    def _points(self, sets: Tensor) -> Tensor:
        points = self._start.repeat(len(sets), 1)
        for category, levels in zip(self._categories, sets.T, strict=True):
            category.write(points, levels)
        return self._task.allowed.take(sets.new_zeros(len(sets)).long()).followed(points)
