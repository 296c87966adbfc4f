"""Combining single changes into a point, as one packs a knapsack."""

from __future__ import annotations

import numpy as np

from ...compiled import Element, inner, kernel
from ...problem.tolerances import SINGLE_TINY

# A sweep takes every upgrade that is nearly as good as the best that the last one left. "Nearly"
# widens from nothing to this share, so that a wide table is packed in few sweeps too.
HASTE = 0.5
MOST_SWEEPS = 200
PLAN = np.dtype([("budget", "f8"), ("need", "f8"), ("fee", "f8"), ("slots", "i8")])


@kernel
def pack(
    gains: np.ndarray, costs: np.ndarray, groups: np.ndarray, plans: np.ndarray, likings: np.ndarray
) -> np.ndarray:
    """For J plans and N lanes, the (J, N, V) option that each variable takes, chosen greedily.

    Args:
        gains, costs: (N, V, R) options, whose gains are taken to add up. Option 0 is to stay.
        groups: (N, V) the group in which each variable's change is counted.
        plans: (J, N) `PLAN` records. Options are added until their gains reach `need`, within
            `budget` and in at most `slots` groups. A further group is weighed as a cost of `fee`.
        likings: (J, V) factors on each variable's worth, so that the plans differ.
    """
    chosen = np.zeros((len(plans), gains.shape[0], gains.shape[1]), np.int64)
    for number in range(len(plans)):
        for lane in range(len(gains)):
            plan, liking = plans[number, lane], likings[number]
            _pack_one(gains[lane], costs[lane], groups[lane], plan, liking, chosen[number, lane])
    return chosen


@kernel
def _pack_one(
    gains: np.ndarray,
    costs: np.ndarray,
    groups: np.ndarray,
    plan: Element,
    likings: np.ndarray,
    chosen: np.ndarray,
) -> None:
    is_used = np.zeros(groups.max() + 1, np.bool_)
    budget, need, slots, bar = plan.budget, plan.need, plan.slots, np.inf
    for sweep in range(MOST_SWEEPS):
        highest = 0.0
        for variable in range(len(gains)):
            own_gains, own_costs, group = gains[variable], costs[variable], groups[variable]
            while is_used[group] or slots > 0:
                held, fee = chosen[variable], 0.0 if is_used[group] else plan.fee
                option, worth = _best_upgrade(own_gains, own_costs, held, budget, need, fee)
                if worth * likings[variable] < bar:
                    highest = max(highest, worth * likings[variable])
                    break
                budget -= own_costs[option] - own_costs[held]
                need -= own_gains[option] - own_gains[held]
                slots -= not is_used[group]
                chosen[variable], is_used[group] = option, True
        if highest < SINGLE_TINY:
            return
        bar = highest * (1 - HASTE * (sweep + 1) / MOST_SWEEPS)


@inner
def _best_upgrade(
    gains: np.ndarray, costs: np.ndarray, held: int, budget: float, need: float, fee: float
) -> tuple[int, float]:
    """The affordable option that adds most of the needed gain for its cost, and that ratio."""
    best, best_worth = held, 0.0
    for option in range(len(gains)):
        gain, cost = gains[option] - gains[held], costs[option] - costs[held]
        if gain > 0 and cost <= budget:
            worth = min(gain, need) / max(cost + fee, SINGLE_TINY)
            if worth > best_worth:
                best, best_worth = option, worth
    return best, best_worth
