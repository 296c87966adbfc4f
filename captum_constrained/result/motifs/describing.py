"""Counts, errors, names and pictures of the motifs that were found."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from matplotlib.colors import to_hex
from torch import Tensor

from ..plots.images import displayable
from ..record import Record
from .finding import find_places
from .images import Images
from .matching import spread
from .record import Motifs

DOUBT = 10  # Added to the sizes in a motif's score, so that a class of three cannot lead.
EXAMPLES, AVERAGED = 6, 60
MARGIN = 0.3  # Of a box's side, shown all around it.
LARGEST_CROP = 64
SHIFTS = {
    "redder": (2, -1, -1),
    "less red": (-2, 1, 1),
    "greener": (-1, 2, -1),
    "less green": (1, -2, 1),
    "bluer": (-1, -1, 2),
    "less blue": (1, 1, -2),
    "lighter": (1, 1, 1),
    "darker": (-1, -1, -1),
}


def find_motifs(found: Record, shape: tuple[int, ...] | None = None) -> Motifs:
    """The motifs of a result on images, or on flat rows that are images of this shape."""
    images = Images.of(found, shape)
    places = find_places(images)
    order = _by_class(images, places).motif.unique()
    numbers = pd.Series(np.arange(1, len(order) + 1), order)
    return _described(images, places.assign(motif=places.motif.map(numbers)))


def motifs_among(motifs: Motifs, part: Record, rows: np.ndarray) -> Motifs:
    """The same motifs, under the same numbers, in the `part` that holds these sorted rows."""
    places = motifs.places[motifs.places.row.isin(rows)]
    return _described(Images.of(part, None), places.assign(row=rows.searchsorted(places.row)))


def _described(images: Images, places: pd.DataFrame) -> Motifs:
    places = places.sort_values(["row", "motif"], ignore_index=True)
    classes = _by_class(images, places)
    main = classes.drop_duplicates("motif").set_index("motif")
    counts = ["images", "errors"] if "errors" in classes else ["images"]
    table = classes.groupby("motif")[counts].sum().loc[main.index]
    table = table.assign(**{"class": main["class"]}, in_class=main.images, share=main.share)
    crops = {motif: _crops(images, some) for motif, some in places.groupby("motif")}
    is_colour = places.groupby("motif").is_colour.first()
    extremes, predicted = _extremes(images), np.unique(images.found.predicted).tolist()

    def shown(crop: Tensor) -> np.ndarray:
        return displayable(crop.numpy(), like=extremes).astype("f4")

    def kind(motif: int) -> str:
        if not is_colour[motif]:
            return "pattern"
        examples = torch.stack(list(crops[motif][2].values()))
        middle = examples.shape[2] // 2
        colour = shown(examples[:, :, middle, middle, None, None].nanmedian(0).values)[0, 0]
        return f"colour {to_hex(tuple(np.nan_to_num(colour)))}, made {_shift_name(crops[motif][1])}"

    table.insert(0, "kind", [kind(motif) for motif in table.index])
    return Motifs(
        table,
        classes,
        places,
        images.shape[1:],
        {label: images.found.decision_name(label) for label in predicted},
        pictures={motif: shown(mean) for motif, (mean, _, _) in crops.items()},
        changes={motif: _around_grey(change) for motif, (_, change, _) in crops.items()},
        examples={
            motif: {row: shown(crop) for row, crop in examples.items()}
            for motif, (_, _, examples) in crops.items()
        },
    )


def _by_class(images: Images, places: pd.DataFrame) -> pd.DataFrame:
    """A line for each motif in each predicted class, from the most telling to the least."""
    found, rows = images.found, places.row.to_numpy()
    sizes = pd.Series(found.predicted[images.explained]).value_counts()
    lines = pd.DataFrame({"motif": places.motif.to_numpy(), "predicted": found.predicted[rows]})
    lines["images"] = 1
    if (is_wrong := _mistakes(found)) is not None:
        lines["errors"] = is_wrong[rows]
    table = lines.groupby(["motif", "predicted"], as_index=False).sum()
    table.insert(2, "class", [found.decision_name(label) for label in table.predicted])
    table["share"] = table.images / table.predicted.map(sizes)
    # The F1 score of telling the class by the motif alone.
    both = table.predicted.map(sizes) + table.groupby("motif").images.transform("sum")
    score = table.images / (both + DOUBT)
    return table.iloc[np.argsort(-score.to_numpy(float), kind="stable")].reset_index(drop=True)


def _mistakes(found: Record) -> np.ndarray | None:
    """Which rows were predicted wrongly, if the labels can tell."""
    if found.labels is None or found.task == "regression" or len(found) == 0:
        return None
    labels: Any = found.labels.reshape(len(found), -1)
    if labels.shape[1] > 1 and found.labels.ndim > 2:
        return None
    if labels.shape[1] == 1:
        labels = labels[:, 0]
    elif found.task == "multilabel":
        labels = labels[np.arange(len(found)), found.target] > 0.5
    else:
        labels = labels.argmax(1)
    if labels.dtype.kind in "biuf":
        return (labels != found.predicted) & (labels >= 0)
    if set(labels) <= set((found.class_names or {}).values()):
        return labels != np.array([found.class_name(label) for label in found.predicted])
    return None


def _crops(images: Images, places: pd.DataFrame) -> tuple[Tensor, Tensor, dict[int, Tensor]]:
    """One motif's mean crop and mean change, and examples from its likest to its least like."""
    places = places.sort_values("likeness", ascending=False, kind="stable")
    places = places.iloc[spread(np.arange(len(places)), AVERAGED)]
    box = int(places.bottom.iloc[0] - places.top.iloc[0])
    margin = round(MARGIN * box)
    side = min(box + 2 * margin, LARGEST_CROP)
    every = images.crops(places, margin, side)
    change = images.crops(places, margin, side, of_change=True).nan_to_num()
    # Each image has the same say, however far it had to be changed.
    change = F.normalize(change.flatten(1), eps=1e-30).mean(0).view(change.shape[1:])
    chosen = spread(np.arange(len(places)), EXAMPLES).tolist()
    return every.nanmean(0), change, {int(places.row.iloc[n]): every[n] for n in chosen}


def _extremes(images: Images) -> np.ndarray:
    """(C, 1, values) the darkest and lightest values, from which their scale is guessed."""
    rows = spread(np.arange(len(images.found)), AVERAGED)
    ends = [end for some in images.pieces(rows) for end in _ends(images.pixels(some))]
    return torch.stack(ends or [torch.zeros(images.shape[0])], 1)[:, None].numpy()


def _ends(pixels: Tensor) -> tuple[Tensor, Tensor]:
    return pixels.amin((0, 2, 3)), pixels.amax((0, 2, 3))


def _around_grey(change: Tensor) -> np.ndarray:
    shown = change[:3].expand(3, -1, -1)
    return (0.5 + 0.5 * shown / shown.abs().max().clamp(min=1e-30)).permute(1, 2, 0).numpy()


def _shift_name(change: Tensor) -> str:
    directions = F.normalize(torch.tensor(list(SHIFTS.values())).float())
    nearest = (directions @ change.mean((1, 2))[:3].expand(3)).argmax()
    return list(SHIFTS)[nearest]
