"""The figure and the colours that all plots share."""

from __future__ import annotations

import io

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


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")
