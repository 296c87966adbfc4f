"""How a user's arguments map to the flat (N, D) matrix that all searches work on."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import suggestion
from .batch import as_tensor, line_up, take
from .features import Features, side_by_side
from .labels import as_pandas, in_row_order


@dataclass(frozen=True, eq=False)
class Layout(Features):
    """The features of a batch, and the reading of arguments that have a value for some of them.

    Attributes:
        repeats: Whether per-row arguments are repeated to fit a batch that is a multiple of them.
        only: If set, per-row arguments are cut down to these rows.
        labels: The rows' pandas index, if they have one.
        remainder: (N, D) what float64 drops from the rows, if they have integers near 2**53.
    """

    repeats: bool = True
    only: Tensor | None = None
    labels: Any = None
    remainder: Tensor | None = None

    def for_rows(self, count: int, labels: Any, remainder: Tensor | None) -> Layout:
        """The layout of other rows, which shares all that is worked out about the features."""
        twin = object.__new__(Layout)
        vars(twin).update(self.worked_out, rows=count, labels=labels, remainder=remainder)
        return twin

    def spread(self, name: str, value: Any, dtype: torch.dtype = torch.float64) -> Tensor:
        """A per-feature argument as a (1 or N, D) matrix.

        `value` broadcasts to one row, or has the inputs' rank and holds a value for each row. A
        tuple holds one such value for each input tensor.
        """
        by_input = isinstance(value, tuple) and len(value) == len(self.shapes)
        values = value if by_input else (value,) * len(self.shapes)
        pieces = [
            self._spread_one(
                name, as_tensor(name, self.by_name(name, entry)).to(self.device, dtype), shape
            )
            for entry, shape in zip(values, self.shapes, strict=True)
        ]
        return side_by_side(pieces)

    def by_name(self, name: str, value: Any) -> Any:
        """A pandas argument in the order of the columns and rows; anything else as it is."""
        if len(getattr(value, "columns", ())) and len(value) > 1:
            value = self.by_label(name, value)
        value = as_pandas(value)
        labels = value.keys() if hasattr(value, "reindex") else ()
        if self.names is None or not any(label in self._positions for label in labels):
            return value
        value = value.copy()
        for column, facts in zip(self.names, self.columns, strict=True):
            if (
                facts.is_text
                and not _is_mask(value)
                and (column not in labels or isinstance(value[column], str))
            ):
                value[column] = 0
            elif column not in labels:
                raise ValueError(f"{name} has no entry for the column {column!r}.")
        return value[list(self.names)].to_numpy(float)

    def by_label(self, name: str, value: Any) -> Any:
        """A pandas argument with an entry for each row, in the rows' order."""
        return in_row_order(name, value, self.labels)

    def lined_up(self, name: str, values: Tensor) -> Tensor:
        """An argument whose first axis is 1 or the batch, matched to the rows."""
        values = line_up(name, values.to(self.device), self.rows, self.repeats)
        return values if self.only is None else take(values, self.only)

    def per_row(self, name: str, value: Any) -> Tensor:
        """A number, or one number per row, as a (1 or N,) vector."""
        values = as_tensor(name, self.by_label(name, value))
        if values.dim() > 1:
            raise ValueError(
                f"{name} must be a number or one number per row, got shape {tuple(values.shape)}."
            )
        return self.lined_up(name, values.reshape(-1))

    def _spread_one(self, name: str, value: Tensor, shape: tuple[int, ...]) -> Tensor:
        batched = self.lined_up(name, value) if value.dim() == len(shape) + 1 else None
        try:
            full = value.expand(1, *shape) if batched is None else batched.expand(-1, *shape)
        except RuntimeError:
            raise ValueError(
                f"{name} has shape {tuple(value.shape)}, which does not broadcast to inputs of "
                f"shape {(self.rows, *shape)}."
            ) from None
        return full.reshape(len(full), math.prod(shape))

    def by_feature(self, owner: str, values: Mapping[Any, Any], default: float) -> Tensor:
        """A dict from feature to a number, or to one per row, as a (1 or N, D) matrix."""
        given = {
            self.index(owner, feature): self.per_row(f"{owner} of {feature!r}", value)
            for feature, value in values.items()
            if value is not None
        }
        (rows,) = np.broadcast_shapes((1,), *(column.shape for column in given.values()))
        matrix = torch.full((rows, self.width), default, dtype=torch.float64, device=self.device)
        for position, column in given.items():
            matrix[:, position] = column
        return matrix

    def index(self, owner: str, feature: Any) -> int:
        """Position in the flat row of a feature given by column name or index."""
        if self.names is not None and feature in self._positions:
            return self._positions[feature]
        if isinstance(feature, str):
            if self.names is None:
                raise ValueError(
                    f"{owner} names the column {feature!r}, but these inputs have no column "
                    "names. Use its index."
                )
            raise ValueError(
                f"{owner}: there is no column {feature!r}. {suggestion(feature, self.names)}"
            )
        if isinstance(feature, bool) or not isinstance(feature, int | np.integer):
            raise TypeError(
                f"{owner} takes indices, column names or a boolean mask, got {feature!r}."
            )
        if not -self.width <= feature < self.width:
            raise ValueError(f"{owner}: index {feature} is outside the {self.width} features.")
        return int(feature) % self.width

    def select(self, owner: str, features: Sequence[Any]) -> Tensor:
        """(1 or N, D) mask of the features named by indices, names and masks; all if none are."""
        named, masks = np.full((1, self.width), not features), []
        for entry in features:
            if _is_mask(entry):
                masks.append(self.spread(f"The mask of {owner}", entry, torch.bool))
            else:
                named[0, self._indices(owner, entry)] = True
        return reduce(torch.logical_or, masks, torch.from_numpy(named).to(self.device))

    def _indices(self, owner: str, entry: Any) -> list[int]:
        entry = entry.tolist() if hasattr(entry, "tolist") else entry
        listed = entry if isinstance(entry, list | tuple | set | range) else [entry]
        if any(isinstance(feature, list) for feature in listed):
            raise TypeError(f"{owner} takes a flat list of indices, or a mask of dtype bool.")
        indices = [self.index(owner, feature) for feature in listed]
        if len(set(indices)) < len(indices):
            raise ValueError(
                f"{owner} lists a feature twice. If the list is a 0/1 mask, give it dtype bool."
            )
        return indices


def _is_mask(entry: Any) -> bool:
    if isinstance(entry, list | tuple):
        return len(entry) > 0 and all(map(_is_mask, entry))
    return isinstance(entry, bool) or str(getattr(entry, "dtype", "")) in ("bool", "torch.bool")
