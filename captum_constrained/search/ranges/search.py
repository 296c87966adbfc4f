"""Ranges for a batch of answers: proved where the models can be read, and else tried at samples."""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...models.jury import TableJury
from ...problem.allowed import AllowedSet
from ...problem.batch import where_true
from ...problem.budget import clock
from ...problem.outcome import Ranges
from ...problem.settling import within
from ..program.coarse import inside_bounds
from ..program.lowering import RowReader
from ..protocol import Assignment
from ..votes import Voter, all_accept, voters_of
from .growth import Box
from .proofs import Proof, follow, obeys, proof_for

ROWS_AT_ONCE = 64
# Points tried in each part that is added, in the whole box, and by the final check.
STEP_SAMPLES, LAST_SAMPLES, FINAL_SAMPLES = 16, 512, 8
HALVINGS = 4
MOST_SPLITS = 6
TRIED_REACH = 10  # Samples go this many times its change along a column that has no bound.

# One row's search yields points, and is sent whether all of them work.
RowSearch = Generator[Tensor, bool, None]


def widen(
    assignment: Assignment[FlatProblem, Any], points: Tensor
) -> tuple[Ranges, Tensor, Tensor]:
    """Ranges around the answers of the assignment's rows; and points to check, with their rows."""
    problem, jury = assignment.problem, assignment.jury
    assert jury is None or isinstance(jury, TableJury)
    voters = voters_of(assignment.scorer, jury, assignment.goals, len(problem.rows))
    ranges = Ranges(points.clone(), points.clone(), torch.zeros(len(points), dtype=torch.bool))
    samples, owners = [points[:0]], [assignment.rows[:0]]

    def work(tried: Tensor, rows: Tensor) -> np.ndarray:
        works = all_accept(voters, tried, rows.numpy())
        if jury is not None:
            works &= jury.refits_accept(tried, rows, assignment.goals.take(rows)).numpy()
        return works

    for piece in assignment.rows.split(ROWS_AT_ONCE):
        has_refits = bool(jury and jury.checking)
        each = {row: _Row(problem, row, points[row], voters, has_refits) for row in piece.tolist()}
        searches = {row: own.search() for row, own in each.items()}
        _advance(searches, work)
        for row, own in each.items():
            ranges.low[row], ranges.high[row] = own.ends()
            ranges.proved[row] = own.is_proved
            samples.append(own.samples(FINAL_SAMPLES))
            owners.append(torch.full((FINAL_SAMPLES,), row))
    return ranges, torch.cat(samples), torch.cat(owners)


def _advance(searches: dict[int, RowSearch], work: Any) -> None:
    """Run the rows' searches together, so that the models see few, large batches."""
    verdicts: dict[int, Any] = dict.fromkeys(searches)
    while verdicts:
        asked = {}
        for row, verdict in verdicts.items():
            try:
                asked[row] = searches[row].send(verdict)
            except StopIteration:
                continue
        if not asked:
            return
        rows = torch.tensor(list(asked)).repeat_interleave(
            torch.tensor([*map(len, asked.values())])
        )
        failed = set(rows[~work(torch.cat(list(asked.values())), rows)].tolist())
        verdicts = {row: row not in failed for row in asked}


class _Row:
    """The box of one answer.

    Attributes:
        is_proved: Whether every model and rule has a proof, so that no samples are needed.
    """

    def __init__(
        self, problem: FlatProblem, row: int, point: Tensor, voters: list[Voter], has_refits: bool
    ) -> None:
        rows = torch.tensor([row])
        self._allowed, self._point = problem.allowed.take(rows), point
        plain = _around(self._allowed, point[None])
        self._reader = reader = RowReader(plain, problem.distance.take(rows))
        posed, start = next(reader.problems()), reader.from_inputs(0, point.numpy())
        self._proofs: list[Proof] = []
        for voter in voters if not problem.doubt else ():
            if voter.conditions and voter.conditions[row]:
                scorer: Any = voter.scorer
                form = scorer.for_row(row).form.with_blocks(reader.blocks)
                self._proofs.append(proof_for(form, voter.conditions[row], start, problem.inputs))
        self.is_proved = len(self._proofs) == len(voters) and not (has_refits or posed.repair)
        is_free = (point != plain.origin[0]) & ~plain.layout.is_unordered & ~plain.derived[0]
        is_free &= torch.from_numpy(~reader.is_category) & (plain.replacement is None)
        is_free[[column for block in reader.blocks for column in block.columns]] = False
        reach = math.inf if self.is_proved else TRIED_REACH
        self._box = Box(posed, start, where_true(is_free).tolist(), reach)

    def search(self) -> RowSearch:
        box, growth, verdict = self._box, self._box.grow(), None
        while True:
            try:
                low, high = growth.send(verdict)  # type: ignore[arg-type]
            except StopIteration:
                break
            verdict = self._holds(low, high, MOST_SPLITS)
            if verdict and not self.is_proved:
                verdict = yield from self._tried(self._samples(STEP_SAMPLES, low, high))
        if self.is_proved:
            return
        for _ in range(HALVINGS):
            if (yield from self._tried(self.samples(LAST_SAMPLES))):
                return
            box.halve()
        box.low[:] = box.high[:] = box.point

    def _holds(self, low: np.ndarray, high: np.ndarray, splits: int) -> bool:
        """Whether the rules and every proof hold for all of a part.

        A proof takes a derived column to vary by itself, and so sees rows that cannot occur.
        Smaller parts have fewer of those.
        """
        clock()
        row = self._box.row
        is_legal = follow(row, low, high) and obeys(row, low, high)
        if is_legal and all(proof(low, high) for proof in self._proofs):
            return True
        derived = row.derived.records["column"]
        wide = [column for column in self._box.columns if low[column] < high[column]]
        if not (splits and wide and (low[derived] < high[derived]).any()):
            return False
        halves = self._box.halves(low, high, wide[splits % len(wide)])
        return all(self._holds(*half, splits - 1) for half in halves)

    def ends(self) -> tuple[Tensor, Tensor]:
        box, ends = self._box, (self._point.clone(), self._point.clone())
        for end, values in zip(ends, (box.low, box.high), strict=True):
            own = torch.from_numpy(values[box.columns])
            is_far = (own.abs() > 2**62) & (own != self._point[box.columns])
            end[box.columns] = torch.where(is_far, own * math.inf, own)
        return ends

    def samples(self, count: int) -> Tensor:
        """Points of the box, or of its nearer part if it has no end."""
        box = self._box
        reach = TRIED_REACH * np.abs(box.point - np.nan_to_num(box.row.features["origin"]))
        low = np.where(box.low < -(2**62), np.floor(box.point - reach), box.low)
        high = np.where(box.high > 2**62, np.ceil(box.point + reach), box.high)
        return self._samples(count, low, high)

    def _samples(self, count: int, low: np.ndarray, high: np.ndarray) -> Tensor:
        """Corners, and points on faces and inside. A larger count adds to a smaller one's."""
        shares = np.random.default_rng(0).uniform(-0.25, 1.25, (count, len(self._box.columns)))
        shares[::4], shares[:2] = shares[::4].round(), [[0], [1]]
        points = self._box.samples(shares.clip(0, 1), low, high)
        return self._allowed.followed(torch.from_numpy(self._reader.to_inputs(0, points)))

    def _tried(self, points: Tensor) -> Generator[Tensor, bool, bool]:
        points = points.unique(dim=0)
        allowed = self._allowed.take(torch.zeros(len(points), dtype=torch.long))
        return bool(allowed.contains(points).all()) and (yield points)


def _around(allowed: AllowedSet, point: Tensor) -> AllowedSet:
    """One row's allowed set, with every choice between cases settled as in `point`."""
    plain = replace(inside_bounds(allowed), either=[], fillable=None)
    if allowed.missing is not None:
        plain.missing = allowed.still_missing(point)
        plain.filled = allowed.missing & ~plain.missing
    # The cases in which a rule does not apply come last, and leave more room.
    for cases in allowed.either:
        plain = within(plain, next(case for case in reversed(cases) if case.contains(point)))
    if plain.missing is not None:
        plain.keep_missing(plain.missing)
    return plain
