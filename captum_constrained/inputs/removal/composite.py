"""Pairs, chats and prompts as texts, of which only the parts that the user wrote are edited."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from ...problem.documents import as_document, is_chat, is_pair, parts_of, with_parts
from .texts import Texts
from .units import Removed
from .words import WordFinder, masked


def is_composite(inputs: Any) -> bool:
    """Whether these are pairs or chats. A single one is refused, as it could pass for a batch."""
    if is_chat(inputs) or (isinstance(inputs, dict) and is_pair(inputs)):
        raise TypeError("inputs must be a list of chats or pairs, got just one. Pass [inputs].")
    is_list = isinstance(inputs, list | tuple) or getattr(inputs, "ndim", 0) == 1
    return is_list and any(is_chat(row) or is_pair(row) for row in islice(inputs, 1))


class CompositeTexts(Texts):
    """The model is given each edited input in its own form.

    Args:
        with_rows: Whether it is given (row, input), because it asks each row its own question.
    """

    def __init__(
        self, given: Any, finder: WordFinder, unit: Any, mask: Any, protect: Any, with_rows: bool
    ) -> None:
        if isinstance(given, str):
            raise TypeError("inputs must be a list of texts, got one string. Pass [text].")
        self.values, self._with_rows = list(given), with_rows
        for row, value in enumerate(self.values):
            if not all(isinstance(part, str) for part in parts_of(value)):
                raise TypeError(
                    f"Row {row} of inputs is {value!r:.100}. Each must be a text, a pair of texts, "
                    "or a chat whose messages are texts."
                )
        super().__init__(list(map(as_document, self.values)), finder, unit, mask, protect)
        self._given = given
        self.index = np.asarray(given.index) if hasattr(given, "iloc") else self.index

    def edited(self, rows: np.ndarray, removals: Sequence[Removed]) -> list[Any]:
        spans, firsts = self._spans(rows, removals)
        slices = (spans[first:stop] for first, stop in pairwise(firsts.tolist()))
        return list(map(self._without, rows.tolist(), slices))

    def _without(self, row: int, spans: np.ndarray) -> Any:
        parts, start = [], 0
        for part in parts_of(self.values[row]):
            own = spans[(spans[:, 0] >= start) & (spans[:, 0] < start + len(part))] - start
            parts.append(masked(part, own[:, 0].tolist(), own[:, 1].tolist(), self._mask))
            start += len(part) + 1
        return with_parts(self.values[row], parts)

    def edit(self, rows: np.ndarray, removals: Sequence[Removed]) -> list[Any]:
        values = self.edited(rows, removals)
        return list(zip(rows.tolist(), values, strict=True)) if self._with_rows else values

    def contents(self, batch: list[Any]) -> list[bytes]:
        return [ascii(value).encode() for value in batch]

    def _returned(self, texts: list[Any]) -> Any:
        if isinstance(self._given, np.ndarray):
            return np.fromiter(texts, object, len(texts))
        return super()._returned(texts)
