"""`captum-constrained explore`: explain every row of a CSV file, and write the explorer's page."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from sklearn.base import is_classifier

from ..errors import suggestion, whole_number
from ..explorer import Explorer
from ..explorer.explorer import MOST_ROWS
from ..models.estimator.outline import Outline
from ..result.explanation import Explanation
from .explore_options import USUAL_MAX_SIZE
from .output import check_output
from .sheet import Sheet


def explore(options: Namespace) -> None:
    _check_options(options)
    if options.data is None:
        model, rows, labels = _example()
        found, title = _explain_table(model, rows, options), "Breast cancer: a random forest"
    else:
        found, labels = _explain_file(options)
        title = options.data.name
    Explorer(found, labels, title=title).save(options.output)
    print(f"Explained {found.success.sum():,} of {len(found):,} rows.")
    print(f"Saved {options.output}. Open it in a browser.")


def _check_options(options: Namespace) -> None:
    """Refuse at once what would otherwise fail, or be ignored, after the long search."""
    if options.data is None:
        for name in ("model", "label", "text", "encoding", "decimal"):
            if getattr(options, name) is not None:
                raise ValueError(f"--{name} needs a CSV file: explore data.csv --model FILE.")
    elif options.model is None:
        raise ValueError("Name the model to explain with --model FILE.")
    if options.threshold is not None and options.text is None:
        raise ValueError("--threshold needs --text. For a table, save a FixedThresholdClassifier.")
    if options.max_size is not None:
        whole_number("--max-size", options.max_size, minimum=1)
    check_output(options.output, options.data, options.model)
    for source in filter(None, (options.data, options.model)):
        if not source.exists():
            raise ValueError(f"There is no file {source}.")


def _explain_file(options: Namespace) -> tuple[Explanation, pd.Series | None]:
    model = _load_classifier(options.model)
    sheet, classes = _open_sheet(model, options), model.classes_.tolist()
    label = None if options.label is None else sheet.texts(options.label, "--label").name
    if options.text is None:
        from .model_columns import read_rows

        rows = read_rows(sheet, model, label)
    else:
        sheet.keep_cases(classes, sheet.texts(options.text, "--text").name)
    if len(sheet) > MOST_ROWS:
        raise ValueError(
            f"{options.data} has {len(sheet):,} rows. Split it: a page holds {MOST_ROWS:,}."
        )
    labels = None if label is None else sheet.choices(sheet.texts(label, "--label"), classes)
    if labels is not None and (place := sheet.first_unknown(labels, classes)):
        raise ValueError(f"{place}, which is no class of the model's. {suggestion('', classes)}")
    if options.text is None:
        return _explain_table(model, rows, options), labels
    return _explain_texts(model, sheet.texts(options.text, "--text"), options), labels


def _open_sheet(model: Any, options: Namespace) -> Sheet:
    names = [name for name in (options.label, options.text) if name is not None]
    width, reads_text = len(names), False
    if options.text is None:
        outline = Outline.of(model)
        reads_text = any(hasattr(step, "build_analyzer") for step in outline.parts.steps)
        count, columns = (1, None) if reads_text else (outline.width or 1, outline.names)
        names, width = [*names, *(columns or ())], width + count
    sheet = Sheet(options.data, options.encoding, options.decimal, names, width)
    if reads_text:
        raise ValueError(f"This model reads text. Name its column with --text: {sheet.columns}.")
    return sheet


def _load_classifier(path: Path) -> Any:
    try:
        model = joblib.load(path)
    except Exception as error:  # Unpickling can raise anything.
        raise ValueError(
            f"--model: cannot load {path} ({type(error).__name__}: {error}). Save the model with "
            "joblib.dump, with the same libraries as are installed here."
        ) from None
    if not hasattr(model, "fit") or not is_classifier(model):
        raise ValueError(
            f"--model: {path} holds a {type(model).__name__}, not a scikit-learn classifier. For "
            "other models, pass an explanation to Explorer in Python."
        )
    if not hasattr(model, "classes_"):
        raise ValueError(f"--model: the {type(model).__name__} in {path} is not fitted.")
    return model


def _explain_texts(model: Any, texts: pd.Series, options: Namespace) -> Explanation:
    from ..explainers.removal import RemovalAttribution

    if hasattr(model, "n_features_in_"):
        raise ValueError(
            "--text needs a model that reads strings, and this one reads columns. Save a Pipeline "
            "that starts with its vectorizer, or leave out --text."
        )
    return RemovalAttribution(model, options.threshold).explain(
        texts, max_size=options.max_size or USUAL_MAX_SIZE, show_progress=True
    )


def _explain_table(model: Any, rows: pd.DataFrame, options: Namespace) -> Explanation:
    from ..explainers.table import TableAttribution
    from ..projectors import MaxChanged

    # The 1-norm changes few columns, so that rows share explanations.
    return TableAttribution(model, data=rows).explain(
        rows,
        norm=1,
        constraints=[MaxChanged(options.max_size)] if options.max_size else [],
        n_jobs=-1,
        show_progress=True,
    )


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
