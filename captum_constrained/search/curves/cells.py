"""Cutting a column's allowed values into cells, in each of which its curve is bounded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...compiled import kernel
from ...models.estimator.curves import Curves
from ...models.estimator.floats import FARTHEST
from ..program.features import at_least, at_most, cost_of, nearest_value
from ..program.instance import RowProblem

# How far from the origin the cells of a bent column end: in units of its scale while no answer is
# known, and then as shares of the furthest that a cheaper answer could move it.
ROUGH_GRID = np.r_[np.geomspace(1e-4, 30, 48), np.geomspace(100, FARTHEST, 16)]
FINE_GRID = np.linspace(0, 1, 400)[1:]
CHEAPEST, LOWEST, HIGHEST = range(3)


class Cells(NamedTuple):
    """Arrays whose last axis has an entry for each cell of one column, in order.

    Attributes:
        values: (3, cells) its cheapest, lowest and highest legal value.
        costs, amounts: What each of those costs, and what the curve adds to the output there.
        least, most: Bounds on what the curve adds anywhere in it.
    """

    values: np.ndarray
    costs: np.ndarray
    amounts: np.ndarray
    least: np.ndarray
    most: np.ndarray

    def holding(self, value: float) -> int:
        return int(np.searchsorted(self.values[HIGHEST], value))


def cut_into_cells(
    row: RowProblem, curves: Curves, columns: Sequence[int], limit: float
) -> tuple[dict[int, Cells], float]:
    """The cells that cost less than `limit`, and the least cost of any value left unexplored."""
    spans, unexplored = {}, math.inf
    for column in columns:
        feature, ends = row.features[column], _ends(row, curves, column, limit)
        lows, highs = np.r_[-math.inf, np.nextafter(ends, math.inf)], np.r_[ends, math.inf]
        values, costs = _legal_values(row.features[[column]], row.choices, lows, highs, row.norm)
        is_kept = (values[LOWEST] <= values[HIGHEST]) & (costs[CHEAPEST] < limit)
        if column in curves.bends and not feature["low"] == feature["high"] == feature["origin"]:
            low, high = curves.domains[column]
            is_outside = is_kept & ((values[LOWEST] < low) | (values[HIGHEST] > high))
            unexplored = min(unexplored, costs[CHEAPEST, is_outside].min(initial=math.inf))
            is_kept &= ~is_outside
        spans[column] = values[:, is_kept], costs[:, is_kept]
    terms = curves.terms({column: values.ravel() for column, (values, _) in spans.items()})
    cells = {}
    for column, (values, costs) in spans.items():
        each = terms[column].reshape(len(terms[column]), *values.shape)
        cells[column] = Cells(values, costs, each.sum(0), each.min(1).sum(0), each.max(1).sum(0))
    return cells, unexplored


def cells_of_levels(row: RowProblem, column: int, codes: np.ndarray, amounts: np.ndarray) -> Cells:
    """A cell for each level that a category may take, given what each adds to the output."""
    values, costs = _legal_values(row.features[[column]], row.choices, codes, codes, row.norm)
    is_open = values[LOWEST] <= values[HIGHEST]
    added = amounts[is_open]
    return Cells(values[:, is_open], costs[:, is_open], np.tile(added, (3, 1)), added, added)


def _ends(row: RowProblem, curves: Curves, column: int, limit: float) -> np.ndarray:
    """The last value of each cell but the last. The origin has a cell to itself."""
    feature = row.features[column]
    origin = feature["typical"] if math.isnan(feature["origin"]) else feature["origin"]
    ends: list[Any] = [[np.nextafter(origin, -math.inf), origin]]
    if column in curves.bins:
        ends.append(curves.bins[column][0][:-1])
    if column in curves.bends and feature["low"] < feature["high"]:
        domain = np.array(curves.domains[column])[:, None]
        low, high = _legal_values(row.features[[column]], row.choices, *domain, row.norm)[0, 1:, 0]
        if low > high:
            return np.unique(np.r_[*ends, domain.ravel()])
        # So have the lowest and highest values, where a monotone curve does the most.
        ends.append([low, high, *np.nextafter([low, high], -math.inf)])
        is_flat = feature["is_category"] or feature["is_derived"]
        unit = 1.0 if is_flat else 1 / feature["weight"]
        reach = math.inf if is_flat else limit ** (1 / row.norm) * unit
        for side, room in ((-1, origin - low), (1, high - origin)):
            if limit < math.inf or is_flat:
                ends.append(origin + side * min(reach, room) * FINE_GRID)
            else:
                ends.append(origin + side * np.r_[unit * ROUGH_GRID, room * FINE_GRID[::25]])
    return np.unique(np.concatenate(ends))


@kernel
def _legal_values(
    features: np.ndarray, choices: np.ndarray, lows: np.ndarray, highs: np.ndarray, norm: int
) -> np.ndarray:
    """(2, 3, ranges) the `values` and `costs` of `Cells`, for one feature."""
    feature, found = features[0], np.empty((2, 3, len(lows)))
    low, high = feature.low, feature.high
    start = feature.typical if math.isnan(feature.origin) else feature.origin
    for cell in range(len(lows)):
        found[0, LOWEST, cell] = feature.low = at_least(feature, max(low, lows[cell]), choices)
        found[0, HIGHEST, cell] = feature.high = at_most(feature, min(high, highs[cell]), choices)
        found[0, CHEAPEST, cell] = nearest_value(feature, start, choices)
        for which in range(3):
            found[1, which, cell] = cost_of(feature, found[0, which, cell], norm)
    return found
