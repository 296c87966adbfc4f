"""Dividing the cost among the features' curves: the most gain, and what that rules out."""

from __future__ import annotations

import math

import numpy as np

from ....compiled import inner, kernel
from .curves import clear, share_between, take_greater
from .state import BINS, State

SPLIT_SHARE = 0.4


@kernel
def knapsack(state: State, count: int) -> float:
    """`table[i, b]` becomes the most that the features from the i-th on can gain for b parts."""
    table, gains, slots, either = state.table, state.gains, state.slots, state.spare[0]
    clear(table[count])
    for position in range(count - 1, -1, -1):
        down = 2 * slots[1, position]
        take_greater(either, gains[down], gains[down + 1])
        share_between(table[position], either, table[position + 1])
    return np.float64(table[0, BINS - 1])


@kernel
def rule_out(state: State, count: int, enough: float, noted: int) -> None:
    """Kill the leaves that need a move so dear that the rest of the cost cannot gain `enough`."""
    table, gains, slots, dearest = state.table, state.gains, state.slots, state.dearest
    either, earlier, others = state.spare[0], state.spare[1], state.spare[2]
    clear(earlier)
    idle = _dearest_part(earlier, table[0], enough)  # For a move that gains nothing by itself.
    for slot in range(2 * len(state.features)):
        dearest[slot] = idle
    for position in range(count):
        down = 2 * slots[1, position]
        share_between(others, earlier, table[position + 1])
        for slot in range(down, down + 2):
            dearest[slot] = _dearest_part(gains[slot], others, enough)
        take_greater(either, gains[down], gains[down + 1])
        share_between(others, either, earlier)
        earlier, others = others, earlier
    leaves, moves = state.leaves, state.moves
    for place in range(noted):
        move = moves[place]
        if move.part > dearest[move.slot]:
            # With no groups it is never measured again, so the next filter drops it.
            leaves[move.leaf].extra, leaves[move.leaf].groups = math.inf, 0


@inner
def _dearest_part(own: np.ndarray, others: np.ndarray, enough: float) -> int:
    part = BINS - 1
    while part >= 0 and own[part] + others[BINS - 1 - part] < enough:
        part -= 1
    return part


@kernel
def choose_split(state: State, count: int) -> None:
    """Branch on the move that the knapsack's answer gains most from, favouring cheap ones."""
    table, gains, slots, either = state.table, state.gains, state.slots, state.spare[0]
    left, most, slot = BINS - 1, np.float32(0), np.int64(slots[0, 0])
    best = 0.0
    for position in range(count):
        if table[position, left] == table[position + 1, left]:
            continue
        down = 2 * slots[1, position]
        take_greater(either, gains[down], gains[down + 1])
        spend, rest = 0, table[position + 1]
        while spend < left and either[spend] + rest[left - spend] < table[position, left]:
            spend += 1
        merit = np.float64(either[spend]) ** 4 / (spend + 1)
        if merit > best:
            best = merit
            most = either[spend]
            slot = down + (gains[down, spend] < most)
        left -= spend
    part = 0
    while gains[slot, part] == 0 or gains[slot, part] < SPLIT_SHARE * most:
        part += 1
    run, feature, edge = state.run[0], state.features[slot >> 1], state.edges[slot, part]
    run.split_feature = slot >> 1
    run.split_low, run.split_high = (edge, feature.high) if slot & 1 else (feature.low, edge)
