"""What can be told of a model's columns, whether or not it can be read."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from ...errors import UnreadableError
from .lineage import ENCODERS, Branch, Signal, trace
from .natives import library_of
from .own_code import LIBRARIES
from .wrappers import Unwrapped, is_frozen, layers, unwrap


@dataclass(frozen=True)
class Outline:
    """A model's wrappers and columns, as far as they are known.

    Attributes:
        refusal: Why its wrappers cannot be taken off; `parts` is then the model as it is.
        width, names: How many columns it takes and their names, if it says.
    """

    parts: Unwrapped
    refusal: str
    width: int | None
    names: list[str] | None

    @classmethod
    def of(cls, model: Any) -> Outline:
        parts, refusal = Unwrapped(model), ""
        try:
            _require_known(model)
            parts = unwrap(model)
        except UnreadableError as error:
            (refusal,) = error.args
        steps = [step for step in parts.steps if not isinstance(step, str | None)]
        for each in (model, [*steps, parts.estimator][0]):
            if hasattr(each, "n_features_in_"):
                return cls(parts, refusal, *Unwrapped(each).columns())
        return cls(parts, refusal, None, None)

    def read(self) -> set[int] | None:
        """Positions of the columns that are not seen to be dropped, or to be free text."""
        if self.width is None:
            return None
        stages = _stages(self.parts.steps, self.width)
        branches = {branch for signal in stages[-1] for branch in signal.branches if branch.refusal}
        read = {signal.source for signal in stages[-1]}.union(*(each.sources for each in branches))
        texts = (each.sources for each in branches if _reads_text(each.step))
        return read.difference(*texts)

    def levels(self) -> dict[int, Sequence[Any]]:
        """The columns that the model takes for categories, by position, and the values it knows.

        Without this, a category that is written as numbers would be moved as a number is.
        """
        levels: dict[int, Sequence[Any]] = {}
        outer, estimator, names = self.parts.steps, self.parts.estimator, self.names or []
        if library_of(estimator) == "catboost" and not outer:
            levels = dict.fromkeys(estimator.get_cat_feature_indices(), ())
        for steps in (outer, *([*outer, *each] for each in _members_steps(estimator))):
            for encoder in (each for step in steps for each in layers(step)):
                if isinstance(encoder, ENCODERS) and hasattr(encoder, "feature_names_in_"):
                    named = zip(encoder.feature_names_in_, encoder.categories_, strict=True)
                    levels |= {names.index(name): known for name, known in named if name in names}
            for signals in _stages(steps, self.width) if self.width else ():
                levels |= {each.source: each.levels for each in signals if each.levels is not None}
        return levels


def _require_known(model: Any) -> None:
    """Refuse to read a model whose predictions are wholly the user's own code."""
    if not hasattr(model, "predict"):
        raise UnreadableError("The model is a function.")
    for part in layers(model):
        homes = [kind.__module__ for kind in type(part).__mro__ if "predict" in vars(kind)]
        is_known = any(home.startswith((*LIBRARIES, __package__)) for home in homes)
        # A FrozenEstimator only passes calls on to the next layer.
        if hasattr(part, "predict") and not (is_known or is_frozen(part)):
            raise UnreadableError(f"{type(part).__name__} is not a kind of model that can be read.")


def _reads_text(step: Any) -> bool:
    return any(hasattr(part, "build_analyzer") for part in layers(step))


def _stages(steps: Sequence[Any], width: int) -> list[list[Signal]]:
    """The raw columns, and the signals after each step, up to one that cannot be seen through."""
    stages = [list(map(Signal, range(width)))]
    with suppress(UnreadableError):
        for step in steps:
            stages.append(trace([step], stages[-1], list[Branch]()))
    return stages


def _members_steps(estimator: Any) -> list[list[Any]]:
    """The steps of each Pipeline inside a vote, a stack or a calibrator."""
    members = [each.estimator for each in getattr(estimator, "calibrated_classifiers_", ())]
    members += getattr(estimator, "named_estimators_", {}).values()
    return [Outline.of(each).parts.steps for each in members if isinstance(each, BaseEstimator)]
