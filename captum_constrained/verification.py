"""The final check: cast an attempt as it will be returned, test it, and ask the user's model."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .models.protocol import Scorer
from .problem.attempt import Attempt
from .problem.batch import where_true
from .problem.goal import Goal, Scores
from .problem.outcome import Outcome
from .problem.protocol import Problem

# How far the printed values may move the confidence, as a share of the change in it.
CONFIDENCE_SLACK = 0.01


def verify(
    problem: Problem, scorer: Scorer, goal: Goal, attempt: Attempt, is_printed: bool
) -> Outcome:
    """The one place where success is decided. `is_printed` also checks the values to print."""
    attempt, legal, unchanged = problem.as_returned(attempt)
    shortened = problem.shortened(attempt.points) if is_printed else None
    after = scorer.before
    if len(legal):  # A model is never shown an empty batch.
        after = _score_with_shortened(scorer, goal, attempt.points, shortened)
    outcome = Outcome(goal, scorer.before, after, attempt, legal, unchanged, shortened)
    if outcome.success.all():
        return outcome
    hopeless = (problem.empty | (legal & problem.single)) & ~outcome.success
    bound = attempt.lower_bound.masked_fill(hopeless, math.inf)
    return replace(outcome, attempt=replace(attempt, lower_bound=bound))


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
