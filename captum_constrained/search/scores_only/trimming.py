"""Taking back all of each lane's change that it can do without."""

from __future__ import annotations

import numpy as np

from ...problem.budget import clock
from .space import Space
from .trials import Trials

FINEST = 1e-3  # No step back is tried that saves less than this share of the cost.
MOST_RETREATS = 12
# The steps back that are tried at once, as shares of the shortest that has failed.
LADDER = np.array([2 / 3, 1 / 3, 1 / 12, 1 / 100])[:, None, None]


def trim(space: Space, trials: Trials, deadline: float) -> None:
    """Shorten each change until the deadline, and undo each one that can go."""
    failed = space.home.copy()
    for _ in range(MOST_RETREATS):
        if clock() > deadline or not _retreat(space, trials, failed):
            break
    _undo(space, trials)


def _retreat(space: Space, trials: Trials, failed: np.ndarray) -> bool:
    """Try numbers on the way to the (N, V) values that `failed`, and bring those nearer."""
    best = trials.best[space.lanes]
    layers = np.r_[best.values[None], best.values + LADDER * (failed - best.values)]
    values, costs = space.measure.snapped(layers)
    back = values[1:]
    wanted = (
        space.is_number & (back != failed) & (costs[0] - costs[1:] > FINEST * best.cost[:, None])
    )
    if not wanted.any():
        return False
    passed = _step_back(space, trials, best.values, back, wanted)
    # What lies between a step that passed and the next longer one is all that is left to try.
    for values, is_short in zip(back, wanted & ~passed.cumsum(0).astype(bool), strict=True):
        failed[is_short] = values[is_short]
    return True


def _undo(space: Space, trials: Trials) -> None:
    """Go on until no change to one variable, or to one group, can be undone by itself."""
    while len(space.lanes):
        before = trials.best.values[space.lanes]
        is_changed = before != space.home
        _step_back(space, trials, before, space.home[None], is_changed[None])
        if space.measure.allowed.given_groups is not None:
            changes = [np.nonzero(is_changed)[0], space.groups[is_changed]]
            places, groups = np.unique(changes, axis=1)
            undone = space.groups[places] == groups[:, None]
            trials.attempt(
                space.lanes[places], np.where(undone, space.home[places], before[places])
            )
        space = space.take(np.flatnonzero((trials.best.values[space.lanes] != before).any(1)))


def _step_back(
    space: Space, trials: Trials, start: np.ndarray, back: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """Try each wanted one of (R, N, V) steps alone, the longest first. Returns which passed.

    Each variable's longest step that passed is then tried together with the others'.
    """
    margins, _ = trials.probe(space.lanes, start, back, wanted)
    enough = np.minimum(trials.turning_margin(space.lanes), trials.best.margin[space.lanes])
    passed = margins >= enough[:, None]
    (longest,), (margins,) = (
        np.take_along_axis(each, passed.argmax(0)[None], 0) for each in (back, margins)
    )
    # The most harmless come first, and each trial takes twice as many of them as the last.
    is_free = passed.any(0)
    order = np.argsort(np.where(is_free, -margins, np.inf), axis=1, kind="stable")
    sizes = 2 ** np.arange(1, 1 + start.shape[1].bit_length())
    which, places = np.nonzero(is_free.sum(1) > sizes[:, None] // 2)
    together = is_free[places] & (np.argsort(order[places], axis=1) < sizes[which, None])
    trials.attempt(space.lanes[places], np.where(together, longest[places], start[places]))
    return passed
