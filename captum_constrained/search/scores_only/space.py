"""Where each lane's variables may go, and at what cost.

The allowed set and the distance have the last word on both. What is worked out here only aims the
proposals. A layer is an (N, V) array that has a value for each variable of each lane.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.distance import Distance
from ...problem.primitives import Choices
from ...projectors.projection.separable import nearest_legal
from .variables import Columns, Removals, variables_of

MOST_CELLS = 2_000_000  # Points are worked on in batches of about this size.


@dataclass(frozen=True)
class Measure:
    """Snaps and prices values for some lanes. Costs add up over the variables.

    Attributes:
        lanes: The number of each of these lanes in the whole search.
    """

    allowed: AllowedSet
    distance: Distance
    variables: Columns | Removals
    lanes: np.ndarray

    @property
    def power(self) -> int:
        """A cost is a size to this power. A count of changes is searched as the 1-norm is."""
        return self.distance.norm or 1

    def take(self, places: np.ndarray) -> Measure:
        rows = torch.from_numpy(places)
        allowed, distance = self.allowed.take(rows), self.distance.take(rows)
        return Measure(allowed, distance, self.variables, self.lanes[places])

    def points(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(self.variables.decode(self.allowed, values))

    def values(self, points: Tensor) -> np.ndarray:
        return self.variables.encode(self.allowed, points.numpy())

    def costs(self, points: Tensor) -> np.ndarray:
        steps = self.distance.steps(self.allowed, points).numpy()
        return self.variables.totals(self.allowed, np.abs(steps) ** self.power)

    def without_lists(self) -> Measure:
        """The same, for levels that are known to be listed, as long lists are slow to match."""
        if self.allowed.replacement is not None:
            return self
        return replace(self, allowed=replace(self.allowed, choices={}))

    def snapped(self, layers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (R, N, V) layers, the nearest value that each number may take, and all costs."""
        loose = self.without_lists()
        count, width = len(self.lanes), self.allowed.layout.width
        flat, size = layers.reshape(-1, layers.shape[2]), max(1, MOST_CELLS // width)
        values, costs = np.empty((2, *flat.shape))
        for start in range(0, len(flat), size):
            part = slice(start, start + size)
            each = loose.take(np.arange(start, start + len(flat[part])) % count)
            points = nearest_legal(each.allowed.without_formulas(), each.points(flat[part]), None)
            points = each.allowed.layout.rounded(points)
            values[part], costs[part] = each.values(points), each.costs(points)
        return values.reshape(layers.shape), costs.reshape(layers.shape)


@dataclass(frozen=True)
class Space:
    """The variables of N lanes.

    Attributes:
        home: (N, V) the input, or the nearest legal value where it has to move.
        home_costs: (N, V) what that costs.
        ends: (2, N, V) the least and the greatest value of each number.
        strides: (2, N, V) how far a number goes, down and up, for a cost of 1.
        is_number: (N, V) the variables that can move, and have no list of levels.
        units: (N, V) the distance between neighbouring values of a number, or 0 if it takes any.
        levels: For each other variable, its (K,) values and their (N, K) costs; inf if barred.
        groups: (N, V) the group in which each variable's change is counted.
        most: (N,) how many groups may change.
    """

    measure: Measure
    home: np.ndarray
    home_costs: np.ndarray
    ends: np.ndarray
    strides: np.ndarray
    is_number: np.ndarray
    units: np.ndarray
    levels: dict[int, tuple[np.ndarray, np.ndarray]]
    groups: np.ndarray
    most: np.ndarray

    @classmethod
    def of(cls, allowed: AllowedSet, distance: Distance) -> Space:
        variables, count = variables_of(allowed), len(allowed)
        measure = Measure(allowed, distance, variables, np.arange(count))
        free = allowed.without_formulas()  # Projection makes the derived columns follow.
        nearest = allowed.layout.rounded(nearest_legal(free, allowed.origin, None))
        home, home_costs = measure.values(nearest), measure.costs(nearest)

        def by_variable(by_column: Tensor) -> np.ndarray:
            return variables.of_columns(by_column.expand_as(allowed.origin).numpy())

        levels = _priced(measure, home, variables.levels(free))
        ends = np.stack([by_variable(side) for side in free.box()])
        is_number = ends[0] < ends[1]
        is_number[:, list(levels)] = False
        ends = np.where(is_number, ends, home)
        far = np.where(np.isfinite(ends), ends, home + np.sign(ends) * (1 + np.abs(home)))
        far_costs = np.stack([measure.costs(measure.points(side)) for side in far])
        sizes = (far_costs - home_costs).clip(0) ** (1 / measure.power)
        strides = np.divide(np.abs(far - home), sizes, out=np.zeros_like(far), where=sizes > 0)
        is_number &= strides.any(0)
        units = is_number * by_variable(_units(allowed))
        most = np.full(count, home.shape[1])
        for limit in allowed.limits:
            most = np.minimum(most, limit.most.numpy())
        groups = by_variable(allowed.groups.of_features(allowed.origin.device))
        numbers = ends, strides, is_number, units
        return cls(measure, home, home_costs, *numbers, levels, groups, most)

    @property
    def lanes(self) -> np.ndarray:
        return self.measure.lanes

    def take(self, places: np.ndarray) -> Space:
        by_lane = ("home", "home_costs", "is_number", "units", "groups", "most")
        return replace(
            self,
            measure=self.measure.take(places),
            ends=self.ends[:, places],
            strides=self.strides[:, places],
            levels={at: (values, costs[places]) for at, (values, costs) in self.levels.items()},
            **{name: getattr(self, name)[places] for name in by_lane},
        )

    def within(self, budget: np.ndarray, unbounded: float) -> np.ndarray:
        """(2, N, V) how far each number can go, down and up, if it has the (N,) budget to itself.

        With no budget and no end, it goes `unbounded` times its own size or scale.
        """
        sides = np.array([-1, 1])[:, None, None]
        size = budget[:, None] ** (1 / self.measure.power)
        anywhere = unbounded * np.maximum(self.strides, np.abs(self.home))
        anywhere = np.where(np.isfinite(self.ends), np.abs(self.ends - self.home), anywhere)
        with np.errstate(invalid="ignore"):
            reach = np.where(np.isfinite(size), size * self.strides, anywhere)
        return (self.home + sides * reach).clip(*self.ends)


def _units(allowed: AllowedSet) -> Tensor:
    units = torch.zeros_like(allowed.origin[:1]) if allowed.integer is None else allowed.integer
    grid = allowed.grid
    return units.double().maximum(grid.stride / grid.denominator) if grid else units.double()


def _priced(
    measure: Measure, home: np.ndarray, levels: dict[int, Choices]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Each level's cost for each lane, or inf where the lane cannot take it."""
    listed = {at: choices.values.numpy() for at, choices in levels.items()}
    most = max(map(len, listed.values()), default=0)
    costs = {at: np.empty((len(home), len(values))) for at, values in listed.items()}
    size = max(1, MOST_CELLS // home.size)
    for start in range(0, most, size):
        layers = np.repeat(home[None], min(size, most - start), 0)
        parts = {at: values[start : start + size] for at, values in listed.items()}
        for at, part in parts.items():
            layers[: len(part), :, at] = part[:, None]
        snapped, priced = measure.snapped(layers)
        priced[snapped != layers] = np.inf
        for at, part in parts.items():
            costs[at][:, start : start + size] = priced[: len(part), :, at].T
    return {at: (listed[at], np.where(levels[at].open, costs[at], np.inf)) for at in levels}
