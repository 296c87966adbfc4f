"""The result of `explain`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import question, text
from .joining import joined
from .record import Record
from .stored import from_stored, to_stored

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from .summary import Summary

MOST_PICTURED = 4


class Explanation(Record):
    __doc__ = Record.__doc__
    # A pickle names the class by its public home, which stays when files move.
    __module__ = "captum_constrained"

    @property
    def question(self) -> str:
        """The goal, the cut-off and the rules in force, in plain words."""
        return question.in_words(self)

    @staticmethod
    def joined(parts: Sequence[Explanation]) -> Explanation:
        """Explanations of the same model, one after another.

        Rows keep their DataFrame labels. Positions that would repeat are numbered afresh.
        """
        return joined(parts)

    def to_frame(self) -> pd.DataFrame:
        """A table with one line for each row."""
        import pandas as pd

        usual = "target status success confidence_before confidence distance lower_bound"
        names = [
            *usual.split(),
            "iterations",
            "changed" if self.kept_ids is None else "kept",
            "reason",
        ]
        names += [] if self.task == "regression" else ["predicted", "predicted_after"]
        if self.blocked_by is not None and (self.status == "infeasible").any():
            names += ["blocked_by", "best_confidence"]
        columns = {name: getattr(self, name) for name in names}
        for name in ("ranges", "ranges_proved", "others_confidence", "refit_share"):
            if (values := getattr(self, name)) is not None:
                columns[name] = values.tolist() if values.ndim > 1 else values
        return pd.DataFrame(columns, index=self.index)

    def changes(self) -> pd.DataFrame:
        """A long table of `row`, `column`, `old` and `new`, for the rows that succeeded.

        Values are exact, and each row's largest change comes first. With `ranges=True` it also has
        `low` and `high`. With `Derived`, `derived` marks the columns that only follow from others.
        """
        from .export import changes

        return changes(self)

    def to_json(self, indent: int | None = None) -> str:
        """Strict JSON with the `version`, `question`, `rules` and `rows`.

        A row has its label, the values of `to_frame`, its threshold and its `changes`. A missing or
        infinite number is null.
        """
        from .export import to_json

        return to_json(self, self.to_frame(), indent)

    def summary(self, by: Any = None) -> Summary:
        """Counts of statuses, and which features change most often and which way.

        Args:
            by: Splits the rows into groups, and compares those. It is a value for each row, a
                Series or DataFrame matched by index, one or several column names of the inputs,
                or "predicted", "predicted_after", "target" or "labels".
        """
        from .summary import summarise

        return summarise(self, by)

    def plot(self, row: int | None = None, *, ax: Any = None, **options: Any) -> Figure:
        """Draw the change, and return the matplotlib figure.

        Images get a line each, for up to 8 rows: the original, the change, and the regions that
        changed most. Signals get their traces and volumes their slices, with the regions marked.
        Other inputs get a bar for each changed feature of one row.

        Args:
            row: Position of the row to draw.
            ax: Where to draw, instead of a new pyplot figure: an Axes for each panel, or one to be
                split among them. An image that is given one Axes shows only its regions.
            options: `top`, how many regions to light or features to list. For images, `mean` and
                `std` that they were normalised with, if not ImageNet's. `shape` draws flat rows as
                images.
        """
        from .plots import plot_explanation
        from .plots.canvas import Canvas

        return plot_explanation(self if row is None else self[row], Canvas(ax), **options)

    def __repr__(self) -> str:
        return text.as_text(self)

    def _repr_html_(self) -> str:
        if self.form is None or len(self) == 0:
            return text.as_html(self)
        from .plots import plot_explanation
        from .plots.canvas import Canvas, as_image_tag

        shown = self[:MOST_PICTURED] if len(self) > MOST_PICTURED else self
        figure = plot_explanation(shown, Canvas(off_screen=True))
        note = f"<p>The first {MOST_PICTURED} rows; plot(row) draws any other.</p>"
        picture = as_image_tag(figure, f"Each {self.form}, with its explanation marked")
        return text.as_html(self) + picture + note * (len(self) > MOST_PICTURED)

    def __getstate__(self) -> dict[str, Any]:
        return to_stored(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(from_stored(state))
        self.__post_init__()
