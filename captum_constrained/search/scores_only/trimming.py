"""Taking back all of each lane's change that it can do without."""

from __future__ import annotations

import numpy as np

from ...problem.budget import clock
from .space import Space
from .trials import Trials

FINEST = 1e-3  # No step back is tried that saves less than this share of the cost.
MOST_RETREATS = 24


def trim(space: Space, trials: Trials, deadline: float) -> None:
    """Undo each change that can go, and shorten the others until the deadline."""
    _undo(space, trials)
    if clock() < deadline:
        _retreat(space, trials, deadline)
        _undo(space, trials)


def _undo(space: Space, trials: Trials) -> None:
    """Go on until no change to one variable, or to one group, can be undone by itself."""
    while len(space.lanes):
        before = trials.best.values[space.lanes]
        is_changed = before != space.home
        _step_back(space, trials, before, space.home, is_changed)
        if space.measure.allowed.given_groups is not None:
            places, groups = np.unique(
                [np.nonzero(is_changed)[0], space.groups[is_changed]], axis=1
            )
            undone = space.groups[places] == groups[:, None]
            trials.attempt(
                space.lanes[places], np.where(undone, space.home[places], before[places])
            )
        space = space.take(np.flatnonzero((trials.best.values[space.lanes] != before).any(1)))


def _retreat(space: Space, trials: Trials, deadline: float) -> None:
    """Bisect each changed number's way home. A step that fails is halved."""
    steps = (space.home - trials.best.values[space.lanes]) * space.is_number / 2
    for _ in range(MOST_RETREATS):
        best = trials.best[space.lanes]
        way = space.home - best.values
        steps = np.sign(way) * np.minimum(np.abs(steps), np.abs(way))
        (_, back), costs = space.measure.snapped(np.stack([best.values, best.values + steps]))
        wanted = (steps != 0) & (costs[0] - costs[1] > FINEST * best.cost[:, None])
        if not wanted.any() or clock() > deadline:
            return
        passed = _step_back(space, trials, best.values, back, wanted)
        is_taken = trials.best.values[space.lanes] != best.values
        steps = np.where(passed & ~is_taken, steps, steps / 2)
        steps = np.where(space.is_whole & (np.abs(steps) > 0.25), np.ceil(np.abs(steps)), steps)
        steps = steps * wanted


def _step_back(
    space: Space, trials: Trials, start: np.ndarray, back: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """Try each wanted step back alone, and then those that passed together. Returns which did."""
    enough = np.minimum(trials.turning_margin(space.lanes), trials.best.margin[space.lanes])
    (margins,), _ = trials.probe(space.lanes, start, back[None], wanted[None])
    passed = margins >= enough[:, None]
    # The most harmless come first, and each trial takes twice as many of them as the last.
    ranks = np.argsort(np.argsort(-margins, axis=1, kind="stable"), axis=1)
    sizes = 2 ** np.arange(1, 1 + start.shape[1].bit_length())
    which, places = np.nonzero(passed.sum(1) > sizes[:, None] // 2)
    together = passed[places] & (ranks[places] < sizes[which, None])
    trials.attempt(space.lanes[places], np.where(together, back[places], start[places]))
    return passed
