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
from .wrappers import layers

AFFINE = (preprocessing.StandardScaler, preprocessing.RobustScaler)
RESCALING = (preprocessing.MinMaxScaler, preprocessing.MaxAbsScaler)
MONOTONE = (preprocessing.QuantileTransformer, preprocessing.PowerTransformer)
ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)


@dataclass(frozen=True, eq=False)
class Branch:
    """One transformer of a ColumnTransformer.

    Attributes:
        sources: Positions of the raw columns that reach it.
        refusal: Why it cannot be seen through; empty if it can.
    """

    step: Any
    sources: frozenset[int]
    refusal: str = ""


@dataclass(frozen=True)
class Signal:
    """One column somewhere in a Pipeline.

    Attributes:
        source: Position of the raw column that it is a function of.
        is_raw: Whether it still holds that column's own values, missing ones aside.
        bent_by: The step that made it a non-affine function of a number, if any.
        levels: If the column has been encoded, the categories that the encoder knows.
        placeholder: The text that an imputer has put in place of its missing values, if any.
        unscaling: Until it is bent, the factor and shift that about give back the raw value.
        edges: If it has been binned, about where it may jump. It is level in between.
        branches: Those that it has passed. After one with a refusal, nothing else here holds.
    """

    source: int
    is_raw: bool = True
    bent_by: str | None = None
    levels: tuple[Any, ...] | None = None
    placeholder: str | None = None
    unscaling: tuple[float, float] = (1.0, 0.0)
    edges: tuple[float, ...] | None = None
    branches: tuple[Branch, ...] = ()

    @property
    def is_opaque(self) -> bool:
        return any(branch.refusal for branch in self.branches)

    @property
    def is_discrete(self) -> bool:
        """Whether any step that treats it by itself can be read off a finite table."""
        return self.levels is not None or self.edges is not None or self.is_opaque


def trace(
    steps: Sequence[Any], signals: list[Signal], branches: list[Branch] | None = None
) -> list[Signal]:
    """The signals that come out of `steps`. A step that mixes columns is refused.

    Args:
        branches: If given, each branch is added to it, and one that would be refused gives opaque
            signals instead.
    """
    for step in steps:
        signals = _through(step, signals, branches)
    return signals


def dropped_categories(steps: Sequence[Any], width: int) -> list[Signal]:
    """A signal for each column that is encoded and then dropped, as by a feature selector."""
    signals, encoded = list(map(Signal, range(width))), dict[int, Signal]()
    for step in steps if len(steps) > 1 else ():
        signals = _through(step, signals, [])
        encoded.update((signal.source, signal) for signal in signals if signal.levels is not None)
    kept = {signal.source for signal in signals}
    return [signal for source, signal in encoded.items() if source not in kept]


def _through(step: Any, signals: list[Signal], branches: list[Branch] | None) -> list[Signal]:
    if step is None or isinstance(step, str):
        return [] if step == "drop" else signals
    name, kind = type(step).__name__, type(step)
    if isinstance(step, Pipeline):
        return trace([inner for _, inner in step.steps], signals, branches)
    if kind is ColumnTransformer:
        return _through_columns(step, signals, branches)
    if kind is FeatureUnion:
        return [s for _, inner in step.transformer_list for s in _through(inner, signals, branches)]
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
        return _through_scaler(step, signals)
    if kind in (preprocessing.KBinsDiscretizer, preprocessing.Binarizer):
        return _through_bins(step, signals)
    if kind in MONOTONE + RESCALING or (
        kind is preprocessing.FunctionTransformer
        and (is_known(step.func, step.kw_args) or seems_monotone(step))
    ):
        return [replace(signal, is_raw=False, bent_by=name) for signal in signals]
    if hasattr(step, "build_analyzer"):
        raise ValueError(f"This Pipeline reads text, with {name}. Use RemovalAttribution.")
    raise UnreadableError(
        f"Cannot see through the step {name}: each of its outputs would have to follow one column, "
        "in one direction."
    )


def _through_columns(
    step: ColumnTransformer, signals: list[Signal], branches: list[Branch] | None
) -> list[Signal]:
    names = getattr(step, "feature_names_in_", range(len(signals)))
    positions = pd.Series(range(len(signals)), index=list(names))
    traced = []
    for name, inner, columns in step.transformers_:
        # Some versions hold the remainder's columns in a list that warns when it is read.
        columns = columns.data if isinstance(columns, UserList) else columns
        if chosen := [signals[position] for position in _selected(positions, columns)]:
            place = step.output_indices_[name]
            traced += _through_branch(inner, chosen, place.stop - place.start, branches)
    return traced


def _through_branch(
    step: Any, signals: list[Signal], width: int, branches: list[Branch] | None
) -> list[Signal]:
    if branches is None:
        return _through(step, signals, None)
    earlier = tuple(dict.fromkeys(branch for signal in signals for branch in signal.branches))
    mixed = [branch.sources for branch in earlier if branch.refusal]
    branch = Branch(step, frozenset(signal.source for signal in signals).union(*mixed))
    try:
        if any(hasattr(part, "build_analyzer") for part in layers(step)):
            raise UnreadableError(f"Cannot see through {type(step).__name__}, which reads text.")
        traced = _through(step, signals, branches)
    except UnreadableError as error:
        branch = replace(branch, refusal=error.args[0])
        traced = [Signal(signals[0].source, is_raw=False, branches=earlier)] * width
    branches.append(branch)
    return [replace(signal, branches=(*signal.branches, branch)) for signal in traced]


def _through_scaler(step: Any, signals: list[Signal]) -> list[Signal]:
    at_zero, at_one = np.asarray(step.inverse_transform(np.outer([0.0, 1.0], [1] * len(signals))))
    traced = []
    for signal, low, high in zip(signals, at_zero.tolist(), at_one.tolist(), strict=True):
        factor, shift = signal.unscaling
        unscaling = factor * (high - low), factor * low + shift
        traced.append(replace(signal, is_raw=False, unscaling=unscaling))
    return traced


def _through_bins(step: Any, signals: list[Signal]) -> list[Signal]:
    name, is_one_hot, traced = type(step).__name__, "onehot" in getattr(step, "encode", ""), []
    for position, signal in enumerate(signals):
        edges = step.bin_edges_[position][1:-1] if hasattr(step, "encode") else [step.threshold]
        if not (signal.is_discrete or signal.bent_by):
            factor, shift = signal.unscaling
            signal = replace(signal, edges=tuple(factor * np.array(edges, float) + shift))
        elif is_one_hot and not signal.is_discrete:
            raise UnreadableError(
                f"Cannot see through a one-hot {name} that follows {signal.bent_by}. For proofs, "
                "bin the raw columns."
            )
        traced += [replace(signal, is_raw=False, bent_by=name)] * (1 + is_one_hot * len(edges))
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
        if not (signal.is_raw or signal.is_discrete):
            raise UnreadableError(
                f"Cannot see through a {type(step).__name__} that follows "
                f"{signal.bent_by or 'a scaler'}. Encode raw or binned columns only."
            )
        levels = signal.levels if signal.is_discrete else tuple(step.categories_[position])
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
