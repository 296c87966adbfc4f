"""The figure of `captum-constrained image`: what a decision rests on, at a glance."""

from __future__ import annotations

import textwrap

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from torch import Tensor

from ..problem.containers import as_array
from ..result.explanation import Explanation
from ..result.plots.canvas import Canvas
from ..result.plots.images import displayable, outline, show

OPACITY = 0.65  # Of the heat map, over a grey copy of the photo.


def plot_overview(heat: Tensor, kept: Explanation, hidden: Explanation) -> Figure:
    """One photo between 0 and 1, its ranking, and the results of `Keep` and `Hide`."""
    canvas = Canvas(off_screen=True)
    ((photo, ranking, enough, becomes),) = canvas.panels(12.8, 3.95, 1, 4)
    picture = displayable(as_array(kept.inputs)[0], 0, 1)
    show(photo, picture, f"The photo\n{_name(kept.target_name())} {kept.confidence_before[0]:.0%}")
    colours = colormaps["inferno"](as_array(heat)[0, 0])[..., :3]
    overlay = OPACITY * colours + (1 - OPACITY) * picture.mean(2, keepdims=True)
    show(ranking, overlay, "What it rests on\nyellow most, then red and purple")
    for axes, found, title, verb in (
        (enough, kept, "What is enough", "kept"),
        (becomes, hidden, "What it becomes", "hidden"),
    ):
        regions = as_array(found.attribution)[0, 0] > 0
        count = int(np.nan_to_num(found.distance[0]))
        title = title if found.success[0] else f"{title}: not found"
        title += f"\n{count} region{'s' * (count != 1)} {verb}: "
        title += _name(found.decision_name(found.predicted_after[0]))
        show(axes, displayable(as_array(found.counterfactual)[0], 0, 1), title)
        outline(axes, regions)
        axes.set_xlabel(f"{_name(found.target_name())} {found.confidence[0]:.0%}", parse_math=False)
    return canvas.figure


def _name(name: str) -> str:
    return textwrap.shorten(name, 34, placeholder="...")
