"""Bar charts of changes to features."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ..core.containers import as_matrix
from ..core.display import describe_outcome, feature_changes
from .canvas import DOWN, OTHER, UP, literal, new_figure

if TYPE_CHECKING:
    from ..core.explanation import Explanation
    from ..core.summary import Summary


def plot_changes(row: Explanation, *, top: int = 15) -> Figure:
    """One row: a bar for each changed feature, to the right where it rose."""
    changes = feature_changes(row)
    shown = changes[:top]
    columns = [column for column, *_ in shown]
    sizes = np.abs(as_matrix(row.attribution)[0, columns])
    delta = as_matrix(row.delta)[0, columns]
    colours = np.select([delta > 0, delta < 0], [UP, DOWN], OTHER)
    figure, axes = _bar_axes([f"{name}: {old} → {new}" for _, name, old, new in shown])
    axes.barh(range(len(shown)), np.where(delta < 0, -sizes, sizes), color=colours)
    hidden = len(changes) - len(shown)
    axes.set_xlabel("change / scale" + (f" ({hidden:,} smaller ones not shown)" if hidden else ""))
    outcome = describe_outcome(row).replace("->", "→")
    figure.suptitle(literal(f"row {row.index[0]}: {outcome} ({row.status[0]})"), fontsize=11)
    return figure


def plot_trends(summary: Summary, top: int) -> Figure:
    """Many rows: how often each feature went up and how often down."""
    table = summary.features.head(top)
    figure, axes = _bar_axes(list(table.index))
    places = range(len(table))
    axes.barh(places, -table["decreased"], color=DOWN, label="decreased")
    axes.barh(places, table["increased"], color=UP, label="increased")
    others = table["changed"] - table["increased"] - table["decreased"]
    if others.any():
        axes.barh(places, others, left=table["increased"], color=OTHER, label="another value")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{abs(count):,.0f}"))
    axes.set_xlabel("rows")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


def _bar_axes(labels: list[str]) -> tuple[Figure, Axes]:
    figure = new_figure(7, 1.3 + 0.32 * max(len(labels), 2))
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), [literal(label) for label in labels])
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    if labels:
        axes.axvline(0, color="0.3", linewidth=0.8)
    else:
        axes.text(0.5, 0.5, "no change", ha="center", va="center", transform=axes.transAxes)
    return figure, axes
