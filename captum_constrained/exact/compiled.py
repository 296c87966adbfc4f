"""The decorator for compiled kernels, and a word to the user while they compile."""

from __future__ import annotations

import sys
from typing import Any

from numba import njit
from numba.core import event

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
_INNER_OPTIONS: dict[str, Any] = {**_OPTIONS, "forceinline": True, "_nrt": False}

kernel: Any = njit(**_OPTIONS)
# For small helpers in inner loops. They allocate nothing, so they can skip reference counting.
inner: Any = njit(**_INNER_OPTIONS)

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
