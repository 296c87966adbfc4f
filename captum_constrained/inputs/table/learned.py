"""The rules that `data` teaches, in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...projectors.words import order_in_words
from .inputs import TableInputs

MOST_NAMED = 12  # A list of rules, levels or columns is cut short after this many.
LIFTED_BY = {
    "range": "Bounds({column: (low, high)}) replaces a range",
    "whole": "a fraction in that column of data= lifts this",
    "decimals": "Steps({column: 0}) lifts this",
    "order": "Ordered({column: levels}) replaces an order",
    "levels": "rows of data= with other values lift this",
    "block": "a row of data= with two of them on lifts this",
}


class Learned(NamedTuple):
    """A rule of a kind in `LIFTED_BY`. A range has its ends, of which the user may replace one."""

    kind: str
    positions: list[int]
    words: str
    ends: tuple[float, float] = (np.inf, -np.inf)


def in_force(
    table: TableInputs,
    ranges: tuple[np.ndarray, np.ndarray, np.ndarray],
    decimals: np.ndarray,
    stated_blocks: set[int],
    stated_orders: set[int],
) -> Iterator[Learned]:
    """What was learned of the model's columns and has not been replaced.

    Args:
        ranges: Each column's lower and upper end, and whether it is whole, as the call has them.
        decimals: Each column's decimals, or NaN.
        stated_blocks, stated_orders: The columns that the user's `OneHot` and `Ordered` cover.
    """
    schema, (lower, upper, whole), name = table.schema, ranges, table.layout.name_of
    in_blocks = set(stated_blocks)
    for keys, may_be_zero in schema.blocks:
        positions = table.frame.columns.get_indexer(keys).tolist()
        if stated_blocks.isdisjoint(positions):
            in_blocks.update(positions)
            names = listed([repr(name(position)) for position in positions])
            count = "at most" if may_be_zero else "exactly"
            yield Learned("block", positions, f"{count} one of {names} is on")
    for position in table.movable:
        key, column = table.keys[position], repr(name(position))
        if key in schema.unread:
            continue
        if key in schema.narrowed:
            levels = listed([repr(level) for level in table.destinations(position)])
            yield Learned("levels", [position], f"{column} is one of {levels}")
        if (order := table.layout.columns[position].order) and position not in stated_orders:
            yield Learned("order", [position], order_in_words(column, order))
        usual = schema.numbers.get(key)
        if usual is None or (position in in_blocks and usual.low < usual.high):
            continue
        low = usual.low if lower[position] == usual.low else -np.inf
        high = usual.high if upper[position] == usual.high else np.inf
        sides = (("at least", low), ("at most", high))
        if ends := [f"{side} {_number(end)}" for side, end in sides if np.isfinite(end)]:
            yield Learned("range", [position], f"{column} is {' and '.join(ends)}", (low, high))
        if usual.is_whole and whole[position]:
            yield Learned("whole", [position], f"{column} is a whole number")
        elif (count := decimals[position]) > 0:
            words = f"{column} has at most {count:.0f} decimal{'s' * int(count > 1)}"
            yield Learned("decimals", [position], words)


def as_grounds(rules: Sequence[Learned]) -> str:
    """Sentences to follow an infeasible row's reason."""
    kinds = [
        f"{listed(words)} ({remedy})"
        for kind, remedy in LIFTED_BY.items()
        if (words := [rule.words for rule in rules if rule.kind == kind])
    ]
    return f" This rests on rules learned from data=: {'; '.join(kinds)}." if kinds else ""


def listed(words: Sequence[str]) -> str:
    rest = len(words) - MOST_NAMED
    return ", ".join(words[:MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")
