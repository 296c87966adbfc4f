"""The projector interface, and the step from a list of projectors to an allowed set."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..errors import NotMetWarning
from ..problem.allowed import AllowedSet
from ..problem.batch import where_true
from ..problem.groups import Groups
from ..problem.layout import Layout
from ..problem.primitives import cut_through
from ..problem.settling import settle
from ..problem.tolerances import CURVED_ERROR
from .projection.emptiness import proved_empty
from .projection.nearest import project


class Projector:
    """A constraint, stated as the map from any point to the nearest allowed one.

    Subclass it and write `project`. A projector holds no per-call state and is relative to the
    origin that it is given, because searches pass any subset or repetition of the batch.

    Attributes:
        convex: Set it to True if the allowed set is convex. Intersections with other convex
            constraints are then projected onto exactly.
    """

    convex: ClassVar[bool] = False

    def project(self, candidate: Tensor, origin: Tensor) -> Tensor:
        """The allowed point nearest to each row of `candidate`, in the Euclidean norm.

        Args:
            candidate: (N, ...) points to project.
            origin: (N, ...) the unchanged inputs.
        """
        raise NotImplementedError(f"{type(self).__name__} must define project(candidate, origin).")

    def contains(self, points: Tensor, origin: Tensor) -> Tensor:
        """(N,) whether each row is allowed; by default, whether projecting leaves it in place."""
        region = _UserRegion(self, Layout.of([origin]))
        return region.stays_put(*(region.layout.flatten([part]) for part in (points, origin)))

    def __and__(self, other: Projector) -> Intersection:
        return Intersection([self, other])


class BuiltIn(Projector):
    """A projector that describes its set, so that searches can intersect and reason about it."""

    # False for one that says what the columns are, and so is never blamed for blocking a row.
    is_liftable: ClassVar[bool] = True

    def __init__(self, **settings: Any) -> None:
        # Copies, so that later edits to the caller's arrays do not reach in.
        self.__dict__.update({name: _snapshot(value) for name, value in settings.items()})

    def restrict(self, allowed: AllowedSet) -> None:
        """Add this constraint to `allowed`."""
        raise NotImplementedError

    @property
    def is_relative(self) -> bool:
        """Whether the allowed set can differ from row to row."""
        return True

    def project(self, candidate: Tensor, origin: Tensor) -> Tensor:
        allowed = self._allowed(candidate, origin)
        points = project(allowed, allowed.layout.flatten([candidate.detach()]))
        outside = where_true(~allowed.contains(points))
        if len(outside):
            empty = outside[proved_empty(allowed.take(outside))]
            if len(empty):
                conflict = find_conflict(as_projectors(self), allowed, int(empty[0]))
                raise ValueError(describe_conflict(conflict, int(empty[0])))
            message = f"{self!r} was not met for rows {outside[:10].tolist()}."
            warnings.warn(message, NotMetWarning, stacklevel=2)
        return allowed.layout.shaped(points).clone()

    def contains(self, points: Tensor, origin: Tensor) -> Tensor:
        allowed = self._allowed(points, origin)
        return allowed.contains(allowed.layout.flatten([points.detach()]))

    def _allowed(self, points: Tensor, origin: Tensor) -> AllowedSet:
        for name, value in (("candidate", points), ("origin", origin)):
            if not isinstance(value, Tensor) or not value.is_floating_point() or not value.dim():
                found = getattr(value, "dtype", type(value).__name__)
                raise TypeError(f"{name} must be a floating-point batch tensor, got {found}.")
        if points.shape != origin.shape:
            raise ValueError(
                f"candidate has shape {tuple(points.shape)} but origin has {tuple(origin.shape)}."
            )
        layout = Layout.of([origin])
        return allowed_set(as_projectors(self), layout, layout.flatten([origin.detach()]))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable. Make a new one instead.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"

    def _arguments(self) -> list[str]:
        return [
            f"{name}={brief(value)}"
            for name, value in vars(self).items()
            if value is not None and value is not False
        ]


class OnFeatures(BuiltIn):
    """A constraint on the features given by index, column name or boolean mask; else on all."""

    features: tuple[Any, ...]

    def __init__(self, *features: Any) -> None:
        super().__init__(features=features)

    def _mask(self, allowed: AllowedSet) -> Tensor:
        return allowed.layout.select(type(self).__name__, self.features)

    def _ordered_mask(self, allowed: AllowedSet) -> Tensor:
        """The mask, for a constraint that needs numbers: categories are left out, or refused."""
        mask = self._mask(allowed)
        if self.features:
            allowed.layout.require_order(repr(self), mask)
        return mask & ~allowed.layout.is_unordered

    def _arguments(self) -> list[str]:
        return [brief(feature) for feature in self.features]


class Intersection(BuiltIn):
    """The points that all of `constraints` allow; what a list of constraints means.

    Example:
        >>> both = Intersection([Bounds(0, 1), MaxChanged(1)])
        >>> both.project(torch.tensor([[9.0, 1.0]]), torch.tensor([[1.0, 0.0]]))
        tensor([[1., 1.]])
    """

    constraints: list[Projector]

    def __init__(self, constraints: Any) -> None:
        self.__dict__["constraints"] = as_projectors(constraints)

    def _arguments(self) -> list[str]:
        return [repr(self.constraints)]


class Projects(Protocol):
    """A user's projector, which need not be a subclass of `Projector`."""

    def project(self, candidate: Tensor, origin: Tensor, /) -> Tensor: ...


# What `constraints=` takes: a projector, or a list of them, which may be nested. The list
# is of Any, because a type checker infers `list[object]` for one that mixes classes.
Constraints: TypeAlias = "Projects | list[Any] | tuple[Constraints, ...] | None"


def as_projectors(constraints: Any) -> list[Projector]:
    """A projector, or a nested list of them, as a flat list."""
    if constraints is None:
        return []
    if isinstance(constraints, Intersection):
        return list(constraints.constraints)
    if isinstance(constraints, list | tuple):
        return [projector for entry in constraints for projector in as_projectors(entry)]
    if isinstance(constraints, type):
        raise TypeError(f"constraints holds the class {constraints.__name__}. Call it first.")
    if not callable(getattr(constraints, "project", None)):
        raise TypeError(
            f"constraints must be projectors, with a project(candidate, origin) method, got "
            f"{brief(constraints)}."
        )
    return [constraints]


def allowed_set(
    projectors: Sequence[Projector],
    layout: Layout,
    origin: Tensor,
    groups: Groups | None = None,
    baselines: Tensor | None = None,
    missing: Tensor | None = None,
) -> AllowedSet:
    """The intersection of `projectors` around the flat (N, D) `origin`."""
    allowed = AllowedSet(layout, origin, groups, baselines, missing=missing)
    if layout.remainder is not None:
        allowed.remainder = layout.lined_up("inputs", layout.remainder)
    for projector in projectors:
        if isinstance(projector, BuiltIn):
            projector.restrict(allowed)
        # A subclass that overrides `project` may forbid more than `restrict` describes.
        if type(projector).project is not BuiltIn.project:
            allowed.opaque.append(_UserRegion(projector, layout))
    settle(allowed)
    return allowed


def find_conflict(
    projectors: Sequence[Projector], allowed: AllowedSet, row: int
) -> list[Projector]:
    """A minimal set of the projectors that together leave `row` no allowed point."""
    rows = torch.tensor([row], device=allowed.origin.device)
    layout, origin = replace(allowed.layout, only=rows), allowed.origin[rows]
    one = allowed.take(rows)
    needed = list(projectors)
    # Row-dependent projectors are dropped first, to prefer a conflict that holds for every row.
    for projector in sorted(projectors, key=lambda one: not getattr(one, "is_relative", True)):
        rest = [other for other in needed if other is not projector]
        context = one.given_groups, one.baselines, one.missing
        if proved_empty(allowed_set(rest, layout, origin, *context)).item():
            needed = rest
    return needed


def describe_conflict(conflict: Sequence[Projector], row: int | None = None) -> str:
    where = "" if row is None else f" for row {row}"
    if len(conflict) == 1:
        return f"No point satisfies {conflict[0]!r}{where}."
    return f"These constraints contradict each other{where}: {' and '.join(map(repr, conflict))}."


@dataclass(frozen=True)
class _UserRegion:
    """A user's projector, seen on flat rows."""

    projector: Any
    layout: Layout

    @property
    def convex(self) -> bool:
        return bool(getattr(self.projector, "convex", False))

    def project(self, points: Tensor, origin: Tensor) -> Tensor:
        candidate = self.layout.shaped(points)
        nearest = self.projector.project(candidate.clone(), self.layout.shaped(origin).clone())
        if not isinstance(nearest, Tensor) or nearest.shape != candidate.shape:
            raise ValueError(
                f"{type(self.projector).__name__}.project must return a tensor of shape "
                f"{tuple(candidate.shape)}, got {brief(nearest)}."
            )
        return self.layout.rounded(nearest.detach().reshape(points.shape))

    def contains(self, points: Tensor, origin: Tensor) -> Tensor:
        test = getattr(type(self.projector), "contains", Projector.contains)
        if test is BuiltIn.contains or test is Projector.contains:
            return self.stays_put(points, origin)
        return test(self.projector, self.layout.shaped(points), self.layout.shaped(origin))

    def stays_put(self, points: Tensor, origin: Tensor) -> Tensor:
        """(N,) whether projecting moves each point by no more than rounding error."""
        moved = (self.project(points, origin) - points).abs()
        size = torch.maximum(points.abs(), (points - origin).abs().mean(1, keepdim=True))
        # A projector that mixes features spreads the rounding of the large ones over the small.
        spread = torch.where(points != origin, points.abs(), 0).amax(1, keepdim=True)
        close = moved <= (CURVED_ERROR + 2 * self.layout.eps) * size + 4 * self.layout.eps * spread
        # However small, a change that the projector undoes exactly is one that it forbids.
        undone = (points != origin) & (moved == (points - origin).abs())
        return (close & ~undone).all(1)

    def cuts(self, points: Tensor, origin: Tensor) -> tuple[Tensor, Tensor]:
        points = self.layout.rounded(points)
        return cut_through(points, self.project(points, origin), ~self.contains(points, origin))


def brief(value: Any) -> str:
    """A repr that stays short for large arrays and for functions."""
    if hasattr(value, "shape") and np.prod(value.shape) > 8:
        return f"<array of shape {tuple(value.shape)}>"
    if hasattr(value, "tolist"):
        return repr(value.tolist())
    text = getattr(value, "__name__", None) or repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def _snapshot(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.detach().clone()
    if type(value) in (tuple, list):
        return type(value)(map(_snapshot, value))
    return value if callable(value) else copy.deepcopy(value)
