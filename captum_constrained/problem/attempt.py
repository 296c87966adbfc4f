"""What a search proposes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Attempt:
    """A proposed change for each row. Only the driver's final check decides whether it succeeded.

    Attributes:
        points: (N, D) changed rows; for removals, an array of each row's removed set.
        iterations: (N,) steps spent.
        lower_bound: (N,) no allowed change that meets the goal is smaller; inf if there is none.
        proved: (N,) whether the point was proved smallest.
    """

    points: Any
    iterations: Tensor
    lower_bound: Tensor
    proved: Tensor

    @staticmethod
    def unchanged(origin: Tensor) -> Attempt:
        """No change, no work and no proof; searches fill in the rows that they take on."""
        zeros = origin.new_zeros(origin.shape[0], dtype=torch.long)
        return Attempt(origin.clone(), zeros, zeros.double(), zeros.bool())

    def take(self, rows: Any) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def put(self, rows: Tensor, other: Attempt) -> None:
        for name, values in vars(self).items():
            values[rows if isinstance(values, Tensor) else rows.numpy()] = getattr(other, name)
