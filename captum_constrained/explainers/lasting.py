"""`robust`, `ranges` and `Plausible`, added to a call on a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sklearn.base import is_outlier_detector
from torch import Tensor

from .. import driver
from ..errors import UnreadableError
from ..inputs.flat import FlatProblem
from ..inputs.table.inputs import TableInputs
from ..models.detector import isolation_forest
from ..models.estimator.adapter import ReadableModel
from ..models.estimator.deployed import Deployed
from ..models.estimator.functions import Function
from ..models.estimator.opaque import MOST_EXAMPLES, OpaqueModel, sample
from ..models.jury import Member, TablePanel
from ..models.network.adapter import NetworkModel
from ..models.readings import Readings
from ..models.refits import POOLED, Refits
from ..projectors import Plausible
from ..projectors.base import brief
from ..search.lasting.search import LastingSearch
from ..search.paper import PaperSearch
from ..search.ranges.search import widen
from .following import Shelf


@dataclass(frozen=True)
class Lasting:
    """Finds the other models of a call, and keeps what was read of them on its explainer's shelf.

    Attributes:
        model: The user's own.
        reading: What was read of it, which a new fit replaces; for a network, the schema of `data`.
    """

    model: Any
    reading: Any
    data: Any
    shelf: Shelf

    def added_to(self, call: driver.Call, robust: Any, ranges: bool) -> driver.Call:
        problem = call.problem
        assert isinstance(problem, FlatProblem) and isinstance(problem.inputs, TableInputs)
        table, rules = problem.inputs, [x for x in problem.projectors if isinstance(x, Plausible)]
        if robust is None and not (ranges or rules):
            return call
        if problem.allowed.counted:
            raise ValueError("robust, ranges and Plausible() do not go with Hide() or Keep().")
        call = replace(call, widen=widen) if ranges else call
        panel = TablePanel(partial(self._examples, table), stacks=self.shelf.stacks)
        if isinstance(robust, Refits):
            panel = self._with_refits(panel, robust, table, call)
        elif robust is not None:
            models = robust if isinstance(robust, list | tuple) else [robust]
            panel = replace(panel, others=[self._other(each, table, call) for each in models])
        panel = replace(panel, detectors=[self._detector(rule, table, call) for rule in rules])
        if not (panel.shares_goal or rules):
            return call
        if isinstance(call.search, PaperSearch):
            raise ValueError(
                f"method={call.method!r} searches one forest, so it cannot take robust or "
                "Plausible(). Leave method out."
            )
        return replace(call, panel=panel, search=LastingSearch(call.search))

    def _with_refits(
        self, panel: TablePanel, refits: Refits, table: TableInputs, call: driver.Call
    ) -> TablePanel:
        def read() -> list[Readings]:
            data = refits.X if self.data is None else self.data
            return [Readings(refit, data) for refit in refits.fitted(self.model)]

        readings = self.shelf.get("refits", (refits, self.reading), read, most=1)
        members = [_member(each, table, call.method == "scores") for each in readings]
        for model, _ in members:
            _require_alike(
                _deployed(model), call, "A refit", "Give Refits the model's own X and y."
            )
        checking = members[POOLED : POOLED + refits.count]
        unseen = members[POOLED + refits.count :]
        pooled = members[:POOLED]
        return replace(panel, pooled=pooled, checking=checking, unseen=unseen, share=refits.share)

    def _other(self, model: Any, table: TableInputs, call: driver.Call) -> Member:
        if isinstance(model, Refits):
            raise TypeError("robust takes either Refits(...) by itself, or a list of models.")
        if isinstance(call.model, NetworkModel):
            if not callable(model):
                raise TypeError(f"robust must hold networks like the model, got {brief(model)}.")
            network = replace(call.model.network, forward_func=model, may_be_flat=True)
            return replace(call.model, network=network), table
        member = _member(self._read("robust", model), table, call.method == "scores")
        _require_alike(_deployed(member[0]), call, "A model in robust", "Leave it out.")
        return member

    def _detector(self, rule: Plausible, table: TableInputs, call: driver.Call) -> Member:
        if rule.share is None:
            detector = rule.detector
            if not (hasattr(detector, "__sklearn_tags__") and _is_detector(detector)):
                raise TypeError(
                    f"detector must be a fitted outlier detector, got {brief(detector)}."
                )
            return _member(self._read("detector", detector), table)
        if self.data is None:
            raise ValueError("Plausible() needs data=, to know which rows are usual.")
        # The schema without this call's rules, so that later calls can share the detector.
        is_network = isinstance(call.model, NetworkModel)
        share, schema = rule.share, self.reading if is_network else _deployed(call.model).schema
        readings = self.shelf.get(
            f"share {share}",
            (self.data, schema),
            lambda: isolation_forest(TableInputs(self.data, schema), share),
            most=1,
        )
        return _member(readings, table)

    def _read(self, argument: str, model: Any) -> Readings:
        read: Callable[[], Readings] = partial(Readings, model, self.data)
        try:
            return self.shelf.get("models", (model, self.data), read)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{argument} has a model that cannot be used: {error}") from error

    def _examples(self, table: TableInputs) -> Tensor:
        if self.data is None:
            return table.origin[:0]
        return table.points_of(TableInputs(sample(self.data, MOST_EXAMPLES), table.schema))


def _is_detector(model: Any) -> bool:
    steps: Sequence[Any] = getattr(model, "steps", [("", model)])
    return is_outlier_detector(steps[-1][1]) and hasattr(model, "predict")


def _member(readings: Readings, table: TableInputs, is_asked: bool = False) -> Member:
    """The model as trees or weights if those can be read on this table, and else as it answers."""
    model = readings.exact
    if model is not None and not (is_asked or model.doubt or model.deployed.hidden.held):
        schema = model.deployed.schema
        view = table.with_columns_of(schema)
        try:
            if schema.levels.keys() <= {view.keys[position] for position in view.codes}:
                if len(view.origin):
                    model.form(view)
                return model, view
        except UnreadableError:
            pass
    opaque = readings.opaque()
    return opaque, table.with_columns_of(opaque.deployed.schema)


def _deployed(model: Any) -> Deployed:
    assert isinstance(model, ReadableModel | OpaqueModel)
    return model.deployed


def _require_alike(other: Deployed, call: driver.Call, subject: str, remedy: str) -> None:
    """A goal names classes by their columns, and a threshold is on one kind of score."""
    own = _deployed(call.model)
    ours, theirs = (None if x.classes is None else x.classes.tolist() for x in (own, other))
    # A function's scores have no labels, so they are matched by position.
    is_unlabelled = any(
        isinstance(each.model, Function) and labels == list(range(len(labels or ())))
        for each, labels in ((own, ours), (other, theirs))
    )
    if ours != theirs and not (is_unlabelled and len(ours or ()) == len(theirs or ())):
        raise ValueError(
            f"{subject} has the classes {theirs}, but the explained model has {ours}. {remedy}"
        )
    if call.request.threshold is not None and ours and own.response != other.response:
        raise ValueError(
            f"{subject} answers by {other.response}, and the explained model by {own.response}, so "
            f"one threshold cannot suit both. Give target alone."
        )
