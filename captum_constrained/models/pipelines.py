"""Telling a Hugging Face pipeline, and reading its settings."""

from __future__ import annotations

import copy
from typing import Any


def is_pipeline(model: Any, kind: str = "Pipeline") -> bool:
    parents = type(model).__mro__
    return any(p.__name__ == kind and p.__module__.startswith("transformers.") for p in parents)


def settings_of(pipeline: Any, **given: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of its first and last step. It shows them only by handing them to those steps."""
    listener = copy.copy(pipeline)
    listener.get_iterator = lambda *arguments: [(arguments[-3], arguments[-1])]
    return listener(["a"], **given)[0]
