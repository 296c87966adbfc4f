"""Finding the words and sentences of a text, as the model's vectorizer sees them if it has one."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, compress
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
import regex
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer

# A script that is written without spaces has a word for each character, and so have emoji.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_RUN = rf"[\w--[{_UNSPACED}]]+"
WORD = regex.compile(
    rf"(?=[{_UNSPACED}\p{{Extended_Pictographic}}\p{{Regional_Indicator}}])\X"
    rf"|{_RUN}(?:['\u2019]{_RUN})*",
    regex.V1,
)
SENTENCE = regex.compile(
    r"\S.*?(?:(?<!\b(?:Dr|Mrs?|Ms|Prof|St|vs|e\.g|i\.e))[.!?\u2026][\p{Pe}\p{Pf}\"']*(?=\s|\Z)"
    r"|[\u3002\uff01\uff1f]+[\p{Pe}\p{Pf}]*|(?<=\S)(?=[^\S\r\n]*+(?:[\r\n]|\Z)))"
)
# Ways in which a vectorizer's own tokenizer may cut a text.
CUTS = (regex.compile(r"\w+"), WORD, regex.compile(r"\w+|[^\w\s]"), regex.compile(r"\S+"))
# Token patterns that match one run of letters or digits, or of non-spaces, whatever stands near it.
ONE_RUN = re.compile(
    r"(\(\?u\))?((\\b)?(\\w|\[(a-z|A-Z|0-9|_)+\]|\[\^\\W(\\d|_)*\])+(\+|\{\d+,\})(\\b)?|\\S\+)"
)


@dataclass(frozen=True)
class Words:
    """A text's words.

    Attributes:
        spans: (k, 2) start and end of each.
        names: What each is an occurrence of.
        is_bag: Whether the vectorizer counts each of them by itself, in the text as it stands.
    """

    spans: np.ndarray
    names: list[str]
    is_bag: bool = False


class WordFinder:
    """Cuts texts into words. Without a vectorizer, words that differ only in case are the same.

    Attributes:
        is_known: Whether the analysis is scikit-learn's own, which reads a word the same whatever
            is removed around it. Sampling a user's own analyser could not prove that.
    """

    def __init__(self, vectorizer: Any = None) -> None:
        self._vectorizer, self._analyse, self._cuts = vectorizer, None, list(CUTS)
        self._counts_words = self.is_known = False
        if vectorizer is None or vectorizer.analyzer in ("char", "char_wb"):
            return
        single = copy.copy(vectorizer)
        single.ngram_range = (1, 1)
        self._analyse = single.build_analyzer()
        self._counts_words = vectorizer.ngram_range == (1, 1) and hasattr(single, "vocabulary_")
        pattern = vectorizer.token_pattern
        self.is_known = (
            type(vectorizer) in (CountVectorizer, TfidfVectorizer, HashingVectorizer)
            and not any(callable(part) for name, part in vars(single).items() if name != "dtype")
            and ONE_RUN.fullmatch(pattern) is not None
        )
        if self.is_known:
            flags = re.IGNORECASE if vectorizer.lowercase else 0
            self._cuts.insert(1, re.compile(pattern, flags))

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """The vectorizer's columns by name, in order, if they are single words."""
        if not self._counts_words:
            return {}
        return dict(sorted(self._vectorizer.vocabulary_.items(), key=lambda entry: entry[1]))

    def reader(self, mask: str) -> Callable[[str], Words]:
        """A function from a text to its words, which analyses each spelling only once.

        A word that the vectorizer ignores is left out, if putting `mask` for it is known to do
        nothing.
        """
        if self._analyse is None:
            return _plain_words
        terms_of, is_blank = cache(self._terms), not self._terms(mask)

        def read(text: str) -> Words:
            expected = self._terms(text)
            for cut in self._cuts:
                matches = list(cut.finditer(text))
                terms = list(map(terms_of, map(itemgetter(0), matches)))
                if list(chain.from_iterable(terms)) != expected:
                    continue
                spans = _spans(compress(matches, terms))
                is_bag = self._counts_words and is_blank and len(spans) == len(expected)
                # Removing a word that touches another could join its neighbours into a new one.
                is_bag = is_bag and not (spans[1:, 0] == spans[:-1, 1]).any()
                if self.is_known and is_blank:
                    names = expected if is_bag else [" ".join(each) for each in terms if each]
                    return Words(spans, names, is_bag)
                spelled = zip(terms, matches, strict=True)
                names = [" ".join(each) or match[0].lower() for each, match in spelled]
                return Words(_spans(matches), names, is_bag)
            return _plain_words(text)

        return read

    def _terms(self, text: str) -> list[str]:
        assert self._analyse
        terms, vocabulary = self._analyse(text), self.vocabulary
        return [term for term in terms if term in vocabulary] if vocabulary else list(terms)


def masked(text: str, starts: list[int], ends: list[int], mask: str) -> str:
    """The text with `mask` in place of each span."""
    return mask.join(map(text.__getitem__, map(slice, [0, *ends], [*starts, None])))


def passages_pattern(passages: Iterable[str]) -> re.Pattern[str]:
    """Matches any of these, whatever its case and spacing."""
    spaced = (r"\s+".join(map(re.escape, each.split())) for each in set(passages))
    return re.compile("|".join(sorted(spaced, key=len, reverse=True)), re.IGNORECASE)


def outside_of(passages: re.Pattern[str], text: str, words: Words) -> Words:
    """The words that touch no passage. They are then not all that a vectorizer counts."""
    covered = _spans(passages.finditer(text))
    if len(covered) == 0:
        return words
    following = np.searchsorted(covered[:, 1], words.spans[:, 0], "right")
    is_outside = np.r_[covered[:, 0], len(text)][following] >= words.spans[:, 1]
    return Words(words.spans[is_outside], list(compress(words.names, is_outside)))


def sentences(text: str) -> Words:
    spans = _spans(SENTENCE.finditer(text))
    return Words(spans, list(_pieces(text, spans)))


def _plain_words(text: str) -> Words:
    spans = _spans(WORD.finditer(text))
    return Words(spans, list(map(str.lower, _pieces(text, spans))))


def _pieces(text: str, spans: np.ndarray) -> Iterable[str]:
    """A match takes ten times the memory of its text, so matches are not kept for this."""
    return map(text.__getitem__, map(slice, *spans.T.tolist()))


def _spans(matches: Iterable[Any]) -> np.ndarray:
    ends = chain.from_iterable(map(methodcaller("span"), matches))
    return np.fromiter(ends, np.intp).reshape(-1, 2)
