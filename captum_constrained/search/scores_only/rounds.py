"""The rounds of the search. All lanes take them together, so the model sees few, large batches.

A round surveys single changes around a centre, and then tries combinations of them that cost less
than the best answer so far.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from ...problem.budget import Budget, clock
from .proposals import blended, mutated, packed, thinned
from .space import Space
from .survey import Options, Surveyor
from .trials import Trials, Tried

# Rounds without gain after which a lane stops, by its kind of score, or if it has no answer yet.
SMOOTH_PATIENCE, ROUGH_PATIENCE, OPEN_PATIENCE = 3, 6, 12
GAIN = 0.99  # A round has gained if it left at most this share of the size.
FIRST_DONORS, RANDOM_DONORS, MUTANTS = 5, 8, 8
SMOOTH_PLANS = 4  # Gains add up well for a smooth score, so that a few combinations do.


class Rounds:
    """Improves the best points of `trials`.

    Args:
        donors: (S, N, V) points to start from, the most promising first.
    """

    def __init__(self, space: Space, trials: Trials, donors: np.ndarray) -> None:
        self._space, self._trials, self._donors = space, trials, donors
        self._surveyor = Surveyor(space, trials)

    def run(self, lanes: np.ndarray, budget: Budget, deadline: float) -> np.ndarray:
        """Go on until these lanes stop gaining. Returns the rounds that each of all lanes took."""
        space, trials = self._space.take(lanes), self._trials
        steps, idle = np.zeros((2, len(self._space.lanes)), int)
        self._attempt(space, self._donors[:FIRST_DONORS, lanes], True)
        for step in range(budget.max_steps):
            if len(lanes) == 0 or clock() > deadline:
                break
            random, before = np.random.default_rng(step), trials.best[lanes]
            centre = self._centre(space, step, random)
            options = self._surveyor.survey(space, centre, self._room(space)[0], step, random)
            self._combine(space, options, random)
            after = trials.best[lanes]
            has_gained = _has_gained(before, after, space.measure.power) | (step == 0)
            idle[lanes], steps[lanes] = np.where(has_gained, 0, idle[lanes] + 1), step + 1
            patience = np.where(self._surveyor.is_rough(lanes), ROUGH_PATIENCE, SMOOTH_PATIENCE)
            is_going = idle[lanes] < np.where(after.met, patience, OPEN_PATIENCE)
            space = space.take(np.flatnonzero(is_going))
            lanes = space.lanes
        return steps

    def _centre(self, space: Space, step: int, random: Generator) -> np.ndarray:
        """The input first. Then the best point, and in turn others near it, to escape its rut."""
        best = self._trials.best.values[space.lanes]
        if step == 0:
            return space.home
        if step % 4 == 2:
            return np.where(self._surveyor.is_rough(space.lanes)[:, None], self._rival(space), best)
        if step % 4 == 0:
            return thinned(space, best[None], 0.5, random)[0]
        return best

    def _combine(self, space: Space, options: Options, random: Generator) -> None:
        (budget, slots), best = self._room(space), self._trials.best[space.lanes]
        combined = packed(space, options, budget, slots, random)
        parents = np.where(random.random((MUTANTS, 1, 1)) < 0.5, best.values, self._rival(space))
        mutants = mutated(space, parents, options, budget, random)
        far = self._donors[random.integers(len(self._donors), size=RANDOM_DONORS)][:, space.lanes]
        far = thinned(space, far, 0.6 * random.random((len(far), 1, 1)), random)
        blends = blended(space, best.values, combined)
        layers = np.r_[blends, combined, mutants, far]
        wanted = np.ones(layers.shape[:2], bool)
        wanted[len(blends) + SMOOTH_PLANS :] = self._surveyor.is_rough(space.lanes) | ~best.met
        wanted[-len(far) :] = ~best.met
        self._attempt(space, layers, wanted)

    def _attempt(self, space: Space, layers: np.ndarray, wanted: np.ndarray | bool) -> None:
        which, places = np.nonzero(np.broadcast_to(wanted, layers.shape[:2]))
        self._trials.attempt(space.lanes[places], layers[which, places])

    def _room(self, space: Space) -> tuple[np.ndarray, np.ndarray]:
        """(N,) the cost over home's, and the number of groups, that an improvement stays within."""
        best = self._trials.best[space.lanes]
        if space.measure.distance.norm == 0:
            slots = np.where(best.met, np.minimum(best.count - 1, space.most), space.most)
            return np.full(len(slots), np.inf), slots.astype(int)
        return np.where(best.met, best.cost - space.home_costs.sum(1), np.inf).clip(0), space.most

    def _rival(self, space: Space) -> np.ndarray:
        best, rival = self._trials.best[space.lanes], self._trials.rival[space.lanes]
        return np.where((best.met & np.isfinite(rival.margin))[:, None], rival.values, best.values)


def _has_gained(before: Tried, after: Tried, power: int) -> np.ndarray:
    is_smaller = (after.count < before.count) | (after.cost < GAIN**power * before.cost)
    return np.where(before.met, is_smaller, after.met | (after.margin > before.margin))
