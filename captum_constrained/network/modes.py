"""Running a model in evaluation mode, and leaving it as it was found."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn import Module
from torch.nn.modules.module import register_module_forward_pre_hook

_lock = threading.Lock()
# How many running calls hold each switched module; the last to leave switches it back.
_holders: dict[int, int] = {}
# For each running call that has cuDNN off, whether it was on before the first of them.
_cudnn_was_on: list[bool] = []


class EvaluationMode:
    """A context in which the modules behind `forward_func` have `training` off.

    Attributes:
        modules: Those modules, as far as they have been seen.
    """

    def __init__(self, forward_func: Any) -> None:
        self._root = getattr(forward_func, "__self__", forward_func)
        self.modules: list[Module] = []
        self._seen: set[int] = set()
        self._held: list[Module] = []
        self._exit = ExitStack()

    def __enter__(self) -> EvaluationMode:
        self._exit.callback(self._release)
        self._exit.enter_context(torch.inference_mode(False))
        self._exit.enter_context(torch.no_grad())
        if isinstance(self._root, Module):
            self._hold(self._root)
        return self

    def __exit__(self, *error: Any) -> None:
        self._exit.close()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Also catch the modules that a plain function calls, as it calls them."""
        if isinstance(self._root, Module):
            yield
            return
        thread = threading.get_ident()

        def before_forward(module: Module, _: Any) -> None:
            if threading.get_ident() == thread:
                self._hold(module)

        with register_module_forward_pre_hook(before_forward):
            yield

    def _hold(self, root: Module) -> None:
        if id(root) in self._seen:
            return
        with _lock:
            for module in root.modules():
                if id(module) in self._seen:
                    continue
                self._seen.add(id(module))
                self.modules.append(module)
                if getattr(module, "training", False) or id(module) in _holders:
                    _holders[id(module)] = _holders.get(id(module), 0) + 1
                    self._held.append(module)
                    module.training = False
                if isinstance(module, torch.nn.RNNBase) and next(module.parameters()).is_cuda:
                    # cuDNN has no backward pass for a recurrent layer in evaluation mode.
                    _switch_cudnn_off()
                    self._exit.callback(_switch_cudnn_back)

    def _release(self) -> None:
        with _lock:
            for module in self._held:
                _holders[id(module)] -= 1
                if _holders[id(module)] == 0:
                    del _holders[id(module)]
                    module.training = True


def _switch_cudnn_off() -> None:
    _cudnn_was_on.append(_cudnn_was_on[0] if _cudnn_was_on else torch.backends.cudnn.enabled)
    torch.backends.cudnn.enabled = False


def _switch_cudnn_back() -> None:
    """The switch is global, so only the last call to finish may restore it."""
    with _lock:
        was_on = _cudnn_was_on.pop()
        if not _cudnn_was_on:
            torch.backends.cudnn.enabled = was_on
