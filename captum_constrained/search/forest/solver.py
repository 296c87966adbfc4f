"""The forest search as a solver of one row after another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...compiled import brief_kernel
from ...models.estimator.adapter import ReadableScorer
from ...models.estimator.links import Condition
from ...models.trees.raw import RawForest
from ...problem.budget import Budget
from ...problem.tolerances import SINGLE_COST
from ..program.batch import Confirm, SolveRow
from ..program.features import REAL
from ..program.instance import Answer, RowProblem
from ..program.lowering import RowReader
from .anytime import RowSearch
from .ranked import restated, restored, usable_in
from .workspace import Workspace


def forest_solver(
    scorer: ReadableScorer, reader: RowReader, first: RowProblem, _: Confirm
) -> SolveRow:
    forest: RawForest = scorer.form
    ranks = usable_in(forest.ranks, first, reader.is_category)
    workspace = Workspace(forest.with_blocks(reader.blocks, ranks is forest.ranks), first)

    def solve(_: int, row: RowProblem, conditions: list[Condition], budget: Budget) -> Answer:
        answer = RowSearch(workspace, restated(ranks, row), conditions, budget).answer()
        return _on_single_grid(forest, row, restored(ranks, answer))

    return solve


def _on_single_grid(forest: RawForest, row: RowProblem, answer: Answer) -> Answer:
    """Move changed values onto the float32 that the model will see, where that is allowed.

    The exact edge of a split lies midway between two float32 values, so writing it to a file and
    reading it back could tip it to the other side.
    """
    if answer.point is None or row.repair is not None:
        return answer
    wanted = forest.in_single.copy()
    wanted[row.derived.columns] = False
    point = _in_single(row.features, wanted, answer.point)
    is_near = row.norm == 0 or row.cost(point) <= answer.cost * (1 + SINGLE_COST)
    is_better = is_near and row.obeys(point)
    return replace(answer, point=point) if is_better else answer


@brief_kernel
def _in_single(features: np.ndarray, wanted: np.ndarray, point: np.ndarray) -> np.ndarray:
    rounded = point.copy()
    for column, feature in enumerate(features):
        single = np.float32(min(max(point[column], -3e38), 3e38))
        is_free = wanted[column] and feature.kind == REAL and point[column] != feature.origin
        if is_free and feature.low <= single <= feature.high:
            rounded[column] = single
    return rounded
