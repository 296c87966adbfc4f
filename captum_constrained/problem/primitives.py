"""The pieces that an allowed set is made of, besides its box."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from .batch import FEW_CELLS, take
from .groups import Groups
from .tolerances import COARSE, CURVED_ERROR, DOUBLE_EPS, LARGE, SINGLE_EPS, SOLVER_ERROR

# The value of a missing number: below every real one, so that a single cut sets it apart.
MISSING = -1e300


@dataclass(frozen=True, eq=False)
class Limit:
    """At most `most` (1 or N,) groups may differ from the origin, besides the `exempt` ones."""

    groups: Groups
    most: Tensor
    exempt: Tensor | None = None

    def take(self, rows: Tensor) -> Limit:
        return replace(self, groups=self.groups.take(rows), most=take(self.most, rows))

    def holds(self, changed: Tensor) -> Tensor:
        used = self.groups.any(changed)
        return (used if self.exempt is None else used & ~self.exempt).sum(1) <= self.most


@dataclass(frozen=True, eq=False)
class Choices:
    """A feature takes one of the sorted `values` (K,) that are `open` (1 or N, K) to its row."""

    values: Tensor
    open: Tensor

    @classmethod
    def among(cls, values: Tensor) -> Choices:
        values = values.unique()
        return cls(values, torch.ones_like(values, dtype=torch.bool)[None])

    def take(self, rows: Tensor) -> Choices:
        return Choices(self.values, take(self.open, rows))

    def holds(self, values: Tensor) -> Tensor:
        if values.numel() * self.values.numel() <= FEW_CELLS:
            return ((values.unsqueeze(1) == self.values) & self.open).any(1)
        place = torch.searchsorted(self.values, values.contiguous().to(self.values.dtype))
        place = place.clamp(max=len(self.values) - 1)
        is_open = self.open.expand(len(values), -1).gather(1, place[:, None])[:, 0]
        return is_open & (self.values[place] == values)

    def shared_with(self, other: Choices | None) -> Choices:
        if other is None:
            return self
        place = torch.searchsorted(other.values, self.values).clamp(max=len(other.values) - 1)
        both = self.open & other.open[:, place] & (other.values[place] == self.values)
        return Choices(self.values, both)


@dataclass(frozen=True, eq=False)
class Inequalities:
    """`matrix @ x <= bound`, with equality where `equal`. All float64.

    Attributes:
        matrix: (1 or N, m, D).
        bound: (1 or N, m).
        equal: (m,) flags.
        solver: A qpsolvers back end to use in place of the batched dual method.
        rest: What float64 dropped from `bound`, if that holds large whole numbers of the inputs.
    """

    matrix: Tensor
    bound: Tensor
    equal: Tensor
    solver: str | None = None
    rest: Tensor | None = None

    def take(self, rows: Tensor) -> Inequalities:
        matrix, bound = take(self.matrix, rows), take(self.bound, rows)
        return replace(self, matrix=matrix, bound=bound, rest=take(self.rest, rows))

    def plus(self, matrix: Tensor, origin: Tensor, remainder: Tensor | None) -> Inequalities:
        """With `matrix @ origin` added to the bounds, for rules that read the unchanged row."""
        if remainder is None:
            return replace(self, bound=self.bound + times(matrix, origin.double()))
        high, low = (times(matrix, part) for part in _digits(origin, remainder))
        bound = self.bound + (high + low)
        return replace(self, bound=bound, rest=high - bound + self.bound + low)

    @property
    def dropped(self) -> Tensor:
        return torch.zeros_like(self.bound) if self.rest is None else self.rest

    def joined(self, other: Inequalities | None) -> Inequalities:
        if other is None:
            return self
        return Inequalities(
            _stacked(self.matrix, other.matrix),
            _stacked(self.bound, other.bound),
            torch.cat([self.equal, other.equal]),
            self.solver or other.solver,
            None if self.rest is other.rest is None else _stacked(self.dropped, other.dropped),
        )

    def ignoring(self, missing: Tensor) -> Inequalities:
        """Without the inequalities that read a missing value, and so are neither met nor broken."""
        if not missing.any():
            return self
        known = times(self.matrix.abs(), missing.double()) == 0
        if known.all():
            return self
        return self.only(known)

    def only(self, kept: Tensor) -> Inequalities:
        """With those outside the (N, m) mask made empty."""
        matrix, rest = (
            self.matrix * kept[:, :, None],
            None if self.rest is None else self.rest * kept,
        )
        return replace(self, matrix=matrix, bound=self.bound * kept, rest=rest)

    def residual(self, points: Tensor) -> Tensor:
        return times(self.matrix, points.double()) - self.bound

    def excess(
        self, points: Tensor, origin: Tensor, eps: float, remainder: Tensor | None = None
    ) -> Tensor:
        """(N, m) amounts by which inequalities are broken; zero within rounding error.

        Args:
            remainder: What float64 dropped from `origin`, as in `AllowedSet`.
        """
        if remainder is None:
            residual = self.residual(points)
        else:
            high, low = _digits(points, remainder * (points == origin))
            residual = self.residual(high) + times(self.matrix, low) - self.dropped
        broken = torch.where(self.equal, residual.abs(), residual)
        sizes, values = self.matrix.abs(), torch.maximum(points.abs(), origin.abs()).double()
        # Half precision is too coarse to excuse an inequality, but cannot hit an equality better.
        precision = torch.where(self.equal, eps, min(eps, SINGLE_EPS))
        size = times(sizes, values)
        slack = precision * size + SOLVER_ERROR * (size + sizes.sum(2) / 100 + self.bound.abs())
        if (size > LARGE).any():
            slack = slack.minimum(self._slack_of_large(points.double(), origin.double(), eps))
        return torch.where(broken <= slack, 0.0, broken)

    def _slack_of_large(self, points: Tensor, origin: Tensor, eps: float) -> Tensor:
        """(N, m) rounding error on large values; whole multiples of whole numbers have none."""
        sizes, values = self.matrix.abs(), points.abs()
        is_single = (points.float() == points) & (origin.float() == origin)
        rounding = torch.where(is_single, eps, min(eps, 2 * DOUBLE_EPS)) * values
        solving = SOLVER_ERROR * torch.maximum(values.clamp(max=LARGE), (points - origin).abs())
        error, whole_sizes = rounding + solving, sizes * (sizes == sizes.round())
        fractional = times(whole_sizes, error * (points != points.round()))
        # A sum of float32 values is seldom a float32, so an equality among them cannot be exact.
        coarse = times(whole_sizes, rounding * is_single) * (self.equal & (eps > DOUBLE_EPS))
        small = (min(eps, SINGLE_EPS) + 2 * SOLVER_ERROR) * LARGE
        return times(sizes - whole_sizes, error) + fractional + coarse + small

    def blur(self, origin: Tensor) -> Tensor:
        """(N, m) how far each residual in float64 may be from that of the exact whole numbers."""
        size = times(self.matrix.abs(), origin.abs().double()) + self.bound.abs()
        return torch.where(size >= COARSE, 2 * DOUBLE_EPS * size, 0.0)

    def one_sided(self) -> Inequalities:
        """The same constraints, with each equality as two inequalities."""
        parts = self.matrix, self.bound, self.dropped
        matrix, bound, rest = (torch.cat([part, -part[:, self.equal]], 1) for part in parts)
        equal = self.equal.new_zeros(bound.shape[1])
        return Inequalities(matrix, bound, equal, self.solver, None if self.rest is None else rest)


@dataclass(frozen=True, eq=False)
class NormBall:
    """Points within `radius` (1 or N,) of `center` (1 or N, D) in the 1- or 2-norm."""

    center: Tensor
    radius: Tensor
    norm: int

    def take(self, rows: Tensor) -> NormBall:
        return NormBall(take(self.center, rows), take(self.radius, rows), self.norm)

    def length(self, points: Tensor) -> Tensor:
        return torch.linalg.vector_norm(points.double() - self.center, self.norm, dim=1)

    def excess(self, points: Tensor, eps: float) -> Tensor:
        """(N,) distances outside the ball; zero within rounding error."""
        outside = self.length(points) - self.radius
        slack = (CURVED_ERROR + min(eps, SINGLE_EPS)) * self.radius
        return torch.where(outside <= slack, 0.0, outside)


class ConvexRegion(Protocol):
    """A convex set known only through the half-spaces that cut outside points off from it."""

    def cuts(self, points: Tensor, origin: Tensor) -> tuple[Tensor, Tensor]:
        """Normals (N, k, D) and bounds (N, k); the normal is zero where nothing is broken."""


class OpaqueRegion(Protocol):
    """A set known only through its projection."""

    def project(self, points: Tensor, origin: Tensor) -> Tensor: ...

    def contains(self, points: Tensor, origin: Tensor) -> Tensor: ...

    def cuts(self, points: Tensor, origin: Tensor) -> tuple[Tensor, Tensor]: ...

    @property
    def convex(self) -> bool: ...


def cut_through(points: Tensor, nearest: Tensor, outside: Tensor) -> tuple[Tensor, Tensor]:
    """The half-space that touches a convex set at the point nearest to each outside point."""
    normal = (points.double() - nearest.double()) * outside[:, None]
    return normal[:, None], (normal * nearest).sum(1, keepdim=True)


def times(matrix: Tensor, points: Tensor) -> Tensor:
    """(1 or N, m, D) matrices times (N, D) points, without copying a shared matrix."""
    if len(matrix) == 1:
        return points @ matrix[0].T
    return (matrix @ points[:, :, None])[:, :, 0]


def _digits(values: Tensor, remainder: Tensor) -> tuple[Tensor, Tensor]:
    """High and low digits. Summing them separately keeps large whole numbers exact."""
    high = (values / 2**32).round() * 2**32
    return high, values - high + remainder


def _stacked(first: Tensor, second: Tensor) -> Tensor:
    (rows,) = np.broadcast_shapes(first.shape[:1], second.shape[:1])
    return torch.cat([part.expand(rows, *part.shape[1:]) for part in (first, second)], 1)
