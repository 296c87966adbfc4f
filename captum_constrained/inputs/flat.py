"""Inputs whose rows are flat vectors of numbers: their problem, and the way back to a result."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ..problem.allowed import AllowedSet
from ..problem.attempt import Attempt
from ..problem.batch import where_true
from ..problem.containers import by_row
from ..problem.digits import rounded_onward
from ..problem.distance import Distance
from ..problem.layout import Layout
from ..problem.outcome import Outcome, as_numpy
from ..problem.protocol import GAVE_UP
from ..projectors.base import Projector, allowed_set
from ..projectors.box import Bounds
from ..projectors.projection.emptiness import proved_single
from ..projectors.words import hiding_in_words, rule_in_words

UNREACHABLE = "No allowed change reaches the goal."
REFUSED = "The model meets the goal, but no change was found that the others accept too."
NOTHING_MAY_CHANGE = "The constraints leave no other point to move to."
NO_ALLOWED_POINT = "No point that meets all constraints was found."
FORCED = "The input itself breaks a constraint, so part of the change is forced."
PART_IS_FORCED = "Part of the change is forced."
NOTHING_NEEDED = "The fill meets the goal by itself, so nothing has to be kept."


class FlatInputs(Protocol):
    """What the user passed, as an (N, D) `origin`, with each row's label in `index`."""

    layout: Layout
    origin: Tensor
    index: np.ndarray

    def restore(self, points: Tensor) -> Any:
        """Points, with the inputs' type and dtypes."""

    def like(self, values: Tensor) -> Any:
        """Other per-feature numbers, with the inputs' type and shape."""

    def as_tensors(self, values: Tensor) -> Any:
        """The same as `attribute` returns them."""


@dataclass(frozen=True)
class FlatProblem:
    """A `Problem` whose changes are points in the space of the inputs.

    Attributes:
        inputs: All of the call's rows.
        allowed: Where each row may go.
        distance: What to minimise.
        conflicts: For each of the call's rows with no allowed point, a sentence on the cause.
        projectors: The constraints as they were given.
        doubt: Why a search of this model can prove nothing; empty if it can.
        grounds: Gives, for infeasible rows, the rules learned from `data` that may be the cause.
    """

    inputs: FlatInputs
    rows: Tensor
    allowed: AllowedSet
    distance: Distance
    forced: Tensor
    empty: Tensor
    conflicts: dict[int, str]
    projectors: list[Projector]
    doubt: str = ""
    grounds: Callable[[FlatProblem, list[int]], list[str]] | None = None

    @cached_property
    def single(self) -> Tensor:
        return proved_single(self.allowed)

    def take(self, rows: Tensor) -> FlatProblem:
        piece = replace(self, allowed=self.allowed.take(rows), distance=self.distance.take(rows))
        return replace(piece, rows=rows, forced=self.forced[rows], empty=self.empty[rows])

    def unchanged(self, rows: Tensor) -> Attempt:
        return Attempt.unchanged(self.allowed.origin[rows])

    def as_returned(self, attempt: Attempt) -> tuple[Attempt, Tensor, Tensor]:
        allowed = self.allowed
        if self.doubt:
            attempt = replace(Attempt.unchanged(attempt.points), iterations=attempt.iterations)
        points = allowed.layout.rounded(attempt.points)
        legal = allowed.contains(points)
        # Selecting the origin also restores the sign of an untouched zero.
        points = torch.where(legal[:, None] & (points != allowed.origin), points, allowed.origin)
        if allowed.keeps:  # Keeping everything is an answer like any other.
            return replace(attempt, points=points), legal, torch.zeros_like(legal)
        unchanged = (points == allowed.origin).all(1)
        return replace(attempt, points=points), legal | ~self.forced, unchanged

    def shortened(self, points: Tensor) -> Tensor | None:
        is_printed = all(len(shape) <= 1 for shape in self.allowed.layout.shapes)
        return rounded_onward(self.allowed, points) if is_printed else None

    def sizes(self, points: Tensor) -> Tensor:
        return self.distance(self.allowed, points)

    def in_words(self) -> str:
        if self.allowed.counted:
            return hiding_in_words(self.projectors, self.allowed)
        unit = "features" if self.allowed.groups.are_features else "groups"
        sizes = f"the number of changed {unit}", "the sum of the changes", "the Euclidean length"
        is_scaled = self.distance.norm and self.distance.scale is not None
        size = sizes[self.distance.norm] + ", in units of each feature's scale" * bool(is_scaled)
        rules = "; ".join(filter(None, map(rule_in_words, self.projectors)))
        return f"Size is {size}. " + (f"Rules: {rules}." if rules else "There are no rules.")

    def _outside_bounds(self) -> dict[int, str]:
        """A sentence for each row whose input lies outside a `Bounds`, which gives its range."""
        allowed, sentences = self.allowed, {}
        if not self.forced.any():
            return {}
        for bounds in (each for each in self.projectors if isinstance(each, Bounds)):
            alone = allowed_set([bounds], allowed.layout, allowed.origin, missing=allowed.missing)
            outside = ~alone.in_domain(allowed.origin)
            for row in where_true(outside.any(1)).tolist():
                values, first = allowed.origin[row], int(outside[row].nonzero()[0])
                cause = f"its values run from {values.min():.4g} to {values.max():.4g}"
                if allowed.layout.names is not None or isinstance(bounds.lower, Mapping):
                    value = allowed.layout.in_words(first, float(values[first]))
                    cause = f"{allowed.layout.name_of(first)!r} is {value}"
                sentences[row] = f"The input lies outside {bounds!r}: {cause}."
        return sentences

    def _out_of_step(self) -> dict[int, str]:
        """A sentence for each row with a derived column that its formula does not give."""
        origin, layout = self.allowed.origin, self.allowed.layout
        followed, sentences = self.allowed.followed(origin), {}
        for row, at in (
            (followed != origin).nonzero().tolist()[::-1] if self.allowed.formulas else ()
        ):
            own, due = (layout.in_words(at, float(each[row, at])) for each in (origin, followed))
            sentences[row] = (
                f"The input's {layout.name_of(at)!r} is {own}, but Derived gives {due}."
            )
        return sentences

    def reasons(self, outcome: Outcome) -> np.ndarray:
        success, infeasible = outcome.success, outcome.infeasible
        reasons = np.full(len(success), "", dtype=object)
        if self.allowed.keeps:
            reasons[as_numpy(self.sizes(outcome.attempt.points) == 0)] = NOTHING_NEEDED
        if success.all() and not self.forced.any() and not self.doubt:
            return reasons
        for rows, reason in (
            (self.forced, FORCED),
            (~success, GAVE_UP),
            (~success & outcome.goal.met(outcome.final), REFUSED),
            (~outcome.legal, NO_ALLOWED_POINT),
            (infeasible, UNREACHABLE),
            (infeasible & outcome.legal & self.single, NOTHING_MAY_CHANGE),
        ):
            reasons[as_numpy(rows)] = reason
        reasons[list(self.conflicts)] = list(self.conflicts.values())
        for row, sentence in (self._out_of_step() | self._outside_bounds()).items():
            reasons[row] = f"{sentence} {reasons[row].removeprefix(FORCED) or PART_IS_FORCED}"
        if self.doubt:
            searched = as_numpy(~infeasible & ~(success & outcome.unchanged))
            reasons[searched] = [f"{why} {self.doubt}".strip() for why in reasons[searched]]
        if self.grounds and (proved := where_true(infeasible).tolist()):
            reasons[proved] += np.array(self.grounds(self, proved), object)
        return reasons

    def fields(self, outcome: Outcome, signed: bool) -> dict[str, Any]:
        inputs, allowed, points = self.inputs, self.allowed, outcome.attempt.points
        # What needs room to work comes before the copies that stay, which matters in a large image.
        moved = points != allowed.origin
        changed_ids = self._ids_of(moved & ~allowed.derived if allowed.formulas else moved)
        del moved
        kept_ids = self._ids_of(allowed.marked(points)) if allowed.keeps else None
        shares, feature_mask = self._shares(outcome, signed), self._feature_mask()
        delta = allowed.change(points)
        if self.distance.flat is not None:
            is_label = allowed.layout.is_text
            is_label = is_label if allowed.missing is None else is_label | allowed.missing
            delta = delta.masked_fill((delta != 0) & is_label, math.nan)
        return {
            **self._ranges(outcome),
            "inputs": inputs.restore(allowed.origin.clone()),
            "counterfactual": inputs.restore(points),
            "delta": inputs.like(delta),
            "attribution": inputs.like(shares),
            "index": inputs.index,
            "feature_mask": None if feature_mask is None else inputs.like(feature_mask),
            "changed_ids": changed_ids,
            "kept_ids": kept_ids,
            "feature_names": allowed.layout.names,
            "one_hot": tuple(tuple(block.tolist()) for block, _ in allowed.one_hot),
            "derived": tuple(formula.column for formula in allowed.formulas),
            "is_removal": allowed.replacement is not None,
        }

    def _ranges(self, outcome: Outcome) -> dict[str, Any]:
        if (ranges := outcome.ranges) is None:
            return {}
        table: Any = self.inputs
        by_row = table.ranges(ranges.low, ranges.high)
        return {"ranges": by_row, "ranges_proved": as_numpy(ranges.proved)}

    def attribution(self, outcomes: list[Outcome], signed: bool) -> Any:
        by_direction = torch.stack([self._shares(outcome, signed) for outcome in outcomes])
        return self.inputs.as_tensors(by_direction.mean(0))

    def _shares(self, outcome: Outcome, signed: bool) -> Tensor:
        """(N, D) the scaled change; with groups, its length over the group's size.

        With `Hide` or `Keep` it is 1 on the regions found, and -1 where they count against the
        target and the sign is wanted.
        """
        allowed, points, groups = self.allowed, outcome.attempt.points, self.allowed.groups
        if allowed.counted:
            found = groups.spread(groups.any(allowed.marked(points)).to(points.dtype))
            is_against = outcome.goal.rising[:, None] & (signed and not allowed.keeps)
            return torch.where(is_against, -found, found)
        steps = self.distance.steps(allowed, points)
        if signed:
            steps = steps * outcome.goal.sign[:, None].to(steps.dtype)
        if groups.are_features:
            return steps if signed else steps.abs_()
        shares = groups.sum(steps.square()).sqrt() / groups.sum(torch.ones_like(steps)).clamp(min=1)
        if signed:
            shares = torch.where(groups.sum(steps) < 0, -shares, shares)
        return groups.spread(shares)

    def _feature_mask(self) -> Tensor | None:
        """Each feature's group id, if there are groups."""
        groups, origin = self.allowed.given_groups or self.allowed.regions, self.allowed.origin
        if not groups:
            return None
        ids = groups.of_features(origin.device).expand_as(origin)
        return ids if groups.labels is None else groups.labels[ids]

    def _ids_of(self, flags: Tensor) -> np.ndarray:
        """For each row, the ids of the groups, or else of the features, that hold a true flag."""
        groups = self.allowed.given_groups or self.allowed.regions
        rows, ids = np.nonzero(as_numpy(groups.any(flags) if groups else flags))
        if groups and groups.labels is not None:
            ids = as_numpy(groups.labels)[ids]
        return by_row(ids, np.searchsorted(rows, np.arange(len(flags) + 1)))
