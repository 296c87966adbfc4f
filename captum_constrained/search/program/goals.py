"""Ranges and sets of classes, as conditions on a model's outputs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...models.estimator.links import Condition, Link
from ...problem.goal import Goal


def conditions_of(link: Link, goal: Goal) -> list[list[Condition]]:
    """For each row, conditions of which any one meets the goal."""
    plain = Goal(goal.target, goal.rising, goal.threshold)
    if goal.among is not None:
        rows, targets = goal.among.nonzero().T
        found: list[list[Condition]] = [[] for _ in goal.target]
        each = link.conditions(replace(plain.take(rows), target=targets))
        for row, conditions in zip(rows.tolist(), each, strict=True):
            found[row] += conditions
        return found
    if goal.limit is None:
        return link.conditions(plain)
    far = link.conditions(Goal(goal.target, ~goal.rising, goal.limit))
    return [
        [both(first, second) for first in firsts for second in seconds]
        for firsts, seconds in zip(link.conditions(plain), far, strict=True)
    ]


def both(first: Condition, second: Condition) -> Condition:
    """The two must be of the kind in which every contrast has to hold, as a regressor's are."""
    surer = None
    if first.surer or second.surer:
        surer = both(first.surer or first, second.surer or second)
    contrasts = np.concatenate([first.contrasts, second.contrasts]).astype(first.contrasts.dtype)
    return Condition(contrasts, first.mode, max(first.noise, second.noise), surer)
