"""Keeping what was worked out for a recent call, since most calls are like the last."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo:
    """The values of the `most` latest keys. A key must hold all that its value depends on."""

    def __init__(self, most: int) -> None:
        self._most, self._values = most, dict[Hashable, Any]()

    def values(self) -> list[Any]:
        return list(self._values.values())

    def get(self, key: Hashable, work_out: Callable[[], Value]) -> Value:
        # Each step on the dict is atomic, so calls on other threads do no harm.
        if (value := self._values.get(key, self)) is self:
            self._values[key] = value = work_out()
            for old in list(self._values)[: -self._most]:
                self._values.pop(old, None)
        return value
