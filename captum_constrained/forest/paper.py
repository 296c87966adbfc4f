"""Deutch and Frost's heuristics: each tree proposes a change, and the most popular is taken."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..core.goal import Goal
from ..core.loop import Lanes
from ..exact.features import GAP
from ..exact.heads import Head
from ..projectors.geometry.allowed import AllowedSet
from ..projectors.geometry.nearest import project
from .ensemble import Ensemble
from .kernel.scoring import leaf_rows

MOST_BOX_CELLS = 30_000_000


class LeafBoxes:
    """Every leaf as the box of inputs that reach it.

    Attributes:
        lower, upper: (leaves, D).
        tree, row: Each leaf's tree, and its row of the ensemble's values.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        nodes, node, tree = ensemble.nodes, ensemble.roots, np.arange(len(ensemble.roots))
        lower, upper = np.full((2, len(node), ensemble.width), [[[-np.inf]], [[np.inf]]])
        found, count = [], 0
        while len(node):
            leaf = nodes["feature"][node] < 0
            found.append((lower[leaf], upper[leaf], tree[leaf], nodes["left"][node[leaf]]))
            count += int(leaf.sum())
            if (count + 2 * len(node)) * ensemble.width > MOST_BOX_CELLS:
                raise ValueError(
                    "This forest has too many leaves for the paper's methods, which try each one "
                    f'(the limit is {MOST_BOX_CELLS:,} leaves x features). Use method="exact".'
                )
            split = nodes[node[~leaf]]
            lower, upper, tree = (
                np.concatenate([part[~leaf]] * 2) for part in (lower, upper, tree)
            )
            node, left, column = (
                np.r_[split["left"], split["right"]],
                np.arange(len(split)),
                split["feature"],
            )
            upper[left, column] = np.minimum(upper[left, column], split["cut"])
            right = left + len(split)
            lower[right, column] = np.maximum(
                lower[right, column], np.nextafter(split["cut"], np.inf)
            )
            real = ((lower <= upper) & (lower < np.inf)).all(1)
            lower, upper, tree, node = lower[real], upper[real], tree[real], node[real]
        self.lower, self.upper, self.tree, self.row = map(np.concatenate, zip(*found, strict=True))


class TreeVotes:
    """Algorithm 3, over Algorithm 2 or, if `together`, over Algorithm 4.

    Unlike the paper's, a tree that already gives the wanted label proposes nothing: its proposal
    would be the point itself, which can win the vote and stall the search.
    """

    def __init__(self, ensemble: Ensemble, boxes: LeafBoxes, head: Head, together: bool) -> None:
        self._ensemble, self._boxes, self._head, self._together = ensemble, boxes, head, together
        self._previous: Tensor | None = None

    def margin(self, lanes: Lanes) -> Tensor:
        return self._margin(lanes.goal, _with_gaps(lanes.allowed, lanes.points))

    def finished(self, lanes: Lanes) -> Tensor:
        stuck = False if self._previous is None else (lanes.points == self._previous).all(1)
        return lanes.has_met | stuck

    def keep(self, rows: Tensor) -> None:
        self._previous = None

    def step(self, lanes: Lanes) -> Tensor:
        self._previous = lanes.points
        each = torch.arange(len(lanes.ids)).split(1)
        moved = torch.cat([self._perturb(lanes, lane) for lane in each])
        return moved if self._together else lanes.project(moved)

    def _perturb(self, lanes: Lanes, lane: Tensor) -> Tensor:
        point, goal, allowed = lanes.points[lane], lanes.goal.take(lane), lanes.allowed.take(lane)
        boxes = self._boxes
        wanted = self._wanted(goal)
        agrees = wanted(self._reached(_with_gaps(allowed, point)), slice(None))[0]
        leaves = np.flatnonzero(wanted(boxes.row, boxes.tree) & ~agrees[boxes.tree])
        lower, upper = torch.from_numpy(boxes.lower[leaves]), torch.from_numpy(boxes.upper[leaves])
        if allowed.missing is not None:
            fits = ((lower <= GAP) | ~allowed.missing).all(1)
            lower = lower[fits].masked_fill(allowed.missing, -torch.inf)
            upper, leaves = (
                upper[fits].masked_fill(allowed.missing, torch.inf),
                leaves[fits.numpy()],
            )
        if len(leaves) == 0:
            return point
        copies = torch.zeros(len(leaves), dtype=torch.long)
        space = (allowed if self._together else _domains(allowed)).take(copies)
        space.narrow(lower, upper)
        space.settle()
        distance = lanes.distance.take(lane)
        proposals = project(space, point.expand(len(leaves), -1), distance.scale)
        lengths = distance(replace(space, origin=point.expand_as(proposals)), proposals)
        inside = space.contains(proposals) & ((proposals >= lower) & (proposals <= upper)).all(1)
        sizes = lengths.masked_fill(~inside, torch.inf).numpy()
        order = np.lexsort((sizes, boxes.tree[leaves]))
        nearest = order[np.unique(boxes.tree[leaves][order], return_index=True)[1]]
        nearest = nearest[np.isfinite(sizes[nearest])]
        if len(nearest) == 0:
            return point
        votes = wanted(self._reached(_with_gaps(allowed, proposals[nearest])), slice(None)).sum(1)
        return proposals[nearest[np.lexsort((sizes[nearest], -votes))[:1]]]

    def _reached(self, points: np.ndarray) -> np.ndarray:
        return leaf_rows(self._ensemble.nodes, self._ensemble.roots, points)

    def _wanted(self, goal: Goal) -> Callable[[np.ndarray, np.ndarray | slice], np.ndarray]:
        """Tests whether leaves, given by row and tree, carry the label that is wanted."""
        ensemble, target, rising = self._ensemble, int(goal.target), bool(goal.rising)

        def wanted(rows: np.ndarray, trees: np.ndarray | slice) -> np.ndarray:
            values = ensemble.values[rows]
            if values.shape[-1] > 1:
                return (values.argmax(-1) == target) == rising
            if ensemble.divisor == len(ensemble.roots) and self._head.link == "value":
                assert goal.threshold is not None
                return (values[..., 0] - float(goal.threshold)) * float(goal.sign) >= 0
            # A boosted tree has no label of its own: it votes by the sign of what it adds.
            own = ensemble.outputs_of[trees] == target if self._head.outputs > 1 else target == 1
            return (values[..., 0] > 0) == ((own | (self._head.link == "value")) == rising)

        return wanted

    def _margin(self, goal: Goal, points: np.ndarray) -> Tensor:
        scores = self._head.scores(self._ensemble.outputs(points))
        progress = (goal.sign * goal.of_target(scores.confidence)).double()
        return torch.where(goal.met(scores), 0.0, progress.atan() - 2)


def _with_gaps(allowed: AllowedSet, points: Tensor) -> np.ndarray:
    points = points if allowed.missing is None else points.masked_fill(allowed.missing, GAP)
    return np.ascontiguousarray(points.numpy())


def _domains(allowed: AllowedSet) -> AllowedSet:
    """Only what makes a value legal at all, so that "past the threshold" is the next such value."""
    bare = AllowedSet(allowed.layout, allowed.origin, allowed.given_groups, missing=allowed.missing)
    return replace(bare, integer=allowed.integer, choices=dict(allowed.choices))
