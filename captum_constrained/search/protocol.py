"""What the driver asks of a search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from torch import Tensor

from ..models.protocol import Jury
from ..problem.attempt import Attempt
from ..problem.budget import Budget
from ..problem.goal import Goal, Request
from ..problem.outcome import Ranges
from ..problem.protocol import Problem

ProblemType = TypeVar("ProblemType", bound=Problem)
ScorerType = TypeVar("ScorerType")


@dataclass(frozen=True)
class Assignment(Generic[ProblemType, ScorerType]):
    """The searches that are due for a problem of N rows.

    A lane is one row in one direction: lane i is row i % N in direction i // N.

    Attributes:
        goals: The goal of every lane.
        lanes: Those that need a search.
        attributing: Whether the call is `attribute`, which reports no status and so no proof.
        jury: The other models that have to accept a change, if there are any.
    """

    problem: ProblemType
    scorer: ScorerType
    goals: Goal
    lanes: Tensor
    budget: Budget
    attributing: bool
    jury: Jury | None = None

    @cached_property
    def rows(self) -> Tensor:
        """The row of each lane that needs a search."""
        return self.lanes % len(self.problem.rows)

    @cached_property
    def goal(self) -> Goal:
        """The goal of each lane that needs a search."""
        return self.goals.take(self.lanes)


# Given the answers of an assignment's rows: their ranges, and points of those with their rows.
Widen = Callable[[Assignment[Any, Any], Tensor], tuple[Ranges, Tensor, Tensor]]


class Search(Protocol):
    """A way to propose changes."""

    def pieces(self, problem: Any, request: Request, budget: Budget) -> Sequence[Tensor]:
        """The rows to search together; none if the search shares the whole batch out by itself."""

    def run(self, assignment: Assignment[Any, Any]) -> Attempt:
        """An attempt for each lane that needs a search."""


class Ranking(Protocol):
    """A way to score every feature. It proposes no change, so there is nothing to verify."""

    def pieces(self, problem: Any) -> Sequence[Tensor]:
        """The rows to score together."""

    def run(self, problem: Any, scorer: Any, goal: Goal, budget: Budget, signed: bool) -> Tensor:
        """(N, D) how much each feature supports the goal's target."""
