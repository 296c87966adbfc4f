"""Box projectors: each feature has a range of its own."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..problem.allowed import AllowedSet
from ..problem.layout import Layout
from .base import BuiltIn, OnFeatures, brief
from .registry import register_projector


@register_projector("bounds")
class Bounds(BuiltIn):
    """Keep values within a range.

    Args:
        lower: A number, an array that broadcasts to the inputs, or None for no bound. Or a dict
            from feature to `(lower, upper)`, which for an ordered category are levels.
        upper: Like `lower`.
        force: Whether a value that starts outside the range must move into it. If False it may
            stay where it is, or move toward the range.

    Example:
        >>> Bounds({0: (18, 70)}).project(torch.tensor([[75.0, 9.0]]), torch.tensor([[60.0, 1.0]]))
        tensor([[70.,  9.]])
    """

    convex = True
    lower: Any
    upper: Any
    force: bool

    def __init__(self, lower: Any = None, upper: Any = None, *, force: bool = True) -> None:
        if isinstance(lower, Mapping):
            if upper is not None:
                raise ValueError("Bounds takes a dict of (lower, upper) pairs or upper, not both.")
            for feature, pair in lower.items():
                if not isinstance(pair, tuple | list) or len(pair) != 2:
                    raise ValueError(
                        f"Bounds for {feature!r} must be (lower, upper), got {pair!r}."
                    )
        super().__init__(lower=lower, upper=upper, force=force)

    @property
    def is_relative(self) -> bool:
        return not self.force

    def restrict(self, allowed: AllowedSet) -> None:
        lower, upper = self._sides(allowed.layout)
        if not (lower <= upper).all():
            raise ValueError(f"{self!r} has a bound that is NaN, or a lower above its upper.")
        if isinstance(self.lower, Mapping):
            allowed.layout.require_order(repr(self), lower.isfinite() | upper.isfinite())
        elif allowed.layout.is_text.any():
            lower = lower.masked_fill(allowed.layout.is_text, -math.inf)
            upper = upper.masked_fill(allowed.layout.is_text, math.inf)
        if not self.force:
            lower, upper = lower.minimum(allowed.origin), upper.maximum(allowed.origin)
        allowed.narrow(lower, upper)

    def _sides(self, layout: Layout) -> tuple[Tensor, Tensor]:
        if not isinstance(self.lower, Mapping):
            return (
                layout.spread("lower", -math.inf if self.lower is None else self.lower),
                layout.spread("upper", math.inf if self.upper is None else self.upper),
            )
        lower, upper = (
            {key: _as_number(layout, key, pair[side]) for key, pair in self.lower.items()}
            for side in (0, 1)
        )
        return (
            layout.by_feature("Bounds", lower, -math.inf),
            layout.by_feature("Bounds", upper, math.inf),
        )

    def _arguments(self) -> list[str]:
        sides = [self.lower] if self.upper is None else [self.lower, self.upper]
        return [*map(brief, sides), *([] if self.force else ["force=False"])]


def _as_number(layout: Layout, feature: Any, bound: Any) -> Any:
    """A bound as it is, or as the code of a level if the feature holds labels."""
    position = layout.index("Bounds", feature)
    if bound is None or not (layout.columns and layout.columns[position].is_text):
        return bound
    layout.require_order("Bounds", torch.arange(layout.width, device=layout.device) == position)
    code_of = partial(layout.code_of, "Bounds", position)
    return np.vectorize(code_of, [float])(np.asarray(layout.by_label("Bounds", bound), object))


@register_projector("increase_only")
class IncreaseOnly(OnFeatures):
    """The given features, or all of them, may only go up."""

    convex = True

    def restrict(self, allowed: AllowedSet) -> None:
        allowed.narrow(
            lower=torch.where(
                self._ordered_mask(allowed) & ~allowed.missing_cells(allowed.origin),
                allowed.origin,
                -math.inf,
            )
        )


@register_projector("decrease_only")
class DecreaseOnly(OnFeatures):
    """The given features, or all of them, may only go down: the paper's deletions."""

    convex = True

    def restrict(self, allowed: AllowedSet) -> None:
        allowed.narrow(
            upper=torch.where(
                self._ordered_mask(allowed) & ~allowed.missing_cells(allowed.origin),
                allowed.origin,
                math.inf,
            )
        )


class TowardBaselines(BuiltIn):
    """What a call's `baselines` means without `Removal`: values only move toward them."""

    convex = True

    def restrict(self, allowed: AllowedSet) -> None:
        assert allowed.baselines is not None
        allowed.layout.require_order("baselines")
        baselines = allowed.layout.rounded(allowed.baselines)
        allowed.narrow(allowed.origin.minimum(baselines), allowed.origin.maximum(baselines))

    def __repr__(self) -> str:
        return "baselines"
