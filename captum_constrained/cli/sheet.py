"""A CSV file's cells, read as the model needs them. Rows are numbered as in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import suggestion

SEPARATORS = ",;\t|"
GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")


class Sheet:
    """Nothing is guessed from the cells: the model says which columns are numbers or categories."""

    def __init__(self, path: Path, encoding: str | None, decimal: str | None) -> None:
        self.path, self._decimal = path, decimal or "."
        records = _records(path, encoding or "utf-8")
        if len(records) < 2:
            raise ValueError(f"{path} needs a header row and at least one row under it.")
        header = [name.strip() for name in records.pop(min(records))]
        for number, cells in records.items():
            if len(cells) != len(header):
                raise ValueError(
                    f"{path}: row {number} has {len(cells)} cells, but the header has "
                    f"{len(header)} ({', '.join(header)[:80]}). The header must be the first row, "
                    "and a cell that holds the separator must be in quotes."
                )
        table = pd.DataFrame(list(records.values()), list(records), header, dtype=object)
        self._table = table.loc[:, (table.columns != "") | (table != "").any()]

    def __len__(self) -> int:
        return len(self._table)

    @property
    def columns(self) -> list[str]:
        return self._table.columns.tolist()

    def texts(self, name: str, wanted_by: str) -> pd.Series:
        """The column of this name, or else the one that differs only in case and spacing."""
        loose = [own for own in self.columns if _column_key(own) == _column_key(name)]
        matches = [own for own in loose if own == name] or loose
        if not matches:
            listed = suggestion(name, self.columns, 100).replace("Choose from", "Its columns are")
            if self._table.head(20).map(_column_key).eq(_column_key(name)).any(axis=None):
                listed += " The header must be the first row."
            raise ValueError(f"{self.path} has no column {name!r}, for {wanted_by}. {listed}")
        if len(matches) > 1:
            raise ValueError(f"{self.path} has {len(matches)} columns named {name!r}. Rename one.")
        return self._table[matches[0]]

    def numbers(self, cells: pd.Series) -> pd.Series:
        numbers = cells.map(self._number).astype(float)
        for row, cell in cells[~np.isfinite(numbers)].items():
            if _key(cell) not in GAPS:
                other = "," if self._decimal == "." else "."
                mark = (
                    f'If "{other}" is the decimal mark, pass --decimal "{other}". Otherwise write'
                )
                raise ValueError(
                    f"{self._at(row, cells)} has {cell!r}, where the model needs a number. "
                    f"{mark if other in cell else 'Write'} it with no unit or thousands separator."
                )
        return numbers

    def choices(self, cells: pd.Series, known: Iterable[Any]) -> pd.Series:
        """The cells as the `known` values that they spell. Gaps become NaN; others stay text."""
        known = list(known)
        exact = {str(value): value for value in known}
        loose = dict.fromkeys(GAPS, np.nan) | {_key(str(value)): value for value in known}
        numeric = {float(value): value for value in known if isinstance(value, Real)}

        def spelled(cell: str) -> Any:
            return exact.get(cell, loose.get(_key(cell), numeric.get(self._number(cell), cell)))

        values = {cell: spelled(cell) for cell in cells.unique()}
        return pd.Series([values[cell] for cell in cells], cells.index, object, cells.name)

    def first_unknown(self, values: pd.Series, known: Iterable[Any]) -> str | None:
        """Where `values` first has something other than a gap or one of `known`, in words."""
        unknown = values[values.notna() & ~values.isin(list(known))]
        if unknown.empty:
            return None
        return f"{self._at(unknown.index[0], values)} has {unknown.iloc[0]!r}"

    def _at(self, row: Any, cells: pd.Series) -> str:
        return f"{self.path}: row {row} of column {cells.name!r}"

    def _number(self, cell: str) -> float:
        cell = _key(cell).replace("\N{MINUS SIGN}", "-")
        if self._decimal == ",":
            cell = cell.translate({ord(","): ".", ord("."): ","})
        try:
            return float({"true": "1", "false": "0"}.get(cell, cell))
        except ValueError:
            return np.nan


def _records(path: Path, encoding: str) -> dict[int, list[str]]:
    """The rows that are not empty, by number."""
    try:
        text = path.read_text(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not known. Try cp1252 or utf-16.") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Save it as CSV UTF-8, or pass --encoding, such as "
            "cp1252 or utf-16."
        ) from None
    header = re.sub(r'"[^"]*"', "", text.lstrip().partition("\n")[0])
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(io.StringIO(text), delimiter=max(SEPARATORS, key=header.count), strict=True)
    try:
        return {row: cells for row, cells in enumerate(reader, 1) if "".join(cells).strip()}
    except csv.Error as error:
        raise ValueError(
            f"{path}: a quote is misplaced by line {reader.line_num}: {error}."
        ) from None


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _column_key(name: str) -> str:
    return _key(name.replace("_", " "))
