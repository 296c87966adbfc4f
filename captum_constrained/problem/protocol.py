"""What the driver needs to know of a batch of inputs and the changes that are allowed."""

from __future__ import annotations

from typing import Any, Protocol, Self

import numpy as np
from torch import Tensor

from .attempt import Attempt
from .outcome import Outcome

GAVE_UP = "The search ended short of the goal."


class Problem(Protocol):
    """Some or all of a call's rows, with their constraints and their measure of size."""

    @property
    def rows(self) -> Tensor:
        """(N,) which of the call's rows these are."""

    @property
    def forced(self) -> Tensor:
        """(N,) rows whose input breaks a constraint, and so has to change."""

    @property
    def empty(self) -> Tensor:
        """(N,) rows with no allowed point."""

    @property
    def single(self) -> Tensor:
        """(N,) rows with at most one allowed point."""

    def take(self, rows: Tensor) -> Self:
        """The problem for some of these rows."""

    def unchanged(self, rows: Tensor) -> Attempt:
        """An attempt that leaves these rows as they are."""

    def as_returned(self, attempt: Attempt) -> tuple[Attempt, Tensor, Tensor]:
        """The attempt after every cast; which rows are allowed; and which are unchanged."""

    def shortened(self, points: Any) -> Tensor | None:
        """The points with fewer digits, if they are printed value by value."""

    def sizes(self, points: Any) -> Tensor:
        """(N,) float64 distances from the inputs."""

    def in_words(self) -> str:
        """How a change is measured, and the rules in force."""

    def reasons(self, outcome: Outcome) -> np.ndarray:
        """For each row, why it failed or was forced to move; empty otherwise."""

    def fields(self, outcome: Outcome, signed: bool) -> dict[str, Any]:
        """The parts of an `Explanation` that depend on the kind of input."""

    def attribution(self, outcomes: list[Outcome], signed: bool) -> Any:
        """What `attribute` returns, given an outcome for each direction."""
