"""`captum-constrained explain`: write each row's advice to a CSV or JSON file."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import Any

import pandas as pd

from ..explorer.saving import save_whole
from ..result.explanation import Explanation
from .cases import check_options, explain_cases, load_classifier, read_cases

OUTCOME = ["status", "predicted", "predicted_after", "confidence_before", "confidence"]
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def explain(options: Namespace) -> None:
    check_options(options)
    suffix = options.output.suffix.lower()
    if suffix not in (".csv", ".json", ""):
        raise ValueError(f"--output must be a .csv or a .json file, got {options.output}.")
    model = load_classifier(options.model)
    found = explain_cases(model, read_cases(model, options).inputs, options)
    if suffix == ".json":
        content = found.to_json(indent=2).encode()
    else:  # Excel reads UTF-8 only after a byte order mark.
        content = _advice(found).map(_as_text).to_csv(index=False).encode("utf-8-sig")
    save_whole(options.output, lambda path: path.write_bytes(content))
    counts = pd.Series(found.status).value_counts()
    print(f"{len(found):,} rows: {', '.join(f'{n:,} {status}' for status, n in counts.items())}.")
    print(f"Saved {options.output}.")


def _advice(found: Explanation) -> pd.DataFrame:
    """A line for each changed cell, and one for each row that has none."""
    rows = found.to_frame().rename_axis("row").astype(object)
    # A failed row's best attempt is no advice.
    rows.loc[~found.success, ["predicted_after", "confidence"]] = None
    lines = rows.join(found.changes().set_index("row")).reset_index()
    return lines[["row", *OUTCOME, "column", "old", "new", "reason"]]


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if FORMULA.match(cell) else cell
    return "" if pd.isna(cell) else str(cell).removesuffix(".0")
