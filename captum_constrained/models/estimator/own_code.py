"""Code of the user's own inside a model, which can be sampled but not read, and so not proved."""

from __future__ import annotations

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import FunctionTransformer

from .wrappers import layers, target_transformer

LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "captum_constrained")
PREDICTING = re.compile(r"_*(raw_|validate_X_)?(predict|decision_function|transform$|apply$)")
# A library's other methods count too if they are overridden, apart from these.
HARMLESS = re.compile(r"__|.*(fit|params|tags|feature_names)|score$")
KNOWN_MONOTONE = (
    *(np.log, np.log2, np.log10, np.log1p, np.exp, np.exp2, np.expm1, np.sqrt, np.cbrt),
    *(np.sinh, np.tanh, np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arccosh, np.arctanh),
    *(np.floor, np.ceil, np.rint, np.trunc, np.sign, np.positive, np.negative, np.asarray),
    *(np.deg2rad, np.rad2deg, np.radians, np.degrees, special.expit, special.logit),
)


@dataclass(frozen=True)
class Monotone:
    """A function that the user has vouched for."""

    func: Callable[..., Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.func(*arguments, **keywords)


def monotone(func: Any) -> Any:
    """Vouch that a function maps each column by itself, and either keeps or reverses its order.

    Behind a FunctionTransformer, "optimal" and "infeasible" are said only if its function is one of
    NumPy's monotone ones or has been vouched for.

    Args:
        func: The function. Or a FunctionTransformer or a whole model, fitted or not, all of whose
            functions are then marked in place, those of a TransformedTargetRegressor too.

    Returns:
        A function that does the same, and can be pickled if `func` can; or the model itself.

    Example:
        >>> in_thousands = FunctionTransformer(monotone(lambda amounts: amounts / 1000))
        >>> in_thousands.transform(np.array([[2500]]))
        array([[2.5]])
    """
    if not isinstance(func, BaseEstimator):
        if not callable(func):
            raise TypeError(f"monotone takes a function or a scikit-learn model, got {func!r}.")
        return Monotone(func)
    for part in layers(func):
        for holder, name in _unvouched(part):
            setattr(holder, name, Monotone(getattr(holder, name)))
    return func


def is_known(func: Any, keywords: Any) -> bool:
    return func is None or (not keywords and any(func is known for known in KNOWN_MONOTONE))


def _unvouched(part: Any) -> Iterator[tuple[Any, str]]:
    """The holder and attribute of each function of the user's own that this part calls."""
    held = [(part, "func", "kw_args")] if isinstance(part, FunctionTransformer) else []
    if isinstance(part, TransformedTargetRegressor):
        holders = layers(target_transformer(part) or part)
        held = [(h, "inverse_func", "inv_kw_args") for h in holders if hasattr(h, "inverse_func")]
    for holder, name, keywords in held:
        func = getattr(holder, name)
        if not (is_known(func, getattr(holder, keywords, None)) or isinstance(func, Monotone)):
            yield holder, name


def doubt_about(model: Any, hidden: Sequence[Any] = ()) -> str:
    """Why a search of this model proves nothing; empty if it is all code that we know."""
    # A step that is both hidden and in view is excused only as often as it is hidden.
    excused = Counter(id(part) for step in hidden for part in layers(step))
    for part in layers(model):
        excused[id(part)] -= 1
        if excused[id(part)] >= 0:
            continue
        if method := own_method(part):
            return (
                f"Nothing is proved, since {type(part).__name__} has its own {method}, which could "
                "only be sampled."
            )
        for holder, attribute in _unvouched(part):
            func = getattr(holder, attribute)
            name = getattr(func, "__name__", type(func).__name__)
            return (
                f"Nothing is proved, since the function {name} in a FunctionTransformer could only "
                "be sampled. If it is monotone, say so with captum_constrained.monotone(model)."
            )
    return ""


def own_method(part: Any) -> str | None:
    """The name of a method that may take part in predicting and is not from a known library."""
    kinds = type(part).__mro__
    stock = [kind for kind in kinds if kind.__module__.split(".")[0] in LIBRARIES]

    def overrides(name: str) -> bool:
        method = next((vars(kind)[name] for kind in stock if name in vars(kind)), None)
        return inspect.isfunction(method) and not getattr(method, "__isabstractmethod__", False)

    homes = [part, *(kind for kind in kinds if kind not in stock)]
    for name in (name for home in homes for name in getattr(home, "__dict__", ())):
        matters = PREDICTING.match(name) or (not HARMLESS.match(name) and overrides(name))
        if matters and callable(getattr(part, name, None)):
            return name
    return None
