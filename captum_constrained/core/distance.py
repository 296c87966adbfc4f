"""How large a change is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..errors import one_of
from ..projectors.geometry.allowed import AllowedSet
from ..projectors.geometry.batch import take
from ..projectors.geometry.layout import Layout


@dataclass(frozen=True)
class Distance:
    """The 1- or 2-norm of change / scale, or for norm 0 the number of changed groups.

    Attributes:
        norm: 0, 1 or 2.
        scale: (1 or N, D), or None for ones.
    """

    norm: int
    scale: Tensor | None

    @classmethod
    def parse(cls, norm: Any, scale: Any, layout: Layout) -> Distance:
        one_of("norm", norm, [0, 1, 2])
        if scale is None:
            return cls(int(norm), None)
        if isinstance(scale, Mapping):
            spread = layout.by_feature("scale", scale, 1.0)
        else:
            spread = layout.spread("scale", scale)
        legal = (spread > 0) & spread.isfinite()
        if not legal.all():
            raise ValueError(
                f"scale must be positive and finite, got {spread[~legal][0].item()}. "
                "To hold a feature still, use Frozen."
            )
        return cls(int(norm), spread.to(layout.dtype))

    def take(self, rows: Tensor) -> Distance:
        return Distance(self.norm, take(self.scale, rows))

    def scaled(self, change: Tensor) -> Tensor:
        return change if self.scale is None else change / self.scale

    def length(self, change: Tensor) -> Tensor:
        """(N,) Euclidean length of a change, in scaled units."""
        return torch.linalg.vector_norm(self.scaled(change), dim=1)

    def steps(self, allowed: AllowedSet, points: Tensor) -> Tensor:
        """(N, D) scaled changes, in which a changed category adds up to a cost of 1."""
        steps = self.scaled(points - allowed.origin)
        for block, _ in allowed.one_hot:
            moved = (steps[:, block] != 0).sum(1, keepdim=True).clamp(min=1)
            steps[:, block] /= moved.to(steps.dtype) ** (1 / (self.norm or 2))
        return steps

    def __call__(self, allowed: AllowedSet, points: Tensor) -> Tensor:
        """(N,) float64 distances from the origin."""
        if self.norm == 0:
            return allowed.groups.any(points != allowed.origin).sum(1).double()
        powers = self.steps(allowed, points).abs_()
        if self.norm == 1:
            return powers.sum(1).double()
        return powers.square_().sum(1).double().sqrt()
