"""The places in each image where its change is concentrated, and what is to be seen there."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

WORKING_SIDE = 64  # Larger images are reduced to this shorter side.
MOST_SPOTS = 3
LEAST_SHARE = 0.15  # Of an image's change, for any spot but its first.
LEAST_EVENNESS = 0.7
CLEAR_ERASING = 0.35  # By chance it is within about 0.15 of zero.


@dataclass(frozen=True)
class Spots:
    """Square windows, by image and then by their share of its change.

    Attributes:
        image: (S,) the position of each one's image.
        centre: (S, 2) its row and column, in reduced pixels.
        pattern: (S, C, side, side) the fine detail under the change, of length 1 or 0.
        erasing: (S,) from -1 to 1, how far the change's own detail runs against that pattern.
        shift: (S, C, 1, 1) the direction of the change if it only shifts the colour; else 0.
        colour: (S, C) the median colour under the image's change.
    """

    image: Tensor
    centre: Tensor
    pattern: Tensor
    erasing: Tensor
    shift: Tensor
    colour: Tensor


def working_size(height: int, width: int) -> tuple[int, int]:
    shrink = min(1.0, WORKING_SIDE / min(height, width))
    return round(height * shrink), round(width * shrink)


def window_side(size: tuple[int, int]) -> int:
    """An odd number near 1.6 times the root of the shorter side: 5 for 8 pixels, 13 for 64."""
    return round(1.6 * math.sqrt(min(size))) | 1


def spots_of(images: Tensor, changes: Tensor, positions: Tensor, is_removal: bool) -> Spots:
    """The spots of (N, C, H, W) images, which lie at `positions` in the result."""
    size = working_size(*images.shape[2:])
    side = window_side(size)
    energy = F.adaptive_avg_pool2d(changes.square().sum(1, keepdim=True), size)
    images, changes = (F.adaptive_avg_pool2d(each, size) for each in (images, changes))
    rows, centres = _peaks(energy[:, 0], side)

    detail = windows(detail_of(images, side), rows, centres, side)
    focus = windows(blurred(energy, side / 8), rows, centres, side).sqrt()
    pattern = unit(detail * focus / focus.amax((2, 3), keepdim=True) * _taper(side))

    # A change that is the same all over, and that rubs out no pattern, is about colour alone.
    shift, evenness = colour_shift(changes)
    erasing = -(unit(windows(detail_of(changes, side), rows, centres, side)) * pattern).sum(
        (1, 2, 3)
    )
    is_colour = (evenness[rows] >= LEAST_EVENNESS) & (erasing < CLEAR_ERASING) & (not is_removal)
    pattern[is_colour] = 0
    shift = (shift[rows] * is_colour[:, None])[..., None, None]
    colour = _median_colour(images, energy)[rows]
    return Spots(positions[rows], centres, pattern, erasing, shift, colour)


def blurred(images: Tensor, deviation: float) -> Tensor:
    return torch.from_numpy(ndimage.gaussian_filter(images.numpy(), deviation, axes=(2, 3)))


def detail_of(images: Tensor, side: int) -> Tensor:
    """What is finer than a window of this side."""
    return images - blurred(images, side / 6)


def unit(values: Tensor) -> Tensor:
    return F.normalize(values.flatten(1), eps=1e-30).view(values.shape)


def windows(images: Tensor, rows: Tensor, centres: Tensor, side: int) -> Tensor:
    """(S, C, side, side) around each centre, with zeros beyond the edge."""
    padded = F.pad(images, [side // 2] * 4).unfold(2, side, 1).unfold(3, side, 1)
    return padded[rows, :, centres[:, 0], centres[:, 1]]


def _peaks(energy: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The image and the centre of each window, taken greedily by the change that it holds."""
    left, total, found = energy.clone(), energy.sum((1, 2)), []
    down, across = (torch.arange(length) for length in energy.shape[1:])
    for number in range(MOST_SPOTS):
        peak = blurred(left[:, None], side / 4).flatten(1).argmax(1)
        centre = torch.stack([peak // len(across), peak % len(across)], 1)
        near = [(at - centre[:, [n]]).abs() <= side // 2 for n, at in enumerate((down, across))]
        inside = near[0][:, :, None] & near[1][:, None]
        is_large = (left * inside).sum((1, 2)) > LEAST_SHARE * total * (number > 0)
        found.append((centre, is_large))
        left[inside] = 0
    centres, are_large = (torch.stack(each, 1) for each in zip(*found, strict=True))
    return are_large.nonzero()[:, 0], centres[are_large]


def colour_shift(changes: Tensor) -> tuple[Tensor, Tensor]:
    """Each image's mean direction of change, and from 0 to 1 how closely its pixels follow it."""
    sizes = changes.norm(dim=1, keepdim=True)
    mean = (changes * sizes).sum((2, 3)) / sizes.square().sum((2, 3)).clamp(min=1e-30)
    return unit(mean), mean.norm(dim=1)


def _median_colour(images: Tensor, weights: Tensor) -> Tensor:
    values, order = images.flatten(2).sort(2)
    below = weights.flatten(2).expand_as(values).gather(2, order).cumsum(2)
    return values.gather(2, (below < below[..., -1:] / 2).sum(2, keepdim=True))[..., 0]


def _taper(side: int) -> Tensor:
    fall = torch.from_numpy(np.hanning(side + 2)[1:-1]).float().sqrt()
    return fall[:, None] * fall
