"""The calls that the explainers of scikit-learn models share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, TypeVar

from torch import Tensor

from .. import driver
from ..errors import UnreadableError, one_of
from ..inputs.table.defaults import pose_table
from ..inputs.table.inputs import TableInputs
from ..models.estimator.adapter import ReadableModel
from ..models.estimator.opaque import OpaqueModel
from ..problem.budget import Budget
from ..projectors.base import Constraints
from ..projectors.costs import stated_costs
from ..result.explanation import Explanation
from ..search.protocol import Search
from .alternatives import alternatives
from .following import FollowsModel, Perishable, Shelf
from .lasting import Lasting
from .signatures import with_arguments_of, with_options_of
from .why_not import with_blockers

Reading = TypeVar("Reading", bound=Perishable)


class Method(NamedTuple):
    """What a value of `method` stands for."""

    name: str
    search: Search
    default_steps: int
    alternatives_norm: int = (
        2  # For a smooth model, the 2-norm's smallest change uses every column.
    )


class Route(NamedTuple):
    """How a call is answered.

    Attributes:
        reading: All that the explainer has read of the model, which a new fit replaces.
        fallback: The route to take, given the reason, if the model cannot be read after all.
    """

    reading: Perishable
    model: ReadableModel | OpaqueModel
    method: Method
    why_not_exact: str = ""
    fallback: Callable[[str], Route] | None = None


class EstimatorAttribution(FollowsModel[Reading]):
    """An explainer of a model of tables. Subclasses say how to read the model and search it."""

    def __init__(self, model: Any, data: Any = None) -> None:
        self.model, self._data, self._shelf = model, data, Shelf()
        self._current()

    def _sources(self) -> tuple[Any, ...]:
        return self.model, self._data

    @abstractmethod
    def _route(self, method: str | None) -> Route:
        """The route for a call's `method`."""

    def _call(
        self,
        inputs: Any,
        target: Any = None,
        *,
        abs: bool = True,
        at_least: Any = None,
        at_most: Any = None,
        constraints: Constraints = None,
        norm: int | None = None,
        scale: Any = None,
        feature_mask: Any = None,
        baselines: Any = None,
        robust: Any = None,
        ranges: bool = False,
        method: str | None = None,
        max_steps: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        show_progress: bool = False,
    ) -> driver.Call:
        norm, scale = stated_costs(constraints, norm, scale)

        def call_by(route: Route) -> driver.Call:
            reading, model, (name, search, steps, _), why_not_exact, fallback = route
            table = TableInputs(inputs, model.deployed.schema)
            request = model.deployed.request(target, at_least, at_most, table.layout)
            problem = pose_table(
                table,
                constraints=constraints,
                norm=2 if norm is None else norm,
                scale=scale,
                feature_mask=feature_mask,
                baselines=baselines,
            )
            try:
                if isinstance(model, ReadableModel):
                    model = model.under(problem, constraints)
            except UnreadableError as error:
                if fallback is None:
                    raise
                return call_by(fallback(error.args[0]))
            call = driver.Call(
                replace(problem, doubt=model.doubt) if model.doubt else problem,
                model,
                request,
                search,
                Budget.parse(max_steps, time_limit, n_jobs, show_progress, default=steps),
                signed=not abs,
                method=name,
                why_not_exact=why_not_exact,
                fallback=None if fallback is None else lambda reason: call_by(fallback(reason)),
            )
            lasting = Lasting(self.model, reading, self._data, self._shelf)
            return lasting.added_to(call, robust, ranges)

        return call_by(self._route(method))

    @with_arguments_of(_call)
    def explain(self, *arguments: Any, **options: Any) -> Explanation:
        """Find the smallest allowed change to each row.

        Args:
            inputs: A DataFrame, whose columns are matched by name, or an (N, features) array.
            target: A label from `classes_`, or one per row. With no threshold it is the class
                wanted. None is each row's predicted class, which the change then has to leave.
                A set of labels asks for any one of them.
            abs: If False, attributions keep the sign of the direction that raises confidence.

        Keyword Args:
            at_least: The confidence, or a regressor's prediction, to rise to. A number, or one
                per row.
            at_most: The one to fall to. With neither, the goal is a decision; see `target`.
                A regressor takes both, as a range.
            constraints: A projector or a list of them, such as those of `load_rules`.
            norm: 2 (the default) or 1 for that norm of change / scale; 0 to count changed columns.
            scale: Each column's unit, as an array or a dict. By default its spread in `data`, or 1.
                A column's entry may be a dict of scales by "up" and "down", or by level.
            feature_mask: Group ids, one for each column.
            baselines: Values may only move toward them; with `Removal`, they replace whole groups.
            robust: Other fitted models that must meet the goal too, or `Refits(X, y)`.
            ranges: Whether to widen each changed value into an interval that works.
            method: See the class.
            max_steps: The work allowed for each row; see the class.
            time_limit: Seconds for each row.
            n_jobs: Workers to share rows among; -1 for one on each core.
            show_progress: Whether to show a progress bar.
        """
        found = driver.explain(self._call(*arguments, **options))
        rules = options.pop("constraints", None)
        return with_blockers(
            found, rules, lambda others: self._call(*arguments, **options, constraints=others)
        )

    @with_arguments_of(_call)
    def attribute(self, *arguments: Any, **options: Any) -> Tensor:
        """The size of the change at each column, as an (N, columns) tensor.

        It takes the arguments of `explain`. Without `at_least` or `at_most`, a probability m is
        both raised to (m + 5) / 6 and lowered to m / 6, and the two attributions are averaged.
        The default `max_steps` is at most 3,000.
        """
        return driver.attribute(self._call(*arguments, **options))

    @with_options_of(_call)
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
        """Up to `n` changes to each row, cheapest first, that differ in substance.

        No change's columns include another's, and none is mostly the same as an earlier one. It
        takes the arguments of `explain`. The result has a row for each change, under the label of
        its input. An input with no change has one row that says why.
        """
        if stated_costs(constraints, options.get("norm"), None)[0] is None:
            options["norm"] = self._route(options.get("method")).method.alternatives_norm
        options.update(at_least=at_least, at_most=at_most, constraints=constraints)
        return alternatives(self.explain, self._call, row, n, options)


class ReadableAttribution(EstimatorAttribution[ReadableModel]):
    """An explainer of one kind of model, which it has to be able to read."""

    METHODS: ClassVar[Sequence[Method]]  # The first is the default.

    def _route(self, method: str | None) -> Route:
        methods = {each.name: each for each in self.METHODS}
        one_of("method", method := method or self.METHODS[0].name, methods)
        return Route(model := self._current(), model, methods[method])
