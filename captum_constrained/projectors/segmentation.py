"""Superpixels, supervoxels and windows. None depends on how an input was normalised."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..problem.containers import channels_first, time_axis

WORKING_PIXELS = 112 * 112
LEAST_SEGMENT_PIXELS = 9
COLOUR_COMPACTNESS = 20.0
GREY_COMPACTNESS = 0.25
ITERATIONS = 5
# In a noisy image SLIC merges nearly all segments, so it is retried with more compactness.
COMPACTING = (1, 4, 16, 64)
SUPERVOXELS, WORKING_VOXELS, LEAST_SEGMENT_VOXELS = 125, 40**3, 27
# Less compact and smaller segments than an image has, or a lesion merges with its surroundings.
VOXEL_COMPACTING, LEAST_VOXEL_SHARE = 0.4, 0.1
WINDOWS, SHORTEST_WINDOW = 40, 4


def segment(images: Tensor, segments: int) -> Tensor:
    """(N, 1, H, W) SLIC ids, from 0, of (N, C, H, W) images.

    SLIC runs on a reduced copy, so its cost does not grow with the image. In an image with
    hardly more pixels than `segments`, each pixel stands alone.
    """
    if images.dim() != 4:
        raise ValueError(f"images must be shaped (N, C, H, W), got {tuple(images.shape)}.")
    count, _, height, width = images.shape
    if height * width <= 2 * segments:
        singles = torch.arange(height * width, device=images.device)
        return singles.view(height, width).repeat(count, 1, 1, 1)
    return _clusters(images, segments, max(WORKING_PIXELS, 64 * segments), LEAST_SEGMENT_PIXELS)


def supervoxels(volumes: Tensor) -> Tensor:
    """(N, 1, D, H, W) SLIC ids, from 0, of (N, C, D, H, W) volumes."""
    return _clusters(
        volumes,
        SUPERVOXELS,
        WORKING_VOXELS,
        LEAST_SEGMENT_VOXELS,
        VOXEL_COMPACTING,
        min_size_factor=LEAST_VOXEL_SHARE,
    )


def windows(signals: Tensor) -> Tensor:
    """(N, 1, T) ids of equal windows of (N, C, T) signals; or (N, T, 1) of (N, T, C) ones."""
    length = channels_first(signals).shape[2]
    step = max(SHORTEST_WINDOW, math.ceil(length / WINDOWS))
    ids = (torch.arange(length, device=signals.device) // step).expand(len(signals), 1, -1)
    return ids.mT if time_axis(signals) == 1 else ids


def windows_by_channel(signals: Tensor) -> Tensor:
    """The same windows, with an id for each channel of each."""
    axis = 3 - (time_axis(signals) or 2)
    channels = torch.arange(signals.shape[axis], device=signals.device)
    return windows(signals) * len(channels) + (channels if axis == 2 else channels[:, None])


def _clusters(
    images: Tensor,
    segments: int,
    working_size: int,
    least_size: int,
    compacting: float = 1,
    **options: float,
) -> Tensor:
    """SLIC in two or three dimensions, on a copy with about `working_size` places."""
    from skimage.segmentation import slic

    count, channels, *sides = images.shape
    shrink = min(1.0, (working_size / math.prod(sides)) ** (1 / len(sides)))
    size = [max(1, round(side * shrink)) for side in sides]
    ids = torch.empty(count, 1, *size)
    wanted = max(1, min(segments, math.prod(size) // least_size))
    compactness = COLOUR_COMPACTNESS if channels == 3 else GREY_COMPACTNESS
    for row, image in enumerate(images.detach()):
        small = _stretched(F.interpolate(image[None].float(), size, mode="area")[0])
        for factor in COMPACTING:
            labels = slic(
                small.movedim(0, -1).cpu().numpy(),
                n_segments=wanted,
                compactness=factor * compacting * compactness,
                max_num_iter=ITERATIONS,
                start_label=0,
                **options,
            )
            if labels.max() + 1 >= wanted / 3:
                break
        ids[row, 0] = torch.from_numpy(labels)
    return F.interpolate(ids.to(images.device), sides, mode="nearest-exact").long()


def _stretched(image: Tensor) -> Tensor:
    """Each channel stretched over 0..1, which undoes any per-channel normalisation."""
    places = tuple(range(1, image.dim()))
    low, high = image.amin(places, keepdim=True), image.amax(places, keepdim=True)
    unit = (image - low) / (high - low).clamp(min=torch.finfo(image.dtype).tiny)
    # Whole levels absorb rounding noise; the odd offset keeps 8-bit images off the boundaries.
    return (unit * 255 + 0.4713).floor() / 255
