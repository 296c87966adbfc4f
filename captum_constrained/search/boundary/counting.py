"""Norm 0: finding the fewest groups by doubling a limit on them, then halving the gap."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.primitives import Limit
from ..loop import Lanes

PATIENCE = 3


@dataclass
class GroupCount:
    """The limit that each lane is trying.

    Attributes:
        most: The limit on trial.
        too_few: The largest limit that failed.
        tries: Steps spent on this trial.
    """

    most: Tensor
    too_few: Tensor
    tries: Tensor

    @classmethod
    def starting(cls, lanes: Lanes) -> GroupCount:
        most = lanes.distance(lanes.allowed, lanes.points).long().clamp(min=1)
        return cls(most, most - 1, torch.zeros_like(most))

    def settled(self, lanes: Lanes) -> Tensor:
        """Whether no smaller limit is left to try."""
        return lanes.best_size.floor() <= self.too_few + 1

    def advance(self, lanes: Lanes, out_of_reach: Tensor) -> Tensor:
        """End the trials that succeeded or failed, and return the lanes whose limit changed."""
        met = lanes.margin >= 0
        failed = ~met & (out_of_reach | (self.tries >= PATIENCE)) & ~self.settled(lanes)
        self.too_few = torch.where(failed, self.most, self.too_few)
        enough = lanes.best_size.clamp(max=lanes.allowed.groups.count).long()
        halfway = torch.where(self.settled(lanes), enough, (self.too_few + enough) // 2)
        following = torch.where(lanes.has_met, halfway, (2 * self.most).minimum(enough))
        changed = (met | failed) & (following != self.most)
        self.most = torch.where(changed, following, self.most)
        self.tries = torch.where(changed, 1, self.tries + 1)
        return changed

    def limited(self, allowed: AllowedSet) -> AllowedSet:
        return replace(allowed, limits=[*allowed.limits, Limit(allowed.groups, self.most)])
