"""Following a model that is fitted again."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, Generic, Protocol, TypeVar


class Perishable(Protocol):
    def is_stale(self) -> bool:
        """Whether the model has changed since this was read of it."""


Kept = TypeVar("Kept")
Adapter = TypeVar("Adapter", bound=Perishable)


class FollowsModel(ABC, Generic[Adapter]):
    """An explainer that keeps what it has read of its model until the model changes."""

    _kept: tuple[tuple[Any, ...], Adapter] | None = None

    @abstractmethod
    def _sources(self) -> tuple[Any, ...]:
        """The model, and whatever else it is read with."""

    @abstractmethod
    def _read(self) -> Adapter:
        """Read the model as it is now."""

    def _current(self) -> Adapter:
        sources, kept = self._sources(), self._kept
        if kept is None or any(map(operator.is_not, sources, kept[0])) or kept[1].is_stale():
            # One assignment, so that a call on another thread never sees half of it.
            self._kept = kept = sources, self._read()
        return kept[1]

    def __getstate__(self) -> dict[str, Any]:
        """What was read is large, and may hold functions that do not pickle, so it is left out."""
        return {**vars(self), "_kept": None}


class Shelf:
    """What an explainer has lately read of other models. A pickle or a copy of it is empty.

    Attributes:
        stacks: Models that a search has joined into one.
    """

    def __init__(self) -> None:
        self._entries: dict[str, list[tuple[tuple[Any, ...], Any]]] = {}
        self.stacks: dict[Hashable, Any] = {}

    def get(
        self, kind: str, sources: tuple[Any, ...], read: Callable[[], Kept], most: int = 32
    ) -> Kept:
        """What was read from these very objects, unless it is stale. `most` of a kind are kept."""
        entries = self._entries.get(kind, [])
        for known, value in reversed(entries):
            is_stale = getattr(value, "is_stale", bool)
            if all(map(operator.is_, known, sources)) and not is_stale():
                return value
        value = read()
        self._entries[kind] = [*entries, (sources, value)][-most:]
        return value

    def __reduce__(self) -> tuple[type[Shelf], tuple[()]]:
        return Shelf, ()
