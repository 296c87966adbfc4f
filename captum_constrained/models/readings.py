"""Any model of a table: read as trees or weights where it can be, and else only asked."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from torch import nn

from ..errors import UnreadableError
from .estimator.adapter import ReadableModel
from .estimator.linear import read_linear
from .estimator.natives import with_methods
from .estimator.opaque import OpaqueModel
from .estimator.own_code import LIBRARIES
from .estimator.wrappers import Fingerprint, Unwrapped, layers, unwrap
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
        self._parts, self._fingerprint = Unwrapped(self._model), Fingerprint([self._model])
        self.exact: ReadableModel | None = None
        self.is_linear, self.why_not_exact = False, ""
        try:
            _require_known(self._model)
            self._parts = unwrap(self._model)
            self.is_linear = hasattr(self._parts.estimator, "coef_")
            self.exact = (read_linear if self.is_linear else read_forest)(self._model, data)
        except (UnreadableError, ImportError) as error:  # The second names a missing extra.
            (self.why_not_exact,) = error.args
        if self.exact is None:
            self.opaque  # noqa: B018  # A model that cannot even be asked is refused now.

    @cached_property
    def opaque(self) -> OpaqueModel:
        # The exact search knows nothing of the columns that it holds still.
        traced = self.exact.deployed if self.exact else None
        schema = traced.schema if traced and not traced.hidden.held else None
        return OpaqueModel(self._model, self._data, self._parts, schema)

    def is_stale(self) -> bool:
        return self._fingerprint.is_stale()


def _as_model(model: Any) -> Any:
    if isinstance(model, nn.Module):
        raise TypeError("For a PyTorch model use ConstrainedAttribution, which has its gradients.")
    # An estimator says more than its method does: its classes, its columns and perhaps its trees.
    if getattr(model, "__name__", "") in ("predict", "predict_proba"):
        owner = getattr(model, "__self__", None) or getattr(model, "__wrapped__", None)
        model = getattr(owner, "__self__", owner) if owner is not None else model
    if isinstance(model, type) or not (
        callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")
    ):
        raise TypeError(
            "model must be a fitted estimator or Pipeline with predict, or a function from rows "
            f"to scores, got {model!r:.80}."
        )
    return with_methods(model)


def _require_known(model: Any) -> None:
    """Refuse to read a model whose predictions are wholly the user's own code."""
    if not hasattr(model, "predict"):
        raise UnreadableError("The model is a function.")
    for part in layers(model):
        homes = [kind.__module__ for kind in type(part).__mro__ if "predict" in vars(kind)]
        is_known = any(home.startswith((*LIBRARIES, __package__)) for home in homes)
        if hasattr(part, "predict") and not is_known:
            raise UnreadableError(f"{type(part).__name__} is not a kind of model that can be read.")
