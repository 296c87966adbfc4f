"""Operations on whole curves of BINS float32 values, which are most of a bound's arithmetic.

Each loop takes its length from an array. With a constant length, numba would unroll it and then
handle one value at a time, where it now uses vector instructions.
"""

from __future__ import annotations

import numpy as np

from ....compiled import inner


@inner
def _greater(first: np.float32, second: np.float32) -> np.float32:
    """Adding zero keeps the compiler from using a masked store, which can be very slow."""
    return max(first, second) + np.float32(0)


@inner
def raise_from(curve: np.ndarray, start: np.int32, height: np.float32) -> None:
    for part in range(len(curve)):
        curve[part] = _greater(curve[part], height * np.float32(np.int32(part) >= start))


@inner
def share_between(best: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """For each cost, the most that two rising curves gain by dividing it. `best` is a third."""
    clear(best)
    gain = np.float32(-1)
    for spend in range(len(first)):
        if first[spend] > gain:  # It only pays to spend more where the curve steps up.
            gain, later = first[spend], best[spend:]
            for part in range(len(later)):
                later[part] = _greater(later[part], gain + second[part])


@inner
def take_greater(best: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for part in range(len(best)):
        best[part] = _greater(first[part], second[part])


@inner
def clear(curve: np.ndarray) -> None:
    for part in range(len(curve)):
        curve[part] = 0


@inner
def pour(total: np.ndarray, curve: np.ndarray) -> None:
    """Add `curve` to `total`, and leave it empty."""
    for part in range(len(total)):
        total[part] += curve[part]
        curve[part] = 0
