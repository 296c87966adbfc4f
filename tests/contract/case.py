"""One line of the table of cases, and ways to read any kind of input."""

import inspect
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy import sparse


class Case:
    """An explainer, a model and a call of it, which should succeed on at least one row.

    Args:
        explainer: The class, or a `partial` of it with more arguments of its constructor.
        subject: The model, from `subjects.py`.
        holds: Given the `cells` before and after, which rows obey the call's constraints.
        defaults: The values that the manual gives for options that the call leaves out.
        options: Arguments of `explain`, none of them with a value for each row.
    """

    def __init__(self, explainer, subject, inputs, holds=None, defaults=None, **options):
        self.explainer, self.subject, self.inputs = explainer, subject, inputs
        self.holds = holds or (lambda old, new: np.ones(len(old), bool))
        # `attribute` takes the same options, but has no ranges.
        self.ranges = {"ranges": options.pop("ranges")} if "ranges" in options else {}
        self.defaults, self.options = defaults or {}, options

    def fresh(self):
        """A model and its explainer, for a test that changes either."""
        model = self.subject.build()
        return model, self.explainer_of(model)

    def explainer_of(self, model):
        return self.explainer(self.subject.handed_over(model))

    @cached_property
    def shared(self):
        """A model and its explainer, for the tests that only call them."""
        return self.fresh()

    @cached_property
    def found(self):
        return self.explain()

    @cached_property
    def parameters(self):
        return inspect.signature(self.shared[1].explain).parameters

    def explain(self, explainer=None, rows=None, **options):
        inputs = self.inputs if rows is None else take(self.inputs, rows)
        return (explainer or self.shared[1]).explain(
            inputs, **{**self.options, **self.ranges, **options}
        )

    def verdict(self, found, inputs, model=None):
        """The model's own decisions, its confidence in the targets, and which goals are met."""
        model = self.shared[0] if model is None else model
        scores, classes = self.subject.probabilities(model, inputs), self.subject.classes(model)
        classes = np.arange(scores.shape[1]) if classes is None else classes
        decided = classes[scores.argmax(1)]
        confidence = scores[np.equal.outer(found.target, classes)]
        past = np.where(found.rising, confidence >= found.threshold, confidence <= found.threshold)
        turned = (decided == found.target) == found.rising
        met = np.where(np.isnan(found.threshold), turned, past)
        others = self.options.get("robust")
        if isinstance(others, list) and model not in others:
            met &= np.all([self.verdict(found, inputs, other)[2] for other in others], axis=0)
        return decided, confidence, met


def take(inputs, rows):
    if isinstance(inputs, dict):
        return {key: take(part, rows) for key, part in inputs.items()}
    if isinstance(inputs, tuple):
        return tuple(take(part, rows) for part in inputs)
    if isinstance(inputs, list):
        return [inputs[row] for row in rows]
    return inputs.iloc[rows] if hasattr(inputs, "iloc") else inputs[rows]


def cells(inputs):
    """A copy as an (N, features) array. A text is one cell."""
    if isinstance(inputs, dict):
        return cells(tuple(inputs.values()))
    if isinstance(inputs, tuple):
        return np.hstack([cells(part) for part in inputs])
    if sparse.issparse(inputs):
        return inputs.toarray()
    if isinstance(inputs, torch.Tensor):
        return inputs.detach().flatten(1).numpy().copy()
    if isinstance(inputs, list | pd.Series):
        return np.array(list(inputs), object)[:, None]
    return np.array(inputs.to_numpy() if hasattr(inputs, "to_numpy") else inputs)


def differ(old, new):
    """Which cells differ. A missing value equals another."""
    return ~((old == new) | (pd.isna(old) & pd.isna(new)))


def assert_same(found, expected, tolerance=0):
    """The same answers. A network rounds a little differently in another batch."""
    assert found.status.tolist() == expected.status.tolist()
    assert found.changed == expected.changed
    np.testing.assert_allclose(found.distance, expected.distance, rtol=tolerance)
    if not tolerance:
        assert not differ(cells(found.counterfactual), cells(expected.counterfactual)).any()
