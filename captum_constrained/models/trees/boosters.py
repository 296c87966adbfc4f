"""Reading XGBoost, LightGBM and HistGradientBoosting, through treelite."""

from __future__ import annotations

import copy
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ...errors import UnreadableError
from ...problem.tolerances import SUM_NOISE
from ..estimator.links import Link
from ..estimator.natives import NativeBooster, library_of
from ..estimator.traced import as_numbers
from .catboost import read_catboost
from .ensemble import Ensemble, Tree, cut_in_single
from .lightgbm_input import as_lightgbm_reads, with_zero_routes_for_missing
from .recode import zero_as_missing
from .tree_model import TreeModel

LEAF, CATEGORICAL, LESS_THAN = 0, 2, 2  # treelite's node types and comparison


def _signed_square(values: np.ndarray) -> np.ndarray:
    return values * np.abs(values)


# By treelite's names for a regressor's last stage.
INVERSE_LINKS = {
    "identity": (),
    "exponential": (np.exp,),
    "sigmoid": (expit,),
    "logarithm_one_plus_exp": (partial(np.logaddexp, 0),),
    "signed_square": (_signed_square,),
}


def read_booster(model: Any) -> TreeModel:
    if isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        return _hist_gradient_boosting(model)
    if library := library_of(model):
        return {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": read_catboost}[library](
            model
        )
    name = type(model).__name__
    if hasattr(model, "coef_"):
        raise UnreadableError(f"{name} has no trees. Use LinearAttribution.")
    raise UnreadableError(f"{name} is not a tree ensemble or a linear model that can be read.")


def _treelite() -> Any:
    try:
        import treelite
    except ImportError as error:
        raise ImportError(
            'Reading boosters needs treelite. Install it, or the "boosters" extra.'
        ) from error
    return treelite


def _hist_gradient_boosting(model: Any) -> TreeModel:
    # treelite mangles categories that are not whole numbers, so it is shown only their codes.
    bare, encoder = copy.copy(model), model._preprocessor
    bare._preprocessor = None
    if encoder is None:
        return _convert(_treelite().sklearn.import_model(bare), model, in_single=False)
    # The model moves its categorical columns to the front.
    order = np.argsort(~model.is_categorical_, kind="stable")
    read = _convert(_treelite().sklearn.import_model(bare), model, in_single=False, columns=order)
    levels = dict(
        zip(order.tolist(), encoder.named_transformers_["encoder"].categories_, strict=False)
    )
    return replace(read, encode=partial(_reordered, encoder, np.argsort(order)), levels=levels)


def _reordered(encoder: Any, order: np.ndarray, inputs: Any) -> np.ndarray:
    return encoder.transform(inputs)[:, order]


def _xgboost_booster(model: Any) -> Any:
    """The rounds that the model predicts with. A native Booster uses all of them."""
    if isinstance(model, NativeBooster):
        return model.booster
    if not pd.isna(model.missing):
        raise UnreadableError(
            f"XGBoost with missing={model.missing} is not supported. Mark missing values with NaN."
        )
    is_cut_short = hasattr(model, "best_iteration") and model.booster != "gblinear"
    return model.get_booster()[: model.best_iteration + 1] if is_cut_short else model.get_booster()


def _xgboost(model: Any) -> TreeModel:
    saved = json.loads(_xgboost_booster(model).save_raw("json"))
    learner = saved["learner"]
    if learner["gradient_booster"]["name"] == "gblinear":
        raise UnreadableError('XGBoost with booster="gblinear" has no trees.')
    trees = learner["gradient_booster"].get("gbtree", learner["gradient_booster"])["model"]
    # treelite refuses a model that names its categories, so the names are read here.
    named = dict(enumerate(trees.pop("cats", {}).get("enc", ())))
    kinds = enumerate(learner["feature_types"])
    names = {column: _xgboost_names(named.get(column, {})) for column, kind in kinds if kind == "c"}
    read = _convert(
        _treelite().frontend.from_xgboost_json(json.dumps(saved)), model, in_single=True
    )
    eps = float(np.finfo(np.float32).eps)
    size = 2 + np.abs(read.ensemble.values).max() + np.abs(read.ensemble.bases).max()
    link = replace(read.link, eps=eps, noise=eps * size * len(read.ensemble.roots) ** 0.5)
    levels = {column: known or [] for column, known in names.items()}
    return replace(
        read,
        link=link,
        encode=partial(_xgboost_numbers, names),
        levels=levels,
        codes={} if named else {column: _named_codes(read.ensemble, column) for column in names},
        absent_is_missing=True,
        adapt=_as_xgboost_reads,
    )


def _named_codes(ensemble: Ensemble, column: int) -> range:
    """Codes count from zero, so those below the highest that a split names exist too."""
    features = ensemble.nodes["feature"]
    sets = [codes for node, codes in ensemble.left_sets.items() if features[node] == column]
    return range(int(np.concatenate([[0], *sets]).max()) + 1)


def _as_xgboost_reads(ensemble: Ensemble, given: Any) -> Ensemble:
    return zero_as_missing(ensemble) if hasattr(given, "nnz") else ensemble


def _xgboost_names(stored: Mapping[str, Any]) -> list[Any] | None:
    """A column's categories in the order of their codes; None if the model does not know them."""
    values = stored.get("utf8_bytes", stored.get("values"))
    if not values:
        return None
    if "offsets" not in stored:
        return list(values)
    if min(values) < 0:  # Older versions store text that is not ASCII cut short.
        return None
    spans = itertools.pairwise(stored["offsets"])
    return [bytes(values[start:end]).decode() for start, end in spans]


def _xgboost_numbers(names: Mapping[int, Sequence[Any] | None], inputs: Any) -> np.ndarray:
    return _coded(inputs, [names.get(column) for column in _category_columns(inputs)])


def _lightgbm(model: Any) -> TreeModel:
    booster = model.booster if isinstance(model, NativeBooster) else model.booster_
    text = booster.model_to_string()
    if "[linear_tree: 1]" in text:
        raise UnreadableError("LightGBM with linear_tree=True is not supported. Fit it without.")
    names, zero_is_missing = booster.pandas_categorical or [], "[zero_as_missing: 1]" in text
    if zero_is_missing:
        booster = type(booster)(model_str=with_zero_routes_for_missing(text))
    read = _convert(_treelite().frontend.from_lightgbm(booster), model, in_single=False)
    ranges = next(line for line in text.splitlines() if line.startswith("feature_infos="))
    codes = {
        column: [int(code) for code in listed.split(":") if int(code) >= 0]
        for column, listed in enumerate(ranges.partition("=")[2].split())
        if listed != "none" and not listed.startswith("[")
    }
    return replace(
        read,
        encode=partial(_coded, names=names),
        levels={column: [] if names else known for column, known in codes.items()},
        codes=codes,
        dtype_levels=names,
        zero_is_missing=zero_is_missing,
        adapt=partial(as_lightgbm_reads, zero_is_missing=zero_is_missing),
    )


def _category_columns(inputs: Any) -> list[int]:
    dtypes = getattr(inputs, "dtypes", ())
    return [column for column, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)]


def _coded(inputs: Any, names: Sequence[Sequence[Any] | None]) -> np.ndarray:
    """Numbers, with each category column as positions in its list of `names`."""
    columns = _category_columns(inputs)
    for name, column in inputs.items() if isinstance(inputs, pd.DataFrame) else ():
        if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype):
            raise ValueError(f'This booster needs column {name!r} as numbers or dtype "category".')
    if not columns:
        return as_numbers(inputs)
    inputs = inputs.copy()
    for column, known in zip(columns, names, strict=False):
        values = inputs.iloc[:, column].cat
        codes = (values if known is None else values.set_categories(known).cat).codes
        inputs.isetitem(column, np.where(codes < 0, np.nan, codes))
    return as_numbers(inputs)


def _convert(
    source: Any, model: Any, in_single: bool, columns: np.ndarray | None = None
) -> TreeModel:
    """Copy treelite's arrays, which are views of memory that it frees."""
    header = source.get_header_accessor().get_field
    stage, outputs = header("postprocessor"), int(header("num_class")[0])
    if is_classifier(model):
        function, is_known = stage, stage in ("sigmoid", "softmax")
    else:
        function, is_known = "value", stage in INVERSE_LINKS and outputs == 1
    if not is_known or header("num_target")[0] > 1:
        raise UnreadableError(
            f"The objective of this {type(model).__name__} ({stage!r}) is not read. For proofs, "
            "use a logistic, softmax or regression objective with one target."
        )
    trees = [
        _tree(source.get_tree_accessor(number).get_field, max(int(output), 0), in_single, columns)
        for number, output in enumerate(header("class_id"))
    ]
    per_output = len(trees) / (outputs // trees[0].values.shape[1])
    divisor = per_output if header("average_tree_output")[0] else 1
    slope = float(header("sigmoid_alpha")[0])
    if function == "sigmoid":  # A wrapper reads LightGBM's raw score, which is never averaged.
        slope, divisor = slope / divisor, 1
    forest = Ensemble.of(trees, header("base_scores"), divisor, model.n_features_in_)
    link = Link(function, outputs, slope, noise=SUM_NOISE * forest.magnitude)
    if function == "value":
        link = replace(link, inverse_links=INVERSE_LINKS[stage])
    return TreeModel(forest, link, in_single)


def _tree(field: Any, output: int, in_single: bool, columns: np.ndarray | None) -> Tree:
    kind, threshold = field("node_type"), field("threshold").astype(float)
    cut = np.where(field("cmp") == LESS_THAN, np.nextafter(threshold, -np.inf), threshold)
    left, right, missing_left = (field(name).copy() for name in ("cleft", "cright", "default_left"))
    left_sets = {}
    for node in np.flatnonzero(kind == CATEGORICAL).tolist():
        codes = slice(field("category_list_begin")[node], field("category_list_end")[node])
        left_sets[node] = field("category_list")[codes].astype(float)
        if field("category_list_right_child")[node]:
            left[node], right[node] = right[node], left[node]
            missing_left[node] = not missing_left[node]
        # A split on a category never reads its cut. This value sends zero the same way as a missing
        # value, so that `zero_as_missing` leaves the node alone.
        cut[node] = 1 if missing_left[node] else -1
    values = field("leaf_value").astype(float)[:, None]
    if len(field("leaf_vector")):
        starts = field("leaf_vector_begin").astype(int)
        width = int((field("leaf_vector_end").astype(int) - starts).max())
        values = (
            field("leaf_vector").astype(float).take(starts[:, None] + np.arange(width), mode="clip")
        )
    feature = field("split_index") if columns is None else columns[field("split_index")]
    feature = np.where(kind == LEAF, -1, feature)
    return Tree(
        feature,
        cut_in_single(cut) if in_single else cut,
        left,
        right,
        missing_left,
        values,
        output,
        left_sets,
    )
