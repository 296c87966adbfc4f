"""Superpixels that do not depend on how an image was normalised."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

WORKING_PIXELS = 112 * 112
LEAST_SEGMENT_PIXELS = 9
COLOUR_COMPACTNESS = 20.0
GREY_COMPACTNESS = 0.25
ITERATIONS = 5
# In a noisy image SLIC merges nearly all segments, so it is retried with more compactness.
COMPACTING = (1, 4, 16, 64)


def segment(images: Tensor, segments: int) -> Tensor:
    """(N, 1, H, W) SLIC ids, from 0, of (N, C, H, W) images.

    SLIC runs on a reduced copy, so its cost does not grow with the image. In an image with
    hardly more pixels than `segments`, each pixel stands alone.
    """
    from skimage.segmentation import slic

    if images.dim() != 4:
        raise ValueError(f"images must be shaped (N, C, H, W), got {tuple(images.shape)}.")
    count, channels, height, width = images.shape
    if height * width <= 2 * segments:
        singles = torch.arange(height * width, device=images.device)
        return singles.view(height, width).repeat(count, 1, 1, 1)
    pixels = max(WORKING_PIXELS, 64 * segments)
    shrink = min(1.0, math.sqrt(pixels / (height * width)))
    size = (max(1, round(height * shrink)), max(1, round(width * shrink)))
    ids = torch.empty(count, 1, *size)
    wanted = max(1, min(segments, size[0] * size[1] // LEAST_SEGMENT_PIXELS))
    compactness = COLOUR_COMPACTNESS if channels == 3 else GREY_COMPACTNESS
    for row, image in enumerate(images.detach()):
        small = _stretched(F.adaptive_avg_pool2d(image.float(), size)).permute(1, 2, 0).cpu()
        for factor in COMPACTING:
            labels = slic(
                small.numpy(),
                n_segments=wanted,
                compactness=factor * compactness,
                max_num_iter=ITERATIONS,
                start_label=0,
            )
            if labels.max() + 1 >= wanted / 3:
                break
        ids[row, 0] = torch.from_numpy(labels)
    return F.interpolate(ids.to(images.device), (height, width), mode="nearest-exact").long()


def _stretched(image: Tensor) -> Tensor:
    """Each channel stretched over 0..1, which undoes any per-channel normalisation."""
    low, high = image.amin((1, 2), keepdim=True), image.amax((1, 2), keepdim=True)
    unit = (image - low) / (high - low).clamp(min=torch.finfo(image.dtype).tiny)
    # Whole levels absorb rounding noise; the odd offset keeps 8-bit images off the boundaries.
    return (unit * 255 + 0.4713).floor() / 255
