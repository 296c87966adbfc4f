"""Finding, for each row, the least margin at which enough refits accept its change.

The search sees only a small pool of refits. Others check its answer and say how much more margin it
needs, so that it cannot fit itself to their noise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from ...problem.attempt import Attempt
from ...problem.budget import Budget
from ..votes import Voter
from .joint import Demand, JointSearch, is_stackable

ROUNDS = 8
# A margin is only an estimate, so a long search for the best answer at it gains little.
ROUND_STEPS = 500
# In spreads of the refits' margins: what a search gains by the pool's own noise; the least rise;
# and the room to spare at which a lower margin is worth one more search.
FITTED_NOISE, LEAST_RISE, SPARE = 0.6, 0.15, 0.5


class MarginSearch:
    """Raises the margin that a pool must reach until the checking refits are satisfied.

    Args:
        voters: The explained model, and any others that each have to accept a change.
    """

    def __init__(
        self,
        joint: JointSearch,
        voters: Sequence[Voter],
        pooled: Sequence[Voter],
        checking: Sequence[Voter],
    ) -> None:
        self._joint, self._voters, self._checking = joint, voters, checking
        self._pool, self._share = [voters[0], *pooled], joint.panel.share
        if len({voter.conditions is None for voter in (*self._pool, *checking)}) > 1:
            # Margins are compared, so they must be on one scale.
            self._pool[0] = replace(voters[0])
            for voter in (*self._pool, *checking):
                voter.conditions = None

    def shortfall(self, points: Tensor, lanes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The margin that points lack, as estimated and as counted; and the refits' spread.

        The estimate is the bound that a new refit passes with the wanted chance, if margins are
        normal. It is less noisy than a count of twenty, but holds only if the count agrees.
        """
        margins = np.nan_to_num([voter.margins(points, lanes) for voter in self._checking], nan=-1)
        count, margins = len(margins), np.sort(margins.clip(-1e100, 1e100), axis=0)
        spread = margins.std(0, ddof=1)
        reach = stdtrit(count - 1, self._share) * math.sqrt(1 + 1 / count)
        counted = -margins[int(count * (1 - self._share) + 1e-9)]
        return np.maximum(reach * spread - margins.mean(0), counted), counted, spread

    def run(self, starts: Tensor, lanes: np.ndarray, budget: Budget) -> tuple[Attempt, np.ndarray]:
        """From answers that did not last: the best attempt, and whether it is good enough."""
        problem, every = self._joint.assignment.problem, len(self._voters[0].goal.target)
        rows = torch.from_numpy(lanes % len(problem.rows))
        best, (grades, sizes) = problem.unchanged(rows), np.zeros((2, len(lanes)))
        budget = replace(budget.share(1 / ROUNDS), max_steps=budget.max_steps)
        shifts, is_refused = np.zeros(every), np.zeros(every, bool)
        short, _, spread = self.shortfall(starts, lanes)
        low, high = self._pool_margins(starts, lanes), np.full(len(lanes), np.inf)
        shifts[lanes] = low + short.clip(0) + FITTED_NOISE * spread
        due = np.arange(len(lanes))
        for _ in range(ROUNDS):
            own = lanes[due]
            found = self._search(shifts, own, is_refused[own], budget)
            best.iterations[due] += found.iterations
            reached = self._pool_margins(found.points, own)
            is_found = reached >= shifts[own] - 1e-9 * (1 + np.abs(shifts[own]))
            is_met = np.all([voter.votes(found.points, own) >= 0 for voter in self._voters], axis=0)
            short, counted, spread = self.shortfall(found.points, own)
            # A point that only the count accepts is kept until one passes the estimate too.
            grade = is_met * ((counted < 0) * 1 + (short < 0))
            size = problem.take(rows[due]).sizes(found.points).numpy()
            had_passed = grades[due] == 2
            is_better = (grade > grades[due]) | ((grade == grades[due]) & (size < sizes[due]))
            best.points[due[is_better]] = found.points[is_better]
            grades[due[is_better]], sizes[due[is_better]] = grade[is_better], size[is_better]
            is_over = (grade == 2) | ~is_found
            is_new = is_found & ~is_met & ~is_refused[own]
            is_refused[own] |= is_new
            high[due[is_over]] = shifts[own[is_over]]
            is_under = ~is_over & ~is_new
            low[due[is_under]] = reached[is_under]
            wanted = reached + np.where(is_over, short, np.maximum(short, 0) + LEAST_RISE * spread)
            is_inside = is_found & (wanted > low[due]) & (wanted < high[due])
            shifts[own] = np.where(is_inside, wanted, (low[due] + high[due]) / 2)
            is_settled = had_passed | ((grade == 2) & (-short <= SPARE * spread))
            if (
                len(due := due[~is_settled & (low[due] < shifts[own]) & np.isfinite(shifts[own])])
                == 0
            ):
                break
        return best, grades > 0

    def _pool_margins(self, points: Tensor, lanes: np.ndarray) -> np.ndarray:
        return np.mean([voter.margins(points, lanes) for voter in self._pool], axis=0)

    def _search(
        self, shifts: np.ndarray, lanes: np.ndarray, is_refused: np.ndarray, budget: Budget
    ) -> Attempt:
        """The model is in the pool, and has a say of its own only where it has once refused."""
        problem = self._joint.assignment.problem
        found = problem.unchanged(torch.from_numpy(lanes % len(problem.rows)))
        for first, places in ((0, np.flatnonzero(is_refused)), (1, np.flatnonzero(~is_refused))):
            demands = [Demand(self._pool, shifts), *(Demand([v]) for v in self._voters[first:])]
            for steps in (
                (ROUND_STEPS, 8 * ROUND_STEPS) if is_stackable(demands) else (ROUND_STEPS,)
            ):
                if len(places):
                    share = replace(budget, max_steps=min(budget.max_steps, steps))
                    attempt = self._joint.run(demands, lanes[places], share)
                    attempt.iterations.add_(found.iterations[places])
                    is_open = (attempt.points == found.points[places]).all(1)
                    found.put(torch.from_numpy(places), attempt)
                    places = places[(is_open & attempt.lower_bound.isfinite()).numpy()]
        return found
