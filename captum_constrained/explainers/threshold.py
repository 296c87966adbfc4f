"""Choosing a two-class model's threshold, as Rivelo does."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..problem.containers import as_array


def best_threshold(scores: Any, labels: Any) -> float:
    """The threshold with the fewest mistakes, when a score that reaches it means the second class.

    It lies midway between two scores. Of equally good thresholds, that in the widest gap is taken.

    Args:
        scores: (N,) scores of the second class, or (N, 2) as `predict_proba` gives them.
        labels: (N,) true labels of two kinds. The one that sorts last is the second class.

    Example:
        >>> best_threshold([0.1, 0.5, 0.75, 0.9], ["no", "no", "yes", "yes"])
        0.625
    """
    scores, labels = as_array(scores).astype(float), as_array(labels)
    if scores.ndim == 2 and scores.shape[1] in (1, 2):
        scores = scores[:, -1]
    if scores.ndim != 1 or labels.shape != scores.shape:
        raise ValueError(
            f"scores must be (N,) or (N, 2) and labels (N,), got {scores.shape} and {labels.shape}."
        )
    if not np.isfinite(scores).all():
        raise ValueError("scores has NaN or infinite values.")
    if any(label is None or label != label for label in labels.tolist()):
        raise ValueError("labels has missing values. Leave those rows out.")
    classes = np.unique(labels)
    if len(classes) != 2:
        raise ValueError(f"labels must hold two classes, got {len(classes)}.")
    levels, level_of = np.unique(scores, return_inverse=True)
    # Passing a level turns its positives into mistakes, and its negatives into right answers.
    mistakes = np.r_[0, np.bincount(level_of, np.where(labels == classes[1], 1, -1)).cumsum()]
    above = np.nextafter(levels, np.inf)
    middles = np.maximum(levels[:-1] / 2 + levels[1:] / 2, above[:-1])
    thresholds, gaps = np.r_[levels[0], middles, above[-1]], np.r_[0, np.diff(levels), 0]
    return float(thresholds[np.lexsort((-gaps, mistakes))[0]])
