"""Several changes to one row, on different features."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import whole_number
from ..problem.containers import as_matrix
from ..projectors import Frozen
from ..result.explanation import Explanation

SEARCHES_PER_ALTERNATIVE = 100


def alternatives(
    explain: Callable[..., Explanation],
    repeated: Callable[[int], Any],
    count: int,
    options: dict[str, Any],
) -> Explanation:
    """The cheapest changes, such that no change's features include another's.

    Any such further change leaves some feature of a known one alone. So freezing those features in
    turn, and following the cheapest result first, finds the candidates in order of cost.

    Args:
        repeated: Gives the row that many times over.
    """
    whole_number("n", count, minimum=1)
    first = explain(repeated(1), **options)
    if not first.success[0] or first.status[0] == "already_met":
        return first
    order, ids = itertools.count(), _group_ids(first)
    queue: list[tuple[float, int, frozenset[int], Explanation]] = [
        (0, next(order), frozenset(), first)
    ]
    chosen: list[tuple[set[int], Explanation]] = []
    tried: set[frozenset[int]] = set()
    while queue:
        _, _, frozen, found = heapq.heappop(queue)
        used = set(ids[as_matrix(found.delta)[0] != 0].tolist())
        contained = next((other for other, _ in chosen if other <= used), None)
        if contained is None and not any(used <= other for other, _ in chosen):
            chosen.append((used, found))
        if len(chosen) == count:
            break
        following = [
            frozen | {one} for one in sorted(contained or used) if frozen | {one} not in tried
        ]
        if not following or len(tried) >= SEARCHES_PER_ALTERNATIVE * count:
            continue
        tried.update(following)
        constraints = [options.get("constraints"), Frozen(_masks(first, ids, following))]
        results = explain(repeated(len(following)), **{**options, "constraints": constraints})
        for position in np.flatnonzero(results.success):
            entry = results.distance[position], next(order), following[position], results[position]
            heapq.heappush(queue, entry)
    # The features frozen along the way were a means of searching, not rules that were asked for.
    listed = Explanation.joined([replace(found, terms=first.terms) for _, found in chosen])
    return replace(listed, index=first.index.repeat(len(listed)))


def _group_ids(first: Explanation) -> np.ndarray:
    """(D,) an id for each feature, shared by those that count as one."""
    if first.feature_mask is not None:
        return as_matrix(first.feature_mask)[0]
    ids = np.arange(as_matrix(first.delta).shape[1])
    for block in first.one_hot:
        ids[list(block)] = block[0]
    return ids


def _masks(
    first: Explanation, ids: np.ndarray, frozen: list[frozenset[int]]
) -> tuple[np.ndarray, ...]:
    """For each set of ids, a mask of the features that they stand for; one array for each input."""
    flat = np.array([np.isin(ids, list(members)) for members in frozen])
    parts = first.delta if isinstance(first.delta, tuple) else (first.delta,)
    pieces = np.split(
        flat, np.cumsum([np.prod(part.shape, dtype=int) for part in parts])[:-1], axis=1
    )
    return tuple(
        piece.reshape(-1, *part.shape[1:]) for piece, part in zip(pieces, parts, strict=True)
    )
