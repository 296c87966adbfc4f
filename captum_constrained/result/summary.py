"""What many rows' explanations have in common."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import refuse_unknown, whole_number
from ..problem.containers import as_array, as_matrix, image_part, is_sparse
from ..problem.outcome import STATUSES
from .question import in_words
from .record import Record
from .text import feature_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


MOST_LISTED = 15
MOST_REASONS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Counts over all rows, and trends over the rows that were changed with success.

    Attributes:
        question: The goal and the rules, in words.
        counts: Number of rows with each status.
        predicted_after: Number of changed rows that end in each class; empty for a regressor.
        reasons: Number of rows that failed for each reason.
        features: For each feature that changed, most frequent first: in how many rows it
            `changed`, `increased` and `decreased`, and its `mean_change` in those. A category or
            a filled-in missing value counts as changed only. Empty for images.
        mean_change: The mean of `delta`, shaped like one row.
        is_image: Whether `mean_change` is a (C, H, W) image.
        keeps: Whether the call used `Keep`. `features` then says in how many rows each was `kept`,
            and `mean_change` is the share of rows that kept each value.
    """

    question: str
    counts: pd.Series
    predicted_after: pd.Series
    reasons: pd.Series
    features: pd.DataFrame
    mean_change: np.ndarray
    is_image: bool
    keeps: bool = False

    def plot(
        self, *, top: int = 15, shape: tuple[int, ...] | None = None, **unknown: Any
    ) -> Figure:
        """Draw the mean change of images, or else how often each feature went up and down.

        Args:
            top: How many features to list.
            shape: Draws flat rows as an image of this shape.
        """
        from .plots.canvas import plot_notice
        from .plots.images import image_shape, plot_mean_change
        from .plots.tables import plot_trends

        refuse_unknown(unknown, self.plot)
        change = self.mean_change
        if self.counts["optimal"] + self.counts["found"] == 0:
            return plot_notice(f"No row was changed with success.\n\n{self}")
        if shape is not None:
            change = change.reshape(image_shape(shape, change.size))
        if shape is not None or self.is_image:
            return plot_mean_change(change, "Share kept" if self.keeps else "Mean change")
        return plot_trends(self.features.head(whole_number("top", top, minimum=1)))

    def _headline(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.items() if count)
        reasons = [f"{n:,}: {reason}" for reason, n in self.reasons.head(MOST_REASONS).items()]
        ends = [f"{n:,} {name}" for name, n in self.predicted_after.head(MOST_REASONS).items()]
        lines = [f"{self.counts.sum():,} rows" + (f": {counts}" if counts else ""), *reasons]
        lines += [f"After the change: {', '.join(ends)}"] * bool(ends)
        return "\n".join([*lines, self.question])

    def __repr__(self) -> str:
        table = self.features.head(MOST_LISTED)
        return self._headline() + ("" if table.empty else f"\n{table.to_string()}")

    def _repr_html_(self) -> str:
        table = self.features.head(MOST_LISTED)
        lines = html.escape(self._headline()).replace("\n", "<br>")
        return f"<p>{lines}</p>" + ("" if table.empty else table.to_html())


def summarise(explanation: Record) -> Summary:
    counts = pd.Series({name: int((explanation.status == name).sum()) for name in STATUSES})
    reasons = pd.Series(explanation.reason[~explanation.success]).value_counts()
    moved = np.flatnonzero(np.isin(explanation.status, ("optimal", "found")))
    image = image_part(explanation.inputs)
    keeps = explanation.kept_ids is not None
    delta = explanation.attribution if keeps else explanation.delta
    if isinstance(delta, tuple):
        delta = as_matrix(delta) if image is None else delta[image]
    if is_sparse(delta):
        entries = delta.tocsr()[moved].tocoo()
        columns, changes, total = entries.col, entries.data, np.asarray(entries.sum(0)).ravel()
    else:
        delta = as_array(delta)[moved]
        flat = as_matrix(delta)[:, : None if image is None else 0]
        columns, changes, total = flat.nonzero()[1], flat[flat != 0], np.nansum(delta, 0)
    entries = pd.DataFrame({"rose": changes > 0, "fell": changes < 0, "by": changes.astype(float)})
    features = entries.groupby(columns).agg(
        changed=("by", "size"),
        increased=("rose", "sum"),
        decreased=("fell", "sum"),
        mean_change=("by", "mean"),
    )
    features.index = [feature_name(explanation, column) for column in features.index]
    features = features.sort_values("changed", ascending=False, kind="stable")
    if keeps:
        features = features[["changed"]].rename(columns={"changed": "kept"})
    ends = pd.Series(explanation.predicted_after[moved]).value_counts()
    ends = ends[:0] if explanation.task == "regression" else ends.rename(explanation.decision_name)
    mean_change, is_image = total / max(len(moved), 1), image is not None
    return Summary(
        in_words(explanation), counts, ends, reasons, features, mean_change, is_image, keeps
    )
