"""A call's arguments, checked once and put in the form that every search reads."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..projectors.base import (
    Projector,
    allowed_set,
    as_projectors,
    describe_conflict,
    find_conflict,
)
from ..projectors.box import Bounds, TowardBaselines
from ..projectors.geometry.allowed import AllowedSet
from ..projectors.geometry.batch import as_tensor, where_true
from ..projectors.geometry.emptiness import proved_empty
from ..projectors.geometry.groups import Groups
from ..projectors.geometry.layout import Layout
from ..projectors.mask import Removal
from ..projectors.words import rule_in_words
from .distance import Distance

MOST_CONFLICTS_NARROWED = 20


@dataclass(frozen=True)
class Problem:
    """The constraints and the distance for a batch.

    Attributes:
        allowed: Where each row may go.
        distance: What to minimise.
        forced: (N,) rows whose input breaks a constraint, and so has to change.
        conflicts: For each row with no allowed point at all, a sentence that names the cause.
        projectors: The constraints as they were given.
        doubt: Why no search of this model proves anything, if that is so.
        grounds: Says, for some infeasible rows, which learned rules each verdict rests on.
    """

    allowed: AllowedSet
    distance: Distance
    forced: Tensor
    conflicts: dict[int, str]
    projectors: list[Projector]
    doubt: str = ""
    grounds: Callable[[Problem, list[int]], list[str]] | None = None

    @property
    def empty(self) -> Tensor:
        """(N,) rows with no allowed point."""
        empty = torch.zeros_like(self.forced)
        if self.conflicts:
            empty[list(self.conflicts)] = True
        return empty

    def in_words(self) -> str:
        """How a change is measured, and the rules in force."""
        unit = "features" if self.allowed.groups.are_features else "groups"
        sizes = f"the number of changed {unit}", "the sum of the changes", "the Euclidean length"
        is_scaled = self.distance.norm and self.distance.scale is not None
        size = sizes[self.distance.norm] + ", in units of each feature's scale" * bool(is_scaled)
        rules = "; ".join(filter(None, map(rule_in_words, self.projectors)))
        return f"Size is {size}. " + (f"Rules: {rules}." if rules else "There are no rules.")

    def outside_bounds(self) -> dict[int, str]:
        """A sentence for each row whose input lies outside a `Bounds`, which gives its range."""
        allowed, sentences = self.allowed, {}
        if not self.forced.any():
            return {}
        for bounds in (each for each in self.projectors if isinstance(each, Bounds)):
            alone = allowed_set([bounds], allowed.layout, allowed.origin, missing=allowed.missing)
            outside = ~alone.in_domain(allowed.origin)
            for row in where_true(outside.any(1)).tolist():
                values, first = allowed.origin[row], int(outside[row].nonzero()[0])
                cause = f"its values run from {values.min():.4g} to {values.max():.4g}"
                if allowed.layout.names is not None or isinstance(bounds.lower, Mapping):
                    cause = f"{allowed.layout.name_of(first)!r} is {values[first]:.15g}"
                sentences[row] = f"The input lies outside {bounds!r}: {cause}."
        return sentences


def pose(
    layout: Layout,
    origin: Tensor,
    *,
    constraints: Any,
    norm: Any,
    scale: Any,
    feature_mask: Any,
    baselines: Any,
    usual_scale: Tensor | None = None,
    missing: Tensor | None = None,
) -> Problem:
    """Check the arguments that all explainers share, against the flat (N, D) `origin`."""
    distance = Distance.parse(norm, scale, layout, usual_scale, missing)
    projectors = as_projectors(constraints)
    if baselines is not None:
        baselines = layout.spread("baselines", baselines)
        if not baselines.isfinite().all():
            raise ValueError("baselines must be finite.")
        if not any(isinstance(projector, Removal) for projector in projectors):
            projectors.append(TowardBaselines())
    groups = _groups(feature_mask, layout)
    allowed = allowed_set(projectors, layout, origin, groups, baselines, missing)
    distance = distance.with_block_prices(allowed, named=isinstance(scale, dict))
    forced = ~allowed.contains(origin)
    conflicts = _conflicts(projectors, allowed, where_true(forced))
    return Problem(allowed, distance, forced, conflicts, projectors)


def _groups(feature_mask: Any, layout: Layout) -> Groups | None:
    if feature_mask is None:
        return None
    by_input = isinstance(feature_mask, tuple) and len(feature_mask) == len(layout.shapes)
    masks = [
        as_tensor("feature_mask", layout.by_name("feature_mask", mask))
        for mask in (feature_mask if by_input else [feature_mask])
    ]
    if len(masks) != len(layout.shapes):
        raise ValueError(f"feature_mask must be a tuple of {len(layout.shapes)}, one per input.")
    if any(mask.is_floating_point() and (mask != mask.round()).any() for mask in masks):
        raise ValueError("feature_mask holds group ids, so its values must be whole numbers.")
    return Groups.from_labels(layout.spread("feature_mask", tuple(masks), torch.long))


def _conflicts(projectors: list[Projector], allowed: AllowedSet, forced: Tensor) -> dict[int, str]:
    """Name each row's contradiction. One that no input could escape is the caller's error."""
    if len(forced) == 0:
        return {}
    conflicts = {}
    for count, row in enumerate(forced[proved_empty(allowed.take(forced))].tolist()):
        culprits = projectors
        if count < MOST_CONFLICTS_NARROWED:
            culprits = find_conflict(projectors, allowed, row)
        if not any(getattr(projector, "is_relative", True) for projector in culprits):
            raise ValueError(describe_conflict(culprits))
        conflicts[row] = describe_conflict(culprits)
    return conflicts
