"""Running a model in evaluation mode, and leaving it as it was found."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn import Module
from torch.nn.modules.module import register_module_forward_pre_hook

from .switching import evaluating, is_training

_lock = threading.Lock()
_running: list[EvaluationMode] = []
_order = itertools.count()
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
        # The modules that this call answers for, and the numbered switches that it has to undo.
        self._held: set[int] = set()
        self._switches: list[tuple[int, ExitStack]] = []
        self._exit = ExitStack()

    def __enter__(self) -> EvaluationMode:
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.no_grad())
            stack.callback(self._release)
            stack.push(self._exit)
            with _lock:
                _running.append(self)
            if isinstance(self._root, Module):
                self._hold(self._root)
            self._leave = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._leave.close()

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
            new = [module for module in root.modules() if id(module) not in self._seen]
            free = [each for each in new if not any(id(each) in call._held for call in _running)]
            self.modules += new
            self._seen.update(map(id, new))
            self._held.update(map(id, new))
            undo = ExitStack()
            self._switches.append((next(_order), undo))
            if any(map(is_training, free)):
                undo.enter_context(evaluating(root))
            for module in new:
                if isinstance(module, torch.nn.RNNBase) and _on_cuda(module):
                    self._ready_for_cudnn(module, undo)

    def _ready_for_cudnn(self, layer: torch.nn.RNNBase, undo: ExitStack) -> None:
        """cuDNN has a backward pass for a recurrent layer only in training mode."""
        if type(layer).forward in PLAIN_RECURRENT:
            # This computes what evaluation does, and rounds as the user's own calls do.
            for name, value in (("dropout", 0.0), ("training", True)):
                undo.callback(setattr, layer, name, getattr(layer, name))
                setattr(layer, name, value)
        else:
            _switch_cudnn_off()
            self._exit.callback(_switch_cudnn_back)

    def _release(self) -> None:
        """Undo the switches, latest first, or leave them to a call that shares a module."""
        with _lock, ExitStack() as undo:
            _running.remove(self)
            heir = next((call for call in _running if call._held & self._held), None)
            if heir:
                heir._held |= self._held
                heir._switches += self._switches
            else:
                for _, switch in sorted(self._switches):
                    undo.push(switch)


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
