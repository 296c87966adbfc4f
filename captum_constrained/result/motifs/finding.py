"""Which motif lies where in each image."""

from __future__ import annotations

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...problem.containers import join_rows
from .images import Images
from .matching import LEAST_IMAGES, grouped
from .spots import CLEAR_ERASING, Spots, spots_of
from .surroundings import merged, relied_on, with_boxes

ALIKE_PATTERNS, ALIKE_SHIFTS = 0.6, 0.9
SMALL_CLASS = 10  # Classes with fewer spots are searched together.
STANDARD_ERRORS = 2
LEAST_SEPARATION = 0.85  # Halving a bell curve explains 0.64 of its variance, and a flat one 0.75.
COLUMNS = ["row", "motif", "is_colour", "likeness", "top", "left", "bottom", "right"]


def find_places(images: Images) -> pd.DataFrame:
    """A line for each motif in each image that rests on it. Motifs have arbitrary numbers."""
    is_removal = images.found.is_removal
    parts = [
        spots_of(images.pixels(rows), images.changes(rows), torch.tensor(rows), is_removal)
        for rows in images.pieces(images.explained)
    ]
    if not parts:
        return pd.DataFrame(columns=COLUMNS, dtype=int)
    spots: Spots = join_rows(parts)
    classes = _pooled(images.found.predicted[spots.image.numpy()])
    patterns = _places(spots, spots.pattern, classes, ALIKE_PATTERNS)
    patterns = relied_on(images, _recurring(merged(images, _erased(spots, patterns))))
    colours = _split_by_colour(spots, _places(spots, spots.shift, classes, ALIKE_SHIFTS))
    places = pd.concat([patterns, colours.assign(motif=-1 - colours.motif)], ignore_index=True)
    places = _recurring(places)
    return with_boxes(images, places.assign(is_colour=places.motif < 0))[COLUMNS]


def _pooled(predicted: np.ndarray) -> Tensor:
    _, codes, sizes = np.unique(predicted, return_inverse=True, return_counts=True)
    return torch.tensor(np.where(sizes[codes] < SMALL_CLASS, -1, codes))


def _places(spots: Spots, looks: Tensor, classes: Tensor, alike: float) -> pd.DataFrame:
    """The spots whose `looks` recur, indexed by their position among all spots."""
    some = looks.flatten(1).any(1).nonzero()[:, 0]
    motif, likeness, step = grouped(looks[some], spots.image[some], classes[some], alike)
    y, x = (spots.centre[some] + step).T
    columns = {"row": spots.image[some], "motif": motif, "likeness": likeness, "y": y, "x": x}
    places = pd.DataFrame({name: values.numpy() for name, values in columns.items()}, some.numpy())
    return _recurring(places[places.motif >= 0])


def _recurring(places: pd.DataFrame) -> pd.DataFrame:
    places = places.drop_duplicates(["row", "motif"])
    return places[places.groupby("motif").row.transform("size") >= LEAST_IMAGES]


def _erased(spots: Spots, places: pd.DataFrame) -> pd.DataFrame:
    """The places where the change works against the pattern, and does not just happen to lie on it.

    Where that is not clear in one image, it has to be clear in the motif as a whole.
    """
    erasing = pd.Series(spots.erasing.numpy()[places.index], places.index)
    by_motif = erasing.groupby(places.motif)
    is_usual = by_motif.transform("mean") > STANDARD_ERRORS * by_motif.transform("sem")
    return _recurring(places[(erasing >= CLEAR_ERASING) | (is_usual & (erasing > 0))])


def _split_by_colour(spots: Spots, places: pd.DataFrame) -> pd.DataFrame:
    """Images that are shifted the same way but from clearly different colours, told apart."""
    places, count = places.copy(), 0
    for _, some in places.groupby("motif"):
        rows = torch.tensor(some.index.to_numpy())
        values = (spots.colour[rows] @ spots.shift[rows].mean(0).flatten()).double().numpy()
        for members in _clumps(values, np.argsort(values, kind="stable")):
            places.loc[some.index[members], "motif"] = count
            count += 1
    return places


def _clumps(values: np.ndarray, order: np.ndarray) -> list[np.ndarray]:
    """The positions in `order`, cut by Otsu's method wherever that leaves two clear clumps."""
    # Ranks far out are pulled in, so that a few strays neither make nor hide a clump.
    ends = np.quantile(values[order], [0.05, 0.95], method="nearest")
    centred = values[order].clip(*ends) - values[order].clip(*ends).mean()
    if len(order) < 4 * LEAST_IMAGES or ends[0] == ends[1]:
        return [order]
    below = np.arange(1, len(order))
    between = centred.cumsum()[:-1] ** 2 / (below * below[::-1]) / centred.var()
    if between.max() < LEAST_SEPARATION:
        return [order]
    return np.split(order, [between.argmax() + 1])
