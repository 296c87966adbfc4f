"""A constraint that applies only while a category has certain values."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet
from ..problem.layout import Layout
from ..problem.primitives import Choices
from .base import BuiltIn, Projector, allowed_set, as_projectors, brief
from .domain import Categories, Fill, codes_of
from .plausible import Plausible
from .qp import Linear
from .registry import register_projector


@register_projector("implies")
class Implies(BuiltIn):
    """Whenever a category has one of some values, another condition must hold.

    Args:
        when: A dict from column to a value or a list of values. With several columns, all must
            match. A column holds categories, or whole numbers such as a 0/1 flag or a count; a
            number escapes the rule by moving a whole step away.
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
        # `Fill` leaves missing values free here: the whole set decides whether they may be filled.
        holds = allowed_set([*self.then, Fill()], *context)
        extras = holds.limits, holds.balls, holds.convex, holds.opaque, holds.one_hot, holds.either
        is_about_moves = holds.grid or holds.orders or holds.formulas
        has_detector = any(isinstance(rule, Plausible) for rule in self.then)
        if any(extras) or is_about_moves or has_detector or holds.replacement is not None:
            raise ValueError(f"{self!r}: then may only hold bounds, categories and linear rules.")
        cases = [holds]
        for feature, values in self.when.items():
            cases += _without(feature, values, allowed.layout, allowed.origin)
        allowed.either.append(cases)

    def _arguments(self) -> list[str]:
        return [brief(self.when), repr(self.then)]


def _listed(values: Mapping[Any, Any]) -> dict[Any, list[Any]]:
    many = list | tuple | set
    return {
        key: list(value) if isinstance(value, many) else [value] for key, value in values.items()
    }


def _without(feature: Any, values: list[Any], layout: Layout, origin: Tensor) -> list[AllowedSet]:
    """Sets that together hold the points at which `feature` has none of `values`."""
    column = layout.index("Implies", feature)
    codes = layout.columns[column].codes if layout.columns else None
    # A carried column knows only this batch's values. Its blank stands for too many to list.
    if codes is not None and layout.columns[column].is_carried and list(codes) != [""]:
        values = [value for value in values if value in codes]
    excluded = codes_of("Implies", layout, column, values)
    if codes is not None:
        levels = Choices.among(excluded.new_tensor(list(codes.values()))).values
        others = Choices(levels, ~torch.isin(levels, excluded)[None])
        return [AllowedSet(layout, origin, choices={column: others})]
    if not (excluded % 1 == 0).all():
        raise ValueError(
            f"Implies needs a category or whole numbers in when, got {values} for {feature!r}."
        )
    is_column = torch.arange(layout.width, device=layout.device) == column
    own, cases = origin[:, column, None], []
    for below, above in pairwise([-math.inf, *excluded.unique().tolist(), math.inf]):
        # A row that starts between two whole numbers may stay there.
        start = own.masked_fill((own <= below) | (own >= above), math.nan)
        lower, upper = start.fmin(own.new_tensor(below + 1)), start.fmax(own.new_tensor(above - 1))
        cases.append(AllowedSet(layout, origin))
        cases[-1].narrow(lower.where(is_column, -math.inf), upper.where(is_column, math.inf))
    return cases
