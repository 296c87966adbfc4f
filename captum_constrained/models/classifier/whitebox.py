"""What can be seen inside a scikit-learn model: its vectorizer, and its trees or weights."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer

from ...problem.tolerances import NEAR_TIE
from ..estimator.own_code import own_method
from ..estimator.wrappers import Cutoff, Fingerprint, Unwrapped, layers, unwrap

if TYPE_CHECKING:
    from ..estimator.links import Link
    from .forms import SparseLinear, SparseTrees

# Estimators whose public names start so predict the top-scoring class: exactly, or up to rounding.
VOTING = ("sklearn.tree", "sklearn.ensemble.RandomForest", "sklearn.ensemble.ExtraTrees")
ROUNDING = (
    "sklearn.linear_model",
    "sklearn.naive_bayes",
    "sklearn.ensemble.GradientBoosting",
    "xgboost",
    "lightgbm",
)


class _Opaque(Exception):
    """Says why a model has no exact search."""


class WhiteBox:
    """Any model, with whatever is known of its inside.

    Attributes:
        vectorizer: Its first step, if that turns text into counts.
        tail: The model after its vectorizer, if that can be called by itself.
        reads_columns: Whether it is known to take a table, and so no list of strings.
        cutoff: Its own decision rule, if that is known and is not "the most probable class".
        doubt: How close its top two scores must be for its `predict` to have to decide.
    """

    def __init__(self, model: Any, threshold: float | None) -> None:
        self._threshold, self._parts = threshold, _taken_apart(model)
        self._forms: dict[bool, SparseTrees | SparseLinear | str] = {}
        inner = getattr(model, "best_estimator_", model)
        steps = self._parts.steps if self._parts else []
        first = inner[0] if isinstance(inner, Pipeline) else None
        reader = steps[0] if steps else first
        self.vectorizer: Any = None
        self.tail: Any = None
        if isinstance(reader, CountVectorizer | HashingVectorizer) and _is_stock(reader):
            self.vectorizer = reader
            if reader is first and _is_stock(model) and _is_stock(inner) and len(inner) > 1:
                self.tail = inner[1:]
        self._steps = [step for step in steps if step is not self.vectorizer]
        estimator = self._parts and self._parts.estimator
        is_paired = getattr(estimator, "decision_function_shape", None) == "ovo"
        if is_paired and len(model.classes_) > 2 and not hasattr(model, "predict_proba"):
            raise ValueError('This model scores class pairs. Use decision_function_shape="ovr".')
        entrance = steps[0] if steps else estimator
        self.reads_columns = hasattr(entrance, "n_features_in_") and not isinstance(
            entrance, FunctionTransformer
        )
        self.fingerprint = Fingerprint([model, reader, *steps, estimator])
        self.doubt, self.cutoff = math.inf, self._parts.cutoff if self._parts else None
        if self._parts and not self._parts.cutoff:
            name = _public_name(type(self._parts.estimator))
            if name.startswith(VOTING) and not self._parts.calibrate:
                self.doubt = -math.inf
            elif name.startswith(VOTING + ROUNDING):
                self.doubt = NEAR_TIE

    def weighted(self, rows: Any) -> Any:
        """Rows as the estimator is given them, but with no column left out."""
        is_weighting = self._steps and isinstance(self._steps[0], TfidfTransformer | Normalizer)
        return self._steps[0].transform(rows) if is_weighting else rows

    def form(self, is_sparse: bool) -> SparseTrees | SparseLinear | str:
        """The model for the exact search, or else why it has none."""
        if is_sparse not in self._forms:
            try:
                self._forms[is_sparse] = self._read(is_sparse)
            except _Opaque as error:
                self._forms[is_sparse] = str(error)
        return self._forms[is_sparse]

    def _read(self, is_sparse: bool) -> SparseTrees | SparseLinear:
        parts = self._parts
        if parts is None or not hasattr(parts.estimator, "classes_"):
            raise _Opaque("The model is not an unmodified scikit-learn classifier.")
        norm, columns, width = self._path()
        if hasattr(parts.estimator, "coef_"):
            return self._linear(parts, norm, columns, width)
        from ..trees.readers import read_trees
        from .chains import Chains
        from .forms import SparseTrees

        try:
            trees = read_trees(parts.estimator)
        except TypeError:
            name = type(parts.estimator).__name__
            raise _Opaque(f"A {name} is neither a tree ensemble nor linear.") from None
        except (ValueError, ImportError) as error:  # An unsupported setting, or no treelite.
            raise _Opaque(error) from error
        if norm is not None:
            raise _Opaque(f"With norm={norm!r}, removing one feature changes all the others.")
        if trees.levels or trees.ensemble.left_sets:
            raise _Opaque("The trees split on categories.")
        nodes = trees.ensemble.nodes.copy()
        nodes["feature"] = np.r_[columns, -1][nodes["feature"]]
        forest = replace(trees.ensemble, nodes=nodes, width=width)
        is_sparse |= any(isinstance(step, TfidfTransformer) for step in self._steps)
        chains = Chains.of(forest, trees.zero_is_missing or (trees.absent_is_missing and is_sparse))
        return SparseTrees(forest, chains, self._deployed(trees.link, parts))

    def _linear(self, parts: Unwrapped, norm: Any, columns: np.ndarray, width: int) -> SparseLinear:
        from ..estimator.linear import coefficients
        from .forms import SparseLinear

        if norm == "max":
            raise _Opaque('With norm="max", removing one feature can change all the others.')
        estimator = parts.estimator
        if hasattr(estimator, "kernel") and hasattr(estimator, "predict_proba"):
            raise _Opaque("The probabilities of an SVC do not follow from its weights.")
        if getattr(estimator, "loss", None) == "modified_huber":
            raise _Opaque('With loss="modified_huber", the probabilities are not logistic.')
        try:
            read, offsets, link = coefficients(estimator)
        except ValueError as error:
            raise _Opaque(error) from error
        weights, intercept = np.zeros((width, len(read) + 1)), np.r_[offsets, 0]
        weights[columns, :-1] = read.T
        link = replace(self._deployed(link, parts), eps=float(np.finfo(estimator.coef_.dtype).eps))
        return SparseLinear(weights, intercept, {None: 0, "l1": 1, "l2": 2}[norm], link)

    def _path(self) -> tuple[str | None, np.ndarray, int]:
        """The norm that rows are scaled in, the columns that reach the estimator, and the width."""
        assert self._parts
        steps, norm = list(self._steps), getattr(self.vectorizer, "norm", None)
        if steps and isinstance(steps[0], TfidfTransformer | Normalizer) and norm is None:
            norm = steps.pop(0).norm
        for step in steps:
            if not isinstance(step, SelectorMixin):
                raise _Opaque(f"The step {type(step).__name__} hides the features.")
        width = (steps[0] if steps else self._parts.estimator).n_features_in_
        columns = np.arange(width)
        for step in steps:
            columns = columns[step.get_support()]
        return norm, columns, width

    def _deployed(self, link: Link, parts: Unwrapped) -> Link:
        link = link.inside(parts)
        if self._threshold is None:
            return link
        return replace(link, cutoff=Cutoff(1, self._threshold, not link.is_probability))


def _taken_apart(model: Any) -> Unwrapped | None:
    try:
        parts = unwrap(model)
    except (TypeError, ValueError, AttributeError):
        return None
    parts.steps = list(_unnested(parts.steps))
    return parts if all(map(_is_stock, [*layers(model), parts.estimator])) else None


def _unnested(steps: Iterable[Any]) -> Iterator[Any]:
    for step in steps:
        if type(step) is Pipeline:
            yield from _unnested(inner for _, inner in step.steps)
        elif step not in (None, "passthrough"):
            yield step


def _public_name(kind: type) -> str:
    modules = [part for part in kind.__module__.split(".") if not part.startswith("_")]
    return ".".join([*modules, kind.__name__])


def _is_stock(part: Any) -> bool:
    """Whether it predicts or transforms by its library's own code, apart from analysing text."""
    if isinstance(part, CountVectorizer | HashingVectorizer):
        stock = CountVectorizer, TfidfVectorizer, HashingVectorizer
        return getattr(part.transform, "__func__", None) in [kind.transform for kind in stock]
    return not own_method(part)
