"""Finding the words and sentences of a text, as the model's vectorizer sees them if it has one."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
import regex

# A script that is written without spaces has a word for each character, and so have emoji.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_RUN = rf"[\w--[{_UNSPACED}]]+"
WORD = regex.compile(
    rf"(?=[{_UNSPACED}\p{{Extended_Pictographic}}\p{{Regional_Indicator}}])\X"
    rf"|{_RUN}(?:['\u2019]{_RUN})*",
    regex.V1,
)
SENTENCE = regex.compile(
    r"\S.*?(?:(?<!\b(?:Dr|Mrs?|Ms|Prof|St|vs|e\.g|i\.e))[.!?\u2026]+[\p{Pe}\p{Pf}\"']*(?=\s|\Z)"
    r"|[\u3002\uff01\uff1f]+[\p{Pe}\p{Pf}]*|(?<=\S)(?=[^\S\r\n]*+(?:[\r\n]|\Z)))"
)
# Ways in which a vectorizer's own tokenizer may cut a text.
CUTS = (regex.compile(r"\w+"), WORD, regex.compile(r"\w+|[^\w\s]"), regex.compile(r"\S+"))


@dataclass(frozen=True)
class Words:
    """A text's words.

    Attributes:
        spans: (k, 2) start and end of each.
        names: What each is an occurrence of.
        is_bag: Whether these are just the vectorizer's features, each by itself, so that removing
            a word changes its own column alone.
    """

    spans: np.ndarray
    names: list[str]
    is_bag: bool = False


class WordFinder:
    """Cuts texts into words. Without a vectorizer, words that differ only in case are the same."""

    def __init__(self, vectorizer: Any = None) -> None:
        self._vectorizer, self._analyse, self._cuts = vectorizer, None, list(CUTS)
        self._counts_words = False
        if vectorizer is None or vectorizer.analyzer in ("char", "char_wb"):
            return
        single = copy.copy(vectorizer)
        single.ngram_range = (1, 1)
        self._analyse = single.build_analyzer()
        self._counts_words = vectorizer.ngram_range == (1, 1) and hasattr(single, "vocabulary_")
        if vectorizer.token_pattern and not vectorizer.tokenizer:
            flags = re.IGNORECASE if vectorizer.lowercase else 0
            self._cuts.insert(1, re.compile(vectorizer.token_pattern, flags))

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """The vectorizer's columns by name, in order, if they are single words."""
        if not self._counts_words:
            return {}
        return dict(sorted(self._vectorizer.vocabulary_.items(), key=lambda entry: entry[1]))

    def reader(self) -> Callable[[str], Words]:
        """A function from a text to its words, which analyses each spelling only once."""
        if self._analyse is None:
            return _plain_words
        analyse, vocabulary = self._analyse, self.vocabulary

        def analysed(text: str) -> list[str]:
            terms = list(analyse(text))
            return [term for term in terms if term in vocabulary] if vocabulary else terms

        terms_of = _Remembered(analysed)

        def read(text: str) -> Words:
            expected = analysed(text)
            for cut in self._cuts:
                matches = list(cut.finditer(text))
                terms = list(map(terms_of.__getitem__, map(itemgetter(0), matches)))
                if list(chain.from_iterable(terms)) == expected:
                    spans = _spans(compress(matches, terms))
                    is_bag = self._counts_words and len(spans) == len(expected)
                    names = expected if is_bag else [" ".join(each) for each in terms if each]
                    # Removing a word that touches another could join its neighbours into a new one.
                    return Words(spans, names, is_bag and not (spans[1:, 0] == spans[:-1, 1]).any())
            return _plain_words(text)

        return read

    def is_unseen(self, mask: str) -> bool:
        """Whether a vectorizer of single words takes no notice of `mask`."""
        terms = self._analyse(mask) if self._analyse else []
        return not any(term in self.vocabulary for term in terms)


class _Remembered(dict[str, list[str]]):
    def __init__(self, analyse: Callable[[str], list[str]]) -> None:
        self._analyse = analyse

    def __missing__(self, spelling: str) -> list[str]:
        self[spelling] = terms = self._analyse(spelling)
        return terms


def sentences(text: str) -> Words:
    matches = list(SENTENCE.finditer(text))
    return Words(_spans(matches), [match[0] for match in matches])


def _plain_words(text: str) -> Words:
    matches = list(WORD.finditer(text))
    return Words(_spans(matches), [match[0].lower() for match in matches])


def _spans(matches: Iterable[Any]) -> np.ndarray:
    ends = chain.from_iterable(map(methodcaller("span"), matches))
    return np.fromiter(ends, np.intp).reshape(-1, 2)
