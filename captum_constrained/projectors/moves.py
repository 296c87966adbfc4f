"""Projectors that say how a column moves: in steps, or along a ladder of levels."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet
from ..problem.grid import Grid, decimals_of
from ..problem.layout import Layout
from ..problem.primitives import Choices
from .base import BuiltIn, brief
from .domain import codes_of
from .registry import register_projector


@register_projector("steps")
class Steps(BuiltIn):
    """Some features move only by whole multiples of a step. Staying put is always allowed.

    Args:
        steps: A dict from feature to its step, or one step for every number that is no category.
            A step replaces the decimals learned from `data`, and a step of 0 only lifts them.
        start: Where the steps are counted from. By default that is the input's own value, so 1530
            goes to 1430 in steps of 100. With `start=0` it goes to 1500 or 1400.

    Example:
        >>> Steps({0: 100}).project(torch.tensor([[1390.0]]), torch.tensor([[1530.0]]))
        tensor([[1430.]])
    """

    steps: dict[Any, float] | float
    start: float | None

    def __init__(self, steps: Mapping[Any, float] | float, start: float | None = None) -> None:
        named = steps if isinstance(steps, Mapping) else {"every feature": steps}
        for feature, step in named.items():
            if not _is_number(step) or step < 0:
                raise ValueError(
                    f"Steps needs a number, zero or more, for {feature!r}, got {brief(step)}. "
                    "To list the values that it may take, use Categories."
                )
        if start is not None and not _is_number(start):
            raise ValueError(f"start must be a number, got {brief(start)}.")
        super().__init__(steps=dict(steps) if isinstance(steps, Mapping) else steps, start=start)

    def sizes(self, layout: Layout) -> Tensor:
        """(1, D) the step of each feature; NaN where there is none."""
        labels = [position for position, column in enumerate(layout.columns) if column.codes]
        if not isinstance(self.steps, Mapping):
            sizes = layout.spread("steps", float(self.steps)).clone()
            sizes[:, labels] = math.nan
            return sizes
        sizes = layout.by_feature("Steps", self.steps, math.nan)
        for position in labels:
            if not sizes[0, position].isnan():
                raise ValueError(
                    f"Steps needs numbers, but {layout.name_of(position)!r} holds categories. "
                    "List the values that it may take with Categories."
                )
        return sizes

    def restrict(self, allowed: AllowedSet) -> None:
        layout, sizes = allowed.layout, self.sizes(allowed.layout).nan_to_num()
        if not sizes.any():
            return
        if allowed.grid and (twice := (allowed.grid.is_stated & (sizes > 0)).nonzero()).numel():
            raise ValueError(f"Two Steps name {layout.name_of(int(twice[0, 1]))!r}. Keep one.")
        start = allowed.origin.double()
        if self.start is not None:
            start = torch.full_like(sizes, self.start)
        elif allowed.missing is not None:
            start = start.masked_fill(allowed.missing, 0)
        # Counting in the last decimal keeps 0.1 + 0.2 at 0.3.
        decimals = decimals_of(layout.rounded(start), layout)
        decimals = decimals.maximum(decimals_of(layout.rounded(sizes), layout))
        denominator = (10 ** decimals.nan_to_num()).round()
        offset, stride = (
            torch.where(decimals.isnan(), part, (part * denominator).round())
            for part in (start, sizes)
        )
        allowed.grid = Grid(offset, stride, denominator, sizes > 0).joined(allowed.grid)

    def _arguments(self) -> list[str]:
        return [brief(self.steps), *([] if self.start is None else [f"start={self.start}"])]


@register_projector("ordered")
class Ordered(BuiltIn):
    """Some categories have levels in a known order, as an ordered pandas Categorical does.

    Each level climbed or descended costs 1, and `IncreaseOnly`, `DecreaseOnly`, `Bounds` and rules
    apply. In a rule, a level that is text counts as its position in the list, from 0.

    Args:
        levels: A dict from column to all of its levels, from the lowest up.

    Example:
        >>> Ordered({"education": ["school", "college", "doctorate"]})
        Ordered({'education': ['school', 'college', 'doctorate']})
    """

    is_liftable = False
    levels: dict[Any, list[Any]]

    def __init__(self, levels: Mapping[Any, Sequence[Any]]) -> None:
        if not isinstance(levels, Mapping):
            raise TypeError(f"Ordered takes a dict from column to levels, got {brief(levels)}.")
        for column, listed in levels.items():
            is_list = hasattr(listed, "__len__") and not isinstance(listed, str | set | Mapping)
            if not is_list or not 0 < len(listed) == len(set(listed)):
                raise ValueError(
                    f"Ordered needs a list of the levels of {column!r}, each once and from the "
                    f"lowest up, got {brief(listed)}."
                )
            if any(level is None or level != level for level in listed):
                raise ValueError(f"A missing value has no place in the order of {column!r}.")
        super().__init__(levels={column: list(listed) for column, listed in levels.items()})

    @property
    def is_relative(self) -> bool:
        return False

    def restrict(self, allowed: AllowedSet) -> None:
        for feature, listed in self.levels.items():
            column = allowed.layout.index("Ordered", feature)
            codes = codes_of("Ordered", allowed.layout, column, listed)
            if (codes.diff() <= 0).any():
                raise ValueError(
                    f"Ordered lists {feature!r} as {brief(listed)}, which is not their order as "
                    "numbers, or not that of another Ordered."
                )
            allowed.orders[column] = codes
            allowed.choices[column] = Choices.among(codes).shared_with(allowed.choices.get(column))

    def _arguments(self) -> list[str]:
        return [brief(self.levels)]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
