"""Searching a large photo that the model shrinks, among only the changes that the model can see.

A resize mixes nearby rows, and nearby columns, so all of the model's gradients lie in a small
space, which the first one reveals. Any part of a change outside that space adds to its length and
does nothing. In an orthonormal basis of the space, lengths stay as they are, and so the search
takes the same steps on far fewer numbers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from ..inputs.flat import FlatProblem
from ..models.network.adapter import NetworkScorer
from ..problem.allowed import AllowedSet
from ..problem.attempt import Attempt
from ..problem.budget import Budget
from ..problem.goal import Request
from ..problem.groups import Groups
from ..problem.layout import Layout
from ..problem.tolerances import SINGLE_EPS
from .network import NetworkSearch
from .protocol import Assignment

LEAST_VALUES = 4_000_000  # In a smaller image, the gradient that this takes saves too little.
LONGEST_BAND = 64
LARGEST_SHARE = 0.25  # Of the image's values, for a basis to be worth using.


def for_problem(search: NetworkSearch, problem: FlatProblem) -> NetworkSearch | ShrunkSearch:
    """Only the plain 2-norm and limits on regions mean the same in another basis."""
    allowed, distance, layout = problem.allowed, problem.distance, problem.allowed.layout
    is_image = [len(shape) for shape in layout.shapes] == [3] and layout.eps <= SINGLE_EPS
    if not is_image or layout.width < LEAST_VALUES:
        return search
    has_box = allowed.lower is not None or allowed.upper is not None
    is_free = not (has_box or allowed.is_discrete or allowed.is_coupled)
    has_regions = all(limit.groups.ids is not None for limit in allowed.limits)
    is_plain = distance.norm == 2 and distance.scale is None
    return ShrunkSearch(search) if is_free and has_regions and is_plain else search


@dataclass(frozen=True)
class Side:
    """An orthonormal basis along one side of an image, each vector of which lies in one band.

    Attributes:
        vectors: Sparse (side, count).
        starts: (count,) where each vector's band begins.
    """

    vectors: Tensor
    starts: Tensor

    @classmethod
    def spanning(cls, gradient: Tensor, ids: Sequence[Tensor], axis: int) -> Side:
        """For a (C, H, W) gradient. No band crosses a border between the regions of `ids`."""
        side, blocks, starts = gradient.shape[axis], [], []
        cuts = {*range(0, side, LONGEST_BAND), side}
        for each in (each.movedim(axis, 0) for each in ids):
            cuts.update(((each[1:] != each[:-1]).any(1).any(1).nonzero()[:, 0] + 1).tolist())
        for start, stop in pairwise(sorted(cuts)):
            band = gradient.movedim(axis, 0)[start:stop].flatten(1).double()
            energies, vectors = torch.linalg.eigh(band @ band.T)
            blocks.append(vectors[:, energies > SINGLE_EPS * energies[-1]])
            starts += [start] * blocks[-1].shape[1]
        basis = torch.block_diag(*blocks).to(gradient.dtype).to_sparse()
        return cls(basis, torch.tensor(starts, dtype=torch.long, device=gradient.device))

    def repeated(self, count: int) -> Tensor:
        """A sparse matrix with `count` copies of the vectors along its diagonal."""
        places, (side, width) = self.vectors.indices(), self.vectors.shape
        shifts = places.new_tensor([[side], [width]]) * torch.arange(count, device=places.device)
        places = (shifts[:, :, None] + places[:, None]).flatten(1)
        values, size = self.vectors.values().repeat(count), (count * side, count * width)
        return torch.sparse_coo_tensor(places, values, size, check_invariants=False)


class Basis:
    """The changes of one (C, H, W) image that its model can see, as (C, h, w) coordinates."""

    def __init__(self, allowed: AllowedSet, gradient: Tensor) -> None:
        self._allowed, (self._sides,) = allowed, allowed.layout.shapes
        ids = [self._ids_of(limit.groups) for limit in allowed.limits]
        self._down, self._across = (
            Side.spanning(gradient.view(self._sides), ids, axis) for axis in (1, 2)
        )
        self.shape = self._sides[0], len(self._down.starts), len(self._across.starts)

    def allowed(self) -> AllowedSet:
        """The same limits, on coordinates whose origin is zero."""
        origin = self._allowed.origin.new_zeros(1, *self.shape)
        limits = [replace(each, groups=self._groups(each.groups)) for each in self._allowed.limits]
        return AllowedSet(Layout.of([origin]), origin.flatten(1), limits=limits)

    def points(self, coordinates: Tensor) -> Tensor:
        """(N, D) the changed images. Where a band's coordinates are zero, nothing changes."""
        (channels, _, width), count = self._sides, len(coordinates)
        wide = torch.sparse.mm(self._across.vectors, coordinates.reshape(-1, self.shape[2]).T).T
        # One product serves every channel, so that the image is allocated only once.
        tall = self._down.repeated(count * channels)
        origin = self._allowed.origin.expand(count, -1).reshape(-1, width)
        return torch.sparse.addmm(origin, tall, wide.contiguous()).view(count, -1)

    def _ids_of(self, groups: Groups) -> Tensor:
        assert groups.ids is not None
        return groups.ids.reshape(-1, *self._sides[1:])

    def _groups(self, groups: Groups) -> Groups:
        ids = self._ids_of(groups)[:, self._down.starts[:, None], self._across.starts]
        return replace(groups, ids=ids.reshape(1, -1))


@dataclass(frozen=True)
class ShrunkSearch:
    """A `Search` that runs another in each image's `Basis`, if that is small."""

    inner: NetworkSearch

    def pieces(self, problem: FlatProblem, request: Request, budget: Budget) -> Sequence[Tensor]:
        return problem.rows.split(1)

    def run(self, assignment: Assignment[FlatProblem, NetworkScorer]) -> Attempt:
        problem, scorer = assignment.problem, assignment.scorer
        basis, network = _basis_for(assignment), scorer.network
        if not 0 < math.prod(basis.shape) <= LARGEST_SHARE * problem.allowed.layout.width:
            return self.inner.run(assignment)
        scorer.first, allowed = None, basis.allowed()

        def feed(model: Callable[..., Any], points: Tensor, rows: Tensor, extras: Any) -> Any:
            return network.feed(model, basis.points(points), rows, extras)

        small = replace(network, feed=feed)
        posed = replace(
            assignment,
            problem=replace(problem, allowed=allowed),
            scorer=replace(scorer, network=small, first=small.forward(allowed.origin)),
        )
        attempt = self.inner.run(posed)
        return replace(attempt, points=basis.points(attempt.points))


def _basis_for(assignment: Assignment[FlatProblem, NetworkScorer]) -> Basis:
    first, link = assignment.scorer.first, assignment.scorer.network.link
    assert first
    with torch.enable_grad():
        strength = link.strength(first.outputs, assignment.goals.take(assignment.rows[:1]))
    return Basis(assignment.problem.allowed, first.gradient(strength, keep_graph=True))
