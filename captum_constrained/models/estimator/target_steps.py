"""The way back from what a TransformedTargetRegressor's regressor predicts."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, QuantileTransformer

from ...errors import UnreadableError
from .floats import FARTHEST, last_where
from .lineage import AFFINE, RESCALING, seems_monotone
from .own_code import is_known

INVERTIBLE = (*AFFINE, *RESCALING, PowerTransformer, QuantileTransformer)


class InverseStep:
    """A step's `inverse_transform`, held level beyond the ends of its domain.

    The model predicts no number out there, so this admits more than it does, and bounds hold.
    """

    def __init__(self, step: Any) -> None:
        self._step = step
        starts = np.array([0.0, 0.5, 2.0])
        if not _is_monotone(step) or not len(starts := starts[self._is_defined(starts)]):
            raise UnreadableError(
                f"Cannot see through the target's {type(step).__name__}: its inverse would have "
                "to keep to one direction."
            )
        signs = np.array([-1.0, 1.0])
        self._ends = signs * last_where(
            lambda values, some: self._is_defined(signs[some] * values),
            signs * starts[0],
            np.full(2, FARTHEST),
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self._inverse(values.clip(*self._ends))

    def _inverse(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self._step.inverse_transform(values.reshape(-1, 1)), float).ravel()

    def _is_defined(self, values: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            return np.isfinite(self._inverse(values.copy()))


def _is_monotone(step: Any) -> bool:
    if type(step) is not FunctionTransformer:
        return type(step) in INVERTIBLE
    inverse = FunctionTransformer(step.inverse_func, kw_args=step.inv_kw_args).fit(np.ones((1, 1)))
    return is_known(inverse.func, inverse.kw_args) or seems_monotone(inverse)
