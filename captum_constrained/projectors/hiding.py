"""`Hide` and `Keep`, and the regions and fill that they choose for each kind of input."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet, Counted
from ..problem.containers import is_signal, is_volume
from ..problem.groups import Groups
from .base import Projector
from .fills import image_fill, medians
from .mask import Removal, Superpixels
from .registry import register_projector
from .segmentation import supervoxels, windows, windows_by_channel


@dataclass(frozen=True)
class Kind:
    """How one kind of input is cut up and hidden.

    Attributes:
        cut: Gives region ids, from 0, that broadcast to an input. With None, each
            feature stands alone.
        fill: Gives an input's fill, from the input and its group ids, which have the same shape.
    """

    cut: Callable[[Tensor], Tensor] | None
    fill: Callable[[Tensor, Tensor], Tensor]


IMAGE = Kind(Superpixels().segment, image_fill)
SIGNAL, VOLUME = Kind(windows, medians), Kind(supervoxels, medians)
PLAIN = Kind(None, lambda values, _: torch.zeros_like(values))


def kind_of(values: Tensor) -> Kind:
    if values.dim() == 4:
        return IMAGE
    return SIGNAL if is_signal(values) else VOLUME if is_volume(values) else PLAIN


class Hiding(Removal):
    """A `Removal` that chooses its own regions and fill, and whose size is a count of regions."""

    counted: ClassVar[Counted]

    def restrict(self, allowed: AllowedSet) -> None:
        if allowed.layout.columns:
            raise ValueError(
                f"{self!r} is for the tensors of a network: a table has no usual way to hide a "
                "value. Use Removal(baseline) with norm=0 for the fewest columns to replace."
            )
        super().restrict(allowed)
        allowed.counted = self.counted

    def _kind_of(self, values: Tensor) -> Kind:
        return kind_of(values)

    def _fill(self, allowed: AllowedSet) -> Tensor:
        layout = allowed.layout
        parts = layout.pieces(allowed.origin)
        if not (allowed.given_groups or allowed.regions):
            allowed.regions = _regions(parts, list(map(self._kind_of, parts)))
        if self.baseline is not None or allowed.baselines is not None:
            return super()._fill(allowed)
        ids = allowed.groups.of_features(layout.device).expand_as(allowed.origin)
        fills = [
            kind_of(part).fill(part, part_ids)
            for part, part_ids in zip(parts, layout.pieces(ids), strict=True)
        ]
        return allowed.clipped(layout.flatten(fills))


@register_projector("hide")
class Hide(Hiding):
    """Asks for the fewest regions whose hiding loses the prediction, or meets a threshold.

    An image's regions are superpixels, unless the call has a `feature_mask`. A photo's are hidden
    by their mean colour, and those of a drawing or a small image by its background. A signal's
    windows and a volume's supervoxels are hidden by each channel's median. Other tensors lose
    single features to zero, and token ids lose tokens to padding.

    Args:
        baseline: Another fill, as for `Removal`.
    """

    counted = "hidden"


@register_projector("keep")
class Keep(Hiding):
    """Asks for the fewest regions that give the prediction by themselves, with the rest hidden.

    It has the regions and the fill of `Hide`. `Superpixels`, `Pixels` and `MaxChanged` then limit
    what is kept.

    Args:
        baseline: Another fill, as for `Removal`.
    """

    counted = "kept"


class HideForRanking(Hide):
    """A ranking costs no more for finer regions, so it also tells a signal's channels apart."""

    def _kind_of(self, values: Tensor) -> Kind:
        return Kind(windows_by_channel, medians) if is_signal(values) else kind_of(values)


def hiding_in(projectors: Sequence[Projector]) -> Hiding | None:
    return next((each for each in projectors if isinstance(each, Hiding)), None)


def hiding_by_zero(projectors: Sequence[Projector]) -> list[Projector]:
    """The same constraints, with zero for the usual fill."""
    return [
        type(each)(0) if isinstance(each, Hiding) and each.baseline is None else each
        for each in projectors
    ]


def _regions(parts: Sequence[Tensor], kinds: Sequence[Kind]) -> Groups | None:
    """Each input cut as its kind is; None if that leaves every feature alone."""
    if not any(kind.cut for kind in kinds):
        return None
    cuts = [
        kind.cut(part) if kind.cut else _singles(part)
        for part, kind in zip(parts, kinds, strict=True)
    ]
    if len(parts) == 1 and cuts[0].shape[1] == 1:
        ids, channels = cuts[0].flatten(1), parts[0].shape[1]
    else:
        # The same offsets for every batch, so that ids do not depend on a row's neighbours.
        offsets = accumulate((math.prod(cut.shape[1:]) for cut in cuts), initial=0)
        pieces = [
            (cut + offset).expand(part.shape).unsqueeze(-1).flatten(1)
            for part, cut, offset in zip(parts, cuts, offsets, strict=False)
        ]
        ids, channels = torch.cat(pieces, 1), 1
    return Groups(int(ids.max()) + 1 if len(ids) else 1, ids, channels)


def _singles(part: Tensor) -> Tensor:
    return torch.arange(math.prod(part.shape[1:]), device=part.device).view(1, *part.shape[1:])
