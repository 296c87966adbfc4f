"""The intersection of a list of constraints, for one batch of origins."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from .batch import take
from .formula import Formula
from .grid import Grid
from .groups import Groups
from .layout import Layout
from .primitives import Choices, ConvexRegion, Inequalities, Limit, NormBall, OpaqueRegion
from .tolerances import LARGE, SINGLE_EPS

Counted = Literal["hidden", "kept"]


@dataclass(eq=False)
class AllowedSet:
    """Where each row may go. Projectors add to it; projections and exact searches read it.

    Tensors have the batch as their first axis, or 1 when all rows share the value.

    Attributes:
        layout: The inputs' shapes, precisions and names.
        origin: (N, D) unchanged inputs.
        given_groups: The call's `feature_mask`.
        baselines: The call's `baselines`, for projectors that use them.
        lower, upper: The box, on values that the inputs' dtypes can hold.
        integer: Mask of the features that take whole numbers.
        grid: The evenly spaced values that some features may change to.
        choices: The allowed values of some features, by position.
        orders: For each ordered category, by position, the rising codes of its levels.
        one_hot: Columns of each one-hot block, and whether all of them may be zero.
        regions: Superpixels or pixels, where a constraint made them.
        most_changed: Limit on the number of changed `groups`, until `settle` adds it to `limits`.
        limits: Limits on the number of changed groups.
        replacement: If set, each group either stays or takes these values whole.
        make_replacement: Works `replacement` out, once `settle` knows the groups.
        counted: With `Hide` or `Keep`, which groups make up the answer.
        kept_limits: With `Keep`, the limits. They are on the number of groups that stay.
        inequalities: Linear inequalities and equalities.
        balls: 1- and 2-norm balls.
        convex: Convex sets given by functions.
        opaque: Sets given by users' projectors.
        formulas: How the derived columns follow from the others, which they are counted with.
        either: Lists of cases, of which one in each list must hold.
        missing: Mask of the numbers that are missing. The origin holds a stand-in for them, and
            a point that keeps the stand-in is exempt from every constraint that reads it.
        fillable: Mask of the features whose missing values may be filled.
        filled: Mask of the missing values that must be filled; these are left out of `missing`.
        remainder: What float64 dropped from `origin`, if the inputs have numbers near 2**53.
    """

    layout: Layout
    origin: Tensor
    given_groups: Groups | None = None
    baselines: Tensor | None = None
    lower: Tensor | None = None
    upper: Tensor | None = None
    integer: Tensor | None = None
    grid: Grid | None = None
    choices: dict[int, Choices] = field(default_factory=dict)
    orders: dict[int, Tensor] = field(default_factory=dict)
    one_hot: list[tuple[Tensor, bool]] = field(default_factory=list)
    regions: Groups | None = None
    most_changed: Tensor | None = None
    limits: list[Limit] = field(default_factory=list)
    replacement: Tensor | None = None
    make_replacement: Callable[[AllowedSet], Tensor] | None = None
    counted: Counted | None = None
    kept_limits: list[Limit] = field(default_factory=list)
    inequalities: Inequalities | None = None
    balls: list[NormBall] = field(default_factory=list)
    convex: list[ConvexRegion] = field(default_factory=list)
    opaque: list[OpaqueRegion] = field(default_factory=list)
    either: list[list[AllowedSet]] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)
    missing: Tensor | None = None
    fillable: Tensor | None = None
    filled: Tensor | None = None
    remainder: Tensor | None = None

    def __len__(self) -> int:
        return self.origin.shape[0]

    @property
    def groups(self) -> Groups:
        """What counts as one change: `feature_mask`, else image regions, else table columns."""
        return self.given_groups or self.regions or self.columns()

    def columns(self) -> Groups:
        """Single features, except that each one-hot block is one."""
        if not self.one_hot:
            return Groups(self.layout.width)
        labels = torch.arange(self.layout.width, device=self.origin.device)
        for block, _ in self.one_hot:
            labels[block] = block.min()
        return Groups.from_labels(labels[None])

    @property
    def keeps(self) -> bool:
        return self.counted == "kept"

    def marked(self, points: Tensor) -> Tensor:
        """(N, D) mask of the features that count: those changed, or with `Keep`, those shown."""
        if self.keeps and self.replacement is not None:
            return points != self.replacement
        changed = points != self.origin
        return changed & ~self.derived if self.formulas else changed

    @property
    def derived(self) -> Tensor:
        """(1, D) mask of the columns that follow from others."""
        mask = self.origin.new_zeros(1, self.layout.width, dtype=torch.bool)
        for formula in self.formulas:
            mask[:, formula.column] = True
        return mask

    def followed(self, points: Tensor) -> Tensor:
        """`points` with the derived columns worked out; NaN where a formula has no result."""
        if not self.formulas:
            return points
        points = points.clone()
        for formula in self.formulas:
            values = formula.values(points, self.origin, self.layout)
            own = self.origin[:, formula.column]
            points[:, formula.column] = values.where(self.applies(formula, points), own)
        return points

    def applies(self, formula: Formula, points: Tensor) -> Tensor:
        """(N,) whether no source is missing. A missing result stays so, unless one was filled."""
        missing, at_start = (
            self.missing_cells(at).expand_as(points) for at in (points, self.origin)
        )
        at_start = at_start if self.filled is None else at_start | self.filled
        is_due = ~at_start[:, formula.column] | at_start[:, formula.sources].any(1)
        return is_due & ~missing[:, formula.sources].any(1)

    def without_formulas(self) -> AllowedSet:
        """The constraints on the other columns, with the derived ones held still."""
        if not self.formulas:
            return self
        derived = self.derived
        return replace(
            self.pinned(~derived, self.origin),
            formulas=[],
            integer=None if self.integer is None else self.integer & ~derived,
            choices={at: each for at, each in self.choices.items() if not derived[0, at]},
            inequalities=self.inequalities and self.inequalities.ignoring(derived),
        )

    @property
    def is_coupled(self) -> bool:
        """Whether a constraint ties the values of several features together."""
        ties = self.inequalities, self.balls, self.convex, self.opaque, self.either, self.formulas
        return any(ties)

    @property
    def is_discrete(self) -> bool:
        """Whether some features can only jump."""
        stepped = self.integer is not None or self.replacement is not None
        return stepped or bool(self.grid or self.choices or self.one_hot)

    def take(self, rows: Tensor) -> AllowedSet:
        """The same constraints for the given rows, which may repeat."""
        if len(self) == len(rows) == 1:
            return replace(self, choices=dict(self.choices), limits=list(self.limits))
        return replace(
            self,
            origin=self.origin.index_select(0, rows),
            given_groups=self.given_groups and self.given_groups.take(rows),
            regions=self.regions and self.regions.take(rows),
            baselines=take(self.baselines, rows),
            lower=take(self.lower, rows),
            upper=take(self.upper, rows),
            integer=take(self.integer, rows),
            grid=self.grid and self.grid.take(rows),
            choices={column: choices.take(rows) for column, choices in self.choices.items()},
            either=[[case.take(rows) for case in cases] for cases in self.either],
            missing=None if self.missing is None else self.missing[rows],
            fillable=take(self.fillable, rows),
            filled=None if self.filled is None else self.filled[rows],
            remainder=take(self.remainder, rows),
            limits=[limit.take(rows) for limit in self.limits],
            kept_limits=[limit.take(rows) for limit in self.kept_limits],
            replacement=take(self.replacement, rows),
            inequalities=self.inequalities and self.inequalities.take(rows),
            balls=[ball.take(rows) for ball in self.balls],
        )

    def keep_missing(self, missing: Tensor) -> None:
        """Hold these missing values still, and drop the inequalities that read them."""
        held = self.pinned(~missing, self.origin)
        self.lower, self.upper = held.lower, held.upper
        self.inequalities = self.inequalities and self.inequalities.ignoring(missing)

    def narrow(self, lower: Tensor | None = None, upper: Tensor | None = None) -> None:
        """Intersect the box with another."""
        if lower is not None:
            lower = self._representable(lower, math.inf)
            self.lower = lower if self.lower is None else torch.maximum(self.lower, lower)
        if upper is not None:
            upper = self._representable(upper, -math.inf)
            self.upper = upper if self.upper is None else torch.minimum(self.upper, upper)

    def _representable(self, bound: Tensor, inward: float) -> Tensor:
        """Round a bound inward, but admit an origin that is outside only by rounding error.

        A black pixel and its bound, normalised by different code, often differ in the last bit.
        """
        rounded = self.layout.rounded_toward(bound, inward)
        outside = self.origin < rounded if inward > 0 else self.origin > rounded
        if not outside.any():
            return rounded
        eps = self.layout.feature_eps
        eps = eps * torch.where(eps <= SINGLE_EPS, 2, 0.5)
        close = (self.origin - bound).abs() <= eps * self.origin.abs()
        close &= (self.origin.abs() <= LARGE) | (self.origin != self.origin.round())
        return torch.where(outside & close, self.origin, rounded)

    def box(self) -> tuple[Tensor, Tensor]:
        """(1 or N, D) lower and upper bounds, infinite where there is none."""
        if self.lower is not None and self.upper is not None:
            return self.lower, self.upper
        unbounded = self.origin.new_full((1, 1), math.inf).expand(1, self.layout.width)
        return (
            -unbounded if self.lower is None else self.lower,
            unbounded if self.upper is None else self.upper,
        )

    def change(self, points: Tensor) -> Tensor:
        """(N, D) how far `points` are from the user's own values."""
        change = points - self.origin
        return change if self.remainder is None else change - self.remainder * (change != 0)

    def clipped(self, points: Tensor) -> Tensor:
        if self.lower is None and self.upper is None:
            return points
        return torch.clamp(points, self.lower, self.upper)

    def pinned(self, free: Tensor, values: Tensor) -> AllowedSet:
        """The subset in which features outside the `free` mask equal `values`."""
        lower = -math.inf if self.lower is None else self.lower
        upper = math.inf if self.upper is None else self.upper
        values = values.to(self.origin.dtype)
        return replace(
            self, lower=torch.where(free, lower, values), upper=torch.where(free, upper, values)
        )

    def jumping(self) -> Tensor:
        """(1 or N, D) mask of the features that cannot move smoothly. Decimals nearly can."""
        shape, device = (1, self.layout.width), self.origin.device
        jumping = torch.full(shape, self.replacement is not None, device=device)
        jumping[:, list(self.choices)] = True
        if self.grid:
            jumping = jumping | self.grid.is_stated
        jumping = jumping if self.integer is None else jumping | self.integer
        return jumping & ~self.derived if self.formulas else jumping

    def around(self, points: Tensor) -> AllowedSet:
        """The part that can be reached from `points` with no jump and no other choice of groups."""
        free = ~self.jumping()
        for limit in self.limits:
            free = free & limit.groups.spread(limit.groups.any(self.marked(points)))
        free = free | self.derived if self.formulas else free
        choices = {at: each for at, each in self.choices.items() if free[:, at].any()}
        held = self.pinned(free, points)
        return replace(held, integer=None, choices=choices, one_hot=[], limits=[])

    def contains(self, points: Tensor) -> Tensor:
        """(N,) whether each point meets every constraint."""
        inside = self.in_domain(points).all(1)
        if self.is_coupled:
            inside &= self.meets_couplings(points)
        if self.formulas:
            inside &= (self.followed(points) == points).all(1)
        for cases in self.either:
            inside &= in_any(cases, points)
        for columns, may_be_zero in self.one_hot:
            lit = points[:, columns].sum(1)
            inside &= (lit == 1) | ((lit == 0) & may_be_zero)
        for limit in self.kept_limits:
            inside &= limit.holds(self.marked(points))
        if self.limits or self.replacement is not None:
            changed = points != self.origin
            for limit in self.limits:
                inside &= limit.holds(changed & ~self.derived if self.formulas else changed)
            if self.replacement is not None:
                partly = self.groups.any(changed) & self.groups.any(points != self.replacement)
                inside &= ~partly.any(1)
        return inside

    def in_domain(self, points: Tensor) -> Tensor:
        """(N, D) whether each value is one that its feature may take."""
        legal = points.abs() < math.inf
        if self.lower is not None:
            legal &= points >= self.lower
        if self.upper is not None:
            legal &= points <= self.upper
        if self.integer is not None:
            legal &= ~self.integer | (points == points.round())
        if self.grid and points is not self.origin:
            legal &= self.grid.admits(points, self.origin, self.layout)
        if self.choices:
            columns = torch.tensor(list(self.choices), device=points.device)
            listed = zip(self.choices.values(), points.T.index_select(0, columns), strict=True)
            legal[:, columns] &= torch.stack([each.holds(values) for each, values in listed], 1)
        return legal if self.missing is None else legal | self.still_missing(points)

    def missing_cells(self, points: Tensor) -> Tensor:
        """Mask, of shape (N, D) or (1, 1), of the numbers and categories that are missing."""
        missing, codes = points.new_zeros(1, 1, dtype=torch.bool), self.layout.missing_codes
        if self.missing is not None:
            missing = self.still_missing(points)
        return missing if codes is None else missing | (points == codes)

    def still_missing(self, points: Tensor) -> Tensor:
        assert self.missing is not None
        return self.missing & (points == self.origin)

    def meets_couplings(self, points: Tensor) -> Tensor:
        """(N,) whether each point meets the inequalities, the balls and users' sets."""
        inside = torch.ones(len(points), dtype=torch.bool, device=points.device)
        if self.inequalities:
            known = self.inequalities.ignoring(self.missing_cells(points))
            excess = known.excess(points, self.origin, self.layout.eps, self.remainder)
            inside &= (excess == 0).all(1)
        for ball in self.balls:
            inside &= ball.excess(points, self.layout.eps) == 0
        for region in self.convex:
            normals, bounds = region.cuts(points, self.origin)
            inside &= (normals == 0).flatten(1).all(1) & (bounds >= 0).all(1)
        for opaque in self.opaque:
            inside &= opaque.contains(points, self.origin)
        return inside


def in_any(cases: list[AllowedSet], points: Tensor) -> Tensor:
    """(N,) whether each point is in at least one of `cases`."""
    return torch.stack([case.contains(points) for case in cases]).any(0)
