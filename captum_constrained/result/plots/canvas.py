"""The figure and the colours that all plots share."""

from __future__ import annotations

import io
import textwrap

from matplotlib.figure import Figure

# Blue and vermilion stay distinct under the common forms of colour blindness.
UP, DOWN, OTHER = "#0072B2", "#D55E00", "#8C8C8C"


class Picture(Figure):
    """A figure that a notebook shows once, and that pyplot does not keep alive."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return Picture(figsize=(width, height), dpi=110, layout="constrained")


def plot_notice(text: str) -> Figure:
    """A figure that only says why there is nothing to draw."""
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, 80) or [""]]
    figure = new_figure(7, 0.6 + 0.2 * len(lines))
    figure.text(0.5, 0.5, literal("\n".join(lines)), ha="center", va="center")
    return figure


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")
