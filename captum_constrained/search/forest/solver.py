"""The forest search as a solver of one row after another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ...compiled import brief_kernel
from ...inputs.flat import FlatProblem
from ...models.estimator.adapter import ReadableScorer
from ...models.estimator.links import Condition
from ...models.trees.raw import RawForest
from ...problem.attempt import Attempt
from ...problem.budget import Budget
from ...problem.tolerances import SINGLE_COST
from ..program.batch import Confirm, ExactSearch, SolveRow
from ..program.features import REAL, cost_of
from ..program.instance import Answer, RowProblem
from ..program.lowering import RowReader
from ..protocol import Assignment
from .anytime import RowSearch
from .brief import brief_answer
from .climber import Climber, can_climb
from .ranked import restated, restored, usable_in
from .workspace import Workspace


class ForestSearch(ExactSearch):
    """`attribute` shows no proofs, so by default it relies on local search wherever that runs."""

    def run(self, assignment: Assignment[FlatProblem, ReadableScorer]) -> Attempt:
        if not (assignment.attributing and assignment.budget.is_default):
            return super().run(assignment)
        allowed = assignment.problem.allowed
        has_cases = allowed.either or allowed.fillable is not None or allowed.remainder is not None
        answer = partial(brief_answer, may_fall_short=not (has_cases or allowed.convex))
        brief = replace(self, make_solver=partial(forest_solver, answer_row=answer))
        return ExactSearch.run(brief, assignment)


def _full_answer(*arguments: Any) -> Answer:
    return RowSearch(*arguments).answer()


def forest_solver(
    scorer: ReadableScorer,
    reader: RowReader,
    first: RowProblem,
    _: Confirm,
    answer_row: Callable[..., Answer] = _full_answer,
) -> SolveRow:
    """`answer_row` takes the arguments of `RowSearch`."""
    forest: RawForest = scorer.form
    ranks = usable_in(forest.ranks, first, reader.is_category)
    workspace = Workspace(forest.with_blocks(reader.blocks, ranks is forest.ranks), first)
    climber = cache(partial(Climber, workspace))

    def solve(_: int, row: RowProblem, conditions: list[Condition], budget: Budget) -> Answer:
        own = climber if can_climb(row) else None
        answer = answer_row(workspace, restated(ranks, row), conditions, budget, own)
        return _on_single_grid(forest, row, restored(ranks, answer))

    return solve


def _on_single_grid(forest: RawForest, row: RowProblem, answer: Answer) -> Answer:
    """Move changed values onto the float32 that the model will see, where that is allowed.

    The exact edge of a split lies midway between two float32 values, so writing it to a file and
    reading it back could tip it to the other side.
    """
    if answer.point is None or row.repair is not None:
        return answer
    wanted, point = forest.in_single, answer.point.copy()
    if row.derived.formulas:
        wanted = wanted.copy()
        wanted[row.derived.columns] = False
    added = _round_to_single(row.features, wanted, point, row.norm)
    is_better = added <= answer.cost * SINGLE_COST and row.obeys(point)
    return replace(answer, point=point) if is_better else answer


@brief_kernel
def _round_to_single(
    features: np.ndarray, wanted: np.ndarray, point: np.ndarray, norm: int
) -> float:
    """Returns what that adds to the cost."""
    added = 0.0
    for column in range(len(features)):
        feature = features[column]
        single = np.float64(np.float32(min(max(point[column], -3e38), 3e38)))
        is_free = wanted[column] and feature.kind == REAL and point[column] != feature.origin
        if is_free and feature.low <= single <= feature.high:
            added += cost_of(feature, single, norm) - cost_of(feature, point[column], norm)
            point[column] = single
    return added
