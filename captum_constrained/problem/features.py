"""The shapes, precisions and levels of a batch's features, which are worked on as flat rows."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..errors import suggestion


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
class Features:
    """What a batch's features are, and the way between its tensors and one (N, D) matrix.

    Attributes:
        rows: Number of rows that the user gave.
        shapes: Shape of one row of each input tensor.
        dtypes: Dtype of each input tensor.
        device: Where the inputs live.
        names: Column names, for tables.
        columns: More about each column, for tables.
    """

    rows: int
    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[torch.dtype, ...]
    device: torch.device
    names: tuple[Hashable, ...] | None = None
    columns: tuple[Column, ...] = ()

    @classmethod
    def of(cls, parts: Sequence[Tensor]) -> Self:
        return cls(
            len(parts[0]),
            tuple(tuple(part.shape[1:]) for part in parts),
            tuple(part.dtype for part in parts),
            parts[0].device,
        )

    @cached_property
    def worked_out(self) -> dict[str, Any]:
        """Every attribute, with those that are otherwise found on first use."""
        for name, member in vars(Features).items():
            if isinstance(member, cached_property) and name != "worked_out":
                getattr(self, name)
        return dict(vars(self))

    @cached_property
    def widths(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    @cached_property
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
    def categories(self) -> Tensor | None:
        """(1, D) mask of the columns that are categories, if any is."""
        flags = [column.codes is not None for column in self.columns]
        return torch.tensor([flags]) if any(flags) else None

    @cached_property
    def has_labels(self) -> bool:
        return any(column.is_text for column in self.columns)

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
        if not self.has_labels:
            return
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
        return side_by_side(flat)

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
        if not (self.dtypes == (flat.dtype,) == (self.dtype,) and flat.dim() == 2):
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
        if (nearest := self.rounded(flat)) is flat:
            return flat
        inside = nearest < flat if direction > 0 else nearest > flat
        if not inside.any():
            return nearest
        parts = [nearest.float()] if self._mixes_precisions else self.split(flat)
        further = self.flatten([part.nextafter(part.new_tensor(direction)) for part in parts])
        return torch.where(inside, further, nearest)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names or ())}


def side_by_side(pieces: list[Tensor]) -> Tensor:
    if len(pieces) == 1:
        return pieces[0]
    (rows,) = np.broadcast_shapes(*(piece.shape[:1] for piece in pieces))
    return torch.cat([piece.expand(rows, -1) for piece in pieces], 1)
