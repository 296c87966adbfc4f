"""Domain projectors: features that take only some values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..problem.allowed import AllowedSet
from ..problem.batch import as_tensor, where_true
from ..problem.layout import Layout
from ..problem.primitives import Choices
from .base import BuiltIn, OnFeatures, brief
from .registry import register_projector


@register_projector("integer")
class Integer(OnFeatures):
    """The given features, or all of them, take whole numbers."""

    @property
    def is_relative(self) -> bool:
        return False

    def restrict(self, allowed: AllowedSet) -> None:
        mask = self._ordered_mask(allowed)
        allowed.integer = mask if allowed.integer is None else allowed.integer | mask


@register_projector("categories")
class Categories(BuiltIn):
    """Some features take only listed values.

    Args:
        values: A dict from feature to its allowed values.

    Example:
        >>> terms = Categories({0: [12, 24, 48]})
        >>> terms.project(torch.tensor([[31.0]]), torch.tensor([[12.0]]))
        tensor([[24.]])
    """

    values: dict[Any, list[Any]]

    def __init__(self, values: Mapping[Any, Sequence[Any]]) -> None:
        if not isinstance(values, Mapping):
            raise TypeError(f"Categories takes a dict from feature to values, got {brief(values)}.")
        for feature, listed in values.items():
            if isinstance(listed, str) or not hasattr(listed, "__len__") or len(listed) == 0:
                raise ValueError(f"Categories needs a list of values for {feature!r}: {listed!r}.")
        super().__init__(values={feature: list(listed) for feature, listed in values.items()})

    @property
    def is_relative(self) -> bool:
        return False

    def restrict(self, allowed: AllowedSet) -> None:
        for feature, listed in self.values.items():
            column = allowed.layout.index("Categories", feature)
            choices = Choices.among(codes_of("Categories", allowed.layout, column, listed))
            allowed.choices[column] = choices.shared_with(allowed.choices.get(column))

    def _arguments(self) -> list[str]:
        return [brief(self.values)]


@register_projector("one_hot")
class OneHot(OnFeatures):
    """The given features encode one category: one of them is 1 and the rest are 0.

    A change of category counts as one change.

    Args:
        features: The block's columns.
        drop: Whether the encoder dropped a level, so that all columns may be 0.
    """

    is_liftable = False
    drop: bool

    def __init__(self, *features: Any, drop: bool = False) -> None:
        BuiltIn.__init__(self, features=features, drop=drop)

    @property
    def is_relative(self) -> bool:
        return False

    def restrict(self, allowed: AllowedSet) -> None:
        mask = self._mask(allowed)
        columns = where_true(mask.any(0))
        if len(columns) == 0 or not mask[:, columns].all():
            raise ValueError(f"{self!r} must name at least one column, the same in every row.")
        if any(columns.equal(block) and self.drop == zero for block, zero in allowed.one_hot):
            return
        if any(torch.isin(columns, block).any() for block, _ in allowed.one_hot):
            raise ValueError(f"{self!r} shares a column with another OneHot.")
        if allowed.given_groups:
            ids = allowed.given_groups.of_features(mask.device)[:, columns]
            if (ids != ids[:, :1]).any():
                raise ValueError(f"feature_mask splits {self!r}. Give its columns one id.")
        allowed.one_hot.append((columns, self.drop))
        allowed.integer = mask if allowed.integer is None else allowed.integer | mask
        allowed.narrow(torch.where(mask, 0.0, -torch.inf), torch.where(mask, 1.0, torch.inf))

    def _arguments(self) -> list[str]:
        return [*super()._arguments(), *(["drop=True"] if self.drop else [])]


@register_projector("fill")
class Fill(OnFeatures):
    """Let missing values in the given columns, or in all, be filled. Otherwise they stay missing.

    Filling one costs 1, like changing a category, whatever value goes in.
    """

    is_liftable = False

    def restrict(self, allowed: AllowedSet) -> None:
        mask = self._mask(allowed)
        allowed.fillable = mask if allowed.fillable is None else allowed.fillable | mask


def codes_of(owner: str, layout: Layout, column: int, values: Sequence[Any]) -> Tensor:
    """The numbers that stand for a user's values of one column."""
    codes = [layout.code_of(owner, column, value) for value in values]
    numbers = as_tensor(f"{owner} of {layout.name_of(column)!r}", codes).to(layout.device)
    return numbers.to(layout.dtype_of(column)).to(layout.dtype)
