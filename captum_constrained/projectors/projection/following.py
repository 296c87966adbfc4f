"""Projection where some columns are derived: the others are projected, and those follow."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.batch import dot, take, where_true
from ...problem.formula import DIFFERENCE, Formula, raw_slopes, through_sources
from ...problem.primitives import Inequalities, times

TANGENT_ROUNDS = 4

Project = Callable[[AllowedSet, Tensor, Tensor | None], Tensor]


def project_sources(
    allowed: AllowedSet, candidate: Tensor, scale: Tensor | None, project: Project
) -> Tensor:
    """An allowed point near `candidate` in the columns that are not derived.

    Where a derived column then breaks a rule, the formulas' tangents make it one on the sources.
    """
    points = _followed(allowed, project(allowed.without_formulas(), candidate, scale))
    failed = where_true(~allowed.contains(points))
    for _ in range(TANGENT_ROUNDS):
        if len(failed) == 0:
            return points
        rest = allowed.take(failed)
        sources = rest.without_formulas()
        tangents = _tangents(rest, points[failed]).joined(sources.inequalities)
        moved = project(
            replace(sources, inequalities=tangents), candidate[failed], take(scale, failed)
        )
        points[failed] = _followed(rest, moved)
        failed = failed[~rest.contains(points[failed])]
    rest = allowed.take(failed)
    still = _followed(rest, rest.origin)
    points[failed] = torch.where(rest.contains(still)[:, None], still, points[failed])
    return points


def _followed(allowed: AllowedSet, points: Tensor) -> Tensor:
    followed = allowed.followed(points)
    return followed.where(~followed.isnan(), points)


def _tangents(allowed: AllowedSet, points: Tensor) -> Inequalities:
    """The rules on derived columns as inequalities on the others, true near `points`."""
    slopes, at = raw_slopes(allowed.formulas, points), points.double()
    normals, bounds = [], []
    for formula in allowed.formulas:
        slope, raw = slopes[formula.column], formula.raw(points)
        lower, upper = _raw_range(allowed, formula)
        for sign, end in ((-1, lower), (1, upper)):
            inset = torch.where(lower < upper, DIFFERENCE * end.abs().maximum(raw.abs()), 0)
            bound = sign * (end - raw + dot(slope, at)) - inset
            binds = bound.isfinite() & allowed.applies(formula, points)
            normals.append((sign * slope * binds[:, None])[:, None])
            bounds.append(bound.where(binds, 0)[:, None])
    if allowed.inequalities:
        linear = allowed.inequalities.ignoring(allowed.missing_cells(points)).one_sided()
        matrix = linear.matrix.expand(len(points), -1, -1)
        reads = (matrix * allowed.derived).any(2)
        passed = through_sources(allowed.formulas, points, matrix.transpose(0, 1)).transpose(0, 1)
        broken = allowed.inequalities.one_sided().residual(points).clamp(min=0)
        # Rounding makes a tangent fall short, so it aims a little past a rule that is broken.
        bound = times(passed, at) - linear.residual(points) - broken / 100
        normals.append(passed * reads[:, :, None])
        bounds.append(bound * reads)
    bound = torch.cat(bounds, 1)
    return Inequalities(torch.cat(normals, 1), bound, torch.zeros_like(bound[0], dtype=torch.bool))


def _raw_range(allowed: AllowedSet, formula: Formula) -> tuple[Tensor, Tensor]:
    """(N,) the least and the greatest raw result at which the column is within its bounds."""
    column, count = formula.column, len(allowed)
    lower, upper = (side[:, column].double().expand(count) for side in allowed.box())
    if formula.starts:
        codes, starts = lower.new_tensor(formula.codes), lower.new_tensor(formula.starts)
        is_open = (codes >= lower[:, None]) & (codes <= upper[:, None])
        if choices := allowed.choices.get(column):
            is_open &= torch.stack([choices.holds(code.expand(count)) for code in codes], 1)
        ends = torch.cat([starts[1:], starts.new_tensor([math.inf])])
        return starts.where(is_open, math.inf).amin(1), ends.where(is_open, -math.inf).amax(1)
    if not (unit := formula.denominator):
        return lower, upper
    below, above = (0, 1) if formula.is_floor else (0.5, 0.5)
    first, last = (lower * unit - DIFFERENCE).ceil(), (upper * unit + DIFFERENCE).floor()
    return (first - below) / unit, (last + above) / unit
