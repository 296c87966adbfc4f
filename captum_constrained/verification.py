"""The final check: cast an attempt as it will be returned, test it, and ask the user's model."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .models.protocol import Jury, Scorer
from .problem.attempt import Attempt
from .problem.batch import take, where_true
from .problem.goal import Goal, Scores
from .problem.outcome import Outcome, Ranges, Verdict
from .problem.protocol import Problem

# How far the printed values may move the confidence, as a share of the change in it.
CONFIDENCE_SLACK = 0.01


def verify(
    problem: Problem,
    scorer: Scorer,
    goal: Goal,
    attempt: Attempt,
    is_printed: bool,
    jury: Jury | None,
) -> Outcome:
    """The one place where success is decided. `is_printed` also checks the values to print."""
    attempt, legal, unchanged = problem.as_returned(attempt)
    shortened = problem.shortened(attempt.points) if is_printed else None
    after = scorer.before
    if len(legal):  # A model is never shown an empty batch.
        after = _score_with_shortened(scorer, goal, attempt.points, shortened)
    verdict = _ask_jury(jury, goal, attempt.points, shortened) if jury else None
    outcome = Outcome(goal, scorer.before, after, attempt, legal, unchanged, shortened, verdict)
    if outcome.success.all():
        return outcome
    hopeless = (problem.empty | (legal & problem.single)) & ~outcome.success
    bound = attempt.lower_bound.masked_fill(hopeless, math.inf)
    return replace(outcome, attempt=replace(attempt, lower_bound=bound))


def verify_ranges(
    problem: Any,
    scorer: Scorer,
    jury: Jury | None,
    outcome: Outcome,
    widened: tuple[Ranges, Tensor, Tensor],
) -> Outcome:
    """The outcome with its ranges, less those at some point of which the same checks fail."""
    (ranges, points, rows), answers = widened, outcome.attempt.points
    if len(rows):
        goal = outcome.goal.take(rows)
        works = problem.allowed.take(rows).contains(points) & goal.met(scorer.score(points, rows))
        failed = rows[~(works & jury.verdict(points, rows, goal).agreed if jury else works)]
        ranges.low[failed] = ranges.high[failed] = answers[failed]
    return replace(outcome, ranges=ranges)


def _ask_jury(jury: Jury, goal: Goal, points: Tensor, shortened: Tensor | None) -> Verdict:
    """The verdict on `points`. Rows of `shortened` that it refuses are made exact again."""
    rows = torch.arange(len(points))
    shortened = points if shortened is None else shortened
    tried = where_true((shortened != points).any(1))
    both = torch.cat([rows, tried])
    verdict = jury.verdict(torch.cat([points, shortened[tried]]), both, goal.take(both))
    refused = tried[~verdict.agreed[len(rows) :]]
    shortened[refused] = points[refused]
    return Verdict(
        verdict.agreed[rows],
        *(take(each, rows) for each in (verdict.confidence, verdict.refit_share)),
    )


def _score_with_shortened(
    scorer: Scorer, goal: Goal, points: Any, shortened: Tensor | None
) -> Scores:
    """The scores of `points`. Rows of `shortened` that score otherwise are made exact again."""
    rows = torch.arange(len(points), device=goal.target.device)
    if shortened is None or shortened is points:
        return scorer.score(points, rows)
    tried = where_true((shortened != points).any(1))
    both = scorer.score(torch.cat([points, shortened[tried]]), torch.cat([rows, tried]))
    goal, before = goal.take(tried), scorer.before.take(tried)
    exact, rough = both.take(tried), both.take(slice(len(rows), None))
    start, end, typed = (goal.confidence(each) for each in (before, exact, rough))
    differs = (goal.met(rough) != goal.met(exact)) | (rough.decided != exact.decided).any(1)
    differs |= ~((typed - end).abs() <= CONFIDENCE_SLACK * (end - start).abs())
    shortened[tried[differs]] = points[tried[differs]]
    return both.take(rows)
