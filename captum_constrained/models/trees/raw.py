"""A deployed forest as trees on one table's raw columns."""

from __future__ import annotations

import copy
from collections import ChainMap
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...inputs.table.inputs import TableInputs
from ...problem.blocks import Block
from ...problem.primitives import MISSING
from ..estimator.adapter import ReadableModel
from ..estimator.natives import with_methods
from ..estimator.traced import Traced
from ..estimator.wrappers import unwrap
from .ensemble import Ensemble
from .leaf_boxes import LeafBoxes
from .ranks import Ranks
from .readers import read_trees
from .recode import merge_blocks, read_through, recode
from .settled import HiddenSplits
from .tree_model import TreeModel

PROBES = 200


def read_forest(model: Any, data: Any) -> ReadableModel:
    parts = unwrap(model := with_methods(model))
    trees = read_trees(parts.estimator)
    if trees.needs_data and data is None:
        raise ValueError(
            f"A {type(parts.estimator).__name__} does not record its categories. Give data=, with "
            "rows that have them all."
        )
    categories = trees.levels, trees.codes, trees.dtype_levels
    is_used = np.isin(np.arange(trees.ensemble.width), trees.ensemble.nodes["feature"])
    deployed = Traced(model, parts, data, trees.link, is_used, trees.encode, *categories)
    return ReadableModel(deployed, partial(RawForest, trees, known_cuts={}), data)


class RawForest:
    """The ensemble recoded for a table, and checked against the model's own predictions.

    Args:
        known_cuts: A cache of raw cuts, which are costly to find, shared between tables.
    """

    def __init__(
        self,
        trees: TreeModel,
        deployed: Traced,
        table: TableInputs,
        known_cuts: dict[object, tuple[np.ndarray, np.ndarray]],
    ) -> None:
        prober, missing_columns = deployed.prober(table), table.columns_with_missing()
        sources = prober.sources

        def raw_cuts(inputs: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            key = (inputs.tobytes(), cuts.tobytes(), tuple(prober.dtypes[at] for at in sources))
            if key not in known_cuts:
                known_cuts[key] = prober.raw_cuts(inputs, cuts)
            return known_cuts[key]

        visible = np.flatnonzero(sources >= 0)
        signals = [deployed.signals[position] for position in visible]
        is_plain = all(signal.is_raw or signal.levels is not None for signal in signals)
        read = trees.ensemble
        read = trees.adapt(read, deployed.estimator_input(table)) if trees.adapt else read
        self._hidden = HiddenSplits.of(read, deployed.hidden.needed)
        tables, when_missing = prober.tables(), prober.when_missing(missing_columns)
        # A bin is a level whose code is its last value, and a missing number is the lowest one.
        bins = {
            at: (np.r_[MISSING, ends], np.r_[when_missing.get(at, values[0]), values])
            for at, (ends, values) in prober.bins().items()
        }
        self.ranks = Ranks.of(trees.ensemble, sources, tables)
        self._ranked = recode(
            self._hidden.bypassed(visible[0]),
            table.layout.width,
            sources,
            ChainMap(bins, self.ranks.tables(sources, tables)),  # type: ignore[arg-type]
            when_missing,
            None if is_plain else raw_cuts,
        )
        self.in_single = np.zeros(table.layout.width, bool)
        self.in_single[sources[visible]] = trees.in_single and is_plain
        self._merged: dict[tuple[tuple[Block, ...], bool], Ensemble] = {}
        self._check(deployed, table)

    def outputs(self, points: np.ndarray) -> np.ndarray:
        return self._ranked.outputs(self.ranks.ranked(points))

    def rounding(self, table: TableInputs, points: np.ndarray) -> float:
        return 0.0

    def given(self, hidden: np.ndarray) -> RawForest:
        forest = copy.copy(self)
        forest._ranked, forest._merged = self._hidden.settled(self._ranked, hidden), {}
        return forest

    @cached_property
    def ensemble(self) -> Ensemble:
        """The trees on the table's own codes, which can take many more nodes than on ranks."""
        return read_through(self._ranked, np.arange(self._ranked.width), self.ranks.by_column)

    def with_blocks(self, blocks: tuple[Block, ...], ranked: bool = False) -> Ensemble:
        if (key := (blocks, ranked)) not in self._merged:
            ensemble = self._ranked if ranked else self.ensemble
            self._merged[key] = merge_blocks(ensemble, blocks) if blocks else ensemble
        return self._merged[key]

    @cached_property
    def leaf_boxes(self) -> LeafBoxes:
        return LeafBoxes(self.ensemble)

    def _check(self, deployed: Traced, table: TableInputs) -> None:
        """Compare with the model on points that sit on, and just past, its own thresholds."""
        random, nodes = np.random.default_rng(0), self._ranked.nodes
        points = np.tile(table.origin[0].numpy(), (PROBES, 1))
        sample = nodes[random.integers(len(nodes), size=min(40 * points.size, 50_000))]
        sample = sample[(sample["feature"] >= 0) & (np.abs(sample["cut"]) < 1e37)]
        values = np.where(
            random.random(len(sample)) < 0.5, sample["cut"], np.nextafter(sample["cut"], np.inf)
        )
        points[random.integers(PROBES, size=len(sample)), sample["feature"]] = values
        points, true = deployed.ask_at_probes(table, points, random, table.columns_with_missing())
        outputs = deployed.for_first_row(self, table).outputs(np.nan_to_num(points, nan=MISSING))
        deployed.check_reading(outputs, true)
