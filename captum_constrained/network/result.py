"""The result of a search under `Removal`."""

from __future__ import annotations

from ..core.explanation import Explanation


class RemovalExplanation(Explanation):
    """An `Explanation` whose changed groups were hidden whole, which figures show as such."""

    hides_groups = True
