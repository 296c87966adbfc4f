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
LEAST_TRAINING_ROWS = 10
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def explain(options: Namespace) -> None:
    check_options(options)
    suffix = options.output.suffix.lower()
    if suffix not in (".csv", ".json", ""):
        raise ValueError(f"--output must be a .csv or a .json file, got {options.output}.")
    model = load_classifier(options.model)
    inputs = read_cases(model, options).inputs
    learns_from_batch = options.train is None and options.text is None
    if learns_from_batch and len(inputs) < LEAST_TRAINING_ROWS:
        raise ValueError(
            f"{options.data} has too few rows to show each column's range and scale. Name a file "
            "like the model's training data with --train."
        )
    found = explain_cases(model, inputs, options)
    if suffix == ".json":
        content = found.to_json(indent=2).encode()
    else:  # Excel reads UTF-8 only after a byte order mark.
        content = _advice(found).map(_as_text).to_csv(index=False).encode("utf-8-sig")
    save_whole(options.output, lambda path: path.write_bytes(content))
    counts = pd.Series(found.status).value_counts()
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    print(f"{len(found):,} row{'s' * (len(found) != 1)}: {statuses}.")
    if learns_from_batch:
        print(f"Changes keep within the values of {options.data}. For other ranges, give --train.")
    print(f"Saved {options.output}.")


def _advice(found: Explanation) -> pd.DataFrame:
    """A line for each changed cell, and one for each row that has none."""
    rows = found.to_frame().rename_axis("row").astype(object)
    # A failed row's best attempt is no advice.
    rows.loc[~found.success, ["predicted_after", "confidence"]] = None
    lines = rows.join(found.changes().set_index("row")).reset_index()
    marks = ["derived"] if found.derived else []
    return lines[["row", *OUTCOME, "column", "old", "new", *marks, "reason"]]


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if FORMULA.match(cell) else cell
    return "" if pd.isna(cell) else str(cell).removesuffix(".0")
