"""What many rows' explanations have in common."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .containers import as_array, as_matrix, image_part
from .display import feature_name
from .outcome import STATUSES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .explanation import Explanation

MOST_LISTED = 15


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Counts over all rows, and trends over the rows that were changed with success.

    Attributes:
        counts: Number of rows with each status.
        features: For each feature that changed, most frequent first: in how many rows it
            `changed`, `increased` and `decreased`, and its `mean_change` in those. A category or
            a filled gap counts as changed only. Empty for images.
        mean_change: The mean of `delta`, shaped like one row.
        is_image: Whether `mean_change` is a (C, H, W) image.
    """

    counts: pd.Series
    features: pd.DataFrame
    mean_change: np.ndarray
    is_image: bool

    def plot(self, **options: Any) -> Figure:
        """Draw the mean change of images, or else how often each feature went up and down.

        Args:
            options: `top`, how many features to list; `shape`, to draw flat rows as an image.
        """
        from ..plots import plot_summary

        return plot_summary(self, **options)

    def _headline(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.items() if count)
        return f"{self.counts.sum():,} rows" + (f": {counts}" if counts else "")

    def __repr__(self) -> str:
        table = self.features.head(MOST_LISTED)
        return self._headline() + ("" if table.empty else f"\n{table.to_string()}")

    def _repr_html_(self) -> str:
        table = self.features.head(MOST_LISTED)
        return f"<p>{html.escape(self._headline())}</p>" + ("" if table.empty else table.to_html())


def summarise(explanation: Explanation) -> Summary:
    counts = pd.Series({name: int((explanation.status == name).sum()) for name in STATUSES})
    moved = np.isin(explanation.status, ("optimal", "found"))
    image = image_part(explanation.inputs)
    delta = explanation.delta
    if isinstance(delta, tuple):
        delta = as_matrix(delta) if image is None else delta[image]
    delta = as_array(delta)[moved]
    mean_change = np.nansum(delta, 0) / max(len(delta), 1)
    flat = as_matrix(delta)[:, : None if image is None else 0]
    columns = np.flatnonzero(flat.any(0)).tolist()
    flat = flat[:, columns]
    features = pd.DataFrame(
        {
            "changed": (flat != 0).sum(0),
            "increased": (flat > 0).sum(0),
            "decreased": (flat < 0).sum(0),
            "mean_change": pd.DataFrame(np.where(flat == 0, np.nan, flat)).mean().to_numpy(),
        },
        index=[feature_name(explanation, column) for column in columns],
    )
    features = features.sort_values("changed", ascending=False, kind="stable")
    return Summary(counts, features, mean_change, image is not None)
