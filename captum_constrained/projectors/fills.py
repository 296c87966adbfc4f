"""What `Removal` can hide a region with, computed from the input itself."""

from __future__ import annotations

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet

BLUR_SHARE = 1 / 20  # The blur's standard deviation, over the image's shorter side.


def group_means(allowed: AllowedSet) -> Tensor:
    """(N, D) the mean of each feature's group, taken in each channel of an image separately."""
    groups, layout, origin = allowed.groups, allowed.layout, allowed.origin
    ids = groups.of_features(origin.device).expand_as(origin)
    means = []
    for part, part_ids in zip(layout.pieces(origin), layout.pieces(ids), strict=True):
        values, places = (
            each.flatten(2) if part.dim() == 4 else each[:, None, ..., None].flatten(2)
            for each in (part.double(), part_ids)
        )
        totals = values.new_zeros(*values.shape[:2], groups.count)
        totals.scatter_reduce_(2, places, values, "mean", include_self=False)
        means.append(_within_range(totals.gather(2, places), values))
    return layout.flatten(means)


def blurred(allowed: AllowedSet) -> Tensor:
    """(N, D) the images under a Gaussian blur; other inputs as they are."""
    parts = allowed.layout.pieces(allowed.origin)
    return allowed.layout.flatten([_blur(part) if part.dim() == 4 else part for part in parts])


def _blur(images: Tensor) -> Tensor:
    images = images.double()
    deviation = max(1.0, BLUR_SHARE * min(images.shape[2:]))
    places = (torch.arange(side, device=images.device).double() for side in images.shape[2:])
    down, across = ((-(((at[:, None] - at) / deviation) ** 2) / 2).softmax(1) for at in places)
    return _within_range((down @ images @ across.T).flatten(2), images.flatten(2))


def _within_range(averages: Tensor, values: Tensor) -> Tensor:
    """Rounding must not carry an average outside its channel's range, and so outside a bound."""
    return averages.clamp(values.amin(2, keepdim=True), values.amax(2, keepdim=True))


FILLS = {"mean": group_means, "blur": blurred}
