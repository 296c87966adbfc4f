"""Every search over tables, on one small problem."""

from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from captum_constrained import ForestAttribution, LinearAttribution

METHODS = ["exact", "alternating", "greedy", "linear"]
every_method = pytest.mark.parametrize("method", METHODS)
exact_methods = pytest.mark.parametrize("method", ["exact", "linear"])

_random = np.random.default_rng(0)
X = _random.random((400, 4))
Y = (X @ [3, 3, -2, 1] + _random.normal(size=400) / 2 > 2.5) * 1


def new_model(method):
    if method == "linear":
        return LogisticRegression(C=10)
    return RandomForestClassifier(12, max_depth=5, random_state=0)


def explainer_of(method, model, data=None):
    return (LinearAttribution if method == "linear" else ForestAttribution)(model, data)


def fitted(method, rows=X, labels=Y, data=None):
    """A model, and `explain` with that method on it."""
    model = new_model(method).fit(rows, labels)
    explain = explainer_of(method, model, data).explain
    return model, explain if method == "linear" else partial(explain, method=method)
