"""A model of a table of which only the answers are known, as a `Model`."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import is_outlier_detector, is_regressor
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...inputs.table.cells import as_frame
from ...inputs.table.inputs import TableInputs
from ...inputs.table.schema import Schema
from ...problem.containers import join_rows
from ...problem.goal import Request, Scores
from ...problem.labels import as_pandas, is_polars
from ..protocol import Description
from .deployed import Deployed, Response
from .functions import Function, as_estimator
from .outline import Outline
from .wrappers import Fingerprint, Unwrapped

MOST_EXAMPLES = 500  # Rows of `data` that searches may start from.
MOST_SHOWN = 5000  # Rows that a function is called on, to learn what it returns.
# What a model raises for a row that it cannot take, such as one whose ratio is infinite.
REFUSALS = (ValueError, ArithmeticError)


class OpaqueModel:
    """Any model of a table, with some rows of `data` and its scores for them.

    Args:
        schema: Its columns, if they are known already.

    Attributes:
        follows_confidence: Whether it has been seen to predict only its most confident class.
    """

    doubt = ""

    def __init__(self, model: Any, data: Any, outline: Outline, schema: Schema | None) -> None:
        parts, width, names = outline.parts, outline.width, outline.names
        schema = schema or Schema.learn(data, names, width, outline.levels(), outline.read())
        is_frame = isinstance(as_pandas(data), pd.DataFrame)
        self.deployed = Deployed(
            model,
            name=getattr(model, "__name__", type(parts.estimator).__name__),
            classes=None,
            response="predict",
            cutoff=parts.cutoff,
            schema=schema,
            by_name=names is not None or (width is None and is_frame),
            fingerprint=Fingerprint([model]),
            polars_dtypes=data.schema if is_polars(data) else None,
        )
        self.table = None if data is None else TableInputs(sample(data, MOST_EXAMPLES), schema)
        self.deployed = self._with_responses(parts, data)
        self.scores, self.follows_confidence = None, parts.cutoff is None
        if (table := self.table) is not None:
            every = np.arange(len(table.origin))
            self.scores = self.try_out(table, table.origin, every, with_predict=True, refusals=[])
            if self.scores.confidence.isnan().all():
                self.deployed.score(table, table.frame)  # Raises the model's own error.
                raise ValueError(f"{self.deployed.name} returns NaN for every row of data.")
            decided = self.scores.confidence.masked_fill(~self.scores.decided, -torch.inf)
            self.follows_confidence &= not (decided.amax(1) < self.scores.confidence.amax(1)).any()

    def _with_responses(self, parts: Unwrapped, data: Any) -> Deployed:
        """The deployed model, with its classes and the best of its methods."""
        deployed, model = self.deployed, self.deployed.model
        is_estimator = hasattr(model, "__sklearn_tags__")
        classes = getattr(model, "classes_", None) if parts.classes is None else parts.classes
        if is_estimator and is_outlier_detector(model):
            classes = [-1, 1]
        elif is_estimator and is_regressor(model):
            return deployed
        if isinstance(classes, list) and any(np.ndim(each) for each in classes):
            raise ValueError(f"This {deployed.name} has several outputs. Fit one model for each.")
        if classes is None or not hasattr(model, "predict"):
            if data is None:
                raise ValueError(f"{deployed.name} names no classes. Give data=, to try it on.")
            method = getattr(model, "predict_proba", None) or getattr(model, "predict", model)
            shown = TableInputs(sample(data, MOST_SHOWN), deployed.schema)
            model = as_estimator(method, deployed.as_given(shown, shown.frame), classes)
            classes = model.classes_
        methods: list[Response] = ["predict_proba", "decision_function", "predict"]
        if getattr(parts.estimator, "decision_function_shape", "") == "ovo" and len(classes) > 2:
            methods.remove("decision_function")  # It scores pairs of classes.
        response = next(method for method in methods if hasattr(model, method))
        return replace(deployed, model=model, classes=classes, response=response)

    def is_stale(self) -> bool:
        return self.deployed.fingerprint.is_stale()

    def describe(self) -> Description:
        return self.deployed.describe()

    @contextmanager
    def opened(self, problem: FlatProblem, request: Request) -> Iterator[OpaqueScorer]:
        yield (scorer := OpaqueScorer(self, problem, request.target))
        if scorer.refusals:
            warnings.warn(
                f"{self.deployed.name} refused {len(scorer.refusals)} changed rows, which were "
                f"passed over. The first error was {scorer.refusals[0]}",
                RuntimeWarning,
                stacklevel=1,
            )

    def try_out(
        self,
        table: TableInputs,
        points: Tensor,
        rows: np.ndarray,
        with_predict: bool,
        refusals: list[str],
    ) -> Scores:
        """The scores of points. One that the model refuses gets NaN, and adds to `refusals`."""
        # A function has no decision but the one that we read from its scores.
        with_predict &= not isinstance(self.deployed.model, Function)
        try:
            with np.errstate(all="ignore"):
                return self.deployed.score(table, table.changed(points, rows), with_predict)
        except REFUSALS as error:
            if len(rows) == 1:
                refusals.append(repr(error))
                return self.deployed.no_scores(1)
        halves = slice(len(rows) // 2), slice(len(rows) // 2, None)
        return join_rows(
            [self.try_out(table, points[h], rows[h], with_predict, refusals) for h in halves]
        )


class OpaqueScorer:
    """A `Scorer` that asks the model for everything."""

    def __init__(self, model: OpaqueModel, problem: FlatProblem, target: Tensor | None) -> None:
        assert isinstance(problem.inputs, TableInputs)
        self.model, self.target, self.refusals = model, target, list[str]()
        self._table, self._rows = problem.inputs, problem.rows
        self.before = model.deployed.no_scores(0)
        if len(problem.rows):
            self.before = self.score(problem.allowed.origin, torch.arange(len(problem.rows)))
        for row in self._rows[self.before.confidence.isnan().any(1)][:1].tolist():
            raise ValueError(
                f"{model.deployed.name} returns NaN, or a label that it gave no row of data, for "
                f"row {self._table.index[row]} of inputs. Leave that row out, or add it to data."
            )

    def score(self, points: Tensor, rows: Tensor) -> Scores:
        changed = self._table.changed(points, self._rows[rows].numpy())
        deployed = self.model.deployed
        return deployed.score(self._table, changed, not isinstance(deployed.model, Function))

    def try_out(self, points: Tensor, rows: Tensor, with_predict: bool) -> Scores:
        return self.model.try_out(
            self._table, points, self._rows[rows].numpy(), with_predict, self.refusals
        )

    def examples(self) -> tuple[Tensor, Scores]:
        """Rows of `data` as points, NaN where they have no value to offer; and their scores."""
        if self.model.table is None or self.model.scores is None:
            return self._table.origin[:0], self.model.deployed.no_scores(0)
        return self._table.points_of(self.model.table), self.model.scores


def sample(data: Any, most: int) -> Any:
    """Up to that many rows of `data`, always the same ones."""
    rows = as_frame("data", data)
    rows = rows.iloc[np.sort(np.random.default_rng(0).permutation(len(rows))[:most])]
    return rows if isinstance(as_pandas(data), pd.DataFrame) else rows.to_numpy()
