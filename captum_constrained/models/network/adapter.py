"""A differentiable PyTorch model as a `Model`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from ...inputs.flat import FlatProblem
from ...problem.goal import Request, Scores
from ...torch_modules.modes import EvaluationMode
from ..protocol import Description
from .kinds import read
from .model import Network, Pass


@dataclass
class NetworkScorer:
    """A `Scorer` that also gives gradients, through `network`.

    Attributes:
        first: The pass on the inputs, whose graph serves the search's first gradient.
    """

    network: Network
    batch_size: int
    before: Scores
    target: Tensor | None = None
    first: Pass | None = None

    def score(self, points: Tensor, rows: Tensor) -> Scores:
        self.first = None  # Frees the graph, if no search has.
        # Some models take only the batch size that they were given, as exported ones do.
        return self.network.take(rows).score(points, min(self.batch_size, len(self.before.decided)))


@dataclass(frozen=True)
class NetworkModel:
    """The network of one call."""

    network: Network
    batch_size: int
    class_names: Mapping[Any, str] | None

    def is_stale(self) -> bool:
        """Nothing is kept from one call to the next."""
        return False

    def describe(self) -> Description:
        return Description(class_names=self.class_names)

    @contextmanager
    def opened(self, problem: FlatProblem, request: Request) -> Iterator[NetworkScorer]:
        with EvaluationMode(self.network.forward_func) as mode:
            yield self._scorer(problem, request, mode)

    def _scorer(
        self, problem: FlatProblem, request: Request, mode: EvaluationMode
    ) -> NetworkScorer:
        network, origin = self.network.take(problem.rows), problem.allowed.origin
        if len(origin) == 0:
            nothing = origin.new_zeros(0, 1)
            return NetworkScorer(network, self.batch_size, Scores(nothing.double(), nothing.bool()))
        with mode.watching():
            first = network.forward(origin)
        link = read(network, first, mode.modules)
        link.check_request(request, first.outputs)
        network, before = replace(network, link=link), link.scores(first.outputs)
        return NetworkScorer(network, self.batch_size, before, first.target, first)
