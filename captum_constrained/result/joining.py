"""Several results as one."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..problem.containers import join_rows
from .record import PER_ROW, SHARED, Record

Result = TypeVar("Result", bound=Record)
BLANKS = {"method": "", "why_not_exact": "", "limit": np.nan, "among": False}


def joined(parts: Sequence[Result]) -> Result:
    if not parts:
        raise ValueError("parts is empty. Give at least one explanation to join.")
    if not all(isinstance(part, Record) for part in parts):
        raise TypeError("parts must hold explanations, as `explain` returns them.")
    if all(part.tokens is not None for part in parts):
        words = dict.fromkeys(word for part in parts for word in part.feature_names or ())
        ids = {word: number for number, word in enumerate(words)}
        parts = [_renumbered(part, ids) for part in parts]
    values = {name: _filled(parts, name) for name in SHARED + PER_ROW}
    for name, (first, *others) in values.items():
        if any(each != first if name in SHARED else _form(each) != _form(first) for each in others):
            raise ValueError(f"These explanations differ in {name}, so they cannot be joined.")
    columns = {name: join_rows(values[name]) for name in PER_ROW}
    index = columns["index"]
    if not hasattr(parts[0].inputs, "iloc") and len(set(index.tolist())) < len(index):
        columns["index"] = np.arange(len(index))
    return replace(parts[0], **columns)


def _filled(parts: Sequence[Record], name: str) -> list[Any]:
    """Each part's values of a field, with blanks for the parts that lack one which others have."""
    values = [getattr(part, name) for part in parts]
    like = next((each for each in values if each is not None), None)
    if like is None or name not in BLANKS:
        return values
    return [
        np.full((len(part), *like.shape[1:]), BLANKS[name], like.dtype) if each is None else each
        for part, each in zip(parts, values, strict=True)
    ]


def _form(values: Any) -> Any:
    """The kind of container and the shape of a row."""
    if isinstance(values, tuple):
        return [_form(part) for part in values]
    if isinstance(values, dict):
        return {key: _form(part) for key, part in values.items()}
    return sparse.issparse(values) or type(values), getattr(values, "shape", ())[1:]


def _renumbered(texts: Result, ids: dict[Hashable, int]) -> Result:
    """Each call numbers the words that it meets, so joined texts need a common numbering."""
    assert texts.tokens is not None
    new = np.array([ids[word] for word in texts.feature_names or ()], np.intp)

    def by_word(values: Any) -> sparse.csr_array:
        entries = values.data, new[values.indices], values.indptr
        return sparse.csr_array(entries, shape=(len(texts), len(ids))).sorted_indices()

    tokens = (np.c_[row[:, :2], new[row[:, 2]]] for row in texts.tokens)
    return replace(
        texts,
        delta=by_word(texts.delta),
        attribution=by_word(texts.attribution),
        present=by_word(texts.present),
        tokens=np.fromiter(tokens, object, len(texts)),
        changed_ids=np.fromiter((new[row] for row in texts.changed_ids), object, len(texts)),
        feature_names=tuple(ids),
    )
