"""A scoring function, or an object that does not name its classes, as an estimator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...problem.containers import as_array
from ...problem.tolerances import SINGLE_NOISE

MOST_WHOLE_LABELS = 20  # Whole numbers with more values than this are scores, such as points.


def as_estimator(function: Callable[[Any], Any], examples: Any, classes: Any = None) -> Any:
    """`function` behind the methods that suit what it returns for the rows `examples`.

    Args:
        classes: The labels of its outputs, if they are known.
    """
    output = _output(function, examples)
    if output.ndim == 2:
        sums_to_one = (np.abs(np.nansum(output, axis=1) - 1) < SINGLE_NOISE).all()
        kind = Probabilities if sums_to_one and not (output < 0).any() else Margins
        return kind(function, np.arange(output.shape[1]) if classes is None else classes)
    if output.dtype.kind == "f":
        is_probability = not ((output < 0) | (output > 1)).any()
        return OneProbability(function, np.arange(2)) if is_probability else Function(function)
    labels = np.unique(output)
    if set(labels.tolist()) <= {0, 1}:  # A rare class may not have come up.
        labels = np.array([0, 1], output.dtype)
    if output.dtype.kind in "iu" and len(labels) > MOST_WHOLE_LABELS:
        return Function(function)
    return Function(function, labels if classes is None else classes)


def _output(function: Callable[[Any], Any], rows: Any) -> np.ndarray:
    output = as_array(function(rows))
    if output.ndim not in (1, 2) or len(output) != len(rows):
        raise ValueError(
            f"The model must return a number, a label or a row of scores for each row. For "
            f"{len(rows)} rows it returned shape {output.shape}."
        )
    return output[:, 0] if output.shape[1:] == (1,) else output


class Function:
    """It returns a number for each row, or one of `classes_`."""

    def __init__(self, function: Callable[[Any], Any], classes: Any = None) -> None:
        self.function, self.classes_ = function, None if classes is None else np.asarray(classes)

    def predict(self, rows: Any) -> np.ndarray:
        return _output(self.function, rows)


class Margins(Function):
    """It returns a score for each class, and the largest decides."""

    def decision_function(self, rows: Any) -> np.ndarray:
        return _output(self.function, rows)

    def predict(self, rows: Any) -> np.ndarray:
        assert self.classes_ is not None
        return self.classes_[self.decision_function(rows).argmax(1)]


class Probabilities(Margins):
    """It returns a probability for each class."""

    def predict_proba(self, rows: Any) -> np.ndarray:
        return self.decision_function(rows)


class OneProbability(Probabilities):
    """It returns the probability of class 1."""

    def decision_function(self, rows: Any) -> np.ndarray:
        output = _output(self.function, rows)
        return np.c_[1 - output, output]
