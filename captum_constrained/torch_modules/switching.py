"""Calling a module's own `eval()`, and undoing all that it does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch.nn import Module

ABSENT = object()


@contextmanager
def evaluating(root: Module) -> Iterator[None]:
    """Run `eval()` on the outermost modules that are in training, and later put them back.

    An overridden `train()` may set attributes, freeze parameters or merge weights. The way back is
    through `train()` too, but that need not lead to the state that was found, so it is recorded.
    """
    modules = list(root.modules())
    modes = [is_training(module) for module in modules]
    found = [_attributes(module) for module in modules]
    trainable = [(weight, weight.requires_grad) for weight in root.parameters()]
    values = [
        (tensor, tensor.detach().clone())
        for module in modules
        if type(module).train is not Module.train or type(module).eval is not Module.eval
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False))
    ]
    try:
        try:
            for module in modules:
                _set_mode(module, False)
        finally:
            undone = [_differences(*pair) for pair in zip(modules, found, strict=True)]
        yield
    finally:
        # What the forward passes have set, such as a cache, is the model's own business.
        wanted = [_attributes(module) | undo for module, undo in zip(modules, undone, strict=True)]
        try:
            for module, mode in zip(modules, modes, strict=True):
                _set_mode(module, mode)
        finally:
            for module, attributes in zip(modules, wanted, strict=True):
                _restore(module, attributes)
            for weight, flag in trainable:
                weight.requires_grad = flag
            for tensor, value in values:
                if not torch.equal(tensor, value):
                    tensor.data.copy_(value)


def is_training(module: Module) -> bool:
    return getattr(module, "training", False)  # A frozen TorchScript module has no mode.


def _set_mode(module: Module, training: bool) -> None:
    if is_training(module) != training:
        with suppress(NotImplementedError):  # An exported module refuses both calls.
            module.train() if training else module.eval()
        module.training = training


def _attributes(module: Module) -> dict[str, Any]:
    if isinstance(module, torch.jit.ScriptModule):  # It runs no Python of its own.
        return {}
    weights, buffers = module.named_parameters(recurse=False), module.named_buffers(recurse=False)
    return {**vars(module), **dict(module.named_children()), **dict(weights), **dict(buffers)}


def _differences(module: Module, wanted: dict[str, Any]) -> dict[str, Any]:
    """The attributes of `wanted` that the module does not have as they are there."""
    now = _attributes(module)
    return {
        name: wanted.get(name, ABSENT)
        for name in now | wanted
        if now.get(name, ABSENT) is not wanted.get(name, ABSENT)
    }


def _restore(module: Module, wanted: dict[str, Any]) -> None:
    for name, value in _differences(module, wanted).items():
        if value is ABSENT:
            delattr(module, name)
        else:
            setattr(module, name, value)
