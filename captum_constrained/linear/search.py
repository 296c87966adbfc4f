"""One row of a linear model: the goal becomes more linear rows, and the program solves them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np
from scipy.special import expit, log_expit, logsumexp, softmax

from ..core.budget import Budget
from ..exact.features import GAP, SINGLE
from ..exact.heads import ALL, SOFTMAX_UP, Condition, Head
from ..exact.program import solve_program
from ..exact.row import Answer, RowProblem
from .form import LinearForm

TANGENT_ROUNDS = 100
SAME_COST = 1e-4
LOG_ODDS_GAP = 1e-7

# Conditions `weights @ outputs >= levels`, as (m, K) and (m,).
Cuts = tuple[np.ndarray, np.ndarray]


class LinearSearch:
    """Finds the cheapest point that meets any of a row's conditions.

    Args:
        confirm: Asks the user's model whether a point meets the goal, to settle exact ties.
    """

    def __init__(
        self,
        form: LinearForm,
        head: Head,
        row: RowProblem,
        budget: Budget,
        confirm: Callable[[np.ndarray], bool],
    ) -> None:
        self._form, self._head, self._row, self._confirm = form, head, row, confirm
        self._steps, self._most_steps = 0, budget.max_steps
        self._deadline = budget.deadline()
        features = row.features
        self._gaps = features["origin"] == GAP
        self._start = np.where(
            np.isnan(features["origin"]), features["typical"], features["origin"]
        )
        single = (features["kind"] == SINGLE).any()
        self._eps = 4 * float(np.finfo(np.float32).eps) if single else 1e-11

    def answer(self, conditions: Sequence[Condition]) -> Answer:
        best, bound = Answer(None, math.inf, math.inf), math.inf
        for condition in conditions:
            found = self._meet(condition, best.cost)
            best, bound = min(best, found, key=_cost), min(bound, found.bound)
        return Answer(best.point, best.cost, min(bound, best.cost), self._steps)

    def _meet(self, condition: Condition, limit: float) -> Answer:
        contrasts, outputs = condition.contrasts, np.eye(self._head.outputs + 1)[:, :-1]
        cuts = outputs[contrasts["plus"]] - outputs[contrasts["minus"]], contrasts["level"]
        if condition.mode == ALL:
            return self._meet_rows(cuts, condition.noise, limit)
        safety = float(self._safety(cuts, condition.noise).max()) + LOG_ODDS_GAP
        search = (
            self._by_outer_tangents if condition.mode == SOFTMAX_UP else self._by_inner_tangents
        )
        found = search(condition, cuts, safety)
        # The bounds rest on the softmax being convex, which normalised sigmoids are not.
        return found if self._head.link == "softmax" else replace(found, bound=0.0)

    def _meet_rows(self, cuts: Cuts, noise: float, limit: float) -> Answer:
        """Aim past the goal by the model's rounding, unless landing just on it is cheaper."""
        row, safety = self._row, self._safety(cuts, noise)
        is_smooth = (
            row.norm and row.most >= len(row.features) and (row.features["kind"] <= SINGLE).all()
        )
        safe = self._solve(cuts, safety, limit) if is_smooth else None
        if safe is not None and safe.point is not None:
            return self._vetted(safe, cuts, safety)
        exact = self._solve(cuts, -1e-3 * safety, limit)
        if exact.point is None:
            return exact
        if (self._margins(cuts, exact.point) >= safety).all():
            return self._vetted(exact, cuts, safety)
        safe = safe or self._solve(cuts, safety, limit)
        if safe.point is not None and safe.cost <= exact.cost * (1 + SAME_COST):
            return self._vetted(
                replace(safe, bound=safe.cost if exact.is_proved else exact.bound), cuts, safety
            )
        for tied in (exact, self._solve(cuts, 0 * safety, limit)):
            if tied.point is not None and row.vet is None and self._confirm(tied.point):
                return replace(tied, bound=tied.cost if exact.is_proved else exact.bound)
        return self._vetted(replace(safe, bound=exact.bound), cuts, safety)

    def _by_outer_tangents(self, condition: Condition, cuts: Cuts, safety: float) -> Answer:
        """A softmax is high enough on a convex set, which its tangent planes close in on."""
        bound = 0.0
        for _ in range(TANGENT_ROUNDS * len(cuts[1])):
            found = self._solve(cuts, 2 * safety, math.inf)
            if found.point is None:  # Only the goal itself, without the safety, proves anything.
                return Answer(
                    None, math.inf, max(bound, self._solve(cuts, -safety, math.inf).bound)
                )
            bound = max(bound, found.bound)
            found = self._vetted(found, cuts, 2 * safety)
            if found.point is None:
                break
            margin, tangent = self._tangent(condition, found.point)
            if margin >= safety:
                return replace(found, bound=min(bound, found.cost))
            cuts = np.vstack([cuts[0], tangent[0]]), np.r_[cuts[1], tangent[1]]
        return Answer(None, math.inf, bound)

    def _by_inner_tangents(self, condition: Condition, cuts: Cuts, safety: float) -> Answer:
        """A softmax is low enough past any one tangent: follow them from each rival in turn."""
        rivals = [(cuts[0][[rival]], cuts[1][[rival]]) for rival in range(len(cuts[1]))]
        # Some rival must supply its share of the fall.
        share = math.log(len(rivals)) + safety
        bound = min(self._solve(rival, -share, math.inf).bound for rival in rivals)
        best = Answer(None, math.inf, bound)
        for tangent in [self._tangent(condition, self._start)[1], *rivals]:
            previous = math.inf
            for _ in range(TANGENT_ROUNDS):
                found = self._vetted(
                    self._solve(tangent, 2 * safety, math.inf), tangent, 2 * safety
                )
                if found.point is None:
                    break
                margin, tangent = self._tangent(condition, found.point)
                if margin >= safety:
                    best = min(best, found, key=_cost)
                    if abs(found.cost - previous) <= 1e-7 * found.cost:
                        break
                previous = found.cost
        return replace(best, bound=min(bound, best.cost))

    def _tangent(self, condition: Condition, point: np.ndarray) -> tuple[float, Cuts]:
        """The goal's margin in log-odds at `point`, and the condition that its tangent is zero."""
        rising, contrast = condition.mode == SOFTMAX_UP, condition.contrasts[0]
        target, sign = (contrast["plus"], 1) if rising else (contrast["minus"], -1)
        outputs = self._form.at(point[None])[0]
        squashed = self._head.link == "one_vs_rest"
        logits, slopes = (log_expit(outputs), expit(-outputs)) if squashed else (outputs, 1.0)
        others = np.where(np.arange(len(outputs)) == target, -np.inf, logits)
        margin = sign * (logits[target] - logsumexp(others)) - contrast["level"]
        gradient = sign * ((np.arange(len(outputs)) == target) - softmax(others)) * slopes
        return margin, (gradient[None], np.array([gradient @ outputs - margin]))

    def _margins(self, cuts: Cuts, point: np.ndarray) -> np.ndarray:
        return cuts[0] @ self._form.at(point[None])[0] - cuts[1]

    def _safety(self, cuts: Cuts, noise: float) -> np.ndarray:
        form = self._form
        sizes = np.abs(form.slopes) @ np.where(self._gaps, 0, np.abs(self._start)) + np.abs(
            form.base
        )
        return noise + self._eps * (np.abs(cuts[0]) @ sizes + np.abs(cuts[1]) + 1)

    def _with_cuts(self, cuts: Cuts, safety: np.ndarray | float) -> RowProblem:
        (weights, levels), form, row = cuts, self._form, self._row
        constant = form.base + form.at_gaps[:, self._gaps].sum(1)
        earlier = len(row.rows)
        return replace(
            row,
            rows=np.vstack([row.dense_rows(), -weights @ form.slopes * ~self._gaps]),
            row_bounds=np.concatenate([row.row_bounds, weights @ constant - levels - safety]),
            row_columns=np.arange(len(row.features)),
            tables={
                column: (codes, np.vstack([np.zeros((earlier, len(codes))), -weights @ amounts]))
                for column, (codes, amounts) in form.tables.items()
            },
        )

    def _solve(self, cuts: Cuts, safety: np.ndarray | float, limit: float) -> Answer:
        if self._steps and (self._steps >= 2 * self._most_steps or perf_counter() > self._deadline):
            return Answer(None, math.inf, 0.0)
        share = max(1, self._most_steps - self._steps // 2)
        answer = solve_program(self._with_cuts(cuts, safety), limit, share, self._deadline)
        self._steps += answer.steps
        return answer

    def _vetted(self, answer: Answer, cuts: Cuts, safety: np.ndarray | float) -> Answer:
        """Make an answer obey the constraints that the program knows nothing of."""
        row = self._row
        if row.vet is None or answer.point is None:
            return answer
        point = row.vet(answer.point, self._with_cuts(cuts, 2 * safety))
        return Answer(point, math.inf if point is None else row.cost(point), answer.bound)


def _cost(answer: Answer) -> float:
    return answer.cost
