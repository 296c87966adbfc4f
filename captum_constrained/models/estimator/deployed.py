"""The user's model of a table as deployed: what it takes, and what it answers."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from joblib import parallel_config
from torch import Tensor

from ...inputs.table.inputs import TableInputs
from ...inputs.table.schema import Schema
from ...problem.goal import Scores, label_columns
from ...problem.layout import Layout
from ..protocol import Description
from .wrappers import Cutoff, Fingerprint

Response = Literal["predict_proba", "decision_function", "predict"]


@dataclass(eq=False)
class Deployed:
    """A model that can be asked, through scikit-learn's methods.

    Attributes:
        name: The class of the estimator inside it.
        classes: Its labels, or None if it predicts a number.
        response: The method that gives a classifier's confidences.
        cutoff: Its decision rule, if that is known and is not "the most confident class".
        by_name: Whether it takes a frame with named columns.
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
        score = "a decision score" if cutoff.on_raw_score else "a confidence"
        words = f"The model predicts {classes[cutoff.column]} from {score} of {cutoff.level:.6g}."
        return Description(classes, cutoff=words)

    def parse_target(self, target: Any, layout: Layout) -> Tensor | None:
        """Labels from `classes_` as (N,) columns."""
        if target is None:
            return None
        if self.classes is None:
            raise ValueError(f"{self.name} predicts a number, so it has no target={target!r}.")
        return label_columns(target, self.classes, layout)

    def score(
        self, table: TableInputs, changed: pd.DataFrame | np.ndarray, always_predict: bool = False
    ) -> Scores:
        """The model's own answer for rows that have the table's columns."""
        # A forest on several threads adds its trees in any order, and so rounds in any way.
        with parallel_config(backend="sequential"):
            return self._score(table.for_model(changed, self.by_name), always_predict)

    def _score(self, rows: Any, always_predict: bool) -> Scores:
        model = self.model
        if self.classes is None:
            values = torch.tensor(np.reshape(model.predict(rows), (-1, 1)), dtype=torch.float64)
            return Scores(values, torch.zeros_like(values, dtype=torch.bool), "regression")
        confidence = np.array(getattr(model, self.response)(rows), float)
        confidence = np.c_[-confidence, confidence] if confidence.ndim == 1 else confidence
        winner = confidence.argmax(1)
        if always_predict or self._needs_predict(confidence):
            winner = (np.reshape(model.predict(rows), (-1, 1)) == self.classes).argmax(1)
        return Scores.with_winner(torch.from_numpy(confidence), torch.from_numpy(winner))

    def _needs_predict(self, confidence: np.ndarray) -> bool:
        """Whether `predict` may name another class than the most confident one."""
        return True
