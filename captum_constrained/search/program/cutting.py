"""The cheapest point of a row's problem inside convex sets that are known only by their cuts.

A rough continuous solver gathers the cuts around the answer, and branch and bound then settles it.
The cuts are as true as the user's word that a function is convex, so they give no proofs.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...problem.tolerances import CUT_GAP
from .branching import solve_program
from .features import GRID, SINGLE, open_ranges
from .instance import RowProblem, copied
from .multipliers import find_multipliers

ROUNDS, GATHERING_ROUNDS = 12, 60
PROGRAM_STEPS = 50

# Half-spaces `normals @ x <= bounds`, as (k, D) and (k,).
Cuts = tuple[np.ndarray, np.ndarray]


class Cutting:
    """One search for such a point.

    Args:
        cuts_at: The cuts that a point breaks; none if it is inside.

    Attributes:
        is_hopeless: Whether the cuts leave no point at all, as opposed to none being found.
    """

    def __init__(self, row: RowProblem, cuts_at: Callable[[np.ndarray], Cuts]) -> None:
        self._row, self._cuts_at, self.is_hopeless = row, cuts_at, False
        self._matrix, self._bounds = row.dense_inequalities(), row.inequality_bounds.copy()
        self._fixed = len(self._bounds)

    def search(self, point: np.ndarray, cuts: Cuts) -> np.ndarray | None:
        """Start from a point that is outside, and the `cuts` that it breaks."""
        features, inset = copied(self._row.features), np.zeros(len(point))
        if not open_ranges(features, self._row.choices, self._row.norm):
            return None
        box = features
        for _ in range(ROUNDS):
            self._add(cuts)
            moved = np.abs(point - features["point"])
            if _is_near(cuts, point, moved):
                inset = np.maximum(2 * inset, 2 * CUT_GAP * moved)
            elif not self._gather(box) and box is features:
                self.is_hopeless = True
                return None
            answer = solve_program(self._problem(inset), math.inf, PROGRAM_STEPS, math.inf)
            if answer.point is None:
                self.is_hopeless = answer.bound == math.inf and not inset.any()
                return None
            point, cuts = answer.point, self._cuts_at(answer.point)
            if len(cuts[1]) == 0:
                return point
            box = self._around(features, point)
        return None

    def _add(self, cuts: Cuts) -> None:
        self._matrix = np.concatenate([self._matrix, cuts[0]])
        self._bounds = np.concatenate([self._bounds, cuts[1]])

    def _gather(self, box: np.ndarray) -> bool:
        """Cut until the box's cheapest continuous point is all but inside; False if it has none."""
        start, multipliers, first = box["point"].copy(), np.zeros(0), len(self._bounds)
        for _ in range(GATHERING_ROUNDS):
            excess = self._matrix @ start - self._bounds
            multipliers = np.concatenate([multipliers, np.zeros(len(excess) - len(multipliers))])
            point, is_settled = find_multipliers(
                box, self._matrix, excess, self._row.norm or 2, math.inf, multipliers
            )
            if not is_settled:
                return not _excludes(box, multipliers @ self._matrix, multipliers @ excess)
            cuts = self._cuts_at(point)
            if _is_near(cuts, point, np.abs(point - start) / 2):
                break
            self._add(cuts)
        else:
            return True
        kept = (multipliers > 0) | (np.arange(len(multipliers)) < first)
        self._matrix, self._bounds = self._matrix[kept], self._bounds[kept]
        return True

    def _problem(self, inset: np.ndarray) -> RowProblem:
        """The row's problem with the cuts, each moved in by what the steps `inset` could add."""
        bounds = self._bounds.copy()
        bounds[self._fixed :] -= np.abs(self._matrix[self._fixed :]) @ inset
        columns = np.arange(len(inset))
        return replace(
            self._row,
            inequalities=self._matrix,
            inequality_bounds=bounds,
            inequality_columns=columns,
        )

    def _around(self, features: np.ndarray, point: np.ndarray) -> np.ndarray:
        """The box that `point` reaches with no jump, and with no other choice of groups."""
        box, row = copied(features), self._row
        held = (features["kind"] > SINGLE) & (features["kind"] != GRID)
        if row.norm == 0 or row.most < len(point):
            held |= point == features["origin"]
        for field in ("low", "high", "point"):
            box[field][held] = point[held]
        return box


def _is_near(cuts: Cuts, point: np.ndarray, moved: np.ndarray) -> bool:
    normals, bounds = cuts
    return bool((normals @ point - bounds <= CUT_GAP * (np.abs(normals) @ moved)).all())


def _excludes(box: np.ndarray, slopes: np.ndarray, excess: float) -> bool:
    """Whether no move within the box can lower `slopes @ x` by `excess`."""
    moves = np.where(slopes > 0, box["low"], box["high"]) - box["point"]
    return bool(excess + slopes[slopes != 0] @ moves[slopes != 0] > CUT_GAP * excess)
