"""What a change has to achieve."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Set
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ..errors import suggestion
from .batch import take
from .layout import Layout

# A multilabel model decides each label by itself, as does a network with one logit.
Task = Literal["classification", "multilabel", "regression", "generation"]


@dataclass(frozen=True)
class Scores:
    """A model's answer for a batch.

    Attributes:
        confidence: (N, classes) float64.
        decided: (N, classes) flags of the classes that the model predicts.
        raw: (N,) the outputs of a network whose only output was read as a logit.
    """

    confidence: Tensor
    decided: Tensor
    task: Task = "classification"
    raw: Tensor | None = None

    @classmethod
    def with_winner(cls, confidence: Tensor, winner: Tensor) -> Scores:
        classes = torch.arange(confidence.shape[1], device=confidence.device)
        return cls(confidence, classes == winner[:, None])

    @classmethod
    def of_values(cls, values: Tensor) -> Scores:
        return cls(values, torch.zeros_like(values, dtype=torch.bool), "regression")

    @property
    def predicted(self) -> Tensor:
        """(N,) the most confident of the decided classes, or of all if none is decided."""
        is_passed_over = self.decided < self.decided.any(1, keepdim=True)
        return self.confidence.masked_fill(is_passed_over, -torch.inf).argmax(1)

    def take(self, rows: Tensor | slice) -> Scores:
        raw = None if self.raw is None else self.raw[rows]
        return Scores(self.confidence[rows], self.decided[rows], self.task, raw)


@dataclass(frozen=True)
class Goal:
    """Move each row's confidence in one class up or down.

    Attributes:
        target: (N,) class column.
        rising: (N,) whether confidence has to go up.
        threshold: (N,) confidence to reach, or None to change the decision.
        limit: (N,) if the goal is a range, its far end, which must not be passed.
        among: (N, classes) if any one of several classes will do, a mask of them.
        versus: (N,) if the target is held against one other class alone, its column.
    """

    target: Tensor
    rising: Tensor
    threshold: Tensor | None
    limit: Tensor | None = None
    among: Tensor | None = None
    versus: Tensor | None = None

    @property
    def sign(self) -> Tensor:
        return torch.where(self.rising, 1.0, -1.0)

    def take(self, rows: Tensor) -> Goal:
        taken: list[Any] = [None if each is None else each[rows] for each in vars(self).values()]
        return Goal(*taken)

    def wanted(self, classes: int) -> Tensor:
        """(N, classes) mask of the classes that the goal is about."""
        return self.target[:, None] == torch.arange(classes) if self.among is None else self.among

    def aimed_at(self, scores: Scores) -> Goal:
        """The goal whose target is whichever of the classes `among` does best in these scores."""
        if self.among is None:
            return self
        decided = scores.decided & self.among & (self.threshold is None)
        confidence = scores.confidence.masked_fill(~self.among, -torch.inf)
        return replace(self, target=Scores(confidence, decided).predicted)

    def of_target(self, by_class: Tensor) -> Tensor:
        """Each row's entry for its target."""
        return by_class.gather(1, self.target.unsqueeze(1)).squeeze(1)

    def confidence(self, scores: Scores) -> Tensor:
        """(N,) confidence in the target; with `versus`, its share of the two classes'."""
        own = self.of_target(scores.confidence)
        if self.versus is None:
            return own
        both = own + scores.confidence.gather(1, self.versus[:, None])[:, 0]
        return torch.where(both == 0, 0.5, own / both)

    def decided(self, scores: Scores) -> Tensor:
        """(N,) whether the model decides for the target; with `versus`, whether it leads."""
        if self.versus is None:
            return self.of_target(scores.decided)
        # The first class wins a tie, as it does among all classes.
        share = self.confidence(scores)
        return (share > 0.5) | ((share == 0.5) & (self.target < self.versus))

    def met(self, scores: Scores) -> Tensor:
        aimed = self.aimed_at(scores)
        confidence = aimed.confidence(scores)
        if self.threshold is None:
            return (aimed.decided(scores) == self.rising) & ~confidence.isnan()
        met = torch.where(self.rising, confidence >= self.threshold, confidence <= self.threshold)
        return met if self.limit is None else met & (self.sign * (self.limit - confidence) >= 0)


@dataclass(frozen=True)
class Request:
    """The goal as the user stated it, before the model has been asked.

    Attributes:
        threshold: (N,) from `at_least` or `at_most`, if either was given.
        rising: Whether it was `at_least`.
        target: (N,) class columns, or None for each row's predicted class.
        wants_target: Whether `explain`, with no threshold, seeks the target class. Otherwise it
            reverses the decision on that class.
        attributes_both_ways: Whether `attribute`, with no threshold, moves confidence both up and
            down, to the paper's two thresholds.
        attributing: Whether the call is `attribute`.
        keeps: Whether the search is for what has to stay. The target is then always wanted, and
            an input that meets the goal still needs a search.
        ceiling: (N,) from `at_most`, if `at_least` was given as well.
        among: (classes,) a mask, if the target is any one of several classes.
        versus: (N,) the class that the target is held against, if only one.
    """

    threshold: Tensor | None
    rising: bool
    target: Tensor | None = None
    wants_target: bool = False
    attributes_both_ways: bool = False
    attributing: bool = False
    keeps: bool = False
    ceiling: Tensor | None = None
    versus: Tensor | None = None
    among: Tensor | None = None

    @classmethod
    def parse(
        cls, at_least: Any, at_most: Any, layout: Layout, *, probability: bool, ranges: bool = False
    ) -> Request:
        """Check the arguments.

        Args:
            probability: Whether confidences lie between 0 and 1.
            ranges: Whether both thresholds may be given.
        """
        if at_least is not None and at_most is not None and not ranges:
            raise ValueError("Give at_least or at_most, not both: one call moves one way.")
        low = _threshold("at_least", at_least, layout, probability)
        high = _threshold("at_most", at_most, layout, probability)
        if low is None or high is None:
            return cls(high if low is None else low, low is not None)
        for row in (low > high).nonzero()[:1, 0].tolist():
            raise ValueError(f"at_least={low[row]:g} is above at_most={high[row]:g}. Swap them.")
        return cls(low, True, ceiling=high)

    @property
    def both_ways(self) -> bool:
        is_open = self.threshold is None and self.among is None
        return self.attributing and self.attributes_both_ways and is_open

    @property
    def directions(self) -> int:
        return 2 if self.both_ways else 1

    def take(self, rows: Tensor) -> Request:
        per_row = ("threshold", "target", "ceiling", "versus")
        taken: dict[str, Any] = {name: take(getattr(self, name), rows) for name in per_row}
        return replace(self, **taken)

    def goals(self, scores: Scores, target: Tensor | None) -> list[Goal]:
        """One goal for each direction. A target of None is each row's predicted class."""
        target = scores.predicted if target is None else target
        up = torch.ones_like(target, dtype=torch.bool)
        if self.among is not None:
            among = self.among.expand(len(target), -1)
            return [Goal(target, up, self.threshold, among=among).aimed_at(scores)]
        if self.threshold is not None and self.ceiling is not None:
            rising = Goal(target, up, None).of_target(scores.confidence) <= self.ceiling
            ends = self.threshold, self.ceiling
            return [Goal(target, rising, torch.where(rising, *ends), torch.where(~rising, *ends))]
        goal = Goal(target, up, self.threshold, versus=self._rivals(target, scores))
        if self.threshold is not None:
            return [replace(goal, rising=up if self.rising else ~up)]
        if not self.both_ways:
            is_wanted = self.keeps or (self.wants_target and not self.attributing)
            return [replace(goal, rising=up if is_wanted else ~goal.decided(scores))]
        confidence = goal.confidence(scores)
        raised = replace(goal, threshold=(confidence + 5) / 6)
        return [raised, replace(goal, rising=~up, threshold=confidence / 6)]

    def _rivals(self, target: Tensor, scores: Scores) -> Tensor | None:
        if self.versus is None:
            return None
        classes = scores.confidence.shape[1]
        for wrong in self.versus[(self.versus < -classes) | (self.versus >= classes)][:1].tolist():
            raise ValueError(f"versus={wrong} is outside the model's {classes} classes.")
        for same in target[target == self.versus % classes][:1].tolist():
            raise ValueError(
                f"versus={same} is also the target, which by default is a row's predicted class. "
                "Give target and versus two different classes."
            )
        return self.versus % classes


def _threshold(name: str, given: Any, layout: Layout, probability: bool) -> Tensor | None:
    if given is None:
        return None
    threshold = layout.per_row(name, given).double().expand(layout.rows)
    legal = (threshold >= 0) & (threshold <= 1) if probability else threshold.isfinite()
    if not legal.all():
        wanted = "a probability between 0 and 1" if probability else "finite"
        raise ValueError(f"{name} must be {wanted}, got {threshold[~legal][0].item()}.")
    return threshold


def label_mask(labels: Set[Any], classes: np.ndarray) -> Tensor:
    """A set of labels from `classes`, as a (classes,) mask."""
    if not labels:
        raise ValueError("target is an empty set. Name at least one class.")
    return torch.isin(torch.arange(len(classes)), _columns_of(labels, classes))


def label_columns(target: Any, classes: np.ndarray, layout: Layout) -> Tensor:
    """One label from `classes`, or one for each row, as (N,) columns."""
    target = layout.by_label("target", target)
    labels = np.array(target.tolist() if hasattr(target, "tolist") else target, object)
    chosen = _columns_of(np.atleast_1d(labels), classes)
    return layout.lined_up("target", chosen).expand(layout.rows)


def _columns_of(labels: Collection[Any], classes: np.ndarray) -> Tensor:
    columns = {label: column for column, label in enumerate(classes.tolist())}
    for label in labels:
        if not isinstance(label, Hashable) or label not in columns:
            raise ValueError(f"target={label!r} is not a class. {suggestion(label, columns)}")
    return torch.tensor([columns[label] for label in labels], dtype=torch.long)
