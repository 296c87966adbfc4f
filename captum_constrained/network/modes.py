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
# For each switched module: how many running calls hold it, and the attributes that the last of
# them to leave has to put back.
_holders: dict[int, tuple[int, dict[str, Any]]] = {}
# For each running call that has cuDNN off, whether it was on before the first of them.
_cudnn_was_on: list[bool] = []
PLAIN_RECURRENT = (torch.nn.RNN.forward, torch.nn.LSTM.forward, torch.nn.GRU.forward)


class EvaluationMode:
    """A context in which the modules behind `forward_func` compute as in evaluation mode.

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
                self._switch(module, self._wanted(module))

    def _wanted(self, module: Module) -> dict[str, Any]:
        """cuDNN has a backward pass for a recurrent layer only in training mode."""
        if isinstance(module, torch.nn.RNNBase) and _on_cuda(module):
            if type(module).forward in PLAIN_RECURRENT:
                # This computes what evaluation does, and rounds as the user's own calls do.
                return {"training": True, "dropout": 0.0}
            _switch_cudnn_off()
            self._exit.callback(_switch_cudnn_back)
        return {"training": False}

    def _switch(self, module: Module, wanted: dict[str, Any]) -> None:
        found = {name: getattr(module, name, value) for name, value in wanted.items()}
        if found == wanted and id(module) not in _holders:
            return
        count, original = _holders.get(id(module), (0, found))
        _holders[id(module)] = count + 1, original
        self._held.append(module)
        for name, value in wanted.items():
            setattr(module, name, value)

    def _release(self) -> None:
        with _lock:
            for module in self._held:
                count, original = _holders.pop(id(module))
                if count > 1:
                    _holders[id(module)] = count - 1, original
                    continue
                for name, value in original.items():
                    setattr(module, name, value)


def _on_cuda(module: Module) -> bool:
    return next(module.parameters()).is_cuda


def _switch_cudnn_off() -> None:
    _cudnn_was_on.append(_cudnn_was_on[0] if _cudnn_was_on else torch.backends.cudnn.enabled)
    torch.backends.cudnn.enabled = False


def _switch_cudnn_back() -> None:
    """The switch is global, so only the last call to finish may restore it."""
    with _lock:
        was_on = _cudnn_was_on.pop()
        if not _cudnn_was_on:
            torch.backends.cudnn.enabled = was_on
