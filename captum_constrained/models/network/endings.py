"""Finding out whether a network has already turned its logits into probabilities."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

SQUASHES = {"softmax": "softmax", "sigmoid": "sigmoid", "logsigmoid": "log_sigmoid"}
# Operations that only move values about, or average them, by their names in either kind of graph.
MOVING = """alias amax cat chunk clamp clampmax clampmin clone contiguous expand flatten gather
    index indexselect listconstruct max mean permute reshape reshapealias select slice split
    splitwithsizes squeeze stack t to tocopy transpose tupleconstruct unbind unsafeview unsqueeze
    view"""
MOVES = frozenset(MOVING.split())
# These preserve probabilities only in some uses, such as `1 - p` and `(p + q) / 2`.
ARITHMETIC = frozenset(["add", "div", "rsub"])
DIVISIONS = frozenset(["div", "reciprocal"])
COMPILED, SCRIPTED = "compiledfunction", "differentiablegraph"
_stance_lock = threading.Lock()  # The compiler's stance is global.


@contextmanager
def uncompiled() -> Iterator[None]:
    """Run compiled models as plain PyTorch, so that their operations and modules can be seen."""
    with _stance_lock, torch.compiler.set_stance("force_eager"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* when there are global hooks")
        yield


def ending(output: Tensor, modules: list[Any], again: Callable[[], Tensor]) -> str | None:
    """The last real operation behind `output`, if it is among the values of `SQUASHES`.

    Args:
        modules: The model and the modules that it ran.
        again: Computes an output anew, for when compiling has hidden the operations.
    """
    bounded = bool(((output >= 0) & (output <= 1)).all())
    passed = MOVES | ARITHMETIC if bounded else MOVES
    names = _last_operations(output.grad_fn, passed, _backward_step)
    if bounded and _is_written_out_sigmoid(output.grad_fn):
        return "sigmoid"
    if COMPILED in names and (bounded or (output <= 0).all()):
        with uncompiled():
            names = _last_operations(again().grad_fn, passed, _backward_step)
    if any(SCRIPTED in name for name in names):
        names = {name for name in names if SCRIPTED not in name}
        for script in _outermost_scripts(modules):
            graph = script.inlined_graph  # Its nodes live only as long as it does.
            names |= _last_operations(next(graph.outputs()).node(), passed, _script_step)
    return SQUASHES.get(names.pop()) if len(names) == 1 else None


def _is_written_out_sigmoid(last: Any) -> bool:
    """Whether the graph ends in a division of exponentials, as 1 / (1 + exp(-x)) does."""
    around = MOVES | {"add", "mul", "rsub"}
    divides = _last_operations(last, around, _backward_step) <= DIVISIONS
    return divides and _last_operations(last, around | DIVISIONS, _backward_step) == {"exp"}


def _last_operations(
    last: Any, passed: frozenset[str], describe: Callable[[Any], tuple[str, list[Any]]]
) -> set[str]:
    """The first operation that is not `passed` on each path back through a graph."""
    names, seen, waiting = set(), {None}, [last]
    while waiting:
        if (step := waiting.pop()) in seen:
            continue
        seen.add(step)
        name, sources = describe(step)
        if name in passed:
            waiting += sources
        else:
            names.add(name)
    return names


def _backward_step(step: Any) -> tuple[str, list[Any]]:
    name = step.name().split("Backward")[0].split("::")[-1].lower()
    return name, [source for source, _ in step.next_functions]


def _script_step(node: Any) -> tuple[str, list[Any]]:
    name = node.kind().split("::")[-1].replace("_", "").lower()
    return name, [value.node() for value in node.inputs() if "Tensor" in str(value.type())]


def _outermost_scripts(modules: list[Any]) -> Iterator[Any]:
    """The last TorchScript module or function to start that is not part of another."""
    kinds = torch.jit.ScriptModule, torch.jit.ScriptFunction
    scripts = [each for each in modules if isinstance(each, kinds)]
    inner = {part for each in scripts if isinstance(each, Module) for part in each.children()}
    yield from [each for each in scripts if each not in inner][-1:]
