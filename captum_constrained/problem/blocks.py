"""One-hot blocks as single categories, which is how the exact searches treat them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .allowed import AllowedSet


@dataclass(frozen=True)
class Block:
    """A one-hot block. Its first column holds the level's number; a dropped level comes last."""

    columns: tuple[int, ...]
    may_be_zero: bool

    @property
    def levels(self) -> np.ndarray:
        return np.arange(float(len(self.columns) + self.may_be_zero))

    def spelled(self, levels: np.ndarray) -> np.ndarray:
        """(..., columns) the values of the block's columns at these levels."""
        return levels[..., None] == np.arange(len(self.columns))

    def level_of(self, points: np.ndarray) -> np.ndarray:
        """The level of each of (..., D) points; -1 if its columns spell none."""
        values = points[..., self.columns]
        levels = np.where(values.any(-1), values.argmax(-1), len(self.columns))
        is_spelled = (values == self.spelled(levels)).all(-1) & (levels < len(self.levels))
        return np.where(is_spelled, levels, -1)

    def sums(self, off: np.ndarray, on: np.ndarray) -> np.ndarray:
        """(N, levels) totals, given the (N, columns) amounts that columns add when off and on."""
        changes = np.pad(on.astype(float) - off, [(0, 0), (0, int(self.may_be_zero))])
        return off.sum(1, keepdims=True) + changes


def blocks_of(allowed: AllowedSet) -> tuple[Block, ...]:
    return tuple(Block(tuple(columns.tolist()), zero) for columns, zero in allowed.one_hot)
