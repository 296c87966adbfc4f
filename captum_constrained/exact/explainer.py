"""What the explainers of scikit-learn models share, from the arguments to the result."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor

from ..core.alternatives import alternatives
from ..core.assemble import assemble
from ..core.budget import Budget
from ..core.explanation import Explanation
from ..core.goal import Goal, Request, Scores
from ..core.loop import Attempt
from ..core.problem import Problem
from ..core.verdict import Verdict, attribution, verify
from ..errors import one_of, refuse_unknown
from ..projectors.geometry.allowed import AllowedSet
from ..projectors.geometry.batch import where_true
from ..projectors.geometry.nearest import project
from ..tables.defaults import pose_table
from ..tables.inputs import TableInputs
from .cases import solve_cases
from .deployed import Deployed
from .heads import Condition
from .reading import RowReader
from .row import Answer

PIECES_PER_WORKER = 16
PIECE_CELLS = 500_000
READINGS_KEPT = 3


class Reading(Protocol):
    """A model in terms of one table's raw columns."""

    def outputs(self, table: TableInputs, points: np.ndarray) -> np.ndarray:
        """(N, outputs) at points that have one row for each of the table's."""


@dataclass(frozen=True)
class Call:
    """One call of `explain` or `attribute`, with its arguments checked."""

    deployed: Deployed
    table: TableInputs
    problem: Problem
    budget: Budget
    method: str

    def score(self, points: Tensor, rows: Tensor) -> Scores:
        """The model's own scores for changed versions of these rows."""
        return self.deployed.score(self.table, self.table.changed(points, rows.numpy()))


class TableAttribution:
    """An explainer of scikit-learn models. Subclasses read the model and search it."""

    METHODS: ClassVar[
        dict[str, int]
    ]  # Each method's default `max_steps`; the first is the default.
    _deployed: Deployed

    @property
    def model(self) -> Any:
        return self._deployed.model

    def explain(
        self, inputs: Any, target: Any = None, *, abs: bool = True, **options: Any
    ) -> Explanation:
        """Find the smallest allowed change to each row.

        Args:
            inputs: A DataFrame, whose columns are matched by name, or an (N, features) array.
            target: A label from `classes_`, or one per row. None is each row's predicted class.
            abs: If False, attributions keep the sign of the direction that raises confidence.

        Keyword Args:
            at_least: The confidence, or a regressor's prediction, to rise to. A number, or one
                per row.
            at_most: That to fall to. With neither, the goal is to change the decision.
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
        call, (verdict,) = self._run(inputs, target, False, **options)
        classes = self._deployed.classes
        names = {0: "prediction"} if classes is None else None
        return assemble(
            verdict, call.table, call.score, signed=not abs, classes=classes, class_names=names
        )

    def attribute(
        self, inputs: Any, target: Any = None, *, abs: bool = True, **options: Any
    ) -> Tensor:
        """The size of the change at each column, as an (N, columns) tensor.

        It takes the arguments of `explain`. Without `at_least` or `at_most`, a probability m is
        both raised to (m + 5) / 6 and lowered to m / 6, and the two attributions are averaged.
        """
        return attribution(self._run(inputs, target, True, **options)[1], signed=not abs)

    def alternatives(self, row: Any, n: int = 3, **options: Any) -> Explanation:
        """Up to `n` changes to one row, cheapest first, none of whose columns include another's.

        It takes the arguments of `explain`. The result has a row for each change; if there is no
        change, it has one row that says why.
        """
        return alternatives(
            self.explain, TableInputs(row, self._deployed.schema).repeated, n, options
        )

    def _read(self, table: TableInputs) -> Reading:
        """The model on this table's columns, checked against its own predictions."""
        raise NotImplementedError

    def _read_ahead(self, data: Any) -> None:
        """Read and check the model now, unless that has to wait for a first row."""
        self._readings: dict[Hashable, Reading] = {}
        deployed = self._deployed
        if data is not None:
            self._reading(
                TableInputs(data.iloc[:1] if hasattr(data, "iloc") else data[:1], deployed.schema)
            )
        elif not deployed.has_steps and not deployed.schema.levels:
            self._reading(TableInputs(np.zeros((1, len(deployed.signals))), deployed.schema))

    def _reading(self, table: TableInputs) -> Reading:
        key, readings = table.signature(), self._readings
        if key not in readings:
            recent = list(readings.items())[1 - READINGS_KEPT :]
            # A new dict, so that calls on other threads never see one half-changed.
            self._readings = readings = dict([*recent, (key, self._read(table))])
        return readings[key]

    def _search(self, call: Call, reading: Any, goal: Goal, rows: Tensor) -> Attempt:
        """Attempts for these rows of the call."""
        raise NotImplementedError

    def _run(
        self,
        inputs: Any,
        target: Any,
        attributing: bool,
        /,
        *,
        at_least: Any = None,
        at_most: Any = None,
        constraints: Any = None,
        norm: int = 2,
        scale: Any = None,
        feature_mask: Any = None,
        baselines: Any = None,
        method: str | None = None,
        max_steps: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        show_progress: bool = False,
        **unknown: Any,
    ) -> tuple[Call, list[Verdict]]:
        refuse_unknown(unknown, self._run)
        deployed, method = self._deployed, method or next(iter(self.METHODS))
        one_of("method", method, self.METHODS)
        budget = Budget.parse(
            max_steps, time_limit, n_jobs, show_progress, default=self.METHODS[method]
        )
        table = TableInputs(inputs, deployed.schema)
        if deployed.classes is None and at_least is None and at_most is None:
            raise ValueError(f"{deployed.name} predicts a number. Give at_least or at_most.")
        probability = deployed.head.is_probability
        request = Request.parse(
            at_least,
            at_most,
            table.layout,
            attributing=attributing and probability,
            probability=probability,
        )
        columns = deployed.parse_target(target, table.layout)
        problem = pose_table(
            table,
            constraints=constraints,
            norm=norm,
            scale=scale,
            feature_mask=feature_mask,
            baselines=baselines,
        )
        if budget.time_limit is not None:
            budget = replace(budget, time_limit=budget.time_limit / request.directions)
        call = Call(deployed, table, problem, budget, method)
        return call, self._verdicts(call, request, columns)

    def _verdicts(self, call: Call, request: Request, target: Tensor | None) -> list[Verdict]:
        """Search from our own scores, so that one call of the model covers before and after."""
        table, problem, origin = call.table, call.problem, call.table.origin
        if len(origin) == 0:
            nothing = call.deployed.head.scores(np.zeros((0, call.deployed.head.outputs)))
            goals = request.goals(nothing, target)
            return [
                verify(problem, g, nothing, Attempt.unchanged(origin), lambda _: nothing)
                for g in goals
            ]
        reading = self._reading(table)
        outputs = reading.outputs(table, origin.numpy())
        ours, judge = call.deployed.head.scores(outputs), _Judge(call, outputs)
        verdicts = []
        for direction, guess in enumerate(request.goals(ours, target)):
            wanted = (problem.forced | ~guess.met(ours)) & ~problem.empty
            attempt = self._attempt(call, reading, guess, wanted, Attempt.unchanged(origin))
            before = judge.before(attempt.points)
            goal = request.goals(before, target)[direction]
            # On a knife's edge the model's own verdict on the input can differ from ours.
            differs = (goal.target != guess.target) | (goal.rising != guess.rising)
            differs |= goal.met(before) != guess.met(ours)
            if differs.any():
                attempt.put(where_true(differs), Attempt.unchanged(origin[differs]))
                wanted = differs & (problem.forced | ~goal.met(before)) & ~problem.empty
                attempt = self._attempt(call, reading, goal, wanted, attempt)
            verdicts.append(verify(problem, goal, before, attempt, judge.after))
        return verdicts

    def _attempt(
        self, call: Call, reading: Reading, goal: Goal, wanted: Tensor, attempt: Attempt
    ) -> Attempt:
        if wanted.any():
            rows = where_true(wanted)
            attempt.put(rows, self._search(call, reading, goal, rows))
        return attempt


class _Judge:
    """Asks the user's model, with the inputs and their first changes in one batch."""

    def __init__(self, call: Call, outputs: np.ndarray) -> None:
        self._call, self._outputs = call, outputs
        self._rows = torch.arange(len(outputs))
        self._first: tuple[Tensor, Scores, Scores] | None = None

    def before(self, points: Tensor) -> Scores:
        if self._first is None:
            call, rows = self._call, self._rows
            both = call.score(torch.cat([call.table.origin, points]), rows.repeat(2))
            self._first = points.clone(), both.take(rows), both.take(rows + len(rows))
            call.deployed.check_reading(self._outputs, self._first[1])
        return self._first[1]

    def after(self, points: Tensor) -> Scores:
        if self._first is not None and torch.equal(points, self._first[0]):
            return self._first[2]
        return self._call.score(points, self._rows)


# Solves a piece of the batch: given its problems, their conditions, and their rows in the call.
SolvePiece = Callable[[RowReader, list[list[Condition]], Tensor], Sequence[Answer]]


def search_exactly(call: Call, goal: Goal, rows: Tensor, solve_piece: SolvePiece) -> Attempt:
    """Run an exact search on these rows, in pieces that workers can share."""
    budget, width = call.budget, call.table.layout.width
    size = max(1, PIECE_CELLS // width)
    if budget.n_jobs not in (None, 1) or budget.show_progress:
        size = min(size, math.ceil(len(rows) / (PIECES_PER_WORKER * budget.workers)))
    conditions = dict(
        zip(rows.tolist(), call.deployed.head.conditions(goal.take(rows)), strict=True)
    )
    pieces = rows.split(size)
    work = partial(_search_piece, call.problem, conditions, solve_piece)
    return Attempt.joined(budget.map(work, pieces, [len(piece) for piece in pieces]))


def _search_piece(
    problem: Problem, conditions: dict[int, list[Condition]], solve_piece: SolvePiece, piece: Tensor
) -> Attempt:
    def solve(allowed: AllowedSet, rows: Tensor) -> tuple[Attempt, Tensor]:
        reader = RowReader(allowed, problem.distance.take(rows))
        answers = solve_piece(reader, [conditions[row] for row in rows.tolist()], rows)
        return reader.attempt(answers)

    allowed = problem.allowed.take(piece)
    attempt, sizes = solve_cases(solve, allowed, piece)
    # A row that found nothing, and whose input is not allowed, holds the nearest point that is.
    failed = where_true(sizes.isinf() & problem.forced[piece])
    if len(failed):
        attempt.points[failed] = project(allowed.take(failed), allowed.origin[failed])
    return attempt
