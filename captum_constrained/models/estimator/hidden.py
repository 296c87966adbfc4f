"""The inputs of an estimator that need not be seen through, since nothing they read can move.

Each is a constant for each row, which running the Pipeline gives.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from .lineage import Branch, Signal
from .own_code import doubt_about


@dataclass(frozen=True, eq=False)
class Hidden:
    """What is hidden of a Pipeline.

    Attributes:
        branches: Those that are taken as they come.
        held: The raw columns that must not move, each with the branch that is the reason.
        is_hidden: A flag for each input of the estimator.
        needed: Positions of the hidden inputs that its predictions depend on.
    """

    branches: tuple[Branch, ...]
    held: dict[int, Branch]
    is_hidden: np.ndarray
    needed: np.ndarray

    @classmethod
    def of(
        cls,
        signals: Sequence[Signal],
        branches: Sequence[Branch],
        is_used: np.ndarray,
        frozen: Collection[int] = (),
    ) -> Hidden:
        """Hide what cannot be traced, and the user's own code where it is unused or `frozen`."""
        live = {branch for signal in compress(signals, is_used) for branch in signal.branches}
        hidden = tuple(
            branch
            for branch in branches
            if branch.refusal
            or (
                (branch not in live or branch.sources.issubset(frozen)) and doubt_about(branch.step)
            )
        )
        held = {column: branch for branch in hidden if branch in live for column in branch.sources}
        is_hidden = np.array(
            [s.source in held or any(branch in hidden for branch in s.branches) for s in signals]
        )
        return cls(hidden, held, is_hidden, np.flatnonzero(is_hidden & is_used))
