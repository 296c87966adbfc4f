"""A CSV file's header and the rows under it, numbered as in a spreadsheet."""

from __future__ import annotations

import csv
import io
import sys
import unicodedata
from collections.abc import Collection
from itertools import islice
from pathlib import Path

SEPARATORS = ",;\t|"
ROWS_SEARCHED = 100
# More full rows than this above the header are cases, as after sorting with the header included.
MOST_FULL_TITLES = 3


def read_records(
    path: Path, encoding: str, names: Collection[str], width: int
) -> tuple[list[str], dict[int, list[str]]]:
    """The header, which should hold `names` and `width` cells, and the rows that are not empty."""
    text = _text(path, encoding)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    separator, start = _find_header(text, names, width)
    lines = io.StringIO(text)
    top = csv.reader(lines, delimiter=separator)
    *above, header = list(islice(top, start)) or [[]]
    reader = csv.reader(lines, delimiter=separator, strict=True)
    try:
        records = {row: cells for row, cells in enumerate(reader, start + 1) if _extent(cells)}
    except csv.Error as error:
        line = top.line_num + reader.line_num
        raise ValueError(f"{path}: a quote is misplaced by line {line}: {error}.") from None
    if not records:
        raise ValueError(f"{path} needs a header row and at least one row under it.")
    titles = {row: cells for row, cells in enumerate(above, 1) if _extent(cells)}
    if sum(_extent(cells) >= _extent(header) for cells in titles.values()) > MOST_FULL_TITLES:
        raise ValueError(
            f"{path}: the header seems to be row {start}, but the rows above it look like cases. "
            "Make the header the first row."
        )
    for row, cells in titles.items():
        report_left_out(path, row, cells, "is above the header")
    return [name.strip() for name in header], records


def report_left_out(path: Path, row: int, cells: list[str], reason: str) -> None:
    shown = ", ".join(filter(str.strip, cells))[:60]
    print(f"{path}: left out row {row} ({shown}), which {reason}.", file=sys.stderr)


def text_key(text: str) -> str:
    """The same for texts that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def column_key(name: str) -> str:
    return text_key(name.replace("_", " "))


def _text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not known. Try cp1252 or utf-16.") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Save it as CSV UTF-8, or pass --encoding, such as "
            "cp1252 or utf-16."
        ) from None


def _find_header(text: str, names: Collection[str], width: int) -> tuple[str, int]:
    """The separator and the first row that show the most of `names`, titles aside."""
    wanted, ranks = set(map(column_key, names)), {}
    for separator in SEPARATORS:
        rows = islice(csv.reader(io.StringIO(text), delimiter=separator), ROWS_SEARCHED)
        for row, cells in enumerate(rows, 1):
            found = len(wanted.intersection(map(column_key, cells)))
            # A title can be a column's name too, but it fills only the first cell.
            is_wide = _extent(cells) >= max(width, 2 if found else 1)
            ranks[separator, row] = found, is_wide, -row, len(cells)
    return max(ranks, key=ranks.__getitem__, default=(",", 1))


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)
