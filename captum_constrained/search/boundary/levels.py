"""Discrete columns with no gradient, such as those that feed an embedding: their levels."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...models.network.model import Network
from ...problem.allowed import AllowedSet
from ...problem.batch import where_true
from ...problem.formula import through_sources
from ...problem.grid import Grid
from ...torch_modules.lookups import MOST_COLUMNS, code_ranges

MOST_WHOLE_NUMBERS = 10_000
NEAREST = 64  # Of a longer range, this many on each side are tried, and then ever fewer.


@dataclass(frozen=True)
class Category:
    """One column and the values that it may take, or a one-hot block and the columns to light.

    A block's level is -1 where no column is lit.
    """

    columns: Tensor
    levels: Tensor
    is_block: bool = False

    def level_of(self, point: Tensor) -> Tensor:
        values = point[self.columns]
        return torch.where(values.any(), values.argmax(), -1) if self.is_block else values[0]

    def write(self, points: Tensor, levels: Tensor) -> None:
        values = levels[:, None]
        if self.is_block:
            values = values == torch.arange(len(self.columns), device=points.device)
        points[:, self.columns] = values.to(points.dtype)


def is_all_discrete(allowed: AllowedSet) -> bool:
    """Whether trying levels is a whole search, so that a model needs no gradient at all."""
    if not allowed.is_discrete or allowed.replacement is not None:
        return False
    lower, upper = allowed.box()
    is_few = allowed.columns().count <= MOST_COLUMNS
    return is_few and bool((allowed.jumping() | allowed.derived | (lower == upper)).all())


def without_gradient(allowed: AllowedSet, gradient: Tensor) -> Tensor:
    """(N, D) mask of the discrete features that may move, but about which `gradient` is silent."""
    lower, upper = allowed.box()
    silent = allowed.jumping() & (through_sources(allowed.formulas, allowed.origin, gradient) == 0)
    for formula in allowed.formulas:  # No gradient shows what the next band would bring.
        silent[:, formula.sources if formula.starts else []] = True
    silent &= ~allowed.derived
    for block, _ in allowed.one_hot:
        silent[:, block] = silent[:, block].all(1, keepdim=True)
    silent &= lower < upper
    return silent & (allowed.columns().any(silent).sum(1, keepdim=True) <= MOST_COLUMNS)


def keep_to_embeddings(network: Network, allowed: AllowedSet, silent: Tensor) -> None:
    """Bound the whole numbers that have no range by the embeddings that they are looked up in."""
    lower, upper = allowed.box()
    unbounded = (silent & (upper - lower).isinf()).any(0)
    unbounded[list(allowed.choices)] = False
    if unbounded.any():
        first = network.take(torch.arange(1, device=silent.device))
        ranges = code_ranges(first.outputs, allowed.origin[:1], where_true(unbounded).tolist())
        lower, upper = lower.clone(), upper.clone()
        for column, (low, high) in ranges.items():
            lower[:, column].clamp_(min=low)
            upper[:, column].clamp_(max=high)
        allowed.narrow(lower, upper)


def categories(allowed: AllowedSet, silent: Tensor) -> list[Category]:
    """The categories in the (D,) mask `silent`, for an allowed set of one row."""
    lower, upper = (side[0] for side in allowed.box())
    found, single = [], silent.clone()
    for block, may_be_zero in allowed.one_hot:
        single[block] = False
        if silent[block].any():
            levels = torch.arange(-may_be_zero, len(block), device=block.device)
            found.append(Category(block, levels.to(lower.dtype), is_block=True))
    for column in where_true(single).tolist():
        if choices := allowed.choices.get(column):
            levels = choices.values[choices.open[0]].to(lower.dtype)
        elif any(each.starts and column in each.sources for each in allowed.formulas):
            levels = _across_bands(allowed, column)
        elif allowed.grid and allowed.grid.covers[0, column]:
            levels = _steps(allowed, allowed.grid, column)
        else:
            levels = _whole_numbers(allowed.origin[0, column], lower[column], upper[column])
        levels = levels[(levels >= lower[column]) & (levels <= upper[column])]
        found.append(Category(silent.new_tensor([column], dtype=torch.long), levels))
    return found


def _across_bands(allowed: AllowedSet, column: int) -> Tensor:
    """Legal values at each edge of a column's bands; or, if it is not alone in them, all over."""
    own, wanted = allowed.origin[0, column], []
    for formula in (each for each in allowed.formulas if each.starts and column in each.sources):
        if len(formula.program) == 1:
            starts = own.new_tensor(formula.starts[1:])
            wanted += [starts, starts.nextafter(own.new_tensor(-math.inf))]
        else:
            far = 4 * abs(float(own)) + 1
            low, high = (float(side[0, column].nan_to_num(0, far, -far)) for side in allowed.box())
            wanted.append(torch.linspace(low, high, 4 * NEAREST).to(own))
    values = torch.cat([own[None], *wanted])
    points = allowed.origin.repeat(len(values), 1)
    points[:, column] = values
    if allowed.grid and allowed.grid.covers[0, column]:
        values = torch.cat(allowed.grid.neighbours(points, allowed.layout.rounded))[:, column]
    elif allowed.integer is not None and allowed.integer[0, column]:
        values = torch.cat([values.floor(), values.ceil()])
    return values.to(allowed.layout.dtype_of(column)).to(own).unique()


def _steps(allowed: AllowedSet, grid: Grid, column: int) -> Tensor:
    start, lower, upper = (
        grid.position(values)[0, column] for values in (allowed.origin, *allowed.box())
    )
    positions = _whole_numbers(start, lower.floor(), upper.ceil())
    return grid.at(positions[:, None], allowed.layout.rounded)[:, column]


def _whole_numbers(start: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    if upper - lower < MOST_WHOLE_NUMBERS:
        return torch.arange(int(lower), int(upper) + 1).to(start)
    if (upper - lower).isinf():  # With no range, a distant code might not exist.
        steps = torch.arange(NEAREST + 1.0)
    else:
        far = torch.logspace(0, math.log10(upper - lower), 4 * NEAREST, dtype=torch.float64)
        steps = torch.cat([torch.arange(NEAREST + 1.0), far.ceil()])
    steps = torch.cat([-steps, steps]).to(start)
    return (start.round() + steps).clamp(lower, upper).unique()
