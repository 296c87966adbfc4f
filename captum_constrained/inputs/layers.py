"""The values at a hidden layer, as the inputs of the rest of the network."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from ..problem.containers import each_input
from ..problem.distance import Distance
from ..projectors.base import Constraints, as_projectors
from ..projectors.hiding import hiding_by_zero, hiding_in
from ..torch_modules.extras import take_batched
from ..torch_modules.modes import EvaluationMode
from .flat import FlatProblem
from .handover import Handover

LEAST_SHARE = 1e-3  # Of a row's largest value: the scale of one that is zero.
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d)


@dataclass(frozen=True)
class Tap:
    """A layer's output, or its input, in the calls of `forward` that this thread makes.

    Where that is a tuple, as a recurrent layer's or a transformer block's is, it is the first.
    """

    forward: Callable[..., Any]
    layer: nn.Module
    at_input: bool

    def __call__(self, values: Tensor, arguments: tuple[Any, ...]) -> Any:
        """The model's output with `values` in the place of the layer's own."""
        return self.run(arguments, lambda _: values)

    def run(self, arguments: tuple[Any, ...], change: Callable[[Tensor], Tensor]) -> Any:
        thread, calls = threading.get_ident(), 0

        def hook(_: nn.Module, *passing: Any) -> Any:
            nonlocal calls
            if threading.get_ident() != thread:
                return None
            calls += 1
            return _with_first(passing[-1], change) if calls == 1 else None

        layer = self.layer
        register: Any = (
            layer.register_forward_pre_hook if self.at_input else layer.register_forward_hook
        )
        with register(hook):
            returned = self.forward(*arguments)
        if calls != 1:
            raise ValueError(
                f"layer, a {type(layer).__name__}, was called {calls} times in one forward "
                "pass. Give a module that the model calls once, and the model without "
                "torch.compile or DataParallel."
            )
        return returned


def _with_first(values: Any, change: Callable[[Tensor], Tensor]) -> Any:
    is_several = type(values) in (tuple, list) and len(values) > 0
    first = values[0] if is_several else values
    if not isinstance(first, Tensor) or not first.is_floating_point():
        raise TypeError(
            f"layer passes on {getattr(first, 'dtype', type(first).__name__)}, not a float tensor. "
            "Give a module whose output, or the first of its outputs, is one."
        )
    return type(values)([change(first), *values[1:]]) if is_several else change(first)


def at_layer(whole: Handover, model: Any, tap: Tap, batch_size: int) -> Handover:
    """From the handover of the model's inputs, that of the layer's values."""
    arguments, count = (*each_input(whole.inputs), *whole.extras), len(each_input(whole.inputs)[0])
    values: list[Tensor] = []
    weighted: list[nn.Module] = []  # Those that ran before the first values were seen.
    thread = threading.get_ident()

    def note_weights(module: nn.Module, _: Any) -> None:
        is_weighted = isinstance(module, (*CONVOLUTIONS, nn.Linear, nn.Embedding, nn.RNNBase))
        is_later = bool(values) or (module is tap.layer and tap.at_input)
        if is_weighted and not is_later and threading.get_ident() == thread:
            weighted.append(module)

    def keep(own: Tensor) -> Tensor:
        values.append(own.clone())  # The next layer may work in place.
        return own

    with EvaluationMode(model) as mode, mode.watching():
        for rows in torch.arange(count).split(batch_size):
            with register_module_forward_pre_hook(note_weights):
                tap.run(take_batched(arguments, rows, count), keep)
            _require_rows(values[-1], len(rows))
    name = _name(tap.layer, mode.modules)
    side = "input" if tap.at_input else "output"
    note = f"{whole.note} The change is made to the {side} of the layer {name!r}.".strip()
    channels = _channels(values[0], weighted[-1] if weighted else None)
    return Handover(tap, torch.cat(values), (arguments,), None, note, name, channels, batch_size)


def with_layer_defaults(
    handover: Handover, constraints: Constraints, feature_mask: Any, baselines: Any
) -> tuple[Handover, Constraints, Any]:
    """At a layer, `Hide` and `Keep` take whole channels and set them to zero."""
    projectors = as_projectors(constraints)
    if hiding_in(projectors) and baselines is None:
        constraints = hiding_by_zero(projectors)
    if feature_mask is not None:
        return handover, constraints, feature_mask
    if not hiding_in(projectors) or handover.channels is None:
        return replace(handover, group_name="unit"), constraints, None
    note = f"{handover.note} Its regions are its channels."
    return replace(handover, note=note, group_name="channel"), constraints, handover.channels


def with_relative_changes(problem: FlatProblem) -> FlatProblem:
    """The same problem, with each value's own size as its scale.

    Before a global pooling, every place has the same gradient and so the same plain change.
    """
    layout, sizes = problem.allowed.layout, problem.allowed.origin.abs()
    largest = sizes.amax(1, keepdim=True)
    scale = sizes.maximum(LEAST_SHARE * largest).where(largest > 0, 1)
    return replace(problem, distance=Distance.parse(2, layout.pieces(scale), layout, None, None))


def _require_rows(values: Tensor, count: int) -> None:
    if values.shape[:1] != (count,):
        raise ValueError(
            f"layer passes on shape {tuple(values.shape)} for {count} rows. Give a module whose "
            "first axis is the batch."
        )


def _name(layer: nn.Module, modules: list[nn.Module]) -> str:
    paths = (path for root in modules for path, each in root.named_modules() if each is layer)
    return next(paths, "") or type(layer).__name__


def _channels(values: Tensor, source: nn.Module | None) -> Tensor | None:
    """Channels come first after a convolution. After other weights they are last, if they fit."""
    if values.dim() < 3:
        return None
    if isinstance(source, CONVOLUTIONS):
        is_last = values.shape[1] != source.out_channels == values.shape[-1]
    else:
        is_last = values.dim() == 3 or getattr(source, "out_features", 0) == values.shape[-1]
    if is_last:
        return torch.arange(values.shape[-1])
    return torch.arange(values.shape[1]).view(-1, *[1] * (values.dim() - 2))
