"""The page's content for removals: of words from text, or of features from rows."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..problem.documents import as_document, named_parts
from ..result.explanation import Explanation
from ..result.text import feature_name
from .bundle import ragged
from .outcomes import Outcomes, coded

ROLE_NAMES = {"text": "First text", "text_pair": "Second text"}


def document_content(
    explanation: Explanation, outcomes: Outcomes, texts: list[str] | None
) -> dict[str, Any]:
    present = explanation.present.tocsr().copy()
    present.eliminate_zeros()
    present.sort_indices()
    names = [feature_name(explanation, column) for column in range(present.shape[1])]
    removed = [
        np.unique(ids) if explained else ids[:0]
        for ids, explained in zip(explanation.changed_ids, outcomes.explained, strict=True)
    ]
    tokens: Any = explanation.tokens
    spans: Any = explanation.spans
    if tokens is not None:
        texts = [as_document(value) for value in explanation.inputs]
    elif texts is not None:
        if explanation.feature_names is None:
            raise ValueError(
                "raw needs feature names to find in the documents, and this explanation has none. "
                "Give explain() feature_names, or a DataFrame."
            )
        lowered = [_lower(name) for name in names]
        tokens = [
            _occurrences(text, present.indices[start:end].tolist(), lowered)
            for text, start, end in zip(texts, present.indptr, present.indptr[1:], strict=False)
        ]
        spans = [own[np.isin(own[:, 2], ids), :2] for own, ids in zip(tokens, removed, strict=True)]
    content: dict[str, Any] = {
        "kind": "text",
        "features": names,
        "terms": ragged(removed),
        "texts": texts,
    }
    if explanation.tokens is None:
        content["present"] = {"starts": present.indptr, "values": present.indices}
    else:
        content["parts"] = _parts(explanation.inputs)
    if texts is not None:
        spans = [own if len(ids) else () for own, ids in zip(spans, removed, strict=True)]
        content |= {"tokens": _packed(tokens), "spans": ragged(spans)}
    return content


def _parts(inputs: Any) -> dict[str, Any] | None:
    """The role and length of each text of a pair or a chat; None if all are plain strings."""
    parts = [named_parts(value) for value in inputs]
    roles = [ROLE_NAMES.get(role, role) for own in parts for role, _ in own]
    if not any(roles):
        return None
    lengths = ragged([[len(text) for _, text in own] for own in parts])
    return {**lengths, "roles": coded(np.array(roles, object))}


def _packed(tokens: Any) -> dict[str, np.ndarray]:
    """Each token's feature, length and distance from the one before, which compress well."""
    flat = ragged(tokens)
    firsts, (starts, ends, features) = flat["starts"] // 3, flat["values"].reshape(-1, 3).T
    previous = np.r_[0, ends]
    previous[firsts] = 0
    gaps = starts - previous[:-1]
    return {"starts": firsts, "values": features, "gaps": gaps, "lengths": ends - starts}


def _occurrences(text: str, features: list[int], names: list[str]) -> np.ndarray:
    """(k, 3) start, end and feature, wherever a feature's name stands as whole words."""
    text = _lower(text)
    found = [
        (start, start + len(names[feature]), feature)
        for feature in features
        for start in _whole_words(text, names[feature])
    ]
    return np.array(sorted(found), int).reshape(-1, 3)


def _whole_words(text: str, name: str) -> Iterator[int]:
    start = text.find(name) if name else -1
    while start >= 0:
        end = start + len(name)
        if not (_joins(text[start - 1 : start], name[0]) or _joins(name[-1], text[end : end + 1])):
            yield start
        start = text.find(name, start + 1)


def _joins(left: str, right: str) -> bool:
    return _is_in_word(left) and _is_in_word(right)


def _is_in_word(character: str) -> bool:
    """Chinese and Japanese have no spaces, so a word may start at any of their characters."""
    if character.isascii():
        return character.isalnum() or character == "_"
    is_wide = unicodedata.east_asian_width(character) == "W"
    return unicodedata.category(character)[0] in "LMN" and not is_wide


def _lower(text: str) -> str:
    """Lower case with every offset kept. Only the dotted capital I would become two characters."""
    return text.replace("\u0130", "i").lower()
