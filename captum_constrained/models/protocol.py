"""What the driver needs of a model. Each kind of model has one adapter that provides it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from ..problem.goal import Goal, Request, Scores
from ..problem.outcome import Verdict


@dataclass(frozen=True)
class Description:
    """What a result records of its model.

    Attributes:
        classes: The labels of the score columns, if not their numbers.
        class_names: Readable names for them.
        cutoff: A sentence on the model's own decision threshold, if it has one.
        decision_threshold: As in `Explanation`.
    """

    classes: np.ndarray | None = None
    class_names: Mapping[Any, str] | None = None
    cutoff: str = ""
    decision_threshold: float | None = None


class Scorer(Protocol):
    """A model that is open for the rows of one problem.

    A search may need more of it than scores: a gradient, trees or weights.

    Attributes:
        before: The scores of the inputs. They may be an estimate until `score` is first called,
            so that one call of the model covers the inputs and their changes.
        target: (N,) class columns, or None for each row's predicted class.
    """

    before: Scores
    target: Tensor | None

    def score(self, points: Any, rows: Tensor) -> Scores:
        """The model's own scores for changed versions of these rows of the problem."""


class Model(Protocol):
    """The user's model."""

    def is_stale(self) -> bool:
        """Whether it has been fitted again, or its cutoff moved, since it was read."""

    def opened(self, problem: Any, request: Request) -> AbstractContextManager[Scorer]:
        """A context in which to score these rows, and after which the model is as it was found."""

    def describe(self) -> Description:
        """What a result records of it."""


class Jury(Protocol):
    """A panel that is open for the rows of one problem."""

    def objects(self, goal: Goal, rows: Tensor) -> Tensor:
        """Which of these rows need a change for its sake. `goal` is for the same rows."""

    def verdict(self, points: Tensor, rows: Tensor, goal: Goal) -> Verdict:
        """Its models' own word on changed versions of these rows."""


class Panel(Protocol):
    """The other models that have to accept a change."""

    @property
    def shares_goal(self) -> bool:
        """Whether some have to meet the goal, and do not only test for outliers."""

    def opened(self, problem: Any, request: Request, like: Scores) -> AbstractContextManager[Jury]:
        """As for a `Model`. `like` are the explained model's scores."""

    def in_words(self) -> str:
        """A sentence for the result's question; empty if the rules say it all."""
