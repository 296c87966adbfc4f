"""The user's model of a table as deployed: what it takes, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from joblib import parallel_config
from torch import Tensor

from ...inputs.table.inputs import TableInputs
from ...inputs.table.polars_frames import as_polars
from ...inputs.table.schema import Schema
from ...problem.goal import Request, Scores, Task, label_columns, label_mask
from ...problem.layout import Layout
from ..protocol import Description
from .functions import OneProbability
from .wrappers import Cutoff, Fingerprint

Response = Literal["predict_proba", "decision_function", "predict"]


@dataclass(eq=False)
class Deployed:
    """A model that can be asked, through scikit-learn's methods.

    Attributes:
        name: The class of the estimator inside it.
        classes: Its labels, or None if it predicts a number.
        response: The method that gives a classifier's confidences. With "predict" they are 1 for
            the predicted class and 0 for the others.
        cutoff: Its decision rule, if that is known and is not "the most confident class".
        by_name: Whether it takes a frame with named columns.
        polars_dtypes: If that frame is a polars one, its schema.
    """

    model: Any
    _: KW_ONLY
    name: str
    classes: np.ndarray | None
    response: Response
    cutoff: Cutoff | None
    schema: Schema
    by_name: bool
    fingerprint: Fingerprint
    polars_dtypes: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        self.classes = None if self.classes is None else np.asarray(self.classes)
        if self.classes is not None and len(self.classes) < 2:
            raise ValueError(f"This {self.name} was fitted on one class, so nothing can change it.")

    @property
    def is_probability(self) -> bool:
        return self.classes is not None and self.response == "predict_proba"

    def describe(self) -> Description:
        classes, cutoff = self.classes, self.cutoff
        if classes is None:
            return Description(class_names={0: "prediction"})
        if cutoff is None:
            return Description(classes)
        words = cutoff.in_words(classes)
        if cutoff.on_raw_score == self.is_probability:  # It is not on the score that is reported.
            return Description(classes, cutoff=words)
        level = cutoff.level if cutoff.column else self.is_probability - cutoff.level
        return Description(classes, cutoff=words, decision_threshold=level)

    def request(self, target: Any, at_least: Any, at_most: Any, layout: Layout) -> Request:
        """Check a call's goal against what this model can answer."""
        classes, has_level = self.classes, at_least is not None or at_most is not None
        if classes is None and not has_level:
            raise ValueError(f"{self.name} predicts a number. Give at_least, at_most or both.")
        if classes is None and target is not None:
            raise ValueError(f"{self.name} predicts a number, so it has no target={target!r}.")
        if classes is not None and has_level and self.response == "predict":
            raise ValueError(
                f"{self.name} gives labels but no confidence, for at_least or at_most. "
                "Give target alone, or a model that returns scores as floats."
            )
        is_probability, is_single = self.is_probability, isinstance(self.model, OneProbability)
        request = Request.parse(
            at_least,
            at_most,
            layout,
            probability=is_probability,
            ranges=classes is None or is_single,
        )
        request = replace(request, attributes_both_ways=is_probability)
        if target is None and has_level and is_single:
            target = 1  # A threshold is on the very number that the function returns.
        if target is None or classes is None:
            return request
        if not isinstance(target, Set):
            return replace(
                request, target=label_columns(target, classes, layout), wants_target=True
            )
        if at_most is not None:
            raise ValueError("A set as target asks for any one of its classes. Leave at_most out.")
        return replace(request, among=label_mask(target, classes))

    def as_given(self, table: TableInputs, changed: pd.DataFrame | np.ndarray) -> Any:
        """Rows that have the table's columns, as the model takes them."""
        rows = table.for_model(changed, self.by_name)
        return as_polars(rows, self.polars_dtypes) if self.polars_dtypes and self.by_name else rows

    def score(
        self, table: TableInputs, changed: pd.DataFrame | np.ndarray, always_predict: bool = False
    ) -> Scores:
        """The model's own answer for rows that have the table's columns."""
        # A forest on several threads adds its trees in any order, and so rounds in any way.
        with parallel_config(backend="sequential"):
            return self._score(self.as_given(table, changed), always_predict)

    def no_scores(self, count: int) -> Scores:
        """Scores of NaN for that many rows."""
        unknown = torch.full((count, 1 if self.classes is None else len(self.classes)), torch.nan)
        task: Task = "regression" if self.classes is None else "classification"
        return Scores(unknown.double(), torch.zeros_like(unknown, dtype=torch.bool), task)

    def _score(self, rows: Any, always_predict: bool) -> Scores:
        if self.classes is None:
            values = torch.from_numpy(self._per_row(self.model.predict(rows), rows).astype(float))
            return Scores.of_values(values)
        if self.response == "predict":
            decided = self._decided(rows)
            is_unknown = ~decided.any(1, keepdim=True)
            return Scores(decided.double().masked_fill(is_unknown, torch.nan), decided)
        confidence = np.array(getattr(self.model, self.response)(rows), float)
        confidence = np.c_[-confidence, confidence] if confidence.ndim == 1 else confidence
        if always_predict or (winner := self._winner(confidence)) is None:
            return Scores(torch.from_numpy(confidence), self._decided(rows))
        return Scores.with_winner(*map(torch.from_numpy, (confidence, winner)))

    def _decided(self, rows: Any) -> Tensor:
        return torch.from_numpy(self._per_row(self.model.predict(rows), rows) == self.classes)

    def _per_row(self, output: Any, rows: Any) -> np.ndarray:
        if np.size(output) != len(rows):
            raise ValueError(f"This {self.name} has several outputs. Fit one model for each.")
        return np.reshape(np.asarray(output), (-1, 1))

    def _winner(self, confidence: np.ndarray) -> np.ndarray | None:
        """The class that `predict` names in each row, or None if it has to be asked."""
        return confidence.argmax(1)
