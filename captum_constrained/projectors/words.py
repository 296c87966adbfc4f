"""Constraints in plain words, for the question that a result states."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..problem.allowed import AllowedSet
from .ball import Ball
from .base import OnFeatures, brief
from .box import Bounds, DecreaseOnly, IncreaseOnly, TowardBaselines
from .derived import Derived
from .domain import Categories, Fill, Integer, OneHot
from .hiding import Hiding
from .implies import Implies
from .mask import Frozen, MaxChanged, Pixels, Removal, Superpixels
from .moves import Ordered, Steps
from .qp import Linear

ON_FEATURES = {
    Frozen: "{} may not change",
    IncreaseOnly: "{} may only rise",
    DecreaseOnly: "{} may only fall",
    Integer: "{} must be whole",
    OneHot: "{} encode one category",
    Fill: "missing values of {} may be filled",
}
MOST_NAMED = 50
COUNTED = {MaxChanged: "features", Pixels: "pixels", Superpixels: "superpixels"}


def rule_in_words(rule: Any) -> str:
    """A clause such as "Age may not change". A user's projector is described by its `__str__`."""
    kind = type(rule)  # A subclass may mean something else, so it is not taken for its parent.
    if kind in ON_FEATURES and isinstance(rule, OnFeatures):
        listed = _listed(_cut_short([*map(_feature, each_feature(rule))]))
        subject = listed if rule.features else "every feature"
        return subject and ON_FEATURES[kind].format(subject)  # An empty list says nothing.
    if kind in COUNTED:
        return f"{_at_most(rule.k)} {COUNTED[kind]} may change"
    if kind is Bounds and isinstance(rule.lower, Mapping):
        return "; ".join(_range(_feature(name), *pair) for name, pair in rule.lower.items())
    if kind is Bounds:
        return _range("every value", rule.lower, rule.upper)
    if kind is Categories:
        return "; ".join(_levels(rule.values))
    if kind is Steps:
        named = rule.steps if isinstance(rule.steps, Mapping) else {"every number": rule.steps}
        return "; ".join(_steps(_feature(name), step, rule.start) for name, step in named.items())
    if kind is Ordered:
        return "; ".join(order_in_words(_feature(name), each) for name, each in rule.levels.items())
    if kind is Derived:
        edge = "above" if rule.right else "from"
        bands = [f"{label} {edge} {start}" for label, start in (rule.bands or {}).items()]
        return rule.formula + (f" in bands ({', '.join(bands)})" if bands else "") + ", at no cost"
    if kind is Implies:
        return f"if {_listed(_levels(rule.when))}, then {_listed(map(rule_in_words, rule.then))}"
    if kind is Linear and isinstance(rule.A, str):
        return rule.A
    if kind is Ball:
        centre = "the input" if rule.center is None else brief(rule.center)
        return f"stay within {brief(rule.radius)} of {centre} in the {rule.norm}-norm"
    if kind is Removal:
        return "features or groups are only removed whole"
    if kind is TowardBaselines:
        return "values may only move toward the baselines"
    is_nameless = kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__
    return kind.__name__ if is_nameless else str(rule)


def hiding_in_words(rules: list[Any], allowed: AllowedSet) -> str:
    """The measure of size and the rules of a call with `Hide` or `Keep`."""
    unit = "features" if allowed.groups.are_features else "regions"

    def in_words(rule: Any) -> str:
        if type(rule) in COUNTED:
            limited = unit if type(rule) is MaxChanged else COUNTED[type(rule)]
            return f"{_at_most(rule.k)} {limited} may be {allowed.counted}"
        if not isinstance(rule, Hiding):
            return rule_in_words(rule)
        baseline = allowed.baselines if rule.baseline is None else rule.baseline
        is_short = isinstance(baseline, str | int | float)
        fill = "the usual fill" if baseline is None else f"the fill {baseline!r}"
        fill = fill if is_short or baseline is None else "their baselines"
        return f"{'all other ' * allowed.keeps}{unit} are hidden whole, by {fill}"

    clauses = "; ".join(filter(None, map(in_words, rules)))
    return f"Size is the number of {allowed.counted} {unit}. Rules: {clauses}."


def _at_most(k: Any) -> str:
    return f"at most {100 * k:g}% of the" if isinstance(k, float) else f"at most {brief(k)}"


def order_in_words(name: str, levels: Any) -> str:
    return f"{name} is ordered {' < '.join(map(str, levels))}"


def _steps(name: str, step: float, start: float | None) -> str:
    if step == 0:
        return f"{name} may have any decimals"
    return f"{name} moves in steps of {step}" + ("" if start is None else f" counted from {start}")


def each_feature(rule: OnFeatures) -> Iterator[Any]:
    """The rule's features, with lists of names or positions opened up. A mask stays whole."""
    for entry in rule.features:
        is_names = isinstance(entry, list | tuple) and all(type(x) in (str, int) for x in entry)
        is_labels = getattr(entry, "ndim", 0) == 1 and all(isinstance(x, str) for x in entry)
        yield from entry if is_names or is_labels else [entry]


def _feature(feature: Any) -> str:
    if isinstance(feature, str):
        return feature
    return f"x[{feature!s}]" if np.isscalar(feature) else f"the features {brief(feature)}"


def _listed(words: Any, last: str = "and") -> str:
    words = list(words)
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _cut_short(words: list[str]) -> list[str]:
    hidden = len(words) - MOST_NAMED
    return [*words[:MOST_NAMED], f"{hidden:,} more"] if hidden > 1 else words


def _range(name: str, lower: Any, upper: Any) -> str:
    sides = {"at least": lower, "at most": upper}
    limits = [f"{side} {brief(limit)}" for side, limit in sides.items() if limit is not None]
    return f"{name} is {' and '.join(limits) or 'unbounded'}"


def _levels(values: Mapping[Any, Any]) -> list[str]:
    return [
        f"{_feature(name)} is {_listed(_cut_short([*map(str, levels)]), 'or')}"
        for name, levels in values.items()
    ]
