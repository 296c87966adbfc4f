"""Operations on whole curves of BINS float32 values, each as a few vector instructions.

numba would compile their loops one value at a time, and they are most of a bound's arithmetic. So
each is stated in NumPy, which is what it means, and then for LLVM, which is what kernels run.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, type_callable

from ....compiled import inner
from .state import BINS

_CURVE, _PLACES = (ir.VectorType(each, BINS) for each in (ir.FloatType(), ir.IntType(32)))


def _compiled_as(generate: Callable[..., Any]) -> Any:
    """`generate` takes a builder and the arguments, and returns what the first curve becomes."""

    def register(plain: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def as_argument(kind: Any, value: Any) -> Any:
                if not isinstance(kind, types.Array):
                    return value
                data = context.make_array(kind)(context, builder, value).data
                return builder.bitcast(data, _CURVE.as_pointer())

            arguments = list(map(as_argument, signature.args, values))
            loaded = [
                builder.load(each, align=4) if each.type.is_pointer else each for each in arguments
            ]
            builder.store(generate(builder, *loaded), arguments[0], align=4)
            return context.get_dummy_value()

        type_callable(plain)(lambda _: wraps(plain)(lambda *_: types.none))
        lower_builtin(plain, types.VarArg(types.Any))(lower)
        return plain

    return register


def _repeated(builder: Any, vector: Any, place: int) -> Any:
    return builder.shuffle_vector(vector, vector, _PLACES([place] * BINS))


def _filled(builder: Any, kind: Any, value: Any) -> Any:
    return _repeated(builder, builder.insert_element(kind(None), value, ir.IntType(32)(0)), 0)


def _greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _raised(builder: Any, curve: Any, part: Any, height: Any) -> Any:
    is_later = builder.icmp_signed(
        ">=", _PLACES(list(range(BINS))), _filled(builder, _PLACES, part)
    )
    floor = builder.select(is_later, _filled(builder, _CURVE, height), _CURVE(None))
    # Gains are never negative, so they order as their bits do. A choice between floats would
    # become a masked store, which is slow on some processors.
    kind = ir.FunctionType(_PLACES, [_PLACES, _PLACES])
    greater = get_or_insert_function(builder.module, kind, f"llvm.smax.v{BINS}i32")
    bits = builder.call(greater, [builder.bitcast(each, _PLACES) for each in (curve, floor)])
    return builder.bitcast(bits, _CURVE)


def _shared(builder: Any, _: Any, first: Any, second: Any) -> Any:
    best, never = _CURVE(None), _CURVE([-np.inf] * BINS)
    for spend in range(BINS):
        places = _PLACES(list(range(BINS - spend, 2 * BINS - spend)))
        rest = builder.shuffle_vector(never, second, places)
        best = _greater(builder, best, builder.fadd(_repeated(builder, first, spend), rest))
    return best


@_compiled_as(_raised)
def raise_from(curve: np.ndarray, part: np.int32, height: np.float32) -> None:
    curve[part:] = np.maximum(curve[part:], height)


@_compiled_as(_shared)
def share_between(best: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """For each cost, the most that the two curves gain by dividing it between them."""
    best[:] = [(first[: part + 1] + second[part::-1]).max() for part in range(BINS)]


@_compiled_as(lambda builder, _, first, second: _greater(builder, first, second))
def take_greater(best: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    best[:] = np.maximum(first, second)


@_compiled_as(lambda builder, total, curve: builder.fadd(total, curve))
def _add(total: np.ndarray, curve: np.ndarray) -> None:
    total += curve


@_compiled_as(lambda builder, curve: _CURVE(None))
def clear(curve: np.ndarray) -> None:
    curve[:] = 0


@inner
def pour(total: np.ndarray, curve: np.ndarray) -> None:
    """Add `curve` to `total`, and leave it empty."""
    _add(total, curve)
    clear(curve)
