"""The decorator for compiled kernels, and a notice to the user while they compile."""

from __future__ import annotations

import hashlib
import inspect
import sys
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite.binding import Linkage
from numba import njit, types
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import is_jitted

COMPILING = "captum_constrained is compiling code for this kind of call, which takes some seconds."
KEPT = "It is kept for later runs. `captum-constrained compile` compiles every kind ahead."
NOT_KEPT = "To keep it for later runs, set NUMBA_CACHE_DIR to a folder that can be written to."


def _compiler(**options: Any) -> Any:
    options.update(error_model="numpy", no_cfunc_wrapper=True)
    as_callee: dict[str, Any] = {**options, "no_cpython_wrapper": True, "pipeline_class": _AsCallee}

    def compiled(function: Any) -> Any:
        # numba watches only a kernel's own file, but names its cache files after the kernel.
        function.__qualname__ += f"_{_fingerprint(function.__module__)}"
        dispatcher: Any = njit(**options)(function)
        if not is_jitted(dispatcher):  # NUMBA_DISABLE_JIT leaves a plain function.
            return dispatcher
        with suppress(RuntimeError):  # No folder can be written to.
            dispatcher.enable_caching()
        callee: Any = njit(**as_callee)(function)
        vars(dispatcher).update(
            compile=partial(_even_if_unsaved, dispatcher.compile),
            # Other kernels ask through these two, and Python does not.
            get_call_template=partial(_whatever_the_constants, callee.get_call_template),
            get_overload=callee.get_overload,
        )
        return dispatcher

    return compiled


class _AsCallee(Compiler):
    """Translates a kernel for other kernels to call, and leaves the rest to the outermost one.

    numba would optimise each, with all that it calls, and make machine code that never runs. That
    is nearly half of the time. A numba without the hooks below still does so.
    """

    def compile_extra(self, function: Any) -> Any:
        if hasattr(JITCodeLibrary, "_get_module_for_linking"):
            self.state.library = _Unoptimised(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Unoptimised(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Sets aside the copy that callers take.
        for function in self.get_defined_functions():
            function.linkage = Linkage.available_externally  # Gets no machine code.


def _whatever_the_constants(call_template: Any, arguments: Any, keywords: Any) -> Any:
    """numba would compile a kernel again for each constant that it is called with."""
    return call_template(tuple(map(types.unliteral, arguments)), keywords)


@cache
def _fingerprint(name: str) -> str:
    """A hash of all that is compiled into a module's kernels: its source, and what it imports.

    Kernels and constants from other modules must be imported by name, above the first kernel.
    """
    module = sys.modules[name]
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    digest.update(Path(__file__).read_bytes())
    for value in vars(module).values():
        if is_jitted(value) and value.__module__ != name:
            digest.update(_fingerprint(value.__module__).encode())
        elif isinstance(value, int | float | np.number | np.dtype):
            digest.update(repr(value).encode())
    return digest.hexdigest()[:12]


def _even_if_unsaved(compile_and_save: Any, signature: Any) -> Any:
    try:
        return compile_and_save(signature)
    except OSError:  # The disk is full, but the kernel is compiled, so asking again finds it.
        return compile_and_save(signature)


kernel = _compiler(nogil=True)
# For a few microseconds' work, called from Python: handing over the GIL would take longer.
brief_kernel = _compiler(nogil=False)
# For small helpers in inner loops. They allocate nothing, so they can skip reference counting.
inner = _compiler(nogil=True, forceinline=True, _nrt=False)

# A view of one element of a structured array; numba gives it an attribute for each field.
Element = Any


class _Notice(event.Listener):
    """numba announces only real compilations, so a kernel found in the cache stays silent."""

    is_due = True

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if self.is_due and (dispatcher.py_func.__module__ or "").startswith("captum_constrained."):
            self.is_due = False
            print(COMPILING, KEPT if dispatcher.stats.cache_path else NOT_KEPT, file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", notice := _Notice())
