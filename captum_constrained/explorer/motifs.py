"""The motifs of a page of images. Motif 1 is the page's first feature, and so on."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..result.motifs import Motifs
from .bundle import ragged
from .pictures import encoded

PAST_THE_EDGE = 0.93  # A pale grey, for the part of a crop that lies outside its image.


def motif_content(motifs: Motifs | None, rows: int) -> tuple[list[list[int]], dict[str, Any]]:
    """Each row's motifs, and the pictures of them all."""
    terms: list[list[int]] = [[] for _ in range(rows)]
    if motifs is None:
        return terms, {"kinds": []}
    boxes: list[list[int]] = [[] for _ in range(rows)]
    for row, motif, *box in motifs.places[
        ["row", "motif", "top", "left", "bottom", "right"]
    ].values:
        terms[row].append(motif - 1)
        boxes[row] += box
    numbers = sorted(motifs.table.index)
    examples = [list(motifs.examples[number].values()) for number in numbers]
    return terms, {
        "kinds": motifs.table.kind[numbers].tolist(),
        "pictures": _files([motifs.pictures[number] for number in numbers]),
        "examples": _files([crop for crops in examples for crop in crops]),
        "exampleStarts": np.cumsum([0, *map(len, examples)]),
        "boxes": ragged(boxes),
    }


def _files(crops: list[np.ndarray]) -> dict[str, np.ndarray]:
    return ragged([encoded(np.nan_to_num(crop, nan=PAST_THE_EDGE)) for crop in crops])
