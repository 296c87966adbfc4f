"""Finding the estimator inside Pipelines, searches, calibrators and threshold classifiers."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ...errors import UnreadableError
from .natives import input_columns, revision

ALSO_WATCHED = ("_Booster", "_predictors", "func", "inverse_func")
SCALARS = int, float, str, bytes, np.generic
MOST_WEIGHTS_COMPARED = 20_000  # More would slow every call. Larger arrays are watched by identity.
CUTOFF_SETTINGS = frozenset({"threshold", "best_threshold_", "pos_label", "response_method"})
# Fitted copies come before the templates that they were made from.
NESTED_IN = (
    *("steps", "transformers_", "transformer_list", "calibrated_classifiers_"),
    *("best_estimator_", "estimator_", "regressor_", "transformers", "estimator", "regressor"),
)

Calibration = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Cutoff:
    """The class in `column` is predicted when its probability, or raw score, reaches `level`."""

    column: int
    level: float
    on_raw_score: bool

    def in_words(self, classes: np.ndarray) -> str:
        score = "a decision score" if self.on_raw_score else "a confidence"
        return f"The model predicts {classes[self.column]} from {score} of {self.level:.6g}."


@dataclass
class Unwrapped:
    """A deployed model taken apart.

    Attributes:
        steps: The transformers that run before `estimator`, in order.
        calibrate: Maps rows of the second class's raw score and probability to final confidences.
        cutoff: The decision rule, if it is not "the most probable class".
        classes: A classifier's labels. A calibrator may have given its estimator only their codes.
        target_steps: The transformers whose inverses a regressor's output passes, in order.
    """

    estimator: Any
    steps: list[Any] = field(default_factory=list)
    calibrate: Calibration | None = None
    cutoff: Cutoff | None = None
    classes: Any = None
    target_steps: list[Any] = field(default_factory=list)

    def columns(self) -> tuple[int, list[str] | None]:
        """How many columns the model reads, and their names if it was fitted with names."""
        first = next((s for s in self.steps if hasattr(s, "n_features_in_")), self.estimator)
        return input_columns(first)


class Fingerprint:
    """Detects a refit, which replaces or lengthens attributes; a moved cutoff; edited weights."""

    def __init__(self, estimators: list[Any]) -> None:
        self._estimators = list({id(x): x for one in estimators for x in layers(one)}.values())
        self._values, self._marks = self._take()

    def is_stale(self) -> bool:
        values, marks = self._take()
        return any(map(operator.is_not, values, self._values)) or marks != self._marks

    def _take(self) -> tuple[list[Any], list[Any]]:
        """What is compared by identity, and what by value."""
        values, marks = [], []
        for estimator in self._estimators:
            held = getattr(estimator, "__dict__", {})
            marks.append(revision(estimator))
            for name in _watched(tuple(held)):
                value = held[name]
                if name in ("coef_", "intercept_") and np.size(value) <= MOST_WEIGHTS_COMPARED:
                    marks.append(np.asarray(getattr(value, "data", value)).tobytes())
                elif name in CUTOFF_SETTINGS:
                    marks.append(str(value))
                elif not isinstance(value, SCALARS):
                    values.append(value)
            if isinstance(estimator, Pipeline):
                values += [step for _, step in estimator.steps]
        return values, marks + [len(value) if isinstance(value, list) else 0 for value in values]


@cache
def _watched(names: tuple[str, ...]) -> list[str]:
    """Those of an estimator's attributes that fitting sets, or that move its cutoff."""
    return [
        name for name in names if name.endswith("_") or name in (*ALSO_WATCHED, *CUTOFF_SETTINGS)
    ]


def layers(model: Any) -> Iterator[Any]:
    """`model`, and all the steps and wrapped estimators that its predictions pass through."""
    yield model
    if not isinstance(model, BaseEstimator) or isinstance(model, SelectorMixin):
        return
    held = vars(model)
    inner: Any = next((held[name] for name in NESTED_IN if name in held), [])
    if isinstance(model, CalibratedClassifierCV) and isinstance(inner, list):
        inner = [calibrated.estimator for calibrated in inner]
    for entry in inner if isinstance(inner, list | tuple) else [inner]:
        yield from layers(entry[1] if isinstance(entry, tuple | list) else entry)
    if isinstance(model, TransformedTargetRegressor):
        yield from layers(target_transformer(model))


def is_frozen(model: Any) -> bool:
    return type(model).__name__ == "FrozenEstimator"  # scikit-learn 1.5 has none to import.


def target_transformer(model: TransformedTargetRegressor) -> Any:
    return getattr(model, "transformer_", model.transformer)


def unwrap(model: Any) -> Unwrapped:
    found = Unwrapped(model)
    while _peel(found):
        pass
    _require_fitted(found.estimator)
    if isinstance(found.estimator, OutlierMixin):
        found.classes = np.array([-1, 1])
    elif found.classes is None:
        found.classes = getattr(found.estimator, "classes_", None)
    return found


def _peel(found: Unwrapped) -> bool:
    """Take off the outermost wrapper, if there is one."""
    model = found.estimator
    if isinstance(model, Pipeline):
        # Samplers, in imbalanced-learn's pipelines, act only while fitting.
        found.steps += [s for _, s in model.steps[:-1] if not hasattr(s, "fit_resample")]
        found.estimator = model.steps[-1][1]
    elif is_frozen(model):
        found.estimator = model.estimator
    elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        found.estimator = getattr(model, "estimator_", model.estimator)
        _require_fitted(found.estimator)
        found.cutoff = found.cutoff or (
            None if found.calibrate else _cutoff(model, found.estimator)
        )
    elif isinstance(model, CalibratedClassifierCV):
        _require_fitted(model)
        if len(model.calibrated_classifiers_) > 1 or found.calibrate or len(model.classes_) != 2:
            raise UnreadableError(
                "CalibratedClassifierCV can be seen through only as one calibrator around one "
                "two-class model. Fit it with ensemble=False, or on a FrozenEstimator."
            )
        (calibrated,) = model.calibrated_classifiers_
        found.estimator, found.calibrate = calibrated.estimator, _calibration(calibrated)
        found.classes = model.classes_
    elif isinstance(model, TransformedTargetRegressor):
        _require_fitted(model)
        steps = [s for s in layers(model.transformer_) if not isinstance(s, Pipeline | str | None)]
        found.estimator, found.target_steps = model.regressor_, steps[::-1] + found.target_steps
    elif hasattr(model, "refit") and hasattr(model, "estimator"):
        if not hasattr(model, "best_estimator_"):
            raise ValueError(
                f"{type(model).__name__} has no best_estimator_. Fit it with refit=True."
            )
        found.estimator = model.best_estimator_
    else:
        return False
    return True


def _cutoff(model: Any, inner: Any) -> Cutoff:
    raw = model.response_method == "decision_function" or not hasattr(inner, "predict_proba")
    if isinstance(model, TunedThresholdClassifierCV):
        return Cutoff(_tuned_column(model, inner), float(model.best_threshold_), raw)
    level = (0.0 if raw else 0.5) if model.threshold == "auto" else float(model.threshold)
    return Cutoff(
        1 if model.pos_label is None else list(inner.classes_).index(model.pos_label), level, raw
    )


def _tuned_column(model: TunedThresholdClassifierCV, inner: Any) -> int:
    """The positive class. It is not public, so see what is predicted when every score passes."""
    alone = copy.copy(model)
    alone.estimator_, alone.best_threshold_ = _Given(inner), -np.inf
    (positive,) = TunedThresholdClassifierCV.predict(alone, np.zeros((1, 2)))
    return list(inner.classes_).index(positive)


class _Given(ClassifierMixin, BaseEstimator):
    """Stands in for a two-class model; each input row is its raw score and its probability."""

    def __init__(self, like: Any) -> None:
        self.like, self.classes_ = like, like.classes_

    def fit(self, *_: Any) -> _Given:
        """Never called, but scikit-learn accepts only estimators that have it."""
        return self

    @available_if(lambda self: hasattr(self.like, "decision_function"))
    def decision_function(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, 0]

    @available_if(lambda self: hasattr(self.like, "predict_proba"))
    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        return np.c_[1 - rows[:, 1], rows[:, 1]]


def _calibration(calibrated: Any) -> Calibration:
    """The fitted calibrator on given scores. It picks its own input, which varies by version."""
    alone = copy.copy(calibrated)
    alone.estimator = _Given(calibrated.estimator)
    # Its checks take a millisecond, so they are left out where the curve alone gives the same.
    trials = np.c_[np.linspace(-8, 8, 101), np.linspace(0, 1, 101)]
    expected = alone.predict_proba(trials)
    for curve, column in product(getattr(calibrated, "calibrators", ()), (0, 1)):
        if np.array_equal((direct := partial(_on_curve, curve, column))(trials), expected):
            return direct
    return alone.predict_proba


def _on_curve(curve: Any, column: int, scores: np.ndarray) -> np.ndarray:
    second = np.reshape(curve.predict(scores[:, column]), (len(scores), -1))[:, -1].astype(float)
    return np.stack([1 - second, second.clip(max=1)], axis=1)


def _require_fitted(model: Any) -> None:
    if not hasattr(model, "predict") or not hasattr(model, "fit"):
        raise TypeError(
            f"model must be a fitted scikit-learn estimator, got {type(model).__name__}. For "
            "a PyTorch model use ConstrainedAttribution."
        )
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise ValueError(f"This {type(model).__name__} is not fitted. Call fit first.") from None
