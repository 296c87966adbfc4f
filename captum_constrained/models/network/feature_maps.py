"""Finding a network's spatial feature maps in a forward pass, with no layer named."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor
from torch.nn import Module
from torch.nn.modules.module import register_module_forward_hook

from .endings import COMPILED

MOST_EXTRA_TOKENS = 8  # A transformer's class and register tokens, which come before the patches.


@contextmanager
def recorded_outputs() -> Iterator[list[Tensor]]:
    """Collects the 3- and 4-axis outputs of the modules that this thread calls, in order."""
    outputs: list[Tensor] = []
    thread = threading.get_ident()

    def record(module: Module, inputs: Any, returned: Any) -> None:
        output = returned[0] if isinstance(returned, tuple) and returned else returned
        if (
            threading.get_ident() == thread
            and isinstance(output, Tensor)
            and 3 <= output.dim() <= 4
        ):
            outputs.append(output)

    with register_module_forward_hook(record):
        yield outputs


def feature_maps(outputs: list[Tensor], scores: Tensor, image: tuple[int, ...]) -> list[int]:
    """Positions of the `outputs` that are maps of the (H, W) image and carry all that follows.

    A map inside a branch, such as a residual block's or an attention matrix, tells only part of
    the story. So a map counts only if every path from the first one to the scores goes through it.
    """
    maps = {
        output.grad_fn: position
        for position, output in enumerate(outputs)
        if output.grad_fn and len(output) == len(scores) and as_grid(output, image) is not None
    }
    parents = _parents(scores.grad_fn)
    first = next((node for node in maps if node in parents), None)
    return [maps[node] for node in _bottlenecks(first, parents) if node in maps]


def is_compiled(scores: Tensor) -> bool:
    """Whether `torch.compile` ran any part of the model that gave these scores."""
    return any(COMPILED in node.name().lower() for node in _parents(scores.grad_fn) if node)


def as_grid(values: Tensor, image: tuple[int, ...]) -> Tensor | None:
    """A layer's values as (N, channels, h, w), or None if they are no map of the (H, W) image."""
    if values.dim() == 3:
        tokens = values.shape[1]
        down = max(1, math.isqrt(tokens * image[0] // image[1]))
        across = round(down * image[1] / image[0])
        if not 0 <= tokens - down * across <= min(MOST_EXTRA_TOKENS, across - 1):
            return None
        values = values[:, tokens - down * across :].mT.unflatten(2, (down, across))
    for grid in (values, values.movedim(3, 1)):
        down, across = grid.shape[2:]
        # Strides and padding round each side by a cell or two.
        is_to_scale = abs(down * image[1] - across * image[0]) <= min(image) + abs(
            image[0] - image[1]
        )
        if is_to_scale and 1 < down <= image[0] and 1 < across <= image[1]:
            return grid
    return None


def _inputs_of(node: Any) -> list[Any]:
    return [earlier for earlier, _ in node.next_functions if earlier is not None]


def _parents(last: Any) -> dict[Any, Any]:
    """For each node of the graph behind `last`, a node that uses it."""
    parents, waiting = {last: None}, [last]
    while waiting:
        node = waiting.pop()
        new = [earlier for earlier in _inputs_of(node) if earlier not in parents]
        parents.update(dict.fromkeys(new, node))
        waiting += new
    return parents


def _bottlenecks(first: Any, parents: dict[Any, Any]) -> list[Any]:
    """The nodes, from `first` on, that lie on every path from it to the graph's end.

    They all lie on any one path. A node of that path is one of them unless a detour skips it.
    """
    path = []
    while first is not None:
        path.append(first)
        first = parents[first]
    places = {node: place for place, node in enumerate(path)}
    bottlenecks, seen, earliest = [], set(), len(path)
    for node in reversed(path):
        if places[node] <= earliest:
            bottlenecks.append(node)
        waiting = _inputs_of(node)
        while waiting:
            other = waiting.pop()
            if other in places:
                earliest = min(earliest, places[other])
            elif other not in seen:
                seen.add(other)
                waiting += _inputs_of(other)
    return bottlenecks[::-1]
