"""`captum-constrained explore`: explain every row of a CSV file, and write the explorer's page."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import Any

import pandas as pd

from ..explorer import Explorer
from ..explorer.explorer import MOST_ROWS
from .cases import check_options, explain_cases, load_classifier, read_cases


def explore(options: Namespace) -> None:
    check_options(options)
    if options.data is None:
        (model, inputs, labels), title = _example(), "Breast cancer: a random forest"
        others = None
    else:
        model, title = load_classifier(options.model), options.data.name
        cases = read_cases(model, options)
        inputs, labels = cases.inputs, cases.labels
        taken = [options.id, options.label, *pd.DataFrame(inputs)]
        others = cases.sheet.other_columns(taken).set_axis(inputs.index)
    if len(inputs) > MOST_ROWS:
        raise ValueError(
            f"{options.data} has {len(inputs):,} rows. Split it: a page holds {MOST_ROWS:,}."
        )
    found = explain_cases(model, inputs, options)
    Explorer(found, labels, columns=others, title=title).save(options.output)
    needless = (found.status == "already_met").sum()
    print(
        f"Explained {found.success.sum() - needless:,} of {len(found) - needless:,} rows."
        + (f" Another {needless:,} met the goal already." if needless else "")
    )
    print(f"Saved {options.output}. Open it in a browser.")


def _example() -> tuple[Any, pd.DataFrame, pd.Series]:
    """A forest, and rows and labels that it was not trained on."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    print("No file given: training a forest on scikit-learn's breast cancer data.", file=sys.stderr)
    bundled = load_breast_cancer(as_frame=True)
    rows = bundled.data.filter(like="mean ").rename(columns=lambda name: name.removeprefix("mean "))
    labels = bundled.target.map(dict(enumerate(bundled.target_names.tolist())))
    train, test, known, truth = train_test_split(rows, labels, train_size=0.3, random_state=0)
    return RandomForestClassifier(30, max_depth=4, random_state=0).fit(train, known), test, truth
