"""One call of a table explainer, and its questions to the user's model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..core.budget import Budget
from ..core.goal import Scores
from ..core.problem import Problem
from ..tables.inputs import TableInputs
from .deployed import Deployed


class Reading(Protocol):
    """A model in terms of one table's raw columns."""

    def outputs(self, table: TableInputs, points: np.ndarray) -> np.ndarray:
        """(N, outputs) at points that have one row for each of the table's."""

    def rounding(self, table: TableInputs, points: np.ndarray) -> np.ndarray | float:
        """(N, 1) how far the model's outputs may be from those, beyond what its head allows for."""


@dataclass(frozen=True)
class Call:
    """A call of `explain` or `attribute`, with its arguments checked."""

    deployed: Deployed
    table: TableInputs
    problem: Problem
    budget: Budget
    method: str

    def score(self, points: Tensor, rows: Tensor) -> Scores:
        """The model's own scores for changed versions of these rows."""
        return self.deployed.score(self.table, self.table.changed(points, rows.numpy()))


class Judge:
    """Asks the user's model, with the inputs and their first changes in one batch."""

    def __init__(self, call: Call, outputs: np.ndarray, rounding: np.ndarray | float) -> None:
        self._call, self._outputs, self._rounding = call, outputs, rounding
        self.before: Scores | None = None

    def score(self, points: Tensor, rows: Tensor) -> Scores:
        call, count = self._call, len(self._outputs)
        if self.before is not None:
            return call.score(points, rows)
        everyone = torch.arange(count)
        both = call.score(torch.cat([call.table.origin, points]), torch.cat([everyone, rows]))
        self.before = both.take(everyone)
        call.deployed.check_reading(self._outputs, self.before, self._rounding)
        return both.take(slice(count, None))
