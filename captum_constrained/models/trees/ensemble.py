"""A tree ensemble in one form, whatever library trained it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...problem.primitives import MISSING
from .traversal import NODE, sum_leaves


@dataclass(frozen=True)
class Tree:
    """One tree as a reader finds it; arrays have an entry for each node, and node 0 is the root.

    Attributes:
        feature: The column that a node tests; negative at a leaf.
        cut: The largest float64 that goes left.
        missing_left: Whether NaN goes left.
        values: (nodes, width) what a leaf adds to the outputs from `output` on.
        left_sets: For each split on a category, the codes that go left.
    """

    feature: np.ndarray
    cut: np.ndarray
    left: np.ndarray
    right: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray
    output: int = 0
    left_sets: Mapping[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, fitted: Any, rate: float = 1.0, output: int = 0) -> Tree:
        """From the `tree_` of one of scikit-learn's trees."""
        return cls(
            fitted.feature,
            cut_in_single(fitted.threshold),
            fitted.children_left,
            fitted.children_right,
            fitted.missing_go_to_left,
            rate * fitted.value[:, 0],
            output,
        )

    def on(self, columns: np.ndarray) -> Tree:
        """The same tree in a wider table, of which it was fitted on these columns."""
        return replace(self, feature=np.where(self.feature < 0, -1, columns[self.feature.clip(0)]))


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees whose outputs are `bases + sum of leaf values / divisor`.

    Attributes:
        nodes: All trees' nodes, as `NODE` records.
        missing_left: For each node, whether NaN goes left.
        roots, outputs_of: Each tree's first node, and the first output that it adds to.
        values: (leaves, width).
        width: Number of input columns.
        depth: No path has more splits.
        left_sets: By node, as in `Tree`. The searches need these recoded into cuts first.
    """

    nodes: np.ndarray
    missing_left: np.ndarray
    roots: np.ndarray
    outputs_of: np.ndarray
    values: np.ndarray
    bases: np.ndarray
    divisor: float
    width: int
    depth: int
    left_sets: Mapping[int, np.ndarray]

    @classmethod
    def of(cls, trees: Sequence[Tree], bases: np.ndarray, divisor: float, width: int) -> Ensemble:
        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = [len(tree.feature) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        offsets, feature = np.repeat(roots, sizes), joined("feature")
        is_leaf = feature < 0
        nodes = np.empty(len(feature), NODE)
        nodes["feature"], nodes["cut"] = np.maximum(feature, -1), joined("cut")
        nodes["left"] = np.where(is_leaf, is_leaf.cumsum() - 1, joined("left") + offsets)
        nodes["right"] = joined("right") + offsets
        return cls(
            nodes,
            joined("missing_left").astype(bool),
            roots,
            np.array([tree.output for tree in trees], np.int32),
            np.ascontiguousarray(joined("values")[is_leaf], np.float64),
            np.array(bases, np.float64),
            float(divisor),
            width,
            _depth(nodes, roots),
            {
                int(root) + node: codes
                for root, tree in zip(roots, trees, strict=True)
                for node, codes in tree.left_sets.items()
            },
        )

    @cached_property
    def magnitude(self) -> float:
        """A bound on the size of any output, for judging rounding error."""
        leaves = np.abs(self.values).max() * len(self.roots) / self.divisor
        return float(leaves + np.abs(self.bases).max())

    @cached_property
    def cut_range(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's lowest and highest finite cut; inf and -inf if it has none."""
        splits = self.nodes[(self.nodes["feature"] >= 0) & (np.abs(self.nodes["cut"]) < -MISSING)]
        lowest, highest = np.full(self.width, np.inf), np.full(self.width, -np.inf)
        np.minimum.at(lowest, splits["feature"], splits["cut"])
        np.maximum.at(highest, splits["feature"], splits["cut"])
        return lowest, highest

    def outputs(self, points: np.ndarray) -> np.ndarray:
        """(N, outputs) at (N, width) points."""
        sums = np.zeros((len(points), len(self.bases)))
        points = np.array(points, np.float64, order="C")
        sum_leaves(self.nodes, self.roots, self.outputs_of, self.values, points, sums)
        return sums / self.divisor + self.bases


def _depth(nodes: np.ndarray, roots: np.ndarray) -> int:
    level, depth = roots, 0
    while len(level := level[nodes["feature"][level] >= 0]):
        level, depth = np.concatenate([nodes["left"][level], nodes["right"][level]]), depth + 1
    return depth


def cut_in_single(threshold: np.ndarray) -> np.ndarray:
    """The largest float64 that is not above `threshold` once it has been rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        last_left = threshold.astype(np.float32)
        below = np.nextafter(last_left, np.float32(-np.inf))
        last_left = np.where(last_left > threshold, below, last_left)
        middle = (last_left.astype(float) + np.nextafter(last_left, np.float32(np.inf))) / 2
        return np.where(
            middle.astype(np.float32) > last_left, np.nextafter(middle, -np.inf), middle
        )
