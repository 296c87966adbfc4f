"""Captum's `inputs`: a tensor, or a tuple or dict of tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..problem.devices import workable
from ..problem.layout import Layout
from .flat import FlatProblem
from .posing import pose


class TensorInputs:
    """The inputs as one flat (N, D) `origin`, and the way back.

    Attributes:
        keys: If set, the way back leads to a dict with these keys.
        home: The inputs' device, where the model runs. `origin` is there too if it has float64.
    """

    def __init__(self, inputs: Any, keys: tuple[Any, ...] | None = None) -> None:
        self.is_tuple, self.keys = isinstance(inputs, tuple), keys
        parts = inputs if self.is_tuple else (inputs,)
        _check(parts)
        self.home = parts[0].device
        parts = [workable(part.detach()) for part in parts]
        self.layout = Layout.of(parts)
        # Nothing writes to the origin, so it needs a copy only to leave inference mode.
        origin = self.layout.flatten(parts).contiguous()
        self.origin = origin.clone() if origin.is_inference() else origin
        self.index = np.arange(self.layout.rows)
        if self.layout.width == 0:
            raise ValueError("inputs has no features.")
        if not self.origin.isfinite().all():
            row = int((~self.origin.isfinite()).any(1).nonzero()[0])
            raise ValueError(f"inputs has NaN or infinite values in row {row}. Fill them first.")

    def restore(self, points: Tensor) -> Any:
        return self._structured(self.layout.split(points))

    def like(self, values: Tensor) -> Any:
        if values.is_floating_point():
            return self.restore(values)
        return self._structured(self.layout.pieces(values))

    as_tensors = like

    def feed(self, model: Any, points: Tensor, rows: Tensor, extras: tuple[Any, ...]) -> Any:
        return model(*(part.to(self.home) for part in self.layout.split(points)), *extras)

    def pose(self, **arguments: Any) -> FlatProblem:
        return pose(self, **arguments)

    def _structured(self, parts: tuple[Tensor, ...]) -> Any:
        parts = tuple(part.contiguous().to(self.home) for part in parts)
        if self.keys is not None:
            return dict(zip(self.keys, parts, strict=True))
        return parts if self.is_tuple else parts[0]


def _check(parts: tuple[Any, ...]) -> None:
    for part in parts or (parts,):
        if not isinstance(part, Tensor):
            raise TypeError(
                f"inputs must be a tensor or a tuple of tensors, got {type(part).__name__}. A dict "
                "of tensors works too, and with an image pipeline so do photos."
            )
        if not part.is_floating_point():
            raise TypeError(
                f"inputs has dtype {part.dtype}, which has no gradient. Convert it to float, "
                "or pass it in additional_forward_args to hold it fixed. Token ids are explained "
                "as one tensor of int64 or int32, with any attention mask in those arguments."
            )
        if part.dim() == 0 or part.layout != torch.strided:
            raise ValueError("inputs must be dense, with the batch as the first axis.")
        if (len(part), part.device) != (len(parts[0]), parts[0].device):
            found = ", ".join(f"{len(other)} rows on {other.device}" for other in parts)
            raise ValueError(f"inputs must share a batch size and a device, got {found}.")
