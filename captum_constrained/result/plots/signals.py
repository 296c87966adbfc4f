"""Traces of signals, with the windows of their explanations marked."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from ..parts import drawn_part, runs_of
from ..record import Record
from .canvas import DOWN, UP, Canvas
from .images import MOST_ROWS, finished, plot_mean_change
from .marks import mark_name, marked, row_title

MOST_TRACES = 16  # More channels than this are drawn as a picture, as a spectrogram is.
SHADE = "#F0E442"


def plot_signals(canvas: Canvas, explanation: Record, top: int | None) -> Figure:
    """For each row: its channels one below another, and what the model was shown instead."""
    rows = explanation[:MOST_ROWS]
    channels = len(drawn_part(rows, rows.inputs))
    height = 1.7 + 0.28 * channels if channels <= MOST_TRACES else 2.8
    grid = canvas.panels(9.6, 0.4 + height * len(rows), len(rows))
    for row, axes in zip(rows, grid[:, 0], strict=True):
        before, after = (drawn_part(row, each) for each in (row.inputs, row.counterfactual))
        if channels <= MOST_TRACES:
            _draw_traces(axes, before, after, marked(row, top), mark_name(row))
        else:
            _draw_picture(axes, before, marked(row, top), mark_name(row))
        axes.set_title(row_title(row), fontsize=10)
        axes.set_xlim(-0.5, before.shape[1] - 0.5)
    grid[-1, 0].set_xlabel("sample")
    canvas.legend("outside lower right", 3)
    return finished(canvas, len(rows), len(explanation))


def plot_mean_signal(canvas: Canvas, change: np.ndarray, title: str) -> Figure:
    """The mean change over many (C, T) signals."""
    if len(change) > MOST_TRACES:
        return plot_mean_change(canvas, change[None], title, aspect="auto")
    axes = canvas.panel(9.6, 1.9 + 0.28 * len(change))
    # One scale for all channels, so that a small change looks small.
    offsets = _stack(axes, len(change)) * (1.1 * np.ptp(change) or 1)
    axes.plot((change + offsets).T, color=UP, linewidth=1)
    if len(change) > 1:
        axes.set_yticks(offsets[:, 0], map(str, range(len(change))))
        title += f", from {change.min():.3g} to {change.max():.3g}"
    axes.set(title=title, xlabel="sample")
    return canvas.figure


def _stack(axes: Axes, channels: int) -> np.ndarray:
    """(C, 1) the height of each channel's line, the first on top."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_ylabel("channel" if channels > 1 else "")
    return -np.arange(channels)[:, None]


def _draw_traces(
    axes: Axes, before: np.ndarray, after: np.ndarray, marks: np.ndarray, name: str
) -> None:
    channels, moved = len(before), before != after
    offsets = _stack(axes, channels)
    if channels > 1:  # Channels may differ in their units, so each fills a band of its own.
        both = np.hstack([before, after])
        low, span = both.min(1, keepdims=True), np.ptp(both, axis=1, keepdims=True)
        span = np.where(span > 0, span, 1)
        before, after = (0.9 * ((each - low) / span - 0.5) + offsets for each in (before, after))
        axes.set_yticks(offsets[:, 0], map(str, range(channels)))
        axes.set_ylim(0.5 - channels, 0.5)
    # A changed stretch is joined to the samples on either side.
    joined = np.pad(moved, [(0, 0), (1, 1)])
    joined = joined[:, :-2] | moved | joined[:, 2:]
    traces = axes.plot(before.T, color="0.2", linewidth=0.9)
    changes = axes.plot(np.where(joined, after, np.nan).T, color=DOWN, linewidth=1.1)
    traces[0].set_label("original")
    changes[0].set_label("what the model was shown")
    axes.fill([], [], color=SHADE, alpha=0.45, linewidth=0, label=name)
    for channel, flags in enumerate(marks):
        band = 1 - (channel + 1) / channels, 1 - channel / channels
        for start, end in runs_of(flags) - 0.5:
            axes.axvspan(start, end, *band, color=SHADE, alpha=0.45, linewidth=0)


def _draw_picture(axes: Axes, values: np.ndarray, marks: np.ndarray, name: str) -> None:
    axes.imshow(values, cmap="gray", aspect="auto", origin="lower")
    tint = np.ma.masked_array(np.ones(marks.shape), ~marks)
    style: Any = {"aspect": "auto", "origin": "lower", "interpolation": "nearest"}
    axes.imshow(tint, cmap=ListedColormap([SHADE]), alpha=0.4, **style)
    axes.fill([], [], color=SHADE, alpha=0.4, linewidth=0, label=name)
    axes.set_ylabel("channel")
