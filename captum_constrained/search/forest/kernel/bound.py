"""An upper bound on the score that the remaining cost can gain, and where to branch.

A slot is one direction of one feature. For each tree we build a rising curve of gain against cost
for every slot, such that the curves of any live leaf's moves add up to at least that leaf's gain.
Summed over trees, they bound the forest by a sum of one curve per feature, which a small knapsack
maximises. Gains are in units of the gain needed, and costs in BINS parts of the budget, rounded
down.
"""

from __future__ import annotations

import numpy as np

from ....compiled import inner, kernel
from ....problem.tolerances import SINGLE_EPS, SINGLE_TINY, SOLVER_ERROR
from .curves import clear, pour, raise_from
from .knapsack import choose_split, knapsack, rule_out
from .state import BINS, State


@kernel
def bound_gain(state: State, unit: float, is_needed: bool) -> float:
    """The most that the score can gain, in multiples of `unit`. Also sets the run's split.

    If a whole unit `is_needed`, leaves that cannot be part of such a gain are killed.
    """
    run = state.run[0]
    used, noted, best_leaves = _build_curves(state, unit)
    count = _list_features(state, used)
    gain = min(knapsack(state, count), best_leaves)
    if run.most - run.changed < count:
        gain = min(gain, _best_groups(state, count))
    rounding = 1 + SINGLE_EPS * (len(state.roots) + count + 64)
    if count and (gain * rounding >= 1 or not is_needed):
        choose_split(state, count)
        if is_needed:
            rule_out(state, count, 1 / rounding, noted)
    _clear_curves(state, count)
    run.work += 8 * count + len(state.roots)
    return gain * rounding


@kernel
def least_cost(state: State) -> float:
    """After `bound_gain`: a lower bound on the cost of any point that gains a whole unit."""
    run, reach = state.run[0], state.table[0]
    for part in range(BINS):
        if reach[part] >= 1 - 1e-3:
            return run.spent + (run.limit - run.spent) * part / BINS
    return run.spent


@kernel
def _build_curves(state: State, unit: float) -> tuple[int, int, float]:
    """Fill `gains`, list its slots in `slots[0]`, and note in `moves` as many moves as fit.

    Returns the counts of slots and of moves, and the gain if each tree reached its best leaf.
    """
    run, leaves, conditions, features = state.run[0], state.leaves, state.conditions, state.features
    gains, tree_gains, edges, edge_gains = (
        state.gains,
        state.tree_gains,
        state.edges,
        state.edge_gains,
    )
    current, in_group, slots, moves = state.current, state.in_group, state.slots, state.moves
    per_cost, per_gain = BINS / (run.limit - run.spent) * (1 - SOLVER_ERROR), 1 / unit
    tree, used, touched, noted, best_leaf, best_leaves = -1, 0, 0, 0, 0.0, 0.0
    is_counting, gaining = run.norm == 0, 0
    for position in range(run.start, run.stop):
        leaf = leaves[position]
        uncovered = (leaf.worth - current[leaf.tree]) * per_gain
        if uncovered <= 0:
            continue
        if leaf.tree != tree:
            used = _add_tree(gains, tree_gains, slots, touched, used)
            tree, touched, best_leaf, best_leaves = leaf.tree, 0, 0.0, best_leaves + best_leaf
        best_leaf = max(best_leaf, uncovered)
        costliest, slot, part, edge = -1.0, 0, 0, 0.0
        for place in range(leaf.first, leaf.first + leaf.broken):
            condition = conditions[place]
            feature = features[condition.feature]
            up = condition.low > feature.point
            if up | (condition.high < feature.point):
                cost = condition.cost - feature.cost
                if is_counting and in_group[feature.group] == 0:
                    cost = feature.share
                own_slot, own_part = 2 * condition.feature + up, min(int(cost * per_cost), BINS - 1)
                uncovered -= tree_gains[own_slot, own_part]
                move = moves[noted]
                move.leaf, move.slot, move.part = position, own_slot, own_part
                noted += noted + 1 < len(moves)
                if cost > costliest:
                    costliest, slot, part = cost, own_slot, own_part
                    edge = condition.low if up else condition.high
        gaining += 1
        if uncovered <= 0:
            continue
        if tree_gains[slot, BINS - 1] == 0:
            slots[1, touched] = slot
            touched += 1
        height = np.float32(max(tree_gains[slot, part] + min(uncovered, 1e30), SINGLE_TINY))
        raise_from(tree_gains[slot], np.int32(part), height)
        if height > edge_gains[slot, part]:
            edges[slot, part], edge_gains[slot, part] = edge, height
    run.work += gaining
    return _add_tree(gains, tree_gains, slots, touched, used), noted, best_leaves + best_leaf


@inner
def _add_tree(
    gains: np.ndarray, tree_gains: np.ndarray, slots: np.ndarray, touched: int, used: int
) -> int:
    for position in range(touched):
        slot = slots[1, position]
        if gains[slot, BINS - 1] == 0:
            slots[0, used] = slot
            used += 1
        pour(gains[slot], tree_gains[slot])
    return used


@kernel
def _list_features(state: State, used: int) -> int:
    """List in `slots[1]` the features that have a curve, and return how many."""
    slots, gains, count = state.slots, state.gains, 0
    for position in range(used):
        slot = slots[0, position]
        if slot & 1 == 0 or gains[slot - 1, BINS - 1] == 0:
            slots[1, count] = slot >> 1
            count += 1
    return count


@kernel
def _best_groups(state: State, count: int) -> float:
    """The gain of the groups already changed, plus that of the best others that may still be."""
    run, gains, features = state.run[0], state.gains, state.features
    totals, gain = state.totals, 0.0
    for group in range(len(totals)):
        totals[group] = 0
    for column in state.slots[1, :count]:
        group = features[column].group
        most = max(gains[2 * column, BINS - 1], gains[2 * column + 1, BINS - 1])
        if state.in_group[group]:
            gain += most
        else:
            totals[group] += most
    for _ in range(run.most - run.changed):
        best = 0
        for column in state.slots[1, :count]:
            if totals[features[column].group] > totals[best]:
                best = features[column].group
        gain += totals[best]
        totals[best] = 0
    return gain


@kernel
def _clear_curves(state: State, count: int) -> None:
    gains, edge_gains = state.gains, state.edge_gains
    for column in state.slots[1, :count]:
        for slot in range(2 * column, 2 * column + 2):
            clear(gains[slot])
            clear(edge_gains[slot])
