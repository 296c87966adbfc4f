"""What a reader of trees returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..estimator.links import Link
from ..estimator.traced import as_numbers
from .ensemble import Ensemble


@dataclass(frozen=True)
class TreeModel:
    """An estimator's trees, on the numbers that `encode` makes of its input.

    Attributes:
        in_single: Whether it rounds its input to float32 before comparing.
        levels: Its native categorical inputs, and the values that it knows for each.
        codes: For such inputs, the codes that it names. It takes others too.
        dtype_levels: Its categories for each input of dtype "category", in order, if it matches
            them up that way.
        absent_is_missing: Whether it reads a sparse matrix's absent entries as missing.
        zero_is_missing: Whether it reads every zero as missing.
        adapt: Fits `ensemble` to an input, if the container or dtype affects how that is read.
        needs_data: Whether only `data` can show which categories it takes.
    """

    ensemble: Ensemble
    link: Link
    in_single: bool
    encode: Callable[[Any], np.ndarray] = as_numbers
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    codes: Mapping[int, Sequence[int]] = field(default_factory=dict)
    dtype_levels: Sequence[Sequence[Any]] = ()
    absent_is_missing: bool = False
    zero_is_missing: bool = False
    adapt: Callable[[Ensemble, Any], Ensemble] | None = None
    needs_data: bool = False
