"""Running a Pipeline's own steps to learn what each raw value becomes.

Every input of the estimator reads one column, so one table can probe all columns at once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...inputs.table.cells import is_plain
from ...inputs.table.inputs import TableInputs
from ...problem.primitives import MISSING
from .by_level import ByLevel
from .floats import FARTHEST, last_where
from .hidden import Hidden
from .lineage import Signal

WIDENINGS = 80
PROBE_CELLS = 4_000_000


class Prober:
    """The estimator's inputs as functions of a table's columns.

    Attributes:
        sources: For each input of the estimator, the position in the table that it reads, or -1
            if it is hidden.
        dtypes: The dtype that each numeric column is probed in; float64 if `in_double`.
    """

    def __init__(
        self,
        table: TableInputs,
        signals: Sequence[Signal],
        hidden: Hidden,
        transform: Callable[[Any], np.ndarray],
        by_name: bool,
        in_double: bool,
    ) -> None:
        self.dtypes = [np.dtype(float)] * len(table.dtypes) if in_double else _probe_dtypes(table)
        self.table = table
        self._transform, self._by_name = transform, by_name
        self.sources = np.where(hidden.is_hidden, -1, table.used[[s.source for s in signals]])
        self._signals = signals
        # Code that we cannot see through gets the first row's own cells, where it can.
        unseen = table.used[[column for branch in hidden.branches for column in branch.sources]]
        self._kept = {*table.carried, *np.setdiff1d(unseen, self.sources).tolist()}
        self._seed = table.origin[0].numpy()
        self._most_rows = max(1, PROBE_CELLS // max(len(self.sources), len(self._seed)))

    def at(self, columns: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probe (column, value) pairs: the estimator's inputs, and each pair's row in them."""
        order = np.argsort(columns, kind="stable")
        rows = np.empty(len(columns), int)
        rows[order] = np.arange(len(order)) - np.searchsorted(columns[order], columns[order])
        cells = np.tile(self._seed, (rows.max() + 1, 1))
        cells[rows, columns] = values
        with np.errstate(all="ignore"):  # Probes may lie outside a step's domain.
            return self._transform(self.table.for_model(self.frame(cells), self._by_name)), rows

    def read(self, inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each of the estimator's `inputs` when its own column holds the matching value."""
        found = np.empty(len(inputs))
        for start in range(0, len(inputs), self._most_rows):
            part = slice(start, start + self._most_rows)
            matrix, rows = self.at(self.sources[inputs[part]], values[part])
            found[part] = matrix[rows, inputs[part]]
        return found

    def tables(self) -> ByLevel:
        """For each input that reads a category: its sorted codes, and the input's value at each."""
        codes = {at: np.sort(list(levels.values())) for at, levels in self.table.codes.items()}
        found = ByLevel()
        if not codes:
            return found
        places, usual, pieces = np.arange(max(map(len, codes.values()))), None, []
        columns = np.array(list(codes))
        for start in range(0, len(places), self._most_rows):
            part = places[start : start + self._most_rows]
            # A category that has run out of levels repeats its first, which adds nothing to store.
            values = [each[np.where(part < len(each), part, 0)] for each in codes.values()]
            matrix, _ = self.at(columns.repeat(len(part)), np.concatenate(values))
            usual = matrix[0].copy() if usual is None else usual
            where = np.divmod(np.flatnonzero(matrix != usual), matrix.shape[1])
            pieces.append(sparse.coo_array((matrix[where], where), matrix.shape))
        assert usual is not None
        unusual = sparse.vstack(pieces, format="coo").tocsc()
        for position, source in enumerate(self.sources.tolist()):
            if source in codes:
                own = slice(*unusual.indptr[position : position + 2])
                rows, cells = unusual.indices[own], unusual.data[own]
                kept = rows < len(codes[source])
                found.add(position, codes[source], usual[position], rows[kept], cells[kept])
        return found

    def bins(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each input that reads a binned number: each bin's last value, and its own there."""
        by_column: dict[int, list[int]] = {}
        for position, source in enumerate(self.sources.tolist()):
            is_binned = self._signals[position].edges is not None
            if is_binned and source >= 0 and source not in self.table.codes:
                by_column.setdefault(source, []).append(position)
        found = {}
        for column, inputs in by_column.items():
            ends, values = self._bins_of(column, inputs)
            found.update({at: (ends, own) for at, own in zip(inputs, values.T, strict=True)})
        return found

    def _bins_of(self, column: int, inputs: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Sample at and between the edges, and bisect until each jump lies between neighbours."""

        def read(values: np.ndarray) -> np.ndarray:
            return self.at(np.full(len(values), column), values)[0][:, inputs]

        def last_alike(low: np.ndarray, high: np.ndarray, like: np.ndarray) -> np.ndarray:
            return last_where(lambda tried, some: (read(tried) == like[some]).all(1), low, high)

        stated = [edge for at in inputs for edge in self._signals[at].edges or ()]
        edges = np.unique(stated or self._seed[[column]])
        room = 1 + np.abs(edges).max()
        between = np.r_[edges[0] - room, (edges[1:] + edges[:-1]) / 2, edges[-1] + room]
        samples = np.r_[edges, np.nextafter(edges, -np.inf), np.ceil(edges), between]
        while True:
            values = read(samples := np.unique(samples))
            jumps = np.flatnonzero((values[1:] != values[:-1]).any(1))
            wide = jumps[np.nextafter(samples[jumps], np.inf) < samples[jumps + 1]]
            if len(wide) == 0:
                return np.r_[samples[jumps], np.inf], values[[*jumps, -1]]
            ends = last_alike(samples[wide], samples[wide + 1], values[wide])
            samples = np.r_[samples, ends, np.nextafter(ends, np.inf)]

    def domain(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest value of each input's column at which it was seen to exist."""
        cuts = np.repeat([MISSING, -MISSING], len(inputs))
        return self._bracket(inputs, np.tile(np.arange(len(inputs)), 2), cuts)

    def when_missing(self, columns: Sequence[int]) -> dict[int, float]:
        """For each input that reads one of these numeric columns, its value when that is NaN."""
        inputs = np.flatnonzero(np.isin(self.sources, columns))
        values = self.read(inputs, np.full(len(inputs), np.nan))
        return dict(zip(inputs.tolist(), values.tolist(), strict=True))

    def usual_range(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values of each input's column that the Pipeline is known to take."""
        table = self.table
        low, high = self._seed.copy(), self._seed.copy()
        for position, key in enumerate(table.keys):
            if usual := table.schema.numbers.get(key):
                low[position], high[position] = usual.low, usual.high
        return low[self.sources[inputs]], high[self.sources[inputs]]

    def raw_cuts(self, inputs: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Carry cuts on the estimator's inputs back to their numeric columns, exactly.

        Returns the largest raw value that falls on the same side as the very lowest ones (inf if
        all do), and whether that side is the left.
        """
        distinct, which = np.unique(inputs, return_inverse=True)
        low, high = self._bracket(distinct, which, cuts)
        at_low, at_high = (self.read(distinct, ends)[which] for ends in (low, high))
        low, high = low[which], high[which]
        low_is_left = at_low <= cuts
        crossed = np.flatnonzero(low_is_left != (at_high <= cuts))

        def same_side(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
            among = crossed[positions]
            return (self.read(inputs[among], values) <= cuts[among]) == low_is_left[among]

        low, high = low[crossed], high[crossed]
        # An affine step puts the answer within rounding of this guess, which saves most halvings.
        share = (cuts - at_low)[crossed] / (at_high - at_low)[crossed]
        guess, spread = low + share * (high - low), 2e-15 * np.maximum(np.abs(low), np.abs(high))
        for trial in (guess - spread, guess + spread) if len(crossed) else ():
            trial = np.clip(np.nan_to_num(trial), low, high)
            passed = same_side(trial, np.arange(len(crossed)))
            low, high = np.where(passed, trial, low), np.where(passed, high, trial)
        raw = np.full(len(cuts), np.inf)
        raw[crossed] = last_where(same_side, low, high)
        return raw, low_is_left

    def _bracket(
        self, inputs: np.ndarray, which: np.ndarray, cuts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Widen each input's range until it spans its cuts, or its function ends or is flat."""
        least, most = np.full((2, len(inputs)), [[np.inf], [-np.inf]])
        finite = np.isfinite(cuts)
        np.minimum.at(least, which[finite], cuts[finite])
        np.maximum.at(most, which[finite], cuts[finite])
        ends = np.array(self.usual_range(inputs))
        values = np.array([self.read(inputs, end) for end in ends])
        steps = np.outer([-1, 1], np.maximum(np.abs(ends).max(0), 1))
        for _ in range(WIDENINGS):
            spanned = (values.min(0) <= least) & (values.max(0) > most)
            going = ~spanned & (np.abs(ends) < FARTHEST) & (ends + steps != ends)
            if not going.any():
                break
            for side in np.flatnonzero(going.any(1)):
                chosen = np.flatnonzero(going[side])
                trial = ends[side, chosen] + steps[side, chosen]
                found = self._read_or_nan(inputs[chosen], trial)
                defined = np.isfinite(found)
                ends[side, chosen[defined]] = trial[defined]
                values[side, chosen[defined]] = found[defined]
                # Steps grow while the function is defined, and shrink near the edge of its domain.
                in_the_open = np.abs(steps[side, chosen]) >= np.abs(trial) / 2
                steps[side, chosen] *= np.select([~defined, in_the_open], [1 / 4, 16], 1)
        return ends[0], ends[1]

    def _read_or_nan(self, inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        try:
            return self.read(inputs, values)
        except ValueError:  # Outside some step's domain, such as a logarithm's.
            if len(inputs) == 1:
                return np.full(1, np.nan)
            halves = zip(np.array_split(inputs, 2), np.array_split(values, 2), strict=True)
            return np.concatenate([self._read_or_nan(*half) for half in halves])

    def held(self, cells: np.ndarray) -> np.ndarray:
        """`cells` rounded to what the probes' dtypes can hold."""
        cells = cells.copy()
        for position, dtype in enumerate(self.dtypes):
            if dtype.kind != "f":
                limits = np.iinfo(dtype)
                cells[:, position] = np.floor(cells[:, position]).clip(limits.min, limits.max)
            elif dtype == np.float32:
                cells[:, position] = cells[:, position].astype(dtype)
        return cells

    def frame(self, cells: np.ndarray) -> pd.DataFrame:
        """A table like the user's, of any numbers and codes."""
        table, columns, cells = self.table, {}, self.held(cells)
        if not table.codes and not self._kept and len(set(self.dtypes)) == 1:
            return pd.DataFrame(cells.astype(self.dtypes[0]), columns=table.frame.columns)
        for position, dtype in enumerate(self.dtypes):
            if position in self._kept:
                column = table.frame.iloc[np.zeros(len(cells), int), position]
            elif position in table.codes:
                codes, which = np.unique(cells[:, position], return_inverse=True)
                column = table.typed(position, codes).take(which)
            else:
                column = pd.Series(cells[:, position].astype(dtype))
            columns[position] = column.reset_index(drop=True)
        return pd.DataFrame(columns).set_axis(table.frame.columns, axis=1)


def _probe_dtypes(table: TableInputs) -> list[np.dtype]:
    """float64, except where the steps would otherwise compute in another precision than they do.

    Small integers beside float32 are scaled in float32, and NumPy's functions take them to float32
    or even float16.
    """
    dtypes = []
    for dtype, column in zip(table.dtypes, table.layout.columns, strict=True):
        is_small = is_plain(dtype) and dtype.itemsize <= 2 and column.codes is None
        dtypes.append(dtype if is_small else np.dtype(np.float32 if column.is_single else float))
    return dtypes
