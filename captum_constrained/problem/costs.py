"""Costs that depend on the direction of a change, or on the level that it leads to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..errors import suggestion
from .allowed import AllowedSet
from .distance import Distance, LevelCosts

DIRECTIONS = ("down", "up")
MOST_SCALE_DIGITS = 60  # Far beyond this, squared distances overflow or vanish.


def with_detailed_costs(distance: Distance, allowed: AllowedSet, scale: Any) -> Distance:
    """Add the cost of climbing ordered levels, and the entries of `scale` that are dicts."""
    layout, origin = allowed.layout, allowed.origin
    given = scale.items() if isinstance(scale, Mapping) else ()
    details = {layout.index("scale", key): each for key, each in given if isinstance(each, Mapping)}
    derived = {formula.column for formula in allowed.formulas}
    for key, _ in given if derived else ():
        if layout.index("scale", key) in derived:
            raise ValueError(f"scale names {key!r}, which is Derived and has no cost of its own.")
    if not details and not allowed.orders:
        return distance
    plain = torch.ones_like(origin) if distance.scale is None else distance.scale.expand_as(origin)
    down, up, levels = plain.clone(), plain.clone(), {}
    flat = torch.zeros_like(origin, dtype=torch.bool)
    flat |= False if distance.flat is None else distance.flat.to(flat.device)
    is_known = ~allowed.missing_cells(origin).expand_as(origin)
    for column in sorted({*details, *allowed.orders} - derived):
        by_level, by_direction = _parsed(allowed, column, details.get(column, {}))
        known, usual = is_known[:, column], plain[:, column]
        falling, rising = (by_direction.get(side, usual) for side in DIRECTIONS)
        codes = allowed.orders.get(column)
        if codes is None and by_level:
            codes = _codes(allowed, column)
            levels[column] = LevelCosts(codes, 1 / _at_levels(codes, by_level, usual))
            continue
        if codes is not None:
            gaps = codes.diff()
            if by_level or (gaps != gaps[:1]).any():
                climbs = 1 / _at_levels(codes, by_level, rising)
                drops = 1 / _at_levels(codes, by_level, usual)
                if "down" in by_direction:
                    drops = 1 / falling[:, None].expand_as(climbs)
                costs = _ladder(codes, origin[:, column], drops, climbs)
                levels[column] = LevelCosts(codes, costs.where(known[:, None], 1 / usual[:, None]))
            flat[:, column] = ~known | (column in levels)
            spacing = gaps.mean() if len(gaps) else 1.0
            falling, rising = falling * spacing, rising * spacing
        down[:, column], up[:, column] = falling.where(known, usual), rising.where(known, usual)
    sides = None if torch.equal(down, up) else (down, up)
    flat_if_any = flat if distance.flat is not None or flat.any() else None
    return replace(distance, scale=up, flat=flat_if_any, sides=sides, levels=levels)


def _parsed(
    allowed: AllowedSet, column: int, detail: Mapping[Any, Any]
) -> tuple[dict[float, Tensor], dict[str, Tensor]]:
    """One column's (1 or N,) scales by the code of a level, and by direction."""
    layout, name = allowed.layout, allowed.layout.name_of(column)
    if detail and any(column in block for block, _ in allowed.one_hot):
        raise ValueError(f"scale of {name!r} must be a number, as it is part of a one-hot block.")
    facts, order = layout.columns[column] if layout.columns else None, allowed.orders.get(column)
    if facts and facts.codes:
        codes = {**(facts.order or {}), **facts.codes}
        codes.pop(None, None)
    else:
        codes = {} if order is None else {code: code for code in order.tolist()}
    directions = DIRECTIONS if order is not None or not codes else ()
    by_level, by_direction = {}, {}
    for key, value in detail.items():
        if key not in codes and key not in directions:
            raise ValueError(
                f"scale of {name!r} has the key {key!r}. {suggestion(key, [*directions, *codes])} "
                "Numbers have directions, categories have levels, and with Ordered both apply."
            )
        scales = layout.per_row(f"scale of {name!r}", value).double()
        if not (scales.log10().abs() <= MOST_SCALE_DIGITS).all():
            raise ValueError(
                f"scale of {name!r} must lie between 1e-{MOST_SCALE_DIGITS} and "
                f"1e{MOST_SCALE_DIGITS}, got {value!r} for {key!r}. To forbid a move, use "
                "IncreaseOnly, DecreaseOnly or Categories."
            )
        if key in codes:
            by_level[codes[key]] = scales.to(layout.dtype)
        else:
            by_direction[key] = scales.to(layout.dtype)
    return by_level, by_direction


def _codes(allowed: AllowedSet, column: int) -> Tensor:
    return allowed.origin.new_tensor(sorted((allowed.layout.columns[column].codes or {}).values()))


def _at_levels(codes: Tensor, by_level: dict[float, Tensor], otherwise: Tensor) -> Tensor:
    """(N, K) the scale of each level."""
    scales = [by_level.get(code, otherwise) for code in codes.tolist()]
    return torch.stack(torch.broadcast_tensors(*scales), 1)


def _ladder(codes: Tensor, own: Tensor, drops: Tensor, climbs: Tensor) -> Tensor:
    """(N, K) the cost from each row's `own` level to every other.

    `climbs` and `drops` are the costs of the step between each level and the one below it.
    """
    start = torch.searchsorted(codes, own.contiguous()).clamp(max=len(codes) - 1)[:, None]
    is_above = torch.arange(len(codes), device=codes.device) > start
    rise = (climbs * is_above).cumsum(1)
    fall = (drops * ~is_above).roll(-1, 1)
    fall[:, -1] = 0
    return rise + fall.flip(1).cumsum(1).flip(1)
