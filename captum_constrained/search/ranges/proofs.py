"""Proofs that every point of a box meets a goal, or obeys a row's rules.

Each is made for one answer. It takes the box's two corners, in the exact searches' terms.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...models.estimator.linear import LinearForm
from ...models.estimator.links import ALL, SOFTMAX_DOWN, SOFTMAX_UP, Condition
from ...models.trees.ensemble import Ensemble
from ...problem.primitives import MISSING
from ..forest.kernel.search import begin
from ..forest.kernel.state import FINISHED, PAUSED
from ..forest.workspace import WORK_PER_STEP, Workspace
from ..program.features import FEATURE, LISTED
from ..program.instance import RowProblem
from ..program.intervals import value_range
from ..votes import margin_of, values_of

Proof = Callable[[np.ndarray, np.ndarray], bool]

# A box that takes more work than this to prove is taken to fail.
MOST_WORK, SLICE = 200 * WORK_PER_STEP, 4 * WORK_PER_STEP


def proof_for(form: Any, conditions: list[Condition], point: np.ndarray, table: Any) -> Proof:
    """The proof for a form, of the one condition that `point` meets best."""
    outputs = form.outputs(point[None])

    def margin(condition: Condition) -> float:
        return float(margin_of(values_of(condition.contrasts[None], outputs), condition.mode)[0])

    condition = max(conditions, key=margin)
    condition = condition.surer or condition
    if isinstance(form, Ensemble):
        return _ForestProof(form, condition, point)
    rounding = form.rounding(table, np.where(point == MISSING, 0, point)[None]).item()
    return _LinearProof(form, replace(condition, noise=condition.noise + 2 * rounding), point)


class _ForestProof:
    """Has the forest search look for a point of the box that misses the goal."""

    def __init__(self, trees: Ensemble, condition: Condition, point: np.ndarray) -> None:
        features, width = np.zeros(len(point), FEATURE), len(point)
        features["origin"], features["group"] = point, np.arange(width)
        features["weight"] = features["down"] = features["share"] = 1
        no_rules = np.zeros((0, 0)), np.zeros(0), np.zeros(0, np.int64)
        no_balls = np.zeros((0, width)), np.zeros((0, 2))
        self._row = RowProblem(features, np.zeros(0), 1, width, *no_rules, *no_balls)
        self._space, self._misses = Workspace(trees, self._row), _negated(condition)

    def __call__(self, low: np.ndarray, high: np.ndarray) -> bool:
        space, run = self._space, self._space.run
        space.load(self._row)
        for miss in self._misses:
            space.aim(miss)
            begin(space.state, low, high, math.inf)
            status, most = PAUSED, run["work"] + MOST_WORK
            while status != FINISHED:
                status = space.advance(run["work"] + SLICE, math.inf)
                is_stuck = status not in (PAUSED, FINISHED) or run["work"] > most
                if min(run["best"], run["doubt"]) < math.inf or is_stuck:
                    return False
        return True


def _negated(condition: Condition) -> list[Condition]:
    """Conditions of which one holds wherever this one does not."""
    own = condition.contrasts
    turned = own.copy()
    turned["plus"], turned["minus"] = own["minus"], own["plus"]
    turned["level"], turned["strict"] = -own["level"], ~own["strict"] & (condition.mode == ALL)
    if condition.mode == ALL:
        return [Condition(turned[[at]], ALL, condition.noise) for at in range(len(own))]
    mode = SOFTMAX_DOWN if condition.mode == SOFTMAX_UP else SOFTMAX_UP
    return [Condition(turned, mode, condition.noise)]


class _LinearProof:
    """Each contrast is a sum over columns, so its least value has each column at its worst."""

    def __init__(self, form: LinearForm, condition: Condition, point: np.ndarray) -> None:
        contrasts, outputs = condition.contrasts, np.eye(len(form.base) + 1, len(form.base))
        self._weights = outputs[contrasts["plus"]] - outputs[contrasts["minus"]]
        self._form, self._condition, self._point = form, condition, point
        self._values = values_of(contrasts[None], form.outputs(point[None]))[0]
        self._slopes = self._weights @ form.slopes

    def __call__(self, low: np.ndarray, high: np.ndarray) -> bool:
        form, point, condition = self._form, self._point, self._condition
        falls = np.minimum(self._slopes * (low - point), self._slopes * (high - point)).sum(1)
        for column in np.flatnonzero((low != point) | (high != point)).tolist():
            if column in form.tables:
                codes, amounts = form.tables[column]
                amounts = self._weights @ amounts
                inside = amounts[:, (codes >= low[column]) & (codes <= high[column])]
                falls += (
                    inside.min(1, initial=np.inf)
                    - amounts[:, np.searchsorted(codes, point[column])]
                )
            if form.curves and column in form.curves.columns:
                falls += self._fall_of_curve(column, low[column], high[column])
        # The answer itself may be within rounding of the goal, and what is no worse is as good.
        least = self._values + falls
        if condition.mode == ALL:
            return bool(((least > condition.noise) | (falls >= 0)).all())
        return bool(margin_of(least, condition.mode) > condition.noise or (falls >= 0).all())

    def _fall_of_curve(self, column: int, low: float, high: float) -> np.ndarray:
        curves = self._form.curves
        assert curves is not None
        least, most = curves.domains[column] if column in curves.bends else (low, high)
        if low < least or high > most:
            return np.full(len(self._weights), -np.inf)
        ends = curves.bins[column][0] if column in curves.bins else np.zeros(0)
        ends = ends[(ends >= low) & (ends < high)]
        values = np.r_[self._point[column], low, high, ends, np.nextafter(ends, np.inf)]
        terms = self._weights[:, :, None] * curves.terms({column: values})[column]
        return (terms[:, :, 1:].min(2) - terms[:, :, 0]).sum(1)


def follow(row: RowProblem, low: np.ndarray, high: np.ndarray) -> bool:
    """Give the derived columns their ranges over the box; whether all of that is allowed."""
    derived = row.derived
    for record in derived.records[derived.records["is_active"]]:
        at, feature = record["column"], row.features[record["column"]]
        low[at], high[at] = value_range(record, derived.program, row.features, low, high)
        is_finite = math.isfinite(low[at]) and math.isfinite(high[at])
        if not (is_finite and feature["low"] <= low[at] <= high[at] <= feature["high"]):
            return False
        if feature["kind"] == LISTED and low[at] < high[at]:
            codes = derived.program[record["first_band"] : record["stop"], 1]
            listed = row.choices[feature["first_choice"] : feature["stop_choice"]]
            inside = codes[(codes >= low[at]) & (codes <= high[at])]
            if len(codes) == 0 or not np.isin(inside, listed).all():
                return False
    return True


def obeys(row: RowProblem, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the worst corner for each inequality and each ball obeys it."""
    corners = [np.where(weights > 0, high, low) for weights in row.dense_inequalities()]
    corners += [np.where(high - center > center - low, high, low) for center in row.centers]
    return all(map(row.obeys, corners))
