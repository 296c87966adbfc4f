"""What a call's constraints say of a table's columns, in place of what `data` taught."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...projectors.base import BuiltIn, Projector, allowed_set
from ...projectors.derived import Derived
from ...projectors.domain import Categories
from ...projectors.implies import Implies
from ...projectors.mask import Removal
from ...projectors.moves import Ordered, Steps
from ...projectors.qp import Convex, Linear
from .inputs import TableInputs
from .schema import Schema


def with_stated_columns(table: TableInputs, given: Sequence[Projector]) -> TableInputs:
    """The table, read again if constraints give columns an order, or tie them by a formula."""
    schema = table.schema
    for projector in given:
        if isinstance(projector, Derived):
            schema = _with_formula(schema, table, projector)
    for projector in given:
        if isinstance(projector, Ordered):
            schema = _with_orders(schema, table, projector)
    return table if schema is table.schema else table.read_as(schema)


def _with_orders(schema: Schema, table: TableInputs, rule: Ordered) -> Schema:
    stated = {table.layout.index("Ordered", name): each for name, each in rule.levels.items()}
    orders = {table.keys[position]: levels for position, levels in stated.items()}
    unknown = {table.keys[at]: stated[at] for at in stated if at not in table.codes}
    return replace(
        schema,
        orders={**schema.orders, **orders},
        levels={**schema.levels, **unknown},
        numbers={key: usual for key, usual in schema.numbers.items() if key not in orders},
    )


def _with_formula(schema: Schema, table: TableInputs, rule: Derived) -> Schema:
    columns = rule.columns(table.layout)
    linked = {table.keys[at] for at in (*columns, *rule.sources(table.layout).values())}
    bands = {table.keys[at]: labels for at, labels in columns.items() if at in table.carried}
    return replace(
        schema,
        linked=schema.linked | linked,
        unread=schema.unread - linked,
        levels={**schema.levels, **{key: labels for key, labels in bands.items() if labels}},
        numbers={**schema.numbers, **{k: each for k, each in schema.others.items() if k in linked}},
    )


def stated_steps(table: TableInputs, given: Sequence[Projector]) -> np.ndarray:
    """(D,) the step that the user gives each column; NaN where there is none."""
    steps = np.full(len(table.keys), math.nan)
    for projector in given:
        if isinstance(projector, Steps):
            steps = np.fmax(steps, projector.sizes(table.layout)[0].numpy())
    return steps


def decimals_in_force(table: TableInputs, given: Sequence[Projector]) -> np.ndarray:
    """(D,) each column's learned decimals; NaN where it has none, or a constraint lifts them."""
    usuals = map(table.schema.numbers.get, table.keys)
    decimals = np.array([usual and usual.decimals for usual in usuals], float)
    if not given or np.isnan(decimals).all():
        return decimals
    if any(map(_may_not_survive_rounding, given)):
        return np.full_like(decimals, math.nan)
    decimals[~np.isnan(stated_steps(table, given))] = math.nan
    for projector in given:
        for feature in projector.values if isinstance(projector, Categories) else ():
            decimals[table.layout.index("Categories", feature)] = math.nan
        if isinstance(projector, Derived):  # Its formula does the rounding.
            decimals[list(projector.columns(table.layout))] = math.nan
    if (decimals > 0).any():
        decimals[_in_weighted_equalities(table, given)] = math.nan
    return decimals


def _may_not_survive_rounding(projector: Projector) -> bool:
    """Whether it puts values where it likes, which may be between any decimals."""
    is_own = type(projector).project is not BuiltIn.project
    return is_own or isinstance(projector, Convex | Removal)


def _in_weighted_equalities(table: TableInputs, given: Sequence[Projector]) -> np.ndarray:
    """(D,) mask of the columns in an equality such as a = 0.37 * b, which few decimals solve."""
    implied = [rule for each in given if isinstance(each, Implies) for rule in each.then]
    rules = [rule for rule in (*given, *implied) if isinstance(rule, Linear)]
    linear = allowed_set(rules, table.layout, table.origin).inequalities if rules else None
    if not linear:
        return np.zeros(len(table.keys), bool)
    sizes = linear.matrix[:, linear.equal].abs().flatten(0, 1)
    is_weighted = ((sizes > 0) & (sizes != sizes.amax(1, keepdim=True))).any(1)
    return sizes[is_weighted].any(0).numpy()
