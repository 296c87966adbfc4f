"""What a change has to achieve."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ..errors import suggestion
from .batch import take
from .layout import Layout

# A multilabel model decides each label by itself, as does a network with one logit.
Task = Literal["classification", "multilabel", "regression"]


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

    @property
    def predicted(self) -> Tensor:
        """(N,) the most confident of the decided classes, or of all if none is decided."""
        eligible = self.decided | ~self.decided.any(1, keepdim=True)
        return self.confidence.masked_fill(~eligible, -torch.inf).argmax(1)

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
    """

    target: Tensor
    rising: Tensor
    threshold: Tensor | None

    @property
    def sign(self) -> Tensor:
        return torch.where(self.rising, 1.0, -1.0)

    def take(self, rows: Tensor) -> Goal:
        threshold = None if self.threshold is None else self.threshold[rows]
        return Goal(self.target[rows], self.rising[rows], threshold)

    def of_target(self, by_class: Tensor) -> Tensor:
        """Each row's entry for its target."""
        return by_class.gather(1, self.target[:, None])[:, 0]

    def met(self, scores: Scores) -> Tensor:
        confidence = self.of_target(scores.confidence)
        if self.threshold is None:
            return (self.of_target(scores.decided) == self.rising) & ~confidence.isnan()
        return torch.where(self.rising, confidence >= self.threshold, confidence <= self.threshold)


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
    """

    threshold: Tensor | None
    rising: bool
    target: Tensor | None = None
    wants_target: bool = False
    attributes_both_ways: bool = False
    attributing: bool = False
    keeps: bool = False

    @classmethod
    def parse(cls, at_least: Any, at_most: Any, layout: Layout, *, probability: bool) -> Request:
        """Check the arguments. `probability` says that confidences lie between 0 and 1."""
        if at_least is not None and at_most is not None:
            raise ValueError("Give at_least or at_most, not both: one call moves one way.")
        name, given = ("at_most", at_most) if at_least is None else ("at_least", at_least)
        if given is None:
            return cls(None, False)
        threshold = layout.per_row(name, given).double().expand(layout.rows)
        legal = (threshold >= 0) & (threshold <= 1) if probability else threshold.isfinite()
        if not legal.all():
            wanted = "a probability between 0 and 1" if probability else "finite"
            raise ValueError(f"{name} must be {wanted}, got {threshold[~legal][0].item()}.")
        return cls(threshold, at_least is not None)

    @property
    def both_ways(self) -> bool:
        return self.attributing and self.attributes_both_ways and self.threshold is None

    @property
    def directions(self) -> int:
        return 2 if self.both_ways else 1

    def take(self, rows: Tensor) -> Request:
        return replace(self, threshold=take(self.threshold, rows), target=take(self.target, rows))

    def goals(self, scores: Scores, target: Tensor | None) -> list[Goal]:
        """One goal for each direction. A target of None is each row's predicted class."""
        target = scores.predicted if target is None else target
        up = torch.ones_like(target, dtype=torch.bool)
        if self.threshold is not None:
            return [Goal(target, up if self.rising else ~up, self.threshold)]
        column = Goal(target, up, None).of_target
        if not self.both_ways:
            is_wanted = self.keeps or (self.wants_target and not self.attributing)
            return [Goal(target, up if is_wanted else ~column(scores.decided), None)]
        confidence = column(scores.confidence)
        return [Goal(target, up, (confidence + 5) / 6), Goal(target, ~up, confidence / 6)]


def label_columns(target: Any, classes: np.ndarray, layout: Layout) -> Tensor:
    """One label from `classes`, or one for each row, as (N,) columns."""
    columns = {label: column for column, label in enumerate(classes.tolist())}
    target = layout.by_label("target", target)
    labels = np.atleast_1d(
        np.array(target.tolist() if hasattr(target, "tolist") else target, object)
    )
    for label in labels:
        if not isinstance(label, Hashable) or label not in columns:
            raise ValueError(f"target={label!r} is not a class. {suggestion(label, columns)}")
    chosen = torch.tensor([columns[label] for label in labels], dtype=torch.long)
    return layout.lined_up("target", chosen).expand(layout.rows)
