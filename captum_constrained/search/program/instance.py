"""One row's problem and its answer, as the exact searches see them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ...problem.formula import Formula
from ...problem.tolerances import PROOF_GAP
from .intervals import packed
from .nodes import Rules, obeys, point_cost


def copied(records: np.ndarray) -> np.ndarray:
    """A copy made as bytes, since NumPy copies records slowly, field by field."""
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


@dataclass(frozen=True)
class Derivations:
    """A row's formulas, and the same as `packed` has them."""

    formulas: Sequence[Formula]
    records: np.ndarray
    program: np.ndarray

    @staticmethod
    @cache
    def none() -> Derivations:
        return Derivations((), *packed(()))

    @property
    def columns(self) -> list[int]:
        """The derived features and their sources."""
        return [at for formula in self.formulas for at in (formula.column, *formula.sources)]


@dataclass(frozen=True)
class RowProblem:
    """Minimise the cost of a change to one row. Cost is the distance, squared for norm 2.

    Attributes:
        features: `FEATURE` records; `choices` holds the values of the listed ones.
        most: How many groups may change.
        inequalities: (m, k) with `inequalities @ x[inequality_columns] <= inequality_bounds`.
            An equality is two of them.
        centers, radii: (balls, D) centres, and (balls, 2) radius and norm.
        repair: Set if there are constraints that the other fields do not describe. It maps a point
            to a nearby one that meets them and the given problem's box and inequalities, or None.
        tables: For some categories, their sorted codes and the (m, codes) amounts that each adds
            to the inequalities.
        solver: The quadratic solver that the user named.
        derived: How some features follow from others.
        expected: A guess at the answer's distance, which saves a search its first, smaller limits.
    """

    features: np.ndarray
    choices: np.ndarray
    norm: int
    most: int
    inequalities: np.ndarray
    inequality_bounds: np.ndarray
    inequality_columns: np.ndarray
    centers: np.ndarray
    radii: np.ndarray
    repair: Callable[[np.ndarray, RowProblem], np.ndarray | None] | None = None
    tables: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    solver: str | None = None
    derived: Derivations = field(default_factory=Derivations.none)
    expected: float = 0.0

    def within(self, low: np.ndarray, high: np.ndarray) -> RowProblem:
        features = copied(self.features)
        features["low"], features["high"] = low, high
        return replace(self, features=features)

    def dense_inequalities(self) -> np.ndarray:
        if len(self.inequality_columns) == len(self.features):
            return self.inequalities.copy()
        matrix = np.zeros((len(self.inequalities), len(self.features)))
        matrix[:, self.inequality_columns] = self.inequalities
        return matrix

    def effects(self, column: int, codes: np.ndarray) -> np.ndarray:
        """(m, codes) what a category adds to each inequality at each of these codes."""
        effects = np.outer(self.inequalities[:, self.inequality_columns == column].sum(1), codes)
        if column in self.tables:
            known, amounts = self.tables[column]
            effects += amounts[:, np.searchsorted(known, codes)]
        return effects

    def rules(self) -> Rules:
        """The inequalities and balls, copied: a read-only view would make numba compile again."""
        return (
            self.dense_inequalities(),
            self.inequality_bounds.copy(),
            self.centers.copy(),
            self.radii.copy(),
        )

    def obeys(self, point: np.ndarray) -> bool:
        """Whether `point` meets the inequalities and the balls, to rounding error."""
        return len(self.inequalities) == len(self.radii) == 0 or obeys(
            self.rules(), self.features, point
        )

    def cost(self, point: np.ndarray) -> float:
        return point_cost(self.features, point, self.norm)


@dataclass(frozen=True)
class Answer:
    """What an exact search returns for a row.

    Attributes:
        point: The cheapest point found that meets the goal, if any.
        cost: Its cost, or inf.
        bound: No such point costs less; inf if there is none.
        steps: Work spent.
        is_tied: Whether a cheaper point is so near the goal that the model's rounding decides.
    """

    point: np.ndarray | None
    cost: float
    bound: float
    steps: int = 0
    is_tied: bool = False

    @property
    def is_proved(self) -> bool:
        return self.bound >= self.cost * (1 - PROOF_GAP)
