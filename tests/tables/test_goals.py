"""Ranges and sets of classes, against enumeration of a small table."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from captum_constrained import Explanation, ForestAttribution, TableAttribution

EVERY = pd.DataFrame(itertools.product(range(9), range(8), range(5)), columns=list("abc"))
PRICES = (10 + EVERY @ [3.1, -1.3, 2.7]) + np.random.default_rng(0).normal(size=len(EVERY))
GRADES = np.array(list("wxyz"))[(EVERY.a > 4) + 2 * (EVERY.b + EVERY.c > 6)]
ROWS = EVERY[::23]
BOOSTED = GradientBoostingRegressor(n_estimators=15, learning_rate=0.3, random_state=0)


def assert_smallest(found, is_met):
    steps = (EVERY[is_met].to_numpy() - ROWS.to_numpy()[:, None]) / EVERY.std(ddof=0).to_numpy()
    assert found.distance == pytest.approx(np.linalg.norm(steps, axis=2).min(1))
    assert set(found.status) <= {"optimal", "already_met"}
    assert is_met[found.counterfactual @ [40, 5, 1]].all()


@pytest.mark.parametrize(
    "model",
    [
        BOOSTED,
        LinearRegression(),
        KNeighborsRegressor(),
        TransformedTargetRegressor(BOOSTED, func=np.arcsinh, inverse_func=np.sinh),
    ],
    ids=["trees", "linear", "scores", "link"],
)
def test_a_range_is_entered_from_either_side(model):
    prices = model.fit(EVERY, PRICES).predict(EVERY)
    table = TableAttribution(model, EVERY)
    found = table.explain(ROWS, at_least=22, at_most=22.5)
    assert_smallest(found, (prices >= 22) & (prices <= 22.5))
    assert found.rising.any() and not found.rising.all()
    assert "into the range 22 to 22.5?" in found.question
    assert len(Explanation.joined([found, table.explain(ROWS[:1], at_least=30)]).limit) == 17


@pytest.mark.parametrize("at_least", [None, 0.8])
@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(5, max_depth=3, random_state=0), LogisticRegression(), GaussianNB()],
    ids=["trees", "linear", "scores"],
)
def test_any_one_of_several_classes(model, at_least):
    model.fit(EVERY, GRADES)
    found = TableAttribution(model, EVERY).explain(ROWS, {"x", "y"}, at_least=at_least)
    is_met = np.isin(model.predict(EVERY), ["x", "y"])
    if at_least:
        is_met = model.predict_proba(EVERY)[:, 1:3].max(1) >= at_least
    assert_smallest(found, is_met)
    assert (found.target == model.predict(found.counterfactual)).all()
    assert " x or y" in found.question


def test_goals_that_make_no_sense_are_refused():
    prices = ForestAttribution(BOOSTED.fit(EVERY, PRICES))
    grades = TableAttribution(LogisticRegression().fit(EVERY, GRADES))
    for explainer, options, message in [
        (prices, {"at_least": 3, "at_most": 2}, "above at_most"),
        (prices, {"at_least": 2, "at_most": 3, "method": "greedy"}, "paper's methods"),
        (grades, {"at_least": 0.2, "at_most": 0.3}, "not both"),
        (grades, {"target": {"x", "y"}, "at_most": 0.3}, "Leave at_most out"),
        (grades, {"target": {"x", "q"}}, "not a class"),
        (grades, {"target": set()}, "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            explainer.explain(ROWS, **options)
