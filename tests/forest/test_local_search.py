"""The local search, which `attribute` relies on, and the vector arithmetic of the bound."""

import numpy as np
import pytest
from sklearn import ensemble

from captum_constrained import ForestAttribution
from captum_constrained.errors import NotMetWarning
from captum_constrained.projectors import Bounds, Frozen, IncreaseOnly, Integer
from captum_constrained.search.forest.kernel import curves
from captum_constrained.search.forest.kernel.state import BINS

GRID = np.indices([7] * 6).reshape(6, -1).T


@pytest.mark.parametrize(
    ("model", "classes", "level"),
    [
        (ensemble.RandomForestClassifier(70, min_samples_leaf=3, random_state=0), 2, 0.85),
        (ensemble.RandomForestClassifier(30, min_samples_leaf=3, random_state=0), 3, 0.7),
        (ensemble.GradientBoostingClassifier(n_estimators=30, random_state=0), 3, 0.7),
    ],
)
def test_attribute_is_legal_and_near_the_smallest_change(model, classes, level):
    random = np.random.default_rng(0)
    X = random.integers(0, 7, (900, 6))
    merit = X @ [0.2, 1, 1, -1, 0.7, -0.7] + random.normal(size=900)
    y = np.searchsorted(np.quantile(merit, np.arange(1, classes) / classes), merit)
    rows, target = X[y == 0][:20], classes - 1
    enough = GRID[model.fit(X, y).predict_proba(GRID)[:, target] >= level]
    rules = [Integer(), Bounds(0, 6), Frozen(0), IncreaseOnly(1)]
    change = ForestAttribution(model).attribute(
        rows, target, at_least=level, constraints=rules, abs=False
    )
    ratios = []
    for row, moved in zip(rows, change.numpy(), strict=True):
        answers = enough[(enough[:, 0] == row[0]) & (enough[:, 1] >= row[1])] - row
        assert (answers == moved).all(1).any()
        ratios.append(np.linalg.norm(moved) / np.linalg.norm(answers, axis=1).min())
    assert np.median(ratios) < 1.05
    assert max(ratios) < 1.3


def test_two_curves_share_a_cost_in_the_best_way():
    random = np.random.default_rng(0)
    for _ in range(20):
        steps = random.exponential(size=(2, BINS)) * (random.random((2, BINS)) < 0.3)
        (first, second), best = steps.cumsum(1, dtype=np.float32), np.ones(BINS, np.float32)
        curves.share_between.py_func(best, first, second)
        assert best.tolist() == [max(first[: n + 1] + second[n::-1]) for n in range(BINS)]


def test_attribute_comes_near_a_goal_that_is_out_of_reach():
    random = np.random.default_rng(1)
    X = random.integers(0, 7, (900, 6))
    y = X @ [0.2, 1, 1, -1, 0.7, -0.7] + 4 * random.normal(size=900) > 6
    model = ensemble.RandomForestClassifier(30, max_depth=4, random_state=0).fit(X, y)
    highest, rows = model.predict_proba(GRID)[:, 1].max(), X[~y][:10]
    with pytest.warns(NotMetWarning, match="10 of 10"):
        change = ForestAttribution(model).attribute(rows, True, at_least=highest + 0.01, abs=False)
    assert (model.predict_proba(rows + change.numpy())[:, 1] > highest - 0.08).all()
