"""One step of the default search: the allowed point where the margin's tangent meets its aim."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.distance import Distance
from ..projectors.geometry.allowed import AllowedSet
from ..projectors.geometry.batch import dot
from ..projectors.geometry.nearest import project
from ..projectors.geometry.parts import SINGLE_EPS
from ..projectors.geometry.roots import find_root
from ..projectors.geometry.separable import on_best_support

ROOT_STEPS = 16
REACH = 512.0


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
    scale, origin = distance.scale, allowed.origin
    dtype = origin.dtype

    def pushed(stride: Tensor) -> Tensor:
        candidate = torch.addcmul(base, stride[:, None].to(dtype), tangent.direction)
        if sparsity is None:
            return candidate
        cut = sparsity[:, None].to(dtype) * (1 if scale is None else scale)
        change = candidate - origin
        return origin + (change - change.clamp(-cut, cut))

    guess = (rise - tangent.rise(base)).maximum(tolerance)
    if sparsity is not None:
        guess = guess + sparsity / distance.scaled(tangent.direction).abs().amax(1).clamp(min=1e-30)
    jumps = allowed.is_discrete or allowed.layout.eps > SINGLE_EPS
    if not allowed.is_discrete and not allowed.is_coupled:
        # Choosing the groups once leaves a box, which is cheap to project onto many times.
        allowed = on_best_support(allowed, pushed(torch.maximum(3 * guess, last_stride)), scale)

    tried: list[Tensor] = []

    def shortfall(stride: Tensor) -> Tensor:
        tried[:] = stride, project(allowed, pushed(stride), scale)
        return tangent.rise(tried[1]) - rise

    ceiling, steps = REACH * guess.maximum(last_stride), ROOT_STEPS
    if jumps or sparsity is not None:
        ceiling, steps = (longest if jumps else ceiling), 2 * ROOT_STEPS
    elif allowed.convex or allowed.opaque:  # Costly projections; later steps make up the rest.
        ceiling, steps = REACH / 16 * guess, ROOT_STEPS // 8
    ceiling = ceiling.minimum(longest).clamp(max=1e8 * (guess + 1))
    start = guess.maximum(last_stride).minimum(8 * guess).minimum(ceiling)
    at_base = shortfall(torch.zeros_like(guess))
    stride = find_root(shortfall, at_base, start, tolerance, steps, ceiling)
    if not torch.equal(stride, tried[0]):
        shortfall(stride)
    return tried[1], stride
