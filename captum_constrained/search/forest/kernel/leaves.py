"""The live leaves: those that overlap the box and can be reached within the limits."""

from __future__ import annotations

import math

import numpy as np

from ....compiled import Element, inner, kernel
from ....problem.primitives import MISSING
from ...program.features import cost_of
from .boxes import group_bit, left_edge, narrow, right_edge, undo_to
from .scoring import set_worths
from .state import State, with_room

ALL_GROUPS = np.uint64(2**64 - 1)


@kernel
def gather(state: State) -> bool:
    """List the live leaves of the current box by walking each tree only where the limits allow.

    Returns False as soon as the first trees show that it would take too long.
    """
    run = state.run[0]
    state.trail = with_room(state.trail, run.trail + run.tree_depth + 1)
    state.frames = with_room(state.frames, run.tree_depth + 1)
    run.start = run.stop = run.destination = 0
    written, before, per_tree = 0, run.work, run.most_gathering / len(state.roots)
    for tree in range(len(state.roots)):
        if run.work - before > per_tree * (tree + 4):
            return False
        start = run.stop
        written = _walk(state, tree, written)
        if run.contrasts == 1:
            set_worths(state, start, run.stop)
            _drop_worst(state, tree, start)
    run.stale, run.is_fresh, run.gathered = ALL_GROUPS, False, run.stop
    return True


@kernel
def _walk(state: State, tree: int, written: int) -> int:
    """Append one tree's live leaves, the cheapest point's own first. Returns the conditions used.

    A split whose far side is out of reach adds no condition, since no affordable point fails it.
    """
    run, nodes, features, choices = state.run[0], state.nodes, state.features, state.choices
    in_group, trail, frames = state.in_group, state.trail, state.frames
    leaves, conditions, marks = state.leaves, state.conditions, state.marks
    root_trail, depth, node = run.trail, 0, nodes[state.roots[tree]]
    while True:
        while node.feature >= 0:
            run.work += 1
            feature = features[node.feature]
            goes_left = feature.point <= node.cut
            if feature.low <= node.cut < feature.high and _affordable(
                run, feature, in_group[feature.group], node.cut
            ):
                left, right = (
                    left_edge(feature, node.cut, choices),
                    right_edge(feature, node.cut, choices),
                )
                far = frames[depth]
                far.feature, far.trail = node.feature, run.trail
                far.start = node.right if goes_left else node.left
                far.low, far.high = (right, feature.high) if goes_left else (feature.low, left)
                depth += 1
                low, high = (feature.low, left) if goes_left else (right, feature.high)
                narrow(run, features, in_group, trail, node.feature, low, high)
            node = nodes[node.left if goes_left else node.right]
        if run.stop == len(leaves) or written + run.tree_depth > len(conditions):
            state.leaves = leaves = with_room(leaves, run.stop + 1)
            state.conditions = conditions = with_room(conditions, written + run.tree_depth)
        leaf = leaves[run.stop]
        leaf.tree, leaf.row, leaf.first = tree, node.left, written
        _describe(leaf, conditions, features, trail, marks, root_trail, run.trail)
        written += leaf.count
        run.stop += 1
        run.work += 2
        if depth == 0:
            undo_to(run, features, in_group, trail, root_trail)
            return written
        depth -= 1
        far = frames[depth]
        undo_to(run, features, in_group, trail, far.trail)
        narrow(run, features, in_group, trail, far.feature, far.low, far.high)
        node = nodes[far.start]


@inner
def _affordable(run: Element, feature: Element, changed_in_group: int, cut: float) -> bool:
    """Whether crossing `cut` may fit the limits. It errs toward yes."""
    changed = run.changed + (changed_in_group == 0)
    if changed > run.most or cut <= MISSING:  # A number never becomes a missing one.
        return False
    if run.norm == 0:
        return changed < run.limit
    return run.spent - feature.cost + cost_of(feature, cut, run.norm) < run.limit


@inner
def _describe(
    leaf: Element,
    conditions: np.ndarray,
    features: np.ndarray,
    trail: np.ndarray,
    marks: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write one condition for each feature narrowed on the path, the broken ones first."""
    leaf.groups, leaf.broken, leaf.count = 0, 0, 0
    for step in range(start, stop):
        column = trail[step].feature
        if marks[column]:
            continue
        marks[column] = True
        feature, place = features[column], leaf.first + leaf.count
        if feature.point != trail[step].point:
            conditions[place] = conditions[leaf.first + leaf.broken]
            place = leaf.first + leaf.broken
            leaf.broken += 1
        condition = conditions[place]
        condition.feature, condition.cost = column, feature.cost
        condition.low, condition.high = feature.low, feature.high
        leaf.groups |= group_bit(feature)
        leaf.count += 1
    for place in range(leaf.first, leaf.first + leaf.count):
        marks[conditions[place].feature] = False
    leaf.extra, leaf.moves, leaf.new_groups = 0.0, 0, 0


@kernel
def _drop_worst(state: State, tree: int, start: int) -> None:
    """Replace a tree's worst leaves by a floor. In a deep forest they are most of its leaves."""
    run, leaves = state.run[0], state.leaves
    floor = math.inf
    for position in range(start, run.stop):
        floor = min(floor, leaves[position].worth)
    kept = start
    for position in range(start, run.stop):
        if leaves[position].worth > floor:
            leaves[kept] = leaves[position]
            kept += 1
    state.floors[tree], run.stop = floor, kept


@kernel
def filter_leaves(state: State) -> None:
    """Keep the current leaves that are still live after the latest narrowings."""
    run = state.run[0]
    state.leaves = leaves = with_room(state.leaves, run.destination + run.stop - run.start)
    features, conditions, in_group = state.features, state.conditions, state.in_group
    budget, room, stale = run.limit - run.spent, run.most - run.changed, run.stale
    kept, norm = run.destination, run.norm
    counts_groups = norm == 0 or run.most < len(features)
    for position in range(run.start, run.stop):
        leaves[kept] = leaves[position]
        leaf = leaves[kept]
        if leaf.groups & stale:
            _measure(leaf, conditions, features, in_group, norm, counts_groups)
        kept += (leaf.extra < budget) & (leaf.new_groups <= room)
    run.work += run.stop - run.start
    run.start, run.stop, run.stale = run.destination, kept, 0


@inner
def _measure(
    leaf: Element,
    conditions: np.ndarray,
    features: np.ndarray,
    in_group: np.ndarray,
    norm: int,
    counts_groups: bool,
) -> None:
    """Count a leaf's moves and their cost, which is infinite if it has left the box."""
    extra, moves, new_groups, seen, is_outside = 0.0, 0, 0, np.uint64(0), False
    # Written without branches, which the processor could not predict here.
    for place in range(leaf.first, leaf.first + leaf.count):
        condition = conditions[np.uint32(place)]
        feature = features[np.uint32(condition.feature)]
        is_outside |= (condition.low > feature.high) | (condition.high < feature.low)
        is_move = (condition.low > feature.point) | (condition.high < feature.point)
        extra += condition.cost - feature.cost if is_move else 0.0
        moves += is_move
        if counts_groups:
            bit = group_bit(feature) * np.uint64(is_move & (in_group[feature.group] == 0))
            new_groups += bit & ~seen != 0
            seen |= bit
    leaf.extra = math.inf if is_outside else new_groups if norm == 0 else extra
    leaf.moves, leaf.new_groups = moves, new_groups


@kernel
def current_score(state: State) -> float:
    """The score at the cheapest point. Each tree's part of it is left in `current`."""
    run, leaves, current, floors = state.run[0], state.leaves, state.current, state.floors
    for tree in range(len(current)):
        current[tree] = floors[tree]
    for position in range(run.start, run.stop):
        if leaves[position].moves == 0:
            current[leaves[position].tree] = leaves[position].worth
    score = run.constant
    for worth in current:
        score += worth
    return score
