"""The user's estimator as it might be after its next training."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..errors import whole_number
from ..inputs.table.cells import as_frame
from ..problem.containers import take_rows
from ..problem.labels import is_polars

POOLED = 4
LEAST_COUNT = 20
MOST_SHARE = 0.99
FEW_VALUES = 0.05  # A column with fewer distinct values than this share of its rows has levels.


class Refits:
    """For `robust=`: asks for a change that still works after the model has been trained again.

    Each refit is a clone of the explainer's model, with other seeds, fitted on a random part of the
    rows. Four guide the search, `count` set its margin, and `count` more, which it never sees, give
    the result's `refit_share`. They are fitted once for each explainer that is given this object.

    Args:
        X, y: What the model was trained on.
        share: The share of refits that should accept a change, from 0.5 to 0.99.
        fraction: The share of the rows that each is fitted on.
        count: By default 20, or enough to tell `share` from 1.
        random_state: The seed of the samples, and of the refits' own seeds.

    Example:
        >>> Refits([[0], [1]], [0, 1], share=0.9)
        Refits(<2 rows>, share=0.9)
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        share: float = 0.95,
        *,
        fraction: float = 0.9,
        count: int | None = None,
        random_state: int = 0,
    ) -> None:
        if not isinstance(share, int | float) or not 0.5 <= share <= MOST_SHARE:
            raise ValueError(f"share must be between 0.5 and {MOST_SHARE}, got {share!r}.")
        if not isinstance(fraction, int | float) or not 0 < fraction <= 1:
            raise ValueError(f"fraction must be above 0 and at most 1, got {fraction!r}.")
        rows = len(as_frame("X", X))
        if np.shape(y)[:1] != (rows,):
            raise ValueError(f"y must have a value for each of the {rows} rows of X.")
        if count is None:
            count = max(LEAST_COUNT, round(1 / (1 - share)))
        self.X = X if hasattr(X, "shape") else np.asarray(X)
        self.y, self.share, self.fraction = np.asarray(y), float(share), float(fraction)
        self.count = whole_number("count", count, minimum=3)
        self.random_state = whole_number("random_state", random_state, minimum=0)

    def __repr__(self) -> str:
        return f"Refits(<{len(self.y):,} rows>, share={self.share:g})"

    def fitted(self, model: Any) -> Iterator[Any]:
        """The refits of `model`: first those that guide, then those that set the margin."""
        if not (hasattr(model, "get_params") and hasattr(model, "fit")):
            raise TypeError(
                f"Refits needs a scikit-learn estimator to clone and fit, got a "
                f"{type(model).__name__}. Train some versions yourself, and pass robust=[...]."
            )
        if any(
            type(x).__name__ == "FrozenEstimator" for x in (model, *model.get_params().values())
        ):
            raise ValueError(
                "Refits cannot train a FrozenEstimator again, so every refit would be alike. Train "
                "some versions yourself, and pass robust=[...]."
            )
        random, levels = np.random.default_rng(self.random_state), self._levels()
        for _ in range(POOLED + 2 * self.count):
            refit, rows = clone(model), self._sample(levels, random)
            seeds = [name for name in refit.get_params() if name.endswith("random_state")]
            refit.set_params(**{name: int(random.integers(2**31)) for name in seeds})
            X = self.X[rows] if is_polars(self.X) else take_rows(self.X, rows)
            yield refit.fit(X, self.y[rows])

    def _levels(self) -> list[np.ndarray]:
        """Each row's level in the labels, and in every column that may be a category."""
        columns = [column for _, column in as_frame("X", self.X).items()]
        columns.append(pd.Series(self.y.reshape(len(self.y), -1)[:, 0]))
        codes = [pd.factorize(column, use_na_sentinel=False)[0] for column in columns]
        return [each for each in codes if each.max() < max(2, FEW_VALUES * len(each))]

    def _sample(self, levels: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
        """A random part of the rows, and one more for each level that it would have lost."""
        order = random.permutation(len(self.y))
        kept = [order[: math.ceil(self.fraction * len(order))]]
        kept += [order[np.unique(codes[order], return_index=True)[1]] for codes in levels]
        return np.unique(np.concatenate(kept))
