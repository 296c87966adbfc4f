"""Boosters that do not keep to scikit-learn's conventions: native ones, and CatBoost's."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

TWO_CLASSES = ("binary:logistic", "binary", "cross_entropy")
MANY_CLASSES = ("multi:softprob", "multi:softmax", "multiclass", "multiclassova")


def with_methods(model: Any) -> Any:
    """A native Booster as an estimator; any other model as it is."""
    library = type(model).__module__.split(".")[0]
    if type(model).__name__ != "Booster" or library not in ("xgboost", "lightgbm"):
        return model
    regressor = NativeBooster(model)
    is_classifier = regressor.objective in TWO_CLASSES + MANY_CLASSES
    return NativeClassifier(model) if is_classifier else regressor


def library_of(model: Any) -> str | None:
    """The booster library that a model comes from, if any."""
    kind: type = type(model.booster if isinstance(model, NativeBooster) else model)
    return _library(kind)


@lru_cache
def _library(kind: type) -> str | None:
    homes = (parent.__module__.partition(".")[0] for parent in kind.__mro__)
    return next((home for home in homes if home in ("xgboost", "lightgbm", "catboost")), None)


def input_columns(model: Any) -> tuple[int, list[str] | None]:
    """How many columns a step or estimator takes, and their names unless it made them up."""
    if library_of(model) == "catboost":  # Once loaded from a file, it has only the names.
        width, names, prefix = len(model.feature_names_), list(model.feature_names_), ""
    else:
        width, names = model.n_features_in_, list(getattr(model, "feature_names_in_", ()))
        prefix = "Column_"
    return width, names if names and names != [f"{prefix}{n}" for n in range(width)] else None


def revision(model: Any) -> Hashable:
    """What changes when a booster is trained in place, which none of its attributes shows."""
    if isinstance(model, NativeBooster):
        booster = model.booster
        if model.is_xgboost:
            return booster.num_boosted_rounds()
        return booster.num_trees(), booster.best_iteration
    if library_of(model) == "catboost" and model.is_fitted():
        marks = map(model.get_metadata().get, ("model_guid", "binclass_probability_threshold"))
        return model.tree_count_, str(model.get_scale_and_bias()), *marks
    return None


class NativeBooster(BaseEstimator):
    """A Booster that predicts a number."""

    def __init__(self, booster: Any) -> None:
        self.booster, self.is_xgboost = booster, hasattr(booster, "save_config")
        if self.is_xgboost:
            learner = json.loads(booster.save_config())["learner"]
            self.objective, names = learner["objective"]["name"], booster.feature_names
            self.outputs = int(learner["learner_model_param"]["num_class"])
            self.n_features_in_ = booster.num_features()
        else:
            stated = re.search(r"^objective=(\w+)", booster.model_to_string(1), re.MULTILINE)
            self.objective, names = stated[1] if stated else "custom", booster.feature_name()
            self.outputs = booster.num_model_per_iteration()
            self.n_features_in_ = booster.num_feature()
        if names:
            self.feature_names_in_ = np.array(names, object)

    def fit(self, *_: Any) -> NativeBooster:
        """Never called, but scikit-learn takes nothing for an estimator without it."""
        return self

    def predict(self, rows: Any) -> np.ndarray:
        return self._output(rows)

    def _output(self, rows: Any, **options: Any) -> np.ndarray:
        if not self.is_xgboost:
            return self.booster.predict(rows)
        from xgboost import DMatrix

        return self.booster.predict(DMatrix(rows, enable_categorical=True), **options)


class NativeClassifier(ClassifierMixin, NativeBooster):
    """A Booster that predicts probabilities of the classes 0, 1 and so on."""

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(max(2, self.outputs))

    def predict_proba(self, rows: Any) -> np.ndarray:
        if self.objective == "multi:softmax":  # Its own output is only the winner.
            return softmax(self._output(rows, output_margin=True), axis=1)
        output = self._output(rows)
        return np.c_[1 - output, output] if output.ndim == 1 else output

    def predict(self, rows: Any) -> np.ndarray:
        return self.predict_proba(rows).argmax(1)
