"""Why a row has no recourse: the rules that block it, and how near to its goal it can come."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import driver
from ..errors import UnreadableError
from ..inputs.flat import FORCED, FlatProblem
from ..problem.outcome import Outcome, as_numpy
from ..projectors import Bounds, DecreaseOnly, Frozen, IncreaseOnly, Plausible, Projector
from ..projectors.base import allowed_set, as_projectors
from ..projectors.words import each_feature, rule_in_words
from ..result.explanation import Explanation
from ..result.text import stated_confidence

# These searches only have to find some answer, and not prove it smallest.
PROBE_SHARE, LEAST_PROBE_STEPS = 0.02, 40
MOST_SETS_TRIED = 64
HALVINGS = 8
# A limit on a loan can be eased. Being older cannot, and losing a degree is no advice at all.
FIRMNESS: dict[type, int] = {Frozen: 1, IncreaseOnly: 2, DecreaseOnly: 2}
GROUNDS, BRIEF_GROUNDS = " This rests on", " The rules learned from data= were kept too."
LONGEST_GROUNDS = 160  # Characters.

# The same call under other constraints.
CallWith = Callable[[list[Any]], driver.Call]


def with_blockers(found: Explanation, constraints: Any, call_with: CallWith) -> Explanation:
    """`found`, with the rules that block its infeasible rows, and those that force a change."""
    blocked_by = np.fromiter([()] * len(found), object, len(found))
    best, reasons = np.full(len(found), math.nan), found.reason.copy()
    rows, forced = np.flatnonzero(found.status == "infeasible"), np.flatnonzero(reasons == FORCED)
    if len(rows) or len(forced):
        rules = [part for rule in as_projectors(constraints) for part in _by_column(rule)]
        call = call_with(as_projectors(constraints))
    if len(forced):
        reasons[forced] += _forcing_in_words(call, rules, forced)
    if len(rows):
        blockers = _Lifting(rules, call_with).smallest(rows)
        best[rows], is_known = _best_confidence(call, found, rows)
        for row, known in zip(rows.tolist(), is_known.tolist(), strict=True):
            blocked_by[row] = tuple(rule_in_words(rules[at]) for at in blockers.get(row, ()))
            sentences = _lifting_in_words(blocked_by[row]) + _best_in_words(
                found, row, best[row], known
            )
            # What was learned from the data comes last. A long list would bury a named rule.
            verdict, mark, grounds = reasons[row].partition(GROUNDS)
            buries = blocked_by[row] and len(grounds) > LONGEST_GROUNDS
            grounds = BRIEF_GROUNDS if buries else mark + grounds
            reasons[row] = verdict + sentences + grounds
    return replace(found, blocked_by=blocked_by, best_confidence=best, reason=reasons)


def _by_column(rule: Any) -> Iterator[Any]:
    """A rule on several named columns as one rule for each, since one of them may be to blame."""
    if type(rule) in (Frozen, IncreaseOnly, DecreaseOnly) and rule.features:
        yield from map(type(rule), each_feature(rule))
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
        liftable = [at for at, rule in enumerate(self._rules) if _is_liftable(rule)]
        liftable.sort(key=lambda at: self._rank((at,)))
        if liftable:
            rows = rows[~self._lift(tuple(liftable), rows)]
        sets = (each for size in range(1, len(liftable)) for each in combinations(liftable, size))
        for _, lifted in zip(range(MOST_SETS_TRIED), sets, strict=False):
            known = (self._enough.get(row, liftable) for row in rows.tolist())
            rows = rows[[self._rank(each) > self._rank(lifted) for each in known]]
            if len(rows) == 0:
                break
            self._lift(lifted, rows)
        return {row: tuple(sorted(enough)) for row, enough in self._enough.items()}

    def _rank(self, lifted: Sequence[int]) -> tuple[int, int]:
        """Fewer rules come first, and then those that are likelier to be eased."""
        return len(lifted), sum(FIRMNESS.get(type(self._rules[at]), 0) for at in lifted)

    def _lift(self, lifted: tuple[int, ...], rows: np.ndarray) -> np.ndarray:
        """Note the lifted rules that each answer breaks, and flag the rows proved to have none."""
        kept = [rule for at, rule in enumerate(self._rules) if at not in lifted]
        try:
            call, outcome = _probe(self._call_with(kept), rows)
        except UnreadableError:  # The model could be read only because some column was frozen.
            return np.zeros(len(rows), bool)
        suspects = [self._rules[at] for at in lifted]
        broken = _broken(call, self._rules, suspects, rows, outcome.attempt.points)
        # No detector was asked, so only a search with `Plausible` in force can clear it.
        broken |= [isinstance(rule, Plausible) for rule in suspects]
        for place in np.flatnonzero(as_numpy(outcome.success)):
            self._enough[int(rows[place])] = tuple(compress(lifted, broken[place])) or lifted
        return as_numpy(outcome.infeasible)


def _is_liftable(rule: Projector) -> bool:
    return getattr(rule, "is_liftable", True)


def _broken(
    call: driver.Call,
    rules: list[Projector],
    suspects: list[Projector],
    rows: np.ndarray,
    points: Tensor | None = None,
) -> np.ndarray:
    """(rows, suspects) whether each point, or else each input, breaks each of these rules."""
    assert isinstance(call.problem, FlatProblem)
    some = call.problem.allowed.take(chosen := torch.from_numpy(rows))
    layout = replace(some.layout, only=chosen)
    context = layout, some.origin, some.given_groups, some.baselines, some.missing
    facts = [rule for rule in rules if not _is_liftable(rule)]
    alone = (allowed_set([*facts, rule], *context) for rule in suspects)
    obeyed = [as_numpy(each.contains(some.origin if points is None else points)) for each in alone]
    return ~np.array(obeyed, bool).reshape(len(suspects), len(rows)).T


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
    # Without a threshold, `far` is a guess until some level is proved out of reach.
    is_capped = np.full(len(rows), call.request.threshold is not None)
    threshold = torch.zeros(len(call.problem.rows), dtype=torch.float64)
    request = replace(call.request, threshold=threshold, rising=rising)
    for _ in range(HALVINGS):
        threshold[rows] = torch.from_numpy(halfway := (near + far) / 2)
        outcome = _probe(replace(call, request=request), rows)[1]
        success = as_numpy(outcome.success)
        reached = as_numpy(outcome.goal.aimed_at(outcome.final).confidence(outcome.final))
        near, far = np.where(success, reached, near), np.where(success, far, halfway)
        is_reached |= success
        is_known &= success | as_numpy(outcome.infeasible)
        is_capped |= ~success
    return np.where(is_reached, near, math.nan), is_known & is_capped


def _forcing_in_words(call: driver.Call, rules: list[Projector], rows: np.ndarray) -> np.ndarray:
    suspects = list(filter(_is_liftable, rules))
    clauses = list(map(rule_in_words, suspects))
    broken = ("; ".join(compress(clauses, own)) for own in _broken(call, rules, suspects, rows))
    return np.array([f" It breaks: {each}." if each else "" for each in broken], object)


def _lifting_in_words(rules: tuple[str, ...]) -> str:
    if not rules:
        return ""
    noun = "this rule" if len(rules) == 1 else "these rules"
    return f" Lifting {noun} would open a way: {'; '.join(rules)}."


def _best_in_words(found: Explanation, row: int, best: float, is_known: bool) -> str:
    if math.isnan(best):
        return ""
    noun = "prediction" if found.task == "regression" else "confidence"
    value = stated_confidence(found, best, row)
    if is_known:
        return f" The best {noun} within reach is about {value}."
    return f" The best {noun} found within reach is {value}."
