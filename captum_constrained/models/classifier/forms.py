"""A classifier's trees or weights, in terms of the columns of sparse rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..estimator.links import Link
from ..trees.ensemble import Ensemble
from .chains import Chains


@dataclass(frozen=True)
class SparseTrees:
    """A forest, and the same in chain order."""

    ensemble: Ensemble
    chains: Chains
    link: Link


@dataclass(frozen=True)
class SparseLinear:
    """Outputs are `row @ weights / length + intercept`.

    Attributes:
        weights: (columns, outputs + 1); the last output, like the last intercept, is zero.
        power: 2 or 1 for the norm that is the length; 0 if it is always 1.
    """

    weights: np.ndarray
    intercept: np.ndarray
    power: int
    link: Link
