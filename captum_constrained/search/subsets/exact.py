"""Proved answers for one row at a time, from a model's own trees or weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from ...compiled import kernel
from ...inputs.removal.units import NOTHING, Units, expanded
from ...models.classifier.forms import SparseLinear, SparseTrees
from ...models.estimator.links import Condition
from ...models.estimator.traced import as_numbers
from ...models.trees.traversal import NODE
from ...problem.budget import Budget, clock
from ...problem.containers import by_row
from ..forest.kernel.scoring import judge
from ..forest.kernel.search import begin
from ..forest.kernel.state import FINISHED, State
from ..forest.workspace import WORK_PER_STEP, Workspace
from ..program.features import FEATURE, WHOLE
from ..program.instance import RowProblem
from .collapse import KEPT, collapse, mark
from .linear import FOUND, UNDECIDED, Contributions, search_size
from .scored_sets import Finding

# Trees are searched for this many removals first, and then for half as many again.
FIRST_LIMIT = 5


@dataclass(frozen=True)
class Entries:
    """One row as the estimator is given it, of which `free` entries are removable."""

    columns: np.ndarray
    values: np.ndarray
    removable: np.ndarray
    free: int
    eps: float


class Solver(Protocol):
    def solve(
        self, row: Entries, conditions: Sequence[Condition], most: int, budget: Budget
    ) -> tuple[Finding, np.ndarray]:
        """The smallest set that meets any condition, and the model's outputs for the whole row."""


def solver_of(form: SparseTrees | SparseLinear, longest: int) -> Solver:
    """A solver for rows of up to `longest` entries."""
    return (
        _TreeSolver(form, max(longest, 1)) if isinstance(form, SparseTrees) else _LinearSolver(form)
    )


class _TreeSolver:
    """Runs the forest's branch and bound on each row's own collapsed trees."""

    def __init__(self, form: SparseTrees, width: int) -> None:
        features = np.zeros(width, FEATURE)
        features["origin"] = features["high"] = features["weight"] = features["share"] = 1
        features["kind"], features["group"] = WHOLE, np.arange(width)
        rules = (
            np.zeros((0, 0)),
            np.zeros(0),
            np.zeros(0, int),
            np.zeros((0, width)),
            np.zeros((0, 2)),
        )
        row, forest = RowProblem(features, np.zeros(0), 0, width, *rules), form.ensemble
        scratch = np.empty(4096, NODE), forest.roots.copy()
        self._space = Workspace(
            replace(forest, nodes=scratch[0], roots=scratch[1], width=width), row
        )
        self._space.load(row)
        self._chains, self._marks = form.chains, form.chains.ends.copy()
        self._unit_of = np.empty(len(form.chains.others), np.int32)
        self._ones = np.ones(width)

    def solve(
        self, row: Entries, conditions: Sequence[Condition], most: int, budget: Budget
    ) -> tuple[Finding, np.ndarray]:
        space, run, count = self._space, self._space.run, len(row.columns)
        deadline, fates = budget.deadline(), ~row.removable * np.int8(KEPT)
        mark(self._chains, row.columns, row.values, self._marks, self._unit_of)
        _use_units(space.state, space.features[:count])
        run["best"] = run["doubt"] = math.inf
        run["work"], size, cleared, finished = 0, min(most, FIRST_LIMIT), 0, True
        while finished:
            collapse(space.state, self._chains, self._marks, self._unit_of, fates, size)
            for condition in conditions:
                finished &= self._search(condition, size, budget, deadline)
            cleared = size if finished else cleared
            if size == most or run["best"] < math.inf:
                break
            size = min(most, size + size // 2)
        best, steps = float(run["best"]), space.steps
        bound = min(best, run["doubt"], math.inf if finished else cleared + 1)
        removed = NOTHING
        if best < math.inf:
            removed = frozenset(np.flatnonzero(space.best[:count] == 0).tolist())
        judge(space.state, self._ones)
        return Finding(removed, best < math.inf, float(bound), steps), space.outputs[:-1].copy()

    def _search(self, condition: Condition, size: int, budget: Budget, deadline: float) -> bool:
        space, run, work = self._space, self._space.run, budget.max_steps * WORK_PER_STEP
        space.aim(condition)
        run["most"] = size
        begin(space.state, 0 * self._ones, self._ones, size + 0.5)
        return space.advance(work, deadline) == FINISHED


@kernel
def _use_units(state: State, features: np.ndarray) -> None:
    state.features = features


@dataclass(frozen=True)
class _LinearSolver:
    form: SparseLinear

    def solve(
        self, row: Entries, conditions: Sequence[Condition], most: int, budget: Budget
    ) -> tuple[Finding, np.ndarray]:
        form = self.form
        parts = (form.weights[row.columns] * row.values[:, None]).T
        sums, masses = parts.sum(1), np.abs(row.values) ** form.power
        free, fixed = np.flatnonzero(row.removable), ~row.removable
        noise = (
            16
            * max(form.link.eps, row.eps)
            * (1 + np.abs(parts).sum() + np.abs(form.intercept).max())
        )
        problems = []
        for condition in conditions:
            contrasts = condition.contrasts.copy()
            plus, minus = contrasts["plus"], contrasts["minus"]
            terms = Contributions(
                (parts[plus] - parts[minus]).take(free, 1),
                (parts[plus] - parts[minus]) @ fixed,
                form.intercept[plus] - form.intercept[minus] - contrasts["level"],
                masses[free],
                float(masses @ fixed),
                form.power,
            )
            problems.append((terms, contrasts, condition.mode, condition.noise + noise))
        return _smallest(problems, free, most, budget), (sums + form.intercept)[:-1]


def _smallest(problems: list[tuple], free: np.ndarray, most: int, budget: Budget) -> Finding:
    whole = left = budget.max_steps * WORK_PER_STEP
    deadline, bound = budget.deadline(), math.inf
    for size in range(1, most + 1):
        removed = np.empty(size, np.intp)
        for problem in problems:
            outcome, left = search_size(*problem, removed, left)
            if outcome == FOUND:
                found = frozenset(free[removed].tolist())
                return Finding(found, True, min(bound, size), 1 + (whole - left) // WORK_PER_STEP)
            bound = min(bound, size) if outcome == UNDECIDED else bound
        if size < most and (left <= 0 or clock() > deadline):
            bound = min(bound, size + 1)
            break
    return Finding(NOTHING, False, bound, 1 + (whole - left) // WORK_PER_STEP)


def entries_of(units: Units, rows: np.ndarray, weighted: Any) -> list[Entries]:
    """The units of these rows, with their values in `weighted`, which has just these rows."""
    owners, places = expanded(units.starts, rows)
    has_column = units.features[places] < weighted.shape[1]  # A row's other words come last.
    owners, places = owners[has_column], places[has_column]
    starts = np.searchsorted(owners, np.arange(len(rows) + 1))
    columns, removable = units.features[places].astype(np.intp), units.removable[places]
    weighted = weighted if sparse.issparse(weighted) else as_numbers(weighted)
    values = np.asarray(weighted[owners, columns]).ravel() if len(owners) else np.zeros(0)
    eps = float(np.finfo(np.float32 if weighted.dtype == np.float32 else float).eps)
    parts = (by_row(each, starts) for each in (columns, values.astype(float), removable))
    free = np.bincount(owners[removable], minlength=len(rows)).tolist()
    return list(map(partial(Entries, eps=eps), *parts, free))
