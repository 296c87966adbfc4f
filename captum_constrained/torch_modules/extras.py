"""Captum's `additional_forward_args`."""

from __future__ import annotations

from typing import Any

from torch import Tensor


def as_extras(additional_forward_args: Any) -> tuple[Any, ...]:
    if isinstance(additional_forward_args, tuple):
        return additional_forward_args
    return () if additional_forward_args is None else (additional_forward_args,)


def take_batched(value: Any, rows: Tensor, count: int) -> Any:
    """Cut down the tensors that have a row for each input; pass everything else through."""
    if isinstance(value, Tensor):
        if value.dim() and len(value) == count:
            return value.detach()[rows.to(value.device)]
        return value.clone() if value.is_inference() else value
    if type(value) in (tuple, list):
        return type(value)(take_batched(entry, rows, count) for entry in value)
    if type(value) is dict:
        return {key: take_batched(entry, rows, count) for key, entry in value.items()}
    return value
