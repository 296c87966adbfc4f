"""How far scores are past a goal, on a scale on which the effects of changes roughly add up."""

from __future__ import annotations

import torch
from torch import Tensor

from ...problem.goal import Goal, Scores
from ...problem.tolerances import DOUBLE_TINY, SINGLE_TINY

# Log-odds beyond this are squeezed, so that a probability of 0 does not dwarf all others.
PLAIN_ODDS = 5.0


def margins(goal: Goal, scores: Scores, is_probability: bool) -> Tensor:
    """(N,) numbers that pass zero about where the goal is met; NaN where the scores are."""
    confidence = scores.confidence.clamp(-1 / SINGLE_TINY, 1 / SINGLE_TINY)
    if goal.threshold is None:
        is_target = goal.wanted(confidence.shape[1])
        own, rival = (
            confidence.masked_fill(others, -torch.inf).amax(1) for others in (~is_target, is_target)
        )
        return goal.sign * (_log_odds(own, rival) if is_probability else own - rival)
    own, level = goal.aimed_at(scores).of_target(confidence), goal.threshold

    def past(level: Tensor) -> Tensor:
        if is_probability:
            return goal.sign * (_log_odds(own, 1 - own) - _log_odds(level, 1 - level))
        return goal.sign * (own - level)

    return past(level) if goal.limit is None else past(level).minimum(-past(goal.limit))


def _log_odds(first: Tensor, second: Tensor) -> Tensor:
    odds = first.clamp(min=DOUBLE_TINY).log() - second.clamp(min=DOUBLE_TINY).log()
    plain = odds.clamp(-PLAIN_ODDS, PLAIN_ODDS)
    return plain + (odds - plain).asinh() / 4
