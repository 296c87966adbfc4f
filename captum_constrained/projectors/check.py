"""A conformance check for projectors."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch import Tensor

from ..problem.layout import Layout
from ..problem.tolerances import SINGLE_NOISE
from .base import as_projectors, brief
from .derived import Derived

STEP_SIZES = (0.03, 0.3, 1.0, 3.0, 10.0)


def check_projector(projector: Any, origin: Tensor | None = None, *, nearest: bool = True) -> None:
    """Raise AssertionError, naming the rule, unless `projector` behaves as searches expect.

    It must keep shape, dtype and device, leave its arguments alone, give the same answer again
    and after a deep copy, treat rows independently, return allowed points, leave those in place,
    and return no point when it has shown that a nearer one is allowed.

    Args:
        projector: The object to check.
        origin: (N, ...) typical inputs. By default 8 rows of 6 features between 0 and 1.
        nearest: Whether to require the nearest point, rather than any allowed one.

    Example:
        >>> check_projector(Ball(0.5, norm=1))
    """
    parts = as_projectors(projector)
    random = torch.Generator().manual_seed(0)
    if origin is None:
        origin = torch.rand(8, 6, generator=random, dtype=torch.float64)
    origin = origin.detach().clone()
    spread = float(origin.abs().mean()) or 1.0
    tolerance = max(SINGLE_NOISE, torch.finfo(origin.dtype).eps ** 0.5 * 3) * spread

    layout, is_counted = Layout.of([origin]), origin.new_ones(origin[0].numel())
    for part in parts:  # A derived column adds nothing to the distance.
        is_counted[list(part.columns(layout)) if isinstance(part, Derived) else []] = 0

    def noise(size: float) -> Tensor:
        return (size * spread * torch.randn(origin.shape, generator=random)).to(origin)

    def require(condition: Tensor | bool, fault: str) -> None:
        if not condition:
            raise AssertionError(f"{type(projector).__name__}.project {fault}.")

    def run(candidate: Tensor, rows: Any = slice(None), using: Any = projector) -> Tensor:
        given, start = candidate[rows].clone(), origin[rows].clone()
        points = using.project(given, start)
        require(
            torch.equal(given, candidate[rows]) and torch.equal(start, origin[rows]),
            "changed its arguments in place",
        )
        require(
            isinstance(points, Tensor)
            and (points.shape, points.dtype, points.device)
            == (given.shape, given.dtype, given.device),
            f"must keep the candidate's shape, dtype and device, but returned {brief(points)}",
        )
        require(points.isfinite().all(), "returned values that are not finite")
        return points

    def distance(first: Tensor, second: Tensor) -> Tensor:
        return ((first - second).reshape(len(first), -1) * is_counted).double().norm(dim=1)

    for size in STEP_SIZES:
        candidate = origin + noise(size)
        points = run(candidate)
        close = tolerance * max(size, 1.0)
        require(torch.equal(run(candidate), points), "gave another answer to the same call")
        twin = copy.deepcopy(projector)
        require(torch.equal(run(candidate, using=twin), points), "differs after a deep copy")
        for rows in ([len(origin) - 1], [len(origin) - 1, 0, 0]):
            require(
                distance(run(candidate, rows), points[rows]).max() <= close,
                "lets a row's answer depend on the other rows",
            )
        require(distance(run(points), points).max() <= close, "moves a point that it returned")
        if hasattr(projector, "contains"):
            require(
                projector.contains(points, origin).all(), "returned a point that is not allowed"
            )
        for probe in range(12 if nearest else 0):
            # Rivals: other allowed points, from near the answer and from far away.
            share = 0.5 ** (probe // 2)
            pull = share * (candidate - points) * (probe % 2)
            rival = run(points + pull + share * noise(size) * (0.1 if probe % 2 else 1.0))
            require(
                (distance(points, candidate) <= distance(rival, candidate) + close).all(),
                "is not the nearest point: it returns a nearer one for another candidate",
            )
