"""One-hot blocks as single categories, which is how the exact searches treat them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..projectors.geometry.allowed import AllowedSet


@dataclass(frozen=True)
class Block:
    """A one-hot block. Its first column holds the level's number; a dropped level comes last."""

    columns: tuple[int, ...]
    may_be_zero: bool

    @property
    def patterns(self) -> np.ndarray:
        """(levels, columns) the values of the block's columns at each level."""
        return np.eye(len(self.columns) + self.may_be_zero, len(self.columns))

    def level_of(self, points: np.ndarray) -> np.ndarray:
        """The level of each of (..., D) points; -1 if its columns spell none."""
        matches = (points[..., None, self.columns] == self.patterns).all(-1)
        return np.where(matches.any(-1), matches.argmax(-1), -1)


def blocks_of(allowed: AllowedSet) -> tuple[Block, ...]:
    return tuple(Block(tuple(columns.tolist()), zero) for columns, zero in allowed.one_hot)
