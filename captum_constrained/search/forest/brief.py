"""The search behind `attribute`: an answer near the smallest, in a time that suits the forest."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...models.estimator.links import Condition
from ...problem.budget import Budget
from ..program.instance import Answer, RowProblem
from .anytime import RowSearch
from .climber import Climber
from .workspace import WORK_PER_STEP, Workspace

FEWEST_PASSES, MOST_PASSES, NODES_PER_PASS = 10, 24, 2_000
LEAST_WORK, MOST_WORK = 2 * WORK_PER_STEP, 300 * WORK_PER_STEP
# The last of the score is by far the dearest, so a row that falls short gives up this share of it.
GIVEN_UP = 1 / 32


def brief_answer(
    workspace: Workspace,
    row: RowProblem,
    goals: Sequence[Condition],
    budget: Budget,
    climber: Callable[[], Climber] | None,
    may_fall_short: bool,
) -> Answer:
    """If it `may_fall_short`, a goal out of reach gets a point near it, at an infinite cost."""
    search = RowSearch(workspace, row, goals, budget, climber)
    if climber is None:
        return search.answer()
    if may_fall_short and not budget.is_default:  # A second try at a row that could not move.
        return search.brief_answer(FEWEST_PASSES // 3, 0)
    nodes = len(workspace.ensemble.nodes)
    passes = min(FEWEST_PASSES + nodes // NODES_PER_PASS, MOST_PASSES)
    answer = search.brief_answer(passes, min(max(nodes // 2, LEAST_WORK), MOST_WORK))
    if answer.point is not None or not may_fall_short or len(goals) != 1 or search.is_late:
        return answer
    first, top = climber().margins
    if not first < top < 0:
        return answer
    nearer = goals[0].loosened(min(-top - GIVEN_UP * first, -(first + top) / 2))
    near = RowSearch(workspace, row, [nearer], budget.share(0.25), climber).brief_answer(passes, 0)
    return replace(answer, point=near.point, cost=math.inf, steps=answer.steps + near.steps)
