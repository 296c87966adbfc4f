"""Each row's final result, as judged by the user's own model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .attempt import Attempt
from .containers import join_rows
from .goal import Goal, Scores

STATUSES = ("optimal", "found", "already_met", "infeasible", "not_found")


@dataclass(frozen=True)
class Verdict:
    """What the other models of a call say of each row.

    Attributes:
        agreed: (N,) whether all that have to accept it do.
        confidence: (N, models) that of the user's other models, if there are any.
        refit_share: (N,) the share of unseen refits that accept it, if there are any.
    """

    agreed: Tensor
    confidence: Tensor | None
    refit_share: Tensor | None


@dataclass(frozen=True)
class Ranges:
    """Each row's (N, D) box of values that work, and (N,) whether that was proved."""

    low: Tensor
    high: Tensor
    proved: Tensor


@dataclass(frozen=True)
class Outcome:
    """The model's scores before and after a change, and what the search claims for it.

    Attributes:
        after: The scores of exactly the values that are returned.
        attempt: Those values, and what the search claims for them.
        legal: Whether they obey every constraint.
        unchanged: Whether they are the input's own.
        shortened: For rows that print value by value, the same values with fewer digits.
    """

    goal: Goal
    before: Scores
    after: Scores
    attempt: Attempt
    legal: Tensor
    unchanged: Tensor
    shortened: Tensor | None
    verdict: Verdict | None = None
    ranges: Ranges | None = None

    @cached_property
    def final(self) -> Scores:
        """The final scores. Unchanged rows keep `before`, as another batch may round otherwise."""
        if not self.unchanged.any():
            return self.after
        rows = torch.arange(len(self.unchanged), device=self.unchanged.device)
        return join_rows([self.after, self.before]).take(rows + len(rows) * self.unchanged)

    @cached_property
    def success(self) -> Tensor:
        success = self.legal & self.goal.met(self.final)
        return success if self.verdict is None else success & self.verdict.agreed

    @cached_property
    def infeasible(self) -> Tensor:
        return (self.attempt.lower_bound == math.inf) & ~self.success

    def status(self) -> np.ndarray:
        flags = self.success, self.unchanged, self.attempt.proved, self.infeasible
        success, unchanged, proved, infeasible = map(as_numpy, flags)
        status = np.full(len(success), "not_found", "U11")
        status[infeasible], status[success] = "infeasible", "found"
        status[success & proved], status[success & unchanged] = "optimal", "already_met"
        return status

    def fields(self, distance: Tensor, classes: np.ndarray | None) -> dict[str, Any]:
        """The parts of an `Explanation` that do not depend on the kind of input.

        Args:
            classes: The labels of the score columns, if not their numbers.
        """
        goal, task = self.goal.aimed_at(self.final), self.before.task
        values = {
            "target": goal.target,
            "predicted": self._predicted(self.before),
            "predicted_after": self._predicted(self.final),
            "rising": goal.rising,
            "confidence_before": goal.confidence(self.before),
            "confidence": goal.confidence(self.final),
            "iterations": self.attempt.iterations,
            "success": self.success,
        }
        fields: dict[str, Any] = {name: as_numpy(value) for name, value in values.items()}
        status, sizes, success = self.status(), as_numpy(distance), fields["success"]
        bound = as_numpy(self.attempt.lower_bound)
        reached = np.where(as_numpy(self.attempt.proved), sizes, np.minimum(bound, sizes))
        fields["lower_bound"] = np.where(success, reached, bound)
        # A row that failed and did not move has no distance: zero would read as a free success.
        sizes[~success & as_numpy(self.unchanged)] = math.nan
        sizes[status == "infeasible"] = math.inf
        unset = np.full(len(sizes), math.nan)
        fields["threshold"] = unset if goal.threshold is None else as_numpy(goal.threshold)
        for name, value in (("limit", goal.limit), ("among", goal.among), ("versus", goal.versus)):
            fields[name] = None if value is None else as_numpy(value)
        if classes is not None:
            by_label = [] if task == "multilabel" else ["predicted", "predicted_after"]
            fields.update({name: classes[fields[name]] for name in ["target", *by_label]})
            fields["classes"] = tuple(classes.tolist())
        if self.before.raw is not None and self.final.raw is not None:
            fields["raw_output"] = as_numpy(torch.stack([self.before.raw, self.final.raw], 1))
        if self.verdict and self.verdict.confidence is not None:
            fields["others_confidence"] = as_numpy(self.verdict.confidence)
        if self.verdict and self.verdict.refit_share is not None:
            fields["refit_share"] = as_numpy(self.verdict.refit_share.where(self.success, math.nan))
        shortened = None if self.shortened is None else as_numpy(self.shortened)
        return fields | dict(status=status, distance=sizes, task=task, shortened=shortened)

    def _predicted(self, scores: Scores) -> Tensor:
        is_multilabel = scores.task == "multilabel"
        return self.goal.of_target(scores.decided) if is_multilabel else scores.predicted


def as_numpy(values: Tensor) -> np.ndarray:
    return values.cpu().numpy().copy()
