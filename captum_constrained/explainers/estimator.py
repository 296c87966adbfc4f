"""The calls that the explainers of scikit-learn models share."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from .. import driver
from ..errors import one_of
from ..inputs.table.defaults import pose_table
from ..inputs.table.inputs import TableInputs
from ..models.estimator.adapter import ReadableModel
from ..problem.budget import Budget
from ..problem.goal import Request
from ..projectors.base import Constraints
from ..result.explanation import Explanation
from ..search.protocol import Search
from .alternatives import alternatives
from .following import FollowsModel
from .signatures import with_arguments_of


class Method(NamedTuple):
    """What a value of `method` stands for."""

    search: Search
    default_steps: int


class EstimatorAttribution(FollowsModel[ReadableModel]):
    """An explainer of a model of tables. Subclasses say how to read the model and search it."""

    METHODS: ClassVar[dict[str, Method]]  # The first is the default.
    ALTERNATIVES_NORM: ClassVar[int] = 2

    def __init__(self, model: Any, data: Any = None) -> None:
        self.model, self._data = model, data
        self._current()

    def _sources(self) -> tuple[Any, ...]:
        return self.model, self._data

    def _call(
        self,
        inputs: Any,
        target: Any = None,
        *,
        abs: bool = True,
        at_least: Any = None,
        at_most: Any = None,
        constraints: Constraints = None,
        norm: int = 2,
        scale: Any = None,
        feature_mask: Any = None,
        baselines: Any = None,
        method: str | None = None,
        max_steps: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        show_progress: bool = False,
    ) -> driver.Call:
        method = method or next(iter(self.METHODS))
        one_of("method", method, self.METHODS)
        (search, steps), model = self.METHODS[method], self._current()
        budget = Budget.parse(max_steps, time_limit, n_jobs, show_progress, default=steps)
        deployed = model.deployed
        table, probability = TableInputs(inputs, deployed.schema), deployed.is_probability
        if deployed.classes is None and at_least is None and at_most is None:
            raise ValueError(f"{deployed.name} predicts a number. Give at_least or at_most.")
        request = replace(
            Request.parse(at_least, at_most, table.layout, probability=probability),
            target=deployed.parse_target(target, table.layout),
            wants_target=target is not None,
            attributes_both_ways=probability,
        )
        problem = pose_table(
            table,
            constraints=constraints,
            norm=norm,
            scale=scale,
            feature_mask=feature_mask,
            baselines=baselines,
        )
        problem = replace(problem, doubt=model.doubt)
        return driver.Call(problem, model, request, search, budget, signed=not abs)

    @with_arguments_of(_call)
    def explain(self, *arguments: Any, **options: Any) -> Explanation:
        """Find the smallest allowed change to each row.

        Args:
            inputs: A DataFrame, whose columns are matched by name, or an (N, features) array.
            target: A label from `classes_`, or one per row. With no threshold it is the class
                wanted. None is each row's predicted class, which the change then has to leave.
            abs: If False, attributions keep the sign of the direction that raises confidence.

        Keyword Args:
            at_least: The confidence, or a regressor's prediction, to rise to. A number, or one
                per row.
            at_most: The one to fall to. With neither, the goal is a decision; see `target`.
            constraints: A projector or a list of them.
            norm: 2 or 1 for that norm of change / scale; 0 to count changed columns.
            scale: Each column's unit, as an array or a dict. By default its spread in `data`, or 1.
            feature_mask: Group ids, one for each column.
            baselines: Values may only move toward them; with `Removal`, they replace whole groups.
            method: See the class.
            max_steps: The work allowed for each row; see the class.
            time_limit: Seconds for each row.
            n_jobs: Workers to share rows among; -1 for one on each core.
            show_progress: Whether to show a progress bar.
        """
        return driver.explain(self._call(*arguments, **options))

    @with_arguments_of(_call)
    def attribute(self, *arguments: Any, **options: Any) -> Tensor:
        """The size of the change at each column, as an (N, columns) tensor.

        It takes the arguments of `explain`. Without `at_least` or `at_most`, a probability m is
        both raised to (m + 5) / 6 and lowered to m / 6, and the two attributions are averaged.
        The default `max_steps` is at most 3,000.
        """
        return driver.attribute(self._call(*arguments, **options))

    def alternatives(
        self,
        row: Any,
        n: int = 3,
        *,
        at_least: Any = None,
        at_most: Any = None,
        constraints: Constraints = None,
        **options: Any,
    ) -> Explanation:
        """Up to `n` changes to one row, cheapest first, none of whose columns include another's.

        It takes the arguments of `explain`. The result has a row for each change; if there is no
        change, it has one row that says why.
        """
        options.setdefault("norm", self.ALTERNATIVES_NORM)
        options.update(at_least=at_least, at_most=at_most, constraints=constraints)
        table = TableInputs(row, self._current().deployed.schema)
        return alternatives(self.explain, table.repeated, n, options)
