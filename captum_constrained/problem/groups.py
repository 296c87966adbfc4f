"""Partitions of the features into groups that change, and are counted, together."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .batch import take


@dataclass(frozen=True, eq=False)
class Groups:
    """A group number for every feature.

    Attributes:
        count: Number of groups. A row need not use them all.
        ids: (1 or N, places) group of each place, or None when each place is its own group.
        channels: A row is this many copies of the places, as an image is of its pixels.
        labels: (count,) the user's id of each group, where it is not the group's number.
    """

    count: int
    ids: Tensor | None = None
    channels: int = 1
    labels: Tensor | None = None

    @classmethod
    def from_labels(cls, labels: Tensor) -> Groups:
        """Groups from (1 or N, D) integer ids, which may skip numbers or be negative."""
        distinct, ids = labels.unique(return_inverse=True)
        return cls(len(distinct), ids, labels=distinct)

    @property
    def are_features(self) -> bool:
        return self.ids is None and self.channels == 1

    def take(self, rows: Tensor) -> Groups:
        return replace(self, ids=take(self.ids, rows))

    def sum(self, values: Tensor) -> Tensor:
        """(N, D) values to (N, count) totals."""
        if self.channels > 1:
            values = values.unflatten(1, (self.channels, -1)).sum(1)
        if self.ids is None:
            return values
        ids, values = torch.broadcast_tensors(self.ids, values)
        return values.new_zeros(len(values), self.count).scatter_add_(1, ids, values)

    def any(self, flags: Tensor) -> Tensor:
        """(N, D) flags to (N, count): whether a group holds a true one."""
        return flags if self.are_features else self.sum(flags.float()) > 0

    def spread(self, totals: Tensor) -> Tensor:
        """(N, count) values to (N, D), each feature taking its group's."""
        if self.ids is not None:
            rows = np.broadcast_shapes(totals.shape[:1], self.ids.shape[:1])
            totals = totals.expand(*rows, -1).gather(1, self.ids.expand(*rows, -1))
        return totals.repeat(1, self.channels) if self.channels > 1 else totals

    def of_features(self, device: torch.device) -> Tensor:
        """(1 or N, D) group number of each feature."""
        return self.spread(torch.arange(self.count, device=device)[None])
