"""Trying every allowed point that is cheaper than a lane's best, where there are few enough."""

from __future__ import annotations

import numpy as np

from ...problem.budget import clock
from ...problem.tolerances import FINEST_STEP, PROOF_GAP
from .space import Space
from .trials import Trials

MOST_POINTS = 1024


def cover(space: Space, trials: Trials, deadline: float) -> np.ndarray:
    """Returns (N,) whether all such points were scored, so that the lane's best is the best."""
    allowed, is_covered = space.measure.allowed, np.zeros(len(space.lanes), bool)
    if allowed.remainder is not None:  # Such whole numbers are not all held by a float.
        return is_covered
    spans, sizes = space.ends[1] - space.ends[0], np.abs(space.ends).max(0)
    is_stepped = (spans < MOST_POINTS * space.units) & (space.units > FINEST_STEP * sizes)
    found = {}
    for place in np.flatnonzero(((spans == 0) | is_stepped).all(1)):
        if clock() > deadline:
            break
        if (values := _cheaper_points(space.take(np.array([place])), trials)) is not None:
            found[place], is_covered[place] = values, True
    if found:
        lanes = space.lanes[is_covered].repeat([len(values) for values in found.values()])
        trials.attempt(lanes, np.concatenate(list(found.values())))
    return is_covered & ~trials.has_failed[space.lanes]


def _cheaper_points(lane: Space, trials: Trials) -> np.ndarray | None:
    """(M, V) values among which is every allowed point that beats the best; None if too many."""
    best, allowed = trials.best[lane.lanes], lane.measure.allowed
    budget, most = np.inf, lane.most[0]
    if best.met[0] and lane.measure.distance.norm == 0:
        most = min(most, best.count[0] - 1)
    elif best.met[0]:
        budget = best.cost[0] * (1 + PROOF_GAP)
    origin, groups = lane.measure.values(allowed.origin)[0], lane.groups[0]
    if any(limit.exempt is not None for limit in allowed.limits):
        return None
    points, spent = origin[None], np.zeros(1)
    for variable, (values, costs) in enumerate(_domains(lane, origin)):
        is_changed = points != origin
        used = np.zeros((len(points), groups.max() + 1), bool)
        used[np.nonzero(is_changed)[0], groups[np.nonzero(is_changed)[1]]] = True
        opens = (values != origin[variable]) & ~used[:, groups[variable], None]
        fits = (spent[:, None] + costs < budget) & (used.sum(1)[:, None] + opens <= most)
        if fits.sum() > MOST_POINTS:
            return None
        old, new = np.nonzero(fits)
        points, spent = points[old], spent[old] + costs[new]
        points[:, variable] = values[new]
    return points


def _domains(lane: Space, origin: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each variable's values and their costs. Its own is included, since a gap may stay one."""
    (low, high), units = lane.ends[:, 0], lane.units[0]
    # Three marks to a unit, so that some mark snaps to each value wherever the values lie.
    count = 3 * ((high - low) / np.where(units > 0, units, 1)).max() + 2
    layers = np.minimum(low + np.arange(count)[:, None] * units / 3, high)
    values, costs = lane.measure.snapped(np.r_[origin[None], layers][:, None])
    domains = []
    for variable in range(len(origin)):
        own, prices = values[:, 0, variable], costs[:, 0, variable]
        if variable in lane.levels:
            own, (prices,) = lane.levels[variable]
        distinct, first = np.unique(own, return_index=True)
        domains.append((distinct, prices[first]))
    return domains
