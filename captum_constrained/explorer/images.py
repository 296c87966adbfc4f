"""The page's content for images. The features are the motifs, if any recur, and the classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..problem.containers import as_array, as_matrix, image_part
from ..result.explanation import Explanation
from ..result.motifs import find_motifs
from ..result.parts import drawn_batch
from ..result.plots.images import image_shape
from .bundle import ragged
from .motifs import motif_content
from .outcomes import UNKNOWN, Outcomes
from .pictures import changed_pictures, encoded, heat_map, kept_pictures, plane_of


def image_content(
    explanation: Explanation, outcomes: Outcomes, shape: tuple[int, ...] | None
) -> dict[str, Any]:
    if explanation.tokens is not None:
        raise ValueError(f"shape={shape!r} is for rows of numbers, and these are texts.")
    images, deltas = (
        _batch(explanation, v, shape) for v in (explanation.inputs, explanation.delta)
    )
    keeps, depths = explanation.kept_ids is not None, None
    marks = _batch(explanation, explanation.attribution, shape) if keeps else deltas
    is_volume = images.ndim == 5
    if is_volume:  # Each is shown by its first channel, at the depth that is most marked.
        depths = np.abs(marks).sum((1, 3, 4)).argmax(1)
        images, deltas, marks = (v[np.arange(len(v)), :1, depths] for v in (images, deltas, marks))
    deltas, marks = (v * outcomes.explained[:, None, None, None] for v in (deltas, marks))
    span = (float(images.min()), float(images.max())) if len(images) else (0.0, 1.0)
    if keeps:
        pictures = [kept_pictures(*row, span) for row in zip(images, deltas, marks, strict=True)]
    else:
        pictures = [changed_pictures(*row, span) for row in zip(images, deltas, strict=True)]
    motifs = None if is_volume else find_motifs(explanation, shape)
    motif_terms, motif_pictures = motif_content(motifs, len(images))
    motif_names = [f"motif {number + 1}" for number in range(len(motif_pictures["kinds"]))]
    class_names, class_terms = _class_terms(outcomes)
    terms = [
        (*own, *(len(motif_names) + term for term in classes))
        for own, classes in zip(motif_terms, class_terms, strict=True)
    ]
    members: dict[tuple[int, ...], list[int]] = {}
    for row in np.flatnonzero(outcomes.explained).tolist():
        members.setdefault(terms[row], []).append(row)
    mean_of_row = np.zeros(len(images), int)
    for number, rows in enumerate(members.values()):
        mean_of_row[rows] = number
    means = [heat_map(plane_of(marks[rows]).mean(0), images.shape[1]) for rows in members.values()]
    return {
        "kind": "images",
        "features": motif_names + class_names,
        "secondList": len(motif_names) or None,
        "motifs": motif_pictures,
        "terms": ragged(terms),
        "depths": depths,
        "grey": images.shape[1] == 1,
        "imageShape": images.shape[1:],
        "pictures": {
            name: ragged([row[name] for row in pictures])
            for name in ("original", "lit", "change", "changed")
        },
        "means": ragged([encoded(mean) for mean in means]),
        "meanOfRow": mean_of_row,
        "changedPixels": marks.any(1).sum((1, 2)),
    }


def _batch(found: Explanation, values: Any, shape: tuple[int, ...] | None) -> np.ndarray:
    """(N, C, H, W) float32, or (N, C, D, H, W) for volumes."""
    if shape is None:
        return np.nan_to_num(as_array(drawn_batch(found, values)).astype("f4"))
    if image_part(values) is not None:
        raise ValueError(f"shape={shape!r} is for flat rows, and these are images. Leave it out.")
    rows = np.nan_to_num(as_matrix(values).astype("f4"))
    return rows.reshape(len(rows), *image_shape(shape, rows.shape[1]))


def _class_terms(outcomes: Outcomes) -> tuple[list[str], list[tuple[int, ...]]]:
    """The features' names, and each explained row's true and predicted class among them."""
    names = [f"{role} {name}" for role in ("true", "predicted") for name in outcomes.names]
    predicted = outcomes.predicted + len(outcomes.names)
    truth = np.full(len(predicted), UNKNOWN) if outcomes.truth is None else outcomes.truth
    return names, [
        tuple(term for term in pair if term != UNKNOWN and explained)
        for *pair, explained in zip(truth, predicted, outcomes.explained, strict=True)
    ]
