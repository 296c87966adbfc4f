"""Linear models against closed forms, SciPy's solvers and enumeration."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logit
from sklearn import linear_model, svm
from sklearn.datasets import load_wine, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import scale as standardised
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import LinearAttribution
from captum_constrained.projectors import (
    Bounds,
    Convex,
    Integer,
    Linear,
    MaxChanged,
    OneHot,
    Removal,
)

from .hardening.cases import logistic


def wine():
    X, y = load_wine(return_X_y=True)
    return standardised(X)[:, :5], y


def test_example_3_3():
    model = linear_model.LinearRegression().fit(np.eye(3, 2), [1, 0, 0.5])
    model.coef_, model.intercept_ = np.array([0.5, -0.5]), 0.5
    explainer, binary = LinearAttribution(model), [Integer(), Bounds(0, 1)]
    approved = explainer.explain([[1, 1]], at_least=1, constraints=binary)
    denied = explainer.explain([[1, 1]], at_most=0, constraints=binary)
    assert approved.counterfactual.tolist() == [[1, 0]] and denied.counterfactual.tolist() == [
        [0, 1]
    ]
    assert approved.status == denied.status == "optimal"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_proposition_5_1(dtype):
    X, y = make_classification(200, 12, random_state=0)
    X = X.astype(dtype)
    model = linear_model.LogisticRegression().fit(X, y)
    found = LinearAttribution(model).explain(X, 1, at_least=0.9)
    c = model.coef_[0]
    epsilon = (logit(0.9) - model.decision_function(X)).clip(min=0) / (c @ c)
    np.testing.assert_allclose(
        found.delta, np.outer(epsilon, c), atol=1e-8 if dtype == np.float64 else 1e-4
    )
    assert found.success.all() and found.counterfactual.dtype == dtype
    # In float32, the model's own rounding is a noticeable share of the very smallest changes.
    unproved = found[found.status == "found"]
    assert len(unproved) <= (0 if dtype == np.float64 else 5)
    assert (unproved.distance - unproved.lower_bound < 1e-5).all()
    assert (model.predict_proba(found.counterfactual)[:, 1] >= 0.9).all()


@pytest.mark.parametrize(
    ("model", "goal", "status"),
    [
        (linear_model.LogisticRegression(), {"at_least": 0.9999}, "optimal"),
        (LinearDiscriminantAnalysis(), {"at_least": 0.9999}, "optimal"),
        (linear_model.LogisticRegression(), {"at_most": 1e-5}, "found"),
        (
            linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0),
            {"at_least": 0.95},
            "found",
        ),
        (
            linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0),
            {"at_most": 0.01},
            "found",
        ),
    ],
)
def test_multiclass_probabilities_match_slsqp(model, goal, status):
    X, y = wine()
    model.fit(X, y)
    rows = X[[0, 70, 150]]
    found = LinearAttribution(model).explain(rows, 1, **goal)
    (threshold,), sign = goal.values(), 1 if "at_least" in goal else -1

    def margin(z):
        return sign * (logit(model.predict_proba([z])[0, 1]) - logit(threshold))

    for x, distance in zip(rows, found.distance, strict=True):
        condition = {"type": "ineq", "fun": margin}
        result = minimize(lambda z, x=x: ((z - x) ** 2).sum(), x, constraints=condition, tol=1e-10)
        assert distance <= np.sqrt(result.fun) * (1.001 if status == "optimal" else 1.03) + 1e-6
    assert (
        found.success.all()
        and status in found.status
        and (found.lower_bound <= found.distance).all()
    )


@pytest.mark.parametrize(
    "model", [svm.LinearSVC(), linear_model.RidgeClassifier(), linear_model.Perceptron()]
)
@pytest.mark.parametrize("classes", [2, 3])
def test_classifiers_without_probabilities(model, classes):
    X, y = wine()
    model.fit(X, np.array(["a", "b", "c"])[y % classes])
    explainer = LinearAttribution(model)
    flipped = explainer.explain(X[::9])
    assert (model.predict(flipped.counterfactual) != model.predict(X[::9])).all()
    assert set(flipped.status) == {"optimal"}
    np.testing.assert_allclose(explainer.attribute(X[::9]), flipped.attribution)
    raised = explainer.explain(X[::9], "b", at_least=50).counterfactual
    np.testing.assert_allclose(model.decision_function(raised).reshape(20, -1)[:, classes - 2], 50)


def test_many_features_under_a_limit():
    weights = np.random.default_rng(0).normal(size=20_000)
    explainer, x = LinearAttribution(logistic(weights, -30)), np.zeros((1, 20_000))
    top = np.argsort(-np.abs(weights))
    limited = explainer.explain(x, 1, constraints=MaxChanged(5))
    fewest = explainer.explain(x, 1, norm=0, constraints=Bounds(-1, 1))
    assert limited.changed == [sorted(top[:5])] and limited.status == fewest.status == "optimal"
    assert fewest.distance == np.searchsorted(np.abs(weights[top]).cumsum(), 30) + 1


def test_one_hot_removal_and_unknown_constraints():
    explainer = LinearAttribution(logistic([0, 1, 4, 1], -3.5))
    x = np.array([[1.0, 0, 0, 0]])
    found = explainer.explain(x, 1, constraints=OneHot(0, 1, 2))
    assert found.counterfactual.tolist() == [[0, 0, 1, 0]] and found.distance == pytest.approx(1)
    removed = explainer.explain([[1.0, 2, 1, 1]], constraints=Removal(), norm=0)
    assert removed.changed == [[2]] and removed.status == "optimal"
    curved = explainer.explain(x, 1, constraints=Convex(lambda z: z[:, 2] ** 2 - 0.25))
    assert curved.status == "found"
    np.testing.assert_allclose(curved.counterfactual, [[1, 0.75, 0.5, 0.75]], atol=1e-4)


def test_models_that_are_not_linear_are_refused():
    X, y = wine()
    with pytest.raises(TypeError, match="ForestAttribution"):
        LinearAttribution(DecisionTreeClassifier().fit(X, y))
    with pytest.raises(ValueError, match="differs from its own predictions"):
        LinearAttribution(linear_model.SGDClassifier("modified_huber", alpha=1).fit(X, y > 0))
    with pytest.raises(ValueError, match="one row of coef_"):
        LinearAttribution(svm.SVC(kernel="linear").fit(X, y))


@pytest.mark.parametrize("norm", [1, 2])
def test_the_exact_search_uses_the_solver_that_is_named(norm, monkeypatch):
    X, y = wine()
    explain = LinearAttribution(linear_model.LogisticRegression().fit(X, y == 0)).explain
    rule = {"A": [[1, -1, 1, 0, 0], [0, 1, 1, 1, 0]], "b": 0, "equality": True, "change": True}
    usual = explain(X[::40], constraints=Linear(**rule), norm=norm)
    monkeypatch.delattr("daqp.solve")
    named = explain(X[::40], constraints=Linear(**rule, solver="quadprog"), norm=norm)
    assert set(named.status) == set(usual.status) == {"optimal"}
    np.testing.assert_allclose(named.distance, usual.distance, rtol=1e-9)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("most", [3, 6])
@pytest.mark.parametrize("step", [1, 0.1])
def test_several_rules_on_steps_match_enumeration(norm, most, step):
    random = np.random.default_rng(norm + most)
    weights, matrix, scale = (random.normal(size=shape) for shape in (6, (4, 6), 6))
    matrix, scale = matrix + 0.4 * weights, 1 + scale**2
    points = (np.indices([7] * 6).reshape(6, -1).T * step).round(1)
    model = logistic(weights, -3 * step * weights.sum())
    is_met = model.predict(points) == 1
    rows = random.permutation(points[~is_met])[:12]
    rules = [Bounds(0, points.max()), MaxChanged(most), Linear(matrix, 1.5 * step, change=True)]
    explainer = LinearAttribution(model, points[::97])
    found = explainer.explain(rows, constraints=rules, norm=norm, scale=scale)
    assert found.success.any() and set(found.status) <= {"optimal", "infeasible"}
    for row, distance in zip(rows, np.where(found.success, found.distance, np.inf), strict=True):
        changes = points[is_met] - row
        obeys = (changes @ matrix.T <= 1.5 * step).all(1) & ((changes != 0).sum(1) <= most)
        best = np.linalg.norm(changes[obeys] / scale, norm, 1).min(initial=np.inf)
        assert distance == pytest.approx(best, rel=1e-4)
