"""The exact search against brute force. SWEEP=20 runs twenty times as many cases."""

import os

import numpy as np
import pytest
from sklearn import ensemble, tree

from captum_constrained import ForestAttribution

from . import brute_force
from .random_problems import assert_allowed, random_constraints, random_goal

SWEEP = int(os.environ.get("SWEEP", "1"))
MODELS = [
    lambda: tree.DecisionTreeClassifier(max_depth=5),
    lambda: ensemble.RandomForestClassifier(6, max_depth=3),
    lambda: ensemble.RandomForestClassifier(4, max_samples=10),  # Pure leaves, so ties abound.
    lambda: ensemble.ExtraTreesClassifier(5, max_depth=3),
    lambda: ensemble.GradientBoostingClassifier(n_estimators=5, max_depth=2, learning_rate=0.6),
    lambda: tree.DecisionTreeRegressor(max_depth=4),
    lambda: ensemble.RandomForestRegressor(5, max_depth=3),
    lambda: ensemble.GradientBoostingRegressor(n_estimators=6, max_depth=2, learning_rate=0.5),
]


def random_model(seed):
    random = np.random.default_rng(seed)
    X = (2 * random.normal(size=(80, 3))).round(random.choice([0, 1, 6]))
    score = np.sin(X @ random.normal(size=3) / 2) + 0.3 * random.normal(size=80)
    model = MODELS[seed % len(MODELS)]().set_params(random_state=seed)
    if "Classifier" not in type(model).__name__:
        return random, X, model.fit(X, score)
    edges = np.quantile(score, [0.5] if random.random() < 0.5 else [0.3, 0.6])
    return random, X, model.fit(X, np.array([2, 1, 5])[np.digitize(score, edges)])


def random_input(random, X, model):
    """A training row, with some values moved onto a threshold or to a neighbour of one."""
    x = X[random.integers(len(X))].copy()
    fitted = np.ravel(getattr(model, "estimators_", [model]))[0].tree_
    for node in random.choice(np.flatnonzero(fitted.feature >= 0), random.integers(3)):
        kind = random.choice([np.float32, np.float64])
        value = kind(fitted.threshold[node])
        x[fitted.feature[node]] = np.nextafter(value, value + kind(random.integers(-1, 2)))
    return x


def check_one(random, X, model, explainer, with_rows):
    x = random_input(random, X, model)
    goal = random_goal(random, model, x)
    options, plain = random_constraints(random, x, with_rows)
    expected = brute_force.smallest(model, x, goal, **plain)
    found = explainer.explain(x[None], **goal, **options)
    if found.success[0]:
        assert brute_force.meets(model, x, found.counterfactual, goal)
        assert_allowed(found.counterfactual[0], x, **plain)
    assert found.status[0] in (
        ("infeasible",) if expected == np.inf else ("optimal", "already_met")
    )
    assert found.lower_bound[0] == pytest.approx(expected, rel=2e-5, abs=1e-5)
    assert not found.success[0] or found.distance[0] == found.lower_bound[0]


@pytest.mark.parametrize("seed", range(48 * SWEEP))
def test_boxes_limits_and_balls(seed):
    random, X, model = random_model(seed)
    explainer = ForestAttribution(model)
    for _ in range(8):
        check_one(random, X, model, explainer, with_rows=False)


@pytest.mark.parametrize("seed", range(32 * SWEEP))
def test_with_linear_rows(seed):
    random, X, model = random_model(seed)
    explainer = ForestAttribution(model)
    for _ in range(3):
        check_one(random, X, model, explainer, with_rows=True)


@pytest.mark.parametrize("norm", [0, 1, 2])
def test_a_larger_forest_and_true_bounds_on_any_budget(norm):
    random = np.random.default_rng(norm)
    X = random.integers(0, 7, (1500, 6))
    y = np.sin(X @ random.normal(size=6) / 3) + random.normal(size=1500) / 2 > 0
    model = ensemble.RandomForestClassifier(30, min_samples_leaf=3, random_state=0).fit(X, y)
    grid = np.indices([7] * 6).reshape(6, -1).T
    enough = grid[model.predict_proba(grid)[:, 1] >= 0.9]
    expected = np.array([np.linalg.norm(enough - x, norm, axis=1).min() for x in X[:25]])
    explainer = ForestAttribution(model)
    for steps in (3, 30, 300, None):
        found = explainer.explain(X[:25], True, at_least=0.9, norm=norm, max_steps=steps)
        assert (found.lower_bound <= expected + 1e-9).all()
        assert (found.distance >= expected - 1e-9)[found.success].all()
        np.testing.assert_allclose(
            found.distance[found.status == "optimal"], expected[found.status == "optimal"]
        )
        assert steps != 3 or "not_found" in found.status
    assert set(found.status) <= {"optimal", "already_met"}
