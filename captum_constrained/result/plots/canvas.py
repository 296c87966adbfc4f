"""Where a plot is drawn, and the colours that all plots share."""

from __future__ import annotations

import base64
import html
import io
import textwrap
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Blue and vermilion stay distinct under the common forms of colour blindness.
UP, DOWN, OTHER = "#0072B2", "#D55E00", "#8C8C8C"


def _is_inline() -> bool:
    return "inline" in matplotlib.get_backend()


def _close_once_shown(figure: Figure, **_: Any) -> dict[str, Any]:
    """At the end of a cell, the inline backend shows every figure that is still open."""
    if _is_inline():
        pyplot.close(figure)
    return {}


class Picture(Figure):
    """A figure that a notebook shows once, also as the last value of a cell."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return _close_once_shown(self)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


class Canvas:
    """The place for one plot: a new pyplot figure, or the user's `ax`.

    Args:
        ax: One Axes, which is split if the plot has several panels; or one for each panel.
        off_screen: Whether to make a figure that pyplot neither shows nor keeps alive.
    """

    figure: Figure

    def __init__(self, ax: Any = None, *, off_screen: bool = False) -> None:
        self._given = None if ax is None else np.ravel(np.array(ax, object))
        self._off_screen = off_screen
        if self._given is not None and not all(isinstance(each, Axes) for each in self._given):
            raise TypeError(f"ax must be a matplotlib Axes or an array of them, got {ax!r}.")

    @property
    def given_count(self) -> int | None:
        """How many Axes the user gave."""
        return None if self._given is None else len(self._given)

    def panels(
        self,
        width: float,
        height: float,
        rows: int = 1,
        columns: int = 1,
        *,
        sharey: bool = False,
        widths: list[float] | None = None,
    ) -> np.ndarray:
        """A (rows, columns) array of Axes. The size, in inches, is for a new figure."""
        if self._given is None:
            options: Any = {"figsize": (width, height), "dpi": 110, "layout": "constrained"}
            is_own = self._off_screen
            self.figure = (
                Picture(**options) if is_own else pyplot.figure(FigureClass=Picture, **options)
            )
            grid = self.figure.subplots(
                rows, columns, sharey=sharey, squeeze=False, width_ratios=widths
            )
        else:
            grid = _arranged(self._given, rows, columns, sharey, widths)
            self.figure = grid[0, 0].figure.figure  # Past any subfigure.
            if _is_inline():  # It is returned, so it too may be the last value of a cell.
                vars(self.figure)["_repr_mimebundle_"] = partial(_close_once_shown, self.figure)
        self._first: Axes = grid[0, 0]
        return grid

    def panel(self, width: float, height: float) -> Axes:
        return self.panels(width, height)[0, 0]

    def heading(self, text: str) -> None:
        """Call it last: in the user's figure, it goes above the first panel's own title."""
        if self._given is None:
            self.figure.suptitle(text, fontsize=11)
            return
        self._first.set_title(f"{text}\n{self._first.get_title()}".strip(), fontsize=10)

    def legend(self, place: Any, columns: int) -> None:
        """The first panel's labels. In a new figure they go at `place`, outside the panels."""
        entries = self._first.get_legend_handles_labels()
        if self._given is None:
            self.figure.legend(*entries, loc=place, ncols=columns, frameon=False)
        else:
            self._first.legend(*entries, fontsize=9)


def _arranged(
    given: np.ndarray, rows: int, columns: int, sharey: bool, widths: list[float] | None
) -> np.ndarray:
    if len(given) == rows * columns:
        for axes in given[1:] if sharey else ():
            if not axes.get_shared_y_axes().joined(axes, given[0]):
                axes.sharey(given[0])
                axes.tick_params(labelleft=False)
        return given.reshape(rows, columns)
    if len(given) != 1 or given[0].get_subplotspec() is None:
        raise ValueError(
            f"ax has {len(given)} Axes, but this plot has {rows * columns}, in {rows} by "
            f"{columns}. Give that many, or one subplot to be split."
        )
    given[0].set_axis_off()
    cells = given[0].get_subplotspec().subgridspec(rows, columns, width_ratios=widths)
    return cells.subplots(sharey=sharey, squeeze=False)


def plot_notice(canvas: Canvas, text: str) -> Figure:
    """A figure that only says why there is nothing to draw."""
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, 80) or [""]]
    axes = canvas.panel(7, 0.6 + 0.2 * len(lines))
    axes.set_axis_off()
    axes.text(0.5, 0.5, literal("\n".join(lines)), ha="center", va="center")
    return canvas.figure


def as_image_tag(figure: Figure, description: str) -> str:
    """The figure as HTML that needs no file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="jpeg", dpi=90, pil_kwargs={"quality": 90})
    source = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return f'<img alt="{html.escape(description)}" style="max-width:100%" src="{source}">'


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")
