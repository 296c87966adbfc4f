"""A local search that finds a cheap answer quickly, and proves nothing.

Each feature in turn goes to the place on its line that is best for cost + price * shortfall. The
price rises while the point misses the goal and falls while it meets it, so the point swings across
the boundary, gaining the moves that pay and losing those that do not. Noise, which dies down,
takes it out of poor valleys.
"""

from __future__ import annotations

import math

import numpy as np

from ....compiled import Element, inner, kernel
from ....problem.primitives import MISSING
from ...program.features import cost_of, open_ranges, reach
from .boxes import left_edge, right_edge
from .lines import Lines, mark_path, move, next_step, trace
from .scoring import accept, margin_of
from .state import State

# What one pass over the features multiplies the price by.
RISE, FALL, FIRST_RISE = 4.0, 0.1, 12.0
LEAF_NOISE = 3.0  # At first, in multiples of the spread of the leaves.
PRICE_NOISE = 0.25
NEAR_BEST = 1.05  # A point that costs more than this many incumbents has to shed moves.
IDLE_TRIES, LONGEST_REST = 16, 4  # With an answer, a pass tries about this many unmoved features.
KICK_EVERY = 4  # Passes between leaps to another region, for as long as the goal is never met.

CLIMB = np.dtype(
    [
        ("spent", "f8"),
        ("margin", "f8"),  # By how much the point meets the goal; negative if it falls short.
        ("first_margin", "f8"),
        ("top_margin", "f8"),
        ("best", "f8"),
        ("spread", "f8"),
        ("seed", "u8"),
    ]
)


@kernel
def climb(
    state: State,
    lines: Lines,
    cuts: np.ndarray,
    first_cuts: np.ndarray,
    features: np.ndarray,
    own: Element,
    passes: int,
    first_cost: float,
    until: int,
) -> None:
    """Offer the search the cheapest point found in the box of `features`, a copy to work in.

    A paused search is left as it is, but for its incumbent and its limit.
    """
    run, found = state.run[0], lines.found
    if not (open_ranges(features, state.choices, run.norm) and _start(state, lines, features, own)):
        return
    scale, share = max(-own.margin, run.slack), 1 / len(features)
    price, rest = first_cost / scale, min(1 + len(features) // IDLE_TRIES, LONGEST_REST)
    for done in range(passes):
        heat, is_lost = (1 - (done + 1) / passes) ** 3, own.best == math.inf
        is_kick = is_lost and done > KICK_EVERY and done % KICK_EVERY == 0
        for column in range(len(features)):
            feature, own_cuts = features[column], cuts[first_cuts[column] : first_cuts[column + 1]]
            is_due = is_lost or feature.point != feature.anchor or (done + column) % rest == 0
            if is_due and len(own_cuts) and feature.low < feature.high and run.work < until:
                jitter = math.exp(PRICE_NOISE * (heat + 0.2) * (2 * _random(own) - 1))
                bonus = 2 * scale if is_kick else LEAF_NOISE * own.spread * heat
                _step(run, lines, own_cuts, features, own, column, price * jitter, bonus)
            if own.best == math.inf:
                price = min(price * (FIRST_RISE * 2.0**done) ** share, 1e200)
            elif own.margin > run.slack or own.spent > NEAR_BEST * own.best:
                price = min(price * FALL**share, 10 * own.best / scale)
            else:
                price *= RISE**share
    if own.best < run.best:
        cost = 0.0
        for column in range(len(features)):
            cost += cost_of(features[column], found[column], run.norm)
        accept(state, found, cost)


@kernel
def _start(state: State, lines: Lines, features: np.ndarray, own: Element) -> bool:
    """Stand on the box's cheapest point; False if that is an answer already."""
    own.spent, own.best = 0.0, math.inf
    for column in range(len(features)):
        lines.point[column] = features[column].point
        own.spent += features[column].cost
    for tree in range(len(lines.roots)):
        mark_path(lines, tree, True)
    if accept(state, lines.point, own.spent):
        return False
    own.margin = own.first_margin = own.top_margin = margin_of(lines.contrasts, state.run[0].mode)
    return True


@inner
def _random(own: Element) -> float:
    """Uniform on [0, 1), from Knuth's congruential generator."""
    own.seed = own.seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (own.seed >> np.uint64(40)) / 2**24


@inner
def _step(
    run: Element,
    lines: Lines,
    cuts: np.ndarray,
    features: np.ndarray,
    own: Element,
    column: int,
    price: float,
    bonus: float,
) -> None:
    """Move one feature to its best place, and note any answer on its line."""
    feature, contrasts, kept = features[column], lines.contrasts, lines.kept
    choices, found, per_sum = lines.choices, lines.found, 1 / run.divisor
    rest, worth = own.spent - feature.cost, price * (max(-own.margin, 0.0) + bonus)
    most = min(own.best, feature.cost + max(worth, own.best - own.spent))
    low, high = reach(feature, max(most, feature.cost), run.norm)
    run.work += 2 + trace(lines, column, low, high)
    least, chosen, cell, start = math.inf, feature.point, 0, -math.inf
    for place in range(len(contrasts)):
        kept[place] = contrasts[place].value
    while cell >= 0:
        for place in range(len(contrasts)):
            contrasts[place].value += lines.steps[cell, place] * per_sum
            lines.steps[cell, place] = 0
        cell = next_step(lines, cell, len(cuts))
        stop, margin = cuts[cell - 1] if cell >= 0 else high, margin_of(contrasts, run.mode)
        penalty = price * (max(-margin, 0.0) - bonus * _random(own) ** 3)
        # A stretch is first priced at its near end, as finding a legal value takes longer.
        value = min(max(feature.anchor, start), stop)
        cost, is_met = cost_of(feature, value, run.norm), margin > run.slack
        if cost + penalty < least or (is_met and rest + cost < own.best):
            if value == start:
                value = right_edge(feature, start, choices)
            elif value == stop:
                value = left_edge(feature, stop, choices)
            is_inside = max(start, MISSING) < value <= stop and low <= value
            cost = cost_of(feature, value, run.norm) if is_inside else math.inf
            if cost + penalty < least:
                least, chosen = cost + penalty, value
                for place in range(len(contrasts)):
                    kept[place] = contrasts[place].value
            if is_met and rest + cost < own.best:
                own.best = rest + cost
                for other in range(len(features)):
                    found[other] = value if other == column else lines.point[other]
        start = stop
    for place in range(len(contrasts)):
        contrasts[place].value = kept[place]
    if chosen != feature.point:
        move(lines, column, chosen)
    feature.point, feature.cost = chosen, cost_of(feature, chosen, run.norm)
    own.spent, own.margin = rest + feature.cost, margin_of(contrasts, run.mode)
    own.top_margin = max(own.top_margin, own.margin)
