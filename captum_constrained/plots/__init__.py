"""Figures of explanations. They read an `Explanation` and know no model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from ..core.containers import image_part
from ..errors import refuse_unknown, whole_number
from .canvas import plot_notice
from .images import image_shape, plot_images, plot_mean_change
from .tables import plot_changes, plot_removal, plot_trends

if TYPE_CHECKING:
    from ..core.explanation import Explanation
    from ..core.summary import Summary

MOST_BARS = 15


def plot_explanation(
    explanation: Explanation,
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


def plot_summary(
    summary: Summary, *, top: int = MOST_BARS, shape: tuple[int, ...] | None = None, **unknown: Any
) -> Figure:
    refuse_unknown(unknown, plot_summary)
    change = summary.mean_change
    if summary.counts["optimal"] + summary.counts["found"] == 0:
        return plot_notice(f"No row was changed with success.\n\n{summary}")
    if shape is not None:
        return plot_mean_change(change.reshape(image_shape(shape, change.size)))
    if summary.is_image:
        return plot_mean_change(change)
    return plot_trends(summary, whole_number("top", top, minimum=1))
