"""The network's side of a removal search: what hiding or keeping a set of groups does."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ...models.network.model import Network
from ...models.network.outputs import TF32_NOISE, rounding_noise
from ...problem.allowed import AllowedSet
from ...problem.attempt import Attempt
from ...problem.batch import take
from ...problem.budget import Budget, clock
from ...problem.distance import Distance
from ...problem.goal import Goal

BARELY = torch.finfo(torch.float64).tiny


class MaskScorer:
    """Scores sets of chosen groups for a batch of lanes, and keeps account of the budget.

    Chosen groups are hidden, and the rest stay; with `Keep` it is the other way round.

    A set is a mask over the G groups. Methods take the lanes that their sets belong to, which may
    repeat. Margins are float64, and are at least zero exactly where the goal is met.

    Attributes:
        forced: (N, G) groups that break a constraint unless they are chosen.
        optional: (N, G) groups that may be chosen or not.
        is_coupled: Whether dropping a group from a set can break a constraint.
        costs: (N, G) each group's term of the distance.
        counts_groups: Whether those are all 1.
        most: (N,) the limit on chosen groups.
        empty_margin: (N,) the margin with nothing chosen.
        steps: (N,) gradients taken so far.
    """

    def __init__(
        self,
        network: Network,
        outputs: Tensor,
        allowed: AllowedSet,
        goal: Goal,
        distance: Distance,
        budget: Budget,
        batch_size: int,
    ) -> None:
        assert allowed.replacement is not None
        self._network, self._goal, self._batch_size = network, goal, batch_size
        self._allowed, self._budget = allowed, budget
        self._level = network.link.level(outputs, goal)
        self.is_coupled = allowed.is_coupled
        groups, origin = allowed.groups, allowed.origin
        self.lanes = torch.arange(len(origin), device=origin.device)
        fill = allowed.replacement.expand_as(origin)
        # The points with no group chosen, and with all of them.
        self._start, self._end = (fill, origin) if allowed.keeps else (origin, fill)
        may_go = groups.any(fill != origin) & ~groups.any(_illegal(allowed, self._end))
        self.forced = may_go & groups.any(_illegal(allowed, self._start))
        self.optional = may_go & ~self.forced
        self.costs = torch.ones_like(may_go, dtype=torch.float64)
        self.counts_groups = distance.norm == 0
        if not self.counts_groups:
            self.costs = groups.sum(distance.steps(allowed, fill).abs() ** distance.norm).double()
        self.most = may_go.sum(1)
        for limit in allowed.limits + allowed.kept_limits:
            # Other limits are met only through `is_allowed`.
            if limit.exempt is None and limit.groups.count == groups.count:
                self.most = self.most.minimum(limit.most)
        self.steps = torch.zeros_like(self.lanes)
        self._seconds = torch.zeros_like(self.lanes, dtype=torch.float64)
        if allowed.keeps:
            self.empty_margin = self.margins(self.lanes, torch.zeros_like(may_go))
        else:
            self.empty_margin = self._margins(self.lanes, outputs)

    @property
    def steps_left(self) -> Tensor:
        return (self._budget.max_steps - self.steps) * self.in_time

    @property
    def in_time(self) -> Tensor:
        limit = self._budget.time_limit
        return self._seconds < (math.inf if limit is None else limit)

    @contextmanager
    def charging(self, lanes: Tensor) -> Iterator[None]:
        """Share the block's time out among these lanes."""
        started = clock()
        yield
        share = self._seconds.new_full(lanes.shape, (clock() - started) / len(lanes))
        self._seconds.index_add_(0, lanes, share)

    def cost_of(self, chosen: Tensor) -> Tensor:
        return (self.costs * chosen).sum(1)

    def margins(self, lanes: Tensor, chosen: Tensor) -> Tensor:
        """(M,) margins, by forward passes."""
        margins = [self._level[:0]]
        for some, sets in self._batches(lanes, chosen):
            points = self._points(some, sets)
            margin = self._margins(some, self._network.take(some).outputs(points))
            if self._allowed.keeps and self.is_coupled:
                # A ball around the input asks for more to be kept, as an unmet goal does.
                fits = self._allowed.take(some).meets_couplings(points)
                margin = torch.where(fits, margin, margin.clamp(max=-BARELY))
            margins.append(margin)
        return torch.cat(margins)

    def slopes(self, lanes: Tensor, faded: Tensor) -> Tensor:
        """(M, G) how fast the margin rises as each group fades on from its `faded` share."""
        slopes = []
        for some, shares in self._batches(lanes, faded):
            groups, goal = self._allowed.groups.take(some), self._goal.take(some)
            start, end = take(self._start, some), take(self._end, some)
            points = start.lerp(end, groups.spread(shares.to(start.dtype)))
            forward = self._network.take(some).forward(points)
            with torch.enable_grad():
                margin = goal.sign * self._network.link.strength(forward.outputs, goal)
            slopes.append(groups.sum(forward.gradient(margin).mul_(end - start)))
        self.steps[lanes] += 1
        return torch.cat(slopes).double().nan_to_num(0.0, 0.0, 0.0)

    def is_allowed(self, lanes: Tensor, chosen: Tensor) -> Tensor:
        """(M,) whether each set meets every constraint."""
        if not (self._allowed.limits or self._allowed.kept_limits or self.is_coupled):
            return torch.ones_like(lanes, dtype=torch.bool)
        verdicts = [
            self._allowed.take(some).contains(self._points(some, sets))
            for some, sets in self._batches(lanes, chosen)
        ]
        return torch.cat([lanes[:0] > 0, *verdicts])

    def chosen_in(self, points: Tensor) -> Tensor:
        return self._allowed.groups.any(points != self._start)

    def attempt(self, chosen: Tensor) -> Attempt:
        attempt = Attempt.unchanged(self._points(self.lanes, chosen))
        attempt.iterations.copy_(self.steps)
        return attempt

    def _points(self, lanes: Tensor, chosen: Tensor) -> Tensor:
        features = self._allowed.groups.take(lanes).spread(chosen)
        return torch.where(features, take(self._end, lanes), take(self._start, lanes))

    def _margins(self, lanes: Tensor, outputs: Tensor) -> Tensor:
        link, goal = self._network.link, self._goal.take(lanes)
        margin = goal.sign * (link.strength(outputs, goal) - self._level[lanes])
        margin = margin.nan_to_num(-math.inf, math.inf, -math.inf)
        met = goal.met(link.scores(outputs))
        # Whole groups can land exactly on a threshold, so room is left only for coarse rounding.
        if rounding_noise(outputs) >= TF32_NOISE:
            met &= margin >= 0
        return torch.where(met, margin.clamp(min=0), margin.clamp(max=-BARELY))

    def _batches(self, lanes: Tensor, sets: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Pieces that fit the model."""
        for start in range(0, len(lanes), self._batch_size):
            some = lanes[start : start + self._batch_size]
            with self.charging(some):
                yield some, sets[start : start + self._batch_size]


def _illegal(allowed: AllowedSet, points: Tensor) -> Tensor:
    """(N, D) mask of values outside their domain, and of one-hot blocks that name no category."""
    illegal = ~allowed.in_domain(points)
    for columns, may_be_zero in allowed.one_hot:
        lit = points[:, columns].sum(1, keepdim=True)
        illegal[:, columns] |= (lit != 1) & ((lit != 0) | (not may_be_zero))
    return illegal
