"""Seeing through a deployed model, and checking what was seen against its own answers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from ...errors import UnreadableError
from ...inputs.table.inputs import TableInputs
from ...inputs.table.schema import Schema
from ...problem.goal import Scores
from ...problem.tolerances import NEAR_TIE, READING_ERROR, SINGLE_EPS, SUM_NOISE
from .deployed import Deployed
from .hidden import Hidden
from .lineage import Branch, Signal, dropped_categories, trace
from .links import Link
from .natives import input_columns
from .own_code import own_method
from .probing import PROBE_CELLS, Prober
from .wrappers import Fingerprint, Unwrapped, layers


def as_numbers(inputs: Any) -> np.ndarray:
    """What a Pipeline hands its estimator, as a float64 matrix."""
    if isinstance(inputs, pd.DataFrame):
        return inputs.to_numpy(float, na_value=np.nan)
    return np.asarray(inputs.toarray() if hasattr(inputs, "toarray") else inputs, float)


def agree(ours: Scores, true: Scores) -> bool:
    """Whether our scores are so near the model's own that no closer look is needed."""
    errors = (ours.confidence - true.confidence).abs()
    return bool((errors <= READING_ERROR).all()) and ours.decided.equal(true.decided)


class Traced(Deployed):
    """A deployed model in which each input of the estimator follows one raw column, or is hidden.

    Args:
        link: The inner estimator's last stage.
        is_used: Flags the estimator's inputs that its predictions depend on.
        encode: Turns the estimator's input into the numbers that it works on.
        native_levels: The estimator's own categorical inputs, and the values that it knows.
        native_codes: Codes that such inputs may take, if there is no `data` to show them all.
        dtype_levels: The values that it knows for each input of dtype "category", in order.
        must_be_affine: Whether bins and monotone steps are to be hidden too.
    """

    def __init__(
        self,
        model: Any,
        parts: Unwrapped,
        data: Any,
        link: Link,
        is_used: np.ndarray,
        encode: Callable[[Any], np.ndarray] = as_numbers,
        native_levels: Mapping[int, Sequence[Any]] | None = None,
        native_codes: Mapping[int, Sequence[int]] | None = None,
        dtype_levels: Sequence[Sequence[Any]] = (),
        must_be_affine: bool = False,
    ) -> None:
        self._steps, self._encode = parts.steps, encode
        self._has_own_code = any(map(own_method, layers(model)))
        self.link, (width, names) = link.inside(parts), parts.columns()
        name = type(parts.estimator).__name__
        self._is_used, self._branches = is_used, list[Branch]()
        self.signals = trace(parts.steps, list(map(Signal, range(width))), self._branches)
        if len(self.signals) != (taken := input_columns(parts.estimator)[0]):
            raise UnreadableError(
                f"Cannot see through this Pipeline: its steps seem to give {len(self.signals)} "
                f"columns, but {name} takes {taken}."
            )
        if must_be_affine:
            self.signals = list(map(self._unless_bent, self.signals))
        self.hidden = Hidden.of(self.signals, self._branches, is_used)
        seen = {at: s for at, s in enumerate(self.signals) if not self.hidden.is_hidden[at]}
        if not seen:
            raise UnreadableError(" ".join(dict.fromkeys(b.refusal for b in self.hidden.branches)))
        taken_in = [*dropped_categories(parts.steps, width), *seen.values()]
        encoded = [s for s in (*taken_in, *self.signals) if s.levels is not None]
        # An imputer's text for missing values is not a level to move to, unless `data` has it too.
        levels: dict[int, Sequence[Any]] = {
            s.source: [level for level in s.levels if data is not None or level != s.placeholder]
            for s in {s.source: s for s in encoded}.values()
            if s.levels is not None
        }
        codes = {at: known if data is None else () for at, known in (native_codes or {}).items()}
        for position, known in {**(native_levels or {}), **codes}.items():
            if position in seen and seen[position].edges is None:
                levels.setdefault(seen[position].source, known)
        read = {signal.source for signal in taken_in}
        raw = [signal.source for signal in self.signals if signal.is_raw]
        super().__init__(
            model,
            name=name,
            classes=None if link.function == "value" else parts.classes,
            response="predict_proba" if self.link.is_probability else "decision_function",
            cutoff=self.link.cutoff if self.link.is_probability else parts.cutoff,
            schema=Schema.learn(
                data, names, width, levels, read, dtype_levels, raw, self.hidden.held
            ),
            by_name=names is not None,
            fingerprint=Fingerprint([model, *parts.steps, parts.estimator]),
        )

    def _unless_bent(self, signal: Signal) -> Signal:
        if signal.bent_by is None or signal.levels is not None or signal.is_opaque:
            return signal
        refusal = f"Cannot see through the step {signal.bent_by} with more than two classes."
        self._branches.append(Branch(None, frozenset([signal.source]), refusal))
        return replace(signal, branches=(*signal.branches, self._branches[-1]))

    def with_frozen(self, columns: Collection[int]) -> Traced:
        """The same model, with the user's own code hidden where it reads only these columns."""
        hidden = Hidden.of(self.signals, self._branches, self._is_used, columns)
        if hidden.is_hidden.all():
            return self
        traced = copy.copy(self)
        traced.hidden = hidden
        return traced

    def hidden_values(self, table: TableInputs, rows: np.ndarray) -> sparse.csr_array:
        """(rows, needed) what the hidden inputs hold, which no allowed change moves."""
        needed, size = self.hidden.needed, max(1, PROBE_CELLS // len(self.signals))
        parts = []
        for start in range(0, len(rows), size):
            some = table.for_model(table.frame.take(rows[start : start + size]), self.by_name)
            parts.append(sparse.csr_array(self._transform(some)[:, needed]))
        return sparse.vstack(parts, format="csr")

    def for_first_row(self, form: Any, table: TableInputs) -> Any:
        """`form` with the hidden inputs that probes have."""
        if len(self.hidden.needed) == 0:
            return form
        prober = self.prober(table)
        row = table.for_model(prober.frame(table.origin[:1].numpy()), self.by_name)
        return form.given(self._transform(row)[0, self.hidden.needed])

    @property
    def has_steps(self) -> bool:
        return bool(self._steps)

    def prober(self, table: TableInputs, in_double: bool = False) -> Prober:
        return Prober(table, self.signals, self.hidden, self._transform, self.by_name, in_double)

    def estimator_input(self, table: TableInputs) -> Any:
        """The table's first row, as the steps hand it to the estimator."""
        return self._through_steps(table.for_model(table.frame[:1], self.by_name))

    def _through_steps(self, rows: Any) -> Any:
        for step in self._steps:
            rows = rows if step is None or isinstance(step, str) else step.transform(rows)
        return rows

    def _transform(self, rows: Any) -> np.ndarray:
        return self._encode(self._through_steps(rows))

    def _winner(self, confidence: np.ndarray) -> np.ndarray | None:
        """`check_reading` has shown how it decides, so it is asked only where rounding may tell."""
        link, margin = self.link, max(10 * SUM_NOISE, 4 * self.link.eps)
        if (cutoff := link.cutoff) is None:
            ranked = np.sort(confidence, axis=1)
            is_close = link.function != "mean" and (ranked[:, -1] - ranked[:, -2] < margin).any()
            return None if is_close else confidence.argmax(1)
        if cutoff.on_raw_score or not link.is_probability or self._has_own_code:
            return None
        own = confidence[:, cutoff.column]
        # NumPy compares float32 scores with the level in float32.
        margins = np.where(own == own.astype(np.float32), max(margin, 4 * SINGLE_EPS), margin)
        if not (np.abs(own - cutoff.level) > margins).all():
            return None
        return np.where(own > cutoff.level, cutoff.column, 1 - cutoff.column)

    def ask_at_probes(
        self,
        table: TableInputs,
        points: np.ndarray,
        random: np.random.Generator,
        missing_columns: Sequence[int] = (),
    ) -> tuple[np.ndarray, Scores]:
        """Give `points` random categories and, in `missing_columns`, some NaNs; then ask the model.

        Returns the points as the model saw them, and its answer.
        """
        prober, points = self.prober(table), points.copy()
        for position, codes in table.codes.items():
            points[:, position] = random.choice(list(codes.values()), len(points))
        for position, dtype in enumerate(table.dtypes):
            # LightGBM rounds an array of integers to float32, though not these floats.
            if dtype.kind in "iu" and position not in table.codes and not self.by_name:
                points[:, position] = points[:, position].astype(np.float32)
        points = prober.held(points)
        for position in missing_columns:
            points[random.random(len(points)) < 0.2, position] = np.nan
        return points, self.score(table, prober.frame(points), always_predict=True)

    def check_reading(
        self, outputs: np.ndarray, true: Scores, rounding: np.ndarray | float = 0.0
    ) -> None:
        """Refuse the model unless our outputs give its own confidences and decisions."""
        if self.link.inverse_links:  # Outside their domain the model gives no number to compare.
            defined = true.confidence.isfinite().all(1)
            rounding = np.broadcast_to(rounding, (len(outputs), 1))[defined.numpy()]
            outputs, true = outputs[defined.numpy()], true.take(defined)
        ours = self.link.scores(outputs)
        if agree(ours, true):
            return
        tolerance = max(READING_ERROR, 300 * self.link.eps) * (1 + true.confidence.abs().max())
        tolerance = tolerance + 2 * torch.as_tensor(rounding).reshape(-1, 1)
        # A steep calibrator magnifies rounding, so confidences are compared over a band of outputs.
        band = np.zeros_like(outputs)
        band[:, -1:] = max(4 * self.link.noise, NEAR_TIE) + rounding
        sides = [self.link.scores(outputs + sign * band) for sign in (-1, 1)]
        spread = (sides[0].confidence - sides[1].confidence).abs()
        errors = (ours.confidence - true.confidence).abs()
        if not (errors <= tolerance + spread).all():
            raise UnreadableError(
                f"Our reading of this {type(self.model).__name__} differs from its own "
                f"predictions, by up to {errors.max():.2g}. A "
                f"subclass or a setting of {self.name} may change how it predicts."
            )
        if self.classes is not None:
            top = ours.confidence.topk(2).values
            clear = (sides[0].decided == sides[1].decided).all(1) & (
                top[:, 0] - top[:, 1] > tolerance[:, 0]
            )
            if (clear & (ours.decided != true.decided).any(1)).any():
                raise UnreadableError(
                    f"This {type(self.model).__name__} does not predict the class that its own "
                    "confidences imply. For proofs with another decision threshold, use "
                    "FixedThresholdClassifier."
                )
