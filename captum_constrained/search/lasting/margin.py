"""Finding, for each row, the least margin at which enough refits accept its change.

The search sees only a small pool of refits. Others check its answer and say how much more margin it
needs, so that it cannot fit itself to their noise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from ...problem.attempt import Attempt
from ...problem.budget import Budget
from ...problem.tolerances import NEAR_TIE
from ..votes import Voter, all_accept
from .joint import FURTHER, JointSearch
from .stacking import Demand, is_stackable

ROUNDS = 8
# A margin is only an estimate, so a long search for the best answer at it gains little.
# A row starts at the first of these that covers its plain search, and goes on if it finds nothing.
ROUND_STEPS = (200, 800, 3_200)
# In spreads of the refits' margins: what a search gains by the pool's own noise; the least rise;
# and the room to spare at which a lower margin is worth one more search.
FITTED_NOISE, LEAST_RISE, SPARE = 0.5, 0.1, 0.4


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

    def run(self, plain: Attempt, lanes: np.ndarray, budget: Budget) -> tuple[Attempt, np.ndarray]:
        """From plain answers that did not last: the best attempt, and whether it is good enough."""
        whole = self._joint.assignment.problem
        problem = whole.take(torch.from_numpy(lanes % len(whole.rows)))
        due, (grades, sizes) = np.arange(len(lanes)), np.zeros((2, len(lanes)))
        best = Attempt.unchanged(problem.allowed.origin)
        budget = replace(budget.share(1 / ROUNDS), max_steps=budget.max_steps)
        rows = _Rows(lanes, plain.iterations.numpy(), problem.sizes(plain.points).numpy())
        short, _, spread = self.shortfall(plain.points, lanes)
        rows.low = self._pool_margins(plain.points, lanes)
        rows.shift = rows.low + short.clip(0) + FITTED_NOISE * spread
        for _ in range(ROUNDS):
            found, own, shift = self._search(rows, due, budget), lanes[due], rows.shift[due]
            reached = self._pool_margins(found.points, own)
            is_found = reached >= shift - NEAR_TIE * (1 + np.abs(shift))
            is_met = all_accept(self._voters, found.points, own)
            short, counted, spread = self.shortfall(found.points, own)
            # A point that only the count accepts is kept until one passes the estimate too.
            grade, had_passed = is_met * ((counted < 0) * 1 + (short < 0)), grades[due] == 2
            size = problem.take(torch.from_numpy(due)).sizes(found.points).numpy()
            is_better = (grade > grades[due]) | ((grade == grades[due]) & (size < sizes[due]))
            better = due[is_better]
            grades[better], sizes[better] = grade[is_better], size[is_better]
            best.points[better] = found.points[is_better]
            best.iterations[due] += found.iterations
            # A first refusal says nothing about the margin.
            is_over, is_new = (grade == 2) | ~is_found, is_found & ~is_met & ~rows.is_refused[due]
            is_under = ~is_over & ~is_new
            rows.is_refused[due] |= is_new
            rows.high[due[is_over]], rows.low[due[is_under]] = shift[is_over], reached[is_under]
            rows.expected[due[is_found]] = (size * np.where(is_over, 1, FURTHER))[is_found]
            rise = np.where(is_over, short, short.clip(0) + LEAST_RISE * spread)
            has_room = rows.move(due, np.where(is_found, reached + rise, np.nan))
            is_settled = had_passed | ((grade == 2) & (-short <= SPARE * spread))
            if len(due := due[has_room & ~is_settled]) == 0:
                break
        return best, grades > 0

    def _pool_margins(self, points: Tensor, lanes: np.ndarray) -> np.ndarray:
        return np.mean([voter.margins(points, lanes) for voter in self._pool], axis=0)

    def _search(self, rows: _Rows, due: np.ndarray, budget: Budget) -> Attempt:
        """The model is in the pool, and has a say of its own only where it has once refused."""
        problem, lanes = self._joint.assignment.problem, rows.lanes[due]
        found = problem.unchanged(torch.from_numpy(lanes % len(problem.rows)))
        shifts = np.zeros(len(self._voters[0].goal.target))
        shifts[lanes] = rows.shift[due]
        for is_refused, tier in product((True, False), range(len(ROUND_STEPS))):
            places = np.flatnonzero((rows.is_refused[due] == is_refused) & (rows.tier[due] == tier))
            if len(places) == 0:
                continue
            voters = self._voters[0 if is_refused else 1 :]
            demands = [Demand(self._pool, shifts), *(Demand([voter]) for voter in voters)]
            share = replace(budget, max_steps=min(budget.max_steps, ROUND_STEPS[tier]))
            attempt = self._joint.run(demands, lanes[places], share, rows.expected[due[places]])
            attempt.iterations.add_(found.iterations[places])
            is_open = (attempt.points == found.points[places]).all(
                1
            ) & attempt.lower_bound.isfinite()
            found.put(torch.from_numpy(places), attempt)
            if is_stackable(demands) and tier + 1 < len(ROUND_STEPS) and share != budget:
                rows.tier[due[places[is_open.numpy()]]] += 1
        return found


class _Rows:
    """Where each lane's search stands.

    Attributes:
        shift: The margin to ask of the pool next.
        low, high: The largest that proved too little; the least that was enough, or out of reach.
        expected, tier: For the next search, a guess at its distance and its place in `ROUND_STEPS`.
        is_refused: Whether the model or another has refused an answer of the pool's.
    """

    def __init__(self, lanes: np.ndarray, steps: np.ndarray, sizes: np.ndarray) -> None:
        self.lanes, self.expected = lanes, FURTHER**2 * sizes
        self.tier = np.searchsorted(ROUND_STEPS[:-2], steps)
        self.shift, self.low = np.zeros((2, len(lanes)))
        self.high, self.is_refused = np.full(len(lanes), np.inf), np.zeros(len(lanes), bool)

    def move(self, due: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Go to the wanted margins, or else halve the bracket. Returns who has room left."""
        low, high = self.low[due], self.high[due]
        self.shift[due] = shift = np.where(
            (low < wanted) & (wanted < high), wanted, (low + high) / 2
        )
        return (low < shift) & (shift < high)
