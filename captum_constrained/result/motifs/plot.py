"""A line for each motif: its counts, its mean look, where it lies, and examples."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..plots.canvas import UP, Canvas, literal, plot_notice

TITLES = ("Mean look", "Mean change", "Where", "Examples, from the likest to the least like")
COLUMNS = 9
BEYOND_EDGE = 0.93
MOST_CLASSES = 2


def plot_motifs(
    canvas: Canvas, motifs: Any, numbers: list[int], total: int, name: str | None
) -> Figure:
    """Some of the `Motifs`, out of a `total` in all classes or in the one with this `name`."""
    if not numbers:
        return plot_notice(canvas, "Nothing recurs in three images or more.")
    lines, widths = len(numbers), [2.9] + [1] * COLUMNS
    grid = canvas.panels(11.5, 0.6 + 1.02 * lines, lines, 1 + COLUMNS, widths=widths)
    for number, (words, look, change, where, *others) in zip(numbers, grid, strict=True):
        for axes in (words, look, change, *others):
            axes.set_axis_off()
        words.text(0, 0.98, f"Motif {number}: {motifs.table.kind[number]}", weight="bold", va="top")
        words.text(0, 0.74, literal(_counts(motifs, number, name)), fontsize=9, va="top")
        _show(look, motifs.pictures[number])
        _show(change, motifs.changes[number])
        _show_places(where, motifs, number)
        for axes, crop in zip(others, motifs.examples[number].values(), strict=False):
            _show(axes, crop)
    for axes, title in zip(grid[0, 1:], TITLES, strict=False):
        axes.text(
            0, 1.08, title, fontsize=9, transform=axes.transAxes, in_layout=title == TITLES[0]
        )
    which = f": the first {len(numbers)} of {total:,} motifs" * (len(numbers) < total)
    whose = "decisions" if name is None else f"decisions for {name}"
    canvas.heading(f"What recurs in the regions that {whose} rest on{which}")
    return canvas.figure


def _counts(motifs: Any, number: int, first: str | None) -> str:
    line, classes = motifs.table.loc[number], motifs.classes[motifs.classes.motif == number]
    classes = classes.iloc[np.argsort(classes["class"].to_numpy() != first, kind="stable")]
    lines = [f"{line.images:,} images"]
    if "errors" in line:
        lines[0] += f", {line.errors:,} predicted wrongly"
    for name, count, share in classes[["class", "images", "share"]].to_numpy()[:MOST_CLASSES]:
        name = textwrap.shorten(name.replace("_", " "), 20, placeholder="...")
        lines.append(f"{count:,} of the {round(count / share):,} predicted {name}")
    if rest := classes.images.iloc[MOST_CLASSES:].sum():
        lines.append(f"{rest:,} in other classes")
    return "\n".join(lines)


def _show(axes: Axes, picture: np.ndarray) -> None:
    axes.imshow(np.nan_to_num(picture, nan=BEYOND_EDGE), interpolation="nearest")


def _show_places(axes: Axes, motifs: Any, number: int) -> None:
    boxes, (height, width) = motifs.places[motifs.places.motif == number], motifs.size
    across, down = (boxes.left + boxes.right) / 2, (boxes.top + boxes.bottom) / 2
    axes.scatter(across, down, 14, UP, alpha=0.35, linewidths=0)
    axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], aspect="equal")
