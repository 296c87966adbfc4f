"""Deletion and insertion: confidence as a method's top regions are hidden, or shown alone."""

from __future__ import annotations

from collections.abc import Callable

import pandas as pd
import torch
from torch import Tensor

from .regions import ranked_regions

COUNTS = (2, 5, 10, 20, 30)
MEASURES = ("deletion", "insertion", "deletion_second_fill", "insertion_second_fill")


def curves(
    share_left: Callable[[Tensor], Tensor],
    image: Tensor,
    fills: list[Tensor],
    heat: Tensor,
    regions: Tensor,
) -> pd.DataFrame:
    """`MEASURES` for each of `COUNTS`. `share_left` scores a batch of versions of the image."""
    order = ranked_regions(heat, regions)[0]
    tops = torch.stack([torch.isin(regions, order[:count]) for count in COUNTS])[:, None]
    columns = []
    for fill in fills:
        columns.append(share_left(torch.where(tops, fill, image)))
        columns.append(share_left(torch.where(tops, image, fill)).clamp(max=1))
    shares = torch.stack(columns, 1).cpu().numpy()
    return pd.DataFrame(shares, pd.Index(COUNTS, name="regions"), list(MEASURES))
