"""Trying points on the model, and keeping each lane's best."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from torch import Tensor

from ...problem.batch import take, where_true
from ...projectors.projection.nearest import project
from .space import MOST_CELLS, Measure

# Given points and the lane of each: their margins, and whether they meet the goal.
Judge = Callable[[Tensor, np.ndarray], tuple[np.ndarray, np.ndarray]]
RIVAL_SHARE = 0.97  # A rival is of interest if its size is under this share of the best one's.


@dataclass(frozen=True)
class Tried:
    """Points that were tried, as projection left them.

    Attributes:
        values: (M, V).
        cost: What `Measure.costs` adds up to.
        count: For norm 0, the number of changed groups, which matters more; otherwise zero.
        margin: -inf if the point was not scored, or the model could not score it.
        met: Whether the point is allowed and meets the goal.
    """

    values: np.ndarray
    cost: np.ndarray
    count: np.ndarray
    margin: np.ndarray
    met: np.ndarray

    @classmethod
    def nothing(cls, values: np.ndarray) -> Tried:
        worst = np.full(len(values), np.inf)
        return cls(values.copy(), worst.copy(), worst.copy(), -worst, np.zeros(len(values), bool))

    def __getitem__(self, places: np.ndarray) -> Tried:
        return Tried(*(getattr(self, each.name)[places] for each in fields(self)))

    def __setitem__(self, places: np.ndarray, other: Tried) -> None:
        for each in fields(self):
            getattr(self, each.name)[places] = getattr(other, each.name)

    def ranks(self) -> np.ndarray:
        """(4, M) keys that sort the best first: the cheapest success, else the nearest miss."""
        return np.stack([self.cost, self.count, np.where(self.met, 0, -self.margin), ~self.met])


class Trials:
    """All that has been tried for some lanes.

    Attributes:
        best: Each lane's cheapest success, or its nearest miss.
        rival: Its nearest miss among the points that are clearly cheaper than `best`.
        has_failed: Whether the model could not score one of its points.
    """

    def __init__(self, measure: Measure, home: np.ndarray, judge: Judge) -> None:
        self._measure, self._judge, self._known = measure, judge, dict[int, float]()
        self.best, self.rival = Tried.nothing(home), Tried.nothing(home)
        self.has_failed = np.zeros(len(home), bool)
        self._highest_miss = np.full(len(home), -np.inf)
        self._lowest_success = np.full(len(home), np.inf)
        self._salt = np.random.default_rng(0).integers(2**62, size=home.shape[1] + 1) * 2 + 1
        flags = sum(
            len(each.values) for each in measure.allowed.choices.values() if len(each.open) > 1
        )
        self._batch = max(1, MOST_CELLS // (measure.allowed.layout.width + flags // 8))

    def turning_margin(self, lanes: np.ndarray) -> np.ndarray:
        """Where the goal starts to be met: at zero, unless the model has a cutoff of its own."""
        return np.minimum(self._highest_miss.clip(0), self._lowest_success)[lanes]

    def probe(
        self, lanes: np.ndarray, centres: np.ndarray, moves: np.ndarray, wanted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Set one variable at a time of the (N, V) centres to each wanted one of (R, N, V) moves.

        Returns each move's margin, -inf if there is none, and the cost of its whole point.
        """
        margins, costs = np.full((2, *moves.shape), [[[[-np.inf]]], [[[np.inf]]]])
        chosen = np.array(np.nonzero(wanted))
        for start in range(0, chosen.shape[1], self._batch):
            _, places, variables = at = tuple(chosen[:, start : start + self._batch])
            values = centres[places]
            values[np.arange(len(values)), variables] = moves[at]
            tried = self._try(lanes[places], values, is_probe=True)
            margins[at], costs[at] = tried.margin, tried.cost
        return margins, costs

    def attempt(self, lanes: np.ndarray, values: np.ndarray) -> None:
        """Try (M, V) values, but score only those that would be an improvement."""
        for start in range(0, len(lanes), self._batch):
            part = slice(start, start + self._batch)
            self._try(lanes[part], values[part], is_probe=False)

    def _try(self, lanes: np.ndarray, values: np.ndarray, is_probe: bool) -> Tried:
        measure = self._measure.take(lanes)
        # A probe measures the effect of one more change, even if that is one too many.
        allowed = replace(measure.allowed, limits=[]) if is_probe else measure.allowed
        points = allowed.layout.rounded(measure.points(values))
        is_inside = allowed.contains(points)
        if len(outside := where_true(~is_inside)):
            scale = take(measure.distance.scale, outside)
            points[outside] = project(allowed.take(outside), points[outside], scale)
        if len(outside) or measure.allowed.limits:
            is_inside = measure.allowed.contains(points)
        is_legal = is_inside.numpy()
        count = np.zeros(len(lanes))
        if measure.distance.norm == 0:
            count = measure.distance(measure.allowed, points).numpy()
        unscored = Tried.nothing(measure.values(points))
        tried = replace(unscored, cost=measure.costs(points).sum(1), count=count)
        best = self.best[lanes]
        wanted = is_probe | (is_legal & (~best.met | _is_cheaper(tried, best, 1.0)))
        self._score(lanes, points, tried, np.flatnonzero(wanted))
        tried.met[~is_legal] = False
        kept = np.flatnonzero(is_legal & (tried.margin > -np.inf))
        self._keep(lanes[kept], tried[kept])
        return tried

    def _score(self, lanes: np.ndarray, points: Tensor, tried: Tried, places: np.ndarray) -> None:
        """Fill in the margins at these places. The model sees no point twice for a lane."""
        keys = self._keys(lanes[places], tried.values[places])
        distinct, first = np.unique(keys, return_index=True)
        is_new = np.array([key not in self._known for key in distinct.tolist()], bool)
        if len(new := places[first[is_new]]):
            margin, met = self._judge(points[torch.from_numpy(new)], lanes[new])
            self.has_failed[lanes[new[np.isnan(margin)]]] = True
            margin, tried.met[new] = np.nan_to_num(margin, nan=-np.inf), met
            self._known.update(zip(distinct[is_new].tolist(), margin.tolist(), strict=True))
            np.maximum.at(self._highest_miss, lanes[new[~met]], margin[~met])
            np.minimum.at(self._lowest_success, lanes[new[met]], margin[met])
        tried.margin[places] = [self._known[key] for key in keys.tolist()]

    def _keys(self, lanes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A 64-bit hash of each lane and point."""
        bits = np.c_[values + 0.0, lanes].view(np.int64)
        for shift in (32, 29):
            bits = (bits ^ (bits >> shift)) * self._salt
        return (bits ^ (bits >> 32)).sum(1)

    def _keep(self, lanes: np.ndarray, tried: Tried) -> None:
        _keep_first(self.best, lanes, tried)
        share = RIVAL_SHARE**self._measure.power
        outdone = np.flatnonzero(~_is_cheaper(self.rival, self.best, share))
        self.rival[outdone] = Tried.nothing(self.rival.values[outdone])
        rivals = np.flatnonzero(_is_cheaper(tried, self.best[lanes], share))
        _keep_first(self.rival, lanes[rivals], tried[rivals])


def _is_cheaper(tried: Tried, best: Tried, share: float) -> np.ndarray:
    is_smaller = (tried.count == best.count) & (tried.cost < share * best.cost)
    return is_smaller | (tried.count < best.count)


def _keep_first(kept: Tried, lanes: np.ndarray, tried: Tried) -> None:
    """Put each lane's best point in `kept`, if that is better than the one that is there."""
    count = len(kept.met)
    owners = np.r_[np.arange(count), lanes]
    order = np.lexsort([*np.c_[kept.ranks(), tried.ranks()], owners])
    first = order[np.searchsorted(owners[order], np.arange(count))] - count
    kept[np.flatnonzero(first >= 0)] = tried[first[first >= 0]]
