"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from pathlib import Path


def save_whole(path: Path, write: Callable[[Path], object]) -> None:
    """`write` a draft beside `path`, and put it in place only once it is complete."""
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        write(path)
        return
    final = path.resolve()
    draft = final.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        write(draft)
        if final.exists():
            draft.chmod(final.stat().st_mode)
        draft.replace(final)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
