"""Bisection over float64 values, down to two neighbours."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

FARTHEST = 1e30  # No bisection starts further out.
_SIGN = np.int64(-(2**63))


def last_where(
    holds: Callable[[np.ndarray, np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """For each pair, the largest float at which a test that holds at `low`, not at `high`, holds.

    `holds(values, positions)` answers for the pairs that are still open.
    """
    low, high = _flip(low.view(np.int64)), _flip(high.view(np.int64))
    while len(positions := np.flatnonzero(low + 1 < high)):
        below, above = low[positions], high[positions]
        middle = (below >> 1) + (above >> 1) + (below & above & 1)
        passed = holds(_flip(middle).view(np.float64), positions)
        low[positions] = np.where(passed, middle, below)
        high[positions] = np.where(passed, above, middle)
    return _flip(low).view(np.float64)


def _flip(bits: np.ndarray) -> np.ndarray:
    """A float's bits as an integer that sorts as the float does; its own inverse."""
    return np.where(bits < 0, _SIGN - bits, bits)
