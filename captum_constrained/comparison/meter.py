"""What a run costs: seconds, and rows through the model in each direction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from ..models.network.outputs import scores_in


@dataclass
class Cost:
    seconds: float = 0.0
    forward_passes: int = 0
    gradients: int = 0


class Function(Module):
    """A plain function as a module, so that its calls can be counted."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, images: Tensor) -> Any:
        return self.function(images)


@contextmanager
def metered(model: Module, image: Tensor) -> Iterator[Cost]:
    """Count the model's passes, and time the block from an idle device to an idle device."""
    cost, device = Cost(), image.device

    def cast_back(_: Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        # Several of Captum's methods turn half precision into single.
        return (inputs[0].to(image.dtype), *inputs[1:])

    def count_backward(gradient: Tensor) -> None:
        cost.gradients += len(gradient) if gradient.dim() else 1

    def count_forward(_: Module, inputs: tuple[Tensor, ...], returned: Any) -> None:
        cost.forward_passes += len(inputs[0])
        if (outputs := scores_in(returned)).requires_grad:
            outputs.register_hook(count_backward)

    with model.register_forward_pre_hook(cast_back), model.register_forward_hook(count_forward):
        start = idle_clock(device)
        yield cost
        cost.seconds = idle_clock(device) - start


def idle_clock(device: torch.device) -> float:
    """The time, once the device has finished its queued work."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return perf_counter()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, which Captum's methods draw from, and restore them after."""
    numpy_state, gpus = np.random.get_state(), [device] * (device.type == "cuda")
    with torch.random.fork_rng(gpus):
        try:
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                torch.cuda.default_generators[gpu.index].manual_seed(seed)
            yield
        finally:
            np.random.set_state(numpy_state)
