"""A result's images and their changes, read a few at a time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from ...problem.containers import as_array, as_matrix, each_input, image_part, take_rows
from ...projectors.fills import blur
from ..plots.images import image_shape
from ..record import Record
from .spots import LEAST_EVENNESS, colour_shift

VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Images:
    """The images of a result, or its flat rows as images of a `shape`."""

    found: Record
    shape: tuple[int, ...]

    @staticmethod
    def of(found: Record, shape: Any) -> Images:
        if shape is not None:
            return Images(found, image_shape(shape, as_matrix(found[:0].inputs).shape[1]))
        position = image_part(found.inputs)
        if position is None:
            raise ValueError("Motifs are for images. For flat rows of pixels, give shape.")
        images = each_input(found.inputs)[position]
        return Images(found, tuple(images.shape[1:]))

    @property
    def explained(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self.found.status, ("optimal", "found")))

    def pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        size = max(1, VALUES_AT_ONCE // int(np.prod(self.shape)))
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def pixels(self, rows: np.ndarray) -> Tensor:
        return self._read(self.found.inputs, rows)

    def changes(self, rows: np.ndarray) -> Tensor:
        """What each decision rests on, as a change that takes it away."""
        found = self.found
        if found.kept_ids is not None:
            return self._lost_detail(rows) * self._read(found.attribution, rows)
        changes = self._read(found.delta, rows)
        if found.needed is not None:
            # Hiding a region keeps its colour, so only the change itself can show a tint.
            needed = torch.tensor(found.needed[rows, None])
            some = needed.flatten(1).any(1) & (colour_shift(changes)[1] < LEAST_EVENNESS)
            changes[some] = self._lost_detail(rows[some.numpy()]) * needed[some]
        return changes

    def crops(self, boxes: pd.DataFrame, margin: int, side: int, of_change: bool = False) -> Tensor:
        """(boxes, C, side, side) each box with a margin all around; NaN beyond the image's edge."""
        crops, (height, width) = [], self.shape[1:]
        for some in self.pieces(np.arange(len(boxes))):
            rows = boxes.row.to_numpy()[some]
            pixels = self.changes(rows) if of_change else self.pixels(rows)
            for image, box in zip(pixels, boxes.iloc[some].itertuples(), strict=True):
                across = margin - box.left, box.right + margin - width
                down = margin - box.top, box.bottom + margin - height
                crops.append(F.adaptive_avg_pool2d(F.pad(image, across + down, value=np.nan), side))
        return torch.stack(crops)

    def _lost_detail(self, rows: np.ndarray) -> Tensor:
        pixels = self.pixels(rows)
        return blur(pixels).view(pixels.shape).float() - pixels

    def _read(self, values: Any, rows: np.ndarray) -> Tensor:
        position, some = image_part(self.found.inputs), take_rows(values, np.array(rows))
        if position is not None:
            some = each_input(some)[position]
        array = as_matrix(some) if position is None else as_array(some)
        return torch.tensor(np.nan_to_num(array.astype("f4"))).reshape(len(rows), *self.shape)
