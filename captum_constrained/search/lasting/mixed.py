"""Linear models and trees together: the forest search, with the linear goals as further rules."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...models.estimator.linear import LinearForm
from ...models.estimator.links import ALL, Condition, Link
from ...models.trees.ensemble import Ensemble
from ...problem.budget import Budget, clock
from ..forest.anytime import RowSearch
from ..forest.workspace import Workspace
from ..linear import LinearSearch
from ..program.batch import Confirm, SolveRow
from ..program.instance import Answer, RowProblem
from ..program.lowering import RowReader

# Most nodes here need a program solved, so the default budget is that of a linear model.
MIXED_STEPS = 2_000


@dataclass(frozen=True)
class MixedSolver:
    """A `MakeSolver` for a scorer of trees, whose outputs are followed by those of `form`.

    Attributes:
        start: The number of the first of those, in a condition.
    """

    form: LinearForm
    start: int

    def __call__(self, scorer: Any, reader: RowReader, _: RowProblem, confirm: Confirm) -> SolveRow:
        form, trees = self.form.with_blocks(reader.blocks), scorer.form.with_blocks(reader.blocks)
        link = Link("margin", len(form.base))

        def solve(place: int, row: RowProblem, ways: list[Condition], budget: Budget) -> Answer:
            answers, share = [Answer(None, math.inf, math.inf)], budget.share(1 / max(len(ways), 1))
            for way in ways:
                is_linear = way.contrasts["plus"] >= self.start
                linear = way.contrasts[is_linear]
                linear["plus"] -= self.start
                linear["minus"] -= self.start
                search = _AmongTrees(form, link, row, share, partial(confirm, place))
                search.hold_to(trees, Condition(way.contrasts[~is_linear], ALL, 0.0))
                answers.append(search.answer([Condition(linear, ALL, way.noise)]))
            best, bound = min(answers, key=lambda x: x.cost), min(x.bound for x in answers)
            return replace(best, bound=bound, steps=sum(each.steps for each in answers))

        return solve


class _AmongTrees(LinearSearch):
    """The linear search, with its care for rounding, on the points at which trees meet a goal."""

    def hold_to(self, trees: Ensemble, condition: Condition) -> None:
        self._trees, self._condition, self._is_smooth = trees, condition, False

    def _minimised(self, problem: RowProblem, cuts: Any, limit: float, steps: int) -> Answer:
        seconds = self._deadline - clock()
        budget = Budget(steps, seconds if math.isfinite(seconds) else None)
        workspace = Workspace(self._trees, problem)
        return RowSearch(workspace, problem, [self._condition], budget).answer()
