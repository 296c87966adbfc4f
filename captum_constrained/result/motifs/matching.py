"""Grouping patterns that look alike once they are lined up.

Each candidate starts as one pattern and becomes the mean of those that match it. In that mean the
backgrounds cancel, so it also finds a faint mark that no two patterns show clearly.
"""

from __future__ import annotations

from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .spots import unit

Values = TypeVar("Values", Tensor, np.ndarray)

CANDIDATES, SAMPLE = 48, 400  # In each class.
MOST_PER_CLASS, MOST_TEMPLATES = 8, 200
LEAST_IMAGES = 3
NEIGHBOURS = 8
ROUNDS = 3
SAME_TEMPLATE = 0.8
SCORES_AT_ONCE = 4_000_000


def grouped(
    patterns: Tensor, images: Tensor, classes: Tensor, alike: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Each pattern's group or -1, its likeness to that, and the (S, 2) step that lines them up.

    Args:
        patterns: (S, C, side, side), each of length 1.
        images, classes: (S,) where each comes from.
        alike: The least correlation with a group's mean.
    """
    candidates = []
    for label in classes.unique():
        rows = spread(classes.eq(label).nonzero()[:, 0], SAMPLE)
        candidates += _candidates(patterns[rows], images[rows], alike)
    candidates.sort(key=lambda each: -each[0])
    groups, steps = images.new_full(images.shape, -1), images.new_zeros(len(images), 2)
    likeness = patterns.new_zeros(len(images))
    if not candidates:
        return groups, likeness, steps
    templates = candidates[0][1]
    for _, template in candidates[1:]:
        is_new = _matches(templates, template)[0].max() < max(alike, SAME_TEMPLATE)
        if is_new and len(templates) < MOST_TEMPLATES:
            templates = torch.cat([templates, template])
    size = max(1, SCORES_AT_ONCE // (len(templates) * patterns.shape[2] ** 2))
    for rows in torch.arange(len(patterns)).split(size):
        scores, places = _matches(patterns[rows], templates)
        likeness[rows], groups[rows] = scores.max(1)
        steps[rows] = _steps(places.gather(1, groups[rows, None])[:, 0], patterns)
    return groups.masked_fill(likeness < alike, -1), likeness, steps


def _candidates(patterns: Tensor, images: Tensor, alike: float) -> list[tuple[float, Tensor]]:
    """The largest groups among one class's patterns: each one's merit, and its (1, ...) mean."""
    sums = spread(patterns, CANDIDATES)
    scores, places = _matches(patterns, sums)
    members = scores >= scores.topk(min(NEIGHBOURS, len(scores)), 0).values[-1]
    for _ in range(ROUNDS):
        sums = _aligned_sums(patterns, members, places)
        scores, places = _matches(patterns, sums)
        # A pattern is left out of its own template, or any few would seem to match.
        squares = sums.square().sum((1, 2, 3)) + members * (1 - 2 * scores)
        scores = (scores - members.float()) / squares.clamp(min=0.5).sqrt()
        members = scores >= alike
    merits, found = torch.where(members, scores, 0) ** 2, []
    for _ in range(MOST_PER_CLASS):
        merit, best = merits.sum(0).max(0)
        taken = merits[:, best] > 0
        if len(images[taken].unique()) < LEAST_IMAGES:
            break
        mean = unit(_aligned_sums(patterns, taken[:, None], places[:, best, None]))
        found.append((float(merit), mean))
        merits[taken] = 0
    return found


def _reach(patterns: Tensor) -> int:
    return patterns.shape[2] // 3


def _matches(patterns: Tensor, templates: Tensor) -> tuple[Tensor, Tensor]:
    """(S, K) each pattern's largest product with each template, and the shift that gives it."""
    return F.conv2d(patterns, templates, padding=_reach(patterns)).flatten(2).max(2)


def _steps(places: Tensor, patterns: Tensor) -> Tensor:
    reach = _reach(patterns)
    return torch.stack([places // (2 * reach + 1), places % (2 * reach + 1)], -1) - reach


def _aligned_sums(patterns: Tensor, members: Tensor, places: Tensor) -> Tensor:
    rows, templates = members.nonzero().T
    side, reach = patterns.shape[2], _reach(patterns)
    views = F.pad(patterns, [reach] * 4).unfold(2, side, 1).unfold(3, side, 1)
    down, across = (_steps(places[rows, templates], patterns) + reach).T
    sums = patterns.new_zeros(members.shape[1], *patterns.shape[1:])
    return sums.index_add_(0, templates, views[rows, :, down, across])


def spread(values: Values, most: int) -> Values:
    """At most that many, evenly spaced."""
    count = min(most, len(values))
    return values[np.arange(count) * len(values) // max(count, 1)]
