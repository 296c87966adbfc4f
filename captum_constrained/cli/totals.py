"""Telling a spreadsheet's totals from its cases, by their arithmetic and their captions."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pandas as pd

CAPTION = re.compile(
    r"(grand |sub-? ?)?(totals?|sum|average|avg|mean|median|count)( \(.*\))? ?:?|.+ total"
    r"|total .+|summe|gesamt(summe|ergebnis)?|totale|totaal|somme|suma|soma|итого|合計|合计"
)


def total_rows(path: Path, numbers: pd.DataFrame, captions: pd.Series) -> list[int]:
    """The rows that are surely totals. One that may be a total or a case is refused.

    Args:
        numbers: The sheet's cells as numbers, NaN where they are none.
        captions: By row, a cell that reads like "Total" and is no value that the model knows.
    """
    values, rows = np.nan_to_num(numbers.to_numpy(float), posinf=0, neginf=0), numbers.index
    running = np.cumsum(np.r_[np.zeros_like(values[:1]), values], axis=0)
    terms = np.cumsum(np.r_[np.zeros_like(values[:1]), values != 0], axis=0)

    def sums(at: int, start: int, stop: int, least_terms: int) -> int:
        """How many cells of a row are the sum of the cases from `start` up to `stop`."""
        apart = [other for other in {*totals, at} if start <= other < stop]
        expected = running[stop] - running[start] - values[apart].sum(0)
        count = terms[stop] - terms[start] - (values[apart] != 0).sum(0)
        is_sum = np.isclose(values[at], expected, rtol=1e-4, atol=0) & (values[at] != 0)
        return int((is_sum & (count >= least_terms)).sum())

    totals: list[int] = []
    last, is_only = len(rows) - 1, ~captions.duplicated(keep=False)
    for at in sorted({*rows.get_indexer(captions.index), last}):
        row, group = rows[at], totals[-1] + 1 if totals else 0
        is_named = row in captions.index
        # Small whole numbers add up by chance, so a row with no caption needs more terms.
        spans = (group, at), (0, at), (0, len(rows))
        count = max(sums(at, *span, least_terms=2 if is_named else 3) for span in spans)
        mostly_sums = 2 * count > np.count_nonzero(values[at])
        if (mostly_sums and count > 1) or (count and is_named and at == last):
            totals.append(at)
        elif mostly_sums or (is_named and at == last and is_only[row]):
            sign = f"says {captions[row]!r}" if is_named else "is the sum of the rows above it"
            raise ValueError(
                f"{path}: row {row} {sign}, so it may be a summary and not a case. If it is a "
                "summary, delete it. If it is a case, swap it with another row."
            )
    return rows[totals].tolist()
