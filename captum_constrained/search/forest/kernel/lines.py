"""The forest along one line: how the contrasts change as one feature moves and the others stay.

A feature's cuts divide it into cells, numbered from the lowest. Only the trees whose current path
tests the feature can change, so only those are walked.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ....compiled import Element, inner


class Lines(NamedTuple):
    """The forest, a point in it, and the arrays that tracing a line works in.

    Attributes:
        ranks: For each node, the place of its cut among those of its feature.
        kept: The contrasts' values at the best place so far on a line.
        found: The cheapest point so far that meets the goal.
        reached: The row of values that the point reaches in each tree.
        testers: For each feature, a bit for each tree whose path tests it.
        steps, stepped: (cells, contrasts) the change on entering each cell from below, and a bit
            for each cell that has one.
        spans: For each tree, the ends of the stretch of the line on which it keeps its leaf.
        forks, fork_ends: The splits whose right side is still to be walked, and where that ends.
    """

    nodes: np.ndarray
    roots: np.ndarray
    outputs_of: np.ndarray
    values: np.ndarray
    ranks: np.ndarray
    contrasts: np.ndarray
    kept: np.ndarray
    choices: np.ndarray
    point: np.ndarray
    found: np.ndarray
    reached: np.ndarray
    testers: np.ndarray
    steps: np.ndarray
    stepped: np.ndarray
    spans: np.ndarray
    forks: np.ndarray
    fork_ends: np.ndarray


@inner
def _bit(place: int) -> np.uint64:
    return np.uint64(1) << np.uint64(place & 63)


@inner
def _lowest_bit(word: np.uint64) -> int:
    return int(np.int64(trailing_zeros(word)))  # type: ignore[call-arg]


@inner
def _child(lines: Lines, node: Element) -> np.uint32:
    """Unsigned numbers spare the test for an index from the end, on every step down a tree."""
    goes_left = lines.point[np.uint32(node.feature)] <= node.cut
    return np.uint32(node.left if goes_left else node.right)


@inner
def mark_path(lines: Lines, tree: int, is_tested: bool) -> None:
    """Follow the point down a tree, and set or clear the tree's bit for each feature on the way."""
    node, word, bit = lines.nodes[lines.roots[tree]], tree >> 6, _bit(tree)
    while node.feature >= 0:
        others = lines.testers[np.uint32(node.feature), word] & ~bit
        lines.testers[np.uint32(node.feature), word] = others | bit if is_tested else others
        node = lines.nodes[_child(lines, node)]
    lines.reached[tree] = node.left


@inner
def move(lines: Lines, column: int, value: float) -> None:
    """Move the point along the line that was traced last."""
    before = lines.point[column]
    for word in range(lines.testers.shape[1]):
        trees = lines.testers[column, word]
        while trees:
            tree = 64 * word + _lowest_bit(trees)
            trees &= ~_bit(tree)
            if not lines.spans[tree, 0] < value <= lines.spans[tree, 1]:
                lines.point[column] = before
                mark_path(lines, tree, False)
                lines.point[column] = value
                mark_path(lines, tree, True)
    lines.point[column] = value


@inner
def trace(lines: Lines, column: int, low: float, high: float) -> int:
    """Set the steps from `low` to `high`; the first is from the point. Returns the leaves seen."""
    leaves = 0
    for word in range(lines.testers.shape[1]):
        trees = lines.testers[column, word]
        while trees:
            tree = 64 * word + _lowest_bit(trees)
            trees &= ~_bit(tree)
            leaves += _trace_tree(lines, tree, column, low, high)
    return leaves


@inner
def _trace_tree(lines: Lines, tree: int, column: int, low: float, high: float) -> int:
    nodes, at, previous = lines.nodes, np.uint32(lines.roots[tree]), lines.reached[tree]
    start, cell, depth, leaves = -math.inf, 0, 0, 0
    while True:
        node = nodes[at]
        while node.feature >= 0:
            if node.feature != column:
                at = _child(lines, node)
            elif node.cut < low:
                at = np.uint32(node.right)
            else:
                if node.cut < high:
                    lines.forks[depth], lines.fork_ends[depth] = at, high
                    depth, high = depth + 1, node.cut
                at = np.uint32(node.left)
            node = nodes[at]
        if start < lines.point[column] <= high:
            lines.spans[tree, 0], lines.spans[tree, 1] = start, high
        _add_step(lines, cell, lines.outputs_of[tree], previous, node.left)
        previous, leaves = node.left, leaves + 1
        if depth == 0:
            return leaves
        depth -= 1
        fork, high = lines.forks[depth], lines.fork_ends[depth]
        low = start = nodes[fork].cut
        at, cell = np.uint32(nodes[fork].right), lines.ranks[fork] + 1


@inner
def _add_step(lines: Lines, cell: int, first_output: int, before: int, after: int) -> None:
    values = lines.values
    lines.stepped[cell >> 6] |= _bit(cell)
    for place in range(len(lines.contrasts)):
        plus = lines.contrasts[place].plus - first_output
        minus = lines.contrasts[place].minus - first_output
        if 0 <= plus < values.shape[1]:
            lines.steps[cell, place] += values[after, plus] - values[before, plus]
        if 0 <= minus < values.shape[1]:
            lines.steps[cell, place] -= values[after, minus] - values[before, minus]


@inner
def next_step(lines: Lines, cell: int, last: int) -> int:
    """Clear the bit of `cell`, and return the next cell up to `last` that has one, or -1."""
    lines.stepped[cell >> 6] &= ~_bit(cell)
    for word in range(cell >> 6, (last >> 6) + 1):
        if lines.stepped[word]:
            return 64 * word + _lowest_bit(lines.stepped[word])
    return -1
