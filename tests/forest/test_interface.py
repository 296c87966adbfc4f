"""Loading models, and what always holds on the forest side."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import ForestAttribution, NotMetWarning
from captum_constrained.models.trees.readers import read_trees
from captum_constrained.problem import budget
from captum_constrained.projectors import Ball, Bounds, Categories, Frozen, OneHot, Removal

X, Y = make_classification(400, 6, n_informative=4, n_classes=3, random_state=0)


@pytest.fixture(scope="module")
def forest():
    return ensemble.RandomForestClassifier(20, max_depth=5, random_state=0).fit(X, Y)


def test_thresholds_and_their_neighbours_route_as_in_scikit_learn(forest):
    points = []
    for fitted in (each.tree_ for each in forest.estimators_):
        for node in np.flatnonzero(fitted.feature >= 0):
            single = np.float32(fitted.threshold[node])
            singles = np.array(
                [np.nextafter(single, single + np.float32(s)) for s in (-1, 0, 1)], float
            )
            middles = np.r_[fitted.threshold[node], (singles[1:] + singles[:-1]) / 2]
            for value in (
                *singles,
                *middles,
                *np.nextafter(middles, 9),
                *np.nextafter(middles, -9),
            ):
                points.append(np.where(np.arange(6) == fitted.feature[node], value, X[node]))
    points = np.array(points)
    assert np.array_equal(read_trees(forest).ensemble.outputs(points), forest.predict_proba(points))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_successes_survive_a_round_trip(forest, dtype):
    found = ForestAttribution(forest).explain(X[:60].astype(dtype), 0, at_least=0.6)
    typed = json.loads(json.dumps(found.counterfactual.tolist()))
    assert found.counterfactual.dtype == dtype and found.success.all()
    assert (forest.predict_proba(typed)[:, 0] >= 0.6).all()
    assert np.array_equal(found.confidence, forest.predict_proba(typed)[:, 0])


def test_untouched_features_are_bit_identical_and_scale_steers():
    twins = np.array([[0, 0, 0.1, 16777217], [1, 0, 0.1, 16777217], [0, 1, 0.1, 16777217]])
    explainer = ForestAttribution(DecisionTreeClassifier().fit(twins, [0, 1, 1]))
    for method in ("exact", "greedy", "alternating"):
        for cheap in (0, 1):
            found = explainer.explain(twins[:1], method=method, scale={1 - cheap: 0.01})
            assert found.changed == [[cheap]]
            assert found.counterfactual[0, 2:].tobytes() == twins[0, 2:].tobytes()


def test_attribute_is_a_tensor_of_both_directions(forest):
    explainer, rows = ForestAttribution(forest), X[:4]
    m = forest.predict_proba(rows)[:, 1]
    up, down = (
        explainer.explain(rows, 1, **goal)
        for goal in ({"at_least": (m + 5) / 6}, {"at_most": m / 6})
    )
    with pytest.warns(NotMetWarning) if not (up.success & down.success).all() else np.errstate():
        heat = explainer.attribute(torch.tensor(rows), 1, abs=False, max_steps=30_000)
    assert isinstance(heat, torch.Tensor)
    np.testing.assert_allclose(heat, (up.delta - down.delta) / 2)


def test_targets_are_labels():
    labels = np.array(["no", "yes", "maybe"])[Y]
    model = ensemble.ExtraTreesClassifier(10, max_depth=6, random_state=0).fit(X, labels)
    found = ForestAttribution(model).explain(X[:2], ["maybe", "no"], at_least=0.5)
    assert model.predict(found.counterfactual).tolist() == found.target.tolist() == ["maybe", "no"]
    with pytest.raises(ValueError, match=r"target=1 is not a class.*'maybe', 'no', 'yes'"):
        ForestAttribution(model).explain(X[:2], 1)


def test_rows_workers_and_threads_agree(forest):
    explainer = ForestAttribution(forest)
    together = explainer.explain(X[:24], max_steps=3)
    alone = [explainer.explain(row, max_steps=3) for row in X[:24]]
    assert np.array_equal(
        np.concatenate([one.counterfactual for one in alone]), together.counterfactual
    )
    with ThreadPoolExecutor(2) as threads:
        for found in threads.map(
            lambda n: explainer.explain(X[:24], max_steps=3, n_jobs=n), [2, -1]
        ):
            assert np.array_equal(found.counterfactual, together.counterfactual)
    copy = pickle.loads(pickle.dumps(explainer))
    assert repr(pickle.loads(pickle.dumps(copy.explain(X[:24], max_steps=3)))) == repr(together)


def test_failures_are_told_apart(forest):
    explainer, x = ForestAttribution(forest), X[:1]
    statuses = [
        explainer.explain(x, **options).status[0]
        for options in (
            {"constraints": Frozen()},
            {"constraints": Ball(1e-3)},
            {"target": 1, "at_least": 0.8, "max_steps": 1},
            {"at_least": 0.1},
        )
    ]
    assert statuses == ["infeasible", "infeasible", "not_found", "already_met"]
    assert len(explainer.explain(X[:0])) == 0
    forced = explainer.explain(x, at_least=1, constraints=Bounds({0: (30, 40)}))
    assert forced.counterfactual[0, 0] == 30 and forced.forced[0]


def test_the_time_limit_ends_a_search(forest, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(budget, "perf_counter", lambda: next(ticks))
    found = ForestAttribution(forest).explain(X[:1], 1, at_least=0.8, time_limit=2)
    assert found.status[0] == "not_found" and next(ticks) < 40


def test_listed_values_removal_and_one_hot_match_enumeration():
    random = np.random.default_rng(0)
    levels = np.r_[np.eye(3), np.zeros((1, 3))]
    grid = np.array([[*level, a, b] for level in levels for a in (1, 2.5, 7) for b in range(5)])
    model = ensemble.RandomForestClassifier(9, random_state=0).fit(grid, random.random(60) < 0.3)
    rules = [OneHot(0, 1, 2, drop=True), Categories({3: [1, 2.5, 7], 4: range(5)})]
    found = ForestAttribution(model).explain(grid, constraints=rules, norm=1)
    change = np.abs(grid[:, None] - grid)
    sizes = change[..., :3].any(2) + change[..., 3:].sum(2)
    other = model.predict(grid)[:, None] != model.predict(grid)
    np.testing.assert_allclose(found.distance, np.where(other, sizes, np.inf).min(1))
    removed = ForestAttribution(model).explain(grid, constraints=Removal(), norm=0)
    masks = np.indices([2] * 5).reshape(5, -1).T
    for x, bound in zip(grid, removed.lower_bound, strict=True):
        flips = model.predict(x * masks) != model.predict([x])
        assert bound == np.where(flips, (x * masks != x).sum(1), np.inf).min()


@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=15),
        ensemble.GradientBoostingClassifier(n_iter_no_change=1, tol=0.05, random_state=0),
        ensemble.GradientBoostingClassifier(init="zero", n_estimators=15),
        ensemble.RandomForestClassifier(10, class_weight={0: 1, 1: 5}, random_state=0),
    ],
)
def test_unusual_settings(model):
    model.fit(X, (Y == 1) * 1)
    found = ForestAttribution(model).explain(X[:10], 1, at_least=0.55)
    assert (model.predict_proba(found.counterfactual)[:, 1] >= 0.55).all()


class Sharpened(ensemble.RandomForestClassifier):
    def predict_proba(self, X):
        squares = super().predict_proba(X) ** 2
        return squares / squares.sum(1, keepdims=True)


class Cautious(ensemble.RandomForestClassifier):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.8) * 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Sharpened(5).fit(X, Y), "Sharpened differs from its own predictions"),
        (lambda: Cautious(5).fit(X, Y > 0), "Cautious does not predict the class"),
        (lambda: DecisionTreeClassifier(), "not fitted"),
        (lambda: DecisionTreeClassifier().fit(X, 0 * Y), "one class"),
        (lambda: DecisionTreeClassifier().fit(X, np.c_[Y, Y]), "several outputs"),
        (
            lambda: ensemble.AdaBoostRegressor().fit(X, Y),
            "AdaBoostRegressor is not a tree ensemble",
        ),
        (lambda: LogisticRegression().fit(X, Y), "Use LinearAttribution"),
        (lambda: torch.nn.Linear(2, 2), "use ConstrainedAttribution"),
        (
            lambda: ensemble.GradientBoostingClassifier(
                init=LogisticRegression(), n_estimators=2
            ).fit(X, Y),
            "init=LogisticRegression",
        ),
    ],
)
def test_models_that_cannot_be_read_are_refused_by_name(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ForestAttribution(make())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": X[:2, :4]}, "has 4 columns, but the model takes 6"),
        ({"inputs": X[:2] * np.inf}, "infinite values in column 0"),
        ({"inputs": sparse.csr_array(X)}, "sparse"),
        ({"inputs": X[None]}, r"shaped \(rows, features\)"),
        ({"method": "exakt"}, "Did you mean 'exact'"),
        ({"njobs": 2}, "Did you mean 'n_jobs'"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_user_errors_name_the_cause(forest, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ForestAttribution(forest).explain(**{"inputs": X[:2], **options})


def test_a_column_in_huge_units_does_not_derail_the_search():
    random = np.random.default_rng(0)
    rows = np.c_[random.normal(size=(3000, 4)), 1e7 * random.random(3000)]
    labels = rows[:, :4].sum(1) + random.normal(size=3000) > 0
    model = ensemble.RandomForestClassifier(30, random_state=0).fit(rows, labels)
    found = ForestAttribution(model).explain(rows[:10], max_steps=500)
    assert found.success.all() and found.distance.max() < 4
