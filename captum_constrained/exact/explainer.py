"""What the explainers of scikit-learn models share, from the arguments to the result."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ..core.alternatives import alternatives
from ..core.assemble import assemble
from ..core.budget import Budget
from ..core.explanation import Explanation
from ..core.goal import Goal, Request
from ..core.loop import Attempt
from ..core.verdict import Verdict, attribution, verify, verify_no_rows
from ..errors import one_of, refuse_unknown
from ..projectors.geometry.batch import where_true
from ..tables.cells import as_frame
from ..tables.defaults import pose_table
from ..tables.inputs import TableInputs
from ..tables.own_code import doubt_about
from ..tables.wrappers import Cutoff
from .call import Call, Judge, Reading
from .deployed import Deployed

READINGS_KEPT = 8
# `attribute` reports no proofs, and those are what a longer search is mostly spent on.
ATTRIBUTE_STEPS = 3_000
CLOSER_ROUNDS = 4
CLOSER_SHARE = 0.05


def cutoff_in_words(cutoff: Cutoff, classes: np.ndarray) -> str:
    score = "a decision score" if cutoff.on_raw_score else "a confidence"
    return f"The model predicts {classes[cutoff.column]} from {score} of {cutoff.level:.6g}."


class TableAttribution:
    """An explainer of scikit-learn models. Subclasses read the model and search it."""

    # Each method's default `max_steps`; the first method is the default.
    METHODS: ClassVar[dict[str, int]]
    ALTERNATIVES_NORM: ClassVar[int] = 2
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
            target: A label from `classes_`, or one per row. With no threshold it is the class
                wanted. None is each row's predicted class, which the change then has to leave.
            abs: If False, attributions keep the sign of the direction that raises confidence.

        Keyword Args:
            at_least: The confidence, or a regressor's prediction, to rise to. A number, or one
                per row.
            at_most: That to fall to. With neither, the goal is a decision; see `target`.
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
        cutoff = self._deployed.head.cutoff
        words = "" if cutoff is None or classes is None else cutoff_in_words(cutoff, classes)
        return assemble(
            verdict, call.table, signed=not abs, classes=classes, class_names=names, cutoff=words
        )

    def attribute(
        self, inputs: Any, target: Any = None, *, abs: bool = True, **options: Any
    ) -> Tensor:
        """The size of the change at each column, as an (N, columns) tensor.

        It takes the arguments of `explain`. Without `at_least` or `at_most`, a probability m is
        both raised to (m + 5) / 6 and lowered to m / 6, and the two attributions are averaged.
        The default `max_steps` is at most 3,000.
        """
        return attribution(self._run(inputs, target, True, **options)[1], signed=not abs)

    def alternatives(self, row: Any, n: int = 3, **options: Any) -> Explanation:
        """Up to `n` changes to one row, cheapest first, none of whose columns include another's.

        It takes the arguments of `explain`. The result has a row for each change; if there is no
        change, it has one row that says why.
        """
        options = {"norm": self.ALTERNATIVES_NORM, **options}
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
        self._doubt = doubt_about(deployed.model)
        if data is not None:
            fullest = int(as_frame("data", data).isna().sum(axis=1).argmin())
            row = getattr(data, "iloc", data)[fullest : fullest + 1]
            self._reading(TableInputs(row, deployed.schema))
        elif not (deployed.has_steps or deployed.schema.levels or deployed.schema.dtype_levels):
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
        if deployed.fingerprint.is_stale():
            raise ValueError(f"Since the {deployed.name} was fitted again, make a new explainer.")
        steps = self.METHODS[method]
        steps = min(steps, ATTRIBUTE_STEPS) if attributing else steps
        budget = Budget.parse(max_steps, time_limit, n_jobs, show_progress, default=steps)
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
        request = replace(request, wants_target=target is not None and not attributing)
        problem = pose_table(
            table,
            constraints=constraints,
            norm=norm,
            scale=scale,
            feature_mask=feature_mask,
            baselines=baselines,
        )
        problem = replace(problem, doubt=self._doubt) if self._doubt else problem
        call = Call(deployed, table, problem, budget.for_one_of(request.directions), method)
        return call, self._verdicts(call, request, columns, attributing)

    def _verdicts(
        self, call: Call, request: Request, target: Tensor | None, attributing: bool
    ) -> list[Verdict]:
        """Search from our own scores, so that one call of the model covers before and after."""
        table, problem, origin = call.table, call.problem, call.table.origin
        if len(origin) == 0:
            nothing = call.deployed.head.scores(np.zeros((0, call.deployed.head.outputs)))
            return verify_no_rows(problem, request, nothing, target)
        reading = self._reading(table)
        outputs = reading.outputs(table, origin.numpy())
        ours = call.deployed.head.scores(outputs)
        judge = Judge(call, outputs, reading.rounding(table, origin.numpy()))
        verdicts = []
        for direction, guess in enumerate(request.goals(ours, target)):
            wanted = (problem.forced | ~guess.met(ours)) & ~problem.empty
            attempt = self._attempt(call, reading, guess, wanted, Attempt.unchanged(origin))
            if call.method == "exact":
                # `attribute` reports no status, so it also makes the most of impossible goals.
                short = wanted & (attempt.points == origin).all(1)
                short &= attributing | attempt.lower_bound.isfinite()
                self._come_closer(call, reading, guess, short, attempt)
            verdict = verify(problem, guess, ours, attempt, judge.score, not attributing)
            before = judge.before
            assert before is not None
            goal = request.goals(before, target)[direction]
            # On a knife's edge the model's own verdict on the input can differ from ours.
            differs = (goal.target != guess.target) | (goal.rising != guess.rising)
            differs |= goal.met(before) != guess.met(ours)
            if differs.any():
                attempt.put(where_true(differs), Attempt.unchanged(origin[differs]))
                wanted = differs & (problem.forced | ~goal.met(before)) & ~problem.empty
                attempt = self._attempt(call, reading, goal, wanted, attempt)
                verdict = verify(problem, goal, before, attempt, judge.score, not attributing)
            verdicts.append(replace(verdict, goal=goal, before=before))
        return verdicts

    def _attempt(
        self, call: Call, reading: Reading, goal: Goal, wanted: Tensor, attempt: Attempt
    ) -> Attempt:
        if wanted.any():
            rows = where_true(wanted)
            attempt.put(rows, self._search(call, reading, goal, rows))
        return attempt

    def _come_closer(
        self, call: Call, reading: Reading, goal: Goal, short: Tensor, attempt: Attempt
    ) -> None:
        """Give rows that fell short the best confidence that a short bisection finds."""
        table, head = call.table, call.deployed.head
        if not short.any() or (goal.threshold is None and not head.is_probability):
            return

        def confidence(points: Tensor) -> Tensor:
            return goal.of_target(head.scores(reading.outputs(table, points.numpy())).confidence)

        call = replace(call, budget=call.budget.share(CLOSER_SHARE))
        reached = confidence(attempt.points)
        missed = torch.full_like(reached, 0.5) if goal.threshold is None else goal.threshold
        for _ in range(CLOSER_ROUNDS):
            halfway = replace(goal, threshold=(reached + missed) / 2)
            trial = self._attempt(call, reading, halfway, short, Attempt.unchanged(table.origin))
            found = confidence(trial.points)
            closer = short & (goal.sign * (found - reached) > 0)
            attempt.points[closer] = trial.points[closer]
            attempt.iterations.add_(trial.iterations)
            missed = torch.where(closer, missed, (reached + missed) / 2)
            reached = torch.where(closer, found, reached)
