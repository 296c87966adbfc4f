"""Deutch and Frost's heuristics: each tree proposes a change, and the most popular is taken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..inputs.flat import FlatProblem
from ..models.estimator.adapter import ReadableScorer
from ..models.estimator.links import Link
from ..models.trees.ensemble import Ensemble
from ..models.trees.leaf_boxes import LeafBoxes
from ..models.trees.traversal import leaf_rows
from ..problem.allowed import AllowedSet
from ..problem.attempt import Attempt
from ..problem.budget import Budget
from ..problem.containers import join_rows
from ..problem.goal import Goal, Request
from ..problem.primitives import MISSING
from ..problem.settling import settle
from ..projectors.projection.nearest import project
from .loop import Lanes, perturb_and_project
from .protocol import Assignment

LANES_AT_ONCE = 64


@dataclass(frozen=True)
class PaperSearch:
    """The heuristics as a `Search`."""

    together: bool

    def pieces(self, problem: FlatProblem, request: Request, budget: Budget) -> Sequence[Tensor]:
        if request.ceiling is not None or request.among is not None:
            raise ValueError(
                "The paper's methods take one target and one of at_least and at_most. Leave out "
                "method."
            )
        return ()

    def run(self, assignment: Assignment[FlatProblem, ReadableScorer]) -> Attempt:
        problem, scorer, budget = assignment.problem, assignment.scorer, assignment.budget
        if problem.allowed.fillable is not None:
            raise ValueError(
                "The paper's methods cannot fill missing values. Leave out Fill, or method."
            )

        def work(some: Tensor) -> Attempt:
            rows, goal = assignment.rows[some], assignment.goal.take(some)
            form = scorer.for_row(int(rows[0])).form
            trees = form.ensemble, form.leaf_boxes, scorer.deployed.link
            posed = problem.allowed.take(rows), goal, problem.distance.take(rows)
            return perturb_and_project(TreeVotes(*trees, self.together), *posed, budget)

        pieces = torch.arange(len(assignment.lanes)).split(
            1 if scorer.has_hidden else LANES_AT_ONCE
        )
        return join_rows(budget.map(work, pieces, [len(piece) for piece in pieces]))


class TreeVotes:
    """Algorithm 3, over Algorithm 2 or, if `together`, over Algorithm 4.

    Unlike the paper's, a tree that already gives the wanted label proposes nothing: its proposal
    would be the point itself, which can win the vote and stall the search.
    """

    def __init__(self, ensemble: Ensemble, boxes: LeafBoxes, link: Link, together: bool) -> None:
        self._ensemble, self._boxes, self._link, self._together = ensemble, boxes, link, together
        self._previous: Tensor | None = None

    def margin(self, lanes: Lanes) -> Tensor:
        return self._margin(lanes.goal, _with_missing(lanes.allowed, lanes.points))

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
        agrees = wanted(self._reached(_with_missing(allowed, point)), slice(None))[0]
        leaves = np.flatnonzero(wanted(boxes.row, boxes.tree) & ~agrees[boxes.tree])
        lower, upper = torch.from_numpy(boxes.lower[leaves]), torch.from_numpy(boxes.upper[leaves])
        if allowed.missing is not None:
            fits = ((lower <= MISSING) | ~allowed.missing).all(1)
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
        settle(space)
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
        votes = wanted(self._reached(_with_missing(allowed, proposals[nearest])), slice(None)).sum(
            1
        )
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
            is_mean = ensemble.divisor == len(ensemble.roots) and self._link.function == "value"
            if is_mean or self._link.function == "margin":  # Each tree is a model by itself.
                share = len(ensemble.roots) / ensemble.divisor
                scores = self._link.scores(values.reshape(-1, 1) * share + ensemble.bases)
                met = goal.take(torch.zeros(values.size, dtype=torch.long)).met(scores)
                return met.numpy().reshape(values.shape[:-1])
            # A boosted tree has no label of its own: it votes by the sign of what it adds.
            own = ensemble.outputs_of[trees] == target if self._link.outputs > 1 else target == 1
            return (values[..., 0] > 0) == ((own | (self._link.function == "value")) == rising)

        return wanted

    def _margin(self, goal: Goal, points: np.ndarray) -> Tensor:
        scores = self._link.scores(self._ensemble.outputs(points))
        progress = (goal.sign * goal.of_target(scores.confidence)).double()
        return torch.where(goal.met(scores), 0.0, progress.atan() - 2)


def _with_missing(allowed: AllowedSet, points: Tensor) -> np.ndarray:
    points = points if allowed.missing is None else points.masked_fill(allowed.missing, MISSING)
    return np.ascontiguousarray(points.numpy())


def _domains(allowed: AllowedSet) -> AllowedSet:
    """Only what makes a value legal at all, so that "past the threshold" is the next such value."""
    bare = AllowedSet(allowed.layout, allowed.origin, allowed.given_groups, missing=allowed.missing)
    bare.formulas = allowed.formulas
    return replace(bare, integer=allowed.integer, grid=allowed.grid, choices=dict(allowed.choices))
