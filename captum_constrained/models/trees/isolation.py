"""Reading an IsolationForest, whose trees add up how hard a row is to set apart."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.ensemble import IsolationForest

from ..estimator.links import Link
from ..estimator.wrappers import Cutoff
from .ensemble import Ensemble, Tree
from .tree_model import TreeModel


def path_lengths(model: IsolationForest) -> Ensemble:
    """A row's mean path length, over that expected of any row. Short paths mark outliers.

    `model.score_samples` is `-2 ** -length`, so an inlier has at least `-log2(-model.offset_)`.
    """
    trees, width = [], model.n_features_in_
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        fitted = member.tree_
        lengths = fitted.compute_node_depths() + _expected_length(fitted.n_node_samples) - 1.0
        tree = replace(Tree.of(fitted), values=lengths[:, None])
        trees.append(tree if len(columns) == width else tree.on(columns))
    expected = float(_expected_length(np.array(model.max_samples_)))
    if expected == 0:
        raise ValueError("This IsolationForest has one row in each tree. Raise max_samples.")
    return Ensemble.of(trees, np.zeros(1), len(trees) * expected, width)


def read_isolation_forest(model: IsolationForest) -> TreeModel:
    forest, decision = path_lengths(model), partial(_decision, float(model.offset_))
    # This repeats the model's arithmetic. `contamination` can put rows right on the cutoff.
    link = Link("margin", 1, cutoff=Cutoff(1, 0.0, False), inverse_links=(decision,))
    return TreeModel(forest, link, in_single=True)


def _decision(offset: float, lengths: np.ndarray) -> np.ndarray:
    return -(2**-lengths) - offset


def _expected_length(rows: np.ndarray) -> np.ndarray:
    """The mean depth that a tree would need to set apart each of this many rows."""
    many = np.maximum(rows, 3)
    length = 2.0 * (np.log(many - 1.0) + np.euler_gamma) - 2.0 * (many - 1.0) / many
    return np.where(rows > 2, length, rows == 2)
