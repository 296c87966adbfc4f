"""Random constraints, each with a test of its own in plain Python arithmetic.

To add one, write a function of a `Setting` that returns a `Rule`, or None where it does not suit
the table, and list it in `KINDS`. Rules pass over gaps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from captum_constrained import projectors

SOLVER_ERROR = 1e-10  # As a share of a column's range.


class Rule(NamedTuple):
    """A projector and its test.

    A test takes the new and the old cells by column position. New cells are object arrays that
    broadcast, so it serves for a whole grid and for a list of points.

    Attributes:
        leniently: The test for a returned row, if that may be off by rounding.
    """

    projector: projectors.Projector
    test: Callable
    leniently: Callable | None = None


@dataclass(frozen=True)
class Setting:
    """What a rule is drawn for. The first two columns are numbers, and the last may be a category.

    Attributes:
        keys: How a projector names each column.
        cells: The call's rows, as a (rows, columns) array of Python objects.
        per_row: Turns one value for each row into an argument.
    """

    random: np.random.Generator
    columns: list
    keys: list
    cells: np.ndarray
    per_row: Callable

    @property
    def has_names(self):
        return isinstance(self.keys[0], str)

    @property
    def has_twins(self):
        return self.columns[0].kind == self.columns[1].kind

    @property
    def has_full_category(self):
        return self.columns[-1].is_category and not self.columns[-1].cells.hasnans

    def number(self):
        """A numeric column's position, key and known values."""
        at = self.random.integers(2)
        return at, self.keys[at], self.columns[at].known


def differs(new, old):
    return pd.notna(new) if pd.isna(old) else new != old


def random_rules(setting):
    chosen = setting.random.choice(KINDS, setting.random.integers(5), replace=False)
    return [rule for kind in chosen if (rule := kind(setting))]


def _frozen(setting):
    at = setting.random.integers(len(setting.columns))
    return Rule(projectors.Frozen(setting.keys[at]), lambda new, old: ~differs(new[at], old[at]))


def _one_way(setting):
    at, key, _ = setting.number()
    if setting.random.random() < 0.5:
        return Rule(projectors.IncreaseOnly(key), lambda new, old: ~(new[at] < old[at]))
    return Rule(projectors.DecreaseOnly(key), lambda new, old: ~(new[at] > old[at]))


def _bounds(setting):
    at, key, known = setting.number()
    low, high = sorted(setting.random.choice(known, 2, replace=False))
    rule = projectors.Bounds({key: (low, high)})
    return Rule(rule, lambda new, old: ~((new[at] < low) | (new[at] > high)))


def _own_range(setting):
    """Each row may go three known values either way."""
    at, key, known = setting.number()
    known = sorted(known)

    def end(cell, steps):
        place = 0 if pd.isna(cell) else known.index(cell)
        return known[min(max(place + steps, 0), len(known) - 1)]

    ends = [setting.per_row([end(cell, n) for cell in setting.cells[:, at]]) for n in (-3, 3)]
    return Rule(
        projectors.Bounds({key: tuple(ends)}),
        lambda new, old: ~((new[at] < end(old[at], -3)) | (new[at] > end(old[at], 3))),
    )


def _most_changed(setting):
    most = int(setting.random.integers(1, 3))
    return Rule(projectors.MaxChanged(most), lambda new, old: sum(map(differs, new, old)) <= most)


def _ordered(setting):
    if not setting.has_twins:
        return None
    stated = ["{} <= {}".format(*setting.keys)] if setting.has_names else [[[1, -1, 0]], [0]]
    return _at_most(setting, projectors.Linear(*stated), lambda new, old: new[0] - new[1], 0)


def _budget(setting):
    if not setting.has_twins:
        return None
    first, second = setting.random.choice(setting.columns[0].known, 2)
    most = min(abs(first - second), 2**53)  # A rule's constants are floats.
    rule = (
        projectors.Linear("change({}) + change({}) <= ".format(*setting.keys) + repr(most))
        if setting.has_names
        else projectors.Linear([[1, 1, 0]], [most], change=True)
    )
    return _at_most(setting, rule, lambda new, old: (new[0] - old[0]) + (new[1] - old[1]), most)


def _at_most(setting, projector, left_side, most):
    """Exact on integers. On floats, a returned row may be off by rounding."""
    dtype, slack = setting.columns[0].cells.dtype, 0
    if dtype.kind == "f":
        values = np.concatenate([column.known for column in setting.columns[:2]])
        slack = 16 * float(np.finfo(dtype).eps) * np.abs(values).max()
        slack += SOLVER_ERROR * np.ptp(values)
    return Rule(
        projector,
        lambda new, old: ~(left_side(new, old) > most),
        lambda new, old: ~(left_side(new, old) > most + slack),
    )


def _listed(setting):
    if not setting.has_full_category:
        return None
    known = setting.columns[-1].known
    listed = setting.random.choice(known, len(known) // 2 + 1, replace=False).tolist()
    is_listed = np.vectorize(set(listed).__contains__)
    rule = projectors.Categories({setting.keys[-1]: listed})
    return Rule(rule, lambda new, old: is_listed(new[-1]))


def _implied(setting):
    if not setting.has_full_category:
        return None
    (at, key, known), level = setting.number(), setting.random.choice(setting.columns[-1].known)
    least = setting.random.choice(known)
    rule = projectors.Implies({setting.keys[-1]: level}, projectors.Bounds({key: (least, None)}))
    return Rule(rule, lambda new, old: (new[-1] != level) | ~(new[at] < least))


KINDS = [
    *(_frozen, _one_way, _bounds, _own_range, _most_changed),
    *(_ordered, _budget, _listed, _implied),
]
