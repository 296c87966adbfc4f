"""Tracing each input of an estimator back through a Pipeline to the one column that it reads.

Only the wiring is read from the steps. What they compute is found by running them.
"""

from __future__ import annotations

from collections import UserList
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline

from ...errors import UnreadableError
from .own_code import is_known

AFFINE = (preprocessing.StandardScaler, preprocessing.RobustScaler)
RESCALING = (preprocessing.MinMaxScaler, preprocessing.MaxAbsScaler)
MONOTONE = (
    preprocessing.QuantileTransformer,
    preprocessing.PowerTransformer,
    preprocessing.Binarizer,
)
ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)


@dataclass(frozen=True)
class Signal:
    """One column somewhere in a Pipeline.

    Attributes:
        source: Position of the raw column that it is a function of.
        is_raw: Whether it still holds that column's own values, missing ones aside.
        bent_by: The step that made it a non-affine function of a number, if any.
        levels: If the column has been encoded, the categories that the encoder knows.
        placeholder: The text that an imputer has put in place of its missing values, if any.
    """

    source: int
    is_raw: bool = True
    bent_by: str | None = None
    levels: tuple[Any, ...] | None = None
    placeholder: str | None = None


def trace(steps: Sequence[Any], signals: list[Signal]) -> list[Signal]:
    """The signals that come out of `steps`. A step that mixes columns is refused."""
    for step in steps:
        signals = _through(step, signals)
    return signals


def _through(step: Any, signals: list[Signal]) -> list[Signal]:
    if step is None or isinstance(step, str):
        return [] if step == "drop" else signals
    name, kind = type(step).__name__, type(step)
    if isinstance(step, Pipeline):
        return trace([inner for _, inner in step.steps], signals)
    if kind is ColumnTransformer:
        return _through_columns(step, signals)
    if kind is FeatureUnion:
        return [out for _, inner in step.transformer_list for out in _through(inner, signals)]
    if isinstance(step, SelectorMixin):
        return [signals[position] for position in step.get_support(indices=True)]
    if kind is impute.SimpleImputer:
        return _through_imputer(step, signals)
    if kind is impute.MissingIndicator and pd.isna(step.missing_values):
        return [replace(signals[position], is_raw=False) for position in step.features_]
    if kind in ENCODERS:
        return _through_encoder(step, signals)
    if kind is preprocessing.FunctionTransformer and step.func is None:
        return signals
    if kind in AFFINE or (kind in RESCALING and not getattr(step, "clip", False)):
        return [replace(signal, is_raw=False) for signal in signals]
    is_binning = kind is preprocessing.KBinsDiscretizer and step.encode == "ordinal"
    if (
        kind in MONOTONE + RESCALING
        or is_binning
        or (
            kind is preprocessing.FunctionTransformer
            and (is_known(step.func, step.kw_args) or seems_monotone(step))
        )
    ):
        return [replace(signal, is_raw=False, bent_by=name) for signal in signals]
    if hasattr(step, "build_analyzer"):
        raise ValueError(f"This Pipeline reads text, with {name}. Use RemovalAttribution.")
    raise UnreadableError(
        f"Cannot see through the step {name}: each of its outputs would have to follow one column, "
        "in one direction."
    )


def _through_columns(step: ColumnTransformer, signals: list[Signal]) -> list[Signal]:
    names = getattr(step, "feature_names_in_", range(len(signals)))
    positions = pd.Series(range(len(signals)), index=list(names))
    traced = []
    for _, inner, columns in step.transformers_:
        # Some versions hold the remainder's columns in a list that warns when it is read.
        columns = columns.data if isinstance(columns, UserList) else columns
        if chosen := [signals[position] for position in _selected(positions, columns)]:
            traced += _through(inner, chosen)
    return traced


def _selected(positions: pd.Series, columns: Any) -> list[int]:
    """The positions that a ColumnTransformer's names, indices, mask or slice stand for."""
    if isinstance(columns, slice):
        by_name = isinstance(columns.start or columns.stop, str)
    else:
        columns = list(columns) if np.ndim(columns) else [columns]
        by_name = any(isinstance(column, str) for column in columns)
    return (positions.loc if by_name else positions.iloc)[columns].tolist()


def _through_imputer(step: impute.SimpleImputer, signals: list[Signal]) -> list[Signal]:
    marks_with_number = isinstance(step.missing_values, int | float) and not pd.isna(
        step.missing_values
    )
    if marks_with_number:
        raise UnreadableError(
            f"Cannot see through SimpleImputer(missing_values={step.missing_values}). "
            "Mark missing values with NaN."
        )
    kept = ~pd.isna(step.statistics_) | step.keep_empty_features
    flagged = step.indicator_.features_ if step.add_indicator else []
    text = step.fill_value or "missing_value" if step.strategy == "constant" else None
    placeholder = text if isinstance(text, str) else None
    return [
        *(
            replace(signal, placeholder=placeholder)
            for signal, keep in zip(signals, kept, strict=True)
            if keep
        ),
        *(replace(signals[position], is_raw=False) for position in flagged),
    ]


def _through_encoder(step: Any, signals: list[Signal]) -> list[Signal]:
    traced = []
    for position, signal in enumerate(signals):
        if not signal.is_raw and signal.levels is None:
            raise UnreadableError(
                f"Cannot see through a {type(step).__name__} that follows "
                f"{signal.bent_by or 'a scaler'}. Encode raw columns only."
            )
        levels = tuple(step.categories_[position]) if signal.levels is None else signal.levels
        traced += [replace(signal, is_raw=False, levels=levels)] * _encoded_width(step, position)
    return traced


def _encoded_width(step: Any, position: int) -> int:
    if isinstance(step, preprocessing.TargetEncoder):
        return len(step.classes_) if step.target_type_ == "multiclass" else 1
    if isinstance(step, preprocessing.OrdinalEncoder):
        return 1
    rare = getattr(step, "infrequent_categories_", None)
    merged = 0 if rare is None or rare[position] is None else len(rare[position]) - 1
    dropped = step.drop_idx_ is not None and step.drop_idx_[position] is not None
    return len(step.categories_[position]) - merged - dropped


def seems_monotone(step: preprocessing.FunctionTransformer) -> bool:
    """Whether a function treats each column by itself and keeps or reverses order, on a grid."""
    sizes = np.geomspace(1e-6, 1e9, 601)
    grid = np.r_[-sizes[::-1], 0, sizes]
    random = np.random.default_rng(0)
    width = step.n_features_in_

    def run(order: np.ndarray) -> np.ndarray:
        names = getattr(step, "feature_names_in_", None)
        given = grid[order] if names is None else pd.DataFrame(grid[order], columns=names)
        return np.asarray(step.transform(given), float)

    rising = np.tile(np.arange(len(grid))[:, None], width)
    shuffled = random.permuted(rising, axis=0)[: len(grid) // 2]
    try:
        with np.errstate(all="ignore"):
            values, others = run(rising), run(shuffled)
    except Exception:  # A function that cannot take plain numbers is not one that we can trace.
        return False
    if values.shape != rising.shape or not np.allclose(
        others, np.take_along_axis(values, shuffled, 0), equal_nan=True
    ):
        return False
    steps = [np.diff(column[np.isfinite(column)]) for column in values.T]
    return all((change >= 0).all() or (change <= 0).all() for change in steps)
