"""Ways in which a scikit-learn model changes under an explainer."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier

from captum_constrained import ForestAttribution, LinearAttribution, RemovalAttribution

from .case import assert_same
from .cases import NUMBERS, X, Y, cases
from .subjects import Estimator

THREE = (3 * X[:, 0]).astype(int)


@cases(lambda case: type(case.subject) is Estimator and "at_least" not in case.options)
def test_a_moved_cutoff_is_obeyed(case):
    subject = case.subject
    model = FixedThresholdClassifier(clone(subject.template), threshold=0.85)
    explainer = case.explainer_of(model.fit(subject.rows, subject.labels))
    strict = case.explain(explainer)
    model.set_params(threshold=0.15)
    found = case.explain(explainer)
    assert_same(found, case.explain(case.explainer_of(model)))
    assert found.predicted_after.tolist() == model.predict(found.counterfactual).tolist()
    assert "0.85" in strict.question and "0.15" in found.question


def grow(model):
    model.set_params(n_estimators=8).fit(X, Y)


def edit_weights(model):
    model.coef_[0, 1] = -1


def edit_intercept(model):
    model.intercept_ += 1


def learn_more(model):
    model.partial_fit(X[:20], model.predict(X[20:40]))


SGD = SGDClassifier("log_loss", alpha=0.01, random_state=0)
CHANGES = {
    "more trees": (RandomForestClassifier(3, warm_start=True, random_state=0), Y, grow),
    "more stages": (GradientBoostingClassifier(n_estimators=3, warm_start=True), Y, grow),
    "partial_fit": (SGD, Y, learn_more),
    "partial_fit of three classes": (SGD, THREE, learn_more),
    "weights edited in place": (LogisticRegression(), Y, edit_weights),
    "intercept edited in place": (LogisticRegression(), Y, edit_intercept),
}


@pytest.mark.parametrize("removes", [False, True])
@pytest.mark.parametrize(("template", "labels", "change"), CHANGES.values(), ids=CHANGES)
def test_a_model_that_changes_in_place_is_read_again(template, labels, change, removes):
    model = clone(template).fit(X, labels)
    kind = LinearAttribution if hasattr(model, "coef_") else ForestAttribution
    kind = RemovalAttribution if removes else kind
    explainer = kind(model)
    earlier = explainer.explain(X[:8])
    change(model)
    found = explainer.explain(X[:8])
    assert not np.array_equal(found.confidence_before, earlier.confidence_before)
    assert_same(found, kind(model).explain(X[:8]))
    assert found.iterations.tolist() == kind(model).explain(X[:8]).iterations.tolist()


def test_a_refit_on_other_columns():
    model = LogisticRegression().fit(NUMBERS, Y)
    explainer = LinearAttribution(model, data=NUMBERS)
    found = explainer.explain(NUMBERS[:2])
    text = repr(found)
    model.fit(NUMBERS[["age", "rate"]], Y)
    assert set(explainer.explain(NUMBERS[["age", "rate"]][:2]).changed[0]) <= {"age", "rate"}
    wider = NUMBERS.assign(more=X[:, 3])
    model.fit(wider, Y)
    with pytest.raises(ValueError, match=r"data.*'more'"):
        explainer.explain(wider[:2])
    assert repr(found) == text
