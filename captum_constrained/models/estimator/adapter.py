"""A scikit-learn model whose trees or weights can be read, as a `Model`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...inputs.table.cells import as_frame
from ...inputs.table.inputs import TableInputs
from ...problem.allowed import AllowedSet
from ...problem.goal import Request, Scores
from ...problem.primitives import MISSING
from ..protocol import Description
from .own_code import doubt_about
from .traced import Traced

FORMS_KEPT = 8


class Form(Protocol):
    """A model's trees or weights, in terms of one table's raw columns."""

    def outputs(self, points: np.ndarray) -> np.ndarray:
        """(N, outputs) at points in which a missing number is `MISSING`."""

    def rounding(self, table: TableInputs, points: np.ndarray) -> np.ndarray | float:
        """(N, 1) how far the model's outputs may be from those, beyond what its link allows for."""


class ReadableModel:
    """A deployed model, and its form on each kind of table that it has met lately.

    Args:
        read_form: Reads the model on a table's columns, and checks that against its predictions.

    Attributes:
        doubt: Why a search of this model can prove nothing; empty if it can.
    """

    def __init__(
        self, deployed: Traced, read_form: Callable[[TableInputs], Form], data: Any
    ) -> None:
        self.deployed, self.doubt = deployed, doubt_about(deployed.model)
        self._read_form, self._forms, schema = read_form, dict[Hashable, Form](), deployed.schema
        # Read the model now, so that one we cannot read is refused early. Without `data`, steps
        # and categories can only be probed once a first row is given.
        if data is not None:
            fullest = int(as_frame("data", data).isna().sum(axis=1).argmin())
            self.form(TableInputs(getattr(data, "iloc", data)[fullest : fullest + 1], schema))
        elif not (deployed.has_steps or schema.levels or schema.dtype_levels):
            self.form(TableInputs(np.zeros((1, len(deployed.signals))), schema))

    def is_stale(self) -> bool:
        return self.deployed.fingerprint.is_stale()

    def describe(self) -> Description:
        return self.deployed.describe()

    @contextmanager
    def opened(self, problem: FlatProblem, request: Request) -> Iterator[ReadableScorer]:
        yield ReadableScorer(self, problem, request.target)

    def form(self, table: TableInputs) -> Any:
        key, forms = table.signature(), self._forms
        if key not in forms:
            recent = list(forms.items())[1 - FORMS_KEPT :]
            # A new dict, so that calls on other threads never see one half-changed.
            self._forms = forms = dict([*recent, (key, self._read_form(table))])
        return forms[key]


class ReadableScorer:
    """A `Scorer` that estimates `before` from our copy of the model, to save a call of the model.

    The first `score` asks for the inputs too, and checks the copy against that answer.
    """

    def __init__(self, model: ReadableModel, problem: FlatProblem, target: Tensor | None) -> None:
        assert isinstance(problem.inputs, TableInputs)
        self.deployed, self.target = model.deployed, target
        self._table, self._problem, self._is_estimate = problem.inputs, problem, True
        self._outputs = np.zeros((0, self.deployed.link.outputs))
        if len(problem.rows):
            self.form = model.form(self._table)
            self._outputs = self.outputs(problem.allowed, problem.allowed.origin)
        self.before = self.deployed.link.scores(self._outputs)

    def outputs(self, allowed: AllowedSet, points: Tensor) -> np.ndarray:
        """Our copy's outputs at points that have one row for each of `allowed`."""
        if allowed.missing is not None:
            points = points.masked_fill(allowed.missing & (points == allowed.origin), MISSING)
        return self.form.outputs(points.numpy())

    def ask(self, points: Tensor, rows: Tensor) -> Scores:
        """The model's own scores, for a search that needs to settle a tie."""
        changed = self._table.changed(points, self._problem.rows[rows].numpy())
        return self.deployed.score(self._table, changed)

    def score(self, points: Tensor, rows: Tensor) -> Scores:
        if not self._is_estimate:
            return self.ask(points, rows)
        origin = self._problem.allowed.origin
        everyone = torch.arange(len(origin))
        both = self.ask(torch.cat([origin, points]), torch.cat([everyone, rows]))
        self.before, self._is_estimate = both.take(everyone), False
        rounding = self.form.rounding(self._table, origin.numpy())
        self.deployed.check_reading(self._outputs, self.before, rounding)
        return both.take(slice(len(origin), None))
