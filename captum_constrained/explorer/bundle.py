"""Joining the page's modules, styles and data into one file. `page/payload.js` reads the data."""

from __future__ import annotations

import base64
import gzip
import html
import json
import re
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

STYLES = ("frame.css", "toolbar.css", "panels.css", "instances.css", "raw.css", "dialogs.css")
IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
ALIGNMENT = 8


def build_page(title: str, content: dict[str, Any]) -> str:
    payload = _pack(content)
    return Template(_source("index.html")).substitute(
        title=html.escape(title),
        style=f"<style>{''.join(map(_source, STYLES))}</style>",
        script=f'<script type="module">{"".join(_modules("main.js", set()))}</script>',
        payload=payload,
        build=f"{zlib.crc32(payload.encode()):08x}",
    )


def ragged(rows: Sequence[Any]) -> dict[str, np.ndarray]:
    """Rows of whole numbers, of any lengths, as two arrays."""
    flat = [np.ravel(row) for row in rows if len(row)]
    return {
        "starts": np.cumsum([0, *(np.size(row) for row in rows)]),
        "values": np.concatenate(flat) if flat else np.zeros(0, int),
    }


@cache
def _source(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _modules(name: str, seen: set[str]) -> list[str]:
    """A module after those that it imports. They share one scope, so top-level names are unique."""
    if name in seen:
        return []
    seen.add(name)
    code = _source(name)
    earlier = [part for needed in IMPORT.findall(code) for part in _modules(needed, seen)]
    return [*earlier, re.sub(r"^export ", "", IMPORT.sub("", code), flags=re.MULTILINE)]


def _pack(content: dict[str, Any]) -> str:
    """Base64 of the gzip of: the JSON's length, the JSON, and the arrays that it points to."""
    arrays = bytearray()

    def pointer(array: np.ndarray) -> dict[str, Any]:
        array = _narrowed(array)
        offset = len(arrays)
        arrays.extend(array.tobytes() + bytes(-array.nbytes % ALIGNMENT))
        return {"dtype": array.dtype.name, "offset": offset, "length": array.size}

    header = json.dumps(content, default=pointer, separators=(",", ":")).encode()
    header += b" " * (-len(header) % ALIGNMENT)
    whole = len(header).to_bytes(ALIGNMENT, "little") + header + arrays
    return base64.b64encode(gzip.compress(whole, compresslevel=4, mtime=0)).decode()


def _narrowed(array: np.ndarray) -> np.ndarray:
    """The array in the smallest type that JavaScript has for it."""
    if array.dtype.kind == "f":
        return array.astype("<f4" if array.itemsize <= 4 else "<f8")
    if array.min(initial=0) < 0:
        return array.astype("<i4")
    return array.astype(np.min_scalar_type(int(array.max(initial=0))).newbyteorder("<"))
