"""The depth-first loop. It returns to Python to pause, so it can be timed and interrupted."""

from __future__ import annotations

import math

import numpy as np

from ....compiled import kernel
from ....models.estimator.links import SOFTMAX_DOWN
from ...program.features import open_ranges
from ...program.intervals import follow, is_legal
from .bound import bound_gain, least_cost
from .boxes import left_edge, narrow, right_edge, undo_to
from .leaves import current_score, filter_leaves, gather
from .rules import point_obeys, tighten
from .scoring import DOUBTFUL, accept, judge, just_below, score_by, score_by_tangent, set_worths
from .state import FINISHED, NEEDS_SOLVING, PAUSED, TOO_LARGE, State, with_room

MOST_LEAVES_HELD = 2_000_000
DROPPED, SPLIT, UNSOLVED, GIVEN_UP = range(4)


@kernel
def begin(state: State, low: np.ndarray, high: np.ndarray, limit: float) -> None:
    """Start a search of the box from `low` to `high`, for points that cost less than `limit`."""
    run, features, in_group = state.run[0], state.features, state.in_group
    run.limit, run.pending = min(limit, just_below(run.best, run.norm)), False
    run.trail = run.depth = run.changed = run.stop = run.gathered = 0
    run.spent = run.bound = 0.0
    run.work += len(features) // 2
    for column, feature in enumerate(features):
        feature.low, feature.high = low[column], high[column]
        in_group[feature.group] = feature.is_derived  # So that it never adds to the count.
    if not open_ranges(features, state.choices, run.norm):
        return
    for feature in features:
        run.spent += feature.cost
        if feature.point != feature.origin:
            run.changed += in_group[feature.group] == 0
            in_group[feature.group] += 1
    if run.norm == 0:
        run.spent = run.changed
    run.pending = run.is_fresh = True


@kernel
def advance(state: State, until: int) -> int:
    """Search until the box is exhausted, `work` reaches `until`, or a node needs outside help."""
    run = state.run[0]
    while run.pending or _backtrack(state):
        if run.work >= until:
            return PAUSED
        if run.stop > MOST_LEAVES_HELD:
            return TOO_LARGE
        outcome = _visit(state)
        if outcome == GIVEN_UP:
            return TOO_LARGE
        run.pending = False
        if outcome == UNSOLVED:
            return NEEDS_SOLVING
        if outcome == SPLIT:
            _branch(state)
    return FINISHED


@kernel
def resolve(state: State, point: np.ndarray, cost: float) -> None:
    """Take the current box's cheapest point that obeys the rules, as found outside the kernel.

    If it misses the goal, the box is cut between it and the point that ignores the rules.
    """
    if not accept(state, point, cost) and _split_from(state, point):
        _branch(state)


@kernel
def _split_from(state: State, point: np.ndarray) -> bool:
    """Set the run's split to a threshold between `point` and the cheapest one, if there is any."""
    run, features, nodes = state.run[0], state.features, state.nodes
    for root in state.roots:
        node = nodes[root]
        while node.feature >= 0:
            feature, goes_left = features[node.feature], point[node.feature] <= node.cut
            if goes_left != (feature.point <= node.cut):
                run.split_feature = node.feature
                run.split_low, run.split_high = feature.low, feature.high
                if goes_left:
                    run.split_low = right_edge(feature, node.cut, state.choices)
                else:
                    run.split_high = left_edge(feature, node.cut, state.choices)
                return True
            node = nodes[node.left if goes_left else node.right]
    return False


@kernel
def open_bound(state: State) -> float:
    """No point in the part of the box that is still to be searched costs less than this."""
    run = state.run[0]
    bound = run.bound if run.pending else math.inf
    for frame in state.frames[: run.depth]:
        bound = min(bound, frame.bound)
    return min(bound, run.limit)


@kernel
def _within_limits(state: State) -> bool:
    run = state.run[0]
    return tighten(state) and run.spent < run.limit and run.changed <= run.most


@kernel
def _visit(state: State) -> int:
    run = state.run[0]
    if not _within_limits(state):
        return DROPPED
    if run.is_fresh:
        score_by(state, 0)
        if not gather(state):
            return GIVEN_UP
    filter_leaves(state)
    run.work += 20
    score = current_score(state) if run.contrasts == 1 else 0.0
    if score >= -run.slack:
        point = _cheapest(state)
        is_allowed = not run.opaque and _follows(state, point) and point_obeys(state, point)
        if is_allowed and accept(state, point, run.spent):
            return DROPPED
        if not is_allowed or len(state.formulas):
            is_met = judge(state, _cheapest(state)) >= DOUBTFUL
            if is_met and not is_allowed:
                return UNSOLVED
            if is_met and _follows(state, point) and _split_from(state, point):
                return SPLIT
    if run.mode == SOFTMAX_DOWN:
        return _bound_rivals(state)
    if run.contrasts > 1:
        score_by_tangent(state)
        set_worths(state, run.start, run.stop)
        score = current_score(state)
    # A score within rounding of the goal that still misses it needs only some positive gain.
    needed = max(-score - run.slack, 1e-3 * run.slack)
    is_needed = run.contrasts == 1 and needed == -score - run.slack
    if bound_gain(state, needed, is_needed) < 1:
        return DROPPED if run.contrasts == 1 or score < -run.slack else _bound_ties(state)
    run.bound = max(run.bound, least_cost(state))
    return SPLIT


@kernel
def _cheapest(state: State) -> np.ndarray:
    point, features = state.point, state.features
    for column in range(len(features)):
        point[column] = features[column].point
    return point


@kernel
def _follows(state: State, point: np.ndarray) -> bool:
    """Work out the derived features of `point`; whether it is then still a point of the box."""
    if len(state.formulas) == 0:
        return True
    is_inside = follow(state.formulas, state.program, state.features, point)
    return is_inside and is_legal(state.features, state.choices, point)


@kernel
def _bound_ties(state: State) -> int:
    """The worst contrast is at zero and cannot rise, so split only if one tied with it can."""
    run = state.run[0]
    for rival in range(run.contrasts):
        if state.contrasts[rival].value <= run.slack and _rival_gain(state, rival) > 0:
            return SPLIT
    return DROPPED


@kernel
def _bound_rivals(state: State) -> int:
    """A softmax falls through all rivals together, so each is bounded and the bounds combined."""
    run = state.run[0]
    total, highest, split = 0.0, -math.inf, (np.int32(0), 0.0, 0.0)
    for rival in range(run.contrasts):
        gain = _rival_gain(state, rival)
        ceiling = math.exp(state.contrasts[rival].value + gain + run.slack)
        total += ceiling
        if gain > 0 and ceiling * -math.expm1(-gain) > highest:
            highest = ceiling * -math.expm1(-gain)
            split = run.split_feature, run.split_low, run.split_high
    run.split_feature, run.split_low, run.split_high = split
    return SPLIT if total >= 1 and highest >= 0 else DROPPED


@kernel
def _rival_gain(state: State, rival: int) -> float:
    score_by(state, rival)
    set_worths(state, state.run[0].start, state.run[0].stop)
    current_score(state)
    return bound_gain(state, 1.0, False)


@kernel
def _branch(state: State) -> None:
    """Go into the half that the run's split names, and leave the other for later."""
    run, choices = state.run[0], state.choices
    state.frames = with_room(state.frames, run.depth + 1)
    state.trail = with_room(state.trail, run.trail + 1)
    feature, later = state.features[run.split_feature], state.frames[run.depth]
    later.feature, later.trail, later.bound = run.split_feature, run.trail, run.bound
    later.start, later.stop = run.start, run.stop
    if run.split_low > feature.low:
        later.low = feature.low
        later.high = left_edge(feature, np.nextafter(run.split_low, -math.inf), choices)
    else:
        later.low, later.high = right_edge(feature, run.split_high, choices), feature.high
    run.depth += 1
    run.destination, run.pending = run.stop, True
    narrow(
        run,
        state.features,
        state.in_group,
        state.trail,
        later.feature,
        run.split_low,
        run.split_high,
    )


@kernel
def _backtrack(state: State) -> bool:
    """Go into the latest half that was left for later; False if there is none."""
    run, features, in_group, trail = state.run[0], state.features, state.in_group, state.trail
    while run.depth > 0:
        run.depth -= 1
        frame = state.frames[run.depth]
        if frame.bound < run.limit:
            undo_to(run, features, in_group, trail, frame.trail)
            run.start, run.stop, run.destination = frame.start, frame.stop, frame.start
            run.bound, run.stale, run.pending = frame.bound, 0, True
            narrow(run, features, in_group, trail, frame.feature, frame.low, frame.high)
            return True
    return False
