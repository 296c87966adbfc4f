"""The library's warning class, and the argument checks that raise its user errors."""

from __future__ import annotations

import difflib
import inspect
import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real


class NotMetWarning(UserWarning):
    """A call that returns only tensors could not meet its goal or its constraints."""


class UnreadableError(ValueError, TypeError):
    """A sound model cannot be read as trees or weights, so no exact search can run on it.

    Its one argument says why. `TableAttribution` catches this error alone, and then uses scores.
    """

    def __str__(self) -> str:
        return f"{self.args[0]} TableAttribution explains any model, from its scores if need be."


class RowCountError(ValueError):
    """Per-row values do not fit the batch. Its arguments are their name, and the two counts."""

    def __str__(self) -> str:
        return (
            "{} has {} rows but the inputs have {}. Give one value for all rows, or one for each."
        ).format(*self.args)


def whole_number(name: str, value: object, *, minimum: int) -> int:
    """Return `value` as an int, or raise an error that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value!r}.")
    return int(value)


def non_negative(name: str, value: object) -> float:
    """Return `value` as a float, or raise an error that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    if math.isnan(value) or value < 0:
        raise ValueError(f"{name} must be zero or more, got {value!r}.")
    return float(value)


def one_of(name: str, value: object, choices: Iterable[object]) -> None:
    """Raise an error that lists the choices unless `value` is one of them."""
    choices = list(choices)
    if not isinstance(value, str | Real | None) or value not in choices:
        raise ValueError(f"{name}={value!r} is not known. {suggestion(value, choices)}")


def refuse_unknown(names: Iterable[str], function: Callable[..., object]) -> None:
    """Raise an error for any of `names`, offering the keyword-only options of `function`."""
    for name in names:
        parameters = inspect.signature(function).parameters.values()
        options = [option.name for option in parameters if option.kind is option.KEYWORD_ONLY]
        raise TypeError(f"There is no option {name!r}. {suggestion(name, options)}")


def suggestion(value: object, choices: Iterable[object], most: int = 30) -> str:
    """A sentence that offers the nearest choice and lists the others."""
    choices = list(choices)
    by_spelling = {str(choice).lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(value).lower(), by_spelling, n=1)
    listed = ", ".join(map(repr, choices[:most])) + (", ..." if len(choices) > most else "")
    hint = f"Did you mean {by_spelling[nearest[0]]!r}? " if nearest else ""
    return f"{hint}Choose from {listed}."
