"""A fresh start for lanes that have climbed a hill which is too low."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...models.network.model import Network
from ...projectors.projection.nearest import project
from ..loop import Lanes

WIDEST = 256  # Among more features than this, random points find nothing.
PATIENCE = 3
PROGRESS = 0.05  # As a share of the shortfall.
DRAWS = 32
PROJECTED_AT_ONCE = 4096
SPREAD = 2.0
MOST_RESTARTS = 3


@dataclass
class Progress:
    """How each lane's climb is going since its last start.

    Attributes:
        record: The margin at the last real advance.
        idle: Steps since then.
        restarts: Fresh starts so far.
    """

    record: Tensor
    idle: Tensor
    restarts: Tensor

    @classmethod
    def starting(cls, lanes: Lanes) -> Progress:
        zeros = torch.zeros_like(lanes.steps)
        return cls(torch.full_like(lanes.margin, -math.inf), zeros, zeros)

    def stalled(self, lanes: Lanes, excused: Tensor) -> Tensor:
        """Note the latest margins, and return the lanes that should start again."""
        advanced = lanes.margin > (1 - PROGRESS) * self.record
        self.idle = torch.where(advanced | excused, 0, self.idle + 1)
        stalled = (self.idle >= PATIENCE) & (self.restarts < MOST_RESTARTS)
        self.record = torch.where(advanced, lanes.margin, self.record)
        self.record = self.record.masked_fill(stalled, -math.inf)
        self.restarts = self.restarts + stalled
        return stalled


def best_random_point(
    network: Network, lanes: Lanes, unit: Tensor, seed: int, batch_size: int
) -> Tensor:
    """For each lane, the most promising of some allowed points far from the origin."""
    origin, count = lanes.allowed.origin, len(lanes.ids)
    noise = torch.randn(DRAWS, 1, origin.shape[1], generator=torch.Generator().manual_seed(seed))
    own = torch.arange(count, device=origin.device)
    best, best_strength = lanes.points, torch.full_like(lanes.margin, -math.inf)
    for some in noise.to(origin).split(max(1, PROJECTED_AT_ONCE // count)):
        rows = own.repeat(len(some))
        wanted = (origin + SPREAD * unit * some).flatten(0, 1)
        drawn = project(lanes.allowed.take(rows), wanted, lanes.distance.take(rows).scale)
        batches = zip(rows.split(batch_size), drawn.split(batch_size), strict=True)
        strengths = torch.cat([_strength(network, lanes, *batch) for batch in batches])
        strength, draw = strengths.view(-1, count).max(0)
        better = strength > best_strength
        best = torch.where(better[:, None], drawn[draw * count + own], best)
        best_strength = torch.where(better, strength, best_strength)
    return best


def _strength(network: Network, lanes: Lanes, rows: Tensor, points: Tensor) -> Tensor:
    goal = lanes.goal.take(rows)
    strength = goal.sign * network.link.strength(network.take(rows).outputs(points), goal)
    return strength.nan_to_num(-math.inf, math.inf, -math.inf)
