"""What users of similar tools have met, tried on the searches of forests and linear models."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained import projectors as P
from captum_constrained.problem import budget

from .cases import logistic
from .solvers import X, Y, every_method, exact_methods, fitted

LOW = X[Y == 0][:6]


@exact_methods
@pytest.mark.parametrize(("start", "goal"), [(0.05, {"at_least": 0.2}), (0.99, {"at_most": 0.9})])
def test_a_threshold_that_keeps_the_class_is_not_replaced_by_a_flip(method, start, goal):
    steps = np.linspace(0, 1, 101)
    if method == "linear":
        explainer, row = LinearAttribution(logistic([1], 0)), np.log(start / (1 - start))
    else:  # Its confidence is its input, in steps of 0.01.
        weights = np.r_[1 - steps, steps]
        model = DecisionTreeClassifier().fit(
            np.r_[steps, steps][:, None], np.repeat([0, 1], 101), weights
        )
        explainer, row = ForestAttribution(model), start
    found = explainer.explain([[row]], 1, **goal)
    assert found.success[0] and found.confidence[0] == pytest.approx(*goal.values(), abs=0.011)


@every_method
def test_only_the_display_rounds(method):
    table = pd.DataFrame({"rate": X[:, 0] / 3, "count": (9 * X[:, 1]).astype("int8")})
    table["share"], table["flag"] = X[:, 2].astype("float32"), X[:, 3] > 0.5
    model, explain = fitted(method, table)
    before = table.copy()
    found = explain(table[:20], 1, at_least=0.0004)
    met = found.status == "already_met"
    assert table.equals(before) and found.inputs.equals(before[:20]) and met.any()
    assert found.counterfactual[met].equals(before[:20][met])
    np.testing.assert_allclose(found.confidence_before, model.predict_proba(table[:20])[:, 1])


@every_method
@pytest.mark.parametrize("drop", [False, True])
def test_a_new_level_is_legal_and_counts_once(method, drop):
    level = (3 * X[:, 0]).astype(int)
    rows = np.c_[np.eye(3)[level][:, drop:], (5 * X[:, 1]).round()]
    _, explain = fitted(method, rows, level == 2)
    block = list(range(3 - drop))
    rules = [P.OneHot(block, drop=drop), P.Integer(-1), P.Bounds({-1: (0, 5)}), P.MaxChanged(1)]
    found = explain(rows[level < 2][:6], True, constraints=rules, norm=0)
    assert found.success.all() and (found.distance == 1).all()
    assert (found.counterfactual[:, block] == np.eye(3)[2, drop:]).all()


def test_one_hard_row_ends_on_time_and_leaves_the_rest_alone(monkeypatch):
    """The clock advances by one at each look, so the limit counts looks."""
    noise = np.random.default_rng(0).random((600, 13))
    model = RandomForestClassifier(60, random_state=0).fit(noise[:, 1:], noise[:, 0] > 0.5)
    explainer, rows = ForestAttribution(model), np.random.default_rng(1).random((10, 12))
    levels = model.predict_proba(rows)[:, 1] + 0.01
    easy = explainer.explain(rows, True, at_least=levels)
    levels[3], ticks = 1, count()
    monkeypatch.setattr(budget, "perf_counter", lambda: next(ticks))
    found = explainer.explain(rows, True, at_least=levels, time_limit=200, max_steps=10**9)
    assert found.status[3] == "not_found" and next(ticks) < 1000
    assert np.array_equal(np.delete(found.distance, 3), np.delete(easy.distance, 3))
    assert found.confidence[3] >= found.confidence_before[3] and found.success.sum() == 9


def test_a_linear_search_tells_its_failures_apart():
    explainer = LinearAttribution(logistic([1, 1, 1], -3))
    # Few whole numbers obey this, and one step does not find any.
    narrow = [P.Integer(), P.Linear([[7, -11, 13], [-7, 11, -13]], [100.5, -99.5])]
    rules = [narrow, P.Frozen(), P.Frozen(), []]
    options = [{"max_steps": 1}, {}, {"at_most": 0.9}, {}]
    statuses = [
        explainer.explain([[-1, -1, 0]], 1, constraints=rule, scale=[9, 3, 1], **more).status[0]
        for rule, more in zip(rules, options, strict=True)
    ]
    assert statuses == ["not_found", "infeasible", "already_met", "optimal"]


@pytest.mark.parametrize("norm", [1, 2])
def test_a_dear_twin_is_spared_by_a_linear_search(norm):
    explainer = LinearAttribution(logistic([1, 1], -1))
    for dear in (0, 1):
        change = explainer.explain([[0, 0]], norm=norm, scale={dear: 0.01}).delta[0]
        assert change[dear] <= 1e-4 and change[1 - dear] == pytest.approx(1, abs=1e-3)
    with pytest.raises(TypeError, match="Did you mean 'scale'"):
        explainer.explain([[0, 0]], scales=[1, 2])


@exact_methods
@pytest.mark.parametrize("norm", [1, 2])
def test_redundant_and_badly_scaled_rows_change_nothing(method, norm):
    _, explain = fitted(method)
    tie = np.array([1, -1, 0, 0])
    plain = explain(LOW, 1, norm=norm, constraints=P.Linear(tie, 0, equality=True, change=True))
    assert set(plain.status) <= {"optimal", "already_met"}
    for A in ([tie, -tie, tie, -tie], [1e-6 * tie, -1e6 * tie]):
        found = explain(LOW, 1, norm=norm, constraints=P.Linear(np.array(A), 0, change=True))
        assert np.array_equal(found.status, plain.status)
        np.testing.assert_allclose(found.distance, plain.distance, rtol=1e-6)


@exact_methods
def test_a_solver_that_fails_proves_nothing(method, monkeypatch):
    _, explain = fitted(method)
    rule = P.Linear([[1, -1, 1, 0], [0, 1, 1, 1], [1, 0, 0, -2]], 0, equality=True, change=True)
    true = explain(LOW, 1, constraints=rule)

    monkeypatch.setattr("daqp.solve", lambda *_, **__: (None, 0, -1, {}))
    found = explain(LOW, 1, constraints=rule, max_steps=50)
    assert "not_found" in found.status and "infeasible" not in found.status[true.success]
    assert (found.lower_bound <= true.lower_bound + 1e-9).all()


def test_gaps_that_a_forest_sends_right():
    rows = np.where((X[:, :1] > 0.7) & (np.arange(4) == 0), np.nan, X)
    model, explain = fitted("exact", rows)
    assert not model.estimators_[0].tree_.missing_go_to_left.all()
    gapped = rows[np.isnan(rows[:, 0])][:10]
    found = explain(gapped)
    assert np.isnan(found.counterfactual[:, 0]).all() and np.isfinite(found.distance).all()
    assert (model.predict(found.counterfactual) != model.predict(gapped)).all()
    assert np.array_equal(found.confidence_before, model.predict_proba(gapped).max(1))


@exact_methods
def test_a_target_is_a_label_and_not_a_position(method):
    model, explain = fitted(method, X, np.array([2, 1, 5])[(3 * X[:, 0]).astype(int)])
    found = explain(X[:3], [5, 2, 1], at_least=0.6)
    assert model.predict(found.counterfactual).tolist() == found.target.tolist() == [5, 2, 1]
    with pytest.raises(ValueError, match=r"target=0 is not a class.*1, 2, 5"):
        explain(X[:3], 0)


def test_a_tree_deeper_than_the_recursion_limit():
    rows = np.arange(2400.0)[:, None]
    model = DecisionTreeClassifier().fit(rows, np.arange(2400) % 2)
    found = ForestAttribution(model).explain(rows[::600])
    assert model.get_depth() > 2000 and set(found.status) == {"optimal"}
    np.testing.assert_allclose(found.distance, 0.5, atol=1e-3)


@exact_methods
@pytest.mark.parametrize("when", [1, 0, [1, 2]])
def test_implies_on_a_column_that_is_not_always_0_or_1(method, when):
    grid = np.indices([4, 6]).reshape(2, -1).T * 1.0
    model, explain = fitted(method, np.tile(grid, (9, 1)), np.tile(grid @ [2, 1] > 5, 9), grid)
    rule = P.Implies({0: when}, P.Bounds({1: (None, 1)}))
    found = explain(np.r_[grid, [[0.5, 3]]], True, at_least=0.6, constraints=rule, scale=1)
    fine = ~(np.isin(grid[:, 0], when) & (grid[:, 1] > 1)) & (
        model.predict_proba(grid)[:, 1] >= 0.6
    )
    nearest = np.linalg.norm(grid[:, None] - grid[fine], axis=2).min(1)
    np.testing.assert_allclose(found.distance[:-1], nearest)
    assert found.success.all() and not found.forced[-1]
