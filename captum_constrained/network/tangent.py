"""One step of the default search: the allowed point where the margin's tangent meets its aim."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..core.distance import Distance
from ..core.loop import take_state
from ..projectors.geometry.allowed import AllowedSet
from ..projectors.geometry.batch import dot, take, where_true
from ..projectors.geometry.nearest import project
from ..projectors.geometry.parts import SINGLE_EPS
from ..projectors.geometry.roots import find_crossing, find_root
from ..projectors.geometry.separable import on_best_support

ROOT_STEPS = 16
SIDE_STEPS = 6
COSTLY_STEPS = 2  # Where projections are costly, later steps make up the rest.
REACH = 512.0
WORTH_SKIPPING = 20_000  # Elements.


@dataclass(frozen=True)
class Tangent:
    """The margin's linear model around `points`, with its gradient scaled to unit length.

    Attributes:
        slope: (N, D) gradient over its length.
        direction: (N, D) steepest ascent in scaled units, of length 1.
        steepness: (N,) the gradient's length; zero on a plateau.
    """

    points: Tensor
    slope: Tensor
    direction: Tensor
    steepness: Tensor

    @classmethod
    def at(cls, points: Tensor, gradient: Tensor, distance: Distance) -> Tangent:
        scale = distance.scale
        steepness = torch.linalg.vector_norm(gradient if scale is None else gradient * scale, dim=1)
        slope = gradient.div_(torch.where(steepness > 0, steepness, torch.inf)[:, None])
        return cls(points, slope, slope if scale is None else slope * scale**2, steepness.double())

    def rise(self, to: Tensor) -> Tensor:
        """(N,) predicted gain in margin at `to`, over the steepness."""
        return dot(self.slope, to - self.points).double()


def climb(
    tangent: Tangent,
    allowed: AllowedSet,
    distance: Distance,
    *,
    base: Tensor,
    rise: Tensor,
    tolerance: Tensor,
    sparsity: Tensor | None,
    last_stride: Tensor,
    longest: Tensor,
) -> tuple[Tensor, Tensor]:
    """Push `base` up the gradient, projecting, just until the tangent has gained `rise`.

    For a convex set this is the allowed point nearest to `base` that the tangent says is enough.

    Args:
        sparsity: (N,) amount by which changes are also shrunk toward zero, for the 1-norm.
        last_stride: (N,) the previous step's stride, a guide to which groups matter.
        longest: (N,) the largest stride to take.

    Returns:
        The points, and the strides that led to them.
    """
    scale, cut = distance.scale, None
    guess = (rise - tangent.rise(base)).maximum(tolerance)
    if sparsity is not None:
        cut = sparsity[:, None].to(base.dtype) * (1 if scale is None else scale)
        guess = guess + sparsity / distance.scaled(tangent.direction).abs().amax(1).clamp(min=1e-30)
    ray = Ray(tangent, allowed, distance, base, cut, rise, tolerance)
    jumps = allowed.is_discrete or allowed.layout.eps > SINGLE_EPS
    if not allowed.is_discrete and not allowed.is_coupled:
        # Choosing the groups once leaves a box, which is cheap to project onto many times.
        far = ray.pushed(torch.maximum(3 * guess, last_stride))
        ray = replace(ray, allowed=on_best_support(allowed, far, scale))

    ceiling, steps = REACH * guess.maximum(last_stride), ROOT_STEPS
    if jumps or sparsity is not None:
        ceiling, steps = (longest if jumps else ceiling), 2 * ROOT_STEPS
    elif allowed.convex or allowed.opaque:
        ceiling, steps = REACH / 16 * guess, COSTLY_STEPS
    ceiling = ceiling.minimum(longest).clamp(max=1e8 * (guess + 1))
    start = guess.maximum(last_stride).minimum(8 * guess).minimum(ceiling)
    if not jumps:
        return ray.follow(find_root, start, steps, ceiling)[:2]
    if not allowed.convex:
        return _over_jumps(ray, start, steps, ceiling)
    loose = replace(ray, allowed=replace(allowed, convex=[]))
    points, stride = _over_jumps(loose, start, steps, ceiling)
    rows = where_true(~allowed.contains(points))
    if len(rows):
        start = stride.maximum(start)[rows]
        ceiling = (REACH / 16 * start).minimum(ceiling[rows])
        found = ray.take(rows).follow(find_root, start, COSTLY_STEPS, ceiling)
        points[rows], stride[rows] = found[:2]
    return points, stride


def _over_jumps(ray: Ray, start: Tensor, steps: int, ceiling: Tensor) -> tuple[Tensor, Tensor]:
    """Climb where features can jump. A jump past the aim is then tried from both its sides."""
    points, stride, surplus, before = ray.follow(find_crossing, start, steps, ceiling)
    allowed = ray.allowed
    rows = where_true((surplus > ray.tolerance) & (stride > 0))
    mixed = allowed.is_discrete and not allowed.opaque and not allowed.jumping().all()
    if len(rows) == 0 or not mixed or ray.distance.norm == 0:
        return points, stride
    both = rows.repeat(2)
    whole, sides = ray.take(both), torch.cat([points[rows], before[rows]])
    smooth = replace(whole, allowed=whole.allowed.around(sides))
    found, strides, left, _ = smooth.follow(find_root, stride[both], SIDE_STEPS, 4 * stride[both])
    is_enough = (left >= -whole.tolerance) & whole.allowed.contains(found)
    sizes = whole.size(found).masked_fill(~is_enough, torch.inf)
    size, side = sizes.view(2, -1).min(0)
    nearer = where_true(size < whole.size(sides)[: len(rows)])
    chosen = side[nearer] * len(rows) + nearer
    points[rows[nearer]], stride[rows[nearer]] = found[chosen], strides[chosen]
    return points, stride


@dataclass(frozen=True)
class Ray:
    """The points `base + stride * direction`, with changes shrunk by `cut`, and projected."""

    tangent: Tangent
    allowed: AllowedSet
    distance: Distance
    base: Tensor
    cut: Tensor | None
    rise: Tensor
    tolerance: Tensor

    def take(self, rows: Tensor) -> Ray:
        return Ray(
            take_state(self.tangent, rows),
            self.allowed.take(rows),
            self.distance.take(rows),
            self.base[rows],
            take(self.cut, rows),
            self.rise[rows],
            self.tolerance[rows],
        )

    def pushed(self, stride: Tensor) -> Tensor:
        stride = stride[:, None].to(self.base.dtype)
        candidate = torch.addcmul(self.base, stride, self.tangent.direction)
        if self.cut is None:
            return candidate
        change = candidate - self.allowed.origin
        return self.allowed.origin + (change - change.clamp(-self.cut, self.cut))

    def at(self, stride: Tensor) -> tuple[Tensor, Tensor]:
        """The points, and by how much the tangent's gain there exceeds `rise`."""
        points = project(self.allowed, self.pushed(stride), self.distance.scale)
        return points, self.tangent.rise(points) - self.rise

    def size(self, points: Tensor) -> Tensor:
        return self.distance(self.allowed, points)

    def follow(
        self, solve: Callable[..., Tensor], start: Tensor, steps: int, ceiling: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Where the gain is `rise`: points, strides, surplus, and the last points short of it."""
        tried = torch.zeros_like(start)
        points, surplus = self.at(tried)
        before = points

        def surplus_at(stride: Tensor) -> Tensor:
            """Projects only the rows that are still moving, where that saves work."""
            nonlocal tried, points, surplus, before
            rows, tried = where_true(stride != tried), stride
            idle = len(stride) - len(rows)
            if len(rows) == 0:
                return surplus
            if idle and (self.allowed.is_coupled or idle * points.shape[1] > WORTH_SKIPPING):
                moved, gained = self.take(rows).at(stride[rows])
                points = points.index_copy(0, rows, moved)
                surplus = surplus.index_copy(0, rows, gained)
            else:
                points, surplus = self.at(stride)
            if self.allowed.is_discrete:
                before = torch.where((surplus < 0)[:, None], points, before)
            return surplus

        stride = solve(surplus_at, surplus, start, self.tolerance, steps, ceiling)
        surplus_at(stride)
        return points, stride, surplus, before
