"""What LightGBM does to a number before it compares it with a threshold."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from .ensemble import Ensemble, cut_in_single
from .recode import zero_as_missing

# In a dense row, LightGBM reads anything of at most this size as zero.
TINY = float(np.float32(1e-35))
# Two bits of a split's `decision_type` say which value it treats as missing.
MISSING_BITS, MISSING_ZERO, MISSING_NAN = 0b1100, 0b0100, 0b1000


def with_zero_routes_for_missing(text: str) -> str:
    """A saved model with its zero-is-missing splits marked NaN-is-missing, which treelite keeps."""

    def marked(found: re.Match[str]) -> str:
        kinds = map(int, found[0].split())
        swap = MISSING_ZERO | MISSING_NAN
        return " ".join(str(k ^ swap if k & MISSING_BITS == MISSING_ZERO else k) for k in kinds)

    # The trees' lengths in characters are optional, and would no longer be right.
    return re.sub(r"(?<=\ndecision_type=).*", marked, re.sub(r"\ntree_sizes=.*", "", text))


def as_lightgbm_reads(ensemble: Ensemble, given: Any, zero_is_missing: bool) -> Ensemble:
    """The same ensemble, with cuts on the values of an input like `given`."""
    if zero_is_missing:
        ensemble = zero_as_missing(ensemble)
    nodes = ensemble.nodes.copy()
    if zero_is_missing or not hasattr(given, "nnz"):
        cuts = nodes["cut"]
        edges = np.where(cuts < 0, np.nextafter(-TINY, -1.0), TINY)
        nodes["cut"] = np.where(np.abs(cuts) <= TINY, edges, cuts)
    # LightGBM casts an array of integers to float32, but a DataFrame of them to float64.
    if isinstance(given, np.ndarray) and given.dtype.kind in "iu":
        is_large = np.isfinite(nodes["cut"]) & (np.abs(nodes["cut"]) >= 2**24)
        nodes["cut"][is_large] = cut_in_single(nodes["cut"][is_large])
    return replace(ensemble, nodes=nodes)
