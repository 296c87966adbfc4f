"""Slices of volumes, with the regions of their explanations outlined."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from ..parts import drawn_part
from ..record import Record
from .canvas import Canvas
from .images import finished, outline, plot_mean_change
from .marks import mark_name, marked, row_title

MOST_ROWS = 4
MOST_SLICES = 5


def plot_volumes(canvas: Canvas, explanation: Record, top: int | None) -> Figure:
    """For each row, a line of the slices that hold most of what is marked."""
    rows = explanation[:MOST_ROWS]
    count = min(MOST_SLICES, drawn_part(rows, rows.inputs).shape[1])
    grid = canvas.panels(9.6, 2.55 * len(rows), len(rows), count)
    for row, panels in zip(rows, grid, strict=True):
        volume, marks = drawn_part(row, row.inputs), marked(row, top).max(0)
        # One range for all slices. Three channels are colours, and others are averaged.
        volume = volume if len(volume) == 3 else volume.mean(0, keepdims=True)
        volume = (volume - volume.min()) / (np.ptp(volume) or 1)
        for depth, axes in zip(_telling_slices(marks, count), panels, strict=True):
            axes.imshow(np.broadcast_to(volume[:, depth], (3, *marks.shape[1:])).transpose(1, 2, 0))
            outline(axes, marks[depth])
            label = f"slice {depth}" + f", all {mark_name(row)}" * bool(marks[depth].all())
            axes.set(xticks=[], yticks=[], xlabel=label)
        panels[count // 2].set_title(row_title(row), fontsize=10)
        panels[0].set_ylabel(f"outlined: {mark_name(row)}", fontsize=9)
    return finished(canvas, len(rows), len(explanation))


def plot_mean_volume(canvas: Canvas, change: np.ndarray, title: str) -> Figure:
    """The slice in which the mean change over many (C, D, H, W) volumes is largest."""
    depth = np.abs(change).sum((0, 2, 3)).argmax()
    return plot_mean_change(canvas, change[:, depth], f"{title} in slice {depth}, where it is most")


def _telling_slices(marks: np.ndarray, count: int) -> list[int]:
    """The marked slices, cut into `count` runs, and the most marked of each. Neighbours fill up."""
    areas = marks.sum((1, 2))
    touched = np.flatnonzero(areas) if areas.any() else np.arange(len(areas))
    if len(touched) >= count:
        return [int(run[areas[run].argmax()]) for run in np.array_split(touched, count)]
    gaps = np.abs(np.arange(len(areas))[:, None] - touched).min(1)
    return sorted(gaps.argsort(kind="stable")[:count].tolist())
