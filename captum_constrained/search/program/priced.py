"""Categories whose levels differ in cost, solved as several in which all levels cost the same."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ...problem.tolerances import PROOF_GAP
from .instance import Answer, RowProblem, copied

# For each such category, its sorted codes and the cost of going to each.
LevelCosts = Mapping[int, tuple[np.ndarray, np.ndarray]]
# For some of them, the costs that a level may have: from the first up to, but without, the second.
Ranges = Mapping[int, tuple[float, float]]


def solve_priced(
    solve: Callable[[RowProblem], Answer], row: RowProblem, prices: LevelCosts
) -> Answer:
    """Branch and bound on the cost of levels.

    Charging every open level as the cheapest one gives a bound. If the answer takes a dearer one,
    the levels that cost less than it and the others are solved apart.
    """
    if not prices or row.norm == 0:
        return solve(row)
    best, unproved, steps, order = Answer(None, math.inf, math.inf), math.inf, 0, itertools.count()
    queue: list[tuple[float, int, Ranges]] = [(0.0, next(order), {})]
    while queue and queue[0][0] < best.cost * (1 - PROOF_GAP):
        inherited, _, ranges = heapq.heappop(queue)
        part = _charged_as_cheapest(row, prices, ranges)
        answer = solve(part)
        bound, steps = max(inherited, answer.bound), steps + answer.steps
        true = {} if answer.point is None else _costs_at(answer.point, row, prices)
        owed = {
            column: cost**row.norm - part.features["weight"][column] ** row.norm
            for column, cost in true.items()
        }
        if answer.cost + sum(owed.values()) < best.cost:
            best = replace(answer, cost=answer.cost + sum(owed.values()))
        if not any(owed.values()):
            unproved = min(unproved, bound)
            continue
        column = max(owed, key=owed.__getitem__)
        low, high = ranges.get(column, (0.0, math.inf))
        for half in ((low, true[column]), (true[column], high)):
            heapq.heappush(queue, (bound, next(order), {**ranges, column: half}))
    return Answer(best.point, best.cost, min(unproved, best.cost), steps)


def _costs_at(point: np.ndarray, row: RowProblem, prices: LevelCosts) -> dict[int, float]:
    """The cost of each of the categories that `point` changes."""
    return {
        column: float(costs[np.searchsorted(codes, point[column])])
        for column, (codes, costs) in prices.items()
        if point[column] != row.features["origin"][column]
    }


def _charged_as_cheapest(row: RowProblem, prices: LevelCosts, ranges: Ranges) -> RowProblem:
    features, choices = copied(row.features), row.choices.copy()
    for column, (codes, costs) in prices.items():
        feature, (low, high) = features[column], ranges.get(column, (0.0, math.inf))
        listed = choices[feature["first_choice"] : feature["stop_choice"]]
        moves = listed != feature["origin"]
        own = costs[np.searchsorted(codes, listed)] * moves
        kept = (
            (own >= low) & (own < high) & (listed >= feature["low"]) & (listed <= feature["high"])
        )
        if (kept & moves).any():
            feature["weight"] = own[kept & moves].min()
        listed[: kept.sum()] = listed[kept]
        feature["stop_choice"] = feature["first_choice"] + kept.sum()
    return replace(row, features=features, choices=choices)
