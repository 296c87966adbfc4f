"""What `Removal` can hide a region with, computed from the input itself."""

from __future__ import annotations

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet
from ..problem.containers import time_axis

BLUR_SHARE = 1 / 20  # The blur's standard deviation, over the image's shorter side.
LEAST_REGION_PIXELS = 64  # A mosaic of smaller regions still shows the picture.
PLAIN_SHARE = 0.6  # In a drawing, at least this share of the pixels is background.
PLAIN_TOLERANCE = 0.02  # How near to the background they are, as a share of the range.


def group_means(allowed: AllowedSet) -> Tensor:
    """(N, D) the mean of each feature's group, taken in each channel separately."""
    groups, layout, origin = allowed.groups, allowed.layout, allowed.origin
    ids = groups.of_features(origin.device).expand_as(origin)
    return layout.flatten(list(map(_means, layout.pieces(origin), layout.pieces(ids))))


def _means(part: Tensor, ids: Tensor) -> Tensor:
    return _channel_means(part.mT, ids.mT).mT if time_axis(part) == 1 else _channel_means(part, ids)


def _channel_means(part: Tensor, ids: Tensor) -> Tensor:
    has_channels = part.dim() >= 4 or time_axis(part) is not None
    values, places = (
        each.flatten(2) if has_channels else each[:, None, ..., None].flatten(2)
        for each in (part, ids)
    )
    totals = values.new_zeros(*values.shape[:2], int(ids.max()) + 1 if ids.numel() else 0).double()
    totals.scatter_reduce_(2, places, values.double(), "mean", include_self=False)
    return _within_range(totals.to(part.dtype), values).gather(2, places).view(part.shape)


def image_fill(images: Tensor, ids: Tensor) -> Tensor:
    """Each region's mean colour; or the background, where a mosaic would leave shapes to be seen.

    The background is the median colour of the border.
    """
    edges = images[:, :, 0], images[:, :, -1], images[..., 0], images[..., -1]
    background = torch.cat(edges, 2).sort(2).values[:, :, sum(images.shape[2:]), None, None]
    span = images.amax((2, 3), keepdim=True) - images.amin((2, 3), keepdim=True)
    is_background = ((images - background).abs_() <= PLAIN_TOLERANCE * span).all(1)
    is_drawing = is_background.float().mean((1, 2)) >= PLAIN_SHARE
    regions = ids.new_tensor([len(row[0].unique()) for row in ids])
    is_fine = regions * LEAST_REGION_PIXELS > images.shape[2] * images.shape[3]
    return torch.where((is_drawing | is_fine)[:, None, None, None], background, _means(images, ids))


def medians(values: Tensor, _: Tensor) -> Tensor:
    """Each channel's median: a signal's resting level, or what most of a volume is like.

    A region's own mean would leave a spike or a lesion to be seen.
    """
    axis = time_axis(values) or 2
    ordered = values.flatten(2).sort(axis).values
    middle = ordered.narrow(axis, ordered.shape[axis] // 2, 1)
    return middle.expand_as(ordered).reshape(values.shape)


def blurred(allowed: AllowedSet) -> Tensor:
    """(N, D) the images under a Gaussian blur; other inputs as they are."""
    parts = allowed.layout.pieces(allowed.origin)
    return allowed.layout.flatten([blur(part) if part.dim() == 4 else part for part in parts])


def blur(images: Tensor) -> Tensor:
    """(N, C, H * W) float64."""
    images = images.double()
    deviation = max(1.0, BLUR_SHARE * min(images.shape[2:]))
    places = (torch.arange(side, device=images.device).double() for side in images.shape[2:])
    down, across = ((-(((at[:, None] - at) / deviation) ** 2) / 2).softmax(1) for at in places)
    return _within_range((down @ images @ across.T).flatten(2), images.flatten(2))


def _within_range(averages: Tensor, values: Tensor) -> Tensor:
    """Rounding must not carry an average outside its channel's range, and so outside a bound."""
    return averages.clamp(values.amin(2, keepdim=True), values.amax(2, keepdim=True))


FILLS = {"mean": group_means, "blur": blurred}
