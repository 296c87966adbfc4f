"""The forest's outputs at a point, and how they stand against the goal."""

from __future__ import annotations

import math

import numpy as np

from ....compiled import inner, kernel
from ....models.estimator.links import ALL, SOFTMAX_UP
from ....models.trees.traversal import add_leaves
from ....problem.tolerances import DOUBLE_TINY, FOREST_GAP
from .state import State

MISSED, DOUBTFUL, MET = range(3)


@kernel
def judge(state: State, point: np.ndarray) -> int:
    """Whether `point` meets the goal, in the model's own arithmetic. Sets the contrasts' values."""
    run, outputs, contrasts = state.run[0], state.outputs, state.contrasts
    for output in range(len(outputs)):
        outputs[output] = 0.0
    add_leaves(state.nodes, state.roots, state.outputs_of, state.values, point, outputs)
    for output in range(len(state.bases)):
        outputs[output] = outputs[output] / run.divisor + state.bases[output]
    run.work += 4 * len(state.roots)
    for contrast in contrasts[: run.contrasts]:
        contrast.value = outputs[contrast.plus] - outputs[contrast.minus] - contrast.level
    return standing(contrasts[: run.contrasts], run.mode, run.noise)


@inner
def margin_of(contrasts: np.ndarray, mode: int) -> float:
    """By how much contrasts with their values set meet the goal; negative if they miss it."""
    least, total = math.inf, 0.0
    for place in range(len(contrasts)):
        value = contrasts[place].value
        least = min(least, value)
        if mode != ALL:
            total += math.exp(-value if mode == SOFTMAX_UP else value)
    if mode == ALL:
        return least
    return -math.log(total) if mode == SOFTMAX_UP else math.log(total)


@inner
def standing(contrasts: np.ndarray, mode: int, noise: float) -> int:
    """Whether contrasts with their values set meet the goal; DOUBTFUL within `noise` of it."""
    margin, tied = margin_of(contrasts, mode), False
    for contrast in contrasts:
        tied |= contrast.strict and contrast.value == 0
    if noise > 0 and abs(margin) <= noise:
        return DOUBTFUL
    return MET if margin >= 0 and not tied else MISSED


@kernel
def accept(state: State, point: np.ndarray, cost: float) -> bool:
    """Make `point` the incumbent if it meets the goal."""
    run = state.run[0]
    verdict = judge(state, point)
    if verdict == DOUBTFUL:
        run.doubt = min(run.doubt, cost)
    if verdict == MET and cost < run.best:
        run.best, run.limit = cost, min(run.limit, just_below(cost, run.norm))
        for column in range(len(point)):
            state.best[column] = point[column]
    return verdict == MET


@kernel
def just_below(cost: float, norm: int) -> float:
    return cost - 0.5 if norm == 0 else cost * (1 - FOREST_GAP)


@kernel
def score_by(state: State, chosen: int) -> None:
    """Make one contrast the score that bounds work with."""
    run, mix, contrast = state.run[0], state.mix, state.contrasts[chosen]
    for output in range(len(mix)):
        mix[output] = 0.0
    mix[contrast.plus] += 1.0
    mix[contrast.minus] -= 1.0
    run.constant = _mixed_bases(state) - contrast.level


@kernel
def score_by_tangent(state: State) -> None:
    """Make the score a linear mix of the contrasts that is at least zero wherever the goal is met.

    For ALL that is the worst contrast. For a rising softmax it is the tangent at the point last
    judged, which lies above the concave log-odds everywhere.
    """
    run, mix = state.run[0], state.mix
    contrasts = state.contrasts[: run.contrasts]
    worst = 0
    for position in range(len(contrasts)):
        if contrasts[position].value < contrasts[worst].value:
            worst = position
    if run.mode == ALL:
        score_by(state, worst)
        return
    total = constant = 0.0
    for output in range(len(mix)):
        mix[output] = 0.0
    for contrast in contrasts:
        total += math.exp(contrasts[worst].value - contrast.value)
    for contrast in contrasts:
        weight = math.exp(contrasts[worst].value - contrast.value) / total
        mix[contrast.plus] += weight
        mix[contrast.minus] -= weight
        constant += weight * (math.log(max(weight, DOUBLE_TINY)) - contrast.level)
    run.constant = _mixed_bases(state) + constant


@kernel
def _mixed_bases(state: State) -> float:
    total = 0.0
    for output in range(len(state.bases)):
        total += state.mix[output] * state.bases[output]
    return total


@kernel
def set_worths(state: State, start: int, stop: int) -> None:
    """Work out what each of these leaves adds to the current score."""
    run, leaves, values = state.run[0], state.leaves, state.values
    mix, outputs_of = state.mix, state.outputs_of
    for position in range(start, stop):
        leaves[position].worth = 0.0
    for offset in range(values.shape[1]):
        if values.shape[1] > 1 and mix[offset] == 0:
            continue
        for position in range(start, stop):
            leaf = leaves[position]
            leaf.worth += (
                mix[outputs_of[leaf.tree] + offset] * values[leaf.row, offset] / run.divisor
            )
    run.work += (stop - start) // 4
