"""A CSV file's cells, read as the model needs them. Rows are numbered as in a spreadsheet."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import suggestion
from .records import column_key, read_records, report_left_out, text_key
from .totals import CAPTION, total_rows

MISSING_MARKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")
THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")
# These read as numbers, and would not come back as they were written.
CODE = re.compile(r"\s*(0\d|\+|\d{16}|\d+[e_]\d|true|false)", re.IGNORECASE)


class Sheet:
    """The model says which row is the header, and which columns are numbers or categories.

    Args:
        names: The columns that will be asked for, as far as they have names.
        width: How many will be asked for.
    """

    def __init__(
        self,
        path: Path,
        encoding: str | None,
        decimal: str | None,
        names: Collection[str],
        width: int,
    ) -> None:
        self.path, self._decimal = path, decimal or "."
        header, records = read_records(path, encoding or "utf-8", names, width)
        is_numbered = header == [str(position) for position in range(len(header))]
        if not (names or is_numbered) and np.isfinite([*map(self._number, header)]).all():
            raise ValueError(f"{path} starts with a row of numbers. Add a header row above it.")
        for row, cells in records.items():
            if len(cells) != len(header):
                raise ValueError(
                    f"{path}: row {row} has {len(cells)} cells, but the header has {len(header)} "
                    f"({', '.join(header)[:80]}). Delete the row if it is a note, and put any "
                    "cell that holds the separator in quotes."
                )
        table = pd.DataFrame(list(records.values()), list(records), header, dtype=object)
        self._table = table.loc[:, (table.columns != "") | (table != "").any()]
        # A point is surely the decimal mark if some number has it where no thousands mark could be.
        self._mark_is_sure = decimal is not None or any(
            "." in cell and not THOUSANDS.fullmatch(cell) and np.isfinite(self._number(cell))
            for cell in table.to_numpy().flat
        )

    def keep_cases(self, known: Iterable[Any], text: str | None = None) -> None:
        """Leave out repeats of the header, notes at the foot and totals, and say so.

        Neither a value that the model knows nor a cell of the column `text` is a note or caption.
        """
        exempt = {text_key(str(value)) for value in known}
        if len(self.columns) > 1:
            repeats = self._table.eq(self.columns).all(axis=1)
            self._leave_out(self._table.index[repeats], "repeats the header")
        while len(self) > 1 and len(self.columns) > 2 and self.columns[0] != text:
            first, *others = map(text_key, self._table.iloc[-1])
            if any(others) or first in exempt or np.isfinite(self._number(first)):
                break
            self._leave_out(self._table.index[-1:], "has nothing but a note")
        numbers, captions = {}, dict[Any, Any]()
        for position, (name, cells) in enumerate(self._table.items()):
            if name != text:
                values = {cell: self._number(cell) for cell in cells.unique()}
                words = {cell: text_key(cell) for cell in values if math.isnan(values[cell])}
                named = [c for c, w in words.items() if w not in exempt and CAPTION.fullmatch(w)]
                numbers[position] = cells.map(values)
                captions |= cells[cells.isin(named)].to_dict()
        if len(self) > 1:
            table = pd.DataFrame(numbers, self._table.index)
            totals = total_rows(self.path, table, pd.Series(captions, dtype=object))
            self._leave_out(totals, "is a total of other rows")

    def _leave_out(self, rows: Collection[int], reason: str) -> None:
        for row in rows:
            report_left_out(self.path, row, self._table.loc[row].tolist(), reason)
        self._table = self._table.drop(index=rows)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def columns(self) -> list[str]:
        return self._table.columns.tolist()

    def texts(self, name: str, wanted_by: str) -> pd.Series:
        """The column of this name, or else the one that differs only in case and spacing."""
        loose = [own for own in self.columns if column_key(own) == column_key(name)]
        matches = [own for own in loose if own == name] or loose
        if not matches:
            listed = suggestion(name, self.columns, 100).replace("Choose from", "Its columns are")
            raise ValueError(f"{self.path} has no column {name!r}, for {wanted_by}. {listed}")
        if len(matches) > 1:
            raise ValueError(f"{self.path} has {len(matches)} columns named {name!r}. Rename one.")
        return self._table[matches[0]]

    def other_columns(self, taken: Collection[Any]) -> pd.DataFrame:
        """The named columns besides those `taken`: as numbers where all cells are, else as text."""
        keys = {"", *(column_key(str(name)) for name in taken if name is not None)}
        others = self._table.loc[:, [column_key(name) not in keys for name in self.columns]]

        def typed(cells: pd.Series) -> pd.Series:
            filled = cells[~cells.map(text_key).isin(MISSING_MARKS)]
            numbers = filled.map(self._number).astype(float)
            if np.isfinite(numbers).all() and not any(map(CODE.match, filled)):
                return numbers.reindex(cells.index)
            return cells.mask(cells == "")  # As text, "NA" may be a region.

        return pd.concat(
            [others.iloc[:, :0], *(typed(cells) for _, cells in others.items())], axis=1
        )

    def numbers(self, cells: pd.Series) -> pd.Series:
        numbers = cells.map(self._number).astype(float)
        for row, cell in cells[~np.isfinite(numbers)].items():
            if text_key(cell) not in MISSING_MARKS:
                other = "," if self._decimal == "." else "."
                mark = (
                    f'If "{other}" is the decimal mark, pass --decimal "{other}". Otherwise write'
                )
                raise ValueError(
                    f"{self._at(row, cells)} has {cell!r}, where the model needs a number. "
                    f"{mark if other in cell else 'Write'} it with no unit or thousands separator."
                )
        for row, cell in () if self._mark_is_sure else cells.items():
            if THOUSANDS.fullmatch(cell):
                raise ValueError(
                    f'{self._at(row, cells)} has {cell!r}. If "." is the decimal mark, pass '
                    '--decimal ".". Otherwise write it with no thousands separator.'
                )
        return numbers

    def is_numeric(self, cells: pd.Series) -> bool:
        """Whether most of the cells that are not missing are numbers."""
        filled = cells[~cells.map(text_key).isin(MISSING_MARKS)]
        return 2 * np.isfinite(filled.map(self._number).astype(float)).sum() >= len(filled)

    def choices(self, cells: pd.Series, known: Iterable[Any]) -> pd.Series:
        """The cells as the `known` values that they spell. Others stay text, or are missing."""
        known = list(known)
        missing = next((value for value in known if pd.isna(value)), np.nan)
        exact, loose = {str(value): value for value in known}, defaultdict(list)
        for spelling, value in exact.items():
            loose[text_key(spelling)].append(value)
        numeric = defaultdict(list)
        for spelling, value in exact.items():
            # A spreadsheet drops the zeros in front of a code.
            if isinstance(value, Real | np.bool_) or spelling.isdecimal():
                numeric[float(value)].append(value)

        def spelled(cell: str) -> Any:
            if cell in exact or cell.strip() in exact:
                return exact[cell if cell in exact else cell.strip()]
            key = text_key(cell)
            matches = loose.get(key) or numeric.get(self._number(cell), [])
            if len(matches) > 1:
                place = self._at(cells.index[cells == cell][0], cells)
                raise ValueError(f"{place} has {cell!r}. Spell it as one of {matches}.")
            return matches[0] if matches else missing if key in MISSING_MARKS else cell

        values = {cell: spelled(cell) for cell in cells.unique()}
        return pd.Series([values[cell] for cell in cells], cells.index, object, cells.name)

    def first_unknown(self, values: pd.Series, known: Iterable[Any]) -> str | None:
        """Where `values` first has something neither missing nor one of `known`, in words."""
        unknown = values[values.notna() & ~values.isin(list(known))]
        if unknown.empty:
            return None
        return f"{self._at(unknown.index[0], values)} has {unknown.iloc[0]!r}"

    def _at(self, row: Any, cells: pd.Series) -> str:
        return f"{self.path}: row {row} of column {cells.name!r}"

    def _number(self, cell: str) -> float:
        cell = text_key(cell).replace("\N{MINUS SIGN}", "-")
        if self._decimal == ",":
            cell = cell.translate({ord(","): ".", ord("."): ","})
        try:
            return float({"true": "1", "false": "0"}.get(cell, cell))
        except ValueError:
            return np.nan
