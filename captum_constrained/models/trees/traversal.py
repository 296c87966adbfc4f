"""Following points down the trees to their leaves."""

from __future__ import annotations

import numpy as np

from ...compiled import inner, kernel

# Values up to `cut` go left. A leaf has feature -1, and `left` is its row of `values`.
NODE = np.dtype([("cut", "f8"), ("feature", "i4"), ("left", "i4"), ("right", "i4")], align=True)


@inner
def leaf_row(nodes: np.ndarray, root: int, point: np.ndarray) -> int:
    node = nodes[root]
    while node.feature >= 0:
        node = nodes[node.left if point[node.feature] <= node.cut else node.right]
    return node.left


@kernel
def add_leaves(
    nodes: np.ndarray,
    roots: np.ndarray,
    outputs_of: np.ndarray,
    values: np.ndarray,
    point: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the values of the leaves that `point` reaches to `sums`, in the order of the trees."""
    for tree in range(len(roots)):
        row = leaf_row(nodes, roots[tree], point)
        for offset in range(values.shape[1]):
            sums[outputs_of[tree] + offset] += values[row, offset]


@kernel
def sum_leaves(
    nodes: np.ndarray,
    roots: np.ndarray,
    outputs_of: np.ndarray,
    values: np.ndarray,
    points: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(points)):
        add_leaves(nodes, roots, outputs_of, values, points[row], sums[row])


@kernel
def leaf_rows(nodes: np.ndarray, roots: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, trees) the row of values that each point reaches in each tree."""
    rows = np.empty((len(points), len(roots)), np.int64)
    for position in range(len(points)):
        for tree in range(len(roots)):
            rows[position, tree] = leaf_row(nodes, roots[tree], points[position])
    return rows
