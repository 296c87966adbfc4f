"""A stand-in for a device without float64, such as Apple's MPS.

Its tensors say that they are on the meta device, and keep their values on the CPU. Like the real
one, it refuses float64, NumPy, and arithmetic with tensors that are on the CPU.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
MAY_MIX = (aten.index.Tensor, aten.index_put_.default, aten.copy_.default)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("This device does not support float64.")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        self.held = held
        return self

    def __repr__(self):
        return f"OnDevice({self.held})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


class SingleDevice(TorchDispatchMode):
    """While this is on, `.to(DEVICE)` and `device=DEVICE` work."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _run(func, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    is_there = any(isinstance(each, OnDevice) for each in tensors)
    wanted = kwargs.get("device")
    if not is_there and wanted != DEVICE:
        return func(*args, **kwargs)
    if is_there and kwargs.get("dtype") == torch.float64:
        raise TypeError("This device does not support float64.")
    is_mixed = is_there and any(not isinstance(each, OnDevice) and each.dim() for each in tensors)
    if is_mixed and not (func in MAY_MIX and isinstance(args[0], OnDevice)):
        raise RuntimeError(f"{func} was given tensors on two devices.")
    plain, options = tree_map_only(OnDevice, lambda each: each.held, (args, kwargs))
    result = func(*plain, **(options | {"device": CPU} if wanted else options))
    if wanted == CPU:
        return result
    result = tree_map_only(torch.Tensor, OnDevice, result)
    return return_and_correct_aliasing(func, args, kwargs, result) if is_there else result
