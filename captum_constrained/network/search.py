"""Searching a batch in pieces that fit the model, both directions at once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from ..core.budget import Budget
from ..core.goal import Goal, Request, Scores
from ..core.loop import Attempt
from ..core.problem import Problem
from ..core.verdict import Verdict, verify, verify_no_rows
from ..projectors.geometry.batch import where_true
from ..projectors.geometry.emptiness import proved_single
from ..projectors.geometry.layout import Layout
from .kinds import read
from .level_search import LaneTask, MakeStepper, descend
from .levels import is_all_discrete
from .model import Network
from .modes import EvaluationMode
from .outputs import Reading
from .removal import fewest_groups, trim
from .slopes import open_search
from .trials import Trials

CPU_BATCH_ELEMENTS = 1_250_000
GPU_BATCH_ELEMENTS = 10_000_000
LARGEST_BATCH = 4096


@dataclass(frozen=True)
class Method:
    """How to search.

    Attributes:
        make_stepper: Starts the gradient steps; None to choose whole groups instead.
        refine: Whether choosing groups goes on after its first answer.
    """

    make_stepper: MakeStepper | None
    refine: bool = False


@dataclass(frozen=True)
class _Piece:
    reading: Reading
    outputs: Tensor
    goals: list[Goal]
    attempts: list[Attempt]


def default_batch_size(layout: Layout) -> int:
    elements = CPU_BATCH_ELEMENTS if layout.device.type == "cpu" else GPU_BATCH_ELEMENTS
    return max(1, min(LARGEST_BATCH, elements // layout.width))


def search(
    network: Network,
    problem: Problem,
    request: Request,
    method: Method,
    budget: Budget,
    batch_size: int,
    is_printed: bool,
) -> list[Verdict]:
    """Search every row and check the results; one verdict for each direction."""
    origin = problem.allowed.origin
    if len(origin) == 0:
        nothing = Scores(origin.new_zeros(0, 1).double(), origin.new_zeros(0, 1).bool())
        return verify_no_rows(problem, request, nothing)

    network = replace(network, may_be_flat=is_all_discrete(problem.allowed))
    budget = budget.for_one_of(request.directions)
    rows = torch.arange(len(origin), device=origin.device)
    batches = rows.split(max(1, batch_size // request.directions))
    work = partial(_search_piece, network, problem, request, method, budget, batch_size)
    pieces = budget.map(work, batches, [len(batch) for batch in batches])
    network = replace(network, reading=pieces[0].reading)
    before = network.reading.scores(torch.cat([piece.outputs for piece in pieces]))
    return [
        verify(
            problem,
            Goal.joined([piece.goals[direction] for piece in pieces]),
            before,
            Attempt.joined([piece.attempts[direction] for piece in pieces]),
            lambda points, rows: network.take(rows).score(points, batch_size),
            is_printed,
        )
        for direction in range(request.directions)
    ]


def _search_piece(
    network: Network,
    problem: Problem,
    request: Request,
    method: Method,
    budget: Budget,
    batch_size: int,
    rows: Tensor,
) -> _Piece:
    with EvaluationMode(network.forward_func) as mode:
        network = network.take(rows)
        allowed, distance = problem.allowed.take(rows), problem.distance.take(rows)
        with mode.watching():
            first = network.forward(allowed.origin)
        reading = read(network, first, mode.modules)
        reading.check_request(request, first.outputs)
        network = replace(network, reading=reading)
        outputs = first.outputs.detach()
        before = reading.scores(outputs)
        goals = request.take(rows).goals(before, first.target)
        if method.make_stepper:
            opening = open_search(reading, first, goals[0], allowed, distance, budget.max_steps)
        del first

        # Lane i is row i % N in direction i // N.
        row_of = torch.arange(len(rows), device=rows.device).repeat(len(goals))
        goal, forced = Goal.joined(goals), problem.forced[rows]
        movable = ~problem.empty[rows] & (forced | ~proved_single(allowed))
        wanted = movable[row_of] & (forced[row_of] | ~goal.met(before.take(row_of)))
        level = reading.level(outputs[row_of], goal)
        attempt = Attempt.unchanged(allowed.origin[row_of])
        for lanes in where_true(wanted).split(batch_size) if wanted.any() else ():
            own = row_of[lanes]
            own_network, stepped = network.take(own), None
            arguments = allowed.take(own), goal.take(lanes), distance.take(own)
            if method.make_stepper:
                task = LaneTask(own_network, *arguments, level[lanes], opening.take(own))
                stepped = descend(task, method.make_stepper, budget, batch_size)
            if stepped and allowed.replacement is None:
                attempt.put(lanes, stepped)
                continue
            trials = Trials(own_network, outputs[own], *arguments, budget, batch_size)
            found = trim(trials, stepped) if stepped else fewest_groups(trials, method.refine)
            attempt.put(lanes, found)
    return _Piece(reading, outputs, goals, attempt.split(len(rows)))
