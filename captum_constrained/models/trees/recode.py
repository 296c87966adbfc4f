"""Rewriting an ensemble's splits so that they test a table's raw columns.

Afterwards every split is a plain cut. A split on a category becomes a small tree of cuts on its
codes, and a missing value lies below all others; several nodes may then share a child.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...problem.blocks import Block
from ...problem.primitives import MISSING
from ..estimator.by_level import ByLevel
from .ensemble import Ensemble

RawCuts = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def recode(
    ensemble: Ensemble,
    width: int,
    sources: np.ndarray,
    tables: Mapping[int, tuple[np.ndarray, np.ndarray]],
    when_missing: Mapping[int, float],
    raw_cuts: RawCuts | None,
) -> Ensemble:
    """The same ensemble on `width` raw columns.

    Args:
        sources: The raw column that each of the ensemble's inputs reads.
        tables: For inputs that read a category, its sorted codes and the input's value at each.
        when_missing: For inputs that read a number which may be missing, their value when it is.
        raw_cuts: Carries cuts on the other inputs back to raw columns; None if they are the same.
    """
    old = ensemble.nodes
    if not (tables or when_missing or raw_cuts) and np.array_equal(sources, range(width)):
        return ensemble
    nodes, splits = old.copy(), np.flatnonzero(old["feature"] >= 0)
    nodes["feature"][splits] = sources[old["feature"][splits]]
    on_category = np.isin(old["feature"][splits], list(tables))
    numeric = splits[~on_category]
    if raw_cuts is not None and len(numeric):
        # A complex number holds each (feature, cut) pair, so that one sort finds the distinct ones.
        pairs, which = np.unique(
            old["feature"][numeric] + 1j * old["cut"][numeric].clip(MISSING, -MISSING),
            return_inverse=True,
        )
        cuts, low_is_left = raw_cuts(
            pairs.real.astype(int), np.where(pairs.imag < -MISSING, pairs.imag, np.inf)
        )
        nodes["cut"][numeric] = cuts[which]
        turned = numeric[~low_is_left[which]]
        nodes["left"][turned], nodes["right"][turned] = old["right"][turned], old["left"][turned]
    grown = [nodes]
    longest = 1 + _add_missing_tests(ensemble, grown, numeric, when_missing)
    count = sum(map(len, grown))
    for chosen, codes, goes_left in _patterns(ensemble, splits[on_category], tables):
        nodes[chosen], below = _cuts_on_codes(nodes[chosen], codes, goes_left, count)
        grown.append(below)
        count += len(below)
        longest = max(longest, (len(below) // len(chosen) + 1).bit_length())
    nodes = np.concatenate(grown, dtype=old.dtype)
    return replace(ensemble, nodes=nodes, width=width, depth=ensemble.depth * longest, left_sets={})


def merge_blocks(ensemble: Ensemble, blocks: Sequence[Block]) -> Ensemble:
    """The same ensemble, reading each one-hot block's level from the block's first column."""
    sources, tables = np.arange(ensemble.width), ByLevel()
    for block in blocks:
        sources[list(block.columns)] = block.columns[0]
        levels = block.levels
        for place, column in enumerate(block.columns):
            tables.add(column, levels, 0.0, place, 1.0)
    return read_through(ensemble, sources, tables)


def read_through(
    ensemble: Ensemble, sources: np.ndarray, tables: Mapping[int, tuple[np.ndarray, np.ndarray]]
) -> Ensemble:
    """Recode an ensemble that is already on raw columns, so that some are read through tables."""
    ensemble = replace(ensemble, missing_left=np.zeros(len(ensemble.nodes), bool))
    return recode(ensemble, ensemble.width, sources, tables, {}, None)


def _add_missing_tests(
    ensemble: Ensemble,
    grown: list[np.ndarray],
    numeric: np.ndarray,
    when_missing: Mapping[int, float],
) -> int:
    """Put a test for a missing value before each split that would send one the wrong way."""
    old, nodes = ensemble.nodes, grown[0]
    chosen = numeric[np.isin(old["feature"][numeric], list(when_missing))]
    values = np.full(ensemble.width, np.nan)
    values[list(when_missing)] = list(when_missing.values())
    values = values[old["feature"][chosen]]
    left = np.where(np.isnan(values), ensemble.missing_left[chosen], values <= old["cut"][chosen])
    wanted = np.where(left, old["left"][chosen], old["right"][chosen])
    wrong = (wanted != nodes["left"][chosen]) | (nodes["cut"][chosen] < MISSING)
    chosen = chosen[wrong]
    nodes["right"][chosen] = _appended(grown, nodes[chosen])
    nodes["cut"][chosen], nodes["left"][chosen] = MISSING, wanted[wrong]
    return 1 if len(chosen) else 0


def zero_as_missing(ensemble: Ensemble) -> Ensemble:
    """The same ensemble, sending exactly zero the way that a missing value goes."""
    old, grown = ensemble.nodes, [ensemble.nodes.copy()]
    differs = (old["cut"] >= 0) != ensemble.missing_left
    chosen = np.flatnonzero((old["feature"] >= 0) & differs)
    nodes, tests, split = grown[0], old[chosen], _appended(grown, old[chosen])
    tests["cut"], tests["right"] = 0.0, split
    tests["left"] = np.where(
        ensemble.missing_left[chosen], old["left"][chosen], old["right"][chosen]
    )
    nodes["cut"][chosen], nodes["left"][chosen] = np.nextafter(0.0, -1.0), split
    nodes["right"][chosen] = _appended(grown, tests)
    # A real missing value goes left, to the original split, which routes it as before.
    missing_left = np.r_[
        ensemble.missing_left, ensemble.missing_left[chosen], np.ones(len(chosen), bool)
    ]
    missing_left[chosen] = True
    nodes = np.concatenate(grown, dtype=old.dtype)
    return replace(ensemble, nodes=nodes, missing_left=missing_left, depth=3 * ensemble.depth)


def _appended(grown: list[np.ndarray], nodes: np.ndarray) -> np.ndarray:
    """Add nodes after all others, and return their positions."""
    grown.append(nodes)
    return sum(map(len, grown[:-1])) + np.arange(len(nodes))


def _patterns(
    ensemble: Ensemble, splits: np.ndarray, tables: Mapping[int, tuple[np.ndarray, np.ndarray]]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Splits on categories, grouped by which codes they send left: nodes, codes and those flags."""
    old = ensemble.nodes
    by_input = defaultdict(list)
    for node, position in zip(splits.tolist(), old["feature"][splits].tolist(), strict=True):
        by_input[position].append(node)
    for position, listed in by_input.items():
        (codes, values), chosen = tables[position], np.array(listed)
        goes_left = values <= old["cut"][chosen, None]
        for row, node in enumerate(listed if ensemble.left_sets else ()):
            if node in ensemble.left_sets:
                goes_left[row] = np.isin(values, ensemble.left_sets[node])
        goes_left[:, np.isnan(values)] = ensemble.missing_left[chosen, None]
        packed = np.ascontiguousarray(np.packbits(goes_left, axis=1))
        keys = packed.view(f"V{packed.shape[1]}")[:, 0]
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        for number, first in enumerate(firsts):
            yield chosen[which == number], codes, goes_left[first]


def _cuts_on_codes(
    splits: np.ndarray, codes: np.ndarray, goes_left: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    """Restate splits as balanced trees, with a cut at each code after which the side changes.

    Returns the trees' roots, and their other nodes, which are to be placed from `first` on.
    """
    turns = np.flatnonzero(goes_left[:-1] != goes_left[1:])
    count, sides = len(turns), goes_left[[*turns, -1], None]
    ends = np.where(sides, splits["left"], splits["right"])
    tree = np.tile(splits, (max(count, 1), 1))
    if count == 0:
        tree["cut"], tree["left"], tree["right"] = np.inf, ends, ends
        return tree[0], splits[:0]
    # Number the nodes in order from 1: a node's height is then its number's trailing zeros.
    number, root = np.arange(1, count + 1), 1 << count.bit_length() - 1
    down = (number & -number) // 2
    up = np.minimum(down, 2 ** np.frexp(count - number)[1] // 2)
    places = first + (number - 1 - (number > root))[:, None] * len(splits) + np.arange(len(splits))
    tree["cut"] = codes[turns, None]
    tree["left"] = np.where(down[:, None] > 0, places[number - 1 - down], ends[:-1])
    tree["right"] = np.where(up[:, None] > 0, places[number - 1 + up], ends[1:])
    return tree[root - 1], tree[number != root].ravel()
