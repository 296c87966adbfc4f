"""The user's classifier or function, as one kind of thing that scores batches."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...problem.containers import as_array
from ...problem.goal import Goal, Scores
from ...problem.tolerances import NEAR_TIE

# Log-odds go on as a straight line beyond this distance from 0 and 1.
EDGE = 1e-12
SEVERAL_OUTPUTS = "This model has several outputs. Explain one, as a function."


@dataclass(frozen=True)
class Responder:
    """How to ask a model, and read its decision.

    Attributes:
        respond: Gives (N,) scores of the second class, or (N, classes).
        classes: The labels, if the model has any.
        is_margin: Whether (N,) scores are centred on zero rather than probabilities.
        threshold: The second class is decided when its score reaches this.
        predict: The model's own decision, which is asked for when the top two scores are within
            `doubt` of each other.
        label_cutoff: If labels are independent, each is decided when its score is above this.
        any_range: Whether the goal is on a single score itself, which so needs no threshold.
    """

    respond: Callable[[Any], Any]
    classes: np.ndarray | None = None
    is_margin: bool = False
    threshold: float | None = None
    predict: Callable[[Any], Any] | None = None
    doubt: float = -math.inf
    label_cutoff: float | None = None
    any_range: bool = False

    @classmethod
    def of(cls, model: Any, threshold: Any, doubt: float = math.inf) -> Responder:
        scorer = cls._of_model(model, doubt)
        scorer = scorer if threshold is None else scorer._with_threshold(model, threshold)
        if scorer.classes is not None:
            scorer.check_classes(len(scorer.classes))
        return scorer

    def _with_threshold(self, model: Any, threshold: Any) -> Responder:
        if isinstance(threshold, bool) or not isinstance(threshold, Real):
            raise TypeError(f"threshold must be a number, got {threshold!r}.")
        level = float(threshold)
        if not math.isfinite(level):
            raise ValueError(f"threshold must be finite, got {threshold!r}.")
        is_probability = hasattr(model, "predict_proba")
        if is_probability and not 0 <= level <= 1 + 1e-9:
            raise ValueError(f"threshold is on predict_proba, so it cannot be {threshold!r}.")
        is_margin = self.is_margin or not (is_probability or 0 < level < 1)
        return replace(self, threshold=level, is_margin=is_margin, doubt=-math.inf)

    @classmethod
    def _of_model(cls, model: Any, doubt: float) -> Responder:
        classes, predict = getattr(model, "classes_", None), getattr(model, "predict", None)
        if classes is not None:
            if isinstance(classes, list) and isinstance(classes[0], np.ndarray):
                raise ValueError(SEVERAL_OUTPUTS)
            classes = np.asarray(classes)
        if classes is None or predict is None:
            doubt = -math.inf
        for name in ("predict_proba", "decision_function"):
            if hasattr(model, name):
                is_margin = name == "decision_function"
                return cls(getattr(model, name), classes, is_margin, None, predict, doubt)
        if classes is not None and predict is not None:
            return cls(lambda batch: as_array(predict(batch))[:, None] == classes, classes)
        if predict is None and not callable(model):
            raise TypeError(
                "model must be a classifier, a Hugging Face pipeline or a function that gives "
                f"scores, got {type(model).__name__}."
            )
        return cls(model if predict is None else predict, classes)

    def for_level(self, target: Any) -> Responder:
        """This scorer, for a call that gives `at_least` or `at_most`."""
        second = 1 if self.classes is None else self.classes[-1]
        named = [] if target is None else np.ravel(as_array(target)).tolist()
        return replace(self, any_range=all(label == second for label in named))

    def labels(self, scores: Scores) -> np.ndarray:
        """The model's own, or else the numbers of the columns."""
        return np.arange(scores.confidence.shape[1]) if self.classes is None else self.classes

    def check_classes(self, count: int) -> None:
        if count < 2:
            raise ValueError("This model was fitted on one class, so nothing can change it.")
        if self.threshold is not None and count != 2:
            raise ValueError(f"threshold needs a model of two classes, but this one has {count}.")

    def confidence(
        self, batch: Any, count: int, columns: int | None = None
    ) -> tuple[np.ndarray, bool]:
        """(count, classes) scores, checked; and whether they stand for one score and no classifier.

        `columns` is how many classes earlier batches had.
        """
        returned = self.respond(batch)
        try:
            scores = as_array(returned).astype(float)
        except (TypeError, ValueError):
            raise TypeError(f"The model must return numbers, got {returned!r:.100}.") from None
        shape = scores.shape
        if is_single := scores.ndim == 1 or shape[1:] == (1,):
            scores = self._paired(scores.ravel())
        columns = columns if self.classes is None else len(self.classes)
        if scores.ndim != 2 or scores.shape != (count, columns or scores.shape[1]):
            raise ValueError(
                f"The model returned shape {shape} for {count} rows. It must give ({count},) or "
                f"({count}, {columns or 'classes'}) scores."
            )
        if not np.isfinite(scores).all():
            row = int(np.isfinite(scores).all(1).argmin())
            shown = f", such as {batch[row]!r:.100}" if isinstance(batch, list) else ""
            raise ValueError(f"The model returned NaN or infinite scores for some rows{shown}.")
        self.check_classes(scores.shape[1])
        return scores, is_single and (self.classes is None or self.predict is None)

    def _paired(self, scores: np.ndarray) -> np.ndarray:
        if self.is_margin:
            return np.c_[-scores, scores]
        must_be_probability = self.threshold is None and not self.any_range
        if must_be_probability and ((scores < -NEAR_TIE) | (scores > 1 + NEAR_TIE)).any():
            raise ValueError(
                f"The model's scores run from {scores.min():.3g} to {scores.max():.3g}, so they "
                "are not probabilities. Give the threshold between its two classes, or give "
                "at_least or at_most and no target."
            )
        return np.c_[1 - scores, scores]

    def winners(self, confidence: np.ndarray, rows_at: Callable[[np.ndarray], Any]) -> np.ndarray:
        """Each row's decided column. `rows_at` gives the batch at some positions."""
        if self.threshold is not None:
            return (confidence[:, 1] >= self.threshold).astype(np.intp)
        winners = confidence.argmax(1)
        if self.predict is not None and self.doubt >= 0:
            top = np.sort(confidence, axis=1)[:, -2:]
            close = np.flatnonzero(top[:, 1] - top[:, 0] <= self.doubt)
            if len(close):
                labels = as_array(self.predict(rows_at(close))).reshape(len(close), -1)
                if labels.shape[1] > 1:
                    raise ValueError(SEVERAL_OUTPUTS)
                winners[close] = (labels == self.classes).argmax(1)
        return winners

    def scores(self, confidence: np.ndarray, winners: np.ndarray) -> Scores:
        values = torch.from_numpy(confidence)
        if self.label_cutoff is not None:
            return Scores(values, values > self.label_cutoff, "multilabel")
        return Scores.with_winner(values, torch.from_numpy(winners))

    def margins(self, goal: Goal, scores: Scores, in_odds: np.ndarray) -> np.ndarray:
        """How far past the goal each row is, in log-odds where `in_odds`; it only steers."""

        def spread(values: Any) -> np.ndarray:
            inside = np.clip(values, EDGE, 1 - EDGE)
            return np.where(in_odds, np.log(inside / (1 - inside)) + (values - inside), values)

        own = goal.of_target(scores.confidence).numpy()
        if goal.threshold is not None:
            lead = spread(own) - spread(goal.threshold.numpy())
        elif self.label_cutoff is not None:
            lead = spread(own) - spread(self.label_cutoff)
        elif self.threshold is not None:
            second = spread(scores.confidence[:, 1].numpy()) - spread(self.threshold)
            lead = np.where(goal.target.numpy() == 1, second, -second)
        else:
            others = scores.confidence.scatter(1, goal.target[:, None], -torch.inf)
            lead = spread(own) - spread(others.amax(1).numpy())
        return goal.sign.numpy() * lead


def are_probabilities(scores: Scores, level: Tensor | None = None) -> np.ndarray:
    """Whether each row's scores, and any level that it must reach, lie between 0 and 1."""
    values = scores.confidence.numpy()
    values = values if level is None else np.c_[values, level.numpy()]
    return np.asarray(((values >= 0) & (values <= 1)).all(1))
