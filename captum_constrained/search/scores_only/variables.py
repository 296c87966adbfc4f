"""Points as values of variables, each of which can change by itself."""

from __future__ import annotations

import numpy as np
import torch

from ...problem.allowed import AllowedSet
from ...problem.blocks import blocks_of
from ...problem.primitives import Choices


def variables_of(allowed: AllowedSet) -> Columns | Removals:
    return Columns(allowed) if allowed.replacement is None else Removals(allowed)


class Columns:
    """A variable for each column, except that a one-hot block is one, and holds its level.

    Points are (M, D) and values (M, V). Methods are given an allowed set with a row for each.
    """

    def __init__(self, allowed: AllowedSet) -> None:
        blocks = blocks_of(allowed)
        followers = [column for block in blocks for column in block.columns[1:]]
        self._columns = np.delete(np.arange(allowed.layout.width), followers)
        self._blocks = {self._variable(block.columns[0]): block for block in blocks}

    def _variable(self, column: int) -> int:
        return int(np.searchsorted(self._columns, column))

    def encode(self, allowed: AllowedSet, points: np.ndarray) -> np.ndarray:
        values = points[:, self._columns]
        for variable, block in self._blocks.items():
            values[:, variable] = block.level_of(points)
        return values

    def decode(self, allowed: AllowedSet, values: np.ndarray) -> np.ndarray:
        points = np.empty((len(values), allowed.layout.width))
        points[:, self._columns] = values
        for variable, block in self._blocks.items():
            points[:, block.columns] = block.spelled(values[:, variable])
        return points

    def totals(self, allowed: AllowedSet, amounts: np.ndarray) -> np.ndarray:
        """Each variable's sum of the amounts in its columns."""
        totals = amounts[:, self._columns]
        for variable, block in self._blocks.items():
            totals[:, variable] = amounts[:, block.columns].sum(1)
        return totals

    def of_columns(self, by_column: np.ndarray) -> np.ndarray:
        """For each variable, the entry of its first column."""
        return by_column[:, self._columns]

    def levels(self, allowed: AllowedSet) -> dict[int, Choices]:
        """The values of each variable that has a list of them."""
        levels = {
            self._variable(column): choices
            for column, choices in allowed.choices.items()
            if column in self._columns
        }
        return levels | {
            variable: Choices.among(torch.from_numpy(block.levels))
            for variable, block in self._blocks.items()
        }


class Removals:
    """A variable for each group, which is 1 where the group is replaced and else 0."""

    def __init__(self, allowed: AllowedSet) -> None:
        self._count = allowed.groups.count

    def encode(self, allowed: AllowedSet, points: np.ndarray) -> np.ndarray:
        return allowed.groups.any(torch.from_numpy(points) != allowed.origin).double().numpy()

    def decode(self, allowed: AllowedSet, values: np.ndarray) -> np.ndarray:
        assert allowed.replacement is not None
        replaced = allowed.groups.spread(torch.from_numpy(values)) > 0.5
        return torch.where(replaced, allowed.replacement, allowed.origin).numpy()

    def totals(self, allowed: AllowedSet, amounts: np.ndarray) -> np.ndarray:
        return allowed.groups.sum(torch.from_numpy(amounts)).numpy()

    def of_columns(self, by_column: np.ndarray) -> np.ndarray:
        """Nothing that is known of single columns holds for groups, so each gets its own number."""
        return np.tile(np.arange(self._count), (len(by_column), 1)).astype(by_column.dtype)

    def levels(self, allowed: AllowedSet) -> dict[int, Choices]:
        return dict.fromkeys(range(self._count), Choices.among(torch.arange(2.0).double()))
