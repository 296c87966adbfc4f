"""A deployed linear model as a sum over one table's raw columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...errors import UnreadableError
from ...inputs.table.inputs import TableInputs
from ...problem.blocks import Block
from ...problem.primitives import MISSING
from ...problem.tolerances import SINGLE_TINY
from .adapter import ReadableModel
from .curves import Curves
from .links import Link, linear_link
from .natives import with_methods
from .traced import Traced, as_numbers
from .wrappers import unwrap

PROBES = 50
FAR = 2.0**100  # So far from zero that a step's shift does not blur its slope.


def read_linear(model: Any, data: Any) -> ReadableModel:
    parts = unwrap(with_methods(model))
    if not hasattr(parts.estimator, "coef_"):
        raise UnreadableError(
            f"LinearAttribution cannot read a {type(parts.estimator).__name__}, which has no "
            "coef_. For trees use ForestAttribution."
        )
    weights, intercept, link = coefficients(parts.estimator)
    is_used = np.count_nonzero(weights, axis=0) > 0
    deployed = Traced(model, parts, data, link, is_used, must_be_affine=len(weights) > 1)
    return ReadableModel(deployed, partial(LinearForm.read, weights, intercept), data)


def coefficients(estimator: Any) -> tuple[np.ndarray, np.ndarray, Link]:
    """The (outputs, inputs) weights, the intercept of each output, and the last stage."""
    weights = np.atleast_2d(as_numbers(estimator.coef_)).copy()
    # An outlier detector may have only the offset that it subtracts.
    shift = estimator.intercept_ if hasattr(estimator, "intercept_") else -estimator.offset_
    intercept = np.broadcast_to(np.array(shift, float), len(weights))
    return weights, intercept, linear_link(estimator, len(weights))


@dataclass(frozen=True)
class LinearForm:
    """Outputs are `base` + `slopes` times each number + amounts for categories and missing values.

    Attributes:
        base: (K,).
        slopes, when_missing: (K, D). A missing value adds `when_missing`, not its slope's term.
        tables: For each category, its sorted codes and the (K, codes) amounts that they add.
        hidden_weights: (K, needed) for the hidden inputs, which `given` adds to `base`.
        curves: What bins and monotone steps add, if there are any. Then K is 1.
    """

    base: np.ndarray
    slopes: np.ndarray
    when_missing: np.ndarray
    tables: dict[int, tuple[np.ndarray, np.ndarray]]
    hidden_weights: np.ndarray
    curves: Curves | None

    @classmethod
    def read(
        cls, weights: np.ndarray, intercept: np.ndarray, deployed: Traced, table: TableInputs
    ) -> LinearForm:
        prober = deployed.prober(table, in_double=True)
        sources, by_level = prober.sources, prober.tables()
        is_numeric = np.isin(sources, np.setdiff1d(sources[weights.any(0)], [-1, *table.codes]))
        curves, curved = Curves.read(deployed, table, weights[0], np.flatnonzero(is_numeric))
        numeric = np.setdiff1d(np.flatnonzero(is_numeric), curved)
        factor, shift = np.ones(len(sources)), np.zeros(len(sources))
        if deployed.has_steps:
            # Each step is affine, so two probes give it: zero and a large, exact power of two.
            shift[numeric] = prober.read(numeric, np.zeros(len(numeric)))
            far = prober.read(numeric, np.full(len(numeric), FAR))
            factor[numeric] = (far - shift[numeric]) / FAR
        slopes, when_missing = np.zeros((2, len(weights), table.layout.width))
        np.add.at(slopes.T, sources[numeric], (weights * factor).T[numeric])
        for position, value in prober.when_missing(table.columns_with_missing()).items():
            when_missing[:, sources[position]] += weights[:, position] * (value - shift[position])
        tables: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for position, (codes, values) in by_level.items():
            earlier = tables.get(sources[position], (codes, 0))[1]
            tables[int(sources[position])] = codes, earlier + np.outer(weights[:, position], values)
        hidden_weights = weights[:, deployed.hidden.needed]
        form = cls(
            intercept + weights @ shift, slopes, when_missing, tables, hidden_weights, curves
        )
        deployed.for_first_row(form, table)._check(deployed, table)
        return form

    def given(self, hidden: np.ndarray) -> LinearForm:
        return replace(self, base=self.base + self.hidden_weights @ hidden)

    def outputs(self, points: np.ndarray) -> np.ndarray:
        """(N, K) outputs at points in which a missing number is `MISSING`."""
        missing = points == MISSING
        outputs = self.base + np.where(missing, 0, points) @ self.slopes.T
        if missing.any():
            outputs += np.where(missing[:, None], self.when_missing, 0).sum(2)
        for column, (codes, amounts) in self.tables.items():
            outputs += amounts[:, np.searchsorted(codes, points[:, column])].T
        return outputs if self.curves is None else outputs + self.curves.sums(points)[:, None]

    def rounding(self, table: TableInputs, points: np.ndarray) -> np.ndarray:
        sizes = np.abs(points) @ np.abs(self.slopes).T + np.abs(self.base)
        sizes += self.curves.size if self.curves else 0
        return 8 * table.layout.eps * sizes.max(1, keepdims=True)

    def with_blocks(self, blocks: tuple[Block, ...]) -> LinearForm:
        """The same form, reading each one-hot block's level from the block's first column."""
        slopes, tables, curves = self.slopes.copy(), dict(self.tables), self.curves
        if curves and blocks:
            bits = np.array([0.0, 1.0])
            members = {at: bits for block in blocks for at in block.columns if at in curves.columns}
            tables |= {at: (bits, own.sum(0)[None]) for at, own in curves.terms(members).items()}
            curves = curves.without(members)
        for block in blocks:
            on = self.slopes[:, block.columns]
            off = np.zeros_like(on)
            for place, column in enumerate(block.columns):
                if column in tables:
                    codes, by_code = tables.pop(column)
                    states = np.searchsorted(codes, [0, 1]).clip(max=len(codes) - 1)
                    at_off, at_on = by_code.T[states]
                    off[:, place], on[:, place] = at_off, on[:, place] + at_on
            slopes[:, block.columns] = 0
            tables[block.columns[0]] = block.levels, block.sums(off, on)
        return replace(self, slopes=slopes, tables=tables, curves=curves)

    def _check(self, deployed: Traced, table: TableInputs) -> None:
        """Compare with the model around the first row, at scores that do not saturate."""
        random, seed = np.random.default_rng(0), table.origin[0].numpy()
        reach = np.abs(self.slopes).max(0) * np.sqrt(len(seed))
        steps = np.divide(1, reach, out=np.zeros(len(seed)), where=reach > SINGLE_TINY)
        points = seed + steps * random.normal(size=(PROBES, len(seed)))
        if self.curves:
            for column in self.curves.columns:
                points[:, column] = self.curves.samples(column, PROBES, random)
        points, true = deployed.ask_at_probes(table, points, random)
        deployed.check_reading(self.outputs(points), true, self.rounding(table, points))
