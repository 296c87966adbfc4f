"""Any model of a table: read as trees or weights where it can be, and else only asked."""

from __future__ import annotations

from typing import Any

from sklearn.base import BaseEstimator
from torch import nn

from ..errors import UnreadableError
from .estimator.adapter import ReadableModel
from .estimator.linear import read_linear
from .estimator.natives import with_methods
from .estimator.opaque import OpaqueModel
from .estimator.outline import Outline
from .estimator.wrappers import Fingerprint
from .trees.raw import read_forest


class Readings:
    """The ways in which a model can be searched.

    Attributes:
        exact: The model as trees or weights, if it can be read.
        is_linear: Which of those it is.
        why_not_exact: Otherwise, what stood in the way.
    """

    def __init__(self, model: Any, data: Any) -> None:
        self._model, self._data = _as_model(model), data
        self._outline, self._fingerprint = Outline.of(self._model), Fingerprint([self._model])
        self.is_linear = hasattr(self._outline.parts.estimator, "coef_")
        self.exact: ReadableModel | None = None
        self.why_not_exact = self._outline.refusal
        try:
            if not self.why_not_exact:
                self.exact = (read_linear if self.is_linear else read_forest)(self._model, data)
        except UnreadableError as error:
            (self.why_not_exact,) = error.args
        self._opaque: OpaqueModel | None = None
        if self.exact is None:  # A model that cannot even be asked is refused now.
            self.opaque()

    def opaque(self) -> OpaqueModel:
        """The model as one that is only asked."""
        if self._opaque is None:
            traced = self.exact.deployed if self.exact else None
            schema = traced.schema if traced and not traced.hidden.branches else None
            self._opaque = OpaqueModel(self._model, self._data, self._outline, schema)
        return self._opaque

    def is_stale(self) -> bool:
        return self._fingerprint.is_stale()


def _as_model(model: Any) -> Any:
    if isinstance(model, nn.Module):
        raise TypeError("For a PyTorch model use ConstrainedAttribution, which has its gradients.")
    # An estimator says more than its method does: its classes, its columns and perhaps its trees.
    owner = getattr(model, "__self__", None)
    if isinstance(owner, BaseEstimator) and model.__name__ in ("predict", "predict_proba"):
        model = owner
    if isinstance(model, type) or not (
        callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")
    ):
        raise TypeError(
            "model must be a fitted estimator or Pipeline with predict, or a function from rows "
            f"to scores, got {model!r:.80}."
        )
    return with_methods(model)
