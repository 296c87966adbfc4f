"""The default search: reach the goal, then slide along its boundary toward the origin.

Every step lands where the tangent of the margin says that the goal is just met. Until the goal
has been met the step starts from the current point. After that it starts from a point pulled
toward the origin, by less and less, which settles where the change is parallel to the gradient.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...models.network.model import Network
from ...problem.batch import dot, where_true
from ...problem.tolerances import SINGLE_TINY
from ..loop import Lanes, take_state
from .counting import GroupCount
from .restarts import WIDEST, Progress, best_random_point
from .steppers import Opening, Slopes
from .tangent import Tangent, climb

FIRST_PULL, LAST_PULL = 0.7, 0.04  # Shares of the change that a step starts by giving back.
CLOSING_STEPS = 2  # The last steps do not pull, so that the search ends on the boundary.
# A lane is finished, or is stuck, when a step moves it by less than this share of its change.
SETTLED, STUCK = 1e-3, 1e-7
LEAST_AIM = 1e-5  # Steps aim past the goal by at least this share of the first shortfall.
MOST_PROBES = 10


@dataclass
class _History:
    """What each lane remembers of its last step. Margins and lengths are float64.

    Attributes:
        shortfall: How far the first margin was from the goal.
        margin: The margin before the step.
        expected: The margin that the tangent predicted after it.
        straight: A prediction this accurate means that the margin is as good as linear.
        stride: How far the step pushed along the gradient.
        longest: Limit on the stride, lowered when steps lose ground.
        boldness: Grows while the tangent predicts well, and strengthens the pull.
        met_at: The step at which the goal was first met.
        probes: Random probes spent on getting off plateaus.
        settled: Whether the step hardly moved.
    """

    shortfall: Tensor
    margin: Tensor
    expected: Tensor
    straight: Tensor
    stride: Tensor
    longest: Tensor
    boldness: Tensor
    met_at: Tensor
    probes: Tensor
    settled: Tensor

    @classmethod
    def starting(cls, margin: Tensor) -> _History:
        zeros = torch.zeros_like(margin)
        shortfall = margin.abs().nan_to_num(posinf=1.0)
        never, ones = zeros + math.inf, zeros + 1
        return cls(shortfall, margin, margin, zeros, zeros, never, ones, zeros, zeros, zeros > 0)

    def forget(self, lanes: Tensor) -> None:
        """These lanes were sent elsewhere, so their next margin says nothing about the tangent."""
        self.margin = self.margin.masked_fill(lanes, -math.inf)
        self.expected = self.expected.masked_fill(lanes, -math.inf)
        self.settled = self.settled & ~lanes


class BoundarySteps(Slopes):
    """Steps to the linearised boundary; see the module's description."""

    def __init__(
        self, network: Network, level: Tensor, opening: Opening, max_steps: int, refine: bool
    ) -> None:
        super().__init__(network, level, opening)
        self._max_steps, self._refine = max_steps, refine
        self._round, self._batch_size = 0, len(level)
        self._past: _History
        self._progress: Progress
        self._count: GroupCount | None = None

    def finished(self, lanes: Lanes) -> Tensor:
        if self._round == 0:
            self._past = _History.starting(lanes.margin)
            self._progress = Progress.starting(lanes)
            self._count = GroupCount.starting(lanes) if lanes.distance.norm == 0 else None
        done = (self._past.settled & (lanes.margin >= 0)) if self._refine else lanes.has_met
        if self._count:
            done = done & self._count.settled(lanes)
        return done | (self._past.probes > MOST_PROBES)

    def keep(self, rows: Tensor) -> None:
        super().keep(rows)
        self._past = take_state(self._past, rows)
        self._progress = take_state(self._progress, rows)
        self._count = self._count and take_state(self._count, rows)

    def step(self, lanes: Lanes) -> Tensor:
        past, allowed, margin = self._past, lanes.allowed, lanes.margin
        gradient = self.gradient(lanes)
        distance = lanes.distance.toward(gradient)
        tangent = Tangent.at(lanes.points, gradient, distance)
        seeking, new_trial = ~lanes.has_met, torch.zeros_like(past.settled)
        if self._count:
            # A limit under which even the tangent falls short is given up at once.
            new_trial = self._count.advance(lanes, (past.expected < 0) & (self._round > 0))
            seeking, allowed = ~self._count.settled(lanes), self._count.limited(allowed)
        self._learn(lanes, seeking, new_trial)
        change = lanes.points - allowed.origin
        closing = lanes.steps >= self._max_steps - CLOSING_STEPS
        aim = self._aim(margin, seeking)
        usable = (tangent.steepness > 0) & margin.isfinite()
        rise = torch.where(usable, (aim - margin) / tangent.steepness, 0.0)
        base, sparsity = self._pulled(lanes, tangent, change, rise, seeking | closing)
        points, past.stride = climb(
            tangent,
            allowed,
            distance,
            base=base,
            rise=rise,
            tolerance=torch.where(usable, 0.5 * aim / tangent.steepness, math.inf),
            sparsity=sparsity,
            last_stride=past.stride,
            longest=past.longest,
        )
        past.margin, past.expected = margin, margin + tangent.steepness * tangent.rise(points)
        moved, size = (lanes.distance.length(step) for step in (points - lanes.points, change))
        past.straight = 0.01 * tangent.steepness * moved.square() / size.maximum(moved)
        past.settled = ~seeking & ~closing & (moved <= SETTLED * size)
        self._round += 1
        stuck = (margin < 0) & ((moved <= STUCK * size) | ~usable)
        lost = (margin < 0) & (stuck | (moved > size))
        points = self._recover(lanes, points, stuck & ~lanes.has_met, lost & ~seeking)
        return points if points.shape[1] > WIDEST else self._restart(lanes, points, new_trial)

    def _learn(self, lanes: Lanes, seeking: Tensor, new_trial: Tensor) -> None:
        """Adjust trust in the tangent to how the last step turned out."""
        past = self._past
        past.met_at = torch.where(seeking, lanes.steps + 1, past.met_at)
        if self._round == 0:
            return
        if not self._refine:  # The first success is the answer, so it must not be a wild leap.
            lost_ground = seeking & (lanes.margin < past.margin.minimum(past.expected))
            longest = torch.where(
                lost_ground & (past.stride > 0), past.stride / 3, 2 * past.longest
            )
            past.longest = torch.where(seeking & ~new_trial, longest, math.inf)
        # Where the margin is linear, a strong pull gets to the answer in a few steps.
        exact = (lanes.margin - past.expected).abs() <= past.straight
        past.boldness = torch.where(exact, (4 * past.boldness).clamp(max=256), 1.0)

    def _aim(self, margin: Tensor, seeking: Tensor) -> Tensor:
        """The margin to aim for: past zero by about what the tangent last overstated.

        Aiming at zero itself would creep up on a curved boundary and never cross it.
        """
        past = self._past
        overstated = (past.expected - margin).clamp(min=0).minimum(past.shortfall).nan_to_num(0.0)
        # The error of a long step is no guide to that of the short one that is left.
        to_get_there = 1.5 * overstated.minimum((-margin).clamp(min=0) + 0.1 * past.shortfall)
        aim = torch.where(seeking, to_get_there, overstated)
        return aim.nan_to_num(0.0, 0.0) + LEAST_AIM * past.shortfall

    def _pulled(
        self, lanes: Lanes, tangent: Tangent, change: Tensor, rise: Tensor, hold: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """The point to climb from, and for the 1-norm how much to shrink each change."""
        past = self._past
        if not lanes.has_met.any():
            return lanes.points, None
        span = (self._max_steps - CLOSING_STEPS - past.met_at).clamp(min=1)
        progress = ((lanes.steps - past.met_at) / span).clamp(0, 1)
        # Strong pulls cover ground, and the weak ones that follow let the lane settle.
        pull = LAST_PULL + (FIRST_PULL - LAST_PULL) * (1 + torch.cos(math.pi * progress)) / 2
        pull = torch.where(hold, 0.0, pull * past.boldness)
        # A lane that is well past the goal can give that share of its change straight back.
        surplus = (-rise / dot(tangent.slope, change).clamp(min=SINGLE_TINY)).clamp(0, FIRST_PULL)
        sparsity, shrink = None, pull.clamp(max=1).maximum(surplus)
        if lanes.distance.norm == 1:
            steps = lanes.distance.scaled(change).abs()
            typical = dot(steps, steps) / steps.sum(1).clamp(min=SINGLE_TINY)
            sparsity, shrink = pull * typical, surplus
        return torch.addcmul(lanes.points, -shrink[:, None].to(change.dtype), change), sparsity

    def _recover(self, lanes: Lanes, points: Tensor, stranded: Tensor, strayed: Tensor) -> Tensor:
        """Where the gradient leads nowhere: back toward a success, or else try a random point."""
        past = self._past
        if not (stranded | strayed).any():
            return points
        past.probes = past.probes + stranded
        random = torch.Generator().manual_seed(self._round)
        noise = torch.randn(1, points.shape[1], generator=random).to(points)
        spread = (0.03 * 2 ** past.probes[:, None]).to(points)
        probe = lanes.allowed.origin + _unit(lanes) * spread * noise
        # A jump into undefined outputs is undone by halves, as a stray step is.
        back = (strayed | ~lanes.margin.isfinite())[:, None]
        other = lanes.project(torch.where(back, (lanes.points + lanes.best) / 2, probe))
        redirected = stranded | strayed
        past.forget(redirected)
        return torch.where(redirected[:, None], other, points)

    def _restart(self, lanes: Lanes, points: Tensor, new_trial: Tensor) -> Tensor:
        """Send the lanes that have stopped nearing the goal somewhere else."""
        # A new limit on groups is a fresh start already, and costs no random draws.
        past, stalled = self._past, self._progress.stalled(lanes, excused=lanes.has_met | new_trial)
        rows = where_true(stalled)
        if len(rows) == 0:
            return points
        past.forget(stalled)
        past.longest = past.longest.masked_fill(stalled, math.inf)
        some = take_state(lanes, rows)
        network = self._network.take(rows)
        fresh = best_random_point(network, some, _unit(some), self._round, self._batch_size)
        return points.index_copy(0, rows, fresh)


def _unit(lanes: Lanes) -> Tensor:
    """The usual size of a feature."""
    if lanes.distance.scale is not None:
        return lanes.distance.scale
    return lanes.allowed.origin.square().mean(1, keepdim=True).sqrt().clamp(min=0.1)
