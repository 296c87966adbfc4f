"""`Convex` in the exact searches, against the built-in constraints that describe the same set."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.projectors import Ball, Convex, Frozen, Integer, Linear, MaxChanged

RADIUS, SCALE = 3, [4, 0.5, 1, 2]
SHAPES = {
    1: Convex(lambda change: change.abs().sum(1) - RADIUS, change=True),
    2: Convex(lambda change: change.square().sum(1) - RADIUS**2, change=True),
}

_random = np.random.default_rng(0)
X = 10 * _random.random((300, 4))
Y = X @ [1, 3, -2, 1] + _random.normal(size=300) > 15


def assert_same(found, exact, tolerance):
    np.testing.assert_array_equal(found.success, exact.success)
    met = exact.success
    np.testing.assert_allclose(found.distance[met], exact.distance[met], rtol=tolerance)
    assert (found.lower_bound[met] <= exact.distance[met] * (1 + 1e-6)).all()
    assert {"optimal", "found"} <= set(found.status) and "infeasible" not in found.status


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("others", [[], [Integer()], [MaxChanged(2)]], ids=str)
def test_a_linear_model_gets_the_answer_that_a_ball_gives(shape, norm, others):
    explain = LinearAttribution(LogisticRegression().fit(X, Y)).explain
    found, exact = (
        explain(X[:12].round(), constraints=[rule, *others], norm=norm, scale=SCALE)
        for rule in (SHAPES[shape], Ball(RADIUS, shape))
    )
    assert_same(found, exact, 1e-4)


def test_a_forest_gets_the_answer_that_a_ball_gives():
    model = RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, Y)
    found, exact = (
        ForestAttribution(model).explain(X[:20], constraints=rule, scale=SCALE)
        for rule in (SHAPES[2], Ball(RADIUS))
    )
    assert_same(found, exact, 1e-4)


def test_numbers_are_cut_beside_a_category():
    table = pd.DataFrame(X, columns=list("abcd")).assign(kind=["p", "q", "r"] * 100)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    explain = LinearAttribution(make_pipeline(encoder, LogisticRegression()).fit(table, Y), table)
    found, exact = (
        explain.explain(table[:12], constraints=[Frozen("kind"), *rules])
        for rules in (
            [Convex(lambda change: (change[:, 1] - change[:, 2]).abs() - 2, change=True)],
            [Linear("change(b) - change(c) <= 2"), Linear("change(c) - change(b) <= 2")],
        )
    )
    np.testing.assert_array_equal(found.success, exact.success)
    np.testing.assert_allclose(found.distance[exact.success], exact.distance[exact.success], 1e-4)
    assert "found" in found.status
