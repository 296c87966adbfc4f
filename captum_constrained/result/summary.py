"""What many rows' explanations have in common."""

from __future__ import annotations

import html
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import refuse_unknown, suggestion, whole_number
from ..problem.containers import (
    Form,
    as_array,
    as_matrix,
    is_sparse,
)
from ..problem.outcome import STATUSES
from .groups import outcomes, split
from .motifs import Motifs, find_motifs, motifs_among
from .parts import drawn_batch, found_names, has_named_parts
from .question import BEST_IN_WORDS, in_words
from .record import Record
from .text import feature_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


MOST_LISTED = 15
MOST_LINES = 30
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
            a filled-in missing value counts as changed only. Empty for images, signals and
            volumes. For a tokenizer's words and a layer's channels, in how many it was `removed`.
        mean_change: The mean of `delta`, shaped like one row; for signals, (C, T).
        form: Whether that is an "image", a "signal" or a "volume"; else None.
        keeps: Whether the call used `Keep`. `features` then says in how many rows each was `kept`,
            and `mean_change` is the share of rows that kept each value.
        motifs: For images, the `Motifs`: what recurs in the regions that decisions rest on.
        groups: With `by`, a line for each group: its `rows`, and how many are `already_met`,
            `changed`, `infeasible` and `not_found`. `without_recourse` is the last two as a share
            of the rows that need a change. `median_cost`, its quartiles and `mean_cost` are of
            `distance` in the changed rows. `summary[group]` is the summary of one group.
    """

    question: str
    counts: pd.Series
    predicted_after: pd.Series
    reasons: pd.Series
    features: pd.DataFrame
    mean_change: np.ndarray
    form: Form | None
    keeps: bool = False
    motifs: Motifs | None = None
    groups: pd.DataFrame | None = None
    _of_group: Callable[[int], Summary] | None = None

    @property
    def is_image(self) -> bool:
        """Whether `mean_change` is a (C, H, W) image."""
        return self.form == "image"

    def __getitem__(self, group: Hashable) -> Summary:
        if self.groups is None or self._of_group is None:
            raise TypeError("This summary has no groups. Make it with summary(by=...).")
        names = self.groups.index.tolist()
        if group not in names:
            raise ValueError(f"There is no group {group!r}. {suggestion(group, names)}")
        return self._of_group(names.index(group))

    def plot(
        self,
        *,
        top: int | None = None,
        shape: tuple[int, ...] | None = None,
        motifs: bool = True,
        ax: Any = None,
        **unknown: Any,
    ) -> Figure:
        """Draw the motifs of images, or else how often each feature went up and down.

        With `by`, draw each group's share without recourse, and its cost among the rest.

        Args:
            top: How many features, groups or motifs to list.
            shape: Draws flat rows as an image of this shape.
            motifs: If False, or if there are none, images get their mean change, as signals and
                volumes do.
            ax: As for `Explanation.plot`.
        """
        from .plots.canvas import Canvas, plot_notice
        from .plots.groups import plot_groups
        from .plots.images import image_shape, plot_mean_change
        from .plots.signals import plot_mean_signal
        from .plots.tables import plot_trends
        from .plots.volumes import plot_mean_volume

        refuse_unknown(unknown, self.plot)
        change, top = self.mean_change, None if top is None else whole_number("top", top, minimum=1)
        if self.groups is not None and len(self.groups) and shape is None and motifs:
            return plot_groups(Canvas(ax), self.groups, top or MOST_LISTED)
        if self.motifs and shape is None and motifs:
            return self.motifs.plot(top=top, ax=ax)
        if self.counts["optimal"] + self.counts["found"] == 0:
            return plot_notice(Canvas(ax), f"No row was changed with success.\n\n{self}")
        if shape is not None:
            change = change.reshape(image_shape(shape, change.size))
        if form := self.form if shape is None else "image":
            plots: dict[str, Any] = {"signal": plot_mean_signal, "volume": plot_mean_volume}
            title = "Share kept" if self.keeps else "Mean change"
            return plots.get(form, plot_mean_change)(Canvas(ax), change, title)
        return plot_trends(Canvas(ax), self.features.head(top or MOST_LISTED))

    def _headline(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.items() if count)
        reasons = [f"{n:,}: {reason}" for reason, n in self.reasons.head(MOST_REASONS).items()]
        ends = [f"{n:,} {name}" for name, n in self.predicted_after.head(MOST_REASONS).items()]
        lines = [f"{self.counts.sum():,} rows" + (f": {counts}" if counts else ""), *reasons]
        lines += [f"After the change: {', '.join(ends)}"] * bool(ends)
        return "\n".join([*lines, self.question])

    def _tables(self) -> list[pd.DataFrame]:
        tables = [self.features.head(MOST_LISTED)]
        if self.motifs:
            tables = [self.motifs.shown()]
        if self.groups is not None:
            groups = self.groups.drop(columns=["cost_q1", "cost_q3"])
            shares = groups.without_recourse.map("{:.1%}".format, na_action="ignore")
            tables.insert(0, groups.assign(without_recourse=shares))
        return [table for table in tables if not table.empty]

    def __repr__(self) -> str:
        tables = "\n\n".join(table.to_string(max_rows=MOST_LINES) for table in self._tables())
        return f"{self._headline()}\n{tables}".rstrip("\n")

    def _repr_html_(self) -> str:
        lines = html.escape(self._headline()).replace("\n", "<br>")
        return f"<p>{lines}</p>" + "".join(
            table.to_html(max_rows=MOST_LINES) for table in self._tables()
        )


def summarise(explanation: Record, by: Any = None) -> Summary:
    grouping = None if by is None else split(explanation, by)
    motifs = find_motifs(explanation) if explanation.form == "image" else None
    summary = replace(_of_all(explanation), motifs=motifs)
    if grouping is None:
        return summary
    groups, group_of = grouping
    return replace(
        summary,
        groups=outcomes(explanation, groups, group_of),
        _of_group=partial(_of_group, explanation, motifs, group_of),
    )


def _of_group(
    explanation: Record, motifs: Motifs | None, group_of: np.ndarray, group: int
) -> Summary:
    rows = np.flatnonzero(group_of == group)
    part = explanation[rows]
    return replace(
        _of_all(part), motifs=None if motifs is None else motifs_among(motifs, part, rows)
    )


def _of_all(explanation: Record) -> Summary:
    counts = pd.Series({name: int((explanation.status == name).sum()) for name in STATUSES})
    reasons = pd.Series(
        [BEST_IN_WORDS.sub("", why) for why in explanation.reason[~explanation.success]]
    ).value_counts()
    moved = np.flatnonzero(np.isin(explanation.status, ("optimal", "found")))
    form, is_named = explanation.form, has_named_parts(explanation)
    keeps = explanation.kept_ids is not None
    delta = explanation.attribution if keeps else explanation.delta
    if form is not None:
        delta = drawn_batch(explanation, delta)
    elif isinstance(delta, tuple | dict):
        delta = as_matrix(delta)
    if is_sparse(delta):
        entries = delta.tocsr()[moved].tocoo()
        columns, changes, total = entries.col, entries.data, np.asarray(entries.sum(0)).ravel()
    else:
        delta = as_array(delta)[moved]
        flat = as_matrix(delta)[:, : 0 if form or is_named else None]
        columns, changes, total = flat.nonzero()[1], flat[flat != 0], np.nansum(delta, 0)
    if is_named:
        names = (dict.fromkeys(found_names(explanation[row]) or ()) for row in moved)
        columns = np.array([name for own in names for name in own], object)
        changes = np.full(len(columns), -1.0)
    entries = pd.DataFrame({"rose": changes > 0, "fell": changes < 0, "by": changes.astype(float)})
    features = entries.groupby(columns).agg(
        changed=("by", "size"),
        increased=("rose", "sum"),
        decreased=("fell", "sum"),
        mean_change=("by", "mean"),
    )
    if not is_named:
        features.index = [feature_name(explanation, column) for column in features.index]
    features = features.sort_values("changed", ascending=False, kind="stable")
    if keeps or is_named:
        features = features[["changed"]].set_axis(["kept" if keeps else "removed"], axis=1)
    ends = pd.Series(explanation.predicted_after[moved]).value_counts()
    ends = ends[:0] if explanation.task == "regression" else ends.rename(explanation.decision_name)
    mean_change = total / max(len(moved), 1)
    return Summary(in_words(explanation), counts, ends, reasons, features, mean_change, form, keeps)
