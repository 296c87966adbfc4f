"""Restating categories as yes-or-no features, so that every cost is a plain distance."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...problem.tolerances import SAME_DISTANCE
from .features import FEATURE, LISTED, WHOLE, added_steps, open_ranges
from .instance import Answer, RowProblem, copied

# Filling a missing value costs the same whatever goes in; this slight pull keeps it typical.
FILL_PULL = {0: 3e-5, 1: 1e-9, 2: 3e-5}


class Levels:
    """A row's problem with each category fixed at its cheapest level, and a switch for each other.

    Attributes:
        problem: The restated problem.
        constant: Cost that the restated problem leaves out.
        paid: Groups that count as changed from the start.
        owners: The category of each switch. The switches follow the row's own features.
    """

    def __init__(self, row: RowProblem) -> None:
        self._row, self.problem, self.constant = row, row, 0.0
        self.paid = np.zeros(len(row.features), bool)
        self.owners, self._codes = np.zeros(0, int), np.zeros(0)
        # Values to fill count as categories. Ordered ones do not, but a linear model has tables.
        if not (row.tables or np.count_nonzero(row.features["is_category"])):
            return
        features = copied(row.features)
        is_missing = np.isnan(features["origin"])
        is_level = features["is_category"] & (features["kind"] == LISTED) & ~is_missing
        is_level[list(row.tables)] = True
        flat = is_missing | is_level
        if not flat.any() or not open_ranges(features, row.choices, row.norm):
            return
        forced = flat & (features["point"] != features["origin"])
        self.constant = float(features["cost"][forced].sum())
        self.paid[features["group"][forced]] = True
        matrix, bounds = self._switch_inequalities(features, np.flatnonzero(is_level).tolist())
        switches = self._switches(features)
        span = np.clip(features["high"] - features["low"], 1, 1e6)[is_missing]
        features["weight"][is_missing], features["unit"][is_missing] = (
            FILL_PULL[row.norm] / span,
            span,
        )
        features["is_category"], features["down"][flat] = False, 1
        for field, where in (("origin", flat), ("low", is_level), ("high", is_level)):
            features[field][where] = features["point"][where]
        self.problem = replace(
            row,
            features=np.frombuffer(bytearray(features.tobytes() + switches.tobytes()), FEATURE),
            inequalities=matrix,
            inequality_bounds=bounds,
            inequality_columns=np.arange(matrix.shape[1]),
            centers=np.pad(row.centers, ((0, 0), (0, len(switches)))),
            tables={},
        )

    def _switch_inequalities(
        self, features: np.ndarray, columns: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Make a switch for each level that helps some inequality, and restate those with them."""
        row = self._row
        matrix, bounds = row.dense_inequalities(), row.inequality_bounds.copy()
        owners, codes, slopes = [], [], []
        for column in columns:
            feature = features[column]
            listed = row.choices[feature["first_choice"] : feature["stop_choice"]]
            listed = listed[(listed >= feature["low"]) & (listed <= feature["high"])]
            effects = row.effects(column, listed)
            start = effects[:, listed == feature["point"]]
            helpful = (effects < start).any(0)
            matrix[:, column], bounds = 0, bounds - start[:, 0]
            owners += [column] * helpful.sum()
            codes += listed[helpful].tolist()
            slopes.append((effects - start)[:, helpful])
        self.owners, self._codes = np.array(owners, int), np.array(codes)
        # At most one switch of each category is on.
        members = np.unique(self.owners)[:, None] == self.owners
        one_each = np.hstack([np.zeros((len(members), len(features))), members])
        matrix = np.vstack([np.hstack([matrix, *slopes]), one_each])
        return matrix, np.concatenate([bounds, np.ones(len(members))])

    def _switches(self, features: np.ndarray) -> np.ndarray:
        """Each costs what its level adds to the cheapest one, which may be nothing."""
        switches, norm = features[self.owners], self._row.norm
        weights = added_steps(switches, self._codes, norm or 2)
        switches["origin"] = switches["anchor"] = switches["low"] = 0
        switches["high"], switches["kind"], switches["is_category"] = 1, WHOLE, False
        switches["weight"] = np.where(weights > 0, weights, FILL_PULL[norm])
        switches["unit"], switches["down"] = weights == 0, 1
        return switches

    def changed_groups(self, point: np.ndarray) -> int:
        features = self.problem.features
        return len({*features["group"][point != features["origin"]], *np.flatnonzero(self.paid)})

    def restored(self, answer: Answer) -> Answer:
        """An answer to the restated problem as one to the row's own."""
        if self.problem is self._row:
            return answer
        if answer.point is None:
            return replace(answer, bound=answer.bound + self.constant)
        width = len(self._row.features)
        point, on = answer.point[:width].copy(), answer.point[width:] > 0.5
        point[self.owners[on]] = self._codes[on]
        cost = self._row.cost(point)
        bound = cost if answer.is_proved else max(0.0, answer.bound + self.constant - SAME_DISTANCE)
        return Answer(point, cost, bound if math.isfinite(bound) else cost, answer.steps)
