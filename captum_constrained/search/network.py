"""The search of a network: gradient steps where values move freely, and masks where groups go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ..errors import non_negative, one_of
from ..inputs.flat import FlatProblem
from ..models.network.adapter import NetworkScorer
from ..problem.attempt import Attempt
from ..problem.budget import Budget
from ..problem.containers import image_part, join_rows
from ..problem.goal import Request
from ..problem.layout import Layout
from .boundary.boundary_steps import BoundarySteps
from .boundary.level_search import LaneTask, MakeStepper, descend
from .boundary.steppers import FixedSteps, open_search
from .masks.fewest import fewest_groups, trim
from .masks.mask_scorer import MaskScorer
from .protocol import Assignment

CPU_BATCH_ELEMENTS = 1_250_000
GPU_BATCH_ELEMENTS = 10_000_000
# Each batch waits for its slowest rows, so narrow tables, which take little room, get longer ones.
USUAL_ROWS, LARGEST_BATCH, NARROW_ELEMENTS = 4096, 16_384, 160_000


def default_batch_size(layout: Layout) -> int:
    elements = CPU_BATCH_ELEMENTS if layout.device.type == "cpu" else GPU_BATCH_ELEMENTS
    rows = max(min(USUAL_ROWS, elements // layout.width), NARROW_ELEMENTS // layout.width)
    return max(1, min(LARGEST_BATCH, rows))


@dataclass(frozen=True)
class NetworkSearch:
    """A `Search`, with the options of `ConstrainedAttribution.explain`."""

    method: str
    step_size: float | None
    refine: bool | None
    norm: int
    batch_size: int

    def __post_init__(self) -> None:
        one_of("method", self.method, ["boundary", "gradient"])
        if self.step_size is not None:
            non_negative("step_size", self.step_size)
        if self.method == "boundary":
            if self.step_size is not None:
                raise ValueError('step_size belongs to method="gradient". The default needs none.')
        elif self.refine:
            raise ValueError('method="gradient" stops at the first success. Leave refine out.')
        elif self.norm != 2:
            raise ValueError(
                f'method="gradient" steps in the 2-norm, so it cannot take norm={self.norm}.'
            )

    def pieces(self, problem: FlatProblem, request: Request, budget: Budget) -> Sequence[Tensor]:
        return problem.rows.split(max(1, self.batch_size // request.directions))

    def run(self, assignment: Assignment[FlatProblem, NetworkScorer]) -> Attempt:
        problem, scorer, budget = assignment.problem, assignment.scorer, assignment.budget
        allowed, distance, network = problem.allowed, problem.distance, scorer.network
        first, scorer.first = scorer.first, None
        assert first
        outputs, refine, opening = first.outputs.detach(), self._refines(assignment), None
        is_coupled = allowed.is_coupled and not allowed.keeps
        if allowed.replacement is None or is_coupled or self.method != "boundary":
            # Both directions follow the same gradient, so the first one's goal serves for both.
            goal = assignment.goals.take(torch.arange(len(allowed), device=outputs.device))
            opening = open_search(network.link, first, goal, allowed, distance, budget.max_steps)
        del first  # Its graph is as large as that of a step.

        def search(lanes: Tensor, rows: Tensor) -> Attempt:
            goal = assignment.goals.take(lanes)
            posed = allowed.take(rows), goal, distance.take(rows)
            masks = partial(
                MaskScorer, network.take(rows), outputs[rows], *posed, budget, self.batch_size
            )
            if opening is None:
                return fewest_groups(masks(), refine)
            level = network.link.level(outputs[rows], goal)
            task = LaneTask(network.take(rows), *posed, level, opening.take(rows))
            stepped = descend(task, self._stepper(budget, refine), budget, self.batch_size)
            return stepped if allowed.replacement is None else trim(masks(), stepped)

        batches = (each.split(self.batch_size) for each in (assignment.lanes, assignment.rows))
        return join_rows(list(map(search, *batches)))

    def _refines(self, assignment: Assignment[FlatProblem, NetworkScorer]) -> bool:
        """Refining hardly changes the map of an image, so `attribute` leaves it out there."""
        if self.refine is not None:
            return self.refine
        allowed = assignment.problem.allowed
        is_image = image_part(allowed.layout.pieces(allowed.origin)) is not None
        return not (assignment.attributing and is_image)

    def _stepper(self, budget: Budget, refine: bool) -> MakeStepper:
        if self.method == "boundary":
            return partial(BoundarySteps, max_steps=budget.max_steps, refine=refine)
        return partial(FixedSteps, size=1.0 if self.step_size is None else self.step_size)
