"""The page's content for images. Regions differ between images, so the features are classes."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from PIL import Image
from scipy import ndimage

from ..problem.containers import as_array, as_matrix, image_part
from ..result.explanation import Explanation
from ..result.plots.canvas import DOWN, UP
from ..result.plots.images import SIGNED, displayable, image_shape
from .bundle import ragged
from .outcomes import UNKNOWN, Outcomes

LARGEST_SIDE = 384
LARGEST_LOSSLESS = 64
NEARLY_ALL, LIT_SHARE = 0.9, 0.15
DIMMED = 0.42  # Lighter than in the plots, so that a thumbnail can still be recognised.
OUTLINE = to_rgb("#F0E442")
NO_FILE = np.zeros(0, "u1")
ADDED, REMOVED = np.array(to_rgb(UP)), np.array(to_rgb(DOWN))


def image_content(
    explanation: Explanation, outcomes: Outcomes, shape: tuple[int, ...] | None
) -> dict[str, Any]:
    if explanation.tokens is not None:
        raise ValueError(f"shape={shape!r} is for rows of numbers, and these are texts.")
    images, deltas = (_batch(v, shape) for v in (explanation.inputs, explanation.delta))
    deltas = np.nan_to_num(deltas) * outcomes.explained[:, None, None, None]
    images = np.nan_to_num(images)
    span = (float(images.min()), float(images.max())) if len(images) else (0.0, 1.0)
    marks = deltas
    if explanation.kept_ids is None:
        pictures = [_pictures(*row, span) for row in zip(images, deltas, strict=True)]
    else:
        marks = _batch(explanation.attribution, shape) * outcomes.explained[:, None, None, None]
        pictures = [_kept_pictures(*row, span) for row in zip(images, deltas, marks, strict=True)]
    features, terms = _class_terms(outcomes)
    members: dict[tuple[int, ...], list[int]] = {}
    for row in np.flatnonzero(outcomes.explained).tolist():
        members.setdefault(terms[row], []).append(row)
    mean_of_row = np.zeros(len(images), int)
    for number, rows in enumerate(members.values()):
        mean_of_row[rows] = number
    means = [_heat(_plane(marks[rows]).mean(0), images.shape[1]) for rows in members.values()]
    return {
        "kind": "images",
        "features": features,
        "terms": ragged(terms),
        "grey": images.shape[1] == 1,
        "imageShape": images.shape[1:],
        "pictures": {
            name: ragged([row[name] for row in pictures])
            for name in ("original", "lit", "change", "changed")
        },
        "means": ragged([_encoded(mean) for mean in means]),
        "meanOfRow": mean_of_row,
        "changedPixels": marks.any(1).sum((1, 2)),
    }


def _batch(values: Any, shape: tuple[int, ...] | None) -> np.ndarray:
    """(N, C, H, W) float32."""
    position = image_part(values)
    if shape is None:
        return as_array(values[position or 0] if isinstance(values, tuple) else values).astype("f4")
    if position is not None:
        raise ValueError(f"shape={shape!r} is for flat rows, and these are images. Leave it out.")
    rows = as_matrix(values)
    return rows.astype("f4").reshape(len(rows), *image_shape(shape, rows.shape[1]))


def _class_terms(outcomes: Outcomes) -> tuple[list[str], list[tuple[int, ...]]]:
    """The features' names, and each explained row's true and predicted class among them."""
    names = [f"{role} {name}" for role in ("true", "predicted") for name in outcomes.names]
    predicted = outcomes.predicted + len(outcomes.names)
    truth = np.full(len(predicted), UNKNOWN) if outcomes.truth is None else outcomes.truth
    return names, [
        tuple(term for term in pair if term != UNKNOWN and explained)
        for *pair, explained in zip(truth, predicted, outcomes.explained, strict=True)
    ]


def _pictures(
    image: np.ndarray, delta: np.ndarray, span: tuple[float, float]
) -> dict[str, np.ndarray]:
    """One row's files. `span` is the range of the batch, which sets black and white for grey."""
    plane = _plane(delta)
    original, changed = _before_and_after(image, delta, span)
    lit = (_tinted if len(image) == 1 else _spotlit)(original, plane)
    shown = {"lit": lit, "change": _heat(plane, len(image)), "changed": changed}
    files = {name: _encoded(p) if plane.any() else NO_FILE for name, p in shown.items()}
    return {"original": _encoded(original), **files}


def _kept_pictures(
    image: np.ndarray, delta: np.ndarray, kept: np.ndarray, span: tuple[float, float]
) -> dict[str, np.ndarray]:
    """The files of a `Keep` row, in which the kept regions are lit and no change is drawn."""
    files, original = _pictures(image, delta, span), _before_and_after(image, delta, span)[0]
    is_explained = kept.any() or delta.any()
    lit = _encoded(_lit(original, kept[0] > 0)) if is_explained else NO_FILE
    return {**files, "lit": lit, "change": NO_FILE}


def _before_and_after(
    image: np.ndarray, delta: np.ndarray, span: tuple[float, float]
) -> list[np.ndarray]:
    if len(image) > 1:
        return [displayable(image), displayable(image + delta, like=image)]
    pair = np.concatenate([image[0], image[0] + delta[0]])
    pair = ((pair - span[0]) / (span[1] - span[0] or 1)).clip(0, 1)
    return np.split(np.repeat(pair[..., None], 3, axis=2), 2)


def _plane(delta: np.ndarray) -> np.ndarray:
    """One value a pixel: the signed change if grey, else its size, so channels do not cancel."""
    return delta[..., 0, :, :] if delta.shape[-3] == 1 else np.abs(delta).mean(-3)


def _relative(plane: np.ndarray) -> np.ndarray:
    """The change scaled to between -1 and 1, by a quantile so that outliers do not dominate."""
    sizes = np.abs(plane[plane != 0])
    return (plane / np.quantile(sizes, 0.97)).clip(-1, 1) if sizes.size else plane


def _heat(plane: np.ndarray, channels: int) -> np.ndarray:
    shares = _relative(plane)
    return (SIGNED(shares / 2 + 0.5) if channels == 1 else colormaps["magma"](shares))[..., :3]


def _tinted(picture: np.ndarray, plane: np.ndarray) -> np.ndarray:
    sizes = np.abs(_relative(plane))[..., None]
    is_everywhere = (plane != 0).mean() > NEARLY_ALL
    opacity = sizes if is_everywhere else np.where(sizes > 0, 0.4 + 0.6 * sizes, 0)
    colours = (1.3 * np.where(plane[..., None] > 0, ADDED, REMOVED)).clip(max=1)
    return opacity * colours + (1 - opacity) * 0.8 * picture


def _spotlit(picture: np.ndarray, plane: np.ndarray) -> np.ndarray:
    lit = plane > 0
    if lit.mean() > NEARLY_ALL:
        smooth = ndimage.gaussian_filter(plane, max(plane.shape) / 50)
        lit = smooth >= np.quantile(smooth, 1 - LIT_SHARE)
    return _lit(picture, lit)


def _lit(picture: np.ndarray, lit: np.ndarray) -> np.ndarray:
    shaded = np.where(lit[..., None], picture, DIMMED * picture + 0.05)
    if max(lit.shape) > LARGEST_LOSSLESS:
        grown = ndimage.binary_dilation(lit, iterations=math.ceil(max(lit.shape) / 150))
        shaded[grown & ~lit] = OUTLINE
    return shaded


def _encoded(colours: np.ndarray) -> np.ndarray:
    """The bytes of a PNG file, or of a JPEG for larger pictures."""
    picture, file = Image.fromarray((colours * 255).round().astype("u1")), io.BytesIO()
    picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    picture.save(file, "PNG" if max(picture.size) <= LARGEST_LOSSLESS else "JPEG", quality=85)
    return np.frombuffer(file.getvalue(), "u1")
