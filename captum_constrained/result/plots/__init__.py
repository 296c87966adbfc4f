"""Figures of explanations. They read an `Explanation` and know no model."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure

from ...errors import refuse_unknown, whole_number
from ...problem.containers import image_part
from ..record import Record
from .images import plot_images
from .tables import plot_changes, plot_removal

MOST_BARS = 15


def plot_explanation(
    explanation: Record,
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
    is_removal = explanation.is_removal
    if shape is not None or image_part(explanation.inputs) is not None:
        return plot_images(explanation, top, shape, mean, std, is_removal)
    if mean is not None or std is not None:
        raise ValueError("mean and std are for images. To draw flat rows as images, give shape.")
    plot = plot_removal if is_removal else plot_changes
    return plot(explanation[0], top or MOST_BARS)
