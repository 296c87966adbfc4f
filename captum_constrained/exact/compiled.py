"""The decorator for compiled kernels, and a word to the user while they compile."""

from __future__ import annotations

import sys
from typing import Any

from numba import njit
from numba.core import event


def _compiler(**options: Any) -> Any:
    def compiled(function: Any) -> Any:
        try:
            return njit(cache=True, error_model="numpy", **options)(function)
        except RuntimeError:  # No folder can be written to, so nothing can be cached.
            return njit(error_model="numpy", **options)(function)

    return compiled


kernel = _compiler(nogil=True)
# For a few microseconds' work, called from Python: handing over the GIL would take longer.
brief_kernel = _compiler(nogil=False)
# For small helpers in inner loops. They allocate nothing, so they can skip reference counting.
inner = _compiler(nogil=True, forceinline=True, _nrt=False)

# A view of one element of a structured array; numba gives it an attribute for each field.
Record = Any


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
