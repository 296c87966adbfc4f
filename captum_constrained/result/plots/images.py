"""Pictures of changes to images, as in Deutch and Frost's Figure 2."""

from __future__ import annotations

import math
import textwrap
from numbers import Integral
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure

from ...problem.containers import as_matrix
from ...projectors import Superpixels
from ..parts import drawn_part
from ..record import Record
from ..text import describe_class, describe_confidence
from .canvas import DOWN, UP, Canvas, literal

MOST_ROWS = 8
USUAL_TOP = 10
SMALL_SIDE = 32
OUTLINE_SIDE = 224
LONGEST_DRAWN = 1024  # Pixels. Matplotlib makes several float64 copies of what it is given.
LEAST_BYTE_WHITE = 32  # Below this, levels are not out of 255: scikit-learn's digits end at 16.
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DIMMED = 0.22
SIGNED = LinearSegmentedColormap.from_list("signed", [DOWN, "white", UP])


def plot_images(
    canvas: Canvas, explanation: Record, top: int | None, shape: Any, mean: Any, std: Any
) -> Figure:
    """For each row: the original, the change, and the `top` regions that changed most.

    With one of the user's Axes for each row, only the last of the three is drawn.
    """
    count, is_removal = min(len(explanation), MOST_ROWS), explanation.is_removal
    is_brief = canvas.given_count == count
    grid = canvas.panels(9.6, 3.95 * count, count, 1 if is_brief else 3)
    for place, panels in enumerate(grid):
        row = explanation[place] if len(explanation) > 1 else explanation  # Indexing copies.
        image, changed = (_image_of(row, part, shape) for part in (row.inputs, row.counterfactual))
        keeps = row.kept_ids is not None
        delta = _image_of(row, row.attribution, shape) if keeps else changed - image
        step = math.ceil(max(image.shape[1:]) / LONGEST_DRAWN)
        thinned = np.s_[..., ::step, ::step]
        picture = displayable(image[thinned], mean, std)
        name = textwrap.shorten(row.target_name(), 36, placeholder="...")
        outcome = ", ".join(filter(None, [describe_confidence(row), describe_class(row)]))
        outcome = textwrap.shorten(outcome.replace("->", "→"), 40, placeholder="...")
        result = f"({row.status[0].replace('_', ' ')})\n{outcome}"
        most = top or (delta.size if is_removal else USUAL_TOP)
        regions = _regions(row, image, delta, shape, most)
        chosen, moved = most_changed(regions, delta, most)
        unit = "pixel" if regions.max() + 1 == regions.size else "region"
        which = "that changed most" if len(chosen) < len(moved) else "that changed"
        if keeps:
            which = "kept" if len(chosen) == len(moved) else f"shown, of {len(moved):,} kept"
        heading = "Explanation" if row.success[0] else "Goal not met; the best attempt"
        title = f"{heading}\nthe {len(chosen):,} {unit}{'s' * (len(chosen) != 1)} {which}"
        title = title if len(moved) else "Nothing kept" if keeps else "No change"
        if is_brief:
            short = textwrap.shorten(row.target_name(), 20, placeholder="...")
            confidence = describe_confidence(row).replace("->", "→")
            title = title.replace("Explanation", f"{short} {confidence}", 1)
        show_lit(panels[-1], picture, np.isin(regions[thinned], chosen), title, step)
        if is_brief:
            continue
        show(panels[0], picture, f"Original\n{name} {row.confidence_before[0]:.1%}", step)
        if is_removal:
            after = displayable(changed[thinned], mean, std, like=image[thinned])
            show(panels[1], after, f"{'The rest hidden' if keeps else 'Hidden'} {result}", step)
            outline(panels[1], np.isin(regions[thinned], moved), step)
        else:
            _show_change(panels[1], _strongest(delta, step), f"Change {result}", step)
    return finished(canvas, count, len(explanation))


def finished(canvas: Canvas, shown: int, count: int) -> Figure:
    """The figure, which says so if it leaves rows out."""
    if shown < count:
        canvas.heading(f"The first {shown} of {count:,} rows")
    return canvas.figure


def image_shape(shape: Any, size: int) -> tuple[int, ...]:
    """The (C, H, W) that a `shape` option means for rows of `size` numbers."""
    sides = tuple(shape) if isinstance(shape, tuple | list) else ()
    whole = all(isinstance(side, Integral) and int(side) > 0 for side in sides)
    sides = (1, *sides) if len(sides) == 2 else sides
    if not whole or len(sides) != 3 or sides[0] not in (1, 3, 4) or math.prod(sides) != size:
        raise ValueError(
            f"shape must be (height, width) or (channels, height, width), with 1, 3 or 4 channels "
            f"and {size} values in all, got {shape!r}."
        )
    return sides


def plot_mean_change(canvas: Canvas, change: np.ndarray, title: str, **style: Any) -> Figure:
    """The mean change over many (C, H, W) images, averaged over channels."""
    axes = canvas.panel(4.8, 4)
    drawn = axes.imshow(change.mean(0), cmap=SIGNED, norm=CenteredNorm(), **style)
    axes.set(title=title, xticks=[], yticks=[])
    axes.figure.colorbar(drawn, shrink=0.8)
    return canvas.figure


def displayable(
    image: np.ndarray, mean: Any = None, std: Any = None, like: np.ndarray | None = None
) -> np.ndarray:
    """A (C, H, W) network input as (H, W, 3) colours between 0 and 1.

    Without `mean` and `std`, the normalisation is guessed from `like`, or from the image.
    """
    image = image[:3]

    def restored(values: np.ndarray, mean: Any, std: Any) -> np.ndarray:
        return values * np.reshape(std, (-1, 1, 1)) + np.reshape(mean, (-1, 1, 1))

    if mean is None and std is None:
        sample = image if like is None else like[:3]
        usual: list[tuple[Any, Any]] = [(0, 1), (0.5, 0.5)]
        usual += [(IMAGENET_MEAN, IMAGENET_STD)] * (len(image) == 3)
        usual += [(0, 1 / 255)] * bool(sample.max() > LEAST_BYTE_WHITE)
        spread = np.ptp(sample) or 1
        fitting = (pair for pair in usual if np.abs(restored(sample, *pair) - 0.5).max() < 0.52)
        mean, std = next(fitting, (-sample.min() / spread, 1 / spread))
    colours = restored(image, 0 if mean is None else mean, 1 if std is None else std)
    return np.broadcast_to(colours.clip(0, 1), (3, *image.shape[1:])).transpose(1, 2, 0)


def show(axes: Axes, picture: np.ndarray, title: str, step: int = 1, **style: Any) -> None:
    """Each of the picture's pixels stands for `step` by `step` of the image's."""
    bottom, right = (step * side - 0.5 for side in picture.shape[:2])
    axes.imshow(picture, extent=(-0.5, right, bottom, -0.5), **style)
    axes.set_title(literal(title), fontsize=11)
    axes.set(xticks=[], yticks=[])


def show_lit(axes: Axes, picture: np.ndarray, lit: np.ndarray, title: str, step: int = 1) -> None:
    """The picture, dimmed outside the (H, W) mask."""
    show(axes, np.where(lit[..., None], picture, DIMMED * picture + 0.04), title, step)
    outline(axes, lit, step)


def outline(axes: Axes, inside: np.ndarray, step: int = 1) -> None:
    if inside.any() and not inside.all():
        # Enlarged, so that the line follows the edges of large pixels.
        zoom = math.ceil(OUTLINE_SIDE / max(inside.shape))
        fine = inside.repeat(zoom, 0).repeat(zoom, 1)
        down, across = ((np.arange(side) + 0.5) * step / zoom - 0.5 for side in fine.shape)
        axes.contour(across, down, fine, [0.5], colors="#F0E442", linewidths=1)


def _image_of(row: Record, values: Any, shape: Any) -> np.ndarray:
    if shape is None:
        return drawn_part(row, values)
    flat = as_matrix(values)[0]
    return np.nan_to_num(flat.astype(float)).reshape(image_shape(shape, flat.size))


def _regions(row: Record, image: np.ndarray, delta: np.ndarray, shape: Any, top: int) -> np.ndarray:
    """(H, W) ids from 0: the explanation's groups if they are areas, else pixels or superpixels."""
    if row.feature_mask is not None:
        mask = _image_of(row, row.feature_mask, shape)
        labels = np.unique(mask[0])
        if (mask == mask[0]).all() and 1 < len(labels) < mask[0].size:
            return np.searchsorted(labels, mask[0])
    if max(image.shape[1:]) <= SMALL_SIDE and delta.any(0).sum() <= top:
        return np.arange(image[0].size).reshape(image[0].shape)
    return Superpixels().segment(torch.tensor(image)[None])[0, 0].numpy()


def most_changed(regions: np.ndarray, delta: np.ndarray, top: int) -> tuple[np.ndarray, ...]:
    """The `top` regions that changed most, and all that changed."""
    ids = regions.ravel()
    squares = np.einsum("c...,c...->...", delta, delta, dtype=float)
    lengths = np.sqrt(np.bincount(ids, squares.ravel()))
    scores = lengths / np.bincount(ids).clip(min=1)
    moved = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return moved[:top], moved


def _strongest(delta: np.ndarray, step: int) -> np.ndarray:
    """The largest change in each block of pixels, so that a single changed one still shows."""
    down, across = (np.arange(0, side, step) for side in delta.shape[1:])
    low, high = (
        pick.reduceat(pick.reduceat(delta, across, 2), down, 1) for pick in (np.minimum, np.maximum)
    )
    return np.where(-low > high, low, high)


def _show_change(axes: Axes, delta: np.ndarray, title: str, step: int) -> None:
    """Grey images show the sign. Colour ones show each channel's size, so that none cancel."""
    sizes = np.abs(delta)
    full = np.quantile(sizes[sizes > 0], 0.97) if sizes.any() else 1.0
    if len(delta) == 1:
        show(axes, delta[0], title, step, cmap=SIGNED, vmin=-full, vmax=full)
        axes.set_xlabel("blue: added, orange: removed", fontsize=9)
    else:
        colours = np.maximum(sizes[:3], sizes[3:].sum(0)).transpose(1, 2, 0)
        show(axes, (colours / full).clip(0, 1), title, step)
        axes.set_xlabel(
            f"brightest: a change of {full:.2g}" if sizes.any() else "no change", fontsize=9
        )
