"""How large a change is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from ..errors import one_of
from .allowed import AllowedSet
from .batch import take
from .layout import Layout


@dataclass(frozen=True)
class LevelCosts:
    """What it costs each row to go to each level: (K,) sorted `codes` and (1 or N, K) `costs`."""

    codes: Tensor
    costs: Tensor

    def take(self, rows: Tensor) -> LevelCosts:
        return LevelCosts(self.codes, take(self.costs, rows))

    def of(self, values: Tensor) -> Tensor:
        place = torch.searchsorted(self.codes, values.contiguous()).clamp(max=len(self.codes) - 1)
        return self.costs.expand(len(values), -1).gather(1, place[:, None])[:, 0]


@dataclass(frozen=True)
class Distance:
    """The 1- or 2-norm of change / scale, or for norm 0 the number of changed groups.

    Attributes:
        norm: 0, 1 or 2.
        scale: (1 or N, D), or None for ones.
        flat: (1 or N, D) mask of categories and missing values, where any change counts as 1.
        sides: If some feature's scale depends on the direction, the scales going down and going
            up. `scale` then only guides the searches.
        levels: For each category whose levels differ in cost, those costs.
    """

    norm: int
    scale: Tensor | None
    flat: Tensor | None = None
    sides: tuple[Tensor, Tensor] | None = None
    levels: dict[int, LevelCosts] = field(default_factory=dict)

    @classmethod
    def parse(
        cls, norm: Any, scale: Any, layout: Layout, usual: Tensor | None, missing: Tensor | None
    ) -> Distance:
        """Check the arguments. `usual` (1 or N, D) is the scale of features that are given none."""
        one_of("norm", norm, [0, 1, 2])
        flat = layout.categories
        if missing is not None:
            flat = missing if flat is None else flat | missing
        if scale is None:
            spread = usual
        elif hasattr(scale, "keys"):
            plain = {
                key: each for key, each in dict(scale).items() if not isinstance(each, Mapping)
            }
            spread = layout.by_feature("scale", plain, torch.nan)
            spread = torch.where(spread.isnan(), 1.0 if usual is None else usual, spread)
        else:
            spread = layout.spread("scale", scale)
        if spread is None:
            return cls(int(norm), None, flat)
        # A change of category costs 1, unless a dict names the column and gives it a scale.
        if flat is not None:
            unscaled = missing if isinstance(scale, dict) else flat
            spread = spread if unscaled is None else torch.where(unscaled, 1.0, spread)
        if scale is not None and not (legal := (spread > 0) & spread.isfinite()).all():
            raise ValueError(
                f"scale must be positive and finite, got {spread[~legal][0].item()}. "
                "To hold a feature still, use Frozen."
            )
        return cls(int(norm), spread.to(layout.dtype), flat)

    def with_block_scales(self, allowed: AllowedSet, named: bool) -> Distance:
        """Give each one-hot block one scale: that of a `named` column, or else 1."""
        if self.scale is None or not allowed.one_hot:
            return self
        scale = self.scale.clone()
        for block, _ in allowed.one_hot:
            given = scale[:, block][scale[:, block] != 1].unique() if named else []
            if len(given) > 1:
                name = allowed.layout.name_of(int(block[0]))
                raise ValueError(f"scale differs within the one-hot block of {name!r}. Give one.")
            scale[:, block] = given[0] if len(given) else 1
        return replace(self, scale=scale)

    def take(self, rows: Tensor) -> Distance:
        sides = self.sides and (take(self.sides[0], rows), take(self.sides[1], rows))
        levels = {column: costs.take(rows) for column, costs in self.levels.items()}
        return Distance(self.norm, take(self.scale, rows), take(self.flat, rows), sides, levels)

    def toward(self, direction: Tensor) -> Distance:
        """The same distance, with the `scale` that applies to changes of these (N, D) signs."""
        if self.sides is None:
            return self
        return replace(self, scale=torch.where(direction < 0, *self.sides))

    def scaled(self, change: Tensor) -> Tensor:
        scale = self.toward(change).scale
        return change if scale is None else change / scale

    def length(self, change: Tensor) -> Tensor:
        """(N,) Euclidean length of a change, in scaled units."""
        return torch.linalg.vector_norm(self.scaled(change), dim=1)

    def steps(self, allowed: AllowedSet, points: Tensor) -> Tensor:
        """(N, D) scaled changes, in which a changed category adds up to a cost of 1."""
        change = allowed.change(points)
        if self.flat is not None:
            change = torch.where(self.flat, change != 0, change)
        steps = self.scaled(change)
        for column, costs in self.levels.items():
            sign = (points - allowed.origin)[:, column].sign()
            steps[:, column] = costs.of(points[:, column]) * sign
            if column not in allowed.orders:
                steps[:, column].abs_()
        for block, _ in allowed.one_hot:
            moved = (change[:, block] != 0).sum(1, keepdim=True).clamp(min=1).to(steps.dtype)
            steps[:, block] /= moved ** (1 / (self.norm or 2))
        return steps.masked_fill_(allowed.derived, 0) if allowed.formulas else steps

    def __call__(self, allowed: AllowedSet, points: Tensor) -> Tensor:
        """(N,) float64 distances from the origin."""
        if self.norm == 0:
            return allowed.groups.any(allowed.marked(points)).sum(1).double()
        powers = self.steps(allowed, points).abs_()
        if self.norm == 1:
            return powers.sum(1).double()
        return powers.square_().sum(1).double().sqrt()
