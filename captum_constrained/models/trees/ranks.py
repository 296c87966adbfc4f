"""Numbering a category's levels in the order of their encoded values.

A split on a target-encoded column sends scattered codes left, but only one run of ranks.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .ensemble import Ensemble

FEW_LEVELS = 32  # Up to this many, converting rows to ranks takes longer than it saves.

Tables = Mapping[int, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Ranks:
    """For some columns, their sorted codes and the rank of each."""

    by_column: Tables

    @classmethod
    def of(cls, ensemble: Ensemble, sources: np.ndarray, tables: Tables) -> Ranks:
        """Order each category by whichever of its encoded inputs the trees split most often."""
        features = ensemble.nodes["feature"]
        uses = np.bincount(features[features >= 0], minlength=len(sources))
        busiest = {int(sources[at]): at for at in sorted(tables, key=uses.__getitem__)}
        by_column = {}
        for column, position in busiest.items():
            codes, values = tables[position]
            if len(codes) > FEW_LEVELS and np.count_nonzero(np.diff(values) < 0) > 1:
                by_column[column] = codes, values.argsort(kind="stable").argsort().astype(float)
        return cls(by_column)

    def tables(self, sources: np.ndarray, tables: Tables) -> Tables:
        """The estimator's inputs by rank, from the same by code."""
        orders = {column: ranks.argsort() for column, (_, ranks) in self.by_column.items()}
        by_rank = {
            at: (np.arange(float(len(order))), tables[at][1][order])
            for column, order in orders.items()
            for at in np.flatnonzero(sources == column).tolist()
        }
        return ChainMap(by_rank, tables)  # type: ignore[arg-type]  # It is never written to.

    def ranked(self, points: np.ndarray) -> np.ndarray:
        points = points.copy()
        for column, (codes, ranks) in self.by_column.items():
            points[..., column] = ranks[np.searchsorted(codes, points[..., column])]
        return points

    def unranked(self, point: np.ndarray) -> np.ndarray:
        point = point.copy()
        for column, (codes, ranks) in self.by_column.items():
            (point[column],) = codes[ranks == point[column]]
        return point
