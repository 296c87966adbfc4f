"""A forest as seen from one sparse row: only the splits that a removal could change.

Trees grown on words are long chains of tests that an absent word passes. Nodes are numbered so that
each chain is a run of consecutive numbers. A row marks the nodes that test its own features, so a
walk can jump from one mark to the next, however long the chain between them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..exact.compiled import inner, kernel
from ..forest.ensemble import Ensemble
from ..forest.kernel.state import State, with_room

# A node that tests some feature: its number, and which way an absent value and a gap go there.
TESTER = np.dtype([("cut", "f8"), ("node", "i4"), ("absent_left", "?"), ("gap_left", "?")], True)
FREE, KEPT, REMOVED = range(3)


class Chains(NamedTuple):
    """An ensemble in chain order.

    Attributes:
        others: Where a value goes that parts from an absent one, which goes on to the next node.
            At a leaf, -1 less the first row of leaf values that equals its own.
        ends: A bit for each node, set at the leaves.
        testers: The nodes that test feature f are `testers[first_tester[f]:first_tester[f + 1]]`.
    """

    others: np.ndarray
    roots: np.ndarray
    ends: np.ndarray
    testers: np.ndarray
    first_tester: np.ndarray

    @classmethod
    def of(cls, ensemble: Ensemble, absent_is_missing: bool) -> Chains:
        nodes = ensemble.nodes
        absent_left = ensemble.missing_left if absent_is_missing else nodes["cut"] >= 0
        near = np.where(absent_left, nodes["left"], nodes["right"])
        far = np.where(absent_left, nodes["right"], nodes["left"])
        order = _chain_order(nodes, ensemble.roots, near, far)
        number = np.zeros(len(nodes), np.int32)
        number[order] = np.arange(len(order))
        feature, values = nodes["feature"][order], ensemble.values
        keys = values.view(f"V{values.strides[0]}")[:, 0]
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        is_leaf = feature < 0
        others = np.empty(len(order), np.int32)
        others[~is_leaf] = number[far[order[~is_leaf]]]
        others[is_leaf] = -1 - firsts[which[nodes["left"][order[is_leaf]]]]
        ends = np.packbits(np.pad(is_leaf, (0, -len(order) % 64)), bitorder="little").view("<u8")
        by_feature = np.argsort(feature, kind="stable")[is_leaf.sum() :]
        testers, old = np.empty(len(by_feature), TESTER), order[by_feature]
        testers["node"], testers["cut"] = by_feature, nodes["cut"][old]
        testers["absent_left"], testers["gap_left"] = absent_left[old], ensemble.missing_left[old]
        first_tester = np.searchsorted(feature[by_feature], np.arange(ensemble.width + 1))
        return cls(others, number[ensemble.roots], ends, testers, first_tester)


@kernel
def _chain_order(
    nodes: np.ndarray, roots: np.ndarray, near: np.ndarray, far: np.ndarray
) -> np.ndarray:
    order, waiting = np.empty(len(nodes), np.int32), np.empty(len(nodes), np.int32)
    count = 0
    for root in roots:
        waiting[0], height = root, 1
        while height:
            height -= 1
            order[count] = node = waiting[height]
            count += 1
            if nodes[node].feature >= 0:
                waiting[height], waiting[height + 1] = far[node], near[node]
                height += 2
    return order[:count]


@kernel
def mark(
    chains: Chains, columns: np.ndarray, values: np.ndarray, marks: np.ndarray, unit_of: np.ndarray
) -> None:
    """Mark the leaves, and each node where one of the row's values parts from an absent one."""
    testers, first, ends = chains.testers, chains.first_tester, chains.ends
    for word in range(len(marks)):
        marks[word] = ends[word]
    for unit in range(len(columns)):
        column, value = columns[unit], values[unit]
        for place in range(first[column], first[column + 1]):
            test = testers[place]
            if (test.gap_left if math.isnan(value) else value <= test.cut) != test.absent_left:
                marks[test.node >> 6] |= np.uint64(1) << np.uint64(test.node & 63)
                unit_of[test.node] = unit


@inner
def _next_mark(marks: np.ndarray, node: int) -> int:
    word = marks[node >> 6] >> np.uint64(node & 63)
    while word == 0:
        node = (node | 63) + 1
        word = marks[node >> 6]
    return node + np.int64(trailing_zeros(word))  # type: ignore[return-value, call-arg]


@kernel
def collapse(
    state: State,
    chains: Chains,
    marks: np.ndarray,
    unit_of: np.ndarray,
    fates: np.ndarray,
    most: int,
) -> None:
    """Give the search trees on the row's own units, good for up to `most` removals.

    A unit is 1 while it is kept and 0 once removed. `fates` is KEPT for those that must stay.
    """
    others, nodes = chains.others, state.nodes
    # The open splits, from the root down: each one's place in `nodes`, and its node in the chains.
    path = np.empty((len(fates) + 1, 2), np.int64)
    count = depth = removed = 0
    for tree, node in enumerate(chains.roots):
        state.roots[tree] = count
        while True:
            node = _next_mark(marks, node)
            other = others[node]
            if other >= 0 and (removed == most or fates[unit_of[node]] != FREE):
                node = node + 1 if fates[unit_of[node]] == REMOVED else other
                continue
            if count == len(nodes):
                state.nodes = nodes = with_room(nodes, count + 1)
            new = nodes[count]
            count += 1
            if other >= 0:
                new.feature, new.cut, new.right, new.left = unit_of[node], 0.5, count, -1
                fates[new.feature] = KEPT
                path[depth, 0], path[depth, 1] = count - 1, node
                depth, node = depth + 1, other
                continue
            new.feature, new.left = -1, -1 - other
            while depth and nodes[path[depth - 1, 0]].left >= 0:
                depth, removed = depth - 1, removed - 1
                fates[nodes[path[depth, 0]].feature] = FREE
                count = _merge_twins(nodes, path[depth, 0], count)
            if depth == 0:
                break
            split = nodes[path[depth - 1, 0]]
            split.left, fates[split.feature] = count, REMOVED
            node, removed = path[depth - 1, 1] + 1, removed + 1
    state.run[0].work += count // 4


@inner
def _merge_twins(nodes: np.ndarray, place: int, count: int) -> int:
    """Make the last split a leaf if both its sides are the same leaf. Returns the new count."""
    if count == place + 3 and nodes[place + 1].left == nodes[place + 2].left:
        nodes[place] = nodes[place + 1]
        return place + 1
    return count
