"""The ball projector: a budget on the size of the change."""

from __future__ import annotations

import math
from typing import Any

from ..errors import one_of
from ..problem.allowed import AllowedSet
from ..problem.batch import as_tensor
from ..problem.primitives import NormBall
from .base import BuiltIn
from .registry import register_projector


@register_projector("ball")
class Ball(BuiltIn):
    """Stay within a distance of the origin, or of another point.

    Args:
        radius: In the inputs' own units. A number, or one per row.
        norm: 1, 2 or `math.inf`.
        center: A point that broadcasts to the inputs. By default each row's origin.

    Example:
        >>> Ball(5.0).project(torch.tensor([[6.0, 8.0]]), torch.zeros(1, 2))
        tensor([[3., 4.]])
    """

    convex = True
    radius: Any
    norm: float
    center: Any

    def __init__(self, radius: Any, norm: float | str = 2, center: Any = None) -> None:
        norm = math.inf if norm == "inf" else norm
        one_of("norm", norm, [1, 2, math.inf])
        radii = as_tensor("radius", radius)
        if not ((radii >= 0) & radii.isfinite()).all():
            raise ValueError(f"radius must be finite and zero or more, got {radius!r}.")
        super().__init__(radius=radius, norm=norm, center=center)

    @property
    def is_relative(self) -> bool:
        return self.center is None

    def restrict(self, allowed: AllowedSet) -> None:
        layout = allowed.layout
        layout.require_order("Ball")
        radius = layout.per_row("radius", self.radius).double()
        given = self.center is not None
        center = layout.spread("center", self.center) if given else allowed.origin.double()
        if given and not center.isfinite().all():
            raise ValueError(f"The center of {self!r} must be finite.")
        if self.norm == math.inf:
            allowed.narrow(center - radius[:, None], center + radius[:, None])
            return
        if (radius == 0).any():
            reach = radius.masked_fill(radius > 0, math.inf)[:, None]
            allowed.narrow(center - reach, center + reach)
        allowed.balls.append(NormBall(center, radius, int(self.norm)))
