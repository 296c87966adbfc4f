"""A call's arguments, checked once and put in the form that every search reads."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet
from ..problem.batch import as_tensor, where_true
from ..problem.costs import with_detailed_costs
from ..problem.distance import Distance
from ..problem.groups import Groups
from ..problem.layout import Layout
from ..projectors.base import (
    Projector,
    allowed_set,
    as_projectors,
    describe_conflict,
    find_conflict,
)
from ..projectors.box import TowardBaselines
from ..projectors.hiding import hiding_in
from ..projectors.mask import Removal
from ..projectors.projection.emptiness import proved_empty
from .flat import FlatInputs, FlatProblem

MOST_CONFLICTS_NARROWED = 20


def pose(
    inputs: FlatInputs,
    *,
    constraints: Any,
    norm: Any,
    scale: Any,
    feature_mask: Any,
    baselines: Any,
    usual_scale: Tensor | None = None,
    missing: Tensor | None = None,
) -> FlatProblem:
    """Check the arguments that say which changes are allowed, and how large they are."""
    layout, origin = inputs.layout, inputs.origin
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
    if allowed.counted and (norm != 0 or scale is not None):
        raise ValueError(
            f"{hiding_in(projectors)!r} counts regions, so {f'norm={norm}' if norm else 'scale'} "
            "does not apply. Leave it out, or use Removal."
        )
    distance = distance.with_block_scales(allowed, named=isinstance(scale, dict))
    distance = with_detailed_costs(distance, allowed, scale)
    forced = ~(replace(allowed, kept_limits=[]) if allowed.keeps else allowed).contains(origin)
    conflicts = _conflicts(projectors, allowed, where_true(forced))
    rows, empty = torch.arange(len(origin), device=origin.device), torch.zeros_like(forced)
    if conflicts:
        empty[list(conflicts)] = True
    return FlatProblem(inputs, rows, allowed, distance, forced, empty, conflicts, projectors)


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
    """Name each row's conflicting constraints. Raise an error if they conflict for any input."""
    if len(forced) == 0:
        return {}
    conflicts = {}
    for count, row in enumerate(forced[proved_empty(allowed.take(forced))].tolist()):
        culprits = projectors
        if count < MOST_CONFLICTS_NARROWED:
            culprits = find_conflict(projectors, allowed, row)
        if count == 0 and _bars_every_row(culprits, allowed):
            raise ValueError(describe_conflict(culprits))
        conflicts[row] = describe_conflict(culprits)
    return conflicts


def _bars_every_row(culprits: list[Projector], allowed: AllowedSet) -> bool:
    """Whether the conflict is independent of a row's values and of limits given for that row."""
    if any(getattr(projector, "is_relative", True) for projector in culprits):
        return False
    context = allowed.given_groups, allowed.baselines, allowed.missing
    return bool(proved_empty(allowed_set(culprits, allowed.layout, allowed.origin, *context)).all())
