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
from numba import njit
from numba.core import event
from numba.extending import is_jitted


def _compiler(**options: Any) -> Any:
    def compiled(function: Any) -> Any:
        # numba watches only a kernel's own file, but names its cache files after the kernel.
        function.__qualname__ += f"_{_fingerprint(function.__module__)}"
        dispatcher: Any = njit(error_model="numpy", **options)(function)
        if is_jitted(dispatcher):  # NUMBA_DISABLE_JIT leaves a plain function.
            with suppress(RuntimeError):  # No folder can be written to.
                dispatcher.enable_caching()
            vars(dispatcher)["compile"] = partial(_even_if_unsaved, dispatcher.compile)
        return dispatcher

    return compiled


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

    given = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith("captum_constrained."):
            self.given = True
            print(
                "captum_constrained is compiling its search. This takes up to half a minute, once "
                "for each installation.",
                file=sys.stderr,
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
