"""What `explain` and `explore` share: from a CSV file and a saved model to an explanation."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from sklearn.base import is_classifier

from ..errors import suggestion, whole_number
from ..models.estimator.outline import Outline
from ..projectors import MaxChanged, load_rules
from ..projectors.costs import stated_costs
from ..result.explanation import Explanation
from .output import check_output
from .records import text_key
from .sheet import Sheet
from .table_options import USUAL_MAX_SIZE


@dataclass(frozen=True)
class Cases:
    """A file's rows or texts as the model takes them, and its column of true classes, if any."""

    sheet: Sheet
    inputs: pd.DataFrame | pd.Series
    labels: pd.Series | None


def check_options(options: Namespace) -> None:
    """Refuse at once what would otherwise fail, or be ignored, after the long search."""
    if options.data is None:
        for name in ("model", "label", "text", "encoding", "decimal", "id", "train"):
            if getattr(options, name) is not None:
                raise ValueError(f"--{name} needs a CSV file: explore data.csv --model FILE.")
    elif options.model is None:
        raise ValueError("Name the model to explain with --model FILE.")
    if options.threshold is not None and options.text is None:
        raise ValueError("--threshold needs --text. For a table, save a FixedThresholdClassifier.")
    for name in ("rules", "train"):
        if getattr(options, name) is not None and options.text is not None:
            raise ValueError(f"--{name} is for a table, so it cannot go with --text.")
    if options.max_size is not None:
        whole_number("--max-size", options.max_size, minimum=1)
    sources = options.data, options.model, options.rules, options.train
    check_output(options.output, *sources)
    for source in filter(None, sources):
        if not source.exists():
            raise ValueError(f"There is no file {source}.")


def load_classifier(path: Path) -> Any:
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
            "other models, use TableAttribution in Python."
        )
    if not hasattr(model, "classes_"):
        raise ValueError(f"--model: the {type(model).__name__} in {path} is not fitted.")
    return model


def read_cases(model: Any, options: Namespace) -> Cases:
    sheet, classes = _open_sheet(options.data, model, options, asked=True), model.classes_.tolist()
    if options.text is None:
        inputs = _rows(sheet, model, options)
    else:
        sheet.keep_cases(classes, sheet.texts(options.text, "--text").name)
        inputs = sheet.texts(options.text, "--text")
    labels = None
    if options.label is not None:
        labels = sheet.choices(sheet.texts(options.label, "--label"), classes)
        if place := sheet.first_unknown(labels, classes):
            hint = suggestion("", classes)
            raise ValueError(f"{place}, which is no class of the model's. {hint}")
    if options.id is not None:
        ids = pd.Index(_ids(sheet, options.id))
        inputs, labels = inputs.set_axis(ids), None if labels is None else labels.set_axis(ids)
    return Cases(sheet, inputs, labels)


def explain_cases(model: Any, inputs: pd.DataFrame | pd.Series, options: Namespace) -> Explanation:
    target = None if options.target is None else _class_named(options.target, model)
    asked = {"at_least": options.at_least, "at_most": options.at_most, "show_progress": True}
    if isinstance(inputs, pd.Series):
        return _explain_texts(model, inputs, target, options, asked)
    from ..explainers.table import TableAttribution

    rules: list[Any] = [] if options.rules is None else [load_rules(options.rules)]
    rules += [MaxChanged(options.max_size)] if options.max_size else []
    # The 1-norm changes few columns, which is easier to follow, and lets rows share explanations.
    norm = 1 if stated_costs(rules, None, None)[0] is None else None
    data = inputs
    if options.train is not None:
        data = _rows(_open_sheet(options.train, model, options, asked=False), model, options)
    explainer = TableAttribution(model, data=data)
    return explainer.explain(inputs, target, constraints=rules, norm=norm, n_jobs=-1, **asked)


def _explain_texts(
    model: Any, texts: pd.Series, target: Any, options: Namespace, asked: dict[str, Any]
) -> Explanation:
    from ..explainers.removal import RemovalAttribution

    if hasattr(model, "n_features_in_"):
        raise ValueError(
            "--text needs a model that reads strings, and this one reads columns. Save a Pipeline "
            "that starts with its vectorizer, or leave out --text."
        )
    if target is not None and options.at_least is None and options.at_most is None:
        raise ValueError("With --text, --target needs --at-least or --at-most.")
    explainer = RemovalAttribution(model, options.threshold)
    return explainer.explain(texts, target, max_size=options.max_size or USUAL_MAX_SIZE, **asked)


def _open_sheet(path: Path, model: Any, options: Namespace, asked: bool) -> Sheet:
    """`asked` is False for a file that need not have the columns which the options name."""
    names = [name for name in (options.label, options.text, options.id) if name and asked]
    width, reads_text = len(names), False
    if options.text is None:
        outline = Outline.of(model)
        reads_text = any(hasattr(step, "build_analyzer") for step in outline.parts.steps)
        count, columns = (1, None) if reads_text else (outline.width or 1, outline.names)
        names, width = [*names, *(columns or ())], width + count
    sheet = Sheet(path, options.encoding, options.decimal, names, width)
    if reads_text:
        raise ValueError(f"This model reads text. Name its column with --text: {sheet.columns}.")
    return sheet


def _rows(sheet: Sheet, model: Any, options: Namespace) -> pd.DataFrame:
    from .model_columns import read_rows

    return read_rows(sheet, model, [name for name in (options.label, options.id) if name])


def _ids(sheet: Sheet, name: str) -> pd.Series:
    """They stay text, so that an id such as 007 comes back as it was written."""
    ids = sheet.texts(name, "--id").str.strip()
    for row, value in ids[ids.duplicated() | (ids == "")].items():
        fault = f"repeats the id {value!r}" if value else "has no id"
        raise ValueError(f"{sheet.path}: row {row} {fault}. Each row needs its own {ids.name!r}.")
    return ids


def _class_named(text: str, model: Any) -> Any:
    classes = model.classes_.tolist()
    exact = [label for label in classes if str(label) == text]
    loose = [label for label in classes if text_key(text) in _spellings(label)]
    if len(matches := exact or loose) != 1:
        raise ValueError(f"--target {text} is no class of the model's. {suggestion(text, classes)}")
    return matches[0]


def _spellings(label: Any) -> tuple[str, ...]:
    return text_key(str(label)), str(label).removesuffix(".0")
