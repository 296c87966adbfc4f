"""Projector classes by name, including those that installed packages provide."""

from __future__ import annotations

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TypeVar

from ..errors import suggestion

ENTRY_POINT_GROUP = "captum_constrained.projectors"

ProjectorClass = TypeVar("ProjectorClass", bound=type)
_registered: dict[str, type] = {}


def register_projector(name: str) -> Callable[[ProjectorClass], ProjectorClass]:
    """A class decorator that files a projector under `name`, which must be new.

    Example:
        >>> @register_projector("non_negative")  # doctest: +SKIP
        ... class NonNegative(Projector):
        ...     def project(self, candidate, origin):
        ...         return candidate.clamp(min=0)
    """
    if not isinstance(name, str):
        raise TypeError(f'name must be a string, got {name!r}. Write @register_projector("name").')

    def register(projector: ProjectorClass) -> ProjectorClass:
        if not isinstance(projector, type) or not callable(getattr(projector, "project", None)):
            raise TypeError(
                f"{projector!r} is not a class with a project(candidate, origin) method."
            )
        if _registered.setdefault(name, projector) is not projector:
            raise ValueError(
                f"name={name!r} is taken by {_registered[name].__name__}. Choose another."
            )
        return projector

    return register


def get_projector(name: str) -> type:
    """The projector class filed under `name`. An installed package is imported only when asked for.

    Example:
        >>> get_projector("ball")(0.5)
        Ball(radius=0.5, norm=2)
    """
    if name not in _registered:
        for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
            register_projector(name)(entry.load())
    if name not in _registered:
        raise ValueError(f"There is no projector {name!r}. {suggestion(name, list_projectors())}")
    return _registered[name]


def list_projectors() -> list[str]:
    """The sorted names that `get_projector` accepts."""
    return sorted({*_registered, *entry_points(group=ENTRY_POINT_GROUP).names})
