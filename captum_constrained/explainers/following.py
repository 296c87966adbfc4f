"""Following a model that is fitted again."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from typing import Any, Generic, Protocol, TypeVar


class Perishable(Protocol):
    def is_stale(self) -> bool:
        """Whether the model has changed since this was read of it."""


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
