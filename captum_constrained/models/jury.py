"""The other models that have to accept a change: the user's, outlier detectors, and refits."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from ..inputs.flat import FlatProblem
from ..inputs.table.inputs import TableInputs
from ..problem.goal import Goal, Request, Scores
from ..problem.outcome import Verdict
from .estimator.adapter import ReadableScorer
from .protocol import Model, Scorer

# A model, and the call's rows with the columns that it takes.
Member = tuple[Model, TableInputs]


@dataclass(frozen=True)
class TablePanel:
    """A `Panel` for the rows of a table.

    Attributes:
        examples: Gives some rows of `data` as points, NaN where they have no value to offer.
        others: The user's models, which must meet the same goal.
        detectors: Those to which a changed row must be an inlier.
        pooled, checking, unseen: Refits that guide the search; of which `share` must meet the goal;
            and that are only counted.
        stacks: Where the searches keep the models that they have joined, for the next call.
    """

    examples: Callable[[], Tensor]
    others: Sequence[Member] = ()
    detectors: Sequence[Member] = ()
    pooled: Sequence[Member] = ()
    checking: Sequence[Member] = ()
    unseen: Sequence[Member] = ()
    share: float = 1.0
    stacks: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def shares_goal(self) -> bool:
        return bool(self.others or self.checking)

    def in_words(self) -> str:
        if self.checking:
            return f"It has to work for {100 * self.share:g}% of refits of the model too."
        count = len(self.others)
        models = "1 other model" if count == 1 else f"{count} other models"
        return f"It has to work for {models} too." if count else ""

    @contextmanager
    def opened(self, problem: FlatProblem, request: Request, like: Scores) -> Iterator[TableJury]:
        groups = self.others, self.detectors, self.pooled, self.checking, self.unseen
        with ExitStack() as stack:
            scorers = [
                [
                    stack.enter_context(model.opened(replace(problem, inputs=table), request))
                    for model, table in group
                ]
                for group in groups
            ]
            for scores in (scorer.before for scorer in scorers[0]):
                ours, theirs = (f"{x.confidence.shape[1]} for {x.task}" for x in (like, scores))
                if ours != theirs:
                    raise ValueError(
                        f"A model in robust has other outputs ({theirs}) than the explained model "
                        f"({ours}). Leave it out."
                    )
            yield TableJury(self, problem.allowed.origin, *scorers)


@dataclass(frozen=True)
class TableJury:
    """A `Jury`: a scorer for each member of a panel."""

    panel: TablePanel
    origin: Tensor
    others: list[Scorer]
    detectors: list[Scorer]
    pooled: list[Scorer]
    checking: list[Scorer]
    unseen: list[Scorer]

    def objects(self, goal: Goal, rows: Tensor) -> Tensor:
        agrees = self.refits_accept(self.origin[rows], rows, goal)
        for scorer in self.others:
            agrees &= goal.met(scorer.score(self.origin[rows], rows))
        return ~agrees

    def verdict(self, points: Tensor, rows: Tensor, goal: Goal) -> Verdict:
        if len(rows) == 0:  # A model is never shown an empty batch.
            nothing = points.new_zeros(0, len(self.others)) if self.others else None
            return Verdict(rows.bool(), nothing, rows.double() if self.unseen else None)
        unchanged = (points == self.origin[rows]).all(1)
        agreed, confidence = self.refits_accept(points, rows, goal), []
        for scorer in self.others:
            scores = scorer.score(points, rows)
            agreed &= goal.met(scores)
            confidence.append(goal.aimed_at(scores).confidence(scores))
        for scorer in self.detectors:
            agreed &= inliers(len(rows)).met(scorer.score(points, rows)) | unchanged
        share = _share(self.unseen, points, rows, goal) if self.unseen else None
        return Verdict(agreed, torch.stack(confidence, 1) if confidence else None, share)

    def refits_accept(self, points: Tensor, rows: Tensor, goal: Goal) -> Tensor:
        if not self.checking:
            return torch.ones(len(rows), dtype=torch.bool)
        return _share(self.checking, points, rows, goal) >= self.panel.share


def inliers(count: int) -> Goal:
    """The goal that an outlier detector predicts its second class, 1."""
    return Goal(torch.ones(count, dtype=torch.long), torch.ones(count, dtype=torch.bool), None)


def _share(refits: list[Scorer], points: Tensor, rows: Tensor, goal: Goal) -> Tensor:
    """Refits are ours and many, so our checked copy of each answers for it where there is one."""
    scores = (
        each.deployed.link.scores(each.outputs(points, rows))
        if isinstance(each, ReadableScorer)
        else each.score(points, rows)
        for each in refits
    )
    return torch.stack([goal.met(each) for each in scores]).sum(0).double() / len(refits)
