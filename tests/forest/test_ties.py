"""A threshold that equals an attainable confidence, against every point of a small grid."""

import itertools

import numpy as np
import pytest
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.models.estimator.links import Link
from captum_constrained.problem.goal import Goal
from captum_constrained.projectors import MaxChanged

GRID = np.array(list(itertools.product(range(4), repeat=3)), float)
MODELS = {
    "forest": lambda: RandomForestClassifier(7, max_depth=3, random_state=0),
    "boosted": lambda: GradientBoostingClassifier(n_estimators=8, random_state=0),
    "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=8, n_jobs=1),
    "linear": LogisticRegression,
}


@pytest.mark.parametrize("last", ["plain", "softmax", "sigmoid", "isotonic"])
@pytest.mark.parametrize("name", MODELS)
def test_an_attainable_confidence_is_reached(name, last):
    random = np.random.default_rng(0)
    X = GRID[random.integers(len(GRID), size=300)]
    score = X @ [1, -1, 0.5] + 2 * random.normal(size=300)
    model = MODELS[name]()
    if last in ("sigmoid", "isotonic"):
        model = CalibratedClassifierCV(model, method=last, ensemble=False, cv=2)
    model.fit(X, (score > 0.7) * 1 + (score > 2.5) * (last == "softmax"))
    explainer = (LinearAttribution if name == "linear" else ForestAttribution)(model, data=X)
    for target, (goal, sign) in itertools.product((0, 1), [("at_least", 1), ("at_most", -1)]):
        signed = sign * model.predict_proba(GRID)[:, target].astype(float)
        rows, levels = GRID[signed.argsort()[:4]], np.sort(signed)[[-1, -3, -9, -25]]
        found = explainer.explain(rows, target, scale=np.ones(3), **{goal: sign * levels})
        least = np.array(
            [
                np.linalg.norm(GRID[signed >= level] - row, axis=1).min()
                for row, level in zip(rows, levels, strict=True)
            ]
        )
        if name == "linear":  # A matrix product's last bit depends on the size of the batch.
            assert "infeasible" not in list(found.status)
            continue
        assert found.distance == pytest.approx(least)
        assert (found.lower_bound <= least + 1e-9).all()


def test_a_plateau_that_rounding_can_pass_is_not_ruled_out():
    def calibrate(rows):
        chance = np.minimum(rows[:, 1], 0.8)
        return np.c_[1 - chance, chance]

    just_above = torch.tensor([np.nextafter(0.8, 1), 0.81], dtype=torch.float64)
    goal = Goal(torch.tensor([1, 1]), torch.tensor([True, True]), just_above)
    (near,), far = Link("mean", 2, calibrate=calibrate).conditions(goal)
    assert near.contrasts["level"] == pytest.approx(0.8)
    assert far == []


@pytest.mark.parametrize("order", "CF")
def test_a_float32_answer_holds_in_a_batch_and_alone(order):
    random = np.random.default_rng(0)
    X = np.array(30 + random.normal(size=(100, 30)), "float32", order=order)
    model = Ridge().fit(X, (X - 30) @ random.normal(size=30).astype("float32"))
    levels = model.predict(X).astype(float) + 0.3
    found = LinearAttribution(model).explain(X, at_least=levels, constraints=MaxChanged(3))
    assert found.success.all() and (model.predict(found.counterfactual) >= levels).all()
    alone = [model.predict(row[None])[0] for row in found.counterfactual]
    assert (alone >= levels).all()
