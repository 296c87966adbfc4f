"""Where the library's own arithmetic runs. It needs float64, which Apple's MPS lacks."""

from __future__ import annotations

import torch
from torch import Tensor


def has_float64(device: torch.device) -> bool:
    if device.type in ("cpu", "cuda"):
        return True
    try:
        torch.empty(1, dtype=torch.float64, device=device)
    except (TypeError, RuntimeError):
        return False
    return True


def workable(values: Tensor) -> Tensor:
    """The tensor where it is, or on the CPU if its device has no float64."""
    return values if has_float64(values.device) else values.cpu()
