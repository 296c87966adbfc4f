"""Figures of explanations. They read an `Explanation` and know no model."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure

from ...errors import refuse_unknown, whole_number
from ..record import Record
from .canvas import Canvas
from .images import plot_images
from .signals import plot_signals
from .tables import plot_changes, plot_removal
from .volumes import plot_volumes

MOST_BARS = 15


def plot_explanation(
    explanation: Record,
    canvas: Canvas,
    *,
    top: int | None = None,
    shape: tuple[int, ...] | None = None,
    mean: Any = None,
    std: Any = None,
    **unknown: Any,
) -> Figure:
    refuse_unknown(unknown, plot_explanation)
    top = None if top is None else whole_number("top", top, minimum=1)
    if len(explanation) == 0:
        raise ValueError("This explanation has no rows to plot.")
    if shape is not None and explanation.tokens is not None:
        raise ValueError("shape draws rows of numbers as images, but these inputs are text.")
    if shape is not None or explanation.form == "image":
        return plot_images(canvas, explanation, top, shape, mean, std)
    if mean is not None or std is not None:
        raise ValueError("mean and std are for images. To draw flat rows as images, give shape.")
    if explanation.form is not None:
        plot_rows = plot_signals if explanation.form == "signal" else plot_volumes
        return plot_rows(canvas, explanation, top)
    plot = plot_removal if explanation.is_removal else plot_changes
    return plot(canvas, explanation[0], top or MOST_BARS)
