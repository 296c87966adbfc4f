"""Reading a photo as a person sees it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError


def read_photo(path: Path | None) -> Image.Image:
    """The upright RGB picture, on white where it is transparent. None is scikit-image's cat."""
    if path is None:
        from skimage.data import chelsea

        return Image.fromarray(chelsea())
    try:
        with Image.open(path) as file:
            photo = ImageOps.exif_transpose(file)
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not an image that Pillow can read. Try JPEG or PNG.") from None
    except (Image.DecompressionBombError, OSError) as error:
        raise ValueError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    if photo.mode.startswith(("I", "F")):
        # Pillow would clip 16- and 32-bit greys at 255, and leave a white picture.
        levels = np.asarray(photo, dtype=float)
        white = 65535 if photo.mode.startswith("I;16") else max(levels.max(), 1)
        photo = Image.fromarray((levels / white * 255).round().clip(0, 255).astype(np.uint8))
    page = Image.new("RGBA", photo.size, "white")
    return Image.alpha_composite(page, photo.convert("RGBA")).convert("RGB")
