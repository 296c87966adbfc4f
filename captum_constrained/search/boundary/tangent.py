"""One step of the default search: the allowed point where the margin's tangent meets its aim."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.batch import dot, where_true
from ...problem.distance import Distance
from ...problem.tolerances import SINGLE_EPS, SINGLE_TINY
from ...projectors.projection.roots import find_root
from ...projectors.projection.separable import on_best_support
from .walk import Ray, Walk

ROOT_STEPS = 16
SIDE_STEPS = 5
TIED_STEPS = 6  # Under inequalities and balls, where the side steps make up the rest.
COSTLY_STEPS = 2  # Where projections are costly, later steps make up the rest.
COSTLY_REACH = 64.0  # There a stride may also grow to this many times the change.
REACH = 512.0  # How many times its first guess a stride may grow to.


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
        # Nothing moves until the stride outweighs the shrinking of the steepest feature.
        steepest = distance.scaled(tangent.direction).abs().amax(1).clamp(min=SINGLE_TINY)
        guess = guess + sparsity / steepest
    ray = Ray(
        allowed,
        distance,
        base,
        tangent.direction,
        cut,
        tangent.slope,
        tangent.points,
        rise,
        tolerance,
    )
    # Half precision rounds so coarsely that it jumps as whole numbers do.
    jumps = allowed.is_discrete or allowed.layout.eps > SINGLE_EPS
    if not allowed.is_discrete and not allowed.is_coupled:
        # Choosing the groups once leaves a box, which is cheap to project onto many times.
        far = ray.pushed(torch.maximum(3 * guess, last_stride))
        ray = replace(ray, allowed=on_best_support(allowed, far, scale))

    # Without a ceiling, a row that is pressed against its constraints would push on for nothing.
    ceiling = (REACH * guess.maximum(last_stride)).minimum(longest).clamp(max=1e8 * (guess + 1))
    start = guess.maximum(last_stride).minimum(8 * guess).minimum(ceiling)
    if not jumps:
        is_costly = sparsity is None and bool(allowed.convex or allowed.opaque)
        walk = _smoothly(ray, start, COSTLY_STEPS if is_costly else ROOT_STEPS, ceiling)
        return walk.points, walk.stride
    if not allowed.convex:
        return _over_jumps(ray, start, ceiling)
    # A convex function is costly to project onto, so only the rows that run into it do so.
    loose = replace(ray, allowed=replace(allowed, convex=[]))
    points, stride = _over_jumps(loose, start, ceiling)
    rows = where_true(~allowed.contains(points))
    if len(rows):
        # Near its edge a small gain takes a long stride, which grows from one step to the next.
        grown = (8 * last_stride).minimum(COSTLY_REACH * distance.length(points - allowed.origin))
        ceiling = ceiling.minimum((8 * stride).maximum(REACH / 8 * guess).maximum(grown))
        start = stride.maximum(guess).maximum(last_stride).minimum(ceiling)
        walk = _smoothly(ray.take(rows), start[rows], COSTLY_STEPS, ceiling[rows])
        points[rows], stride[rows] = walk.points, walk.stride
    return points, stride


def _smoothly(ray: Ray, start: Tensor, steps: int, ceiling: Tensor) -> Walk:
    walk = Walk(ray)
    walk.to(find_root(walk.to, walk.surplus, start, ray.tolerance, steps, ceiling))
    return walk


def _over_jumps(ray: Ray, start: Tensor, ceiling: Tensor) -> tuple[Tensor, Tensor]:
    """Climb where features can jump. After a jump past the aim, the smooth ones are set again."""
    allowed, distance, walk = ray.allowed, ray.distance, Walk(ray)
    mixed = allowed.is_discrete and not (allowed.opaque or allowed.jumping().all())
    mixed = mixed and distance.norm != 0
    steps = TIED_STEPS if mixed and (allowed.inequalities or allowed.balls) else ROOT_STEPS
    walk.to(find_root(walk.to, walk.surplus, start, ray.tolerance, steps, ceiling, may_jump=True))
    points, stride = walk.points, walk.stride
    rows = where_true((walk.surplus > ray.tolerance) & (stride > 0))
    if len(rows) == 0 or not mixed:
        return points, stride
    # The discrete values on each side of the jump are held, and the nearer result is taken.
    both = rows.repeat(2)
    whole, sides = ray.take(both), torch.cat([points[rows], walk.before[rows]])
    held = replace(whole, allowed=whole.allowed.around(sides))
    walk = _smoothly(held, stride[both], SIDE_STEPS, 4 * stride[both])
    is_enough = (walk.surplus >= -whole.tolerance) & whole.allowed.contains(walk.points)
    sizes = whole.distance(whole.allowed, walk.points).masked_fill(~is_enough, torch.inf)
    size, side = sizes.view(2, -1).min(0)
    nearer = where_true(size < whole.distance(whole.allowed, sides)[: len(rows)])
    chosen = side[nearer] * len(rows) + nearer
    points[rows[nearer]], stride[rows[nearer]] = walk.points[chosen], walk.stride[chosen]
    return points, stride
