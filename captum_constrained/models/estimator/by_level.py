"""The values that many inputs take at the levels of categories."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


class ByLevel(Mapping[int, tuple[np.ndarray, np.ndarray]]):
    """For each input, its category's sorted codes and its value at each.

    Only what differs from an input's usual value is stored, so that one-hot columns take memory in
    proportion to the levels and not to their square.
    """

    def __init__(self) -> None:
        self._entries: dict[int, tuple[np.ndarray, float, Any, Any]] = {}

    def add(self, position: int, codes: np.ndarray, usual: float, places: Any, values: Any) -> None:
        """The input is `values` at these `places` among the codes, and `usual` at all others."""
        self._entries[position] = codes, usual, places, values

    def __getitem__(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        codes, usual, places, values = self._entries[position]
        column = np.full(len(codes), usual)
        column[places] = values
        return codes, column

    def __contains__(self, position: object) -> bool:
        return position in self._entries

    def __iter__(self) -> Iterator[int]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
