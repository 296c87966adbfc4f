"""Finding the words and sentences of a text, as the model's vectorizer sees them if it has one."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, compress
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
import regex
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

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
# An analysis that may look across words is tested on each pair that removing REACH words can make
# neighbours, unless repeats put more than WIDEST_GAP occurrences between them.
REACH, WIDEST_GAP = 5, 15


@dataclass(frozen=True)
class Words:
    """A text's words.

    Attributes:
        spans: (k, 2) start and end of each.
        names: What each is an occurrence of.
        is_bag: Whether these are just the vectorizer's features, each by itself.
    """

    spans: np.ndarray
    names: list[str]
    is_bag: bool = False


class WordFinder:
    """Cuts texts into words. Without a vectorizer, words that differ only in case are the same."""

    def __init__(self, vectorizer: Any = None) -> None:
        self._vectorizer, self._analyse, self._cuts = vectorizer, None, list(CUTS)
        self._counts_words = self._is_custom = False
        if vectorizer is None or vectorizer.analyzer in ("char", "char_wb"):
            return
        single = copy.copy(vectorizer)
        single.ngram_range = (1, 1)
        self._analyse = single.build_analyzer()
        self._counts_words = vectorizer.ngram_range == (1, 1) and hasattr(single, "vocabulary_")
        usual = CountVectorizer()
        self._is_custom = type(vectorizer) not in (CountVectorizer, TfidfVectorizer) or any(
            getattr(vectorizer, name) != getattr(usual, name)
            for name in ("analyzer", "preprocessor", "tokenizer", "token_pattern")
        )
        if vectorizer.token_pattern and not vectorizer.tokenizer:
            flags = re.IGNORECASE if vectorizer.lowercase else 0
            self._cuts.insert(1, re.compile(vectorizer.token_pattern, flags))

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """The vectorizer's columns by name, in order, if they are single words."""
        if not self._counts_words:
            return {}
        return dict(sorted(self._vectorizer.vocabulary_.items(), key=lambda entry: entry[1]))

    @property
    def reach(self) -> float:
        """The most words that can be removed while `are_bags` still vouches for the rest."""
        return REACH if self._is_custom else math.inf

    def reader(self) -> Callable[[str], Words]:
        """A function from a text to its words, which analyses each spelling only once."""
        if self._analyse is None:
            return _plain_words
        terms_of = cache(self._terms)

        def read(text: str) -> Words:
            expected = self._terms(text)
            for cut in self._cuts:
                matches = list(cut.finditer(text))
                terms = list(map(terms_of, map(itemgetter(0), matches)))
                if list(chain.from_iterable(terms)) == expected:
                    spans = _spans(compress(matches, terms))
                    is_bag = self._counts_words and len(spans) == len(expected)
                    names = expected if is_bag else [" ".join(each) for each in terms if each]
                    # Removing a word that touches another could join its neighbours into a new one.
                    return Words(spans, names, is_bag and not (spans[1:, 0] == spans[:-1, 1]).any())
            return _plain_words(text)

        return read

    def are_bags(self, texts: Sequence[str], words: Sequence[Words], mask: str) -> np.ndarray:
        """For each text, whether putting `mask` for a word changes that word's column alone."""
        if not self._counts_words or self._terms(mask):
            return np.zeros(len(texts), bool)
        verdicts = (
            each.is_bag and (not self._is_custom or self._survives_thinning(text, each, mask))
            for text, each in zip(texts, words, strict=True)
        )
        return np.fromiter(verdicts, bool, len(texts))

    def _survives_thinning(self, text: str, words: Words, mask: str) -> bool:
        """A removal makes new neighbours, which a rule for negation or phrases would join."""
        gap = _longest_run(words.names, REACH)
        if gap > WIDEST_GAP:
            return False
        for stride in range(2, gap + 2):
            for first in range(min(stride, len(words.names) + 1)):
                starts, ends = np.delete(words.spans, np.s_[first::stride], 0).T.tolist()
                if self._terms(masked(text, starts, ends, mask)) != words.names[first::stride]:
                    return False
        return True

    def _terms(self, text: str) -> list[str]:
        assert self._analyse
        terms, vocabulary = self._analyse(text), self.vocabulary
        return [term for term in terms if term in vocabulary] if vocabulary else list(terms)


def masked(text: str, starts: list[int], ends: list[int], mask: str) -> str:
    """The text with `mask` in place of each span."""
    return mask.join(map(text.__getitem__, map(slice, [0, *ends], [*starts, None])))


def sentences(text: str) -> Words:
    matches = list(SENTENCE.finditer(text))
    return Words(_spans(matches), [match[0] for match in matches])


def _longest_run(names: list[str], distinct: int) -> int:
    """The length of the longest stretch that holds at most `distinct` different names."""
    last_seen: dict[str, int] = {}
    start = longest = 0
    for position, name in enumerate(names):
        last_seen[name] = position
        if len(last_seen) > distinct:
            start = last_seen.pop(min(last_seen, key=last_seen.__getitem__)) + 1
        longest = max(longest, position + 1 - start)
    return longest


def _plain_words(text: str) -> Words:
    matches = list(WORD.finditer(text))
    return Words(_spans(matches), [match[0].lower() for match in matches])


def _spans(matches: Iterable[Any]) -> np.ndarray:
    ends = chain.from_iterable(map(methodcaller("span"), matches))
    return np.fromiter(ends, np.intp).reshape(-1, 2)
