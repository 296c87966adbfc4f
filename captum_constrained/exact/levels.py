"""Restating categories as yes-or-no features, so that every cost is a plain distance."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .features import FEATURE, LISTED, WHOLE, open_ranges
from .row import Answer, RowProblem

# A filled gap costs the same whatever its value; this slight pull keeps it near a typical one.
FILL_PULL = {0: 3e-5, 1: 1e-9, 2: 3e-5}


class Levels:
    """A row's problem with each category fixed at its cheapest level, and a switch for each other.

    Attributes:
        problem: The restated problem.
        constant: Cost that the restated problem leaves out.
        paid: Groups that count as changed from the start.
    """

    def __init__(self, row: RowProblem) -> None:
        self._row, self.problem, self.constant = row, row, 0.0
        self.paid = np.zeros(len(row.features), bool)
        self._owners, self._codes = np.zeros(0, int), np.zeros(0)
        features = row.features.copy()
        flat = features["is_category"] & (
            (features["kind"] == LISTED) | np.isnan(features["origin"])
        )
        if not flat.any() or not open_ranges(features, row.choices, row.norm):
            return
        forced = flat & (features["point"] != features["origin"])
        self.constant, self._start = float(features["cost"][forced].sum()), features["point"].copy()
        self.paid[features["group"][forced]] = True
        matrix, is_gap = row.dense_rows(), np.isnan(features["origin"])
        owners, codes, columns, bounds = [], [], [], row.row_bounds.copy()
        for column in np.flatnonzero(flat & ~is_gap).tolist():
            feature = features[column]
            listed = np.unique(row.choices[feature["first_choice"] : feature["stop_choice"]])
            listed = listed[(listed >= feature["low"]) & (listed <= feature["high"])]
            effects = row.effects(column, listed)
            start = effects[:, listed == feature["point"]]
            others = (effects < start).any(0)
            bounds -= start[:, 0]
            matrix[:, column] = 0
            owners += [column] * others.sum()
            codes += listed[others].tolist()
            columns.append((effects - start)[:, others])
        self._owners, self._codes = np.array(owners, int), np.array(codes)
        switches = self._switches(features, forced)
        span = np.clip(features["high"] - features["low"], 1, 1e6)
        features["weight"] = np.where(is_gap, FILL_PULL[row.norm] / span, features["weight"])
        features["unit"][is_gap] = span[is_gap]
        features["is_category"] = False
        features["origin"][flat] = features["anchor"][flat] = self._start[flat]
        features["low"][flat & ~is_gap] = features["high"][flat & ~is_gap] = self._start[
            flat & ~is_gap
        ]
        # At most one switch of each category is on.
        blocks = (np.unique(self._owners)[:, None] == self._owners).astype(float)
        matrix = np.block([[matrix, *columns], [np.zeros((len(blocks), len(flat))), blocks]])
        self.problem = replace(
            row,
            features=np.concatenate([features, switches]).astype(FEATURE),
            rows=matrix,
            row_bounds=np.r_[bounds, np.ones(len(blocks))],
            row_columns=np.arange(matrix.shape[1]),
            centers=np.pad(row.centers, ((0, 0), (0, len(switches)))),
            tables={},
        )

    def _switches(self, features: np.ndarray, forced: np.ndarray) -> np.ndarray:
        switches = features[self._owners]
        switches["origin"] = switches["anchor"] = switches["low"] = 0
        switches["high"], switches["kind"], switches["is_category"] = 1, WHOLE, False
        switches["weight"][forced[self._owners]] = FILL_PULL[self._row.norm]
        switches["unit"][forced[self._owners]] = 1
        return switches

    def undominated(self, slopes: np.ndarray, features: np.ndarray) -> np.ndarray:
        """`slopes`, with only the best switch of each category left able to help."""
        if len(self._owners) == 0:
            return slopes
        first = len(slopes) - len(self._owners)
        switches = features[first:]
        usable = (switches["low"] < switches["high"]) & ~np.isin(
            self._owners, self._owners[switches["low"] > 0]
        )
        order = np.lexsort((np.where(usable, slopes[first:], np.inf), self._owners))
        best = np.zeros(len(order), bool)
        best[order] = np.r_[True, np.diff(self._owners[order]) != 0]
        return np.r_[slopes[:first], slopes[first:] * (best & usable)]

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
        point[self._owners[on]] = self._codes[on]
        cost = self._row.cost(point)
        bound = cost if answer.is_proved else max(0.0, answer.bound + self.constant - 1e-6)
        return Answer(point, cost, bound if math.isfinite(bound) else cost, answer.steps)
