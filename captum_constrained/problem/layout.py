"""How a user's inputs map to the flat (N, D) matrix that all searches work on."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import suggestion
from .batch import as_tensor, line_up, take
from .labels import as_pandas, in_row_order


@dataclass(frozen=True)
class Column:
    """What constraints need to know about a column of a table.

    Attributes:
        codes: For a category, the number that stands for each value; None is the missing value.
        is_single: Whether it holds float32, in a table that is worked on in float64.
        median: A typical value, to start from when a missing one is filled.
        decimals: How many its values are rounded to, if that is known.
        is_carried: Whether it is only carried along, unread by the model and never changed.
        order: For an ordered category, the code of each level from the lowest up. It may have
            levels that the model does not know, which `codes` leaves out.
    """

    codes: Mapping[Any, float] | None = None
    is_single: bool = False
    median: float = 0.0
    is_carried: bool = False
    order: Mapping[Any, float] | None = None
    decimals: int | None = None

    @property
    def is_text(self) -> bool:
        """Whether the codes are mere labels, and not the values themselves."""
        return any(value != code for value, code in (self.codes or {}).items() if value is not None)


@dataclass(frozen=True, eq=False)
class Layout:
    """Shapes, precisions and names of the features of a batch.

    Attributes:
        rows: Number of rows that the user gave.
        shapes: Shape of one row of each input tensor.
        dtypes: Dtype of each input tensor.
        device: Where the inputs live.
        names: Column names, for tables.
        columns: More about each column, for tables.
        repeats: Whether per-row arguments are repeated to fit a batch that is a multiple of them.
        only: If set, per-row arguments are cut down to these rows.
        labels: The rows' pandas index, if they have one.
        remainder: (N, D) what float64 drops from the rows, if they have integers near 2**53.
    """

    rows: int
    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[torch.dtype, ...]
    device: torch.device
    names: tuple[Hashable, ...] | None = None
    columns: tuple[Column, ...] = ()
    repeats: bool = True
    only: Tensor | None = None
    labels: Any = None
    remainder: Tensor | None = None

    @classmethod
    def of(cls, parts: Sequence[Tensor]) -> Layout:
        return cls(
            len(parts[0]),
            tuple(tuple(part.shape[1:]) for part in parts),
            tuple(part.dtype for part in parts),
            parts[0].device,
        )

    @cached_property
    def widths(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    @property
    def width(self) -> int:
        return sum(self.widths)

    @cached_property
    def dtype(self) -> torch.dtype:
        """The working precision: wide enough for every input, and never half."""
        return reduce(torch.promote_types, self.dtypes, torch.float32)

    @cached_property
    def eps(self) -> float:
        """Relative rounding error of the coarsest input."""
        single = [torch.float32] * self._mixes_precisions
        return max(torch.finfo(dtype).eps for dtype in (*self.dtypes, *single))

    @cached_property
    def feature_eps(self) -> Tensor:
        """(D,) or (1,) relative rounding error of each feature."""
        dtypes = [*map(self.dtype_of, range(self.width))] if self._mixes_precisions else self.dtypes
        eps = torch.tensor([torch.finfo(each).eps for each in dtypes], device=self.device)
        is_by_input = len(self.dtypes) > 1
        return (
            eps.repeat_interleave(torch.tensor(self.widths, device=self.device))
            if is_by_input
            else eps
        )

    @cached_property
    def is_single(self) -> Tensor:
        """(D,) which columns of a table are float32."""
        return torch.tensor([column.is_single for column in self.columns])

    @cached_property
    def is_text(self) -> Tensor:
        """(D,) which features are categories of labels; or one False if none is."""
        return self._flags([column.is_text for column in self.columns])

    @cached_property
    def is_unordered(self) -> Tensor:
        """The same for labels that have no order."""
        return self._flags([column.is_text and not column.order for column in self.columns])

    def _flags(self, flags: list[bool]) -> Tensor:
        return torch.tensor(flags if any(flags) else [False], device=self.device)

    def dtype_of(self, position: int) -> torch.dtype:
        if self.columns and self.columns[position].is_single:
            return torch.float32
        return self.dtypes[int(np.searchsorted(np.cumsum(self.widths), position, side="right"))]

    def name_of(self, position: int) -> Hashable:
        return position if self.names is None else self.names[position]

    @cached_property
    def missing_codes(self) -> Tensor | None:
        """(D,) the code of a missing value in each category that has one, and NaN elsewhere."""
        codes = [(column.codes or {}).get(None, math.nan) for column in self.columns]
        return None if np.isnan(codes).all() else torch.tensor(codes, dtype=torch.float64)

    def require_order(self, owner: str, chosen: Tensor | None = None) -> None:
        """Refuse unordered labels in a (..., D) mask of features; with no mask, any labels."""
        if chosen is None:
            labels = self._flags([each.is_text and not each.is_carried for each in self.columns])
            remedy = "Use Categories, Frozen or Implies for it."
        else:
            labels = chosen & self.is_unordered
            remedy = "Use Categories, Frozen or Implies for it, or list its levels with Ordered."
        for position in labels.nonzero()[:1, -1].tolist():
            raise ValueError(
                f"{owner} needs numbers, but {self.name_of(position)!r} holds categories. {remedy}"
            )

    def code_of(self, owner: str, position: int, level: Any) -> Any:
        """The number that stands for a value of a feature."""
        column = self.columns[position] if self.columns else Column()
        if column.codes is None:
            return level
        codes = {**(column.order or {}), **column.codes}
        if level is None or level not in codes:
            known = [each for each in codes if each is not None]
            raise ValueError(
                f"{owner}: {self.name_of(position)!r} has no value {level!r}. "
                f"{suggestion(level, known)}"
            )
        return codes[level]

    def in_words(self, position: int, value: float) -> str:
        """A feature's value, or the level that it stands for."""
        codes = self.columns[position].codes if self.columns else None
        levels = (repr(level) for level, code in (codes or {}).items() if code == value)
        return next(levels, f"{value:.15g}")

    def flatten(self, parts: Sequence[Tensor]) -> Tensor:
        flat = [
            part.reshape(len(part), width).to(self.dtype)
            for part, width in zip(parts, self.widths, strict=True)
        ]
        return _joined(flat)

    def split(self, flat: Tensor) -> tuple[Tensor, ...]:
        """The input tensors that `flat` stands for, in their own shapes and dtypes."""
        pieces = zip(self.pieces(flat), self.dtypes, strict=True)
        return tuple(piece.to(dtype) for piece, dtype in pieces)

    def pieces(self, flat: Tensor) -> tuple[Tensor, ...]:
        """`flat` cut into the inputs' shapes."""
        pieces = flat.split(self.widths, 1) if len(self.shapes) > 1 else (flat,)
        return tuple(p.reshape(len(flat), *s) for p, s in zip(pieces, self.shapes, strict=True))

    def shaped(self, flat: Tensor) -> Tensor:
        """What a user's projector is given: the input, or the flat row when there are several."""
        return self.split(flat)[0] if len(self.shapes) == 1 else flat.to(self.dtype)

    def rounded(self, flat: Tensor) -> Tensor:
        """The nearest values that the inputs' dtypes can hold, in the working precision."""
        flat = self.flatten(self.split(flat))
        return torch.where(self.is_single, flat.float(), flat) if self._mixes_precisions else flat

    def rounded_in(self, positions: Tensor, values: Tensor) -> Tensor:
        """Like `rounded`, for (M,) values of the features at (M,) positions."""
        rounded, start = values.to(self.dtype), 0
        for width, dtype in zip(self.widths, self.dtypes, strict=True):
            if dtype != self.dtype:
                is_inside = (positions >= start) & (positions < start + width)
                rounded = torch.where(is_inside, values.to(dtype), rounded)
            start += width
        if self._mixes_precisions:
            return torch.where(self.is_single[positions], rounded.float(), rounded)
        return rounded

    @cached_property
    def _mixes_precisions(self) -> bool:
        return any(column.is_single for column in self.columns)

    def rounded_toward(self, flat: Tensor, direction: float) -> Tensor:
        """Like `rounded`, but never to a value on the far side from `direction` (+inf or -inf)."""
        nearest = self.rounded(flat)
        inside = nearest < flat if direction > 0 else nearest > flat
        if not inside.any():
            return nearest
        parts = [nearest.float()] if self._mixes_precisions else self.split(flat)
        further = self.flatten([part.nextafter(part.new_tensor(direction)) for part in parts])
        return torch.where(inside, further, nearest)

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
        return _joined(pieces)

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

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names or ())}

    def select(self, owner: str, features: Sequence[Any]) -> Tensor:
        """(1 or N, D) mask of the features named by indices, names and masks; all if none are."""
        chosen = torch.full((1, self.width), not features, device=self.device)
        for entry in features:
            if _is_mask(entry):
                chosen = chosen | self.spread(f"The mask of {owner}", entry, torch.bool)
            else:
                chosen[:, self._indices(owner, entry)] = True
        return chosen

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


def _joined(pieces: list[Tensor]) -> Tensor:
    if len(pieces) == 1:
        return pieces[0]
    (rows,) = np.broadcast_shapes(*(piece.shape[:1] for piece in pieces))
    return torch.cat([piece.expand(rows, -1) for piece in pieces], 1)


def _is_mask(entry: Any) -> bool:
    if isinstance(entry, list | tuple):
        return len(entry) > 0 and all(map(_is_mask, entry))
    return isinstance(entry, bool) or str(getattr(entry, "dtype", "")) in ("bool", "torch.bool")
