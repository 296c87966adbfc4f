"""Reading scikit-learn's own trees, through their public `tree_`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from ...errors import UnreadableError
from ...problem.tolerances import SUM_NOISE
from ..estimator.links import Link
from .ensemble import Ensemble, Tree, cut_in_single
from .tree_model import TreeModel

SINGLE_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
AVERAGED = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)


def read_trees(model: Any) -> TreeModel:
    name = type(model).__name__
    if getattr(model, "n_outputs_", 1) > 1:
        raise ValueError(f"This {name} has several outputs. Fit one model for each.")
    if isinstance(model, SINGLE_TREES + AVERAGED):
        trees = [_tree(each.tree_) for each in getattr(model, "estimators_", [model])]
        outputs = trees[0].values.shape[1]
        forest = Ensemble.of(trees, np.zeros(outputs), len(trees), model.n_features_in_)
        return TreeModel(forest, Link("mean" if is_classifier(model) else "value", outputs), True)
    if isinstance(model, BOOSTED):
        return _gradient_boosting(model)
    from .boosters import read_booster

    return read_booster(model)


def _tree(fitted: Any, rate: float = 1.0, output: int = 0) -> Tree:
    return Tree(
        fitted.feature,
        cut_in_single(fitted.threshold),
        fitted.children_left,
        fitted.children_right,
        fitted.missing_go_to_left,
        rate * fitted.value[:, 0],
        output,
    )


def _gradient_boosting(model: Any) -> TreeModel:
    if model.init_ != "zero" and not isinstance(model.init_, DummyClassifier | DummyRegressor):
        raise UnreadableError(
            f"This {type(model).__name__} starts from init={type(model.init_).__name__}, which "
            "is not a constant, so its trees alone do not give its prediction."
        )
    outputs = model.estimators_.shape[1]
    trees = [
        _tree(each.tree_, model.learning_rate, output)
        for stage in model.estimators_
        for output, each in enumerate(stage)
    ]
    forest = Ensemble.of(trees, np.zeros(outputs), 1, model.n_features_in_)
    # The starting score is not public, so it is read off one prediction.
    anywhere = np.zeros((1, forest.width))
    names = getattr(model, "feature_names_in_", None)
    row = anywhere if names is None else pd.DataFrame(anywhere, columns=names)
    raw = (model.decision_function if is_classifier(model) else model.predict)(row)
    forest = replace(forest, bases=raw.ravel() - forest.outputs(anywhere)[0])
    function = "value" if not is_classifier(model) else "sigmoid" if outputs == 1 else "softmax"
    slope = 2.0 if model.loss == "exponential" else 1.0
    return TreeModel(
        forest, Link(function, outputs, slope, noise=SUM_NOISE * forest.magnitude), True
    )
