"""Explain a prediction by the smallest allowed change that moves the model's confidence."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__ as __version__

if TYPE_CHECKING:
    from .comparison import compare
    from .errors import NotMetWarning
    from .explainers.forest import ForestAttribution
    from .explainers.layer import LayerConstrainedAttribution
    from .explainers.linear import LinearAttribution
    from .explainers.network import ConstrainedAttribution
    from .explainers.removal import RemovalAttribution
    from .explainers.table import TableAttribution
    from .explainers.threshold import best_threshold
    from .explorer import Explorer
    from .models.estimator.own_code import monotone
    from .models.refits import Refits
    from .result.explanation import Explanation

__all__ = [
    "ConstrainedAttribution",
    "Explanation",
    "Explorer",
    "ForestAttribution",
    "LayerConstrainedAttribution",
    "LinearAttribution",
    "NotMetWarning",
    "Refits",
    "RemovalAttribution",
    "TableAttribution",
    "best_threshold",
    "compare",
    "monotone",
]

# Loaded on first use, so that nobody waits for an explainer that they do not call.
_HOMES = {
    "ConstrainedAttribution": ".explainers.network",
    "Explanation": ".result.explanation",
    "Explorer": ".explorer",
    "ForestAttribution": ".explainers.forest",
    "LayerConstrainedAttribution": ".explainers.layer",
    "LinearAttribution": ".explainers.linear",
    "NotMetWarning": ".errors",
    "Refits": ".models.refits",
    "RemovalAttribution": ".explainers.removal",
    "TableAttribution": ".explainers.table",
    "best_threshold": ".explainers.threshold",
    "compare": ".comparison",
    "monotone": ".models.estimator.own_code",
}


def __getattr__(name: str) -> Any:
    if name == "projectors":
        return import_module(".projectors", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "projectors"]
