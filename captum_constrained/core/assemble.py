"""From a verdict on flat rows to an `Explanation` in the user's own types."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from .containers import by_row
from .explanation import Explanation
from .outcome import as_numpy
from .verdict import Verdict, sizes


class Inputs(Protocol):
    """The way back from flat (N, D) tensors to what the user passed."""

    @property
    def index(self) -> np.ndarray:
        """Row labels."""

    def restore(self, points: Tensor) -> Any:
        """Points, with the inputs' type and dtypes."""

    def like(self, values: Tensor) -> Any:
        """Other per-feature numbers, with the inputs' type and shape."""


def assemble(
    verdict: Verdict,
    inputs: Inputs,
    *,
    signed: bool,
    classes: np.ndarray | None = None,
    class_names: Mapping[Any, str] | None = None,
    cutoff: str = "",
) -> Explanation:
    """Build the result.

    Args:
        classes: The labels of the score columns, if not their numbers.
        cutoff: A sentence on the model's own decision threshold, if it has one.
    """
    problem, points = verdict.problem, verdict.points
    allowed = problem.allowed
    feature_mask, changed_ids = _changes(verdict)

    delta = points - allowed.origin
    if problem.distance.flat is not None:
        is_number = ~allowed.layout.is_text & (
            True if allowed.missing is None else ~allowed.missing
        )
        delta = delta.masked_fill((delta != 0) & ~is_number, math.nan)

    return Explanation(
        inputs=inputs.restore(allowed.origin.clone()),
        counterfactual=inputs.restore(points),
        delta=inputs.like(delta),
        attribution=inputs.like(sizes(verdict, signed)),
        **verdict.fields(problem.distance(allowed, points), classes),
        forced=as_numpy(problem.forced),
        reason=verdict.reasons(),
        terms=np.full(len(points), f"{cutoff} {problem.in_words()}".strip(), object),
        index=inputs.index,
        feature_mask=None if feature_mask is None else inputs.like(feature_mask),
        changed_ids=changed_ids,
        shortened=None if verdict.shortened is None else as_numpy(verdict.shortened),
        feature_names=allowed.layout.names,
        class_names=class_names,
        one_hot=tuple(tuple(block.tolist()) for block, _ in allowed.one_hot),
        is_removal=allowed.replacement is not None,
    )


def _changes(verdict: Verdict) -> tuple[Tensor | None, np.ndarray]:
    """Each feature's group id, if there are groups, and each row's changed ids."""
    allowed = verdict.problem.allowed
    groups = allowed.given_groups or allowed.regions
    moved = verdict.points != allowed.origin
    rows, ids = np.nonzero(as_numpy(groups.any(moved) if groups else moved))
    feature_mask = None
    if groups:
        feature_mask = groups.of_features(moved.device).expand_as(moved)
        if groups.labels is not None:
            feature_mask, ids = groups.labels[feature_mask], as_numpy(groups.labels)[ids]
    return feature_mask, by_row(ids, np.searchsorted(rows, np.arange(len(moved) + 1)))
