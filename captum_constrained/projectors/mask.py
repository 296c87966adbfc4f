"""Mask projectors: which features may change, and how many."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from ..errors import one_of, whole_number
from ..problem.allowed import AllowedSet
from ..problem.batch import as_tensor
from ..problem.groups import Groups
from ..problem.layout import Layout
from ..problem.primitives import Limit
from ..problem.tolerances import INTEGER_SLACK
from .base import BuiltIn, OnFeatures, brief
from .fills import FILLS
from .registry import register_projector
from .segmentation import segment


@register_projector("frozen")
class Frozen(OnFeatures):
    """The given features, or all of them, may not change.

    Example:
        >>> Frozen(0).project(torch.tensor([[5.0, 5.0]]), torch.tensor([[1.0, 2.0]]))
        tensor([[1., 5.]])
    """

    convex = True

    def restrict(self, allowed: AllowedSet) -> None:
        frozen, origin = self._mask(allowed), allowed.origin
        allowed.narrow(
            torch.where(frozen, origin, -math.inf), torch.where(frozen, origin, math.inf)
        )


class _Counted(BuiltIn):
    """A limit of `k`: one whole number for all rows, or one for each."""

    k: Any

    def __init__(self, k: Any, **settings: Any) -> None:
        counts = as_tensor("k", k)
        if counts.is_floating_point() or counts.dtype == torch.bool or (counts < 0).any():
            raise ValueError(f"k must be a whole number, zero or more, got {k!r}.")
        super().__init__(k=k, **settings)

    def _most(self, layout: Layout) -> Tensor:
        return layout.per_row("k", self.k).long()

    def _arguments(self) -> list[str]:
        return [brief(self.k)]


@register_projector("max_changed")
class MaxChanged(_Counted):
    """At most `k` features may change; with a `feature_mask`, at most `k` of its groups."""

    def __init__(self, k: Any) -> None:
        super().__init__(k)

    def restrict(self, allowed: AllowedSet) -> None:
        most, earlier = self._most(allowed.layout), allowed.most_changed
        allowed.most_changed = most if earlier is None else most.minimum(earlier)


@register_projector("pixels")
class Pixels(_Counted):
    """At most `k` pixels of an (N, C, H, W) image may change, each in all its channels.

    Args:
        k: A whole number of pixels, or a float between 0 and 1 for a fraction of them.
    """

    def __init__(self, k: int | float) -> None:
        if not _is_fraction(k):
            super().__init__(k)
        elif 0 <= k <= 1:
            BuiltIn.__init__(self, k=k)
        else:
            raise ValueError(f"k must be a whole number or a fraction between 0 and 1, got {k!r}.")

    def restrict(self, allowed: AllowedSet) -> None:
        groups, exempt = _image_groups("Pixels", allowed, None)
        if _is_fraction(self.k):
            pixels = groups.count - (exempt is not None)
            most = allowed.layout.per_row("k", math.floor(self.k * pixels + INTEGER_SLACK))
        else:
            most = self._most(allowed.layout)
        allowed.limits.append(Limit(groups, most, exempt))
        if exempt is None:
            allowed.regions = allowed.regions or groups


@register_projector("superpixels")
class Superpixels(_Counted):
    """At most `k` superpixels of an (N, C, H, W) image may change.

    The superpixels are the call's `feature_mask` if it has one. Otherwise they are found with
    SLIC, whatever the image's normalisation.

    Args:
        k: How many may change.
        segments: About how many superpixels to cut the image into.
    """

    segments: int

    def __init__(self, k: Any = 10, segments: int = 80) -> None:
        super().__init__(k, segments=whole_number("segments", segments, minimum=1))

    def segment(self, images: Tensor) -> Tensor:
        """(N, 1, H, W) superpixel ids of (N, C, H, W) images, ready to be a `feature_mask`."""
        return segment(images, self.segments)

    def restrict(self, allowed: AllowedSet) -> None:
        most = self._most(allowed.layout)
        if allowed.given_groups:
            allowed.limits.append(Limit(allowed.given_groups, most))
            return
        groups, exempt = _cut_into_regions(allowed, self.segment)
        allowed.limits.append(Limit(groups, most, exempt))


@register_projector("removal")
class Removal(BuiltIn):
    """Each group is either kept or replaced whole by a baseline.

    The groups are the call's `feature_mask`, else the superpixels or pixels of another
    constraint, else single features.

    Args:
        baseline: A number, or an array that broadcasts to the inputs; "mean", each group's mean
            colour; or "blur". With those two, an image that has no other groups is cut into
            superpixels. By default the call's `baselines`, or zero.
    """

    is_liftable = False
    baseline: Any

    def __init__(self, baseline: Any = None) -> None:
        if isinstance(baseline, str):
            one_of("baseline", baseline, FILLS)
        super().__init__(baseline=baseline)

    def restrict(self, allowed: AllowedSet) -> None:
        if allowed.make_replacement is not None:
            raise ValueError("constraints holds two Removal, Hide or Keep projectors. Give one.")
        if self.baseline is not None and allowed.baselines is not None:
            raise ValueError(f"Both {self!r} and baselines say what to fill with. Keep one.")
        allowed.layout.require_order("Removal")
        allowed.make_replacement = self._fill

    def _fill(self, allowed: AllowedSet) -> Tensor:
        if allowed.baselines is not None:
            return allowed.baselines
        if not isinstance(self.baseline, str):
            fill = allowed.layout.spread("baseline", 0 if self.baseline is None else self.baseline)
            if not fill.isfinite().all():
                raise ValueError(f"The baseline of {self!r} must be finite.")
            return fill
        has_images = any(len(shape) == 3 for shape in allowed.layout.shapes)
        if has_images and not (allowed.given_groups or allowed.regions):
            _cut_into_regions(allowed, Superpixels().segment)
        if self.baseline == "blur" and not has_images:
            raise ValueError(
                f"{self!r} needs images shaped (N, C, H, W). Give a number to fill with."
            )
        if self.baseline == "mean" and allowed.groups.ids is None:
            raise ValueError(
                f"{self!r} needs superpixels or a feature_mask: a single pixel or feature is its "
                "own mean. Or give a number to fill with."
            )
        return FILLS[self.baseline](allowed)


def _cut_into_regions(
    allowed: AllowedSet, cut: Callable[[Tensor], Tensor]
) -> tuple[Groups, Tensor | None]:
    groups, exempt = _image_groups("Superpixels", allowed, cut)
    allowed.regions = groups if exempt is None else _with_single_features(groups)
    return groups, exempt


def _is_fraction(k: Any) -> bool:
    return isinstance(k, Real) and not isinstance(k, Integral)


def _image_groups(
    owner: str, allowed: AllowedSet, cut: Callable[[Tensor], Tensor] | None
) -> tuple[Groups, Tensor | None]:
    """Regions of the image inputs (pixels if `cut` is None), and a mask of the exempt group.

    Inputs that are not images share one last group, which the limit does not count.
    """
    layout = allowed.layout
    parts = layout.split(allowed.origin)
    if not any(part.dim() == 4 for part in parts):
        shapes = ", ".join(str(tuple(part.shape)) for part in parts)
        raise ValueError(
            f"{owner} needs images shaped (N, C, H, W), got {shapes}. For other inputs use "
            "MaxChanged, with a feature_mask."
        )
    if len(parts) == 1 and cut is None:
        return Groups(math.prod(parts[0].shape[2:]), channels=parts[0].shape[1]), None
    count, ids = 0, []
    for part in parts:
        if part.dim() != 4:
            ids.append(torch.full(part.shape, -1, device=part.device))
            continue
        pixels = torch.arange(part.shape[2] * part.shape[3], device=part.device)
        regions = cut(part) if cut else pixels.view(part.shape[2:]).expand(len(part), 1, -1, -1)
        ids.append((regions + count).expand(part.shape))
        # The same offset for every batch, so that ids do not depend on a row's neighbours.
        count += len(pixels) if len(parts) > 1 or not len(part) else int(regions.max()) + 1
    if len(parts) == 1:
        return Groups(count, ids[0][:, 0].flatten(1), channels=parts[0].shape[1]), None
    flat = torch.cat([part.unsqueeze(-1).flatten(1) for part in ids], 1)
    exempt = torch.arange(count + 1, device=flat.device) == count
    return Groups(count + 1, flat.masked_fill(flat < 0, count)), exempt


def _with_single_features(groups: Groups) -> Groups:
    """The same regions, with each feature of the exempt last group standing alone."""
    assert groups.ids is not None
    other = groups.ids == groups.count - 1
    extra = (other.cumsum(1) - 1) * other
    return Groups(groups.count + groups.ids.shape[1], groups.ids + extra)
