"""Coverage, distance and iterations against the threshold, as a table and as three panels."""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

COLOURS = ["#D55E00", "#0072B2", "#009E73", "#CC79A7"]
MARKERS = "osD^"


def command_line(description, picture):
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("--output", type=Path, default=picture, help="where to save the plot")
    return parser


def outcomes(found, method, beta):
    """A line for each row. As in the papers, distance and iterations count only for successes."""
    table = found.to_frame()
    sizes = table[["distance", "iterations"]].where(table.success)
    return sizes.assign(coverage=table.success, status=table.status, method=method, beta=beta)


def means(lines):
    groups = pd.concat(lines).groupby(["method", "beta"], sort=False)
    return groups[["coverage", "distance", "iterations"]].mean().reset_index()


def new_figure(rows=1):
    return Figure(figsize=(11, 3.5 * rows), dpi=110, layout="constrained")


def tidy(axes):
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9")


def three_panels(figure, distance_title):
    titles = {
        "coverage": "Cases that reach β",
        "distance": distance_title,
        "iterations": "Mean iterations",
    }
    panels = dict(zip(titles, figure.subplots(1, 3), strict=True))
    for name, axes in panels.items():
        axes.set(title=titles[name], xlabel="β")
        tidy(axes)
    panels["coverage"].yaxis.set_major_formatter(PercentFormatter(1))
    return panels


def draw(panels, table):
    for place, (method, part) in enumerate(table.groupby("method", sort=False)):
        style = {"color": COLOURS[place], "marker": MARKERS[place], "markersize": 4}
        for name, axes in panels.items():
            if part[name].notna().any():
                axes.plot(part.beta, part[name], label=method, **style)
    for axes in panels.values():
        axes.set_xticks(table.beta.unique()[:: 1 + table.beta.nunique() // 6])


def mark_published(axes, at, value, label, colour="black"):
    axes.plot(at, value, "*", color=colour, markersize=12, markeredgecolor="black", label=label)


def mark_published_limit(axes, value):
    label = f"the paper: under {value}"
    axes.axhline(value, color="black", linestyle=":", linewidth=1, label=label)


def save(figure, path):
    for axes in figure.axes:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.03)
        axes.legend(frameon=False, fontsize=9)
    figure.savefig(path)
