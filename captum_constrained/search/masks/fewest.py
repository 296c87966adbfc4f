"""The fewest groups to hide, or to keep: gradients shortlist them, and forward passes decide.

A run chooses groups until the goal is met, and then drops whatever is not needed. Later runs
look for a cheaper set. All lanes (a lane is one row with one goal) move together, as masks over
their groups, and no lane's choices depend on another's.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...problem.attempt import Attempt
from ...problem.batch import where_true
from .mask_scorer import MaskScorer

# For each run: how far the remaining groups are faded where the gradient is taken, and the share
# of the best set so far that it starts from. At the input itself, a gradient says little about
# changing a group whole.
RUNS = ((0.5, 0.0), (0.2, 0.0), (0.35, 0.5))
REFINING_SHARE = 0.25
SHORTLIST = 4
MEMORY = 0.5  # The weight of earlier estimates of a group's gain, beside a new gradient.
WORTHY = 0.4  # A block is chosen along with the best one if it gains at least this share of that.
PLANNED_ROUNDS = 12
LEAST_TESTED, MOST_TESTED = 2, 32


@dataclass
class Sets:
    """One set of chosen groups for each lane.

    Attributes:
        chosen: (N, G) mask.
        margin: (N,) the margin with those chosen.
        worth: (N, G) how much each member added to the margin, when that was last measured.
    """

    chosen: Tensor
    margin: Tensor
    worth: Tensor

    def adopt(self, lanes: Tensor, other: Sets) -> None:
        """Take the other's sets where the (N,) mask is true."""
        self.chosen = torch.where(lanes[:, None], other.chosen, self.chosen)
        self.worth = torch.where(lanes[:, None], other.worth, self.worth)
        self.margin = torch.where(lanes, other.margin, self.margin)


def fewest_groups(masks: MaskScorer, refine: bool) -> Attempt:
    """The cheapest set found that meets the goal, or else the allowed one that came closest."""
    costs = masks.costs
    best = _only(masks, masks.forced.clone(), torch.zeros_like(costs))
    for number, (fade, share) in enumerate(RUNS):
        # Another run costs as much as the last, and seldom improves a count that took many steps.
        is_cheap = masks.steps < REFINING_SHARE * (masks.steps + masks.steps_left)
        wanted = (best.margin < 0) | ((is_cheap | (not masks.counts_groups)) & refine)
        sets = _best_share(masks, best, share * wanted[:, None])
        # The first run ignores costs, as the fewest groups are likeliest to stay within a limit.
        _grow(masks, sets, best, wanted, fade, costs if number else torch.ones_like(costs))
        _prune(masks, sets)
        _keep_better(masks, best, sets, sets.margin >= 0)
    return masks.attempt(best.chosen)


def trim(masks: MaskScorer, attempt: Attempt) -> Attempt:
    """Another search's answer, without the groups that it does not need."""
    costs = masks.costs
    sets = _only(masks, masks.chosen_in(attempt.points), torch.zeros_like(costs))
    _prune(masks, sets)
    masks.steps += attempt.iterations
    return masks.attempt(sets.chosen)


def _only(masks: MaskScorer, chosen: Tensor, worth: Tensor) -> Sets:
    margin, lanes = masks.empty_margin.clone(), where_true(chosen.any(1))
    margin[lanes] = masks.margins(lanes, chosen[lanes])
    return Sets(chosen, margin, worth)


def _best_share(masks: MaskScorer, best: Sets, share: Tensor) -> Sets:
    """Where a run starts: the forced groups, and that share of the best set's worthiest members."""
    members = best.chosen & masks.optional
    rates = (best.worth / masks.costs).nan_to_num(0.0).masked_fill(~members, -math.inf)
    places = rates.argsort(dim=1, descending=True, stable=True).argsort(1)
    kept = members & (places < (share * members.sum(1, keepdim=True)).floor())
    return _only(masks, kept | masks.forced, best.worth.clone())


def _grow(
    masks: MaskScorer, sets: Sets, best: Sets, wanted: Tensor, fade: float, weights: Tensor
) -> None:
    """Choose more groups until the goal is met, or the set can no longer beat the `best`.

    Until some set has met the goal, `best` follows the allowed one that comes closest.
    """
    promise, costs = torch.zeros_like(weights), masks.costs
    stalled, record = torch.zeros_like(masks.most), sets.margin.clone()
    # Pruning may bring a set that is somewhat over the limit within it.
    ceiling = masks.most + masks.most // 4 + 1
    for number in range(int(masks.steps_left.max())):
        unused = masks.optional & ~sets.chosen
        going = wanted & (sets.margin < 0) & unused.any(1) & (sets.chosen.sum(1) < ceiling)
        going &= masks.steps_left > 0
        spent = masks.cost_of(sets.chosen) + costs.masked_fill(~unused, math.inf).amin(1)
        going &= (best.margin < 0) | (spent < masks.cost_of(best.chosen))
        lanes = where_true(going)
        if len(lanes) == 0:
            break
        faded = torch.where(unused, fade, sets.chosen.double())[lanes]
        memory = MEMORY if number else 0.0
        promise[lanes] = masks.slopes(lanes, faded).lerp(promise[lanes], memory)
        _choose_more(masks, sets, lanes, promise, weights, stalled)
        stalled = torch.where(sets.margin > record, 0, stalled + 1).clamp(max=24)
        record = record.maximum(sets.margin)
        _keep_better(masks, best, sets, going & (sets.margin < 0))


def _choose_more(
    masks: MaskScorer, sets: Sets, lanes: Tensor, promise: Tensor, weights: Tensor, stalled: Tensor
) -> None:
    """Try each block of the shortlist alone, then choose the best, or several if they add up."""
    chosen, margin, weights = sets.chosen[lanes], sets.margin[lanes, None], weights[lanes]
    blocks = _shortlist(masks, sets, lanes, promise[lanes], weights, stalled[lanes])
    is_block, sizes = blocks.any(2), blocks.sum(2).clamp(min=1)
    alone = _score(masks, lanes, chosen[:, None] | blocks, is_block)
    gains = (alone - margin).nan_to_num(0.0, 1e30, -1e30)
    per_group = ((gains / sizes)[..., None] * blocks).sum(1)
    promise[lanes] = torch.where(blocks.any(1), per_group, promise[lanes])

    # A gain counts only as far as the goal, so that the cheapest block to get there wins.
    rates = gains.minimum(-margin) / (blocks * weights[:, None]).sum(2) * (1 + 1e-9 * gains.tanh())
    rates, order = rates.masked_fill(~is_block, -math.inf).sort(dim=1, descending=True, stable=True)
    blocks = blocks.take_along_dim(order[..., None], 1)
    gains, alone = gains.gather(1, order), alone.gather(1, order)
    still_short = margin + gains.cumsum(1) - gains < 0
    room = (masks.most[lanes] - chosen.sum(1))[:, None]
    fits = (blocks.sum(2).cumsum(1) <= room) | (room <= 0)
    taken = (rates >= WORTHY * rates[:, :1]) & (gains > 0) & still_short & fits
    taken[:, 0] = True
    added = (blocks & taken[..., None]).any(1)
    several = taken.sum(1, keepdim=True) > 1
    together = _score(masks, lanes, (chosen | added)[:, None], several)[:, 0]
    adds_up = together > alone[:, 0]
    added = torch.where(adds_up[:, None], added, blocks[:, 0])
    sets.chosen[lanes] = chosen | added
    sets.margin[lanes] = torch.where(adds_up, together, alone[:, 0])
    sets.worth[lanes] = torch.where(added, per_group, sets.worth[lanes])


def _shortlist(
    masks: MaskScorer, sets: Sets, lanes: Tensor, promise: Tensor, weights: Tensor, stalled: Tensor
) -> Tensor:
    """(M, SHORTLIST, G) blocks of the most promising groups; single ones unless many are needed."""
    chosen = sets.chosen[lanes]
    unused, count = masks.optional[lanes] & ~chosen, chosen.sum(1)
    rates = (promise / weights).nan_to_num(0.0).masked_fill(~unused, -math.inf)
    order = rates.argsort(dim=1, descending=True, stable=True)
    hopes = (promise * unused).gather(1, order)
    needed = ((hopes.cumsum(1) < -sets.margin[lanes, None]) & (hopes > 0)).sum(1) + 1
    room = (masks.most[lanes] - count).clamp(min=1)
    rounds = (masks.steps_left[lanes] + 1).clamp(max=PLANNED_ROUNDS)
    # To get off a plateau, each round without progress doubles the block size.
    size = (needed.minimum(room) // rounds).maximum(count // PLANNED_ROUNDS).clamp(min=1)
    size = (size << stalled).minimum(room)
    block_of = order.argsort(1) // size[:, None]
    numbers = torch.arange(SHORTLIST, device=lanes.device)
    return (block_of[:, None] == numbers[:, None]) & unused[:, None]


def _prune(masks: MaskScorer, sets: Sets) -> None:
    """Drop members until each one that is left has been shown to be needed in that very set."""
    needed, tests = torch.zeros_like(sets.chosen), torch.zeros_like(sets.chosen, dtype=torch.long)
    while True:
        doubtful = sets.chosen & masks.optional & ~needed
        lanes = where_true((sets.margin >= 0) & doubtful.any(1) & masks.in_time)
        if len(lanes) == 0:
            return
        chosen, doubtful = sets.chosen[lanes], doubtful[lanes]
        # Least tested first, then least useful: a test must be repeated after any member goes.
        order = (sets.worth / masks.costs)[lanes].nan_to_num(0.0).argsort(dim=1, stable=True)
        turn = tests[lanes].masked_fill(~doubtful, torch.iinfo(torch.long).max).gather(1, order)
        order = order.gather(1, turn.argsort(dim=1, stable=True))
        width = (chosen.sum(1) // 4).clamp(LEAST_TESTED, MOST_TESTED).minimum(doubtful.sum(1))
        members = order[:, : int(width.max())]
        is_tested = torch.arange(members.shape[1], device=lanes.device) < width[:, None]
        singles = members[..., None] == torch.arange(chosen.shape[1], device=lanes.device)
        singles &= is_tested[..., None]
        without = _score_smaller(masks, lanes, chosen, singles, is_tested)
        tested, losses = singles.any(1), (sets.margin[lanes, None] - without).nan_to_num(0.0)
        measured = sets.worth[lanes].scatter(1, members, losses)
        sets.worth[lanes] = torch.where(tested, measured, sets.worth[lanes])
        tests[lanes] += tested
        shrunk = _drop_spare(masks, sets, lanes, singles, without)
        needed[lanes] = (needed[lanes] | tested) & ~shrunk[:, None]


def _drop_spare(
    masks: MaskScorer, sets: Sets, lanes: Tensor, singles: Tensor, without: Tensor
) -> Tensor:
    """Of the members that can each go alone, drop as many as can go together."""
    chosen = sets.chosen[lanes]
    without, order = without.sort(dim=1, descending=True, stable=True)
    spare = without >= 0
    runs = singles.take_along_dim(order[..., None], 1).cumsum(1, dtype=torch.int8) > 0
    longer = spare.clone()
    longer[:, 0] = False
    margins = _score_smaller(masks, lanes, chosen, runs, longer)
    margins[:, 0] = without[:, 0]
    lengths = torch.arange(1, spare.shape[1] + 1, device=lanes.device)
    longest = ((margins >= 0) * lengths).argmax(1, keepdim=True)
    shrunk = spare[:, 0]
    going = runs.take_along_dim(longest[..., None], 1)[:, 0] & shrunk[:, None]
    sets.chosen[lanes] = chosen & ~going
    sets.margin[lanes] = torch.where(shrunk, margins.gather(1, longest)[:, 0], sets.margin[lanes])
    return shrunk


def _score_smaller(
    masks: MaskScorer, lanes: Tensor, chosen: Tensor, dropped: Tensor, wanted: Tensor
) -> Tensor:
    """As `_score`, for `chosen` without each of `dropped`, where that breaks no constraint."""
    candidates = chosen[:, None] & ~dropped
    if masks.is_coupled:
        place, slot = wanted.nonzero(as_tuple=True)
        wanted = wanted.index_put(
            (place, slot), masks.is_allowed(lanes[place], candidates[place, slot])
        )
    return _score(masks, lanes, candidates, wanted)


def _score(masks: MaskScorer, lanes: Tensor, candidates: Tensor, wanted: Tensor) -> Tensor:
    """(M, K) margins of (M, K, G) sets where they are `wanted`, and minus infinity elsewhere."""
    place, slot = wanted.nonzero(as_tuple=True)
    margins = torch.full_like(wanted, -math.inf, dtype=torch.float64)
    margins[place, slot] = masks.margins(lanes[place], candidates[place, slot])
    return margins


def _keep_better(masks: MaskScorer, best: Sets, sets: Sets, offered: Tensor) -> None:
    """Replace `best` by the offered sets that are allowed, and cheaper or closer to the goal."""
    cheaper = masks.cost_of(sets.chosen) < masks.cost_of(best.chosen)
    better = torch.where(best.margin >= 0, cheaper & (sets.margin >= 0), sets.margin > best.margin)
    lanes = where_true(offered & better)
    allowed = torch.zeros_like(better).index_put(
        (lanes,), masks.is_allowed(lanes, sets.chosen[lanes])
    )
    best.adopt(allowed, sets)
