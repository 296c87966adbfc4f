"""Captum's Lime, set up as LIME's authors set it up for images.

Captum's own default is a Lasso whose penalty zeroes most weights of a probability, which would
leave LIME with no ranking to be judged by.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from captum.attr import Lime
from sklearn.linear_model import Ridge
from torch import Tensor

SAMPLES = 1000
KERNEL_WIDTH = 0.25


def image_lime(confidence: Callable[[Tensor], Tensor]) -> Lime:
    surrogate: Any = _Ridge()
    return Lime(confidence, surrogate, _similarity)


def _similarity(image: Tensor, hidden: Tensor, kept: Tensor, **_: Any) -> Tensor:
    cosine_distance = 1 - kept.float().mean().sqrt()
    return torch.exp(-((cosine_distance / KERNEL_WIDTH) ** 2) / 2)


class _Ridge:
    """The two methods that Captum asks of a surrogate model."""

    def fit(self, samples: Any) -> None:
        kept, scores, weights = (part.double().cpu().numpy() for part in samples.dataset.tensors)
        self._weights = Ridge().fit(kept, scores, sample_weight=weights).coef_

    def representation(self) -> Tensor:
        return torch.from_numpy(self._weights).float()[None]
