"""Bar charts of changes to features."""

from __future__ import annotations

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ...problem.containers import as_matrix
from ..parts import found_names
from ..record import Record
from ..text import describe_outcome, feature_changes
from .canvas import DOWN, OTHER, UP, Canvas, literal


def plot_changes(canvas: Canvas, row: Record, top: int) -> Figure:
    """One row: a bar for each changed feature, to the right where it rose."""
    changes = feature_changes(row)
    shown = changes[:top]
    columns = [column for column, *_ in shown]
    exact = as_matrix(row.delta)[0, columns].astype(float)
    # Labels leave out digits that do not matter, and a bar has to agree with its label.
    labelled = np.array([_number(new) - _number(old) for *_, old, new in shown])
    delta = np.where(np.isnan(exact + labelled), exact, labelled)
    # A group's attribution is shared evenly, so it says nothing of one feature's change.
    sizes = np.abs(as_matrix(row.attribution)[0, columns] if row.feature_mask is None else exact)
    lengths = np.where(np.isnan(exact), np.nan_to_num(sizes, nan=1.0), sizes * delta / abs(exact))
    is_scaled = not np.allclose(lengths, delta, rtol=1e-2, atol=0)
    colours = np.select([delta > 0, delta < 0], [UP, DOWN], OTHER)
    axes = _bar_axes(canvas, [f"{name}: {old} → {new}" for _, name, old, new in shown])
    bars = axes.barh(range(len(shown)), lengths, color=colours)
    axes.bar_label(bars, list(map(_length_in_words, lengths, delta)), padding=3, fontsize=9)
    axes.use_sticky_edges = False
    axes.margins(x=0.35 if is_scaled else 0.15)
    hidden = len(changes) - len(shown)
    unit = "change, in units of each feature's scale" if is_scaled else "change"
    axes.set_xlabel(unit + (f" ({hidden:,} smaller ones not shown)" if hidden else ""))
    canvas.heading(_headline(row))
    return canvas.figure


def _number(text: str) -> float:
    return float(pd.to_numeric(text, errors="coerce"))


def _length_in_words(length: float, change: float) -> str:
    if np.isnan(change):
        return f"counts as {length:.3g}"
    if np.isclose(length, change, rtol=1e-2, atol=0):
        return f"{change:+.3g}"
    return f"{length:+.3g} \N{MULTIPLICATION SIGN} {change / length:,.4g}"


def plot_removal(canvas: Canvas, row: Record, top: int) -> Figure:
    """One row: confidence as it is, and without the removed features."""
    unit = "feature" if row.feature_mask is None else "group"
    is_named = row.feature_names is not None and row.feature_mask is None
    keeps, found = row.kept is not None, (row.kept or row.changed)[0]
    names = found_names(row) or (found if is_named else [f"{unit} {n}" for n in found])
    bar_count = 1 + bool(names or keeps)
    listed = ", ".join(textwrap.shorten(str(name), 40, placeholder="...") for name in names[:top])
    listed += f" and {len(names) - top:,} more" * (len(names) > top)
    removed = textwrap.wrap(f"{'Kept' if keeps else 'Removed'}: {listed or 'nothing'}", 70)
    labels = ["as it is", "only those" if keeps else "without them"][:bar_count]
    axes = _bar_axes(canvas, labels, len(removed))
    scores = [row.confidence_before[0], row.confidence[0]][:bar_count]
    bars = axes.barh(range(len(scores)), scores, color=[OTHER, UP if row.rising[0] else DOWN])
    axes.bar_label(bars, fmt="%.3g", padding=3, fontsize=9)
    axes.margins(x=0.1)
    if not np.isnan(row.threshold[0]):
        for end in (row.threshold, row.limit) if row.limit is not None else (row.threshold,):
            axes.axvline(end[0], color="0.3", linestyle="--", linewidth=1)
    axes.set_xlabel(literal(f"confidence in {row.target_name()}"))
    axes.set_title(literal("\n".join(removed)), fontsize=10)
    canvas.heading(_headline(row))
    return canvas.figure


def _headline(row: Record) -> str:
    outcome = describe_outcome(row).replace("->", "→")
    lines = [f"row {row.index[0]}: {outcome} ({row.status[0]})", *textwrap.wrap(row.reason[0], 80)]
    return literal("\n".join(lines))


def plot_trends(canvas: Canvas, table: pd.DataFrame) -> Figure:
    """The `features` of a summary: how often each went up and how often down."""
    axes = _bar_axes(canvas, list(table.index))
    places = range(len(table))
    if (counted := table.columns[0]) != "changed":
        axes.barh(places, table[counted], color=UP if counted == "kept" else DOWN, label=counted)
    else:
        axes.barh(places, -table["decreased"], color=DOWN, label="decreased")
        axes.barh(places, table["increased"], color=UP, label="increased")
        others = table["changed"] - table["increased"] - table["decreased"]
        if others.any():
            axes.barh(places, others, left=table["increased"], color=OTHER, label="another value")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{abs(count):,.0f}"))
    axes.set_xlabel("rows")
    canvas.legend("outside upper right", 3)
    return canvas.figure


def _bar_axes(canvas: Canvas, labels: list[str], title_lines: int = 0) -> Axes:
    axes = canvas.panel(7, 1.3 + 0.32 * max(len(labels), 2) + 0.2 * title_lines)
    axes.set_yticks(range(len(labels)), [literal(label) for label in labels])
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    if labels:
        axes.axvline(0, color="0.3", linewidth=0.8)
    else:
        axes.text(0.5, 0.5, "no change", ha="center", va="center", transform=axes.transAxes)
    return axes
