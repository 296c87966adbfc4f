"""Bisection over float64 values, down to two neighbours."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

FARTHEST = 1e30  # No bisection starts further out.
_SIGN = np.int64(-(2**63))


def last_where(
    holds: Callable[[np.ndarray, np.ndarray], np.ndarray],
    low: np.ndarray,
    high: np.ndarray,
    batch: int = 1,
) -> np.ndarray:
    """For each pair, the largest float at which a test that holds at `low`, not at `high`, holds.

    `holds(values, positions)` answers for the pairs that are still open. Where they are fewer than
    `batch`, it is asked about the middles of several halvings at once, which changes no result.
    """
    low, high = _flip(low.view(np.int64)), _flip(high.view(np.int64))
    while len(positions := np.flatnonzero(low + 1 < high)):
        halvings = max(1, (batch // len(positions)).bit_length() - 1)
        marks = _halved(low[positions], high[positions], halvings)
        middles, pairs = _flip(marks[1:-1]).view(np.float64), np.arange(len(positions))
        passed = holds(middles.ravel(), np.tile(positions, len(middles))).reshape(middles.shape)
        at = np.zeros_like(pairs)
        for step in 2 ** np.arange(halvings)[::-1]:
            # Once the ends are neighbours, the middle is the lower one.
            at += step * (
                passed[at + step - 1, pairs] | (marks[at + step, pairs] == marks[at, pairs])
            )
        low[positions], high[positions] = marks[at, pairs], marks[at + 1, pairs]
    return _flip(low).view(np.float64)


def _halved(low: np.ndarray, high: np.ndarray, times: int) -> np.ndarray:
    """(2**times + 1, N) the ends, and all the middles that so many halvings can come to."""
    marks = np.stack([low, high])
    for _ in range(times):
        below, above = marks[:-1], marks[1:]
        marks = marks.repeat(2, axis=0)[:-1]
        marks[1::2] = (below >> 1) + (above >> 1) + (below & above & 1)
    return marks


def _flip(bits: np.ndarray) -> np.ndarray:
    """A float's bits as an integer that sorts as the float does; its own inverse."""
    return np.where(bits < 0, _SIGN - bits, bits)
