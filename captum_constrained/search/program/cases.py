"""Splitting "either this or that" constraints into plain problems, and keeping the best answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet, in_any
from ...problem.attempt import Attempt
from ...problem.batch import where_true
from ...problem.settling import within
from ...problem.tolerances import PROOF_GAP

MOST_FILLED = 10

# Solves a plain allowed set for the given lanes: the attempt, and (N,) distances that
# are infinite where nothing was found.
Solve = Callable[[AllowedSet, Tensor], tuple[Attempt, Tensor]]


def solve_cases(
    solve: Solve, allowed: AllowedSet, rows: Tensor, norm: int
) -> tuple[Attempt, Tensor]:
    """Solve with each missing value kept or filled, and with one case of each `Implies` holding."""
    if allowed.missing is None or allowed.fillable is None:
        return _by_implication(solve, allowed, rows)
    undecided = allowed.missing & allowed.fillable & ~allowed.derived
    if not undecided.any():
        return _by_implication(solve, allowed, rows)
    if undecided.sum(1).max() > MOST_FILLED:
        raise ValueError(
            f"Fill covers more than {MOST_FILLED} missing values in a row. Name fewer columns."
        )
    first = undecided & (undecided.cumsum(1) == 1)
    kept = replace(allowed, fillable=allowed.fillable & ~first)
    kept.keep_missing(first)
    result = solve_cases(solve, kept, rows, norm)
    filled = first if allowed.filled is None else allowed.filled | first
    # Each fill costs 1, so a row whose answer is already that cheap cannot gain from it.
    least = allowed.groups.any(filled).sum(1) ** (1 / (norm or 1))
    some = where_true(first.any(1) & (result[1] > least))
    if len(some):
        case = replace(allowed, missing=allowed.missing & ~first, filled=filled).take(some)
        _keep_better(result, some, solve_cases(solve, case, rows[some], norm))
    return result


def _by_implication(solve: Solve, allowed: AllowedSet, rows: Tensor) -> tuple[Attempt, Tensor]:
    """Ignore the implications, then go through the cases only for rows whose answer breaks one."""
    attempt, sizes = solve(replace(allowed, either=[]), rows)
    waiting = sizes.isfinite()
    for position, cases in enumerate(allowed.either):
        broken = waiting & ~in_any(cases, attempt.points)
        if not broken.any():
            continue
        waiting, some = waiting & ~broken, where_true(broken)
        part = allowed.take(some)
        rest = replace(part, either=part.either[:position] + part.either[position + 1 :])
        best = Attempt.unchanged(part.origin), torch.full_like(sizes[some], torch.inf)
        best[0].lower_bound.fill_(torch.inf)
        best[0].iterations.copy_(attempt.iterations[some])
        for case in part.either[position]:
            found = _by_implication(solve, within(rest, case), rows[some])
            _keep_better(best, torch.arange(len(some)), found)
        attempt.put(some, best[0])
        sizes[some] = best[1]
    return attempt, sizes


def solve_convex_last(solve: Solve, allowed: AllowedSet, rows: Tensor) -> tuple[Attempt, Tensor]:
    """Ignore the convex functions, and search again only for rows whose answer breaks one.

    An answer that obeys them keeps its proof, whether or not they truly are convex.
    """
    attempt, sizes = solve(replace(allowed, convex=[]), rows)
    some = where_true(sizes.isfinite() & ~allowed.meets_couplings(attempt.points))
    if len(some):
        other, sizes[some] = solve(allowed.take(some), rows[some])
        attempt.points[some], attempt.proved[some] = other.points, False
        attempt.iterations[some] += other.iterations
    return attempt, sizes


def _keep_better(kept: tuple[Attempt, Tensor], rows: Tensor, new: tuple[Attempt, Tensor]) -> None:
    (attempt, sizes), (other, other_sizes) = kept, new
    better = other_sizes < sizes[rows]
    attempt.points[rows[better]] = other.points[better]
    attempt.iterations[rows] += other.iterations
    attempt.lower_bound[rows] = attempt.lower_bound[rows].minimum(other.lower_bound)
    attempt.proved[rows[better]] = other.proved[better]
    sizes[rows] = sizes[rows].minimum(other_sizes)
    attempt.proved[rows] &= attempt.lower_bound[rows] >= sizes[rows] * (1 - PROOF_GAP)
