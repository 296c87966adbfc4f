"""The constraints and scales that a table's own columns imply."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.costs import MOST_SCALE_DIGITS
from ...problem.grid import Grid
from ...problem.primitives import Choices
from ...projectors.base import BuiltIn, Projector, allowed_set, as_projectors
from ...projectors.box import Bounds
from ...projectors.domain import Categories, Fill, OneHot
from ...projectors.moves import Ordered, Steps
from ..flat import FlatProblem
from ..posing import pose
from .inputs import TableInputs
from .learned import Learned, as_grounds, in_force, listed
from .stated import decimals_in_force, stated_steps, with_stated_columns


def pose_table(table: TableInputs, *, constraints: Any, **arguments: Any) -> FlatProblem:
    """The call's problem, with what the columns imply added to the user's constraints."""
    given = as_projectors(constraints)
    table = with_stated_columns(table, given)
    if (
        not table.schema.numbers
        and table.missing is not None
        and any(isinstance(p, Fill) for p in given)
    ):
        raise ValueError("Fill needs data=, to know what a missing value could be filled with.")
    types = ColumnTypes(table, given)
    problem = pose(
        table,
        constraints=[*given, types],
        usual_scale=table.memo.get("scales", lambda: _scales(table)),
        missing=table.missing,
        **arguments,
    )
    scale = np.ones(1) if problem.distance.scale is None else problem.distance.scale.numpy()
    if extreme := scale[np.abs(np.log10(scale)) > MOST_SCALE_DIGITS].tolist():
        raise ValueError(
            f"scale must lie between 1e-{MOST_SCALE_DIGITS} and 1e{MOST_SCALE_DIGITS}, got "
            f"{extreme[0]}. To hold a feature still, use Frozen."
        )
    return replace(problem, grounds=types.grounds)


def learned_rules(table: TableInputs, constraints: Any) -> list[str]:
    """The rules from `data` that the user's constraints leave in force, such as "'Age' is ..."."""
    given = as_projectors(constraints)
    return [rule.words for rule in ColumnTypes(with_stated_columns(table, given), given).learned()]


def _scales(table: TableInputs) -> Tensor | None:
    numbers = table.schema.numbers
    if not numbers:
        return None
    in_blocks = {key for keys, _ in table.schema.blocks for key in keys}
    flags = {
        key
        for key, usual in numbers.items()
        if usual.is_whole and (usual.low, usual.high) == (0, 1)
    }
    spreads = [
        numbers[key].spread if key in numbers and key not in in_blocks and key not in flags else 1.0
        for key in table.keys
    ]
    return torch.tensor([spreads], dtype=torch.float64)


class ColumnTypes(BuiltIn):
    """Each column stays within its dtype, and within the range, decimals and values of `data`.

    A cell that starts outside them may stay there. A range, a step or a list of values that the
    user gives a column by name replaces the learned one.
    """

    table: TableInputs
    given: Sequence[Projector]

    def __init__(self, table: TableInputs, given: Sequence[Projector]) -> None:
        self.__dict__.update(table=table, given=given)

    def __repr__(self) -> str:
        return "the columns' own types and ranges"

    def __str__(self) -> str:
        rules = [rule.words for rule in self.learned()]
        return f"from data, {listed(rules)}" if rules else "each column keeps its type"

    def learned(self) -> list[Learned]:
        layout = self.table.layout
        masks = [layout.select("OneHot", p.features) for p in self.given if isinstance(p, OneHot)]
        stated = {position for mask in masks for position in mask.nonzero()[:, 1].tolist()}
        ordered = [feature for p in self.given if isinstance(p, Ordered) for feature in p.levels]
        orders = {layout.index("Ordered", feature) for feature in ordered}
        table, ranges, decimals = self.table, self._ranges, self._decimals
        numbers = b"".join(each.tobytes() for each in (*ranges, decimals))
        key = numbers, frozenset(stated), frozenset(orders)
        return table.memo.get(key, lambda: list(in_force(table, ranges, decimals, stated, orders)))

    @cached_property
    def _decimals(self) -> np.ndarray:
        return decimals_in_force(self.table, self.given)

    def grounds(self, problem: FlatProblem, rows: list[int]) -> list[str]:
        """For each infeasible row, the learned rules that forbid what the user's own allow."""
        rules, whole = self.learned(), problem.allowed
        if not rules:
            return [""] * len(rows)
        context = whole.given_groups, whole.baselines, whole.missing
        stated = allowed_set(self.given, whole.layout, whole.origin, *context)
        lower, upper = (side.expand_as(whole.origin)[rows].tolist() for side in stated.box())

        def binds(rule: Learned, low: list[float], high: list[float]) -> bool:
            least, most = rule.ends
            return any(
                low[at] < high[at] and (low[at] < least or high[at] > most) for at in rule.positions
            )

        return [
            as_grounds([rule for rule in rules if binds(rule, low, high)])
            if repr(self) in problem.conflicts.get(row, repr(self))
            else ""
            for row, low, high in zip(rows, lower, upper, strict=True)
        ]

    def restrict(self, allowed: AllowedSet) -> None:
        table, origin, own = self.table, allowed.origin, allowed.origin.numpy()
        (lower, upper, whole), unused = self._ranges, table.memo.get("unused", self._unused)
        known = own if allowed.missing is None else np.where(allowed.missing.numpy(), np.nan, own)
        if (np.isfinite(lower) | np.isfinite(upper) | unused).any():
            sides = np.where(unused, own, [np.fmin(lower, known), np.fmax(upper, known)])
            allowed.narrow(torch.from_numpy(sides[0]), torch.from_numpy(sides[1]))
        decimals = np.where(unused, np.nan, self._decimals)[None]
        if whole.any():
            # A cell that starts as a fraction may stay one, so it gets a grid instead.
            stays = torch.from_numpy(whole & ((known == known.round()) | np.isnan(known)))
            allowed.integer = stays if allowed.integer is None else allowed.integer | stays
        if allowed.integer is not None:
            decimals = np.where(allowed.integer.numpy(), np.nan, decimals)
        if not np.isnan(decimals).all():
            make = partial(Grid.of_decimals, torch.from_numpy(decimals))
            grid = table.memo.get(decimals.tobytes(), make) if len(decimals) == 1 else make()
            allowed.grid = grid.joined(allowed.grid)
        for position, column in enumerate(table.layout.columns):
            if column.order and position in table.codes:
                allowed.orders[position] = origin.new_tensor(list(column.order.values()))
        for position in table.codes:
            choices = self._choices(position, own[:, position, None])
            allowed.choices[position] = choices.shared_with(allowed.choices.get(position))
        for keys, may_be_zero in table.schema.blocks:
            columns = torch.tensor([table.keys.index(key) for key in keys])
            if not any(torch.isin(columns, block).any() for block, _ in allowed.one_hot):
                mask = torch.isin(torch.arange(len(table.keys)), columns)
                OneHot(mask, drop=may_be_zero).restrict(allowed)

    def _unused(self) -> np.ndarray:
        unused = np.ones(len(self.table.keys), bool)
        unused[self.table.movable], unused[list(self.table.carried)] = False, True
        return unused

    @cached_property
    def _ranges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each column's lower and upper end, and whether it is whole."""
        table = self.table
        lower, upper, whole = map(np.copy, table.memo.get("ranges", lambda: _usual_ranges(table)))
        for projector in self.given:
            if isinstance(projector, Bounds) and isinstance(projector.lower, Mapping):
                for feature, (low, high) in projector.lower.items():
                    position = table.layout.index("Bounds", feature)
                    lower[position] = lower[position] if low is None else -math.inf
                    upper[position] = upper[position] if high is None else math.inf
            for feature in projector.values if isinstance(projector, Categories) else ():
                position = table.layout.index("Categories", feature)
                lower[position], upper[position], whole[position] = -math.inf, math.inf, False
        if any(isinstance(projector, Steps) for projector in self.given):
            whole &= ~(stated_steps(table, self.given) % 1 > 0)
        least, most = table.memo.get("integers", lambda: _integer_ranges(table))
        return np.maximum(lower, least), np.minimum(upper, most), whole | (most < math.inf)

    def _choices(self, position: int, own: np.ndarray) -> Choices:
        table = self.table
        codes, levels = table.codes[position], table.destinations(position)
        for projector in self.given:
            for feature, wanted in (
                projector.values.items() if isinstance(projector, Categories) else ()
            ):
                levels += wanted * (table.layout.index("Categories", feature) == position)
        listed, usual = sorted(codes.values()), {codes[each] for each in levels if each in codes}
        values, is_open = np.array(listed, float), np.array([[c in usual for c in listed]], bool)
        if not usual.issuperset(own[:, 0].tolist()):
            is_open = is_open | (values == own)
        return Choices(torch.from_numpy(values), torch.from_numpy(is_open))


def _usual_ranges(table: TableInputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ends that `data` shows, and whether its numbers are whole."""
    usuals = list(map(table.schema.numbers.get, table.keys))
    return (
        np.array([usual.low if usual else -math.inf for usual in usuals]),
        np.array([usual.high if usual else math.inf for usual in usuals]),
        np.array([bool(usual and usual.is_whole) for usual in usuals], bool),
    )


def _integer_ranges(table: TableInputs) -> np.ndarray:
    """(2, D) the ends of the integer dtypes; infinite for the other columns."""
    ends = np.full((2, len(table.keys)), [[-math.inf], [math.inf]])
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind in "iu" and position not in table.codes:
            limits = np.iinfo(dtype.type)
            # The largest int64 would round up to a float that overflows it.
            ends[:, position] = limits.min, math.nextafter(limits.max + 1, 0) // 1
    return ends
