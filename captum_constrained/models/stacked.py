"""Several forests, or several linear models, as one with all of their outputs side by side.

Each comes as a group of forms on the same table, which stands for the mean of their outputs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..problem.blocks import Block
from .estimator.linear import LinearForm
from .trees.ensemble import Ensemble
from .trees.ranks import Ranks
from .trees.raw import RawForest


class StackedForest:
    """A form that the forest search can take for a `RawForest`.

    Attributes:
        factors: What each group's outputs are multiplied by. It leaves a lone forest's sums exact,
            but for a power of two, so that tied votes stay tied.
        outputs: How many there are. Spare ones give the search room for two contrasts a group.
    """

    ranks = Ranks({})

    def __init__(self, groups: Sequence[Sequence[RawForest]]) -> None:
        self._groups, self._merged = groups, dict[tuple[Block, ...], Ensemble]()
        firsts = [group[0].with_blocks((), ranked=True) for group in groups]
        self._starts = np.cumsum([0, *(len(each.bases) for each in firsts)]).tolist()
        self.factors = [each.divisor / 2 ** round(math.log2(each.divisor)) for each in firsts]
        self.outputs = self._starts[-1] + len(groups) - 1
        self.in_single = np.all([form.in_single for group in groups for form in group], axis=0)

    def with_blocks(self, blocks: tuple[Block, ...], ranked: bool = False) -> Ensemble:
        if blocks not in self._merged:
            self._merged[blocks] = self._joined(blocks)
        return self._merged[blocks]

    def _joined(self, blocks: tuple[Block, ...]) -> Ensemble:
        nodes, roots, values, bases = [], [], [], np.zeros(self.outputs)
        node_count = leaf_count = depth = 0
        for group, factor, start in zip(self._groups, self.factors, self._starts, strict=False):
            for trees in (form.with_blocks(blocks) for form in group):
                own = trees.nodes.copy()
                own["left"] += np.where(own["feature"] < 0, leaf_count, node_count).astype(np.int32)
                own["right"] += node_count
                nodes.append(own)
                roots.append(trees.roots + np.int32(node_count))
                wide = _wide_values(trees, start, self._starts[-1])
                values.append(wide * (factor / trees.divisor / len(group)))
                bases[start : start + len(trees.bases)] += trees.bases * factor / len(group)
                node_count, leaf_count = node_count + len(own), leaf_count + len(wide)
                depth = max(depth, trees.depth)
        return Ensemble(
            np.concatenate(nodes, dtype=own.dtype),
            np.zeros(node_count, bool),
            np.concatenate(roots),
            np.zeros(sum(map(len, roots)), np.int32),
            np.concatenate(values),
            *(bases, 1.0, trees.width, depth, {}),
        )


def _wide_values(trees: Ensemble, start: int, width: int) -> np.ndarray:
    """The leaves' values in rows of `width` outputs, of which the trees' own begin at `start`."""
    nodes, firsts = trees.nodes, np.full(len(trees.values), start)
    # A tree's leaves have consecutive rows, and recoding adds no leaf.
    leaves = np.flatnonzero(nodes["feature"] < 0)
    owners = np.searchsorted(trees.roots, leaves, side="right") - 1
    firsts[nodes["left"][leaves]] += trees.outputs_of[owners]
    wide = np.zeros((len(firsts), width))
    np.put_along_axis(wide, firsts[:, None] + np.arange(trees.values.shape[1]), trees.values, 1)
    return wide


def stacked_linear(groups: Sequence[Sequence[LinearForm]]) -> LinearForm:
    """The forms must have no curves and no hidden inputs."""

    def joined(parts: list[list[np.ndarray]]) -> np.ndarray:
        return np.concatenate([np.mean(group, axis=0) for group in parts])

    def amounts(form: LinearForm, column: int, count: int) -> np.ndarray:
        return (
            form.tables[column][1] if column in form.tables else np.zeros((len(form.base), count))
        )

    codes = {at: own for group in groups for form in group for at, (own, _) in form.tables.items()}
    tables = {
        at: (own, joined([[amounts(form, at, len(own)) for form in group] for group in groups]))
        for at, own in codes.items()
    }
    base, slopes, when_missing = (
        joined([[getattr(form, name) for form in group] for group in groups])
        for name in ("base", "slopes", "when_missing")
    )
    return LinearForm(base, slopes, when_missing, tables, np.zeros((len(base), 0)), None)
