"""The paper's Algorithm 1: perturb toward the goal, project onto the constraints, repeat."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet
from ..problem.attempt import Attempt
from ..problem.batch import where_true
from ..problem.budget import Budget, clock
from ..problem.distance import Distance
from ..problem.goal import Goal
from ..projectors.projection.implied import with_implied_bounds
from ..projectors.projection.nearest import project

PerLane = TypeVar("PerLane")


@dataclass
class Lanes:
    """The searches that are still running; a lane is one row in one direction.

    Attributes:
        ids: Each lane's position among those that the loop was given.
        points: Where each lane is now.
        margin: How far `points` are past the goal; negative when short of it.
        best: The nearest point that met the goal, or until then the one that came closest.
        best_size: Distance of `best`; inf until the goal has been met.
        steps: Steps taken so far.
    """

    ids: Tensor
    allowed: AllowedSet
    goal: Goal
    distance: Distance
    points: Tensor
    margin: Tensor
    best: Tensor
    best_margin: Tensor
    best_size: Tensor
    steps: Tensor

    @property
    def has_met(self) -> Tensor:
        return self.best_size < math.inf

    def project(self, candidate: Tensor) -> Tensor:
        return project(self.allowed, candidate, self.distance.scale)


class Stepper(Protocol):
    """The model's side of the loop."""

    def margin(self, lanes: Lanes) -> Tensor:
        """Score `lanes.points`: float64, not negative where the goal is met."""

    def finished(self, lanes: Lanes) -> Tensor:
        """Which lanes have nothing more to try."""

    def keep(self, rows: Tensor) -> None:
        """Forget all lanes but these."""

    def step(self, lanes: Lanes) -> Tensor:
        """Perturb each point and project it."""


def perturb_and_project(
    stepper: Stepper, allowed: AllowedSet, goal: Goal, distance: Distance, budget: Budget
) -> Attempt:
    """Run all lanes as one batch, dropping each as it finishes, and return the best of each."""
    attempt, allowed = Attempt.unchanged(allowed.origin), with_implied_bounds(allowed)
    start = project(allowed, allowed.origin, distance.scale)
    nothing = torch.full_like(attempt.lower_bound, math.inf)
    ids = torch.arange(len(start), device=start.device)
    steps = attempt.iterations.clone()
    lanes = Lanes(ids, allowed, goal, distance, start, -nothing, start, -nothing, nothing, steps)
    previous, seconds_each = clock(), 0.0
    while len(lanes.ids):
        lanes.margin = stepper.margin(lanes).nan_to_num(-math.inf, math.inf, -math.inf)
        _record_best(lanes)
        now = clock()
        previous, seconds_each = now, seconds_each + (now - previous) / len(lanes.ids)
        done = stepper.finished(lanes) | (lanes.steps >= budget.max_steps)
        if budget.time_limit is not None and seconds_each >= budget.time_limit:
            done = torch.ones_like(done)
        if done.any():
            attempt.points[lanes.ids[done]] = lanes.best[done]
            attempt.iterations[lanes.ids[done]] = lanes.steps[done]
            if done.all():
                break
            going = where_true(~done)
            lanes = take_state(lanes, going)
            stepper.keep(going)
        lanes.points = stepper.step(lanes)
        lanes.steps += 1
    return attempt


def take_state(state: PerLane, rows: Tensor) -> PerLane:
    """The given rows of a dataclass whose fields are per-row tensors or have a `take` method."""
    values: dict[str, Any] = {
        name: value[rows] if isinstance(value, Tensor) else value.take(rows)
        for name, value in vars(state).items()
    }
    return replace(state, **values)  # type: ignore[type-var]


def _record_best(lanes: Lanes) -> None:
    size = torch.full_like(lanes.best_size, math.inf)
    met = lanes.margin >= 0
    if met.any():
        size = torch.where(met, lanes.distance(lanes.allowed, lanes.points), size)
        if lanes.distance.norm == 0:  # Among changes of as many groups, prefer the shortest.
            length = lanes.distance.length(lanes.points - lanes.allowed.origin).double()
            size = size + 0.5 * length / (1 + length)
    better = (size < lanes.best_size) | (~lanes.has_met & (lanes.margin > lanes.best_margin))
    if (lanes.allowed.is_coupled or len(lanes.allowed.limits) > 1) and better.any():
        better &= lanes.allowed.contains(lanes.points)
    if better.all():
        lanes.best = lanes.points
    elif better.any():
        lanes.best = torch.where(better[:, None], lanes.points, lanes.best)
    lanes.best_margin = torch.where(better, lanes.margin, lanes.best_margin)
    lanes.best_size = torch.where(better, size, lanes.best_size)
