"""Projectors that solve a quadratic program: linear inequalities and convex functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..errors import one_of
from ..problem.allowed import AllowedSet
from ..problem.batch import as_tensor
from ..problem.layout import Layout
from ..problem.primitives import Inequalities, times
from ..problem.tolerances import CURVED_ERROR, SINGLE_EPS
from .base import BuiltIn, brief
from .registry import register_projector
from .rules import parse_rule, rule_inequalities


@register_projector("linear")
class Linear(BuiltIn):
    """Linear inequalities: `A @ x <= b` for the changed input x, flattened.

    Args:
        A: A rule on named columns, such as "Amount <= 0.8 * Price", in which `change(name)` and
            `original(name)` may appear and backticks quote odd names. Or a matrix: (m, D), or
            (m, ...) shaped like the inputs; a single inequality may leave m out. Or a function
            from the (N, ...) origin to (N, m, ...).
        b: A number, (m,) or (N, m). Or a function from the origin to (N, m).
        equality: Whether they are equalities. One flag for all, or one for each.
        change: Whether they constrain the change, `A @ (x - origin) <= b`.
        solver: A qpsolvers back end, such as "daqp" or "quadprog", for each quadratic program. By
            default a batch is projected at once, and daqp takes whatever else there is to solve.

    Example:
        >>> rule = Linear([[1, -1, 0]], [0], change=True)
        >>> rule.project(torch.tensor([[4.0, 3.0, 6.0]]), torch.tensor([[2.0, 3.0, 6.0]]))
        tensor([[3., 4., 6.]])
    """

    convex = True
    A: Any
    b: Any
    equality: Any
    change: bool
    solver: str | None

    def __init__(
        self,
        A: Any,
        b: Any = None,
        *,
        equality: Any = False,
        change: bool = False,
        solver: str | None = None,
    ) -> None:
        if solver is not None:
            import qpsolvers

            one_of("solver", solver, qpsolvers.available_solvers)
        if isinstance(A, str):
            if b is not None or equality is not False or change:
                raise ValueError(f"The rule {A!r} is complete. Leave out b, equality and change.")
            parse_rule(A)
        elif b is None:
            raise TypeError("Linear needs b beside the matrix A.")
        A = A.toarray() if hasattr(A, "toarray") else A
        super().__init__(A=A, b=b, equality=equality, change=change, solver=solver)

    @property
    def is_relative(self) -> bool:
        if isinstance(self.A, str):
            return any(rule.originals for rule in parse_rule(self.A))
        return self.change or callable(self.A) or callable(self.b)

    def restrict(self, allowed: AllowedSet) -> None:
        added = (
            rule_inequalities(self.A, allowed)
            if isinstance(self.A, str)
            else self._inequalities(allowed)
        )
        allowed.layout.require_order(repr(self), added.matrix.any(0).any(0))
        if len(added.equal):
            allowed.inequalities = replace(added, solver=self.solver).joined(allowed.inequalities)

    def _arguments(self) -> list[str]:
        return [repr(self.A)] if isinstance(self.A, str) else super()._arguments()

    def _inequalities(self, allowed: AllowedSet) -> Inequalities:
        matrix = self._matrix(allowed)
        count = matrix.shape[1]
        bound = self._bound(allowed, count)
        equal = as_tensor("equality", self.equality).to(matrix.device, torch.bool).reshape(-1)
        if len(equal) not in (1, count):
            raise ValueError(f"equality has {len(equal)} flags but A has {count} rows.")
        if not (matrix.isfinite().all() and bound.isfinite().all()):
            raise ValueError(f"A and b must be finite in {self!r}.")
        rules = Inequalities(matrix, bound, equal.expand(count))
        return rules.plus(matrix, allowed.origin, allowed.remainder) if self.change else rules

    def _matrix(self, allowed: AllowedSet) -> Tensor:
        layout = allowed.layout
        given = _evaluated("A", _by_column(self.A, layout), allowed)
        matrix = given if callable(self.A) else given[None]
        for shape in (*layout.shapes[: len(layout.shapes) == 1], (layout.width,)):
            leading = matrix.dim() - len(shape)
            if leading in (1, 2) and matrix.shape[leading:] == shape:
                return (
                    _for_rows("A", self.A, matrix, allowed)
                    .flatten(leading)
                    .unsqueeze(1)
                    .flatten(1, leading)
                )
        raise ValueError(
            f"A has shape {tuple(given.shape)}, but each of its rows needs one coefficient for "
            f"each of the {layout.width} features."
        )

    def _bound(self, allowed: AllowedSet, count: int) -> Tensor:
        is_per_row = count == 1 or hasattr(self.b, "columns")
        b = allowed.layout.by_label("b", self.b) if is_per_row and _is_many(self.b) else self.b
        given = _evaluated("b", b, allowed)
        per_input = given.dim() == 1 and (callable(self.b) or count == 1)
        bound = given[:, None] if per_input else torch.atleast_2d(given)
        if bound.dim() > 2 or bound.shape[1] not in (1, count):
            raise ValueError(f"b has shape {tuple(given.shape)}, but A has {count} rows.")
        return _for_rows("b", self.b, bound, allowed).expand(-1, count)


def _by_column(matrix: Any, layout: Layout) -> Any:
    """A pandas matrix in the columns' order. Its rows are rules, so their labels play no part."""
    return replace(layout, labels=None).by_name("A", matrix)


def _is_many(value: Any) -> bool:
    return getattr(value, "shape", ())[:1] > (1,)


def _evaluated(name: str, value: Any, allowed: AllowedSet) -> Tensor:
    if callable(value):
        value = value(allowed.layout.shaped(allowed.origin).clone())
    return as_tensor(name, value).to(allowed.origin.device, torch.float64)


def _for_rows(name: str, source: Any, values: Tensor, allowed: AllowedSet) -> Tensor:
    if not callable(source):
        return allowed.layout.lined_up(name, values)
    if len(values) != len(allowed):
        raise ValueError(
            f"The function {name} must return one entry for each of the {len(allowed)} input "
            f"rows, got shape {tuple(values.shape)}."
        )
    return values


@register_projector("convex")
class Convex(BuiltIn):
    """A convex condition `f(x) <= 0` on the changed input x.

    Args:
        f: A convex, differentiable PyTorch function from a batch (N, ...) to (N,), or to (N, k)
            for k conditions. It may have kinks.
        change: Whether `f` is given the change `x - origin` in place of x.

    Example:
        >>> disc = Convex(lambda x: x.square().sum(1) - 25)
        >>> disc.project(torch.tensor([[6.0, 8.0]]), torch.zeros(1, 2))
        tensor([[3.0000, 4.0000]])
    """

    convex = True
    f: Callable[[Tensor], Tensor]
    change: bool

    def __init__(self, f: Callable[[Tensor], Tensor], *, change: bool = False) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of a batch, got {brief(f)}.")
        super().__init__(f=f, change=change)

    def restrict(self, allowed: AllowedSet) -> None:
        allowed.convex.append(_Sublevel(self, allowed.layout))


@dataclass(frozen=True)
class _Sublevel:
    """The set where a convex function is not positive; its tangent planes are the cuts."""

    source: Convex
    layout: Layout

    def cuts(self, points: Tensor, origin: Tensor) -> tuple[Tensor, Tensor]:
        points = points.to(self.layout.dtype)
        values, slopes = self._tangents(points - origin if self.source.change else points)
        size = times(slopes.abs(), torch.maximum(points.abs(), origin.abs()).double())
        rounding = CURVED_ERROR + 2 * min(self.layout.eps, SINGLE_EPS)
        broken = ~(values <= rounding * size)
        bounds = torch.where(broken, times(slopes, points.double()) - values, 0.0)
        return torch.where(broken[:, :, None], slopes, 0.0), bounds.nan_to_num(-1.0)

    def _tangents(self, at: Tensor) -> tuple[Tensor, Tensor]:
        with torch.inference_mode(False), torch.enable_grad():
            at = at.clone().requires_grad_()
            values = self.source.f(self.layout.shaped(at))
            if not isinstance(values, Tensor) or values.shape[:1] != at.shape[:1]:
                raise ValueError(f"f must return one value per row, got {brief(values)}.")
            if not values.requires_grad:
                raise ValueError("f has no gradient. Write it with PyTorch operations.")
            values = values.unsqueeze(-1).flatten(1)
            slopes = [
                torch.autograd.grad(column.sum(), at, retain_graph=True)[0]
                for column in values.unbind(1)
            ]
        return values.detach().double(), torch.stack(slopes, 1).double().nan_to_num(0.0, 0.0, 0.0)
