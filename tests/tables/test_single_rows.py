"""One row a call: what is kept between calls saves work, and changes no answer."""

from functools import partial, wraps

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import Explanation, TableAttribution
from captum_constrained.models.estimator.floats import last_where
from captum_constrained.projectors import Bounds, Frozen, Steps
from tests.real_tables import deployed


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "income": random.normal(50, 15, 300).round(2),
            "age": random.integers(20, 70, 300),
            "home": random.choice(["rent", "own", "other"], 300),
        }
    )
    merit = rows.income + 10 * (rows.home == "own") + random.normal(0, 8, 300)
    return rows, (merit > 53) * 1


def forest_for(rows):
    return deployed(rows, RandomForestClassifier(10, max_depth=3, random_state=0))


def test_a_calibrator_on_a_frozen_pipeline_is_read(loans):
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(forest_for(loans[0]).fit(*loans))
    model, rows = CalibratedClassifierCV(frozen).fit(*loans), loans[0][:6]
    found = TableAttribution(model).explain(rows)
    assert set(found.method) == {"exact"}
    assert set(found.status) == {"optimal"}
    assert (model.predict(found.counterfactual) != model.predict(rows)).all()


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_row_is_answered_as_a_new_explainer_would(loans, method):
    """Neither the kind of table, nor the rules, nor the goal of an earlier call leaves a trace."""
    rows = loans[0]
    model = CalibratedClassifierCV(forest_for(rows), method=method, cv=2, ensemble=False)
    used = TableAttribution(model.fit(*loans), rows)
    calls = [
        (rows[:1], {}),
        (rows[1:2], {"at_least": 0.7, "target": 1}),
        (rows[1:2], {"at_most": 0.7, "target": 1}),
        (rows[2:3].astype({"income": "float32"}), {}),
        (rows[3:4][["home", "age", "income"]], {}),
        (rows[4:5].assign(income=np.nan), {}),
        (rows[:1], {"constraints": [Bounds({"income": (0, 500)}), Steps({"age": 5})]}),
        (rows[:1], {}),
    ]
    for row, options in calls:
        found, fresh = (e.explain(row, **options) for e in (used, TableAttribution(model, rows)))
        pd.testing.assert_frame_equal(found.counterfactual, fresh.counterfactual, check_exact=True)
        assert found.to_json() == fresh.to_json()


@pytest.mark.parametrize(
    "wrap",
    [
        partial(CalibratedClassifierCV, cv=2, ensemble=False),
        partial(FixedThresholdClassifier, threshold=0.7),
        partial(FixedThresholdClassifier, threshold=0.3, pos_label=0),
    ],
)
def test_a_row_takes_one_call_of_the_model(loans, monkeypatch, wrap):
    rows, calls, predict_proba = loans[0], [], RandomForestClassifier.predict_proba
    explainer = TableAttribution(model := wrap(forest_for(rows)).fit(*loans), rows)

    @wraps(predict_proba)
    def counted(*arguments):
        calls.append(1)
        return predict_proba(*arguments)

    monkeypatch.setattr(RandomForestClassifier, "predict_proba", counted)
    found = Explanation.joined([explainer.explain(rows[at : at + 1]) for at in range(8)])
    assert (len(calls), set(found.status)) == (8, {"optimal"})
    assert np.array_equal(found.predicted, model.predict(rows[:8]))
    assert np.array_equal(found.predicted_after, model.predict(found.counterfactual))


@pytest.mark.parametrize("batch", [7, 512])
def test_bisection_in_batches_ends_where_plain_bisection_does(batch):
    def holds(values, _):  # It turns many times near the edge, as rounding makes a calibrator do.
        return (values < 0.3) | ((values < 0.31) & (values.view(np.int64) % 3 == 0))

    low, high = np.array([-1e6, 0.0, 0.29]), np.array([1e6, 1.0, 0.32])
    edges = last_where(holds, low, high, batch)
    assert np.array_equal(edges, last_where(holds, low, high))
    assert holds(edges, None).all() and not holds(np.nextafter(edges, 1), None).any()


@pytest.mark.parametrize("norm", [0, 1])
def test_a_known_value_never_moves_to_where_missing_ones_go(norm):
    """The tree accepts a gap in the first column, or large values in both others."""
    rows = np.random.default_rng(0).random((300, 3))
    rows[:, 0] = np.resize([np.nan, 0.5, 0.5], 300)
    labels = np.isnan(rows[:, 0]) | (rows[:, 1:] > 0.5).all(1)
    explainer = TableAttribution(DecisionTreeClassifier(random_state=0).fit(rows, labels))
    beside_a_gap = np.array([[0.5, 0.1, 0.1], [np.nan, 0.1, 0.1]])
    found = explainer.explain(beside_a_gap, True, norm=norm)
    assert (found.status[0], found.changed[0]) == ("optimal", [1, 2])
    held = explainer.explain(beside_a_gap, True, norm=norm, constraints=Frozen(1))
    assert held.status[0] == "infeasible"
    assert np.abs(held.counterfactual[0]).max() <= 1
