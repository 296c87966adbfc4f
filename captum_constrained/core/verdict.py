"""The final check: the one place where success is decided, by the user's own model."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..errors import NotMetWarning
from ..projectors.geometry.emptiness import proved_single
from .goal import Goal, Request, Scores
from .loop import Attempt
from .problem import Problem

STATUSES = ("optimal", "found", "already_met", "infeasible", "not_found")

UNREACHABLE = "No allowed change reaches the goal."
NOTHING_MAY_CHANGE = "The constraints leave no other point to move to."
NO_ALLOWED_POINT = "No point that meets all constraints was found."
GAVE_UP = "The search ended short of the goal."
FORCED = "The input itself breaks a constraint, so part of the change is forced."


@dataclass(frozen=True)
class Verdict:
    """An attempt as the user's model and the constraints judge it."""

    problem: Problem
    goal: Goal
    before: Scores
    after: Scores
    attempt: Attempt
    points: Tensor
    legal: Tensor
    success: Tensor

    @cached_property
    def stuck(self) -> Tensor:
        return self.legal & proved_single(self.problem.allowed)

    @cached_property
    def infeasible(self) -> Tensor:
        if self.success.all():
            return ~self.success
        proof = self.problem.empty | self.stuck | (self.attempt.lower_bound == math.inf)
        return proof & ~self.success

    def status(self) -> np.ndarray:
        already = self.success & (self.points == self.problem.allowed.origin).all(1)
        cases = [already, self.success & self.attempt.proved, self.success, self.infeasible]
        names = ["already_met", "optimal", "found", "infeasible"]
        return np.select([case.cpu().numpy() for case in cases], names, "not_found")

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
    after = score(points)
    # The same input must not get two verdicts because it was scored in two batches.
    same = (points == allowed.origin).all(1, keepdim=True)
    after = Scores(
        torch.where(same, before.confidence, after.confidence),
        torch.where(same, before.decided, after.decided),
    )
    return Verdict(problem, goal, before, after, attempt, points, legal, legal & goal.met(after))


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
    short = ~torch.stack([verdict.success for verdict in verdicts]).all(0)
    if short.any():
        row = int(short.nonzero()[0])
        reason = next(v.reasons()[row] for v in verdicts if not v.success[row])
        warnings.warn(
            f"The goal was not met for {int(short.sum())} of {len(short)} rows, whose attribution "
            f"is that of the best attempt. Row {row}: {reason} explain() gives each row's status.",
            NotMetWarning,
            stacklevel=3,
        )
    return torch.stack([sizes(verdict, signed) for verdict in verdicts]).mean(0)
