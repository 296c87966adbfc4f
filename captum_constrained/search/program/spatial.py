"""The cheapest point under formulas: branch and bound on the sources' ranges and the results.

A linear formula, a band of one, or a bound on a ratio is enclosed exactly, so one program settles
it. Other formulas need smaller boxes, until the points that are sure to be true cost hardly more
than those that may be.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...compiled import brief_kernel
from ...problem.budget import clock
from ...problem.primitives import MISSING
from ...problem.tolerances import DERIVED_MARGIN, GRID_GAP, PROGRAM_SLACK, SAME_DISTANCE
from .branching import solve_program
from .enclosure import Enclosure, Span
from .features import REAL, at_least, at_most, open_ranges, reach
from .instance import Answer, RowProblem, copied
from .intervals import follow, is_legal, raw_range
from .nodes import excesses

NODE_STEPS = 2  # Enclosing the formulas counts as this many steps.


class _Node(NamedTuple):
    """`spans` has an entry, by its place, for each formula that may move."""

    features: np.ndarray
    spans: dict[int, Span]


def solve_derived(row: RowProblem, limit: float, max_steps: int, deadline: float) -> Answer:
    """As `solve_program`, for a problem that may have derived features."""
    if not row.derived.formulas or not row.derived.records["is_active"].any():
        return solve_program(row, limit, max_steps, deadline)
    root = copied(row.features)
    if not open_ranges(root, row.choices, row.norm):
        return Answer(None, math.inf, math.inf)
    return _Search(replace(row, features=root), limit, max_steps, deadline).run()


class _Search:
    """Best first, since only small boxes near the answer give points that are sure to be true."""

    def __init__(self, row: RowProblem, limit: float, max_steps: int, deadline: float) -> None:
        self._row, self._limit, self._max_steps, self._deadline = row, limit, max_steps, deadline
        self._best, self._cutoff, self._steps = Answer(None, math.inf, 0.0), limit, 0
        self._undecided, self._formulas = math.inf, row.derived.formulas

    def run(self) -> Answer:
        order = itertools.count()
        queue = [(0.0, next(order), node) for node in self._roots()]
        while queue and queue[0][0] < self._cutoff and (self._steps == 0 or self._has_budget()):
            inherited, _, node = heapq.heappop(queue)
            bound, parts = self._visit(node, inherited)
            for part in parts:
                heapq.heappush(queue, (bound, -next(order), part))
        bound = min(self._undecided, queue[0][0] if queue else math.inf)
        bound = bound if bound < self._cutoff else min(self._best.cost, self._limit)
        return replace(self._best, bound=bound, steps=self._steps)

    def _has_budget(self) -> bool:
        return self._steps < self._max_steps and clock() < self._deadline

    def _roots(self) -> Iterator[_Node]:
        """The whole box; and the cases in which a column keeps a value that no formula gives."""
        features, derived = self._row.features, self._row.derived
        active = np.flatnonzero(derived.records["is_active"]).tolist()
        spans = {place: self._span(place) for place in active}
        fresh, computed = derived.records.copy(), features["origin"].copy()
        fresh["stays"] = False
        follow(fresh, derived.program, features, np.nan_to_num(computed, copy=False))
        odd = [
            place
            for place in active
            if derived.records["stays"][place] and not self._is_computed(place, computed)
        ]
        for held in itertools.chain(*(itertools.combinations(odd, n) for n in range(len(odd) + 1))):
            part = copied(features)
            for place in held:
                for at in (self._formulas[place].column, *self._formulas[place].sources):
                    own = part["origin"][at]
                    part["low"][at], part["high"][at] = (
                        max(part["low"][at], own),
                        min(part["high"][at], own),
                    )
            yield _Node(part, {place: span for place, span in spans.items() if place not in held})

    def _is_computed(self, place: int, computed: np.ndarray) -> bool:
        derived, origin = self._row.derived, np.nan_to_num(self._row.features["origin"])
        low, high = raw_range(derived.records[place], derived.program, origin, origin)
        at = self._formulas[place].column
        return bool(low <= high and computed[at] == origin[at])

    def _span(self, place: int) -> Span:
        formula = self._formulas[place]
        feature = self._row.features[formula.column]
        if formula.starts:
            return 0, len(formula.starts) - 1
        return float(feature["low"]), float(feature["high"])

    def _visit(self, node: _Node, inherited: float) -> tuple[float, list[_Node]]:
        """A bound on the node, and the parts of it that are still to be searched."""
        row, features = self._row, node.features
        self._steps += NODE_STEPS
        if not open_ranges(features, row.choices, row.norm):
            return math.inf, []
        _narrow_to_cost(features, row.choices, self._cutoff, row.norm)
        enclosure = Enclosure(row, features, node.spans)
        outer = self._solve(None if enclosure.is_empty else enclosure.problem())
        bound = max(inherited, outer.bound)
        is_true = outer.point is not None and self._offer(outer.point)
        if outer.point is not None and (not is_true or self._is_on_edge(enclosure, outer.point)):
            inner = self._solve(enclosure.problem(near=outer.point), spare=True)
            if inner.point is not None:
                self._offer(inner.point, is_safer=True)
        if bound >= self._cutoff:
            return bound, []
        parts = [] if outer.point is None or is_true else self._split(enclosure, outer.point)
        if not parts:
            self._undecided = min(self._undecided, bound)
        return bound, parts

    def _solve(self, problem: RowProblem | None, spare: bool = False) -> Answer:
        if problem is None:
            return Answer(None, math.inf, math.inf)
        limit = min(self._limit, self._best.cost * (1 + SAME_DISTANCE)) if spare else self._cutoff
        share = max(1, (self._max_steps - self._steps) // 2)
        answer = solve_program(problem, limit, share, self._deadline)
        self._steps += answer.steps
        return answer

    def _offer(self, point: np.ndarray, is_safer: bool = False) -> bool:
        """Work out a point's derived features. If it then meets every rule, it may be the best."""
        row = self._row
        if not follow(row.derived.records, row.derived.program, row.features, point):
            return False
        if not is_legal(row.features, row.choices, point) or self._broken(point).any():
            return False
        cost = row.cost(point)
        if cost < min(self._limit, self._best.cost * (1 + SAME_DISTANCE * is_safer)):
            self._best = Answer(point, cost, 0.0)
            self._cutoff = cost * (1 - GRID_GAP * max(row.norm, 1) / 2)
        return True

    def _broken(self, point: np.ndarray) -> np.ndarray:
        row = self._row
        bounds = row.inequality_bounds.copy()
        for at, (codes, amounts) in row.tables.items():
            bounds -= amounts[:, np.searchsorted(codes, point[at]).clip(max=len(codes) - 1)]
        return excesses(row.dense_inequalities(), bounds, row.features, point, PROGRAM_SLACK) > 0

    def _is_on_edge(self, enclosure: Enclosure, point: np.ndarray) -> bool:
        """Whether real numbers have put a result where another order of operations could tip it."""
        is_real = (self._row.features["kind"] == REAL) & (point != self._row.features["origin"])
        for side in (side for part in enclosure.parts.values() for side in part.sides):
            terms = [slope * point[column] for column, slope in side.slopes.items()]
            is_near = sum(terms) + side.constant > -DERIVED_MARGIN * sum(map(abs, terms))
            if is_near and is_real[list(side.slopes)].any():
                return True
        return False

    def _split(self, enclosure: Enclosure, point: np.ndarray) -> list[_Node]:
        """Split where the enclosure is most to blame for a point that is not true."""
        node = _Node(enclosure.features, {at: part.span for at, part in enclosure.parts.items()})
        faults, broken = [], self._broken(point)
        for place, part in enclosure.parts.items():
            formula = self._formulas[place]
            value = point[formula.column]
            with np.errstate(invalid="ignore"):
                effects = self._row.effects(formula.column, part.levels)[broken]
                spread = np.nan_to_num(np.ptp(effects, axis=1), nan=0).max(initial=0)
            rate = (
                spread / np.ptp(part.levels) if 0 < np.ptp(part.levels) < math.inf else spread > 0
            )
            is_outside = not part.levels.min() <= value <= part.levels.max()
            is_barred = not is_legal(
                node.features[[formula.column]], self._row.choices, point[[formula.column]]
            )
            curved = any(side.error for side in part.sides)
            if is_outside:
                faults.append((math.inf, place, "curve" if curved else "tie"))
            elif is_barred:
                faults.append((math.inf, place, "step"))
            elif rate:
                faults += [
                    (rate * part.curved, place, "curve"),
                    (rate * part.stepped, place, "step"),
                ]
        _, place, kind = max(faults, default=(0, -1, "tie"))
        if kind == "step" and (parts := self._around_result(node, place, point)):
            return parts
        sources = self._roots_of(range(len(self._formulas)) if place < 0 else [place])
        return self._split_source(node, sources, point, is_tie=kind == "tie")

    def _roots_of(self, places: list[int] | range) -> list[int]:
        """The features that are not derived, and that some formulas depend on."""
        wanted = {self._formulas[place].column for place in places}
        for formula in reversed(self._formulas):
            wanted |= set(formula.sources if formula.column in wanted else ())
        return sorted(wanted - {formula.column for formula in self._formulas})

    def _around_result(self, node: _Node, place: int, point: np.ndarray) -> list[_Node]:
        """The point's own band or rounded value, those below it and those above."""
        formula, derived, (low, high) = self._formulas[place], self._row.derived, node.spans[place]
        if formula.starts:
            raw = raw_range(derived.records[place], derived.program, point, point)[0]
            own = min(max(np.searchsorted(formula.starts, raw, "right") - 1, low), high)
            spans = [(low, own - 1), (own, own), (own + 1, high)]
        else:
            own = float(point[formula.column])
            below, above = _next_to(node.features[[formula.column]], self._row.choices, own)
            spans = [(low, below), (own, own), (above, high)]
        spans = [span for span in spans if span[0] <= span[1] and low < high]
        return [_Node(copied(node.features), {**node.spans, place: span}) for span in spans]

    def _split_source(
        self, node: _Node, sources: list[int], point: np.ndarray, is_tie: bool
    ) -> list[_Node]:
        """Halve the widest source. For a tie, set the point's own value apart instead."""
        features = node.features[sources]
        is_wide = (features["low"] < features["high"]) & (features["origin"] != MISSING)
        if not is_wide.any():
            return []
        spread = np.minimum(features["high"] - features["low"], -MISSING)
        at = sources[int(np.argmax(spread * features["weight"] * is_wide))]
        low, high, own = node.features["low"][at], node.features["high"][at], point[at]
        if is_tie:
            ends = [math.nextafter(own, -math.inf), own]
        elif high - low < -MISSING / 4:
            ends = [min((low + high) / 2, math.nextafter(high, low))]
        else:
            stride = abs(own) + 1 / node.features["weight"][at]
            ends = [own - stride, own + stride]
        ends = [end for end in ends if low <= end < high]
        parts = []
        for start, stop in zip([low, *np.nextafter(ends, math.inf)], [*ends, high], strict=True):
            parts.append(_Node(copied(node.features), node.spans))
            parts[-1].features["low"][at], parts[-1].features["high"][at] = start, stop
        return parts if ends else []


@brief_kernel
def _narrow_to_cost(features: np.ndarray, choices: np.ndarray, cost: float, norm: int) -> None:
    spent = 0.0
    for feature in features:
        spent += feature.cost
    for feature in features:
        low, high = reach(feature, max(cost - spent, 0.0) + feature.cost, norm)
        feature.low, feature.high = at_least(feature, low, choices), at_most(feature, high, choices)


@brief_kernel
def _next_to(features: np.ndarray, choices: np.ndarray, value: float) -> tuple[float, float]:
    """The first feature's legal values just below `value` and just above it."""
    below = at_most(features[0], np.nextafter(value, -math.inf), choices)
    return below, at_least(features[0], np.nextafter(value, math.inf), choices)
