"""Raw strings. A unit is a word with all its occurrences, one occurrence, or a sentence."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...errors import one_of
from ...problem.containers import by_row
from .units import NOTHING, Removed, Units, expanded, flattened
from .words import WORD, WordFinder, masked, outside_of, passages_pattern, sentences

LONGEST_TEXT = 1_000_000


def is_text(inputs: Any) -> bool:
    if isinstance(inputs, list | tuple):
        return (
            not inputs
            or not all(hasattr(row, "__len__") for row in inputs)
            or any(isinstance(row, str) for row in inputs)
        )
    return isinstance(inputs, str) or (
        getattr(inputs, "ndim", 0) == 1 and getattr(inputs.dtype, "kind", "") in tuple("OUT")
    )


class Texts(Units):
    """Strings, which the model is given as a list.

    Attributes:
        tokens: (k, 3) start, end and feature of every occurrence, from `token_starts[row]` on.
        is_bag: (N,) whether a row's first units are its entries in the vectorizer's output.
        stays_bag: Whether such a row has no other units, and removing one leaves the rest alone.
    """

    def __init__(self, given: Any, finder: WordFinder, unit: Any, mask: Any, protect: Any) -> None:
        one_of("unit", unit, ["word", "occurrence", "sentence"])
        if not isinstance(mask, str):
            raise TypeError(f'mask must be a string such as "[MASK]", got {mask!r}.')
        self._given, self._mask, self._unit, self.texts = given, mask, unit, _checked(given)
        self.noun = "sentence" if unit == "sentence" else "word"
        self.sizes = np.array([len(text) for text in self.texts], np.intp)
        self.index = np.asarray(given.index if hasattr(given, "iloc") else range(len(self.texts)))
        read = finder.reader(mask)
        words = [(sentences if unit == "sentence" else read)(text) for text in self.texts]
        protected = [] if protect is None else _protected(protect)
        passages = [each.strip() for each in protected if len(each.split()) > 1]
        if passages:
            outside = partial(outside_of, passages_pattern(passages))
            words, whole = list(map(outside, self.texts, words)), words
            self.has_passages = any(map(operator.is_not, words, whole))
        ids = {} if unit == "sentence" else dict(finder.vocabulary)
        names = list(chain.from_iterable(each.names for each in words))
        for name in dict.fromkeys(names):
            ids.setdefault(name, len(ids))
        spans = np.concatenate([np.zeros((0, 2), np.intp), *(each.spans for each in words)])
        self.tokens = np.c_[spans, np.fromiter(map(ids.__getitem__, names), np.intp)]
        self.token_starts = np.cumsum([0, *(len(each.names) for each in words)])
        self.names, self.width = tuple(ids), len(ids)
        self._group_tokens(len(finder.vocabulary))
        self.is_bag = np.array([unit == "word" and each.is_bag for each in words], bool)
        self.stays_bag = finder.is_known
        self.is_present = self.removable = np.ones(len(self.features), bool)
        if single := [each for each in protected if len(each.split()) == 1]:
            safe = {name for word in single for name in _spellings(read, word)}
            # A sentence, or a word that the vectorizer cuts up, stays for any of its parts.
            parts = partial(_spellings, read) if unit == "sentence" else str.split
            kept = [ids[name] for name in set(names) if not safe.isdisjoint([name, *parts(name)])]
            self.removable = ~np.isin(self.features, kept)

    def _group_tokens(self, columns: int) -> None:
        """Make the units: the tokens of each are a slice of `_members`.

        The vectorizer's `columns` come in their own order. Other words follow as they first occur,
        and not by id, which depends on the rows before.
        """
        features, order = self.tokens[:, 2], np.arange(len(self.tokens))
        owners = np.repeat(np.arange(len(self.texts)), np.diff(self.token_starts))
        if self._unit == "word":
            pairs = owners * self.width + features
            _, firsts, which = np.unique(pairs, return_index=True, return_inverse=True)
            order = np.where(features < columns, features, columns + firsts[which])
        keys = owners * (columns + len(features)) + order
        self._members = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[self._members], prepend=-1))
        self._first_member = np.r_[firsts, len(features)]
        self.features = features[self._members[firsts]]
        self.starts = np.searchsorted(owners[self._members[firsts]], np.arange(len(self.texts) + 1))

    def _spans(
        self, rows: np.ndarray, removals: Sequence[Removed]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (m, 2) character spans that the removals take, in order; and each removal's first."""
        owners, positions = flattened(removals)
        units = self.starts[rows[owners]] + positions
        which, members = expanded(self._first_member, units)
        owners, tokens = owners[which], self._members[members]
        tokens = tokens[np.lexsort((tokens, owners))]
        return self.tokens[tokens, :2], np.searchsorted(owners, np.arange(len(rows) + 1))

    def edit(self, rows: np.ndarray, removals: Sequence[Removed]) -> list[Any]:
        return self.edited(rows, removals)

    def edited(self, rows: np.ndarray, removals: Sequence[Removed]) -> list[Any]:
        """These rows without their units, in the user's own form."""
        spans, firsts = self._spans(rows, removals)
        starts, ends = spans.T.tolist()
        return [
            masked(self.texts[row], starts[first:stop], ends[first:stop], self._mask)
            for row, (first, stop) in zip(rows.tolist(), pairwise(firsts.tolist()), strict=True)
        ]

    def units_by_character(self, row: int, removed: Removed) -> np.ndarray:
        """The unit at each character of the edited text, or -1."""
        unit_at = np.full(len(self.texts[row]), -1)
        copies = np.ones(len(unit_at), np.intp)
        units, members = expanded(self._first_member, np.r_[self.of(row)])
        for unit, (start, end, _) in zip(
            units.tolist(), self.tokens[self._members[members]], strict=True
        ):
            if unit in removed:
                copies[start:end], copies[start] = 0, len(self._mask)
            else:
                unit_at[start:end] = unit
        return unit_at.repeat(copies)

    def contents(self, batch: list[str]) -> list[bytes]:
        return [text.encode(errors="surrogatepass") for text in batch]

    def moves(self, row: int) -> list[Removed]:
        """A model that only asks whether a word is there reacts to all its occurrences at once."""
        singles = super().moves(row)
        if self._unit != "occurrence":
            return singles
        features, together = self.features[self.of(row)].tolist(), dict[int, Removed]()
        for single in singles:
            word = features[min(single)]
            together[word] = together.get(word, single) | single
        return singles + [move for move in together.values() if len(move) > 1]

    def occurrences(self, row: int) -> np.ndarray:
        return np.diff(self._first_member[self.starts[row] : self.starts[row + 1] + 1])

    def fields(self, removals: Sequence[Removed]) -> dict[str, Any]:
        rows, (owners, places) = np.arange(len(self)), self.located(removals)
        return {
            "inputs": self._returned(self.edited(rows, [NOTHING] * len(rows))),
            "counterfactual": self._returned(self.edited(rows, removals)),
            "delta": self.by_feature(owners, places, -1.0),
            "present": self.by_feature(self.owners, np.arange(len(self.features)), True),
            "tokens": by_row(self.tokens, self.token_starts),
            "spans": by_row(*self._spans(rows, removals)),
        }

    def like(self, values: sparse.csr_array) -> Any:
        return values

    def _returned(self, texts: list[str]) -> Any:
        given = self._given
        if isinstance(given, pd.Series):
            dtype = object if given.dtype == "category" else given.dtype
            return pd.Series(texts, given.index, dtype, given.name)
        return texts if isinstance(given, list | tuple) else np.array(texts, object)


def _checked(given: Any) -> list[str]:
    if isinstance(given, str):
        raise TypeError("inputs must be a list of texts, got one string. Pass [text].")
    texts = given.tolist() if hasattr(given, "tolist") else list(given)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(
                f"inputs must be strings or (N, features) rows, but row {row} is {text!r:.100}. "
                'Give a missing text as "".'
            )
        if len(text) > LONGEST_TEXT:
            raise ValueError(
                f"Row {row} of inputs has {len(text):,} characters; the limit is {LONGEST_TEXT:,}."
            )
    return texts


def _protected(protect: Any) -> list[str]:
    words = list(protect) if pd.api.types.is_list_like(protect) else [protect]
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"protect takes words when the inputs are text, got {word!r}.")
    return words


def _spellings(read: Any, text: str) -> set[str]:
    """The names that the words of `text` can go by."""
    return {*read(text).names, *WORD.findall(text.lower()), text.lower()}
