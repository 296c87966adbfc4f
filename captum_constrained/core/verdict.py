"""The final check of flat rows: round them, test every constraint, and ask the user's model."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..projectors.geometry.batch import where_true
from ..projectors.geometry.emptiness import proved_single
from .digits import rounded_onward
from .goal import Goal, Request, Scores
from .loop import Attempt
from .outcome import Outcome, as_numpy, warn_if_short
from .problem import Problem

# How far the printed values may move the confidence, as a share of the change in it.
CONFIDENCE_SLACK = 0.01

UNREACHABLE = "No allowed change reaches the goal."
NOTHING_MAY_CHANGE = "The constraints leave no other point to move to."
NO_ALLOWED_POINT = "No point that meets all constraints was found."
GAVE_UP = "The search ended short of the goal."
FORCED = "The input itself breaks a constraint, so part of the change is forced."
PART_IS_FORCED = "Part of the change is forced."


@dataclass(frozen=True)
class Verdict(Outcome):
    """The outcome of a problem, with the (N, D) points that are returned.

    Attributes:
        shortened: For rows that print value by value, the points with fewer digits.
    """

    problem: Problem
    points: Tensor
    shortened: Tensor | None = None

    @property
    def stuck(self) -> Tensor:
        return self.legal & proved_single(self.problem.allowed)

    def reasons(self) -> np.ndarray:
        """For each row, why it failed or was forced to move; empty otherwise."""
        reasons = np.full(len(self.success), "", dtype=object)
        problem = self.problem
        if self.success.all() and not problem.forced.any() and not problem.doubt:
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
        for row, sentence in self.problem.outside_bounds().items():
            reasons[row] = f"{sentence} {reasons[row].removeprefix(FORCED) or PART_IS_FORCED}"
        if problem.doubt:
            searched = as_numpy(~self.infeasible & ~(self.success & self.unchanged))
            reasons[searched] = [f"{why} {problem.doubt}".strip() for why in reasons[searched]]
        if problem.grounds and (proved := np.flatnonzero(as_numpy(self.infeasible)).tolist()):
            reasons[proved] += np.array(problem.grounds(problem, proved), object)
        return reasons


def verify(
    problem: Problem,
    goal: Goal,
    before: Scores,
    attempt: Attempt,
    score: Callable[[Tensor, Tensor], Scores],
    is_printed: bool,
) -> Verdict:
    """Round the attempt as it will be returned, check every constraint, and ask the model.

    Args:
        score: The model's scores for changed versions of the given rows.
        is_printed: Whether to check values with fewer digits too, in the same call of the model.
    """
    allowed = problem.allowed
    if problem.doubt:
        attempt = replace(Attempt.unchanged(attempt.points), iterations=attempt.iterations)
    points = allowed.layout.rounded(attempt.points)
    legal = allowed.contains(points)
    # Selecting the origin also restores the sign of an untouched zero.
    points = torch.where(legal[:, None] & (points != allowed.origin), points, allowed.origin)
    legal |= ~problem.forced
    unchanged = (points == allowed.origin).all(1)
    claims = attempt.proved, attempt.lower_bound, attempt.iterations
    is_printed &= all(len(shape) <= 1 for shape in allowed.layout.shapes)
    shortened = rounded_onward(allowed, points) if is_printed else None
    after, shortened = _score_both(goal, before, points, shortened, score)
    verdict = Verdict(goal, before, after, legal, unchanged, *claims, problem, points, shortened)
    if verdict.success.all():
        return verdict
    hopeless = (problem.empty | verdict.stuck) & ~verdict.success
    return replace(verdict, lower_bound=attempt.lower_bound.masked_fill(hopeless, math.inf))


def _score_both(
    goal: Goal,
    before: Scores,
    points: Tensor,
    shortened: Tensor | None,
    score: Callable[[Tensor, Tensor], Scores],
) -> tuple[Scores, Tensor | None]:
    """The scores of `points`, and `shortened` with exact values wherever it scores otherwise."""
    rows = torch.arange(len(points), device=points.device)
    if shortened is None or shortened is points:
        return score(points, rows), shortened
    tried = where_true((shortened != points).any(1))
    both = score(torch.cat([points, shortened[tried]]), torch.cat([rows, tried]))
    goal, exact, rough = goal.take(tried), both.take(tried), both.take(slice(len(rows), None))
    start, end, typed = (goal.of_target(s.confidence) for s in (before.take(tried), exact, rough))
    differs = (goal.met(rough) != goal.met(exact)) | (rough.decided != exact.decided).any(1)
    differs |= ~((typed - end).abs() <= CONFIDENCE_SLACK * (end - start).abs())
    shortened[tried[differs]] = points[tried[differs]]
    return both.take(rows), shortened


def verify_no_rows(
    problem: Problem, request: Request, nothing: Scores, target: Tensor | None = None
) -> list[Verdict]:
    """Each direction's verdict on an empty batch, which the model is never shown."""
    attempt = Attempt.unchanged(problem.allowed.origin)
    return [
        verify(problem, goal, nothing, attempt, lambda *_: nothing, True)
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
