"""The problem of removing few units from each row, and the way back to a result."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ...problem.attempt import Attempt
from ...problem.containers import by_row
from ...problem.outcome import Outcome
from ...problem.protocol import GAVE_UP
from .units import NOTHING, Units, expanded, flattened

EMPTY = "There is nothing to remove."
PROTECTED = "All that could be removed is protected."
UNCHANGEABLE = "Nothing can be removed to change this."


@dataclass(frozen=True)
class RemovalAttempt(Attempt):
    """`too_long` flags the rows for which only a set over the limit met the goal."""

    too_long: Tensor


@dataclass(frozen=True)
class RemovalProblem:
    """A `Problem` whose changes are sets of units, so that sparse rows stay sparse."""

    units: Units
    max_size: int | None
    rows: Tensor

    @property
    def forced(self) -> Tensor:
        """Removing nothing is always allowed, so no row is forced to change."""
        return torch.zeros(len(self.rows), dtype=torch.bool)

    empty = single = forced

    def take(self, rows: Tensor) -> RemovalProblem:
        return replace(self, rows=rows)

    def unchanged(self, rows: Tensor) -> RemovalAttempt:
        zeros, nothing = torch.zeros_like(rows), np.full(len(rows), NOTHING, object)
        return RemovalAttempt(nothing, zeros, zeros.double(), zeros.bool(), zeros.bool())

    def as_returned(self, attempt: Attempt) -> tuple[Attempt, Tensor, Tensor]:
        sizes, (owners, positions) = self.sizes(attempt.points), flattened(attempt.points)
        places = self.units.starts[self.rows.numpy()[owners]] + positions
        legal = sizes <= (self.max_size or math.inf)
        legal[owners[~self.units.removable[places]]] = False
        return attempt, legal, sizes == 0

    def shortened(self, points: np.ndarray) -> None:
        return None

    def sizes(self, points: np.ndarray) -> Tensor:
        return torch.from_numpy(np.fromiter(map(len, points), float, len(points)))

    def in_words(self) -> str:
        units, rules = self.units, []
        if self.max_size is not None:
            rules.append(f"at most {self.max_size} may be removed")
        if (units.is_present & ~units.removable).any():
            rules.append(f"protected {units.noun}s stay")
        if units.has_passages:
            rules.append("protected passages stay")
        size = f"Size is the number of {units.noun}s removed."
        return f"{size} " + (f"Rules: {'; '.join(rules)}." if rules else "There are no rules.")

    def reasons(self, outcome: Outcome) -> np.ndarray:
        assert isinstance(outcome.attempt, RemovalAttempt)
        units, most = self.units, self.max_size or math.inf
        free = np.bincount(units.owners[units.removable], minlength=len(units))
        infeasible, plural = outcome.infeasible.numpy(), "s" * (most != 1)
        too_long = f"The only removal found is over the limit of {most} {units.noun}{plural}."
        cases = {
            "": outcome.success.numpy(),
            EMPTY: np.bincount(units.owners[units.is_present], minlength=len(units)) == 0,
            PROTECTED: free == 0,
            UNCHANGEABLE: infeasible & (free <= most),
            f"No removal of up to {most} {units.noun}{plural} changes this.": infeasible,
            too_long: outcome.attempt.too_long.numpy(),
        }
        return np.select(list(cases.values()), list(cases), GAVE_UP).astype(object)

    def fields(self, outcome: Outcome, signed: bool) -> dict[str, Any]:
        units, removals = self.units, outcome.attempt.points.tolist()
        fields, (owners, places) = units.fields(removals), units.located(removals)
        delta, starts = fields["delta"], np.searchsorted(owners, range(len(units) + 1))
        # The sign is that of the direction that raises confidence, as for flat rows.
        shares = (
            delta.multiply(outcome.goal.sign.numpy()[:, None]).tocsr() if signed else abs(delta)
        )
        return {
            **fields,
            "delta": units.like(delta),
            "attribution": units.like(shares),
            "index": units.index,
            "feature_mask": None,
            "changed_ids": by_row(units.features[places], starts),
            "feature_names": units.names,
            "is_removal": True,
        }

    def attribution(self, outcomes: list[Outcome], signed: bool) -> Tensor:
        """A sparse tensor for sparse rows, and for texts, with a column for each character."""
        (outcome,) = outcomes
        fields = self.fields(outcome, signed)
        values = fields["attribution"]
        if "spans" in fields:
            signs = np.where(outcome.goal.rising.numpy() & signed, -1.0, 1.0)
            values = _by_character(fields["spans"], signs, int(self.units.sizes.max(initial=0)))
        if not sparse.issparse(values):
            return values if isinstance(values, Tensor) else torch.tensor(np.asarray(values))
        values = values.tocoo()
        places = torch.from_numpy(np.stack([values.row, values.col]))
        tensor = torch.sparse_coo_tensor(places, values.data, values.shape, check_invariants=True)
        return tensor.coalesce()


def _by_character(spans: np.ndarray, signs: np.ndarray, longest: int) -> sparse.coo_array:
    ends = np.concatenate([np.zeros((0, 2), np.intp), *spans]).ravel()
    which, columns = expanded(ends, np.arange(0, len(ends), 2))
    rows = np.repeat(np.arange(len(spans)), [len(own) for own in spans])[which]
    return sparse.coo_array((signs[rows], (rows, columns)), shape=(len(spans), longest))
