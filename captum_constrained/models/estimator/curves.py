"""What numeric columns add to a linear model's output behind bins and monotone steps."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from ...inputs.table.inputs import TableInputs
from ...problem.primitives import MISSING
from .probing import Prober
from .traced import Traced


@dataclass(frozen=True, eq=False)
class Curves:
    """A curve is a sum of terms, each of which is monotone within each of its column's bins.

    Attributes:
        weights: The model's, for each input of the estimator.
        bins: For binned columns, the last value of each bin and the amount that it adds.
        bends: For columns behind monotone steps, the inputs that they give. Only running the
            Pipeline gives their values.
    """

    prober: Prober
    weights: np.ndarray
    bins: Mapping[int, tuple[np.ndarray, np.ndarray]]
    bends: Mapping[int, np.ndarray]

    @classmethod
    def read(
        cls, deployed: Traced, table: TableInputs, weights: np.ndarray, inputs: np.ndarray
    ) -> tuple[Curves | None, list[int]]:
        """The curves among these inputs of the estimator, if any, and the inputs that they take."""
        bent = [at for at in inputs.tolist() if deployed.signals[at].bent_by]
        if not bent:
            return None, []
        prober = deployed.prober(table)
        sources, binned = prober.sources, prober.bins()
        bins: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for position, (ends, values) in binned.items():
            earlier = bins.get(sources[position], (ends, 0))[1]
            bins[int(sources[position])] = ends, earlier + weights[position] * values
        # A bent column's affine inputs join it, since it cannot be probed just anywhere.
        inputs = np.setdiff1d(inputs, list(binned))
        columns = sources[np.intersect1d(bent, inputs)].tolist()
        bends = {column: inputs[sources[inputs] == column] for column in columns}
        return cls(prober, weights, bins, bends), [*binned, *chain(*bends.values())]

    @cached_property
    def columns(self) -> list[int]:
        return sorted({*self.bins, *self.bends})

    @cached_property
    def domains(self) -> dict[int, tuple[float, float]]:
        """For each bent column, the lowest and highest value that its steps were seen to take."""
        inputs = np.concatenate(list(self.bends.values()))
        (low, high), sources = self.prober.domain(inputs), self.prober.sources[inputs]
        return {at: (low[sources == at].max(), high[sources == at].min()) for at in self.bends}

    @cached_property
    def size(self) -> float:
        """How large the terms get at usual values, for judging rounding error."""
        ranges = {at: np.ravel(self.prober.usual_range(own[:1])) for at, own in self.bends.items()}
        terms = [
            *self.terms(ranges).values(),
            *(amounts[None] for _, amounts in self.bins.values()),
        ]
        return float(sum(np.abs(each).max(1).sum() for each in terms))

    def terms(self, values: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """For each column, its (terms, values) amounts, from one run of the Pipeline."""
        terms: dict[int, list[np.ndarray]] = {at: [] for at in values}
        for at in values.keys() & self.bins.keys():
            ends, amounts = self.bins[at]
            terms[at].append(amounts[np.searchsorted(ends, values[at])])
        if asked := [(at, own) for at in values for own in self.bends.get(at, ())]:
            sizes = [len(values[at]) for at, _ in asked]
            inputs = np.repeat([own for _, own in asked], sizes)
            read = self.prober.read(inputs, np.concatenate([values[at] for at, _ in asked]))
            parts = np.split(self.weights[inputs] * read, np.cumsum(sizes)[:-1])
            for (at, _), part in zip(asked, parts, strict=True):
                terms[at].append(part)
        return {at: np.array(each) for at, each in terms.items()}

    def sums(self, points: np.ndarray) -> np.ndarray:
        """(N,) what all curves add. A missing number adds nothing here."""
        is_known, sums = points != MISSING, np.zeros(len(points))
        terms = self.terms({at: points[is_known[:, at], at] for at in self.columns})
        for at, amounts in terms.items():
            sums[is_known[:, at]] += amounts.sum(0)
        return sums

    def samples(self, column: int, count: int, random: np.random.Generator) -> np.ndarray:
        """Values to check a curve at: usual ones, or those on either side of a bin's end."""
        if column in self.bends:
            return random.uniform(*self.prober.usual_range(self.bends[column][:1]), count)
        ends = np.r_[self.bins[column][0][:-1], self.prober.table.origin[0, column]]
        return random.choice(np.r_[ends, np.nextafter(ends, np.inf)], count)

    def without(self, columns: Collection[int]) -> Curves:
        if not set(columns) & set(self.columns):
            return self
        bins = {at: each for at, each in self.bins.items() if at not in columns}
        bends = {at: each for at, each in self.bends.items() if at not in columns}
        return replace(self, bins=bins, bends=bends)
