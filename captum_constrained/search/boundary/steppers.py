"""The network's side of the search loop: margins, and their gradients on demand."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...models.network.model import Network, Pass
from ...models.network.outputs import NetworkLink
from ...problem.allowed import AllowedSet
from ...problem.distance import Distance
from ...problem.formula import through_sources
from ...problem.goal import Goal
from ..loop import Lanes

MOST_RIVALS = 9


@dataclass(frozen=True)
class Opening:
    """The tangent of each lane's strength at the origin, and the gradients that it took."""

    strength: Tensor
    gradient: Tensor
    cost: Tensor

    def take(self, rows: Tensor) -> Opening:
        return Opening(self.strength[rows], self.gradient[rows], self.cost[rows])


def open_search(
    link: NetworkLink, first: Pass, goal: Goal, allowed: AllowedSet, distance: Distance, steps: int
) -> Opening:
    """The first gradient. To unseat the top class, that of the rival which is nearest to winning.

    The runner-up need not be nearest: a class further behind may climb faster.
    """
    with torch.enable_grad():
        strength = link.strength(first.outputs, goal)
        logits = link.logits(first.outputs)
        rivals = min(logits.shape[1] - 1, steps // 6, MOST_RIVALS)
        contested = goal.threshold is None and goal.versus is None
        contested &= not link.is_independent(first.outputs)
        if not contested or rivals < 2 or goal.rising.all():
            cost = torch.ones_like(goal.target)
            return Opening(strength.detach(), first.gradient(strength), cost)
        ranked = logits.scatter(1, goal.target[:, None], -math.inf).topk(rivals).values
        leads = [goal.of_target(logits) - rival for rival in ranked.unbind(1)]
    lower, upper = allowed.box()
    reach = (lower < upper) * (1.0 if distance.scale is None else distance.scale)
    strength, gradient = leads[0].detach(), first.gradient(leads[0], keep_graph=True)
    dual = 2 if distance.norm == 2 else math.inf
    for lead in leads[1:]:
        other = first.gradient(lead, keep_graph=True)
        rate, best_rate = ((g * reach).norm(dual, 1) for g in (other, gradient))
        nearer = ~goal.rising & (lead.detach() * best_rate < strength * rate)
        strength = torch.where(nearer, lead.detach(), strength)
        gradient = torch.where(nearer[:, None], other, gradient)
    return Opening(strength, gradient, torch.where(goal.rising, 1, rivals))


class Slopes:
    """Scores lanes, and gives the gradient of their margins. Steppers build on it."""

    def __init__(self, network: Network, level: Tensor, opening: Opening) -> None:
        self._network, self._level = network, level
        self._opening: Opening | None = opening
        self._pass: tuple[Pass, Tensor] | None = None
        self._kept: Tensor | None = None

    def margin(self, lanes: Lanes) -> Tensor:
        self._kept = None
        if self._opening and torch.equal(lanes.points, lanes.allowed.origin):
            strength = self._opening.strength
        else:
            forward = self._network.forward(lanes.points)
            with torch.enable_grad():
                strength = self._network.link.strength(forward.outputs, lanes.goal)
            self._pass = forward, strength
            if self._opening:
                strength = self._reopen(lanes, self._opening)
        return lanes.goal.sign * (strength.detach() - self._level)

    def _reopen(self, lanes: Lanes, opening: Opening) -> Tensor:
        """Replace the opening of the lanes that a constraint forced away from the origin."""
        assert self._pass
        forward, strength = self._pass
        moved = (lanes.points != lanes.allowed.origin).any(1)
        self._opening = Opening(
            torch.where(moved, strength.detach(), opening.strength),
            torch.where(moved[:, None], forward.gradient(strength), opening.gradient),
            opening.cost,
        )
        return self._opening.strength

    def keep(self, rows: Tensor) -> None:
        self._network, self._level = self._network.take(rows), self._level[rows]
        self._opening = self._opening and self._opening.take(rows)
        self._kept = rows

    def gradient(self, lanes: Lanes) -> Tensor:
        """(N, D) gradient of the margin at the points last scored."""
        if self._opening:
            gradient = self._opening.gradient
            lanes.steps += self._opening.cost - 1
        else:
            assert self._pass
            gradient = self._pass[0].gradient(self._pass[1])
            gradient = gradient if self._kept is None else gradient[self._kept]
        self._opening = self._pass = None
        gradient = through_sources(lanes.allowed.formulas, lanes.points, gradient)
        return gradient.mul_(lanes.goal.sign[:, None].to(gradient.dtype))


class FixedSteps(Slopes):
    """Steps of one length along the gradient. The paper's are a fixed multiple of it."""

    def __init__(self, network: Network, level: Tensor, opening: Opening, size: float) -> None:
        super().__init__(network, level, opening)
        self._size = size

    def finished(self, lanes: Lanes) -> Tensor:
        return lanes.has_met

    def step(self, lanes: Lanes) -> Tensor:
        direction = self.gradient(lanes)
        scale = lanes.distance.toward(direction).scale
        if scale is not None:
            direction = direction * scale.square()
        length = lanes.distance.length(direction).clamp(min=torch.finfo(direction.dtype).tiny)
        return lanes.project(lanes.points + self._size * (direction / length[:, None]))
