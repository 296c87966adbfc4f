"""Evenly spaced values, such as whole cents or steps of 100."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor

from .batch import FEW_CELLS, take
from .layout import Layout
from .tolerances import FINEST_STEP

MOST_DECIMALS = 12

# Gives the nearest values that the features' dtypes can hold.
Cast = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Grid:
    """A feature takes (offset + k * stride) / denominator for a whole k, or stays where it is.

    With whole numbers above the line and a power of ten below, each value is the very float that
    its decimal text reads back as.

    Attributes:
        offset, stride, denominator: (1 or N, D) float64. The stride is 0 where there is no grid.
        is_stated: (1, D) mask of the user's own steps, which may be large, unlike decimals.
    """

    offset: Tensor
    stride: Tensor
    denominator: Tensor
    is_stated: Tensor

    @classmethod
    def of_decimals(cls, decimals: Tensor) -> Grid:
        """The numbers with (1 or N, D) decimals; NaN stands for any number."""
        is_on, denominator = ~decimals.isnan(), 10 ** decimals.nan_to_num()
        unstated = torch.zeros_like(is_on[:1])
        return cls(torch.zeros_like(decimals), is_on.double(), denominator.round(), unstated)

    @cached_property
    def covers(self) -> Tensor:
        return self.stride > 0

    def take(self, rows: Tensor) -> Grid:
        offset, stride = take(self.offset, rows), take(self.stride, rows)
        return Grid(offset, stride, take(self.denominator, rows), self.is_stated)

    def joined(self, other: Grid | None) -> Grid:
        """This grid, and `other` on the features that this one does not cover."""
        if other is None:
            return self
        return Grid(
            torch.where(self.covers, self.offset, other.offset),
            torch.where(self.covers, self.stride, other.stride),
            torch.where(self.covers, self.denominator, other.denominator),
            self.is_stated | other.is_stated,
        )

    def without(self, features: Tensor) -> Grid:
        return replace(self, stride=torch.where(features, 0.0, self.stride))

    def position(self, values: Tensor) -> Tensor:
        """The k of each value, which is a fraction between two points of the grid."""
        return (values.double() * self.denominator - self.offset) / self.stride

    def only(self, cells: Tensor, layout: Layout) -> tuple[Grid, Cast, tuple[Tensor, ...]]:
        """The grid of those cells of an (N, D) mask that it covers, their cast and their places.

        A change leaves most cells alone, so this saves most of the work.
        """
        places = (cells & self.covers).nonzero(as_tuple=True)
        offset, stride, denominator = (
            part.expand_as(cells)[places] for part in (self.offset, self.stride, self.denominator)
        )
        cast = partial(layout.rounded_in, places[1])
        return Grid(offset, stride, denominator, self.is_stated), cast, places

    def at(self, positions: Tensor, cast: Cast) -> Tensor:
        return cast((self.offset + positions * self.stride) / self.denominator)

    def _applies(self, values: Tensor) -> Tensor:
        return self.stride > FINEST_STEP * self.denominator * values.abs()

    def holds(self, values: Tensor, cast: Cast) -> Tensor:
        return (self.at(self.position(values).round(), cast) == values) | ~self._applies(values)

    def admits(self, points: Tensor, origin: Tensor, layout: Layout) -> Tensor:
        """(N, D) whether each value is on the grid, has stayed where it was, or has no grid."""
        stays = points == origin
        if points.numel() <= FEW_CELLS:
            return stays | self.holds(points, layout.rounded)
        grid, cast, moved = self.only(~stays, layout)
        return torch.ones_like(stays).index_put_(moved, grid.holds(points[moved], cast))

    def neighbours(self, values: Tensor, cast: Cast) -> tuple[Tensor, Tensor]:
        """The nearest points of the grid that are not above, and not below, each value."""
        positions, applies = self.position(values).round(), self._applies(values)
        nearest = self.at(positions, cast)
        other = self.at(positions + (values - nearest).sign(), cast)
        return (
            torch.where(applies, nearest.minimum(other), values),
            torch.where(applies, nearest.maximum(other), values),
        )


def decimals_of(values: Tensor, layout: Layout) -> Tensor:
    """(N, D) the fewest decimals that write each value exactly; NaN if it needs many."""
    decimals = torch.full_like(values, torch.nan, dtype=torch.float64)
    for count in range(MOST_DECIMALS, -1, -1):
        written = layout.rounded((values.double() * 10**count).round() / 10**count)
        is_short = (written == values) & (FINEST_STEP * 10**count * values.abs() < 1)
        decimals = decimals.masked_fill(is_short, count)
    return decimals
