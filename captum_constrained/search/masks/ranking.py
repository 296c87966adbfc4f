"""A score for every group, from two questions: is the target lost without it, and kept with it?

Gradients rank all groups. The first places are then settled a round at a time: each of the next few
groups joins those already placed, and forward passes score the set both hidden and shown alone.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...inputs.flat import FlatProblem
from ...models.network.adapter import NetworkScorer
from ...models.network.feature_maps import is_compiled
from ...problem.budget import Budget
from ...problem.goal import Goal
from .fading import Fading, unit
from .mask_scorer import MaskScorer


class Round(NamedTuple):
    """Whether it starts with new gradients, how many groups it tests, and how many it places."""

    estimates_again: bool
    tested: int
    placed: int

    @property
    def steps(self) -> int:
        """A step is a gradient, or the two forward passes that test a group."""
        return 2 * self.estimates_again + self.tested


# How much of the input is left where the first gradients are taken, the most telling first. At the
# input itself, a gradient says little about hiding a group whole.
FADES = (0.45, 0.7, 0.2)
# The same for the unplaced groups, beside placed ones that are hidden and that are shown.
BESIDE_HIDDEN, BESIDE_SHOWN = 0.6, 0.3
ROUNDS = (
    Round(False, 4, 1),
    Round(False, 4, 1),
    Round(True, 4, 2),
    Round(True, 4, 2),
    Round(True, 0, 4),
    Round(True, 0, 10),
)
DEFAULT_STEPS = len(FADES) + sum(each.steps for each in ROUNDS)
DEMOTION = 0.6  # The promise of a round's worst group is multiplied by this.
SOFTNESS = 0.05  # Unsigned scores approach zero, in order, below this share of the largest.


@dataclass(frozen=True)
class RegionRanking:
    """A `Ranking` of the groups that `Hide` has chosen."""

    batch_size: int

    def pieces(self, problem: FlatProblem) -> Sequence[Tensor]:
        return problem.rows.split(max(1, self.batch_size // len(FADES)))

    def run(
        self, problem: FlatProblem, scorer: NetworkScorer, goal: Goal, budget: Budget, signed: bool
    ) -> Tensor:
        allowed, first, scorer.first = problem.allowed, scorer.first, None
        if first is None:
            return allowed.origin.clone()
        network, outputs = scorer.network, first.outputs.detach()
        compiled = is_compiled(first.outputs)
        del first
        # At a threshold of one half, a margin is the target's log-odds.
        goal = replace(goal, rising=torch.ones_like(goal.rising))
        goal = replace(goal, threshold=torch.full_like(goal.target, 0.5, dtype=torch.float64))
        masks = MaskScorer(
            network, outputs, allowed, goal, problem.distance, budget, self.batch_size
        )
        steps = DEFAULT_STEPS if budget.is_default else budget.max_steps
        with masks.charging(masks.lanes):
            fading = Fading(network, allowed, goal, self.batch_size, compiled)
            fades = allowed.origin.new_tensor(FADES[:steps]).view(-1, 1, 1)
            effects = fading.effects(fades.expand(-1, *masks.optional.shape))
        is_confidence, unplaced = network.link.kind != "score", torch.full_like(effects, math.inf)
        standings, filled = _Standings(masks, fading, is_confidence, effects.clone(), unplaced), 0
        for planned in _rounds(steps):
            if filled >= masks.optional.sum(1).max() or not masks.in_time.any():
                break
            standings.play(planned, filled)
            filled += planned.placed
        scores = _in_order(effects, standings.order, masks.optional, signed)
        return allowed.groups.spread(scores.to(allowed.origin.dtype))


def _rounds(steps: int) -> list[Round]:
    """As many of `ROUNDS` as the steps pay for. Steps to spare lengthen the shortlists."""
    spare, rounds = steps - len(FADES), []
    longer = max(0, steps - DEFAULT_STEPS) // len(ROUNDS)
    for planned in ROUNDS:
        spare -= planned.steps + longer
        if spare >= 0:
            tested = planned.tested + longer
            rounds.append(planned._replace(tested=tested if tested > planned.placed else 0))
    return rounds


@dataclass
class _Standings:
    """The groups of each lane that have been placed, and the promise of the others.

    Attributes:
        promise: (N, G) the present estimate of each group.
        place: (N, G) counted from 0; infinite for a group that has none yet.
    """

    masks: MaskScorer
    fading: Fading
    is_confidence: bool
    promise: Tensor
    place: Tensor

    @property
    def order(self) -> Tensor:
        """(N, G) the groups, best first. Those that cannot be hidden come last."""
        promise = self.promise.masked_fill(~self.masks.optional, -math.inf)
        order = promise.argsort(dim=1, descending=True, stable=True)
        return order.gather(1, self.place.gather(1, order).argsort(dim=1, stable=True))

    def play(self, planned: Round, filled: int) -> None:
        """Fill the places after the first `filled`."""
        if planned.estimates_again:
            self._estimate_again()
        shortlist = self.order[:, filled : filled + max(planned.tested, planned.placed)]
        is_listed = self.masks.optional.gather(1, shortlist)
        if planned.tested:
            merit = self._merit(shortlist, is_listed)
            shortlist = shortlist.gather(1, merit.argsort(dim=1, descending=True, stable=True))
            self.promise[self.masks.lanes, shortlist[:, -1]] *= DEMOTION
        places = filled + torch.arange(shortlist.shape[1]).to(self.place)
        places = places.where(is_listed & (places < filled + planned.placed), math.inf)
        self.place.scatter_(1, shortlist, places)

    def _estimate_again(self) -> None:
        """What a group adds depends on those before it: they may already do its work."""
        placed = self.place.isfinite()
        hidden, alone = torch.where(placed, 0, BESIDE_HIDDEN), torch.where(placed, 1, BESIDE_SHOWN)
        with self.masks.charging(self.masks.lanes):
            fresh = self.fading.effects(torch.stack([hidden, alone]))
        self.promise = unit(self.promise * ~placed) + unit(fresh * ~placed)

    def _merit(self, shortlist: Tensor, is_listed: Tensor) -> Tensor:
        """(N, K) with each listed group added to those placed, what they keep less what is left."""
        lanes, slots = is_listed.nonzero(as_tuple=True)
        sets = self.place.isfinite()[lanes].scatter(1, shortlist[lanes, slots, None], True)
        margins = self.masks.margins(lanes.repeat(2), torch.cat([sets, ~sets]))
        without, alone = margins.view(2, -1)
        if self.is_confidence:
            # The root of the share of confidence, so that differences between small shares count.
            whole = F.logsigmoid(self.masks.empty_margin[lanes])
            without, alone = (((F.logsigmoid(each) - whole) / 2).exp() for each in (without, alone))
            alone = alone.clamp(max=1)
        merit = torch.full_like(shortlist, -math.inf, dtype=torch.float64)
        return merit.index_put((lanes, slots), (alone - without).nan_to_num(0.0))


def _in_order(effects: Tensor, order: Tensor, ranked: Tensor, signed: bool) -> Tensor:
    """(N, G) the estimates, handed out again in `order`, with a largest size of 1."""
    sizes = effects.masked_fill(~ranked, -math.inf).sort(descending=True).values
    scores = torch.empty_like(effects).scatter_(1, order, sizes).masked_fill(~ranked, 0)
    scores = F.normalize(scores, math.inf, eps=1e-300)
    if signed:
        return scores
    # Taking absolute values would put the regions that count against the target on top.
    return F.softplus(scores, 1 / SOFTNESS) * (ranked & scores.any(1, keepdim=True))
