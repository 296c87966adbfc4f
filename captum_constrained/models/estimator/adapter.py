"""A scikit-learn model whose trees or weights can be read, as a `Model`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ...errors import UnreadableError
from ...inputs.flat import FlatProblem
from ...inputs.table.cells import as_frame
from ...inputs.table.inputs import TableInputs
from ...inputs.table.learned import listed
from ...problem.allowed import AllowedSet
from ...problem.goal import Request, Scores
from ...problem.memo import Memo
from ...problem.primitives import MISSING
from ...projectors.base import Constraints, allowed_set, as_projectors
from ..protocol import Description
from .own_code import doubt_about
from .traced import Traced, agree

FORMS_KEPT = 8


class Form(Protocol):
    """A model's trees or weights, in terms of one table's raw columns."""

    def outputs(self, points: np.ndarray) -> np.ndarray:
        """(N, outputs) at points in which a missing number is `MISSING`."""

    def rounding(self, table: TableInputs, points: np.ndarray) -> np.ndarray | float:
        """(N, 1) how far the model's outputs may be from those, beyond what its link allows for."""

    def given(self, hidden: np.ndarray) -> Form:
        """The form for a row whose hidden inputs have these values."""


class ReadableModel:
    """A deployed model, and its form on each kind of table that it has met lately.

    Args:
        read_form: Reads the model on a table's columns, and checks that against its predictions.

    Attributes:
        doubt: Why a search of this model can prove nothing; empty if it can.
    """

    def __init__(
        self, deployed: Traced, read_form: Callable[[Traced, TableInputs], Form], data: Any
    ) -> None:
        self.deployed, self.doubt = deployed, _doubt(deployed)
        self._read_form, self._forms, schema = read_form, Memo(FORMS_KEPT), deployed.schema
        # Read the model now, so that one we cannot read is refused early. Without `data`, steps
        # and categories can only be probed once a first row is given.
        if data is not None:
            fullest = int(as_frame("data", data).isna().sum(axis=1).argmin())
            self.form(TableInputs(getattr(data, "iloc", data)[fullest : fullest + 1], schema))
        elif not (deployed.has_steps or schema.levels or schema.dtype_levels):
            self.form(TableInputs(np.zeros((1, len(deployed.signals))), schema))

    def under(self, problem: FlatProblem, constraints: Constraints) -> ReadableModel:
        """The model as one call sees it, in which frozen columns need not be seen through."""
        if not (self.deployed.hidden.held or self.doubt):
            return self
        table = problem.inputs
        assert isinstance(table, TableInputs)
        frozen = set(np.flatnonzero(_frozen(problem.allowed, constraints)[table.used]).tolist())
        if moving := {at: why for at, why in self.deployed.hidden.held.items() if at not in frozen}:
            names = listed(
                [repr(table.layout.name_of(int(table.used[at]))) for at in sorted(moving)]
            )
            refusal = moving[min(moving)].refusal
            raise UnreadableError(f"{refusal} For proofs, hold {names} still with Frozen.")
        model = copy.copy(self)  # It shares the forms.
        model.deployed = self.deployed.with_frozen(frozen)
        model.doubt = _doubt(model.deployed)
        return model

    def is_stale(self) -> bool:
        return self.deployed.fingerprint.is_stale()

    def describe(self) -> Description:
        return self.deployed.describe()

    @contextmanager
    def opened(self, problem: FlatProblem, request: Request) -> Iterator[ReadableScorer]:
        yield ReadableScorer(self, problem, request.target)

    def form(self, table: TableInputs) -> Any:
        key = table.signature, self.deployed.hidden.branches
        return self._forms.get(key, lambda: self._read_form(self.deployed, table))


def _doubt(deployed: Traced) -> str:
    return doubt_about(deployed.model, [branch.step for branch in deployed.hidden.branches])


def _frozen(allowed: AllowedSet, constraints: Constraints) -> np.ndarray:
    """(D,) the columns that the user's own constraints hold still in every row."""
    context = allowed.given_groups, allowed.baselines, allowed.missing
    stated = allowed_set(as_projectors(constraints), allowed.layout, allowed.origin, *context)
    lower, upper = stated.box()
    return ((lower >= allowed.origin) & (upper <= allowed.origin)).all(0).numpy()


class ReadableScorer:
    """A `Scorer` that estimates `before` from our copy of the model, to save a call of the model.

    The first `score` asks for the inputs too, and checks the copy against that answer.
    """

    def __init__(self, model: ReadableModel, problem: FlatProblem, target: Tensor | None) -> None:
        assert isinstance(problem.inputs, TableInputs)
        self.deployed, self.target = model.deployed, target
        self._table, self._problem, self._is_estimate = problem.inputs, problem, True
        self._outputs = np.zeros((0, self.deployed.link.outputs))
        self.has_hidden = bool(len(self.deployed.hidden.needed))
        if len(problem.rows):
            self.form = model.form(self._table)
            if self.has_hidden:
                self._hidden = self.deployed.hidden_values(self._table, problem.rows.numpy())
            self._outputs = self.outputs(problem.allowed.origin, torch.arange(len(problem.rows)))
        self.before = self.deployed.link.scores(self._outputs)

    def for_row(self, row: int) -> ReadableScorer:
        """The same scorer, whose form has this row's hidden inputs filled in, if there are any."""
        if not self.has_hidden:
            return self
        scorer = copy.copy(self)
        scorer.form = self.form.given(self._hidden[[row]].toarray()[0])
        return scorer

    def outputs(self, points: Tensor, rows: Tensor) -> np.ndarray:
        """Our copy's outputs for changed versions of these rows of the problem."""
        allowed = self._problem.allowed
        if allowed.missing is not None:
            is_kept = allowed.missing[rows] & (points == allowed.origin[rows])
            points = points.masked_fill(is_kept, MISSING)
        if not self.has_hidden:
            return self.form.outputs(points.numpy())
        each = zip(rows.tolist(), points.numpy()[:, None], strict=True)
        return np.concatenate([self.for_row(row).form.outputs(point) for row, point in each])

    def ask(self, points: Tensor, rows: Tensor) -> Scores:
        """The model's own scores, for a search that needs to settle a tie."""
        changed = self._table.changed(points, self._problem.rows[rows].numpy())
        return self.deployed.score(self._table, changed)

    def score(self, points: Tensor, rows: Tensor) -> Scores:
        if not self._is_estimate:
            return self.ask(points, rows)
        origin = self._problem.allowed.origin
        both = self.ask(torch.cat([origin, points]), torch.cat([torch.arange(len(origin)), rows]))
        estimate, self.before, self._is_estimate = self.before, both.take(slice(len(origin))), False
        if not agree(estimate, self.before):
            rounding = self.form.rounding(self._table, origin.numpy())
            self.deployed.check_reading(self._outputs, self.before, rounding)
        return both.take(slice(len(origin), None))
