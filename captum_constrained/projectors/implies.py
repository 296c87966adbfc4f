"""A constraint that applies only while a category has certain values."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch

from .base import BuiltIn, Projector, allowed_set, as_projectors, brief
from .domain import Categories, Fill, codes_of
from .geometry.allowed import AllowedSet
from .geometry.parts import Choices
from .qp import Linear
from .registry import register_projector


@register_projector("implies")
class Implies(BuiltIn):
    """Whenever a category has one of some values, another condition must hold.

    Args:
        when: A dict from column to a value or a list of values. With several columns, all must
            match. A column must hold categories, or be a 0/1 column such as a one-hot level.
        then: A rule as text, a dict from column to its allowed values, or projectors: `Bounds`,
            `Linear`, `Categories`, `Frozen`, `IncreaseOnly`, `DecreaseOnly` and `Integer`.

    Example:
        >>> Implies({"Marital": "married"}, "Age >= 18")
        Implies({'Marital': ['married']}, [Linear('Age >= 18')])
    """

    when: dict[Any, list[Any]]
    then: list[Projector]

    def __init__(self, when: Mapping[Any, Any], then: Any) -> None:
        if not isinstance(when, Mapping) or not when:
            raise TypeError(f"when must be a dict such as {{'Home': 'rent'}}, got {brief(when)}.")
        if isinstance(then, Mapping):
            then = Categories(_listed(then))
        then = Linear(then) if isinstance(then, str) else then
        super().__init__(when=_listed(when), then=as_projectors(then))

    def restrict(self, allowed: AllowedSet) -> None:
        context = allowed.layout, allowed.origin, None, None, allowed.missing
        # Whether gaps may be filled is for the whole set to say, not for one case of it.
        holds = allowed_set([*self.then, Fill()], *context)
        extras = holds.limits, holds.balls, holds.convex, holds.opaque, holds.one_hot, holds.either
        if any(extras) or holds.replacement is not None:
            raise ValueError(f"{self!r}: then may only hold bounds, categories and linear rules.")
        cases = [holds]
        for feature, values in self.when.items():
            cases.append(allowed_set([], *context[:2]))
            _exclude(cases[-1], feature, values)
        allowed.either.append(cases)

    def _arguments(self) -> list[str]:
        return [brief(self.when), repr(self.then)]


def _listed(values: Mapping[Any, Any]) -> dict[Any, list[Any]]:
    many = list | tuple | set
    return {
        key: list(value) if isinstance(value, many) else [value] for key, value in values.items()
    }


def _exclude(case: AllowedSet, feature: Any, values: list[Any]) -> None:
    """Make `case` the set in which `feature` has none of `values`."""
    layout = case.layout
    column = layout.index("Implies", feature)
    excluded = codes_of("Implies", layout, column, values)
    codes = layout.columns[column].codes if layout.columns else None
    if codes is not None:
        levels = Choices.among(excluded.new_tensor(list(codes.values()))).values
        case.choices[column] = Choices(levels, ~torch.isin(levels, excluded)[None])
    elif (
        excluded.tolist() in ([0], [1])
        and torch.isin(case.origin[:, column], excluded.new_tensor([0, 1])).all()
    ):
        other = {column: 1 - excluded}
        case.narrow(*(layout.by_feature("Implies", other, side) for side in (-math.inf, math.inf)))
    else:
        raise ValueError(
            f"Implies needs a category or a 0/1 column in when, but {feature!r} is neither."
        )
