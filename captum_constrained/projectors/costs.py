"""A measure of size that travels with a list of rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..problem.allowed import AllowedSet
from .base import BuiltIn, as_projectors


class Costs(BuiltIn):
    """The `norm` and `scale` of a policy file. It forbids nothing."""

    convex = True
    is_liftable = False
    norm: int | None
    scale: Mapping[Any, Any]

    def __init__(self, norm: int | None, scale: Mapping[Any, Any]) -> None:
        super().__init__(norm=norm, scale=dict(scale))

    def restrict(self, allowed: AllowedSet) -> None:
        """Every point is allowed."""

    def __str__(self) -> str:
        """Nothing, as a result words its measure of size apart from its rules."""
        return ""


def stated_costs(constraints: Any, norm: int | None, scale: Any) -> tuple[int | None, Any]:
    """The call's `norm` and `scale`, together with those of any policy among its constraints."""
    for costs in (each for each in as_projectors(constraints) if isinstance(each, Costs)):
        if None not in (norm, costs.norm) and norm != costs.norm:
            raise ValueError(f"norm={norm!r} differs from the policy's {costs.norm}. Leave it out.")
        norm = costs.norm if norm is None else norm
        if not costs.scale:
            continue
        if scale is not None and not hasattr(scale, "keys"):
            raise ValueError("The policy has a scale, so give any further scale as a dict.")
        scale = {} if scale is None else dict(scale)
        for column in scale.keys() & costs.scale.keys():
            raise ValueError(f"The policy already has a scale for {column!r}. Give only one.")
        scale = {**costs.scale, **scale}
    return norm, scale
