"""A forest of sparse rows, renumbered so that each chain of absent features is one run."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...compiled import kernel
from ..trees.ensemble import Ensemble

# A node that tests some feature: its number, and which way an absent and a missing value go.
TESTER = np.dtype(
    [("cut", "f8"), ("node", "i4"), ("absent_left", "?"), ("missing_left", "?")], True
)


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
        testers["absent_left"], testers["missing_left"] = (
            absent_left[old],
            ensemble.missing_left[old],
        )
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
