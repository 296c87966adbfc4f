"""Row access that works alike on tensors, tuples and dicts of them, arrays, frames and lists."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from .labels import as_pandas, is_polars

Form = Literal["image", "volume", "signal"]
SHORTEST_SIGNAL = 16


def each_input(values: Any) -> tuple[Any, ...]:
    """Each of several inputs, or the only one."""
    if isinstance(values, dict):
        return tuple(values.values())
    return values if isinstance(values, tuple) else (values,)


def map_inputs(function: Callable[[Any], Any], values: Any) -> Any:
    """The same container, with `function` applied to each input."""
    if isinstance(values, dict):
        return {key: function(part) for key, part in values.items()}
    return tuple(map(function, values)) if isinstance(values, tuple) else function(values)


def take_rows(values: Any, rows: np.ndarray) -> Any:
    if values is None:
        return None
    if isinstance(values, tuple | dict):
        return map_inputs(lambda part: take_rows(part, rows), values)
    if isinstance(values, list):
        return [values[row] for row in rows.tolist()]
    if is_sparse(values):
        return values.tocsr()[rows].asformat(values.format)
    if isinstance(values, Tensor):
        return values[torch.as_tensor(rows, device=values.device)]
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]


def join_rows(parts: list[Any]) -> Any:
    """Batches one after another. Dataclasses of per-row values are joined field by field."""
    first = parts[0]
    if first is None or isinstance(first, str):
        return first
    if is_dataclass(first) and not isinstance(first, type):
        if len(parts) == 1:
            return first
        names = [field.name for field in fields(first)]
        return replace(first, **{n: join_rows([getattr(part, n) for part in parts]) for n in names})
    if isinstance(first, tuple):
        return tuple(join_rows(list(each)) for each in zip(*parts, strict=True))
    if isinstance(first, dict):
        return {key: join_rows([part[key] for part in parts]) for key in first}
    if isinstance(first, list):
        return [row for part in parts for row in part]
    if is_sparse(first):
        from scipy import sparse

        return sparse.vstack(parts, first.format)
    if is_polars(first):
        import polars

        return polars.concat(parts, how="vertical_relaxed")
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat(parts)
    return torch.cat(parts) if isinstance(first, Tensor) else np.concatenate(parts)


def by_row(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """An object array of each row's slice of `values`."""
    slices = map(slice, starts[:-1].tolist(), starts[1:].tolist())
    return np.fromiter(map(values.__getitem__, slices), object, len(starts) - 1)


def is_sparse(values: Any) -> bool:
    return hasattr(values, "tocsr")


def as_array(values: Any) -> np.ndarray:
    if is_sparse(values):
        return values.toarray()
    if not isinstance(values, Tensor):
        return np.asarray(values)
    if not values.is_floating_point():
        return values.cpu().numpy()
    return values.detach().to("cpu", torch.promote_types(values.dtype, torch.float32)).numpy()


def as_matrix(values: Any) -> np.ndarray:
    """The batch with each row flattened, several inputs side by side."""
    if isinstance(values, tuple | dict):
        return np.concatenate([as_matrix(part) for part in each_input(values)], axis=1)
    array = as_array(values)
    return array.reshape(len(array), math.prod(array.shape[1:]))


def as_cells(values: Any) -> list[Any]:
    """The first row's values, each of its own type."""
    if isinstance(values, tuple | dict):
        return [cell for part in each_input(values) for cell in as_cells(part)]
    if hasattr(values := as_pandas(values), "iloc"):
        return [column.iloc[0] for _, column in values.items()]
    return list(as_matrix(values)[0])


def is_image(values: Any) -> bool:
    """Whether `values` is shaped like a batch of grey, colour or RGBA images."""
    shape: tuple[int, ...] = getattr(values, "shape", ())
    return len(shape) == 4 and shape[1] in (1, 3, 4) and min(shape[2:]) >= 8


def image_part(inputs: Any) -> int | None:
    """Position of the first image batch among the inputs, if there is one."""
    return _first(is_image, inputs)


def is_volume(values: Any) -> bool:
    """Whether `values` is shaped like an (N, C, D, H, W) batch of scans or clips."""
    shape: tuple[int, ...] = getattr(values, "shape", ())
    return len(shape) == 5 and min(shape[3:]) >= 4


def volume_part(inputs: Any) -> int | None:
    return _first(is_volume, inputs)


def time_axis(values: Any) -> int | None:
    """2 for a batch of (C, T) signals, 1 for (T, C) ones, and None for anything else.

    A square row, as an image or a matrix has, is no signal.
    """
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) != 3 or shape[1] == shape[2] or max(shape[1:]) < SHORTEST_SIGNAL:
        return None
    return 1 if shape[2] < SHORTEST_SIGNAL or shape[1] >= 2 * shape[2] else 2


def is_signal(values: Any) -> bool:
    """Whether `values` is a batch of signals. Integers are token ids or codes."""
    is_float = isinstance(values, Tensor) and values.is_floating_point()
    return is_float and time_axis(values) is not None


def signal_part(inputs: Any) -> int | None:
    return _first(is_signal, inputs)


def channels_first(values: Any) -> Any:
    """A batch of signals as (N, C, T), and any other as it is."""
    return values.swapaxes(1, 2) if time_axis(values) == 1 else values


def form_of(inputs: Any) -> tuple[Form | None, int]:
    """What the inputs are drawn as, if anything, and the position of the one that is drawn."""
    tests: dict[Form, Any] = {"image": is_image, "volume": is_volume, "signal": is_signal}
    for form, test in tests.items():
        if (position := _first(test, inputs)) is not None:
            return form, position
    return None, 0


def _first(test: Callable[[Any], bool], inputs: Any) -> int | None:
    return next((position for position, part in enumerate(each_input(inputs)) if test(part)), None)
