"""From heat maps and boxes to masks of pixels."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..problem.batch import as_tensor


def as_heat(name: str, attribution: Any, image: Tensor) -> Tensor:
    """(H, W) a method's attribution, summed over channels; a layer's is enlarged to fit."""
    if not isinstance(attribution, Tensor) or attribution.dim() != 4 or len(attribution) != 1:
        found = getattr(attribution, "shape", type(attribution).__name__)
        raise ValueError(f"{name} must return a tensor shaped (1, C, H, W), got {found}.")
    heat = attribution.detach().to(image.device, torch.float32).sum(1, keepdim=True)
    if not heat.isfinite().all():
        raise ValueError(f"{name} returned NaN or infinite attributions.")
    if heat.shape[2:] != image.shape[2:]:
        heat = F.interpolate(heat, image.shape[2:], mode="bilinear")
    return heat[0, 0]


def ranked_regions(heat: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
    """The ids in the (H, W) `regions` and their mean heat, hottest first."""
    ids = regions.flatten()
    means = torch.bincount(ids, heat.flatten().double()) / torch.bincount(ids)
    means, order = means.sort(descending=True, stable=True)
    return order, means


def top_regions(heat: Tensor, regions: Tensor, top: int) -> Tensor:
    """The `top` hottest regions, of those that are said to support the target at all."""
    order, means = ranked_regions(heat, regions)
    return order[:top][means[:top] > 0]


def box_masks(boxes: Any, images: Tensor) -> Tensor:
    """(N, H, W) masks, from masks or from each image's (left, top, right, bottom) in pixels."""
    count, _, height, width = images.shape
    expected = (
        f"boxes must hold, for each of the {count} images, a boolean mask of shape "
        f"{(height, width)} or rows of (left, top, right, bottom) in pixels"
    )
    if not hasattr(boxes, "__len__") or len(boxes) != count:
        raise ValueError(f"{expected}.")
    across, down = (torch.arange(side, device=images.device) + 0.5 for side in (width, height))
    masks = []
    for entry in boxes:
        given = as_tensor("boxes", entry).to(images.device)
        if given.dtype == torch.bool and given.shape[-2:] == (height, width):
            masks.append(given.reshape(-1, height, width).any(0))
            continue
        if given.dtype == torch.bool or given.dim() > 2 or given.shape[-1:] != (4,):
            raise ValueError(f"{expected}, got shape {tuple(given.shape)}.")
        left, top, right, bottom = given.reshape(-1, 4).T[..., None]
        rows, columns = (down > top) & (down < bottom), (across > left) & (across < right)
        inside = rows[:, :, None] & columns[:, None]
        if not inside.flatten(1).any(1).all():
            raise ValueError(f"{expected}, but one of {given.tolist()} covers no pixel.")
        masks.append(inside.any(0))
    return torch.stack(masks)
