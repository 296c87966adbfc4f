"""The constraint that a changed row stays among the data."""

from __future__ import annotations

from typing import Any

from ..problem.allowed import AllowedSet
from .base import BuiltIn, brief

USUAL_SHARE = 0.9


class Plausible(BuiltIn):
    """A changed row must be an inlier: like the rows of `data`, in all of its columns together.

    It is for tables. A row that needs no change may stay as it is, however unusual.

    Args:
        share: An isolation forest is fitted on the explainer's `data`, and accepts this share of
            its rows, 0.9 by default. A smaller share keeps answers nearer to the most usual rows.
        detector: A fitted outlier detector to ask instead, bare or in a Pipeline.

    Example:
        >>> Plausible(0.8)
        Plausible(share=0.8)
    """

    share: float | None
    detector: Any

    def __init__(self, share: float | None = None, *, detector: Any = None) -> None:
        if detector is None:
            share = USUAL_SHARE if share is None else share
            if not isinstance(share, int | float) or not 0.5 <= share < 1:
                raise ValueError(
                    f"share must be at least 0.5 and below 1, got {brief(share)}. Give a fitted "
                    "outlier detector as detector=."
                )
        elif share is not None:
            raise ValueError("A detector has its own cutoff. Leave share out.")
        # The detector is the user's model, so it is followed and not copied.
        self.__dict__.update(share=share, detector=detector)

    def restrict(self, allowed: AllowedSet) -> None:
        """The explainer asks the detector, beside the model."""
        if not allowed.layout.columns:
            raise ValueError(
                "Plausible() is for the rows of a table, and has no projection of its own. Pass it "
                "to an explainer that was given data=."
            )

    def __str__(self) -> str:
        if self.share is None:
            return f"a changed row is an inlier to the given {type(self.detector).__name__}"
        return f"a changed row is as usual as {100 * self.share:g}% of the rows of data"
