"""Explaining a DataLoader or a Dataset, one batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from .. import driver
from ..errors import RowCountError, whole_number
from ..inputs.handover import explained_entries
from ..problem.budget import progress_bar
from ..problem.containers import as_array, each_input, join_rows, map_inputs
from ..projectors import Hide, Superpixels
from ..result.explanation import Explanation
from ..result.parts import drawn_batch
from ..torch_modules.extras import as_extras, take_batched

BATCH_ROWS = 64
NEEDED_REGIONS, NEEDED_STEPS = 8, 5
# With any of these the user has chosen what to look for, or for how long.
OWN_CHOICES = (
    "constraints",
    "norm",
    "scale",
    "feature_mask",
    "baselines",
    "step_size",
    "time_limit",
)
LABEL_KEYS = ("label", "labels")
LIKE_INPUTS = ("feature_mask", "inputs", "counterfactual", "delta", "attribution")
FORMS = (
    "Each batch must be inputs or (inputs, labels), where inputs is a tensor or a tuple of them; "
    'or a dict of tensors and "labels". Give the DataLoader a collate_fn that returns that.'
)


def is_data_set(inputs: Any) -> bool:
    return isinstance(inputs, DataLoader | Dataset)


def explain_data_set(
    make_call: Callable[..., driver.Call], model: Any, inputs: Any, **options: Any
) -> Explanation:
    """Every row, in the order in which it is served. The result lies where the batches did."""
    loader = inputs
    if isinstance(inputs, Dataset):
        size = options.get("internal_batch_size")
        size = BATCH_ROWS if size is None else whole_number("internal_batch_size", size, minimum=1)
        # With no generator of its own, a loader draws from the global one.
        loader = DataLoader(inputs, size, collate_fn=_collated, generator=torch.Generator())
    parts: list[Explanation] = []
    large: dict[str, list[Any]] = {name: [] for name in LIKE_INPUTS}
    with progress_bar(options.pop("show_progress", None), _row_count(loader)) as advance:
        for part in _explained_batches(make_call, _device_of(model), loader, options):
            for name, values in large.items():
                values.append(getattr(part, name))
            parts.append(replace(part, **dict.fromkeys(LIKE_INPUTS)))  # type: ignore[arg-type]
            advance(len(part))
    if not parts:
        raise ValueError(f"inputs is a {type(inputs).__name__} that gave no rows.")
    # Each large field is joined and let go in turn, so that the result is never held twice.
    whole = {name: join_rows(large.pop(name)) for name in LIKE_INPUTS}
    return replace(Explanation.joined(parts), **whole)


def _collated(rows: list[Any]) -> Any:
    try:
        return default_collate(rows)
    except TypeError as error:
        raise TypeError(
            f"inputs gives rows that are not tensors ({error}). For images, give the data set a "
            "transform that ends in ToTensor()."
        ) from None


def _explained_batches(
    make_call: Callable[..., driver.Call],
    device: torch.device | None,
    loader: DataLoader[Any],
    options: dict[str, Any],
) -> Iterator[Explanation]:
    targets_labels = isinstance(options.get("target"), str) and options["target"] == "labels"
    options, first_shapes = options | {"target": None} if targets_labels else options, None
    for batch in loader:
        inputs, labels = _inputs_and_labels(batch)
        tensors = _tensors_in(inputs)
        inputs, shapes = _moved(inputs, device), [tuple(each.shape[1:]) for each in tensors]
        if targets_labels and labels is None:
            raise ValueError('target="labels" needs batches of (inputs, labels). These have none.')
        given = {**options, "show_progress": False}
        if first_shapes is None:
            _refuse_values_by_row(make_call, inputs, given, [len(tensors[0]), _row_count(loader)])
        elif shapes != first_shapes:
            raise ValueError(
                f"inputs has rows of shape {', '.join(map(str, first_shapes))} and of shape "
                f"{', '.join(map(str, shapes))}. Resize or pad them all to one shape."
            )
        first_shapes = shapes
        if targets_labels:
            given["target"] = labels
        found = driver.explain(make_call(inputs, **given))
        home = {name: _moved(getattr(found, name), tensors[0].device) for name in LIKE_INPUTS}
        needed = _needed(make_call, inputs, given) if found.form == "image" else None
        yield replace(found, labels=labels, needed=needed, **home)


def _needed(
    make_call: Callable[..., driver.Call], inputs: Any, options: dict[str, Any]
) -> np.ndarray | None:
    """(N, H, W) masks of a few regions whose hiding meets the goal.

    A deep network's smallest change is noise, which can lie anywhere and so shows no shortcut.
    """
    if any(options.get(name) is not None for name in OWN_CHOICES):
        return None
    steps = min(options.get("max_steps") or NEEDED_STEPS, NEEDED_STEPS)
    quick = {"method": "boundary", "refine": False, "max_steps": steps}
    constraints = [Hide(), Superpixels(NEEDED_REGIONS)]
    found = driver.explain(make_call(inputs, **options | quick | {"constraints": constraints}))
    marks = drawn_batch(found, found.attribution)
    return as_array(marks.any(1)) & found.success[:, None, None]


def _inputs_and_labels(batch: Any) -> tuple[Any, np.ndarray | None]:
    entries = list(batch) if isinstance(batch, tuple | list) else [batch]
    if isinstance(batch, Mapping):
        others = {key: value for key, value in batch.items() if key not in LABEL_KEYS}
        entries = list(others.values()) if len(others) == 1 else [others]
        entries += [batch[key] for key in LABEL_KEYS if key in batch]
    if len(entries) not in (1, 2):
        raise TypeError(f"inputs gave a batch of {len(entries)} entries. {FORMS}")
    inputs = tuple(entries[0]) if isinstance(entries[0], tuple | list) else entries[0]
    inputs = dict(inputs) if isinstance(inputs, Mapping) else inputs
    tensors = _tensors_in(inputs)
    if not tensors or not all(isinstance(each, Tensor) and each.dim() for each in tensors):
        raise TypeError(f"inputs gave a batch of {type(inputs).__name__}, not of tensors. {FORMS}")
    if len(entries) == 1:
        return inputs, None
    labels = as_array(entries[1]).copy()  # A worker's tensors hold shared memory open.
    if labels.shape[:1] != tensors[0].shape[:1]:
        raise ValueError(
            f"inputs gave {len(tensors[0])} rows with labels of shape {labels.shape}. {FORMS}"
        )
    return inputs, labels


def _tensors_in(inputs: Any) -> tuple[Any, ...]:
    return each_input(explained_entries(inputs) if isinstance(inputs, dict) else inputs)


def _refuse_values_by_row(
    make_call: Callable[..., driver.Call],
    inputs: Any,
    options: dict[str, Any],
    counts: list[int | None],
) -> None:
    """Values for several rows could fit a batch by chance, but never fit a single row."""
    try:
        for extra in as_extras(options.get("additional_forward_args")):
            if isinstance(extra, Tensor) and extra.dim() and 1 < len(extra) in counts:
                raise RowCountError("additional_forward_args", len(extra), 1)
        make_call(take_batched(inputs, torch.arange(1), len(_tensors_in(inputs)[0])), **options)
    except RowCountError as error:
        raise ValueError(
            f"{error.args[0]} has a value for each row, which cannot be matched to the batches of "
            'a data set. Give one for all rows, or target="labels"; or explain each batch '
            "yourself, and use Explanation.joined."
        ) from None


def _row_count(loader: DataLoader[Any]) -> int | None:
    """How many rows the loader will serve, if it can tell."""
    try:
        count = len(loader.sampler)  # type: ignore[arg-type]
    except TypeError:
        return None
    if loader.batch_size is None:
        return None
    return count - count % loader.batch_size if loader.drop_last else count


def _device_of(model: Any) -> torch.device | None:
    model = getattr(model, "__self__", model)
    weights = model.parameters() if isinstance(model, torch.nn.Module) else ()
    return next((each.device for each in weights), None)


def _moved(values: Any, device: torch.device | None) -> Any:
    return map_inputs(lambda part: part.to(device) if isinstance(part, Tensor) else part, values)
