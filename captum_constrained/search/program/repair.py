"""Making an answer obey the constraints that a row's problem cannot express."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...problem.allowed import AllowedSet
from ...problem.distance import Distance
from ...problem.primitives import MISSING, Inequalities
from ...projectors.projection.emptiness import proved_empty
from ...projectors.projection.nearest import project
from .cutting import Cuts, Cutting
from .instance import RowProblem, copied

OVERSHOOTS = torch.tensor([1, 1.05, 1.2, 1.5, 2, 3, 5, 10, 30, 100, 1000], dtype=torch.float64)


@dataclass(frozen=True)
class Repair:
    """The `repair` of one row's problem. Categories and missing values stay as they are given.

    Attributes:
        row: Its place in `allowed` and `distance`.
        features, choices: Its own, as the given problems may number the levels differently.
        is_convex: Whether convex functions are all that the problem leaves out.
    """

    allowed: AllowedSet
    distance: Distance
    row: int
    features: np.ndarray
    choices: np.ndarray
    in_blocks: list[int]
    is_convex: bool
    to_inputs: Callable[[np.ndarray], np.ndarray]
    from_inputs: Callable[[np.ndarray], np.ndarray]

    def __call__(self, point: np.ndarray, problem: RowProblem) -> np.ndarray | None:
        is_level = problem.features["is_category"].copy()
        is_level[list(problem.tables)] = True
        held = is_level | (problem.features["origin"] == MISSING)
        held[self.in_blocks] = True
        if self.is_convex:
            cuts = self._cuts_at(point, held)
            if len(cuts[1]) == 0:
                return point
            cutting = Cutting(
                self._holding(point, problem, is_level, held), lambda at: self._cuts_at(at, held)
            )
            found = cutting.search(point, cuts)
            if found is not None or cutting.is_hopeless:
                return found
        return self._projected(point, self._holding(point, problem, is_level, held), held)

    def _holding(
        self, point: np.ndarray, problem: RowProblem, is_level: np.ndarray, held: np.ndarray
    ) -> RowProblem:
        """The problem on the features that are not `held` where `point` has them."""
        if not held.any():
            return problem
        features, bounds = copied(self.features), problem.inequality_bounds.copy()
        for side in ("low", "high"):
            features[side] = np.where(held, point, problem.features[side])
        for column in np.flatnonzero(is_level).tolist():
            bounds -= problem.effects(column, point[[column]])[:, 0]
        return replace(
            problem,
            features=features,
            choices=self.choices,
            inequalities=problem.dense_inequalities() * ~held,
            inequality_bounds=bounds,
            inequality_columns=np.arange(len(point)),
            tables={},
        )

    def _cuts_at(self, point: np.ndarray, held: np.ndarray) -> Cuts:
        values, origin = self.to_inputs(point), self.allowed.origin[self.row : self.row + 1]
        found = [each.cuts(torch.from_numpy(values)[None], origin) for each in self.allowed.convex]
        normals, bounds = (
            np.concatenate([part.numpy()[0] for part in parts])
            for parts in zip(*found, strict=True)
        )
        broken = normals.any(1) | (bounds < 0)
        return normals[broken] * ~held, (bounds - normals @ (values * held))[broken]

    def _projected(
        self, point: np.ndarray, problem: RowProblem, held: np.ndarray
    ) -> np.ndarray | None:
        rows = torch.tensor([self.row])
        allowed, values = self.allowed.take(rows), self.to_inputs(point)
        points, distance = torch.from_numpy(values)[None], self.distance.take(rows)
        if allowed.contains(points):
            return point
        sides = (np.where(held, values, problem.features[side]) for side in ("low", "high"))
        allowed.narrow(*(torch.from_numpy(side)[None] for side in sides))
        if count := len(problem.inequalities):
            parts = problem.dense_inequalities(), problem.inequality_bounds.copy()
            A, b = (torch.from_numpy(part)[None] for part in parts)
            own = Inequalities(A, b, torch.zeros(count, dtype=torch.bool))
            allowed = replace(allowed, inequalities=own.joined(allowed.inequalities))
        if proved_empty(allowed):
            return None
        if all(region.convex for region in allowed.opaque) and not allowed.is_discrete:
            starts = allowed.origin if problem.norm == 2 else points
        else:  # The nearest point may fall back out of the box, so also try from further in.
            starts = torch.lerp(allowed.origin, points, OVERSHOOTS[:, None])
            allowed = allowed.take(torch.zeros(len(starts), dtype=torch.long))
        points = project(allowed, starts, distance.scale)
        sizes = distance(allowed, points).masked_fill(~allowed.contains(points), torch.inf)
        return self.from_inputs(points[sizes.argmin()].numpy()) if sizes.isfinite().any() else None
