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
from .ensemble import Ensemble, Tree
from .isolation import read_isolation_forest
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
        trees = [Tree.of(each.tree_) for each in getattr(model, "estimators_", [model])]
        outputs = trees[0].values.shape[1]
        forest = Ensemble.of(trees, np.zeros(outputs), len(trees), model.n_features_in_)
        return TreeModel(forest, Link("mean" if is_classifier(model) else "value", outputs), True)
    if isinstance(model, BOOSTED):
        return _gradient_boosting(model)
    if isinstance(model, ensemble.BaggingClassifier | ensemble.BaggingRegressor):
        return _bagging(model)
    if isinstance(model, ensemble.AdaBoostClassifier):
        return _adaboost(model)
    if isinstance(model, ensemble.IsolationForest):
        return read_isolation_forest(model)
    from .boosters import read_booster

    return read_booster(model)


def _members(model: Any) -> list[Any]:
    for member in model.estimators_:
        if not isinstance(member, SINGLE_TREES):
            raise UnreadableError(
                f"This {type(model).__name__} is made of {type(member).__name__}, not of trees."
            )
    return model.estimators_


def _bagging(model: Any) -> TreeModel:
    trees, outputs = [], model.n_classes_ if is_classifier(model) else 1
    for member, columns in zip(_members(model), model.estimators_features_, strict=True):
        # A member knows only the classes of its own sample, by their positions.
        read, known = Tree.of(member.tree_).on(columns), getattr(member, "classes_", [0])
        trees.append(replace(read, values=read.values @ np.eye(outputs)[known]))
    forest = Ensemble.of(trees, np.zeros(outputs), len(trees), model.n_features_in_)
    # With several jobs, it adds up each job's trees first.
    noise = 0.0 if model.n_jobs in (None, 1) else SUM_NOISE * forest.magnitude
    link = Link("mean" if is_classifier(model) else "value", outputs, noise=noise)
    return TreeModel(forest, link, True)


def _adaboost(model: Any) -> TreeModel:
    """SAMME: a tree adds its weight to the class it predicts, and takes as much from the rest."""
    trees, rivals = [], max(model.n_classes_ - 1, 1)
    for member, weight in zip(_members(model), model.estimator_weights_, strict=False):
        read = Tree.of(member.tree_)
        chosen = member.classes_[read.values.argmax(1), None] == model.classes_
        votes = np.where(chosen, weight, -weight / rivals)
        trees.append(replace(read, values=2 * votes[:, -1:] if rivals == 1 else votes))
    outputs, divisor = trees[0].values.shape[1], rivals * model.estimator_weights_.sum()
    forest = Ensemble.of(trees, np.zeros(outputs), divisor, model.n_features_in_)
    function = "sigmoid" if outputs == 1 else "softmax"
    return TreeModel(forest, Link(function, outputs, noise=SUM_NOISE * forest.magnitude), True)


def _gradient_boosting(model: Any) -> TreeModel:
    if model.init_ != "zero" and not isinstance(model.init_, DummyClassifier | DummyRegressor):
        raise UnreadableError(
            f"This {type(model).__name__} starts from init={type(model.init_).__name__}, which "
            "is not a constant, so its trees alone do not give its prediction."
        )
    outputs = model.estimators_.shape[1]
    trees = [
        Tree.of(each.tree_, model.learning_rate, output)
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
