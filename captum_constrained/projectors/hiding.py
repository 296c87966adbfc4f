"""`Hide` and `Keep`, and the regions and fill that they choose for each kind of input."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet, Counted
from ..problem.groups import Groups
from .base import Projector
from .fills import image_fill
from .mask import Removal, Superpixels
from .registry import register_projector


@dataclass(frozen=True)
class Kind:
    """How one kind of input is cut up and hidden.

    Attributes:
        cut: Gives the (N, 1, ...) region ids, from 0, of an (N, C, ...) input. With None, each
            feature stands alone.
        fill: Gives an input's fill, from the input and its group ids, which have the same shape.
    """

    cut: Callable[[Tensor], Tensor] | None
    fill: Callable[[Tensor, Tensor], Tensor]


# By the number of axes in one row.
KINDS = {3: Kind(Superpixels().segment, image_fill)}
PLAIN = Kind(None, lambda values, _: torch.zeros_like(values))


def kind_of(values: Tensor) -> Kind:
    return KINDS.get(values.dim() - 1, PLAIN)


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

    def _fill(self, allowed: AllowedSet) -> Tensor:
        layout = allowed.layout
        parts = layout.pieces(allowed.origin)
        if not (allowed.given_groups or allowed.regions):
            allowed.regions = _regions(parts)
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
    by their mean colour, and those of a drawing or a small image by its background. Other tensors
    lose single features to zero, and token ids lose tokens to padding.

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


def hiding_in(projectors: Sequence[Projector]) -> Hiding | None:
    return next((each for each in projectors if isinstance(each, Hiding)), None)


def _regions(parts: Sequence[Tensor]) -> Groups | None:
    """Each input cut as its kind is; None if that leaves every feature alone."""
    cuts = [kind_of(part).cut for part in parts]
    if not any(cuts):
        return None
    if len(parts) == 1 and cuts[0]:
        ids = cuts[0](parts[0]).flatten(1)
        return Groups(int(ids.max()) + 1 if len(ids) else 1, ids, channels=parts[0].shape[1])
    count, pieces = 0, []
    for part, cut in zip(parts, cuts, strict=True):
        # The same offset for every batch, so that ids do not depend on a row's neighbours.
        most = math.prod(part.shape[2 if cut else 1 :])
        ids = cut(part) if cut else torch.arange(most, device=part.device).view(part.shape[1:])
        pieces.append((ids + count).expand(part.shape).unsqueeze(-1).flatten(1))
        count += most
    return Groups(count, torch.cat(pieces, 1))
