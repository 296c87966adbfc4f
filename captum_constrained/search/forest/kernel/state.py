"""The arrays that one search works in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numba.experimental import structref

from ....compiled import kernel

BINS = 32

FINISHED, PAUSED, NEEDS_SOLVING, TOO_LARGE = range(4)


def _record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# One feature's range in a leaf, and what reaching that range costs.
CONDITION = _record(low="f8", high="f8", cost="f8", feature="i4")
LEAF = _record(
    groups="u8",  # Bit g % 64 is set if a condition is on group g.
    worth="f8",  # What the leaf adds to the score.
    extra="f8",  # Cost of reaching it from the node's cheapest point.
    tree="i4",
    row="i4",
    first="i4",  # Its conditions: those that the root's point broke come first.
    broken="i2",
    count="i2",
    moves="i2",  # Conditions that the node's cheapest point breaks.
    new_groups="i2",
)
# One of a leaf's moves, with its cost in parts of what is left to spend.
MOVE = _record(leaf="i4", slot="i4", part="i4")
# What a feature and the totals were before a narrowing.
UNDO = _record(low="f8", high="f8", point="f8", cost="f8", spent="f8", feature="i4", changed="i4")
# The half of a node that is still to be searched; also a subtree that is still to be walked.
FRAME = _record(low="f8", high="f8", bound="f8", feature="i4", trail="i4", start="i8", stop="i8")
RUN = _record(
    limit="f8",  # Only points that cost less are sought.
    best="f8",
    doubt="f8",  # The least cost in any part that was left undecided.
    spent="f8",  # Cost of the current node's cheapest point.
    bound="f8",  # No solution in the current node costs less.
    constant="f8",  # The score, less the leaves' worths.
    noise="f8",  # How far the model's own arithmetic may differ from ours.
    slack="f8",  # Allowance for rounding in bounds.
    divisor="f8",
    split_low="f8",  # The half to search first.
    split_high="f8",
    stale="u8",  # Groups narrowed since the leaves were filtered.
    work="i8",
    start="i8",  # The current leaves, and where filtering puts those that remain.
    stop="i8",
    destination="i8",
    gathered="i8",  # How many leaves the whole box had.
    most_gathering="f8",  # The box is given up if gathering would take more work than this.
    split_feature="i4",
    changed="i4",  # Groups in which the cheapest point differs from the origin.
    most="i4",
    trail="i4",
    depth="i4",
    norm="i4",
    mode="i4",
    contrasts="i4",
    tree_depth="i4",
    pending="?",  # Whether the current node has yet to be visited.
    is_fresh="?",  # Whether the leaves have yet to be gathered.
    opaque="?",  # Whether every candidate must be checked and repaired outside the kernel.
)

FIELDS = (
    *("nodes", "roots", "outputs_of", "values", "bases"),
    *("run", "features", "choices", "in_group", "best", "contrasts", "mix", "outputs"),
    *("floors", "current", "conditions", "leaves", "trail", "frames"),
    *("gains", "tree_gains", "edges", "edge_gains", "slots", "marks", "table"),
    *("inequalities", "inequality_bounds", "inequality_columns", "centers", "radii"),
    *("formulas", "program", "reach", "point", "totals", "spare", "dearest", "moves"),
)


@structref.register
class StateType(types.StructRef):
    """One object for all arrays, which is far cheaper to pass into a kernel than each by itself."""


class State(structref.StructRefProxy):
    """The compiled handle. Python reads and writes through its own references to the arrays."""

    if TYPE_CHECKING:  # numba supplies the attributes, inside kernels only.

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...


structref.define_proxy(State, StateType, FIELDS)


@kernel
def new_state(arrays: tuple[np.ndarray, ...]) -> State:
    return State(*arrays)


@kernel
def with_room(array: np.ndarray, needed: int) -> np.ndarray:
    """`array`, or a longer copy of it if it is shorter than `needed`."""
    if needed <= len(array):
        return array
    longer = np.empty(needed + needed // 2, array.dtype)
    for position in range(len(array)):
        longer[position] = array[position]
    return longer
