"""Drawing an image and its change, as files for the page."""

from __future__ import annotations

import io
import math

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from PIL import Image
from scipy import ndimage

from ..result.plots.canvas import DOWN, UP
from ..result.plots.images import SIGNED, displayable

LARGEST_SIDE = 384
LARGEST_LOSSLESS = 64
NEARLY_ALL, LIT_SHARE = 0.9, 0.15
DIMMED = 0.42  # Lighter than in the plots, so that a thumbnail can still be recognised.
OUTLINE = to_rgb("#F0E442")
NO_FILE = np.zeros(0, "u1")
ADDED, REMOVED = np.array(to_rgb(UP)), np.array(to_rgb(DOWN))


def changed_pictures(
    image: np.ndarray, delta: np.ndarray, span: tuple[float, float]
) -> dict[str, np.ndarray]:
    """One row's files. `span` is the range of the batch, which sets black and white for grey."""
    plane = plane_of(delta)
    original, changed = _before_and_after(image, delta, span)
    lit = (_tinted if len(image) == 1 else _spotlit)(original, plane)
    shown = {"lit": lit, "change": heat_map(plane, len(image)), "changed": changed}
    files = {name: encoded(p) if plane.any() else NO_FILE for name, p in shown.items()}
    return {"original": encoded(original), **files}


def kept_pictures(
    image: np.ndarray, delta: np.ndarray, kept: np.ndarray, span: tuple[float, float]
) -> dict[str, np.ndarray]:
    """The files of a `Keep` row, in which the kept regions are lit and no change is drawn."""
    files, original = changed_pictures(image, delta, span), _before_and_after(image, delta, span)[0]
    is_explained = kept.any() or delta.any()
    lit = encoded(_lit(original, kept[0] > 0)) if is_explained else NO_FILE
    return {**files, "lit": lit, "change": NO_FILE}


def _before_and_after(
    image: np.ndarray, delta: np.ndarray, span: tuple[float, float]
) -> list[np.ndarray]:
    if len(image) > 1:
        return [displayable(image), displayable(image + delta, like=image)]
    pair = np.concatenate([image[0], image[0] + delta[0]])
    pair = ((pair - span[0]) / (span[1] - span[0] or 1)).clip(0, 1)
    return np.split(np.repeat(pair[..., None], 3, axis=2), 2)


def plane_of(delta: np.ndarray) -> np.ndarray:
    """One value a pixel: the signed change if grey, else its size, so channels do not cancel."""
    return delta[..., 0, :, :] if delta.shape[-3] == 1 else np.abs(delta).mean(-3)


def _relative(plane: np.ndarray) -> np.ndarray:
    """The change scaled to between -1 and 1, by a quantile so that outliers do not dominate."""
    sizes = np.abs(plane[plane != 0])
    return (plane / np.quantile(sizes, 0.97)).clip(-1, 1) if sizes.size else plane


def heat_map(plane: np.ndarray, channels: int) -> np.ndarray:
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


def encoded(colours: np.ndarray) -> np.ndarray:
    """The bytes of a PNG file, or of a JPEG for larger pictures."""
    picture, file = Image.fromarray((colours * 255).round().astype("u1")), io.BytesIO()
    picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    picture.save(file, "PNG" if max(picture.size) <= LARGEST_LOSSLESS else "JPEG", quality=85)
    return np.frombuffer(file.getvalue(), "u1")
