"""Inputs as lists of things that can be removed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

# Positions among one row's units.
Removed = frozenset[int]
NOTHING: Removed = frozenset()


class Units(ABC):
    """Every row's units, one row after another.

    Attributes:
        starts: (N + 1,) where each row's units begin.
        features: Each unit's feature id, below `width`.
        is_present, removable: Whether each unit is in its row, and whether it may go.
        sizes: (N,) how many cells or characters an edited row takes up.
        index: Row labels.
        noun: What a unit is called.
        has_passages: Whether some text has a protected passage, which holds no units.
    """

    starts: np.ndarray
    features: np.ndarray
    is_present: np.ndarray
    removable: np.ndarray
    sizes: np.ndarray
    index: np.ndarray
    width: int
    names: tuple[Hashable, ...] | None
    noun: str
    has_passages = False

    def __len__(self) -> int:
        return len(self.starts) - 1

    def of(self, row: int) -> slice:
        return slice(self.starts[row], self.starts[row + 1])

    @abstractmethod
    def edit(self, rows: np.ndarray, removals: Sequence[Removed]) -> Any:
        """A batch for the model: these rows, each without its units."""

    @abstractmethod
    def contents(self, batch: Any) -> list[bytes]:
        """Bytes for each row of an edited batch, which are equal only if the rows are."""

    @abstractmethod
    def fields(self, removals: Sequence[Removed]) -> dict[str, Any]:
        """The parts of an `Explanation` that depend on the kind of input."""

    @abstractmethod
    def like(self, values: sparse.csr_array) -> Any:
        """(N, width) numbers, in the type that suits the inputs."""

    def moves(self, row: int) -> list[Removed]:
        """The steps that a search can take."""
        free = np.flatnonzero(self.removable[self.of(row)]).tolist()
        return [frozenset((unit,)) for unit in free]

    def occurrences(self, row: int) -> np.ndarray:
        """How often each of a row's units occurs in it."""
        return np.ones(self.starts[row + 1] - self.starts[row], np.intp)

    def located(self, removals: Sequence[Removed]) -> tuple[np.ndarray, np.ndarray]:
        """Given a removal for every row: each removed unit's row, and its place in `features`."""
        owners, positions = flattened([sorted(removed) for removed in removals])
        return owners, self.starts[owners] + positions

    def by_feature(self, owners: np.ndarray, places: np.ndarray, values: Any) -> sparse.csr_array:
        """(N, width) with `values` summed at the features of the units at `places`."""
        entries = np.broadcast_to(values, len(places)), (owners, self.features[places])
        return sparse.csr_array(entries, shape=(len(self), self.width))

    @property
    def owners(self) -> np.ndarray:
        """Each unit's row."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))


def flattened(removals: Collection[Any]) -> tuple[np.ndarray, np.ndarray]:
    """For each member of each removal: which removal it is in, and the member."""
    counts = np.fromiter(map(len, removals), np.intp, len(removals))
    members = np.fromiter(chain.from_iterable(removals), np.intp, counts.sum())
    return np.repeat(np.arange(len(removals)), counts), members


def expanded(starts: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the chosen `runs` of a list cut up at `starts`: each item's run, and its place."""
    counts = starts[runs + 1] - starts[runs]
    which = np.repeat(np.arange(len(runs)), counts)
    return which, np.arange(len(which)) + (starts[runs + 1] - counts.cumsum())[which]
