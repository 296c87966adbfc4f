"""Row bookkeeping for tensors whose first axis is the batch, or 1 when all rows share a value."""

from __future__ import annotations

from typing import Any, overload

import numpy as np
import torch
from torch import Tensor

from ..errors import RowCountError
from .devices import workable

FEW_CELLS = 2048  # On so few, the number of operations matters, and not the work in each.


@overload
def take(values: Tensor, rows: Tensor) -> Tensor: ...
@overload
def take(values: None, rows: Tensor) -> None: ...
def take(values: Tensor | None, rows: Tensor) -> Tensor | None:
    """The given rows of `values`; a shared value stays shared."""
    if values is None or values.shape[0] == 1:
        return values
    return values.index_select(0, rows)


def where_true(flags: Tensor) -> Tensor:
    """Positions of the true entries of a vector."""
    return flags.nonzero(as_tuple=True)[0]


def dot(left: Tensor, right: Tensor) -> Tensor:
    """Row-by-row dot product."""
    return (left * right).sum(1)


def as_tensor(name: str, value: Any) -> Tensor:
    """A user's numbers as a tensor, with Python floats kept at full precision."""
    if isinstance(value, Tensor):
        return workable(value.detach()).to_dense()
    try:
        return torch.from_numpy(np.array(value, order="C"))
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{name} must be a number or an array of numbers, got {value!r}."
        ) from error


def line_up(name: str, values: Tensor, count: int, repeats: bool) -> Tensor:
    """Match per-row values to a batch of `count` rows.

    Captum's wrappers repeat each input row (a, a, b, b) and leave our keywords alone, so a batch
    that is an exact multiple gets the same repetition, if `repeats`.
    """
    if len(values) in (1, count):
        return values
    if not repeats or len(values) == 0 or count % len(values):
        raise RowCountError(name, len(values), count)
    return values.repeat_interleave(count // len(values), dim=0)
