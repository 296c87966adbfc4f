"""A network's named parts, which are words or a layer's channels, restated as a removal's are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..problem.containers import as_matrix
from ..result.explanation import Explanation


def as_removal(found: Explanation) -> Explanation:
    """The same result, with each distinct name as a feature, and tokens joined into texts."""
    groups: Any = np.arange(as_matrix(found.inputs).shape[1])
    if found.feature_mask is not None:
        groups = as_matrix(found.feature_mask)
    groups = np.broadcast_to(groups, (len(found), groups.shape[-1]))
    chosen = found.changed_ids if found.kept_ids is None else found.kept_ids
    features: dict[str, int] = {}
    held, marked, documents = [], [], []
    for row, (own, ids) in enumerate(zip(groups, chosen, strict=True)):
        if found.words is None:
            own = np.unique(own)
            names = [f"{found.group_name} {group}" for group in own]
        else:
            names = _without_padding(found.words[row].tolist(), np.isin(own, ids))
        is_marked = np.isin(own[: len(names)], ids)
        held.append(np.array([features.setdefault(name, len(features)) for name in names], int))
        marked.append(held[-1][is_marked])
        documents.append(_document(names, held[-1], is_marked))
    rows = np.repeat(np.arange(len(found)), [*map(len, held)])
    columns = np.concatenate([np.zeros(0, int), *held])
    fields: dict[str, Any] = {
        "present": sparse.csr_array(
            (np.ones(len(rows)), (rows, columns)), (len(found), len(features))
        ),
        "changed_ids": marked,
        "feature_names": tuple(features),
    }
    if found.words is not None:
        for at, name in enumerate(("inputs", "tokens", "spans")):
            fields[name] = [document[at] for document in documents]
    return replace(found, **fields)


def _without_padding(words: list[str], is_marked: np.ndarray) -> list[str]:
    """A token that repeats to the end is shown once."""
    end = len(words)
    while end > 1 and words[end - 1] == words[end - 2] and not is_marked[end - 1]:
        end -= 1
    return words[:end]


def _document(
    words: list[str], features: np.ndarray, is_marked: np.ndarray
) -> tuple[str, np.ndarray, np.ndarray]:
    """The text, its tokens and its marked spans."""
    lengths = np.array([*map(len, words)], int)
    ends = np.cumsum(lengths + 1) - 1
    tokens = np.c_[ends - lengths, ends, features]
    return " ".join(words), tokens, tokens[is_marked, :2]
