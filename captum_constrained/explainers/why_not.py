"""Why a row has no recourse: the rules that block it, and how near to its goal it can come."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import driver
from ..errors import UnreadableError
from ..inputs.flat import FlatProblem
from ..problem.outcome import Outcome, as_numpy
from ..projectors import Bounds, DecreaseOnly, Frozen, IncreaseOnly, Plausible, Projector
from ..projectors.base import allowed_set, as_projectors
from ..projectors.words import rule_in_words
from ..result.explanation import Explanation
from ..result.text import stated_confidence

# These searches only have to find some answer, and not prove it smallest.
PROBE_SHARE, LEAST_PROBE_STEPS = 0.02, 40
MOST_SETS_TRIED = 64
HALVINGS = 8

# The same call under other constraints.
CallWith = Callable[[list[Any]], driver.Call]


def with_blockers(found: Explanation, constraints: Any, call_with: CallWith) -> Explanation:
    """`found`, with what further searches show about its infeasible rows."""
    blocked_by = np.fromiter([()] * len(found), object, len(found))
    best, reasons = np.full(len(found), math.nan), found.reason.copy()
    if len(rows := np.flatnonzero(found.status == "infeasible")):
        rules = [part for rule in as_projectors(constraints) for part in _by_column(rule)]
        blockers = _Lifting(rules, call_with).smallest(rows)
        best[rows], is_known = _best_confidence(call_with(as_projectors(constraints)), found, rows)
        for row, known in zip(rows.tolist(), is_known.tolist(), strict=True):
            blocked_by[row] = tuple(rule_in_words(rules[at]) for at in blockers.get(row, ()))
            sentences = _lifting_in_words(blocked_by[row]) + _best_in_words(
                found, row, best[row], known
            )
            # What was learned from the data comes last, as it can be a long list.
            verdict, mark, grounds = reasons[row].partition(" This rests on")
            reasons[row] = verdict + sentences + mark + grounds
    return replace(found, blocked_by=blocked_by, best_confidence=best, reason=reasons)


def _by_column(rule: Any) -> Iterator[Any]:
    """A rule on several named columns as one rule for each, since one of them may be to blame."""
    if type(rule) in (Frozen, IncreaseOnly, DecreaseOnly) and rule.features:
        for entry in rule.features:
            is_names = isinstance(entry, list | tuple) and all(type(x) in (str, int) for x in entry)
            yield from map(type(rule), entry if is_names else [entry])
    elif type(rule) is Bounds and isinstance(rule.lower, dict):
        yield from (Bounds({key: ends}, force=rule.force) for key, ends in rule.lower.items())
    else:
        yield rule


def _probe(call: driver.Call, rows: np.ndarray) -> tuple[driver.Call, Outcome]:
    budget = call.budget.share(PROBE_SHARE)
    steps = max(budget.max_steps, min(call.budget.max_steps, LEAST_PROBE_STEPS))
    call = replace(call, budget=replace(budget, max_steps=steps), widen=None)
    call, (outcome,) = driver.solve_or_fall_back(call, torch.from_numpy(rows))
    return call, outcome


class _Lifting:
    """Searches again with some rules left out. A set of rules is a tuple of their positions."""

    def __init__(self, rules: list[Projector], call_with: CallWith) -> None:
        self._rules, self._call_with = rules, call_with
        self._enough: dict[int, tuple[int, ...]] = {}

    def smallest(self, rows: np.ndarray) -> dict[int, tuple[int, ...]]:
        """For each row that some lifting helps, the smallest set found that does."""
        liftable = [at for at, rule in enumerate(self._rules) if getattr(rule, "is_liftable", True)]
        if liftable and self._lift(tuple(liftable), rows):
            rows = np.array(list(self._enough), int)
        sets = (each for size in range(1, len(liftable)) for each in combinations(liftable, size))
        for _, lifted in zip(range(MOST_SETS_TRIED), sets, strict=False):
            rows = rows[
                [len(self._enough.get(row, liftable)) > len(lifted) for row in rows.tolist()]
            ]
            if len(rows) == 0:
                break
            self._lift(lifted, rows)
        return self._enough

    def _lift(self, lifted: tuple[int, ...], rows: np.ndarray) -> bool:
        """Note the lifted rules that each answer breaks. False if no search could be made."""
        kept = [rule for at, rule in enumerate(self._rules) if at not in lifted]
        try:
            call, outcome = _probe(self._call_with(kept), rows)
        except UnreadableError:  # The model could be read only because some column was frozen.
            return False
        assert isinstance(call.problem, FlatProblem)
        broken = self._broken(call.problem, rows, outcome.attempt.points, lifted)
        for place in np.flatnonzero(as_numpy(outcome.success)):
            self._enough[int(rows[place])] = tuple(compress(lifted, broken[place])) or lifted
        return True

    def _broken(
        self, problem: FlatProblem, rows: np.ndarray, points: Tensor, lifted: tuple[int, ...]
    ) -> np.ndarray:
        """(rows, lifted) whether each point breaks each lifted rule."""
        some = problem.allowed.take(chosen := torch.from_numpy(rows))
        layout = replace(some.layout, only=chosen)
        context = layout, some.origin, some.given_groups, some.baselines, some.missing
        facts = [rule for rule in self._rules if not getattr(rule, "is_liftable", True)]
        alone = (allowed_set([*facts, self._rules[at]], *context) for at in lifted)
        obeyed = as_numpy(torch.stack([allowed.contains(points) for allowed in alone], 1))
        # No detector was asked, so only a search with `Plausible` in force can clear it.
        return ~obeyed | [isinstance(self._rules[at], Plausible) for at in lifted]


def _best_confidence(
    call: driver.Call, found: Explanation, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By bisection, the best confidence reached; and whether much better was ruled out."""
    best, is_known = np.full(len(rows), math.nan), np.zeros(len(rows), bool)
    # A range can be missed on either side, and several models have no one confidence.
    if call.request.ceiling is not None or (call.panel and call.panel.shares_goal):
        return best, is_known
    confidences = found.confidence_before[rows]
    is_probability = call.request.attributes_both_ways
    for rising in set(found.rising[rows].tolist()):
        own = (found.rising[rows] == rising) & ~as_numpy(call.problem.empty)[rows]
        if own.any():
            # A decision needs no set confidence, so look as far as a probability or a margin goes.
            far = np.nan_to_num(found.threshold[rows[own]], nan=float(rising and is_probability))
            near = confidences[own]
            best[own], is_known[own] = _bisect(call, rising, rows[own], near, far)
    return best, is_known


def _bisect(
    call: driver.Call, rising: bool, rows: np.ndarray, near: np.ndarray, far: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`near` is each row's confidence as it is, and `far` one that it cannot reach."""
    is_reached, is_known = ~as_numpy(call.problem.forced)[rows], np.ones(len(rows), bool)
    threshold = torch.zeros(len(call.problem.rows), dtype=torch.float64)
    request = replace(call.request, threshold=threshold, rising=rising)
    for _ in range(HALVINGS):
        threshold[rows] = torch.from_numpy(halfway := (near + far) / 2)
        outcome = _probe(replace(call, request=request), rows)[1]
        success = as_numpy(outcome.success)
        reached = as_numpy(outcome.goal.aimed_at(outcome.final).of_target(outcome.final.confidence))
        near, far = np.where(success, reached, near), np.where(success, far, halfway)
        is_reached |= success
        is_known &= success | as_numpy(outcome.infeasible)
    return np.where(is_reached, near, math.nan), is_known


def _lifting_in_words(rules: tuple[str, ...]) -> str:
    if not rules:
        return ""
    noun = "this rule" if len(rules) == 1 else "these rules"
    return f" Lifting {noun} would open a way: {'; '.join(rules)}."


def _best_in_words(found: Explanation, row: int, best: float, is_known: bool) -> str:
    if math.isnan(best):
        return ""
    noun = "prediction" if found.task == "regression" else "confidence"
    value = stated_confidence(best, found.threshold[row], found.rising[row])
    if is_known:
        return f" The best {noun} within reach is about {value}."
    return f" The best {noun} found within reach is {value}."
