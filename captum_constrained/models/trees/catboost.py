"""Reading CatBoost, from the JSON that it exports."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ...errors import UnreadableError
from ...problem.tolerances import SUM_NOISE
from ..estimator.links import Link
from ..estimator.traced import as_numbers
from ..estimator.wrappers import Cutoff
from .ensemble import Ensemble, Tree, cut_in_single
from .tree_model import TreeModel

LOG_LINKS = ("Poisson", "Tweedie")
ONE_LABEL = ("Logloss", "CrossEntropy", "Focal", "MultiClass")
HASHES = 2**32  # A split writes a category's hash with a sign, and the list of hashes without.


class Split(NamedTuple):
    """A test of one column: whether it is above `border`, or has the category with this `hash`."""

    column: int = -1
    border: float = 0.0
    missing_left: bool = True
    hash: float = np.nan


def read_catboost(model: Any) -> TreeModel:
    saved = _exported(model)
    features = saved["features_info"]
    if features.keys() & {"ctrs", "text_features", "embedding_features"}:
        raise UnreadableError(
            "This CatBoost model reads target statistics, text or embeddings. For proofs, fit it "
            "on numbers and categories, with one_hot_max_size at least the most levels of any."
        )
    scale, bases = saved["scale_and_bias"]
    trees = [_symmetric(each, features, scale) for each in saved.get("oblivious_trees", ())]
    trees += [_uneven(each, features, scale) for each in saved.get("trees", ())]
    forest = Ensemble.of(trees, bases, 1, len(model.feature_names_))
    categories = model.get_cat_feature_indices()
    return TreeModel(
        forest,
        _link(model, forest),
        in_single=True,
        encode=_Hashed(model) if categories else as_numbers,
        levels={column: [] for column in categories},
        needs_data=bool(categories),
    )


def _exported(model: Any, pool: Any = None) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _link(model: Any, forest: Ensemble) -> Link:
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    outputs, noise = len(forest.bases), SUM_NOISE * (1 + forest.magnitude)
    if not is_classifier(model) and outputs == 1:
        # The class CatBoost, unlike CatBoostRegressor, predicts raw values by default.
        is_log = loss in LOG_LINKS and any(
            kind.__name__ == "CatBoostRegressor" for kind in type(model).__mro__
        )
        return Link("value", 1, noise=noise, inverse_links=(np.exp,) * is_log)
    if not is_classifier(model) or loss not in ONE_LABEL:
        raise UnreadableError(
            f"The objective of this {type(model).__name__} ({loss!r}) is not read."
        )
    if outputs > 1:
        return Link("softmax", outputs, noise=noise)
    level = model.get_probability_threshold()
    return Link("sigmoid", 1, noise=noise, cutoff=None if level == 0.5 else Cutoff(1, level, False))


def _split(saved: Mapping[str, Any], features: Mapping[str, Any]) -> Split:
    if saved["split_type"] == "OneHotFeature":
        category = features["categorical_features"][saved["cat_feature_index"]]
        return Split(category["flat_feature_index"], hash=saved["value"] % HASHES)
    number = features["float_features"][saved["float_feature_index"]]
    missing_left = number["nan_value_treatment"] != "AsTrue"
    return Split(number["flat_feature_index"], np.float32(saved["border"]).item(), missing_left)


def _symmetric(saved: Mapping[str, Any], features: Mapping[str, Any], scale: float) -> Tree:
    """All nodes of a level share a split. The last split gives the top bit of a leaf's number."""
    splits = [*(_split(each, features) for each in reversed(saved["splits"] or ())), Split()]
    by_node = np.repeat(np.array(splits), 2 ** np.arange(len(splits)), axis=0)
    leaves = np.reshape(saved["leaf_values"], (2 ** (len(splits) - 1), -1))
    children = 2 * np.arange(len(by_node))[:, None] + [1, 2]
    return _tree(by_node, children, scale * np.vstack([np.zeros_like(leaves[1:]), leaves]))


def _uneven(root: Mapping[str, Any], features: Mapping[str, Any], scale: float) -> Tree:
    nodes, splits, children = [root], [], []
    for node in nodes:  # It grows as children are met.
        children.append([len(nodes), len(nodes) + 1])
        splits.append(_split(node["split"], features) if "split" in node else Split())
        nodes += [node["left"], node["right"]] if "split" in node else []
    values = np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    for position, node in enumerate(nodes):
        values[position] = node.get("value", 0)
    return _tree(np.array(splits), np.array(children), scale * values)


def _tree(splits: np.ndarray, children: np.ndarray, values: np.ndarray) -> Tree:
    """`children` are each node's for a test that fails, and for one that holds."""
    columns, borders, missing_left, hashes = splits.T
    on_category = ~np.isnan(hashes)
    left, right = np.where(on_category[:, None], children[:, ::-1], children).T
    left_sets = {node: hashes[[node]] for node in np.flatnonzero(on_category).tolist()}
    cuts = cut_in_single(borders)
    return Tree(columns.astype(int), cuts, left, right, missing_left > 0, values, 0, left_sets)


def _as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, bool | np.bool_) else cell)


class _Hashed:
    """Makes numbers of a model's input, with each category as the hash that CatBoost gives it."""

    def __init__(self, model: Any) -> None:
        self._model, self._columns = model, model.get_cat_feature_indices()
        self._hashes: dict[str, float] = {}

    def __call__(self, inputs: Any) -> np.ndarray:
        frame = pd.DataFrame(inputs).copy()
        texts = [list(map(_as_text, frame.iloc[:, column].tolist())) for column in self._columns]
        if new := list(set().union(*texts) - self._hashes.keys()):
            self._learn(new)
        for column, cells in zip(self._columns, texts, strict=True):
            frame.isetitem(column, [self._hashes[cell] for cell in cells])
        return as_numbers(frame)

    def _learn(self, texts: Sequence[str]) -> None:
        """A model knows only hashes, but its export lists those of any rows that it is shown."""
        from catboost import Pool

        rows = np.zeros((len(texts), len(self._model.feature_names_)), object)
        rows[:, self._columns] = np.array(texts, object)[:, None]
        saved = _exported(self._model, Pool(rows, cat_features=self._columns))
        listed = {
            e["value"]: e["hash"] for e in saved["features_info"].get("cat_features_hash", ())
        }
        self._hashes.update({text: float(listed.get(text, -1)) for text in texts})
