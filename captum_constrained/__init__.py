"""Explain a prediction by the smallest allowed change that moves the model's confidence."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .comparison import compare
    from .core.explanation import Explanation
    from .errors import NotMetWarning
    from .explorer import Explorer
    from .forest import ForestAttribution
    from .linear import LinearAttribution
    from .network import ConstrainedAttribution
    from .removal import RemovalAttribution, best_threshold
    from .tables.own_code import monotone

__version__ = "0.1.0"
__all__ = [
    "ConstrainedAttribution",
    "Explanation",
    "Explorer",
    "ForestAttribution",
    "LinearAttribution",
    "NotMetWarning",
    "RemovalAttribution",
    "best_threshold",
    "compare",
    "monotone",
]

# Loaded on first use, so that nobody waits for an explainer that they do not call.
_HOMES = {
    "ConstrainedAttribution": ".network",
    "Explanation": ".core.explanation",
    "Explorer": ".explorer",
    "ForestAttribution": ".forest",
    "LinearAttribution": ".linear",
    "NotMetWarning": ".errors",
    "RemovalAttribution": ".removal",
    "best_threshold": ".removal",
    "compare": ".comparison",
    "monotone": ".tables.own_code",
}


def __getattr__(name: str) -> Any:
    if name == "projectors":
        return import_module(".projectors", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "projectors"]
