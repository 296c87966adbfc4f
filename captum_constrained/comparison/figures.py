"""Figures of a comparison."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from torch import Tensor

from ..problem.containers import as_array
from ..result.plots.canvas import UP, Canvas, literal
from ..result.plots.images import show, show_lit

TITLES = {
    "seconds": "Seconds an image\n(lower is better)",
    "confidence_left": "Confidence left once hidden\n(lower is better)",
    "deletion": "Deletion\n(lower is better)",
    "insertion": "Insertion\n(higher is better)",
    "in_box": "Share inside the boxes\n(higher is better)",
    "agreement": "Agreement of two runs\n(higher is better)",
}


def plot_side_by_side(
    canvas: Canvas,
    pictures: Mapping[int, np.ndarray],
    titles: Sequence[str],
    confidence: np.ndarray,
    chosen: Mapping[str, Tensor],
    left: pd.Series,
) -> Figure:
    """Some images by their position, each beside the regions that each method chose."""
    shown, names = list(pictures), list(chosen)
    grid = canvas.panels(2.3 * (1 + len(names)), 2.8 * len(shown), len(shown), 1 + len(names))
    for row, (first, *panels) in zip(shown, grid, strict=True):
        show(first, pictures[row], f"Original\n{titles[row]} {confidence[row]:.1%}")
        for name, axes in zip(names, panels, strict=True):
            title = f"{name}\n{left[name, row] * confidence[row]:.1%} without these"
            show_lit(axes, pictures[row], as_array(chosen[name][row]), title)
    return canvas.figure


def plot_curves(canvas: Canvas, curves: pd.DataFrame) -> Figure:
    count = len(curves.columns)
    (panels,) = canvas.panels(2 + 2.7 * count, 3.2, 1, count, sharey=True)
    for measure, axes in zip(curves, panels, strict=True):
        for name, values in curves[measure].groupby("method", sort=False):
            axes.plot(values.groupby("regions").mean(), ".-", label=literal(name))
        is_deletion, fill = measure.startswith("deletion"), ", second fill" * ("fill" in measure)
        title = TITLES["deletion" if is_deletion else "insertion"].replace("\n", f"{fill}\n")
        axes.set_title(title, fontsize=10)
        axes.set_xlabel(f"top regions {'hidden' if is_deletion else 'shown'}")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="share of confidence", ylim=0)
    canvas.legend("outside right center", 1)
    return canvas.figure


def plot_measures(canvas: Canvas, rows: pd.DataFrame) -> Figure:
    measures = [measure for measure in TITLES if measure in rows]
    methods = rows.groupby("method", sort=False)
    size = 1.6 + 2.5 * len(measures), 1.2 + 0.45 * len(methods)
    (panels,) = canvas.panels(*size, 1, len(measures), sharey=True)
    for measure, axes in zip(measures, panels, strict=True):
        for place, (_, values) in enumerate(methods[measure]):
            axes.barh(place, values.mean(), color=UP, alpha=0.45)
            spread = np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
            axes.plot(values, place + spread, ".", color="0.2", markersize=3)
            label = f"{values.mean():.3g}" if measure == "seconds" else f"{values.mean():.0%}"
            axes.text(1.02, place, label, transform=axes.get_yaxis_transform(), va="center")
        axes.set_title(TITLES[measure], fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_xscale("log")
    panels[0].set_xlim(left=10 ** np.floor(np.log10(rows.seconds.min() / 2)))
    panels[0].tick_params(which="minor", labelbottom=False)
    panels[0].set_yticks(range(len(methods)), [literal(name) for name, _ in methods])
    panels[0].invert_yaxis()
    return canvas.figure
