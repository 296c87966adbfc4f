"""What every kind of page says of each row: its classes, its scores and how its search ended."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import suggestion
from ..problem.containers import as_array
from ..result.explanation import Explanation
from .bundle import ragged

UNKNOWN = -1


@dataclass(frozen=True)
class Outcomes:
    """Each row's classes, as positions in `classes`.

    Attributes:
        truth: None without labels; `UNKNOWN` where a row has none.
        explained: Whether the row was changed with success.
        is_binary: Whether there are just two classes, of which the second is the positive one.
    """

    classes: list[Any]
    names: list[str]
    predicted: np.ndarray
    predicted_after: np.ndarray
    target: np.ndarray
    truth: np.ndarray | None
    explained: np.ndarray
    is_binary: bool

    @staticmethod
    def of(explanation: Explanation, labels: Any) -> Outcomes:
        if labels is None and explanation.labels is not None:
            with suppress(ValueError, TypeError):  # A loader's labels may be file names or masks.
                return Outcomes.of(explanation, explanation.labels)
        if explanation.task == "multilabel":
            explanation, labels = _as_two_classes(explanation, labels)
        predicted, target = explanation.predicted.tolist(), explanation.target.tolist()
        after = explanation.predicted_after.tolist()
        truth = None if labels is None else _true_classes(labels, explanation)
        classes = list(
            explanation.classes or sorted({*predicted, *after, *target, *(truth or ())} - {None})
        )
        positions = {label: position for position, label in enumerate(classes)}

        def placed(values: list[Any]) -> np.ndarray:
            return np.array([positions.get(value, UNKNOWN) for value in values], int)

        is_reply = explanation.task == "generation"  # A page has room for the whole of one.
        listed = explanation.classes or explanation.class_names
        return Outcomes(
            classes,
            [f'"{label}"' if is_reply else explanation.class_name(label) for label in classes],
            placed(predicted),
            placed(after),
            placed(target),
            None if truth is None else placed(truth),
            np.isin(explanation.status, ("optimal", "found")),
            len(classes) == 2 and (len(listed) == 2 if listed else classes == [0, 1]),
        )

    def for_page(self, explanation: Explanation) -> dict[str, Any]:
        rivals, others = explanation.versus, explanation.others_confidence
        return {
            "names": [str(label) for label in explanation.index],
            "classes": self.names,
            "binary": self.is_binary,
            "predicted": self.predicted,
            "predictedAfter": None if explanation.task == "regression" else self.predicted_after,
            "keeps": explanation.kept_ids is not None,
            "target": self.target,
            "rival": None
            if rivals is None
            else coded(pd.Series(rivals).map(explanation.class_name)),
            "truth": self.truth,
            "explained": self.explained,
            "before": explanation.confidence_before.astype(float),
            "after": explanation.confidence.astype(float),
            "goalEnd": None if explanation.limit is None else explanation.limit.astype(float),
            "goal": explanation.threshold.astype(float),
            "rangesProved": explanation.ranges_proved,
            "refitShare": explanation.refit_share,
            "otherScores": None if others is None else ragged(list(others.astype(float))),
            "status": coded(explanation.status),
            "reason": coded(explanation.reason),
            "cost": explanation.distance.astype(float),
        }


def _as_two_classes(found: Explanation, labels: Any) -> tuple[Explanation, Any]:
    """A multilabel result as one on whether each row has the label that was explained."""
    if np.ndim(labels) == 2 and len(labels) == len(found) and np.shape(labels)[1] > 1:
        columns = [found.classes.index(t) if found.classes else t for t in found.target.tolist()]
        labels = as_array(labels)[np.arange(len(found)), columns]
    is_one_label = len(set(found.target.tolist())) == 1
    name = found.class_name(found.target[0]) if is_one_label else "the target label"
    names = {False: f"not {name}", True: name}
    target = np.ones(len(found), bool)
    return replace(found, classes=(False, True), class_names=names, target=target), labels


def coded(values: Any) -> dict[str, Any]:
    """A column of few distinct values as their texts, and each row's position among them."""
    codes, levels = pd.factorize(values)
    return {"levels": [str(level) for level in levels], "codes": codes}


def check_row_order(name: str, values: Any, explanation: Explanation) -> None:
    """Values are matched by position, so refuse those whose labels say that this would be wrong."""
    if isinstance(values, pd.Series | pd.DataFrame) and hasattr(explanation.inputs, "iloc"):
        index = pd.Index(explanation.index)
        if (
            len(values) == len(index)
            and not index.equals(values.index)
            and index.isin(values.index).all()
        ):
            raise ValueError(
                f"{name} has the explanation's row labels in another order. Pass "
                f"{name}.loc[explanation.index] to match by label, or {name}.values by position."
            )


def one_for_each_row(name: str, values: Any, explanation: Explanation) -> np.ndarray:
    """`values` as an (N,) object array."""
    rows = len(explanation)
    check_row_order(name, values, explanation)
    array = np.array(as_array(values) if hasattr(values, "cpu") else values, dtype=object)
    if array.shape not in ((rows,), (rows, 1)):
        got = f"shape {array.shape}" if array.ndim else repr(values)
        raise ValueError(f"{name} must have one value for each of the {rows:,} rows, got {got}.")
    return array.reshape(rows)


def _true_classes(labels: Any, explanation: Explanation) -> list[Any]:
    """Each label as the model knows it, or None."""
    names = explanation.class_names or {}
    if explanation.task == "regression":
        raise ValueError("labels are classes, and this model predicts a number. Leave them out.")
    if explanation.task == "generation":
        raise ValueError("labels are classes, and this model writes replies. Pass them in columns.")
    choices = explanation.classes or list(names)
    known = {name: label for label, name in names.items()} | {label: label for label in choices}

    def recognised(label: Any) -> Any:
        if label in known:
            return known[label]
        if choices:
            raise ValueError(
                f"labels has {label!r}, which is not one of the model's classes. "
                + suggestion(label, choices)
            )
        if not isinstance(label, Real | np.bool_) or label < 0 or label % 1:
            raise ValueError(f"labels has {label!r}. For this model, give class numbers from 0.")
        return int(float(label))

    codes, distinct = pd.factorize(one_for_each_row("labels", labels, explanation))
    classes = [*map(recognised, distinct), None]
    return [classes[code] for code in codes]
