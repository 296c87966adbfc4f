"""A forest as seen from one sparse row: only the splits that a removal could change.

Trees grown on words are long chains of tests that an absent word passes. Nodes are numbered so that
each chain is a run of consecutive numbers. A row marks the nodes that test its own features, so a
walk can jump from one mark to the next, however long the chain between them.
"""

from __future__ import annotations

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...compiled import inner, kernel
from ...models.classifier.chains import Chains
from ..forest.kernel.state import State, with_room

FREE, KEPT, REMOVED = range(3)


@kernel
def mark(
    chains: Chains, columns: np.ndarray, values: np.ndarray, marks: np.ndarray, unit_of: np.ndarray
) -> None:
    """Mark the leaves, and each node where the row's value goes another way than an absent one."""
    testers, first, ends = chains.testers, chains.first_tester, chains.ends
    for word in range(len(marks)):
        marks[word] = ends[word]
    for unit in range(len(columns)):
        column, value = columns[unit], values[unit]
        for place in range(first[column], first[column + 1]):
            test = testers[place]
            if (test.missing_left if math.isnan(value) else value <= test.cut) != test.absent_left:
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
