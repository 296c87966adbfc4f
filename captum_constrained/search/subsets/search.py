"""The search for a small set to remove: exact where the model can be read, by scores where not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.removal.problem import RemovalAttempt, RemovalProblem
from ...inputs.removal.rows import SparseRows
from ...inputs.removal.texts import Texts
from ...inputs.removal.units import NOTHING, Removed
from ...models.classifier.adapter import Classifier, EditScorer
from ...models.classifier.oracle import Oracle, runs
from ...models.classifier.scoring import Responder, are_probabilities
from ...problem.budget import Budget
from ...problem.goal import Request
from ...problem.tolerances import NEAR_TIE
from ..protocol import Assignment
from .beam import beam
from .greedy import greedy
from .guided import guided
from .scored_sets import Finding, Proposals, ScoredSets, run_together

if TYPE_CHECKING:
    from ...models.classifier.forms import SparseLinear, SparseTrees

LEAST_SCORES, SCORES_PER_UNIT = 5_000, 20
# Scoring a text costs time by its length. An entry of its vector costs a tenth of a character.
MOST_CHARACTERS, MOST_ENTRIES, LEAST_LONG_SCORES = 20_000_000, 200_000_000, 60
PIECE_UNITS, EXACT_PIECE_UNITS = 20_000, 100_000
PIECES_PER_WORKER = 8
LEAST_ROWS = 64


@dataclass(frozen=True)
class SubsetSearch:
    """A `Search`, with the options of `RemovalAttribution.explain`.

    Attributes:
        form: The model for the exact search, if that is to be used.
        method: "beam", "greedy" or "gradient", for the rows that the exact search does not settle.
    """

    model: Classifier
    form: SparseTrees | SparseLinear | None
    method: str
    compact: bool
    seed: int

    def pieces(self, problem: RemovalProblem, request: Request, budget: Budget) -> Sequence[Tensor]:
        """As many rows as memory allows, or fewer, to share among workers or to show progress."""
        most = count = len(problem.rows)
        if budget.workers > 1 or budget.show_progress:
            most = math.ceil(count / (PIECES_PER_WORKER * budget.workers))
        elif budget.show_progress is None and self.form is None:
            most = 4 if self.model.pipeline else max(LEAST_ROWS, count // 50)
        total = PIECE_UNITS if self.form is None else EXACT_PIECE_UNITS
        total //= 1 + len(self.model.classes) // 50
        parts = runs(np.diff(problem.units.starts), total, most)
        return [torch.arange(part.start, part.stop) for part in parts]

    def run(self, assignment: Assignment[RemovalProblem, EditScorer]) -> RemovalAttempt:
        findings = _SubsetRun(self, assignment).search()
        removals = np.fromiter((finding.removed for finding in findings), object, len(findings))
        bounds = torch.tensor([finding.bound for finding in findings], dtype=torch.float64)
        steps = torch.tensor([finding.steps for finding in findings])
        too_long = torch.tensor([finding.too_long for finding in findings])
        proved = bounds >= assignment.problem.sizes(removals)
        return RemovalAttempt(removals, steps, bounds, proved, too_long)


class _SubsetRun:
    """The lanes of one assignment, each known by its position among them."""

    def __init__(
        self, search: SubsetSearch, assignment: Assignment[RemovalProblem, EditScorer]
    ) -> None:
        scorer, problem = assignment.scorer, assignment.problem
        self._search, self._oracle, self._budget = search, scorer.oracle, assignment.budget
        self._units, self._max_size = problem.units, problem.max_size
        self._rows = scorer.rows[assignment.rows.numpy()]
        self._goal, self._before = assignment.goal, scorer.before.take(assignment.rows)
        self._findings = [Finding()] * len(self._rows)

    def search(self) -> list[Finding]:
        rows, findings, lanes = self._rows, self._findings, np.arange(len(self._rows))
        is_bag = self._units.is_bag[rows] if isinstance(self._units, Texts) else slice(None)
        if len(lanes[is_bag]):
            self._take_shortcuts(lanes[is_bag])
        lanes = lanes[[not finding.is_final for finding in findings]]
        self._by_scores(self._oracle, lanes, rows[lanes])
        # What a shortcut got wrong, if anything, is searched again on the model itself.
        after = self._oracle.scores(rows, [finding.removed for finding in findings])
        wrong = np.flatnonzero(self._goal.met(after).numpy() != [each.met for each in findings])
        for lane in wrong.tolist():
            findings[lane] = Finding()
        self._by_scores(self._oracle, wrong, rows[wrong])
        return findings

    def _take_shortcuts(self, lanes: np.ndarray) -> None:
        """Use the model's trees or weights; and for text, edit the vectors and not the strings."""
        model, form, units, findings = (
            self._search.model,
            self._search.form,
            self._units,
            self._findings,
        )
        box, is_text = model.box, isinstance(units, Texts)
        is_sound = not isinstance(units, Texts) or units.stays_bag
        has_tail = is_text and is_sound and box.tail is not None
        if form is None and not has_tail:
            return
        batch = units.edit(self._rows[lanes], [NOTHING] * len(lanes))
        if is_text:
            batch = box.vectorizer.transform(batch)
        if form is not None:
            self._exactly(form, box.weighted(batch), lanes)
        if not is_sound:
            # The vectors may not match the edited text, so only a one-word answer counts as proved.
            for lane in lanes.tolist():
                proposal = replace(findings[lane], bound=1)
                findings[lane] = replace(proposal, is_final=proposal.is_settled)
        unsettled = np.array([not findings[lane].is_final for lane in lanes.tolist()])
        if has_tail and unsettled.any():
            vectors = SparseRows(batch[unsettled], norm=getattr(box.vectorizer, "norm", None))
            responder = Responder.of(box.tail, model.responder.threshold, box.doubt)
            oracle = Oracle(vectors, responder, model.batch_size)
            self._by_scores(oracle, lanes[unsettled], np.arange(len(vectors)))

    def _exactly(self, form: SparseTrees | SparseLinear, weighted: Any, lanes: np.ndarray) -> None:
        from .exact import entries_of, solver_of

        link, chosen = form.link, torch.from_numpy(lanes)
        entries = entries_of(self._units, self._rows[lanes], weighted)
        solver = solver_of(form, max(len(row.columns) for row in entries))
        answers = [
            solver.solve(row, conditions, min(self._max_size or row.free, row.free), self._budget)
            for row, conditions in zip(
                entries, link.conditions(self._goal.take(chosen)), strict=True
            )
        ]
        # A proof holds only where our reading gives the model's own scores.
        ours = link.confidence(np.array([outputs for _, outputs in answers]))
        theirs, tolerance = self._before.confidence[chosen].numpy(), max(NEAR_TIE, 300 * link.eps)
        agrees = np.isclose(ours, theirs, tolerance, tolerance).all(1)
        for lane, (finding, _), same in zip(lanes.tolist(), answers, agrees, strict=True):
            if same:
                self._findings[lane] = replace(finding, is_final=finding.is_settled)

    def _by_scores(self, oracle: Oracle, lanes: np.ndarray, oracle_rows: np.ndarray) -> None:
        """Search lanes on a black box, which knows their inputs as `oracle_rows`."""
        if len(lanes) == 0:
            return
        chosen, responder = torch.from_numpy(lanes), self._search.model.responder
        goal, before = self._goal.take(chosen), self._before.take(chosen)
        in_odds = are_probabilities(before, goal.threshold)
        margins = responder.margins(goal, before, in_odds).tolist()

        def judge(places: np.ndarray, removals: list[Removed]) -> tuple[np.ndarray, np.ndarray]:
            scores = oracle.scores(oracle_rows[places], removals)
            own = goal.take(torch.from_numpy(places))
            return responder.margins(own, scores, in_odds[places]), own.met(scores).numpy()

        affordable = MOST_CHARACTERS if oracle is self._oracle else MOST_ENTRIES
        sizes = oracle.units.sizes[oracle_rows].tolist()
        searches = [
            self._start(lane, margin, affordable // max(size, 1))
            for lane, margin, size in zip(lanes.tolist(), margins, sizes, strict=True)
        ]
        run_together(searches, judge, self._budget.time_limit)
        for lane, (scored, _) in zip(lanes.tolist(), searches, strict=True):
            new, old = scored.finding(self._search.compact), self._findings[lane]
            bound, steps = max(new.bound, old.bound), new.steps + old.steps
            self._findings[lane] = replace(new, bound=bound, steps=steps, is_final=True)

    def _start(self, lane: int, margin: float, affordable: int) -> tuple[ScoredSets, Proposals]:
        """One lane's black-box search. `affordable` limits its default budget on a long text."""
        search, units, row = self._search, self._units, int(self._rows[lane])
        moves, steps = units.moves(row), self._budget.max_steps
        if self._budget.is_default:
            steps = LEAST_SCORES + SCORES_PER_UNIT * len(moves)
            if isinstance(units, Texts) and search.method != "greedy":
                steps = min(steps, max(affordable, LEAST_LONG_SCORES))
        scored = ScoredSets(moves, self._max_size, margin, steps)
        if search.method == "greedy":
            return scored, greedy(scored, search.seed, search.compact)
        if search.method == "beam":
            return scored, beam(scored, self._findings[lane].removed, units.occurrences(row))
        assert search.model.pipeline and isinstance(units, Texts)
        goal = self._goal.take(torch.tensor([lane]))
        pipeline = search.model.pipeline
        return scored, guided(scored, pipeline.guide(units, row, goal), pipeline.is_costly)
