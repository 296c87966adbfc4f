"""The explainer of linear models."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from ..core.budget import Budget
from ..core.goal import Goal
from ..core.loop import Attempt
from ..exact.call import Call
from ..exact.deployed import Deployed, as_numbers
from ..exact.explainer import TableAttribution
from ..exact.heads import Condition, linear_head
from ..exact.pieces import Confirm, SolveRow, search_exactly
from ..exact.reading import RowReader
from ..exact.row import Answer, RowProblem
from ..tables.inputs import TableInputs
from ..tables.wrappers import unwrap
from .form import LinearForm
from .search import LinearSearch


class LinearAttribution(TableAttribution):
    """Explains a linear model by the smallest allowed change, in closed form or by one program.

    Thresholds are on `predict_proba` if the model has it, else on `decision_function`, and on the
    prediction for a regressor. Whole numbers, categories and limits are handled by branch and
    bound, in which `max_steps` (2,000 by default) counts nodes.

    Args:
        model: A fitted scikit-learn linear classifier or regressor, bare or as deployed: in a
            Pipeline, a search, a calibrator or a threshold classifier.
        data: Rows like those it was trained on. Each column's scale, range, integrality and
            categories are learned from them and respected.

    Example:
        >>> from sklearn.linear_model import LinearRegression
        >>> line = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, 3, 4])
        >>> LinearAttribution(line).explain([[0.0, 0.0]], at_least=25).distance.round(6)
        array([5.])
    """

    METHODS: ClassVar[dict[str, int]] = {"exact": 2_000}
    ALTERNATIVES_NORM: ClassVar[int] = 1  # The smallest change in the 2-norm uses every column.

    def __init__(self, model: Any, data: Any = None) -> None:
        parts = unwrap(model)
        estimator = parts.estimator
        if not hasattr(estimator, "coef_"):
            raise TypeError(
                f"LinearAttribution cannot read a {type(estimator).__name__}, which has no coef_. "
                "For trees use ForestAttribution."
            )
        self._weights = np.atleast_2d(as_numbers(estimator.coef_)).copy()
        self._intercept = np.broadcast_to(np.array(estimator.intercept_, float), len(self._weights))
        self._deployed = Deployed(model, parts, data, linear_head(estimator, len(self._weights)))
        self._read_ahead(data)

    def _read(self, table: TableInputs) -> LinearForm:
        return LinearForm.read(self._weights, self._intercept, self._deployed, table)

    def _search(self, call: Call, reading: LinearForm, goal: Goal, rows: Tensor) -> Attempt:
        return search_exactly(call, goal, rows, partial(_solver, call, reading))


def _solver(
    call: Call, form: LinearForm, reader: RowReader, _: RowProblem, confirm: Confirm
) -> SolveRow:
    form, head = form.with_blocks(reader.blocks), call.deployed.head

    def solve(place: int, row: RowProblem, conditions: list[Condition], budget: Budget) -> Answer:
        return LinearSearch(form, head, row, budget, partial(confirm, place)).answer(conditions)

    return solve
