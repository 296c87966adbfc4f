"""Inputs that hold several texts: a pair, or the messages of a chat."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

PAIR_KEYS = ("text", "text_pair")


def is_chat(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) and len(value) > 0
    return is_list and all(isinstance(each, Mapping) and "content" in each for each in value)


def is_pair(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "text" in value
    return isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[0], str)


def named_parts(value: Any) -> list[tuple[str, Any]]:
    """Each text of one input, with its role. A plain string is one part."""
    if is_chat(value):
        return [(str(message.get("role", "")), message["content"]) for message in value]
    if isinstance(value, Mapping):
        return [(key, value[key]) for key in PAIR_KEYS if value.get(key) is not None]
    return list(zip(PAIR_KEYS, value, strict=True)) if is_pair(value) else [("", value)]


def parts_of(value: Any) -> list[Any]:
    return [text for _, text in named_parts(value)]


def with_parts(value: Any, parts: Sequence[str]) -> Any:
    """An input like `value`, with these texts."""
    if is_chat(value):
        return [{**message, "content": text} for message, text in zip(value, parts, strict=True)]
    if isinstance(value, Mapping):
        return {**value, **dict(zip(PAIR_KEYS, parts, strict=False))}
    return type(value)(parts) if is_pair(value) else parts[0]


def as_document(value: Any) -> str:
    """The parts on lines of their own. A result's `spans` and `tokens` are places in this."""
    return "\n".join(parts_of(value))
