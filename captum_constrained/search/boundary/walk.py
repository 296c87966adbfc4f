"""Projected points along a ray, for a root finder to try."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.batch import dot, take, where_true
from ...problem.distance import Distance
from ...projectors.projection.nearest import project

WORTH_SKIPPING = 20_000  # Elements, where projections are cheap.


@dataclass(frozen=True)
class Ray:
    """The points `base + stride * direction`, with changes shrunk by `cut`, and projected.

    Attributes:
        slope, anchor: The gain at a point is `slope` times its offset from `anchor`.
        rise, tolerance: (N,) the gain that is wanted, and how closely.
    """

    allowed: AllowedSet
    distance: Distance
    base: Tensor
    direction: Tensor
    cut: Tensor | None
    slope: Tensor
    anchor: Tensor
    rise: Tensor
    tolerance: Tensor

    def take(self, rows: Tensor) -> Ray:
        return Ray(
            self.allowed.take(rows),
            self.distance.take(rows),
            self.base[rows],
            self.direction[rows],
            take(self.cut, rows),
            self.slope[rows],
            self.anchor[rows],
            self.rise[rows],
            self.tolerance[rows],
        )

    def pushed(self, stride: Tensor) -> Tensor:
        candidate = torch.addcmul(self.base, stride[:, None].to(self.base.dtype), self.direction)
        if self.cut is None:
            return candidate
        change = candidate - self.allowed.origin
        return self.allowed.origin + (change - change.clamp(-self.cut, self.cut))

    def at(self, stride: Tensor) -> tuple[Tensor, Tensor]:
        """The points, and by how much their gain exceeds `rise`."""
        points = project(self.allowed, self.pushed(stride), self.distance.scale)
        return points, dot(self.slope, points - self.anchor).double() - self.rise


class Walk:
    """Where each row is on its ray. It starts at a stride of zero.

    Attributes:
        stride, points, surplus: The latest trial.
        before: In a discrete set, the latest points short of the wanted gain.
    """

    def __init__(self, ray: Ray) -> None:
        self._ray = ray
        self.stride = torch.zeros_like(ray.rise)
        self.points, self.surplus = ray.at(self.stride)
        self.before = self.points

    def to(self, stride: Tensor) -> Tensor:
        """Move, and return the surplus. Rows that stay are left out, where that saves work."""
        rows, self.stride = where_true(stride != self.stride), stride
        if len(rows) == 0:
            return self.surplus
        ray, idle = self._ray, len(stride) - len(rows)
        if idle and (ray.allowed.is_coupled or idle * self.points.shape[1] > WORTH_SKIPPING):
            points, surplus = ray.take(rows).at(stride[rows])
            self.points = self.points.index_copy(0, rows, points)
            self.surplus = self.surplus.index_copy(0, rows, surplus)
        else:
            self.points, self.surplus = ray.at(stride)
        if ray.allowed.is_discrete:
            self.before = torch.where((self.surplus < 0)[:, None], self.points, self.before)
        return self.surplus
