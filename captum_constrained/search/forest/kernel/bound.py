"""An upper bound on the score that the remaining cost can gain, and where to branch.

A slot is one direction of one feature. For each tree we build a rising curve of gain against cost
for every slot, such that the curves of any live leaf's moves add up to at least that leaf's gain.
Summed over trees, they bound the forest by a sum of one curve per feature, which a small knapsack
maximises. Gains are in units of the gain needed, and costs in BINS parts of the budget, rounded
down.
"""

from __future__ import annotations

import numpy as np

from ....compiled import Element, inner, kernel
from ....problem.tolerances import SINGLE_EPS, SINGLE_TINY, SOLVER_ERROR
from .state import BINS, State

SPLIT_SHARE = 0.6


@kernel
def bound_gain(state: State, unit: float) -> float:
    """The most that the score can gain, in multiples of `unit`. Also sets the run's split."""
    run = state.run[0]
    used = _build_curves(state, unit)
    count = _list_features(state, used)
    gain = _knapsack(state, count)
    if run.most - run.changed < count:
        gain = min(gain, _best_groups(state, count))
    if count:
        _choose_split(state, count)
    _clear_curves(state, count)
    run.work += 16 * count + len(state.roots)
    return gain * (1 + SINGLE_EPS * (len(state.roots) + count + 64))


@kernel
def least_cost(state: State) -> float:
    """After `bound_gain`: a lower bound on the cost of any point that gains a whole unit."""
    run, reach = state.run[0], state.table[0]
    for part in range(BINS):
        if reach[part] >= 1 - 1e-3:
            return run.spent + (run.limit - run.spent) * part / BINS
    return run.spent


@kernel
def _build_curves(state: State, unit: float) -> int:
    """Fill `gains`, and return how many slots it uses; they are listed in `slots[0]`."""
    run, leaves, conditions, features = state.run[0], state.leaves, state.conditions, state.features
    gains, tree_gains, edges, edge_gains = (
        state.gains,
        state.tree_gains,
        state.edges,
        state.edge_gains,
    )
    current, in_group, slots = state.current, state.in_group, state.slots
    per_cost, per_gain = BINS / (run.limit - run.spent) * (1 - SOLVER_ERROR), 1 / unit
    tree, used, touched = -1, 0, 0
    for position in range(run.start, run.stop):
        leaf = leaves[position]
        uncovered = (leaf.worth - current[leaf.tree]) * per_gain
        if uncovered <= 0:
            continue
        if leaf.tree != tree:
            used = _add_tree(gains, tree_gains, slots, touched, used)
            tree, touched = leaf.tree, 0
        costliest, slot, part, edge = -1.0, 0, 0, 0.0
        for place in range(leaf.first, leaf.first + leaf.broken):
            condition = conditions[place]
            feature = features[condition.feature]
            up = condition.low > feature.point
            if up | (condition.high < feature.point):
                cost = condition.cost - feature.cost
                if run.norm == 0 and in_group[feature.group] == 0:
                    cost = feature.share
                own_slot, own_part = 2 * condition.feature + up, min(int(cost * per_cost), BINS - 1)
                uncovered -= tree_gains[own_slot, own_part]
                if cost > costliest:
                    costliest, slot, part = cost, own_slot, own_part
                    edge = condition.low if up else condition.high
        run.work += 1
        if uncovered <= 0:
            continue
        if tree_gains[slot, BINS - 1] == 0:
            slots[1, touched] = slot
            touched += 1
        height = np.float32(max(tree_gains[slot, part] + min(uncovered, 1e30), SINGLE_TINY))
        _raise_from(tree_gains, slot, part, height)
        if height > edge_gains[slot, part]:
            edges[slot, part], edge_gains[slot, part] = edge, height
    return _add_tree(gains, tree_gains, slots, touched, used)


@inner
def _raise_from(curves: np.ndarray, slot: int, part: int, height: np.float32) -> None:
    # Loops over bins take their length from the array: with a constant they are not vectorised.
    for later in range(curves.shape[1]):
        floor = height if np.int32(later) >= np.int32(part) else np.float32(0)
        curves[slot, later] = max(curves[slot, later], floor)


@inner
def _add_tree(
    gains: np.ndarray, tree_gains: np.ndarray, slots: np.ndarray, touched: int, used: int
) -> int:
    for position in range(touched):
        slot = slots[1, position]
        if gains[slot, BINS - 1] == 0:
            slots[0, used] = slot
            used += 1
        for part in range(gains.shape[1]):
            gains[slot, part] += tree_gains[slot, part]
        for part in range(gains.shape[1]):
            tree_gains[slot, part] = 0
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
def _knapsack(state: State, count: int) -> float:
    """`table[i, b]` becomes the most that the features from the i-th on can gain for b parts."""
    table, gains, slots = state.table, state.gains, state.slots
    for part in range(BINS):
        table[count, part] = 0
    for position in range(count - 1, -1, -1):
        down = 2 * slots[1, position]
        for part in range(BINS):
            table[position, part] = table[position + 1, part]
        previous = np.float32(0)
        for spend in range(BINS):
            gain = max(gains[down, spend], gains[down + 1, spend])
            if gain > previous:
                previous = gain
                _offer(table, position, spend, gain)
    return np.float64(table[0, BINS - 1])


@inner
def _offer(table: np.ndarray, position: int, spend: int, gain: np.float32) -> None:
    best, rest = table[position, spend:], table[position + 1]
    for part in range(len(best)):
        best[part] = max(best[part], rest[part] + gain)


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
def _choose_split(state: State, count: int) -> None:
    """Branch on the move that the knapsack's answer gains most from."""
    table, gains, slots = state.table, state.gains, state.slots
    left, most, slot, reach = BINS - 1, -1.0, 0, 0
    for position in range(count):
        if table[position, left] == table[position + 1, left] and most >= 0:
            continue
        down = 2 * slots[1, position]
        best, chosen, spend = np.float32(-1), down, 0
        for part in range(left + 1):
            for side in range(down, down + 2):
                if (
                    gains[side, part] > 0
                    and gains[side, part] + table[position + 1, left - part] > best
                ):
                    best = gains[side, part] + table[position + 1, left - part]
                    chosen, spend = side, part
        taken = best >= table[position + 1, left]
        if (gains[chosen, spend] if taken else 0.0) > most:
            most, slot, reach = gains[chosen, spend] if taken else 0.0, chosen, spend
        left -= spend * taken
    part = 0
    while gains[slot, part] < SPLIT_SHARE * gains[slot, reach]:
        part += 1
    _split_at(state.run[0], state.features[slot >> 1], slot, state.edges[slot, part])


@kernel
def _split_at(run: Element, feature: Element, slot: int, edge: float) -> None:
    run.split_feature = slot >> 1
    run.split_low, run.split_high = (edge, feature.high) if slot & 1 else (feature.low, edge)


@kernel
def _clear_curves(state: State, count: int) -> None:
    gains, edge_gains = state.gains, state.edge_gains
    for column in state.slots[1, :count]:
        for slot in range(2 * column, 2 * column + 2):
            for part in range(BINS):
                gains[slot, part] = edge_gains[slot, part] = 0
