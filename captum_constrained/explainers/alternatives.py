"""Several changes to each row, on different features."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from .. import driver
from ..errors import whole_number
from ..problem.containers import as_matrix, each_input, take_rows
from ..projectors import Frozen
from ..result.explanation import Explanation
from ..torch_modules.extras import take_batched

SEARCHES_PER_ALTERNATIVE = 100
# A change is a token variation of an earlier one if they share this much of its size.
MOSTLY_THE_SAME = 0.75

# One row's search yields sets of group ids to freeze, and is sent a result for each.
RowSearch = Generator[list[frozenset[int]], list[Explanation], None]


def alternatives(
    explain: Callable[..., Explanation],
    make_call: Callable[..., driver.Call],
    inputs: Any,
    count: int,
    options: dict[str, Any],
) -> Explanation:
    """Each row's cheapest changes that differ in substance. All rows' searches advance together."""
    whole_number("n", count, minimum=1)
    first = explain(inputs, **options)
    chosen = [[row] for row in first]
    moved = np.flatnonzero(np.isin(first.status, ("optimal", "found"))).tolist()
    searches = {row: _search(chosen[row], count) for row in moved}

    def explain_frozen(rows: Any, masks: list[np.ndarray]) -> Explanation:
        constraints = [options.get("constraints"), Frozen(_by_input(first, np.array(masks)))]
        with torch.inference_mode(False), torch.no_grad():
            return driver.explain(make_call(rows, **{**options, "constraints": constraints}))

    asked = {row: sets for row, search in searches.items() if (sets := next(search, []))}
    while asked:
        ids = {row: _group_ids(chosen[row][0]) for row in asked}
        masks = {row: [np.isin(ids[row], list(each)) for each in asked[row]] for row in asked}
        results = _in_batches(explain_frozen, inputs, first, masks)
        asked = {row: sets for row in asked if (sets := _sent(searches[row], results[row]))}
    if len(first) == 0:
        return first
    # The features frozen along the way were a means of searching, not rules that were asked for.
    kept = ("terms", "blocked_by", "best_confidence")
    listed = Explanation.joined(
        [
            replace(one, **{name: getattr(own[0], name) for name in kept})
            for own in chosen
            for one in own
        ]
    )
    return replace(listed, index=first.index.repeat(list(map(len, chosen))))


def _sent(search: RowSearch, results: list[Explanation]) -> list[frozenset[int]]:
    try:
        return search.send(results)
    except StopIteration:
        return []


def _in_batches(
    explain_frozen: Callable[[Any, list[np.ndarray]], Explanation],
    inputs: Any,
    first: Explanation,
    masks: dict[int, list[np.ndarray]],
) -> dict[int, list[Explanation]]:
    """A result for each row and each of its masks of frozen features."""
    if len(first) == 1:
        return {0: list(explain_frozen(_copies(inputs, first, len(masks[0])), masks[0]))}
    # The batch keeps its rows, so that per-row arguments still fit. Idle rows are frozen whole.
    results: dict[int, list[Explanation]] = {row: [] for row in masks}
    idle = np.ones_like(next(iter(masks.values()))[0])
    for turn in range(max(map(len, masks.values()))):
        busy = {row: own[turn] for row, own in masks.items() if turn < len(own)}
        found = explain_frozen(inputs, [busy.get(row, idle) for row in range(len(first))])
        for row in busy:
            results[row].append(found[row])
    return results


def _copies(row: Any, first: Explanation, count: int) -> Any:
    """The only row, several times. Of a dict, or at a layer, `first` does not hold it all."""
    if isinstance(row, dict) or first.layer is not None:
        return take_batched(row, torch.zeros(count, dtype=torch.long), 1)
    return take_rows(first.inputs, np.zeros(count, int))


def _search(chosen: list[Explanation], count: int) -> RowSearch:
    """Add to `chosen`, which starts with a row's cheapest change.

    Any further change leaves some feature of a known one alone. So freezing those features in
    turn, and following the cheapest result first, finds the candidates in order of cost.
    """
    order, ids, found = itertools.count(), _group_ids(chosen[0]), chosen[0]
    queue: list[tuple[float, int, frozenset[int], Explanation]] = []
    frozen, tried, suspects = frozenset[int](), set[frozenset[int]](), _used(found, ids)
    while len(chosen) < count:
        following = [frozen | {one} for one in sorted(suspects) if frozen | {one} not in tried]
        if following and len(tried) < SEARCHES_PER_ALTERNATIVE * count:
            tried.update(following)
            for held, result in zip(following, (yield following), strict=True):
                if result.success[0]:
                    heapq.heappush(queue, (result.distance[0], next(order), held, result))
        if not queue:
            return
        _, _, frozen, found = heapq.heappop(queue)
        repeated = next(filter(None, (_repeats(found, other, ids) for other in chosen)), None)
        suspects = repeated or _used(found, ids)
        if not repeated:
            chosen.append(found)


def _used(found: Explanation, ids: np.ndarray) -> set[int]:
    moved = np.setdiff1d(np.flatnonzero(as_matrix(found.delta)[0]), found.derived)
    return set(ids[moved].tolist())


def _repeats(found: Explanation, earlier: Explanation, ids: np.ndarray) -> set[int]:
    """The groups that both change, if that makes `found` no real alternative; else none."""
    used, known = _used(found, ids), _used(earlier, ids)
    sizes = [np.abs(as_matrix(each.attribution)[0]) for each in (found, earlier)]
    deltas = [as_matrix(each.delta)[0] for each in (found, earlier)]
    is_alike = ~(deltas[0] * deltas[1] < 0)  # A category's delta is NaN.
    shared = np.minimum(*sizes)[is_alike].sum()
    is_token = shared >= MOSTLY_THE_SAME * sizes[0].sum()
    return used & known if is_token or used <= known or known <= used else set()


def _group_ids(first: Explanation) -> np.ndarray:
    """(D,) an id for each feature, shared by those that count as one."""
    if first.feature_mask is not None:
        return as_matrix(first.feature_mask)[0]
    ids = np.arange(as_matrix(first.delta).shape[1])
    for block in first.one_hot:
        ids[list(block)] = block[0]
    return ids


def _by_input(first: Explanation, flat: np.ndarray) -> tuple[np.ndarray, ...]:
    """(N, D) masks as one array for each input."""
    parts = each_input(first.delta)
    pieces = np.split(
        flat, np.cumsum([np.prod(part.shape[1:], dtype=int) for part in parts])[:-1], axis=1
    )
    return tuple(
        piece.reshape(-1, *part.shape[1:]) for piece, part in zip(pieces, parts, strict=True)
    )
