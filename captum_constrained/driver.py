"""The path of every call: score the inputs, skip rows that are met, search, verify, assemble."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .errors import NotMetWarning, UnreadableError
from .models.protocol import Jury, Model, Panel, Scorer
from .problem.attempt import Attempt
from .problem.batch import where_true
from .problem.budget import Budget
from .problem.containers import join_rows
from .problem.goal import Goal, Request, Scores
from .problem.outcome import Outcome, as_numpy
from .problem.protocol import Problem
from .result.explanation import Explanation
from .search.protocol import Assignment, Ranking, Search, Widen
from .verification import verify, verify_ranges


@dataclass(frozen=True)
class Call:
    """A call of `explain` or `attribute`, with its arguments checked.

    Attributes:
        signed: Whether attributions keep the sign of the direction that raises confidence.
        method, why_not_exact: For the result of a table's explainer, as in `Explanation`.
        fallback: The call to make, given the reason, if the model cannot be read after all.
        note: Sentences that lead the result's terms.
        fields: Further fields of the result, which only the explainer knows.
        panel: The other models that have to accept a change, if there are any.
        widen: Finds the answers' ranges, if they are wanted.
    """

    problem: Problem
    model: Model
    request: Request
    search: Search
    budget: Budget
    signed: bool
    method: str | None = None
    why_not_exact: str = ""
    fallback: Callable[[str], Call] | None = None
    note: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    panel: Panel | None = None
    widen: Widen | None = None


def explain(call: Call) -> Explanation:
    call, (outcome,) = solve_or_fall_back(call)
    problem, model = call.problem, call.model.describe()
    others = call.panel.in_words() if call.panel else ""
    terms = " ".join(filter(None, [call.note, model.cutoff, others, problem.in_words()]))
    count, sizes = len(problem.rows), problem.sizes(outcome.attempt.points)
    return Explanation(
        **problem.fields(outcome, call.signed),
        **call.fields,
        **outcome.fields(sizes, model.classes),
        forced=as_numpy(problem.forced),
        reason=problem.reasons(outcome),
        terms=np.full(count, terms, object),
        method=np.full(count, call.method, object) if call.method else None,
        why_not_exact=np.full(count, call.why_not_exact, object) if call.method else None,
        class_names=model.class_names,
        decision_threshold=model.decision_threshold,
    )


def attribute(call: Call) -> Any:
    """The attribution alone. The caller sees no status, so rows that fall short cause a warning."""
    if call.widen:
        raise ValueError("attribute returns no ranges. Leave ranges out, or call explain.")
    call, outcomes = solve_or_fall_back(call, attributing=True)
    success = as_numpy(torch.stack([outcome.success for outcome in outcomes]))
    if len(short := np.flatnonzero(~success.all(0))):
        reason = call.problem.reasons(outcomes[success[:, short[0]].argmin()])[short[0]]
        warnings.warn(
            f"The goal was not met for {len(short)} of {success.shape[1]} rows, whose attribution "
            f"is that of the best attempt. Row {short[0]}: {reason} explain() gives each row's "
            "status.",
            NotMetWarning,
            stacklevel=4,
        )
    return call.problem.attribution(outcomes, call.signed)


def rank(call: Call, ranking: Ranking) -> Tensor:
    """(N, D) scores from `ranking`, which takes the place of the search."""
    pieces = ranking.pieces(call.problem)
    sizes = [len(piece) for piece in pieces]
    return torch.cat(call.budget.map(partial(_rank_rows, call, ranking), pieces, sizes))


def _rank_rows(call: Call, ranking: Ranking, rows: Tensor) -> Tensor:
    call = _for_rows(call, rows)
    with call.model.opened(call.problem, call.request) as scorer:
        (goal,) = call.request.goals(scorer.before, scorer.target)
        return ranking.run(call.problem, scorer, goal, call.budget, call.signed)


def _for_rows(call: Call, rows: Tensor) -> Call:
    if len(rows) == len(call.problem.rows):
        return call
    return replace(call, problem=call.problem.take(rows), request=call.request.take(rows))


def solve_or_fall_back(
    call: Call, rows: Tensor | None = None, attributing: bool = False
) -> tuple[Call, list[Outcome]]:
    """The call that was answered, and its outcomes for these `rows`, or for all."""
    request = replace(call.request, attributing=attributing)
    try:
        return call, solve(replace(call, request=request, fallback=None), rows)
    except UnreadableError as error:
        if call.fallback is None:
            raise
        (reason,) = error.args
    return solve_or_fall_back(call.fallback(reason), rows, attributing)


def solve(call: Call, rows: Tensor | None = None) -> list[Outcome]:
    """An outcome for each direction."""
    if call.request.directions > 1:
        call = replace(call, budget=call.budget.for_one_of(call.request.directions))
    pieces = call.search.pieces(call.problem, call.request, call.budget)
    if rows is not None:
        pieces = [some for piece in pieces if len(some := piece[torch.isin(piece, rows)])]
    if not pieces:
        return _solve_rows(call, call.problem.rows if rows is None else rows)
    parts = call.budget.map(partial(_solve_rows, call), pieces, [len(piece) for piece in pieces])
    return [join_rows(list(outcomes)) for outcomes in zip(*parts, strict=True)]


def _solve_rows(call: Call, rows: Tensor) -> list[Outcome]:
    call = _for_rows(call, rows)
    problem, request = call.problem, call.request
    with (
        call.model.opened(problem, request) as scorer,
        call.panel.opened(problem, request, scorer.before) if call.panel else nullcontext() as jury,
    ):
        outcomes = _solve_opened(call, scorer, jury)
        if call.widen is None:
            return outcomes
        (outcome,) = outcomes
        changed = where_true(outcome.success & ~outcome.unchanged)
        assignment = Assignment(problem, scorer, outcome.goal, changed, call.budget, False, jury)
        widened = call.widen(assignment, outcome.attempt.points)
        return [verify_ranges(problem, scorer, jury, outcome, widened)]


def _solve_opened(call: Call, scorer: Scorer, jury: Jury | None) -> list[Outcome]:
    rows = call.problem.rows
    row_of = torch.cat([torch.arange(len(rows), device=rows.device)] * call.request.directions)
    attempt, estimate = call.problem.unchanged(row_of), scorer.before
    goals = call.request.goals(estimate, scorer.target)
    due = _due(call, jury, goals, estimate)
    outcomes = _search_and_verify(call, scorer, jury, goals, due, attempt)
    if scorer.before is estimate or (not jury and _asks_the_same(goals, estimate, scorer.before)):
        return outcomes
    # On a knife's edge, the model's own verdict on an input can differ from the estimate.
    true_goals = call.request.goals(scorer.before, scorer.target)
    truly_due = _due(call, jury, true_goals, scorer.before)
    guess, truth = join_rows(goals), join_rows(true_goals)
    differs = (guess.target != truth.target) | (guess.rising != truth.rising)
    if not (differs := differs | (due != truly_due)).any():
        return [replace(each, goal=goal) for each, goal in zip(outcomes, true_goals, strict=True)]
    attempt.put(where_true(differs), call.problem.unchanged(row_of[differs]))
    return _search_and_verify(call, scorer, jury, true_goals, differs & truly_due, attempt)


def _asks_the_same(goals: list[Goal], estimate: Scores, true: Scores) -> bool:
    """Whether the true scores surely give the goals, and the lanes, that the estimate gave."""
    is_decision = all(goal.threshold is goal.among is goal.versus is None for goal in goals)
    is_alike = is_decision or estimate.confidence.equal(true.confidence)
    return is_alike and estimate.decided.equal(true.decided)


def _due(call: Call, jury: Jury | None, goals: list[Goal], before: Scores) -> Tensor:
    """Which lanes need a search."""
    problem = call.problem
    unmet = torch.stack([~goal.met(before) for goal in goals]) | call.request.keeps
    for goal, own in zip(goals, unmet, strict=True):
        if jury and len(met := where_true(~own)):
            own[met] = jury.objects(goal.take(met), met)
    return (~problem.empty & (problem.forced | (unmet & ~problem.single))).flatten()


def _search_and_verify(
    call: Call, scorer: Scorer, jury: Jury | None, goals: list[Goal], due: Tensor, attempt: Attempt
) -> list[Outcome]:
    """Search the lanes that are due, write their results into `attempt`, and check all of it."""
    problem, attributing, count = call.problem, call.request.attributing, len(call.problem.rows)
    if len(lanes := where_true(due)):
        every = join_rows(goals)
        assignment = Assignment(problem, scorer, every, lanes, call.budget, attributing, jury)
        attempt.put(lanes, call.search.run(assignment))
    parts = (slice(n * count, (n + 1) * count) for n in range(len(goals)))
    by_direction = map(attempt.take, parts) if len(goals) > 1 else [attempt]
    return [
        verify(problem, scorer, goal, each, not attributing, jury)
        for goal, each in zip(goals, by_direction, strict=True)
    ]
