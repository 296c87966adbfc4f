"""Pictures of changes to images, as in Deutch and Frost's Figure 2."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure

from ..core.containers import as_array, image_part
from ..core.display import describe_outcome
from ..projectors import Superpixels
from .canvas import DOWN, UP, literal, new_figure

if TYPE_CHECKING:
    from ..core.explanation import Explanation

MOST_ROWS = 8
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DIMMED = 0.22
SIGNED = LinearSegmentedColormap.from_list("signed", [DOWN, "white", UP])


def plot_images(
    explanation: Explanation, *, top: int = 10, mean: Any = None, std: Any = None
) -> Figure:
    """For each row: the original, the change, and the `top` regions that changed most."""
    rows = explanation[:MOST_ROWS]
    figure = new_figure(9.6, 3.95 * len(rows))
    for row, panels in zip(rows, figure.subplots(len(rows), 3, squeeze=False), strict=True):
        image, delta = _image_of(row, row.inputs), _image_of(row, row.delta)
        picture = displayable(image, mean, std)
        name = textwrap.shorten(row.class_name(row.target[0]), 36, placeholder="...")
        _show(panels[0], picture, f"Original\n{name} {row.confidence_before[0]:.1%}")
        outcome = describe_outcome(row).removeprefix(row.class_name(row.target[0]))
        status = row.status[0].replace("_", " ")
        _show_change(panels[1], delta, f"Change ({status})\nconfidence{outcome.replace('->', '→')}")
        _show_regions(panels[2], picture, _regions(row, image), delta, top)
    if len(explanation) > len(rows):
        figure.suptitle(f"The first {len(rows)} of {len(explanation):,} rows")
    return figure


def plot_mean_change(change: np.ndarray) -> Figure:
    """The mean change over many (C, H, W) images, averaged over channels."""
    figure = new_figure(4.8, 4)
    axes = figure.subplots()
    drawn = axes.imshow(change.mean(0), cmap=SIGNED, norm=CenteredNorm())
    axes.set(title="Mean change", xticks=[], yticks=[])
    figure.colorbar(drawn, shrink=0.8)
    return figure


def displayable(image: np.ndarray, mean: Any = None, std: Any = None) -> np.ndarray:
    """A (C, H, W) network input as (H, W, 3) colours between 0 and 1."""
    image = image[:3]

    def restored(mean: Any, std: Any) -> np.ndarray:
        return image * np.reshape(std, (-1, 1, 1)) + np.reshape(mean, (-1, 1, 1))

    if mean is not None or std is not None:
        colours = restored(0 if mean is None else mean, 1 if std is None else std)
    else:
        usual = [image, restored(0.5, 0.5)]
        usual += [restored(IMAGENET_MEAN, IMAGENET_STD)] * (len(image) == 3) + [image / 255]
        stretched = (image - image.min()) / (np.ptp(image) or 1)
        colours = next((c for c in usual if c.min() > -0.02 and c.max() < 1.02), stretched)
    return np.broadcast_to(colours.clip(0, 1), (3, *image.shape[1:])).transpose(1, 2, 0)


def _image_of(row: Explanation, values: Any) -> np.ndarray:
    position = image_part(row.inputs) or 0
    return as_array(values[position] if isinstance(values, tuple) else values)[0]


def _regions(row: Explanation, image: np.ndarray) -> np.ndarray:
    """(H, W) ids from 0: the explanation's groups if they are areas, else new superpixels."""
    if row.feature_mask is not None:
        mask = _image_of(row, row.feature_mask)
        labels, ids = np.unique(mask[0], return_inverse=True)
        if (mask == mask[0]).all() and 1 < len(labels) < mask[0].size:
            return ids.reshape(mask[0].shape)
    return Superpixels().segment(torch.tensor(image)[None])[0, 0].numpy()


def _show(axes: Axes, picture: np.ndarray, title: str, **style: Any) -> None:
    axes.imshow(picture, **style)
    axes.set_title(literal(title), fontsize=11)
    axes.set(xticks=[], yticks=[])


def _show_change(axes: Axes, delta: np.ndarray, title: str) -> None:
    """Grey images show the sign. Colour ones show each channel's size, so that none cancel."""
    sizes = np.abs(delta)
    full = np.quantile(sizes[sizes > 0], 0.97) if sizes.any() else 1.0
    if len(delta) == 1:
        _show(axes, delta[0], title, cmap=SIGNED, vmin=-full, vmax=full)
        axes.set_xlabel("blue: added, orange: removed", fontsize=9)
    else:
        colours = np.maximum(sizes[:3], sizes[3:].sum(0)).transpose(1, 2, 0)
        _show(axes, (colours / full).clip(0, 1), title)
        axes.set_xlabel(
            f"brightest: a change of {full:.2g}" if sizes.any() else "no change", fontsize=9
        )


def _show_regions(
    axes: Axes, picture: np.ndarray, regions: np.ndarray, delta: np.ndarray, top: int
) -> None:
    ids = regions.ravel()
    lengths = np.sqrt(np.bincount(ids, np.square(delta, dtype=float).sum(0).ravel()))
    scores = lengths / np.bincount(ids).clip(min=1)
    chosen = [region for region in np.argsort(-scores, kind="stable")[:top] if scores[region] > 0]
    lit = np.isin(regions, chosen)
    shaded = np.where(lit[..., None], picture, DIMMED * picture + 0.04)
    count = f"{len(chosen)} region{'s' * (len(chosen) != 1)}"
    _show(axes, shaded, f"Explanation\nthe {count} that changed most" if chosen else "No change")
    if lit.any() and not lit.all():
        axes.contour(lit, [0.5], colors="#F0E442", linewidths=1)
