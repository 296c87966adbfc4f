"""A forest's leaves as boxes, which the paper's methods try one by one."""

from __future__ import annotations

import numpy as np

from .ensemble import Ensemble

MOST_BOX_CELLS = 30_000_000


class LeafBoxes:
    """Every leaf as the box of inputs that reach it.

    Attributes:
        lower, upper: (leaves, D).
        tree, row: Each leaf's tree, and its row of the ensemble's values.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        nodes, node, tree = ensemble.nodes, ensemble.roots, np.arange(len(ensemble.roots))
        lower, upper = np.full((2, len(node), ensemble.width), [[[-np.inf]], [[np.inf]]])
        found, count = [], 0
        while len(node):
            leaf = nodes["feature"][node] < 0
            found.append((lower[leaf], upper[leaf], tree[leaf], nodes["left"][node[leaf]]))
            count += int(leaf.sum())
            if (count + 2 * len(node)) * ensemble.width > MOST_BOX_CELLS:
                raise ValueError(
                    "This forest has too many leaves for the paper's methods, which try each one "
                    f'(the limit is {MOST_BOX_CELLS:,} leaves x features). Use method="exact".'
                )
            split = nodes[node[~leaf]]
            lower, upper, tree = (
                np.concatenate([part[~leaf]] * 2) for part in (lower, upper, tree)
            )
            node, left, column = (
                np.r_[split["left"], split["right"]],
                np.arange(len(split)),
                split["feature"],
            )
            upper[left, column] = np.minimum(upper[left, column], split["cut"])
            right = left + len(split)
            lower[right, column] = np.maximum(
                lower[right, column], np.nextafter(split["cut"], np.inf)
            )
            real = ((lower <= upper) & (lower < np.inf)).all(1)
            lower, upper, tree, node = lower[real], upper[real], tree[real], node[real]
        self.lower, self.upper, self.tree, self.row = map(np.concatenate, zip(*found, strict=True))
