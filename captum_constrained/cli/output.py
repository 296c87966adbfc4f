"""The check of `--output`, made before the long search and not after it."""

from __future__ import annotations

import os
from pathlib import Path


def check_output(output: Path, *sources: Path | None, noun: str = "") -> None:
    if not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise ValueError(f"--output: there is no folder {output.parent} that can be written to.")
    if output.is_dir():
        raise ValueError(f"--output: {output} is a folder. Name a file in it.")
    for source in filter(None, sources):
        if source.exists() and output.exists() and output.samefile(source):
            named = f"{noun} {source}".lstrip()
            raise ValueError(f"That would overwrite {named}. Choose another --output.")
