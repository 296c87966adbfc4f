"""Rules and costs from a TOML file that a colleague can review."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import one_of, suggestion
from .base import Intersection, Projector, brief
from .costs import Costs
from .plausible import Plausible
from .registry import get_projector

LARGEST_FILE = 1_000_000  # Bytes.
OTHER_KEYS = ("norm", "scale", "plausible")
MISPLACED = " A rule of one line goes above the first [table]."


def load_rules(path: str | os.PathLike[str]) -> Intersection:
    """The rules and costs of a policy file, to pass as `constraints`.

    Each key is a rule's name in the registry, such as `frozen` or `bounds`, or else `norm`,
    `scale` or `plausible`. An empty list means no columns. The manual's page on advice lists them.
    """
    path = Path(path)
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"{path} is over {LARGEST_FILE:,} bytes, too large for a policy file.")
    try:
        policy = _keys(_parsed(path.read_text("utf-8-sig")), [*READERS, *OTHER_KEYS])
        norm, scale = policy.pop("norm", None), policy.pop("scale", {})
        if norm is not None:
            one_of("norm", norm, [0, 1, 2])
        with _under("scale"):
            _check_scale(_columns(scale))
        costs = [Costs(norm, scale)] if norm is not None or scale else []
        with _under("plausible"):
            plausible = _plausible(policy.pop("plausible", False))
        return Intersection([*_rules(policy), *plausible, *costs])
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def _parsed(text: str) -> dict[str, Any]:
    try:
        policy = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Quoting the line shows what an editor hides, such as a no-break space.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
        raise ValueError(f"This is not TOML. {error}: {brief(line)}") from None
    if not policy:  # A failed save must not lift every rule.
        raise ValueError("It is empty. For a policy with no rules, write frozen = [].")
    return policy


def _rules(policy: Mapping[str, Any]) -> Iterator[Projector]:
    for key, value in policy.items():
        with _under(key):
            yield from READERS[key](get_projector(key), value)


@contextmanager
def _under(key: str) -> Iterator[None]:
    """Name the key in any error about its value."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{key}: {error}") from None


def _keys(value: Any, known: list[str], required: tuple[str, ...] = ()) -> dict[str, Any]:
    """A table whose keys are among `known`, whatever their case, spaces or hyphens."""
    table = {}
    for spelling, entry in _table(value).items():
        key = re.sub(r"[-\s]", "_", spelling.strip().lower())
        if key not in known:
            hint = suggestion(key, known) + MISPLACED * (key in READERS)
            raise ValueError(f"There is no key {spelling!r}. {hint}")
        if key in table:
            raise ValueError(f"The key {key!r} is there twice. Keep one.")
        table[key] = entry
    for key in sorted(set(required) - table.keys()):
        raise ValueError(f"The key {key!r} is missing.")
    return table


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"Expected a table of keys and values, got {value!r}.")
    return value


def _list(value: Any) -> list[Any]:
    """One entry may stand without its brackets."""
    return value if isinstance(value, list) else [value]


def _column_names(value: Any) -> list[Any]:
    for name in _list(value):
        if type(name) not in (str, int):
            raise ValueError(f"Expected a list of column names, got {name!r}.")
    return _list(value)


def _check_scale(scale: Mapping[str, Any]) -> None:
    for key, value in scale.items():
        with _under(key):
            if isinstance(value, dict):
                _check_scale(value)
            elif type(value) not in (int, float) or not value > 0:
                raise ValueError(f"Expected a positive number, got {value!r}.")


def _columns(value: Any) -> dict[str, Any]:
    """A table by column. TOML puts every later line into it, which is easy to miss."""
    for key in sorted(_table(value).keys() & {*READERS, "norm", "plausible"}):
        raise ValueError(f"{key!r} is taken for a column here.{MISPLACED}")
    return value


def _plausible(value: Any) -> list[Projector]:
    if isinstance(value, bool):
        return [Plausible()] if value else []
    if not isinstance(value, float) or not 0.5 <= value < 1:
        raise ValueError(f"Expected true, false, or a share from 0.5 to below 1, got {value!r}.")
    return [Plausible(value)]


def _on_columns(rule: type, value: Any) -> Iterator[Projector]:
    # With no columns these rules would apply to all, which nobody means by an empty list.
    if columns := _column_names(value):
        yield rule(*columns)


def _from_texts(rule: type, value: Any) -> Iterator[Projector]:
    for text in _list(value):
        if not isinstance(text, str):
            raise ValueError(f"Expected rules in quotes, got {text!r}.")
        yield rule(text)


def _from_value(rule: type, value: Any) -> Iterator[Projector]:
    if isinstance(value, list | dict | str):
        raise ValueError(f"Expected a number, got {value!r}.")
    yield rule(value)


def _by_column(
    read: Callable[[type, str, Any], Projector], rule: type, value: Any
) -> Iterator[Projector]:
    for column, entry in _columns(value).items():
        with _under(column):
            yield read(rule, column, entry)


def _range(rule: type, column: str, entry: Any) -> Projector:
    if isinstance(entry, list) and len(entry) == 2:
        entry = dict(zip(("min", "max"), entry, strict=True))
    ends = _keys(entry, ["min", "max", "force"])
    if not isinstance(force := ends.get("force", True), bool):
        raise ValueError(f"force must be true or false, got {force!r}.")
    return rule({column: (ends.get("min"), ends.get("max"))}, force=force)


def _step(rule: type, column: str, entry: Any) -> Projector:
    entry = (
        _keys(entry, ["step", "start"], ("step",)) if isinstance(entry, dict) else {"step": entry}
    )
    return rule({column: entry["step"]}, entry.get("start"))


def _levels(rule: type, column: str, entry: Any) -> Projector:
    if not isinstance(entry, list):
        raise ValueError(f"Expected a list of values, got {entry!r}.")
    return rule({column: entry})


def _derived(rule: type, value: Any) -> Iterator[Projector]:
    for entry in _list(value):
        is_table = isinstance(entry, dict)
        parts = _keys(
            entry if is_table else {"formula": entry}, ["formula", "bands", "right"], ("formula",)
        )
        yield rule(**parts)


def _one_hot(rule: type, value: Any) -> Iterator[Projector]:
    for entry in _list(value):
        block = _keys(entry, ["columns", "drop"], ("columns",))
        if columns := _column_names(block.pop("columns")):
            yield rule(*columns, **block)


def _implies(rule: type, value: Any) -> Iterator[Projector]:
    for entry in _list(value):
        parts = _keys(entry, ["when", "then"], ("when", "then"))
        then = parts["then"] if isinstance(parts["then"], dict) else {"linear": parts["then"]}
        with _under("then"):
            rules = list(_rules(_keys(then, list(READERS))))
        if rules:
            yield rule(_table(parts["when"]), rules)


def _ball(rule: type, value: Any) -> Iterator[Projector]:
    for entry in _list(value):
        yield rule(**_keys(entry, ["radius", "norm", "center"], ("radius",)))


READERS: dict[str, Callable[[type, Any], Iterator[Projector]]] = {
    **dict.fromkeys(("frozen", "increase_only", "decrease_only", "integer", "fill"), _on_columns),
    "max_changed": _from_value,
    "linear": _from_texts,
    "bounds": partial(_by_column, _range),
    "steps": partial(_by_column, _step),
    "ordered": partial(_by_column, _levels),
    "categories": partial(_by_column, _levels),
    "derived": _derived,
    "one_hot": _one_hot,
    "implies": _implies,
    "ball": _ball,
}
