"""What patterns' mean surroundings show: parts of one thing, and marks that are only passed by."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from .images import Images
from .matching import spread
from .spots import detail_of, window_side, working_size

ALIKE_SURROUNDINGS = 0.75
AVERAGED, SCANNED = 30, 100
LEAST_USE = 0.25  # Of the images of a class that show a pattern, the share that must rest on it.
SHOWN = 0.8  # An image shows a pattern if it matches this well, beside those that rest on it.


def with_boxes(images: Images, places: pd.DataFrame) -> pd.DataFrame:
    size = working_size(*images.shape[1:])
    side, zoom = window_side(size), images.shape[1] / size[0]
    top, left = (((places[axis] - side // 2) * zoom).round().astype(int) for axis in "yx")
    box = round(side * zoom)
    return places.assign(top=top, left=left, bottom=top + box, right=left + box)


def merged(images: Images, places: pd.DataFrame) -> pd.DataFrame:
    """Parts of one thing, such as the ends of a word, under the number of the most common part.

    Two motifs are such parts if each is to be seen in the other's mean surroundings.
    """
    numbers = places.motif.value_counts().index
    if len(numbers) < 2:
        return places
    side = window_side(working_size(*images.shape[1:]))
    wide = torch.stack([_mean_surroundings(images, places[places.motif == n]) for n in numbers])
    middles = wide[:, :, side:-side, side:-side]
    # Unlike a correlation, this is 1 only if the strength is the same too.
    squares = F.conv2d(wide.square(), torch.ones_like(middles[:1])).flatten(2)
    squares = squares + middles.square().sum((1, 2, 3))[:, None]
    scores, where = (2 * F.conv2d(wide, middles).flatten(2) / squares).nan_to_num().max(2)
    steps = torch.stack([where // (2 * side + 1), where % (2 * side + 1)], 2) - side
    is_part = ((scores + scores.T) / 2 >= ALIKE_SURROUNDINGS).tril(-1)
    is_part &= (steps + steps.transpose(0, 1)).abs().amax(2) <= 1
    places, is_whole = places.copy(), torch.ones(len(numbers), dtype=torch.bool)
    for part, number in enumerate(numbers):
        for whole in (is_part[part] & is_whole).nonzero()[:1, 0].tolist():
            is_whole[part], rows = False, places.motif == number
            places.loc[rows, ["y", "x"]] += steps[part, whole].numpy()
            places.loc[rows, "motif"] = numbers[whole]
    height, width = working_size(*images.shape[1:])
    return places[places.y.between(-1, height) & places.x.between(-1, width)]


def relied_on(images: Images, places: pd.DataFrame) -> pd.DataFrame:
    """Without the patterns that many images show, and that few of those rest on.

    Any bold mark is caught in a few explanations. A rare shortcut is in most that could hold it.
    """
    predicted, explained = images.found.predicted, images.explained
    doubted: dict[Any, list[Any]] = {}
    sizes = pd.Series(predicted[explained]).value_counts()
    for number, some in places.groupby("motif"):
        counts = pd.Series(predicted[some.row]).value_counts()
        if (counts / sizes).max() < LEAST_USE:
            doubted.setdefault(counts.index[0], []).append((number, some, counts.iloc[0]))
    side, dropped = window_side(working_size(*images.shape[1:])), []
    for label, motifs in doubted.items():
        of_class = _details(images, explained[predicted[explained] == label], SCANNED)
        for number, some, count in motifs:
            # An image matches a mean too well if it is part of it, so the halves are kept apart.
            look = _mean_surroundings(images, some.iloc[::2])[None, :, side:-side, side:-side]
            others = _details(images, some.row.to_numpy()[1::2], AVERAGED)
            usual = _best_match(others, look).median()
            shown = (_best_match(of_class, look) >= SHOWN * usual).float().mean() * sizes[label]
            dropped += [number] * bool(count < LEAST_USE * shown)
    return places[~places.motif.isin(dropped)]


def _mean_surroundings(images: Images, places: pd.DataFrame) -> Tensor:
    """(C, 3 * side, 3 * side) the detail that one motif's places have in common."""
    side = window_side(working_size(*images.shape[1:]))
    boxes = with_boxes(images, places.iloc[spread(np.arange(len(places)), AVERAGED)])
    mean = images.crops(boxes, int(boxes.bottom.iloc[0] - boxes.top.iloc[0]), 3 * side).nanmean(0)
    mean = torch.where(mean.isnan(), mean.nanmean((1, 2), keepdim=True), mean)
    return detail_of(mean[None], side)[0]


def _details(images: Images, rows: np.ndarray, most: int) -> Tensor:
    size, pieces = working_size(*images.shape[1:]), images.pieces(spread(rows, most))
    reduced = torch.cat([F.adaptive_avg_pool2d(images.pixels(some), size) for some in pieces])
    return detail_of(reduced, window_side(size))


def _best_match(details: Tensor, look: Tensor) -> Tensor:
    """(N,) each image's largest correlation with a (1, C, side, side) look, anywhere."""
    squares = F.conv2d(details.square(), torch.ones_like(look), padding="same")
    # The floor keeps rounding noise in a blank area from matching.
    floor = 0.01 * look.square().sum()
    return (F.conv2d(details, look, padding="same") / (squares + floor).sqrt()).amax((1, 2, 3))
