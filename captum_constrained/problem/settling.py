"""What follows from several constraints together, once each has added itself to an allowed set."""

from __future__ import annotations

import math
from dataclasses import replace

import torch
from torch import Tensor

from .allowed import AllowedSet
from .formula import in_order
from .grid import Grid
from .primitives import Choices, Limit


def settle(allowed: AllowedSet) -> None:
    """Work out what depends on several constraints, once all have been added."""
    if allowed.formulas:
        _settle_formulas(allowed)
    if allowed.grid:
        _settle_grid(allowed, allowed.grid)
    if allowed.integer is not None and allowed.lower is not None:
        allowed.lower = torch.where(allowed.integer, allowed.lower.ceil(), allowed.lower)
    if allowed.integer is not None and allowed.upper is not None:
        allowed.upper = torch.where(allowed.integer, allowed.upper.floor(), allowed.upper)
    for column, choices in allowed.choices.items():
        if allowed.integer is not None and allowed.integer[:, column].any():
            legal = ~allowed.integer[:, column, None] | (choices.values == choices.values.round())
            allowed.choices[column] = Choices(choices.values, choices.open & legal)
    _settle_missing(allowed)
    if allowed.make_replacement is not None:
        allowed.replacement = allowed.layout.rounded(allowed.make_replacement(allowed))
        allowed.make_replacement = None
    if allowed.most_changed is not None:
        groups = allowed.groups if allowed.counted else allowed.given_groups or allowed.columns()
        allowed.limits.append(Limit(groups, allowed.most_changed))
        allowed.most_changed = None
    if allowed.keeps:
        allowed.kept_limits, allowed.limits = allowed.kept_limits + allowed.limits, []


def _settle_formulas(allowed: AllowedSet) -> None:
    allowed.formulas, name = in_order(allowed.formulas, allowed.layout), allowed.layout.name_of
    if allowed.make_replacement is not None:
        raise ValueError("Derived columns cannot be replaced by a baseline. Leave one rule out.")
    derived = allowed.derived[0]
    allowed.one_hot = [each for each in allowed.one_hot if not derived[each[0]].all()]
    for formula in allowed.formulas:
        if allowed.grid and allowed.grid.is_stated[0, formula.column]:
            raise ValueError(
                f"Steps moves {name(formula.column)!r}, which is Derived. Name its sources "
                "instead, or round it in the formula."
            )
        for column in (formula.column, *formula.sources):
            if any(column in block for block, _ in allowed.one_hot):
                raise ValueError(
                    f"Derived cannot use {name(column)!r}, which is part of a one-hot block."
                )
        if allowed.fillable is not None:  # It is filled when, and only when, a source is.
            due = allowed.fillable & allowed.missing_cells(allowed.origin)
            due = (due if allowed.filled is None else due | allowed.filled).expand_as(
                allowed.origin
            )
            allowed.fillable = allowed.fillable.expand_as(allowed.origin).clone()
            allowed.fillable[:, formula.column] = due[:, formula.sources].any(1)


def _settle_grid(allowed: AllowedSet, grid: Grid) -> None:
    """Intersect the grid with whole numbers and with listed values."""
    if allowed.integer is not None:
        whole_steps = grid.stride % grid.denominator == 0
        for position in (allowed.integer & grid.is_stated & ~whole_steps).nonzero()[:1, 1]:
            raise ValueError(
                f"Steps moves {allowed.layout.name_of(int(position))!r} by a fraction, but it "
                "holds whole numbers. Give a whole step, or convert the column to float."
            )
        # Whole steps from a fraction never reach a whole number.
        stuck = allowed.integer & grid.covers & (grid.offset % grid.denominator != 0)
        if stuck.any():
            allowed.narrow(*(allowed.origin.where(stuck, end) for end in (-math.inf, math.inf)))
        allowed.grid = grid = grid.without(allowed.integer & (stuck | ~whole_steps))
    for column, choices in allowed.choices.items():
        if grid.covers[:, column].any():
            values = choices.values[:, None, None].expand(-1, 1, allowed.layout.width)
            on_grid = torch.stack(
                [grid.holds(row, allowed.layout.rounded)[:, column] for row in values], 1
            )
            stays = choices.values == allowed.origin[:, column, None]
            allowed.choices[column] = Choices(choices.values, choices.open & (on_grid | stays))


def _settle_missing(allowed: AllowedSet) -> None:
    """Keep missing values missing, whatever other constraints say, unless they are fillable."""
    if allowed.missing is None and allowed.layout.missing_codes is None:
        return
    nothing = allowed.origin.new_zeros(1, allowed.layout.width, dtype=torch.bool)
    fillable = nothing if allowed.fillable is None else allowed.fillable
    for column in allowed.choices if allowed.layout.missing_codes is not None else ():
        _settle_missing_level(allowed, column, fillable[:, column, None])
    if allowed.missing is not None:
        lower, upper = allowed.box()
        frozen = allowed.missing & (lower == allowed.origin) & (upper == allowed.origin)
        if allowed.fillable is not None:
            allowed.fillable = fillable = fillable & ~frozen
        allowed.keep_missing(allowed.missing & ~fillable)
    if allowed.inequalities and allowed.layout.missing_codes is not None:
        allowed.inequalities = allowed.inequalities.ignoring(
            (allowed.origin == allowed.layout.missing_codes) & ~fillable
        )


def _settle_missing_level(allowed: AllowedSet, column: int, fillable: Tensor) -> None:
    """A row may keep a category's missing level, but never change to it."""
    codes = allowed.layout.columns[column].codes or {}
    if None not in codes:
        return
    lower, upper = (side.expand_as(allowed.origin).clone() for side in allowed.box())
    levels = Choices.among(allowed.origin.new_tensor(list(codes.values())))
    values, is_missing = levels.values, allowed.origin[:, column, None] == codes[None]
    in_box = (values >= lower[:, column, None]) & (values <= upper[:, column, None])
    others = levels.shared_with(allowed.choices[column]).open & in_box & (~is_missing | fillable)
    allowed.choices[column] = Choices(
        values, torch.where(values == codes[None], is_missing, others)
    )
    lower[is_missing[:, 0], column] = codes[None]
    upper[is_missing[:, 0], column] = upper[is_missing[:, 0], column].clamp(min=codes[None])
    allowed.lower, allowed.upper = lower, upper


def within(allowed: AllowedSet, case: AllowedSet) -> AllowedSet:
    """The subset in which one case of `either` holds: its box, domains and inequalities."""
    both = replace(
        allowed,
        choices=dict(allowed.choices),
        inequalities=case.inequalities.joined(allowed.inequalities)
        if case.inequalities
        else allowed.inequalities,
    )
    both.narrow(case.lower, case.upper)
    if case.integer is not None:
        both.integer = case.integer if allowed.integer is None else case.integer | allowed.integer
    for column, choices in case.choices.items():
        both.choices[column] = choices.shared_with(allowed.choices.get(column))
    settle(both)
    return both
