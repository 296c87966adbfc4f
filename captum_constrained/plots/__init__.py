"""Figures of explanations. They read an `Explanation` and know no model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from ..core.containers import image_part
from .images import plot_images, plot_mean_change
from .tables import plot_changes, plot_trends

if TYPE_CHECKING:
    from ..core.explanation import Explanation
    from ..core.summary import Summary


def plot_explanation(explanation: Explanation, **options: Any) -> Figure:
    if len(explanation) == 0:
        raise ValueError("This explanation has no rows to plot.")
    if image_part(explanation.inputs) is not None:
        return plot_images(explanation, **options)
    return plot_changes(explanation[0], **options)


def plot_summary(
    summary: Summary, *, top: int = 15, shape: tuple[int, ...] | None = None
) -> Figure:
    if shape is not None:
        return plot_mean_change(summary.mean_change.reshape(-1, *shape[-2:]))
    return plot_mean_change(summary.mean_change) if summary.is_image else plot_trends(summary, top)
