"""A column that is computed from others, and kept in step with them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from typing import Any

import torch

from ..problem.allowed import AllowedSet
from ..problem.features import Column
from ..problem.formula import COLUMN, Formula
from ..problem.layout import Layout
from .base import BuiltIn, brief
from .domain import codes_of
from .formulas import parse_formula
from .registry import register_projector
from .rules import column_named


@register_projector("derived")
class Derived(BuiltIn):
    """A column follows from others. It has no cost of its own, and does not count as a change.

    The result is rounded to the column's own decimals, unless the formula says how to round. Other
    constraints may name the column, and then limit its sources.

    Args:
        formula: Such as "ltv = Amount / Price". It may hold + - * /, whole powers, `log`, `log1p`
            and `sqrt`, and `round(..., decimals)` or `floor(...)` around the whole. Backticks
            quote odd names. It is parsed, and never run as code.
        bands: For a column of bands, a dict from each label to the result at which its band starts.
            Results below every start are in the lowest band. The column may be one-hot encoded,
            with names such as `age_group_young`.
        right: Whether a start belongs to the band below it, as `pandas.cut` has it by default.

    Example:
        >>> Derived("age_group = Age", bands={"young": 18, "middle": 30, "senior": 60})
        Derived('age_group = Age', bands={'young': 18, 'middle': 30, 'senior': 60})
    """

    is_liftable = False
    formula: str
    bands: dict[Any, float] | None
    right: bool

    def __init__(
        self, formula: str, bands: Mapping[Any, float] | None = None, *, right: bool = False
    ) -> None:
        if not isinstance(formula, str):
            raise TypeError(f'formula must be text like "c = a / b", got {brief(formula)}.')
        if not isinstance(right, bool):
            raise TypeError(f"right must be True or False, got {brief(right)}.")
        is_rounded = parse_formula(formula).decimals is not None
        if bands is not None:
            starts = list(bands.values()) if isinstance(bands, Mapping) else []
            if not starts or len({s for s in starts if isinstance(s, Real) and s == s}) < len(
                starts
            ):
                raise ValueError(
                    "bands must be a dict from each label to a different number, at which its band "
                    f"starts, got {brief(bands)}."
                )
            if is_rounded:
                raise ValueError(f"The formula {formula!r} rounds, and so do bands. Keep one.")
            bands = dict(sorted(bands.items(), key=lambda band: band[1]))
        elif right:
            raise ValueError("right says which band holds an edge. Give bands, or leave it out.")
        super().__init__(formula=formula, bands=bands, right=right)

    def columns(self, layout: Layout) -> dict[int, list[Any]]:
        """The position of the column, or of each one-hot column, with its label in each band."""
        name, labels = parse_formula(self.formula).column, list(self.bands or ())
        names = {str(each): position for position, each in enumerate(layout.names or ())}
        flags = {
            names[flag]: [int(label == each) for each in labels]
            for label in labels
            for flag in (f"{name}_{label}", f"{name}={label}")
            if flag in names and name not in names
        }
        return flags or {column_named(self.formula, name, layout): labels}

    def sources(self, layout: Layout) -> dict[Any, int]:
        """The position of each column that the formula reads, by name."""
        operations = parse_formula(self.formula).operations
        names = [str(operand) for operation, operand in operations if operation == COLUMN]
        return {name: column_named(self.formula, name, layout) for name in dict.fromkeys(names)}

    def restrict(self, allowed: AllowedSet) -> None:
        layout, parsed = allowed.layout, parse_formula(self.formula)
        sources, positions = self.sources(layout), torch.arange(layout.width)
        is_source = torch.isin(positions, torch.tensor(list(sources.values())))
        layout.require_order(repr(self), is_source.to(layout.device))
        program = tuple((each, float(sources.get(at, at))) for each, at in parsed.operations)
        for column, labels in self.columns(layout).items():
            facts = layout.columns[column] if layout.columns else Column()
            decimals = facts.decimals if parsed.decimals is None else parsed.decimals
            formula = Formula(column, program)
            if self.bands:
                edges = [float(start) for start in self.bands.values()][1:]
                edges = [math.nextafter(edge, math.inf) for edge in edges] if self.right else edges
                codes = codes_of(repr(self), layout, column, labels).tolist()
                formula = replace(formula, starts=(-math.inf, *edges), codes=tuple(codes))
            elif facts.codes:
                formula = self._to_levels(formula, facts, parsed.is_floor)
            elif decimals is not None:
                formula = replace(formula, denominator=10.0**decimals, is_floor=parsed.is_floor)
            allowed.formulas.append(formula)

    def _to_levels(self, formula: Formula, facts: Column, is_floor: bool) -> Formula:
        """A category takes the level that is nearest to the result, or the next one down."""
        if facts.is_text and not facts.order:
            raise ValueError(f"{self!r} computes a category. Give bands, or use Ordered.")
        levels = facts.order or facts.codes or {}
        codes = sorted(code for level, code in levels.items() if level is not None)
        edges = [high if is_floor else (low + high) / 2 for low, high in pairwise(codes)]
        return replace(formula, starts=(-math.inf, *edges), codes=tuple(codes))

    def _arguments(self) -> list[str]:
        return [repr(self.formula), *super()._arguments()[1:]]
