"""One row of a linear model: the goal becomes more inequalities in the mixed-integer program."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import itemgetter

import numpy as np
from scipy.special import expit, log_expit

from ..models.estimator.adapter import ReadableScorer
from ..models.estimator.linear import LinearForm
from ..models.estimator.links import ALL, CONTRAST, SOFTMAX_UP, Condition, Link
from ..problem.budget import Budget, clock
from ..problem.primitives import MISSING
from ..problem.tolerances import DOUBLE_EPS, LARGE, PROGRAM_GAP, SAME_COST, SCORE_SAFETY, SINGLE_EPS
from .curves.search import CurvedProgram, pinned
from .program.batch import Confirm, SolveRow
from .program.features import GRID, SINGLE
from .program.instance import Answer, RowProblem
from .program.lowering import RowReader
from .program.spatial import solve_derived

TANGENT_ROUNDS = 100
RIVALS_FOLLOWED = 5
LOG_ODDS_GAP = 1e-7
NEARER_SHARES = (0, 1 / 256, 1 / 32, 1 / 4)
FINE_GRID = 0.01  # Decimals are as good as smooth if leaving the threshold adds this share of cost.

# Conditions `weights @ outputs >= levels`, as (m, K) and (m,).
Cuts = tuple[np.ndarray, np.ndarray]


def linear_solver(
    scorer: ReadableScorer, reader: RowReader, _: RowProblem, confirm: Confirm
) -> SolveRow:
    form, link = scorer.form.with_blocks(reader.blocks), scorer.deployed.link

    def solve(place: int, row: RowProblem, conditions: list[Condition], budget: Budget) -> Answer:
        return LinearSearch(form, link, row, budget, partial(confirm, place)).answer(conditions)

    return solve


class LinearSearch:
    """Finds the cheapest point that meets any of a row's conditions.

    Args:
        confirm: Asks the user's model whether a point meets the goal, to settle exact ties.
    """

    def __init__(
        self,
        form: LinearForm,
        link: Link,
        row: RowProblem,
        budget: Budget,
        confirm: Callable[[np.ndarray], bool],
    ) -> None:
        self._form, self._link, self._row, self._confirm = form, link, row, confirm
        self._steps, self._most_steps = 0, budget.max_steps
        self._deadline = budget.deadline()
        features = row.features
        origin, kinds = features["origin"], features["kind"].tolist()
        self._start = np.where(np.isnan(origin), features["typical"], origin)
        self._is_smooth = row.norm > 0 and row.most >= len(kinds) and max(kinds) <= SINGLE
        self._is_smooth &= form.curves is None
        self._inequalities, self._columns = row.dense_inequalities(), np.arange(len(kinds))
        # A value that stays missing adds a constant in place of its slope's term.
        self._slopes, self._base, missing = form.slopes, form.base, origin == MISSING
        if np.count_nonzero(missing):
            self._slopes, self._base = (
                form.slopes * ~missing,
                form.base + form.when_missing[:, missing].sum(1),
            )
        is_single = features["is_single"]
        self._eps = 4 * SINGLE_EPS if np.count_nonzero(is_single) else SCORE_SAFETY
        self._errors = _errors(self._slopes, self._base, self._start, is_single)
        if form.curves:
            self._errors += self._eps * form.curves.size

    def answer(self, conditions: Sequence[Condition]) -> Answer:
        best, bound, floors = Answer(None, math.inf, math.inf), math.inf, [0.0] * len(conditions)
        if len(conditions) > 1 and all(len(each.contrasts) == 1 for each in conditions):
            cuts = self._cuts(
                np.frombuffer(b"".join(c.contrasts.data for c in conditions), CONTRAST)
            )
            floors = self._floors(cuts, -self._safety(cuts, conditions[0].noise)).tolist()
        for floor, condition in sorted(zip(floors, conditions, strict=True), key=itemgetter(0)):
            if floor >= best.cost:
                break
            found = self._meet(condition, best.cost)
            if self._link.outputs > 1 and self._is_lost_in_rounding(condition, found.point):
                found, floor = replace(found, bound=0.0), 0.0
            best, bound = min(best, found, key=_cost), min(bound, max(floor, found.bound))
        return Answer(best.point, best.cost, min(bound, best.cost), self._steps)

    def _is_lost_in_rounding(self, condition: Condition, point: np.ndarray | None) -> bool:
        """Whether classes that all but share a weight led so far that rounding tells them apart."""
        if point is None:
            return False
        drift = 8 * DOUBLE_EPS * (np.abs(self._slopes) @ np.abs(point - self._start)).max()
        gaps = self._margins(self._cuts(condition.contrasts), self._start)
        return bool(drift > SAME_COST * max(np.abs(gaps).max(), SCORE_SAFETY))

    def _cuts(self, contrasts: np.ndarray) -> Cuts:
        outputs = np.eye(self._link.outputs + 1, self._link.outputs)
        return outputs[contrasts["plus"]] - outputs[contrasts["minus"]], contrasts["level"]

    def _floors(self, cuts: Cuts, safety: np.ndarray | float) -> np.ndarray:
        """For each cut, a lower bound on the cost of meeting it, found by ignoring constraints."""
        features, norm = self._row.features, self._row.norm
        is_bent = self._form.curves or self._row.derived.formulas
        if norm == 0 or is_bent or np.isnan(features["origin"]).any():
            return np.zeros(len(cuts[1]))
        is_flat, weight = features["is_category"], features["weight"] * features["down"].clip(max=1)
        if not is_flat[list(self._form.tables)].all():  # An ordered category has no one rate.
            return np.zeros(len(cuts[1]))
        rates = np.linalg.norm(cuts[0] @ self._slopes / weight, math.inf if norm == 1 else 2, 1)
        shortfall = np.maximum(safety - self._margins(cuts, self._start), 0)
        by_numbers = shortfall / np.maximum(rates, 1e-100)
        return np.minimum(by_numbers, weight[is_flat].min(initial=1e100)) ** norm

    def _meet(self, condition: Condition, limit: float) -> Answer:
        cuts = self._cuts(condition.contrasts)
        if condition.mode == ALL:
            return self._meet_all(cuts, condition.noise, limit)
        safety = float(self._safety(cuts, condition.noise).max()) + LOG_ODDS_GAP
        search = (
            self._by_outer_tangents if condition.mode == SOFTMAX_UP else self._by_inner_tangents
        )
        found = search(condition, cuts, safety)
        if not found.is_proved and (condition.mode == SOFTMAX_UP or found.point is None):
            # The safety margin may have excluded a point that lies just on the threshold.
            loose = condition.loosened(3 * safety)
            tied = search(loose, self._cuts(loose.contrasts), safety)
            if tied.point is not None and tied.cost < found.cost and self._confirm(tied.point):
                found = tied
        # The bounds rest on the softmax being convex, which normalised sigmoids are not.
        return found if self._link.function == "softmax" else replace(found, bound=0.0)

    def _meet_all(self, cuts: Cuts, noise: float, limit: float) -> Answer:
        """Aim past the goal by the model's rounding, unless landing just on it is cheaper."""
        row, safety = self._row, self._safety(cuts, noise)
        is_direct = self._is_smooth and _is_slight(safety.max(), self._margins(cuts, self._start))
        safe = self._solve(cuts, safety, limit) if is_direct else None
        if safe is not None and safe.point is not None:
            return self._repaired(safe, cuts, safety)
        rounding = self._safety(cuts, noise, 1e-3)
        exact = self._solve(cuts, -rounding, limit)
        if exact.point is None:
            return exact
        if (self._margins(cuts, exact.point) >= safety).all():
            return self._repaired(exact, cuts, safety)
        safe = safe or self._solve(cuts, safety, limit)
        if safe.point is not None and safe.cost <= exact.cost * (1 + SAME_COST):
            return self._repaired(_bounded_by(exact, safe), cuts, safety)
        # A point exactly on the threshold can pass alone but fail in a batch, by rounding.
        is_fine = GRID in row.features["kind"] and safe.cost <= exact.cost * (1 + FINE_GRID)
        is_sliding = safe.point is not None and (is_fine or self._slides(exact.point, safe.point))
        margins = [rounding / 2] if is_sliding else [share * safety for share in NEARER_SHARES]
        nearer = (self._solve(cuts, margin, limit) for margin in margins)
        for tied in chain([] if is_sliding else [exact], nearer) if row.repair is None else ():
            if tied.point is not None and self._confirm(tied.point):
                return _bounded_by(exact, tied)
        return self._repaired(replace(safe, bound=exact.bound), cuts, safety)

    def _slides(self, point: np.ndarray, other: np.ndarray) -> bool:
        """Whether `other` only takes further the real numbers that `point` changes."""
        features = self._row.features
        is_moving = (features["kind"] <= SINGLE) & (point != features["origin"])
        return self._is_smooth or bool((is_moving | (point == other)).all())

    def _by_outer_tangents(self, condition: Condition, cuts: Cuts, safety: float) -> Answer:
        """Raise a softmax. The goal is a convex set, so add its tangent planes until it is met."""
        bound, rivals, nearest = 0.0, cuts, None
        at_start = self._tangent(condition, self._start)[0]
        is_slight = self._is_smooth and _is_slight(2 * safety, at_start)
        for _ in range(TANGENT_ROUNDS * len(cuts[1])):
            found = self._solve(cuts, 2 * safety, math.inf)
            if found.point is None:  # Only the goal without its safety margin gives a valid bound.
                bound = max(bound, self._solve(cuts, -safety, math.inf).bound)
                break
            bound = max(bound, found.bound) if is_slight else bound
            found = self._repaired(found, cuts, 2 * safety)
            if found.point is None:
                break
            nearest, (margin, tangent) = found.point, self._tangent(condition, found.point)
            if margin >= safety and is_slight:
                return replace(found, bound=min(bound, found.cost))
            if margin >= safety:
                return _bounded_by(self._solve(cuts, -safety, math.inf, spare=True), found)
            cuts = np.vstack([cuts[0], tangent[0]]), np.concatenate([cuts[1], tangent[1]])
        if nearest is None or bound == math.inf:
            return Answer(None, math.inf, bound)
        # Out of steps. Fixing each rival's present share meets the goal, if not at least cost.
        margins = self._margins(rivals, nearest)
        enough = rivals[0], rivals[1] + margins + np.logaddexp.reduce(-margins)
        if not is_slight:
            bound = max(bound, self._solve(cuts, -safety, math.inf, spare=True).bound)
        found = self._repaired(
            self._solve(enough, 2 * safety, math.inf, spare=True), enough, safety
        )
        return replace(found, bound=min(bound, found.cost))

    def _by_inner_tangents(self, condition: Condition, cuts: Cuts, safety: float) -> Answer:
        """Lower a softmax. Passing any tangent will do, so iterate from the nearest rivals."""
        # For the bound: at least one of m rivals must supply 1/m of the odds against the target.
        share, bound = math.log(len(cuts[1])) + safety, math.inf
        rivals = [(cuts[0][[rival]], cuts[1][[rival]]) for rival in range(len(cuts[1]))]
        floors = self._floors(cuts, -share)
        for rival in floors.argsort(kind="stable"):
            if floors[rival] < bound:
                bound = min(bound, self._solve(rivals[rival], -share, bound).bound)
        best = Answer(None, math.inf, bound)
        if bound == math.inf:
            return best
        starts = [(self._solve(rival, 2 * safety, math.inf), rival) for rival in rivals]
        starts.sort(key=lambda start: start[0].cost)
        own = self._tangent(condition, self._start)[1]
        for found, tangent in [
            (self._solve(own, 2 * safety, math.inf), own),
            *starts[:RIVALS_FOLLOWED],
        ]:
            previous = math.inf
            for _ in range(TANGENT_ROUNDS):
                found = self._repaired(found, tangent, 2 * safety)
                if found.point is None:
                    break
                margin, tangent = self._tangent(condition, found.point)
                if margin >= safety:
                    best = min(best, found, key=_cost)
                    if abs(found.cost - previous) <= PROGRAM_GAP * found.cost:
                        break
                previous, found = found.cost, self._solve(tangent, 2 * safety, math.inf)
        return replace(best, bound=min(bound, best.cost))

    def _tangent(self, condition: Condition, point: np.ndarray) -> tuple[float, Cuts]:
        """The goal's margin in log-odds at `point`, and the condition that its tangent is zero."""
        rising, contrast = condition.mode == SOFTMAX_UP, condition.contrasts[0]
        target, sign = (contrast["plus"], 1) if rising else (contrast["minus"], -1)
        outputs = self._outputs(point)
        squashed = self._link.function == "one_vs_rest"
        logits, slopes = (log_expit(outputs), expit(-outputs)) if squashed else (outputs, 1.0)
        others = logits.copy()
        others[target] = -math.inf
        total = np.logaddexp.reduce(others)
        margin, gradient = (
            sign * (logits[target] - total) - contrast["level"],
            -np.exp(others - total),
        )
        gradient[target] = 1
        gradient *= sign * slopes
        return margin, (gradient[None], np.array([gradient @ outputs - margin]))

    def _margins(self, cuts: Cuts, point: np.ndarray) -> np.ndarray:
        return cuts[0] @ self._outputs(point) - cuts[1]

    def _outputs(self, point: np.ndarray) -> np.ndarray:
        if self._form.tables or self._form.curves:
            return self._form.outputs(point[None])[0]
        return self._base + self._slopes @ point

    def _safety(self, cuts: Cuts, noise: float, share: float = 1.0) -> np.ndarray:
        """How far the model's rounding, and a `share` of the solver's, can move each margin."""
        rounding, solving = self._errors @ np.abs(cuts[0]).T
        level = self._eps * (np.abs(cuts[1]) + 1)
        return noise + rounding + share * (solving + level)

    def _with_cuts(self, cuts: Cuts, safety: np.ndarray | float) -> RowProblem:
        (weights, levels), row = cuts, self._row
        padded = np.concatenate([np.zeros((len(row.inequalities), weights.shape[1])), -weights])
        return RowProblem(
            *(row.features, row.choices, row.norm, row.most),
            np.concatenate([self._inequalities, -weights @ self._slopes]),
            np.concatenate([row.inequality_bounds, weights @ self._base - levels - safety]),
            *(self._columns, row.centers, row.radii, row.repair),
            {at: (codes, padded @ amounts) for at, (codes, amounts) in self._form.tables.items()},
            row.solver,
            row.derived,
            row.expected,
        )

    def _signs(self, cuts: Cuts) -> np.ndarray:
        """How a model's only output enters each inequality of `_with_cuts`."""
        return np.r_[np.zeros(len(self._inequalities)), -cuts[0][:, 0]]

    def _solve(
        self, cuts: Cuts, safety: np.ndarray | float, limit: float, spare: bool = False
    ) -> Answer:
        """With `spare`, a few steps are allowed even after the budget has been spent."""
        is_spent = self._steps >= 2 * self._most_steps or clock() > self._deadline
        if self._steps and is_spent and not spare:
            return Answer(None, math.inf, 0.0)
        share = max(1, self._most_steps - self._steps // 2, spare * self._most_steps // 20)
        answer = self._minimised(self._with_cuts(cuts, safety), cuts, limit, share)
        self._steps += answer.steps
        return answer

    def _minimised(self, problem: RowProblem, cuts: Cuts, limit: float, steps: int) -> Answer:
        if curves := self._form.curves:
            program = CurvedProgram(problem, curves, self._signs(cuts), steps, self._deadline)
            return program.solve(limit)
        return solve_derived(problem, limit, steps, self._deadline)

    def _repaired(self, answer: Answer, cuts: Cuts, safety: np.ndarray | float) -> Answer:
        """Make an answer obey the constraints that the program cannot express."""
        row = self._row
        if row.repair is None or answer.point is None:
            return answer
        problem = self._with_cuts(cuts, 2 * safety)
        if self._form.curves:
            problem = pinned(problem, self._form.curves, self._signs(cuts), answer.point)
        point = row.repair(answer.point, problem)
        return Answer(point, math.inf if point is None else row.cost(point), answer.bound)


def _errors(
    slopes: np.ndarray, base: np.ndarray, start: np.ndarray, is_single: np.ndarray
) -> np.ndarray:
    """(2, K) bounds on the model's rounding and on the solver's error, in outputs near `start`."""
    rates, values, offset = np.abs(slopes), np.abs(start), np.abs(base)
    rounding = 8 * DOUBLE_EPS * (rates @ values + offset)
    if np.count_nonzero(is_single):  # Small integers beside float32 are computed in it too.
        wide = ~is_single & (values > LARGE)
        rounding += (
            4 * SINGLE_EPS * (rates @ (values * ~wide) + abs(base + slopes @ (start * wide)))
        )
    sizes = rates @ np.minimum(values, LARGE) + np.minimum(offset, LARGE)
    return np.array([rounding, SCORE_SAFETY * (sizes + np.abs(base + slopes @ start))])


def _is_slight(safety: float, margins: np.ndarray | float) -> bool:
    """Whether aiming `safety` past the goal adds almost no cost, given these margins."""
    return bool(safety <= -SAME_COST * np.min(margins))


def _bounded_by(exact: Answer, found: Answer) -> Answer:
    """`found`, which shares the proof of `exact` only if it costs almost the same."""
    is_proved = exact.is_proved and found.cost <= exact.cost * (1 + SAME_COST)
    return replace(found, bound=found.cost if is_proved else exact.bound)


def _cost(answer: Answer) -> float:
    return answer.cost
