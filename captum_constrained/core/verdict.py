"""The final check of flat rows: round them, test every constraint, and ask the user's model."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..projectors.geometry.emptiness import proved_single
from .goal import Goal, Request, Scores
from .loop import Attempt
from .outcome import Outcome, as_numpy, warn_if_short
from .problem import Problem

UNREACHABLE = "No allowed change reaches the goal."
NOTHING_MAY_CHANGE = "The constraints leave no other point to move to."
NO_ALLOWED_POINT = "No point that meets all constraints was found."
GAVE_UP = "The search ended short of the goal."
FORCED = "The input itself breaks a constraint, so part of the change is forced."


@dataclass(frozen=True)
class Verdict(Outcome):
    """The outcome of a problem, with the (N, D) points that are returned."""

    problem: Problem
    points: Tensor

    @property
    def stuck(self) -> Tensor:
        return self.legal & proved_single(self.problem.allowed)

    def reasons(self) -> np.ndarray:
        """For each row, why it failed or was forced to move; empty otherwise."""
        reasons = np.full(len(self.success), "", dtype=object)
        if self.success.all() and not self.problem.forced.any():
            return reasons
        for rows, reason in (
            (self.problem.forced, FORCED),
            (~self.success, GAVE_UP),
            (~self.legal, NO_ALLOWED_POINT),
            (self.infeasible, UNREACHABLE),
            (self.infeasible & self.stuck, NOTHING_MAY_CHANGE),
        ):
            reasons[rows.cpu().numpy()] = reason
        reasons[list(self.problem.conflicts)] = list(self.problem.conflicts.values())
        return reasons


def verify(
    problem: Problem,
    goal: Goal,
    before: Scores,
    attempt: Attempt,
    score: Callable[[Tensor], Scores],
) -> Verdict:
    """Round the attempt as it will be returned, check every constraint, and ask the model."""
    allowed = problem.allowed
    points = allowed.layout.rounded(attempt.points)
    legal = allowed.contains(points)
    # Selecting the origin also restores the sign of an untouched zero.
    points = torch.where(legal[:, None] & (points != allowed.origin), points, allowed.origin)
    legal |= ~problem.forced
    unchanged = (points == allowed.origin).all(1)
    claims = attempt.proved, attempt.lower_bound, attempt.iterations
    verdict = Verdict(goal, before, score(points), legal, unchanged, *claims, problem, points)
    if verdict.success.all():
        return verdict
    hopeless = (problem.empty | verdict.stuck) & ~verdict.success
    return replace(verdict, lower_bound=attempt.lower_bound.masked_fill(hopeless, math.inf))


def verify_no_rows(
    problem: Problem, request: Request, nothing: Scores, target: Tensor | None = None
) -> list[Verdict]:
    """Each direction's verdict on an empty batch, which the model is never shown."""
    attempt = Attempt.unchanged(problem.allowed.origin)
    return [
        verify(problem, goal, nothing, attempt, lambda _: nothing)
        for goal in request.goals(nothing, target)
    ]


def sizes(verdict: Verdict, signed: bool) -> Tensor:
    """(N, D) attribution: the scaled change; with groups, its length over the group's size."""
    allowed = verdict.problem.allowed
    steps = verdict.problem.distance.steps(allowed, verdict.points)
    if signed:
        steps = steps * verdict.goal.sign[:, None].to(steps.dtype)
    groups = allowed.groups
    if groups.are_features:
        return steps if signed else steps.abs_()
    shares = groups.sum(steps.square()).sqrt() / groups.sum(torch.ones_like(steps)).clamp(min=1)
    return groups.spread(torch.where(groups.sum(steps) < 0, -shares, shares) if signed else shares)


def attribution(verdicts: list[Verdict], signed: bool) -> Tensor:
    """The mean attribution over directions, with a warning for rows that fell short."""
    success = as_numpy(torch.stack([verdict.success for verdict in verdicts]))
    if not success.all():
        reasons = np.choose(success.argmin(0), [verdict.reasons() for verdict in verdicts])
        warn_if_short(success.min(0), reasons, stacklevel=3)
    return torch.stack([sizes(verdict, signed) for verdict in verdicts]).mean(0)
