"""One share of the rows, from the searches to the model's last word."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy import sparse

from ..core.budget import Budget
from ..core.goal import Goal, Scores
from .oracle import Oracle, runs
from .rows import SparseRows
from .scoring import Scorer, are_probabilities
from .texts import Texts
from .trials import Finding, Search, Trials, run_together
from .units import NOTHING, Removed, Units
from .whitebox import WhiteBox

if TYPE_CHECKING:
    from .exact import LinearReading, TreeReading

EXACT_STEPS = 30_000
LEAST_SCORES, SCORES_PER_UNIT = 5_000, 20
# A text costs by its length to score. An entry of its vector costs a tenth of a character.
MOST_CHARACTERS, MOST_ENTRIES, LEAST_LONG_SCORES = 20_000_000, 200_000_000, 60
PIECE_UNITS, EXACT_PIECE_UNITS = 20_000, 100_000
PIECES_PER_WORKER = 8
LEAST_ROWS = 64

# Makes the black-box search of a row, given the goal and a set to start from.
MakeSearch = Callable[[int, Goal, Trials, Removed], Search]


@dataclass(frozen=True)
class Call:
    """A call of `explain`, with its arguments checked.

    Attributes:
        reading: The model for the exact search, if that is to be used.
        max_steps: As given; the searches have their own defaults.
        spares_long_texts: Whether the default number of scores shrinks with a text's length.
    """

    units: Units
    scorer: Scorer
    box: WhiteBox
    reading: TreeReading | LinearReading | None
    make_search: MakeSearch
    before: Scores
    goal: Goal
    max_size: int | None
    compact: bool
    budget: Budget
    max_steps: int | None
    spares_long_texts: bool
    batch_size: int

    def pieces(self, is_costly: bool) -> list[np.ndarray]:
        """Rows that are searched together: as many as memory allows, or fewer, to share or show."""
        budget, rows = self.budget, np.arange(len(self.units))
        most = len(rows)
        if budget.workers > 1 or budget.show_progress:
            most = math.ceil(len(rows) / (PIECES_PER_WORKER * budget.workers))
        elif budget.show_progress is None and self.reading is None:
            most = 4 if is_costly else max(LEAST_ROWS, len(rows) // 50)
        total = PIECE_UNITS if self.reading is None else EXACT_PIECE_UNITS
        total //= 1 + self.before.confidence.shape[1] // 50
        return [rows[part] for part in runs(np.diff(self.units.starts), total, most)]

    def explain(self, rows: np.ndarray) -> tuple[list[Finding], Scores]:
        """A finding for each of these rows, and the model's scores for exactly those edits."""
        chosen = torch.from_numpy(rows)
        before, goal = self.before.take(chosen), self.goal.take(chosen)
        oracle = Oracle(self.units, self.scorer, self.batch_size).knowing(rows, before)
        findings = dict.fromkeys(rows.tolist(), Finding(NOTHING, True, 0))
        wanted = rows[~goal.met(before).numpy()]
        findings.update(dict.fromkeys(wanted.tolist(), Finding()))
        is_bag = self.units.is_bag[wanted] if isinstance(self.units, Texts) else slice(None)
        if len(wanted[is_bag]):
            self._take_shortcuts(wanted[is_bag], findings)
        self._search(
            oracle, [row for row in wanted.tolist() if not findings[row].is_final], findings
        )
        after = oracle.scores(rows, [finding.removed for finding in findings.values()])
        # What a shortcut got wrong, if anything, is searched again on the model itself.
        wrong = rows[goal.met(after).numpy() != [finding.met for finding in findings.values()]]
        if len(wrong):
            findings.update(dict.fromkeys(wrong.tolist(), Finding()))
            self._search(oracle, wrong.tolist(), findings)
            after = oracle.scores(rows, [finding.removed for finding in findings.values()])
        return list(findings.values()), after

    def _take_shortcuts(self, rows: np.ndarray, findings: dict[int, Finding]) -> None:
        """Use the model's trees or weights; and for text, edit the vectors and not the strings."""
        box, units, is_text = self.box, self.units, isinstance(self.units, Texts)
        is_sound = not isinstance(units, Texts) or units.stays_bag
        has_tail = is_text and is_sound and box.tail is not None
        if self.reading is None and not has_tail:
            return
        batch = units.edit(rows, [NOTHING] * len(rows))
        if is_text:
            batch = box.vectorizer.transform(batch)
        if self.reading is not None:
            self._solve(self.reading, box.weighted(batch), rows, findings)
        if not is_sound:
            # The vectors only propose. Nothing is smaller than one word, so that needs no search.
            for row in rows.tolist():
                proposal = replace(findings[row], bound=1)
                findings[row] = replace(proposal, is_final=proposal.is_settled)
        unsettled = np.array([not findings[row].is_final for row in rows.tolist()])
        if has_tail and unsettled.any():
            vectors = SparseRows(batch[unsettled], norm=getattr(box.vectorizer, "norm", None))
            scorer = Scorer.of(box.tail, self.scorer.threshold, box.doubt)
            oracle = Oracle(vectors, scorer, self.batch_size)
            self._search(oracle, rows[unsettled].tolist(), findings, is_local=True)

    def _solve(
        self,
        reading: TreeReading | LinearReading,
        weighted: np.ndarray | sparse.csr_array,
        rows: np.ndarray,
        findings: dict[int, Finding],
    ) -> None:
        from .exact import entries_of

        units, head, chosen = self.units, reading.head, torch.from_numpy(rows)
        goal = self.goal.take(chosen)
        entries = entries_of(units, rows, weighted)
        solver = reading.solver(max(len(row.columns) for row in entries))
        budget = replace(self.budget, max_steps=self.max_steps or EXACT_STEPS)
        answers = [
            solver.solve(row, conditions, min(self.max_size or row.free, row.free), budget)
            for row, conditions in zip(entries, head.conditions(goal), strict=True)
        ]
        # A proof stands only where our reading gives the model's own scores.
        ours = head.confidence(np.array([outputs for _, outputs in answers]))
        theirs, tolerance = self.before.confidence[chosen].numpy(), max(1e-6, 300 * head.eps)
        agrees = np.isclose(ours, theirs, tolerance, tolerance).all(1)
        findings.update(
            (row, replace(finding, is_final=finding.is_settled))
            for row, (finding, _), same in zip(rows.tolist(), answers, agrees, strict=True)
            if same
        )

    def _search(
        self,
        oracle: Oracle,
        rows: Sequence[int],
        findings: dict[int, Finding],
        is_local: bool = False,
    ) -> None:
        """Search rows on a black box. If `is_local`, the oracle's inputs are just these rows."""
        if not rows:
            return
        chosen = torch.tensor(rows)
        goal, before = self.goal.take(chosen), self.before.take(chosen)
        in_odds = are_probabilities(before, goal.threshold)
        known_as = np.array(range(len(rows)) if is_local else rows)
        margins = self.scorer.margins(goal, before, in_odds).tolist()

        def judge(places: np.ndarray, removals: list[Removed]) -> tuple[np.ndarray, np.ndarray]:
            scores = oracle.scores(known_as[places], removals)
            own = goal.take(torch.from_numpy(places))
            return self.scorer.margins(own, scores, in_odds[places]), own.met(scores).numpy()

        searches = []
        sizes = oracle.units.sizes[known_as].tolist()
        for row, margin, size in zip(rows, margins, sizes, strict=True):
            moves = self.units.moves(row)
            steps = LEAST_SCORES + SCORES_PER_UNIT * len(moves)
            if self.spares_long_texts:
                affordable = (MOST_ENTRIES if is_local else MOST_CHARACTERS) // max(size, 1)
                steps = min(steps, max(affordable, LEAST_LONG_SCORES))
            trials = Trials(moves, self.max_size, margin, self.max_steps or steps)
            searches.append(
                (trials, self.make_search(row, self.goal, trials, findings[row].removed))
            )
        run_together(searches, judge, self.budget.time_limit)
        for row, (trials, _) in zip(rows, searches, strict=True):
            new, old = trials.finding(self.compact), findings[row]
            bound = max(new.bound, old.bound)
            findings[row] = replace(new, bound=bound, steps=new.steps + old.steps, is_final=True)
