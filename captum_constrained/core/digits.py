"""The fewest digits of each changed value that, typed back in, give the outcome as it is stated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .display import MOST_ROWS, MOST_SHORTENED, stated_confidence
from .goal import Scores
from .verdict import Verdict

MOST_DIGITS = 16
ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Shortener:
    """Works the digits out by asking the model, but only for rows that are shown.

    A pickle holds no model: it keeps the short values of the rows that printing shows.

    Attributes:
        score: The model's scores for changed versions of the given rows.
    """

    verdict: Verdict
    score: Callable[[Tensor, Tensor], Scores]
    rows: np.ndarray

    def __getitem__(self, positions: np.ndarray) -> Shortener:
        return replace(self, rows=self.rows[positions])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """(rows, D) the counterfactual with its largest changes shortened."""
        if len(self.rows) == 0:
            return np.zeros((0, self.verdict.points.shape[1]))
        rows = torch.as_tensor(self.rows, device=self.verdict.points.device)
        return torch.cat([self._shorten(some) for some in rows.split(ROWS_AT_ONCE)]).cpu().numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        values = self.verdict.points[self.rows].double().cpu().numpy()
        values[:MOST_ROWS] = np.asarray(self[np.arange(min(MOST_ROWS, len(self.rows)))])
        return np.asarray, (values,)

    def _shorten(self, rows: Tensor) -> Tensor:
        problem = self.verdict.problem
        allowed, points = problem.allowed.take(rows), self.verdict.points[rows]
        sizes = problem.distance.take(rows).steps(allowed, points).abs()
        shown = points.double().clone()
        for columns in (
            sizes.argsort(dim=1, descending=True, stable=True).T[:MOST_SHORTENED].tolist()
        ):
            trials = [
                (place, column, value)
                for place, column in enumerate(columns)
                if sizes[place, column] > 0
                for value in _shorter(
                    float(points[place, column]), float(allowed.origin[place, column])
                )
            ]
            if not trials:
                continue
            places, columns, values = (list(part) for part in zip(*trials, strict=True))
            candidates = shown[places]
            candidates[range(len(places)), columns] = shown.new_tensor(values)
            passed = self._same_outcome(candidates, rows[places])
            for (place, column, value), fine in zip(
                reversed(trials), reversed(passed), strict=True
            ):
                if fine:
                    shown[place, column] = value
        return shown

    def _same_outcome(self, candidates: Tensor, rows: Tensor) -> list[bool]:
        verdict = self.verdict
        allowed, goal = verdict.problem.allowed.take(rows), verdict.goal.take(rows)
        candidates = allowed.layout.rounded(candidates)
        legal = allowed.contains(candidates)
        scores = self.score(torch.where(legal[:, None], candidates, verdict.points[rows]), rows)
        fine = legal & (goal.met(scores) == verdict.success[rows])
        thresholds = [np.nan] * len(rows) if goal.threshold is None else goal.threshold.tolist()
        stated, typed = (
            map(stated_confidence, goal.of_target(each).tolist(), thresholds, goal.rising.tolist())
            for each in (verdict.final.confidence[rows], scores.confidence)
        )
        return [
            ok and one == other for ok, one, other in zip(fine.tolist(), stated, typed, strict=True)
        ]


def _shorter(value: float, origin: float) -> list[float]:
    """Roundings of `value`, shortest first. Digits before the point are never given up."""
    if value == round(value):
        return []
    exact = Decimal(value)
    onward = ROUND_CEILING if value > origin else ROUND_FLOOR
    roundings = (
        float(Context(prec=digits, rounding=rounding).plus(exact))
        for digits in range(max(1, exact.adjusted() + 1), MOST_DIGITS + 1)
        for rounding in (ROUND_HALF_EVEN, onward)
    )
    return [rounded for rounded in dict.fromkeys(roundings) if rounded not in (value, origin)]
