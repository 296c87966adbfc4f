"""The explainer of trees and tree ensembles."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from ..core.budget import Budget
from ..core.goal import Goal
from ..core.loop import Attempt, perturb_and_project
from ..exact.call import Call
from ..exact.compiled import brief_kernel
from ..exact.deployed import Deployed
from ..exact.explainer import TableAttribution
from ..exact.features import REAL
from ..exact.heads import Condition
from ..exact.pieces import Confirm, SolveRow, search_exactly
from ..exact.reading import RowReader
from ..exact.row import Answer, RowProblem
from ..tables.inputs import TableInputs
from ..tables.wrappers import unwrap
from .anytime import RowSearch
from .paper import TreeVotes
from .raw import RawForest
from .readers import read_trees
from .workspace import Workspace

PAPER_BATCH = 64


class ForestAttribution(TableAttribution):
    """Explains a tree ensemble by the smallest allowed change, and proves it smallest.

    The calls take `method`:

    - "exact", the default, is an anytime branch and bound. A step is about 1,000 visits to leaves,
      and `max_steps` is 30,000 by default. If they run out, the best change so far is returned
      with a true `lower_bound`.
    - "alternating" and "greedy" are Deutch and Frost's heuristics, with 30 iterations by default.

    Args:
        model: A fitted tree, forest or booster from scikit-learn, XGBoost or LightGBM, bare or as
            deployed: in a Pipeline, a search, a calibrator or a threshold classifier.
        data: Rows like those it was trained on. Each column's scale, range, integrality and
            categories are learned from them and respected.

    Example:
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[1, 0], [5, 0]], ["no", "yes"])
        >>> ForestAttribution(tree).explain([[2.0, 7.0]], target="yes")
        row 0: x[0] 2 -> 3.001; yes 0.00 -> 1.00, now yes (optimal)
    """

    METHODS: ClassVar[dict[str, int]] = {"exact": 30_000, "alternating": 30, "greedy": 30}

    def __init__(self, model: Any, data: Any = None) -> None:
        parts = unwrap(model)
        self._trees = trees = read_trees(parts.estimator)
        categories = trees.levels, trees.codes, trees.dtype_levels
        self._deployed = Deployed(model, parts, data, trees.head, trees.encode, *categories)
        self._known_cuts: dict[object, tuple[np.ndarray, np.ndarray]] = {}
        self._read_ahead(data)

    def _read(self, table: TableInputs) -> RawForest:
        return RawForest(self._trees, self._deployed, table, self._known_cuts)

    def _search(self, call: Call, reading: RawForest, goal: Goal, rows: Tensor) -> Attempt:
        if call.method == "exact":
            return search_exactly(call, goal, rows, partial(_solver, reading))
        allowed, distance, budget = call.problem.allowed, call.problem.distance, call.budget
        if allowed.fillable is not None:
            raise ValueError(f'method="{call.method}" cannot fill gaps. Leave out Fill, or method.')
        trees = reading.ensemble, reading.leaf_boxes, call.deployed.head

        def work(some: Tensor) -> Attempt:
            stepper = TreeVotes(*trees, together=call.method == "greedy")
            return perturb_and_project(
                stepper, allowed.take(some), goal.take(some), distance.take(some), budget
            )

        pieces = rows.split(PAPER_BATCH)
        return Attempt.joined(budget.map(work, pieces, [len(piece) for piece in pieces]))


def _solver(forest: RawForest, reader: RowReader, first: RowProblem, _: Confirm) -> SolveRow:
    ranks = forest.ranks.usable_in(first)
    workspace = Workspace(forest.with_blocks(reader.blocks, ranks is forest.ranks), first)

    def solve(_: int, row: RowProblem, conditions: list[Condition], budget: Budget) -> Answer:
        answer = RowSearch(workspace, ranks.restated(row), conditions, budget).answer()
        return _on_single_grid(forest, row, ranks.restored(answer))

    return solve


def _on_single_grid(forest: RawForest, row: RowProblem, answer: Answer) -> Answer:
    """Move changed values onto the float32 that the model will see, where that is allowed.

    The exact edge of a split lies midway between two float32 values, so writing it to a file and
    reading it back could tip it to the other side.
    """
    if answer.point is None or row.vet is not None:
        return answer
    point = _in_single(row.features, forest.in_single, answer.point)
    is_near = row.norm == 0 or row.cost(point) <= answer.cost * (1 + 1e-5)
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
