"""Linear models behind bins and monotone steps, by enumeration."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.projectors import Ball, Fill, Frozen

from .loans import NUMBERS, RULES, assert_optimal, every_row, forest, loans, pipeline, steps

TABLE, LABELS = loans()
GAPS, GAP_LABELS = loans(gaps=True)


def bins(count=4, **settings):
    return KBinsDiscretizer(count, strategy="uniform", **settings)


STEPS = {
    "one-hot bins": bins,
    "scaled, then binned": lambda: make_pipeline(StandardScaler(), bins(5)),
    "a lookup for each bin": lambda: make_pipeline(bins(encode="ordinal"), TargetEncoder()),
    "bins beside a slope": lambda: make_union(bins(3), Binarizer(threshold=4), StandardScaler()),
    "logarithm": lambda: make_pipeline(FunctionTransformer(np.log), StandardScaler()),
    "a curve with a turn": lambda: make_union(FunctionTransformer(np.sqrt), StandardScaler()),
    "quantiles": lambda: QuantileTransformer(n_quantiles=10),
}


@pytest.mark.parametrize("name", STEPS)
def test_whole_numbers_behind_any_step(name):
    numbers = make_pipeline(SimpleImputer(), STEPS[name]())
    explainer = LinearAttribution(
        pipeline(LogisticRegression(), numbers).fit(GAPS, GAP_LABELS), GAPS
    )
    for norm in range(3):
        assert_optimal(explainer, GAPS, rows=2, norm=norm)
    options = {"target": "good", "at_least": 0.9, "constraints": Fill()}
    assert_optimal(explainer, GAPS, rows=5, fill=True, **options)


@pytest.mark.parametrize("rule", RULES)
def test_rules_on_a_scorecard(rule):
    model = pipeline(LogisticRegression(), bins()).fit(TABLE, LABELS)
    constraints, allowed = RULES[rule]
    options = {"target": "good", "at_least": 0.8, "constraints": constraints, "allowed": allowed}
    assert_optimal(LinearAttribution(model, TABLE), TABLE, rows=5, **options)


def test_a_ball_on_a_scorecard():
    X = TABLE[NUMBERS]
    model = make_pipeline(bins(), LogisticRegression()).fit(X, LABELS)
    found = LinearAttribution(model, X).explain(X[:8], constraints=Ball(2.5))
    grid = pd.MultiIndex.from_product([X[name].unique() for name in X], names=NUMBERS).to_frame()
    for (_, row), before, bound in zip(
        X[:8].iterrows(), model.predict(X[:8]), found.lower_bound, strict=True
    ):
        fits = (np.linalg.norm(grid - row, axis=1) <= 2.5) & (model.predict(grid) != before)
        sizes = np.linalg.norm((grid - row) / X.std(ddof=0), axis=1)
        np.testing.assert_allclose(bound, sizes[fits].min(initial=np.inf))
    assert set(found.status) <= {"optimal", "infeasible"}


def test_a_forest_behind_one_hot_bins():
    model = pipeline(forest(), make_pipeline(SimpleImputer(), bins())).fit(GAPS, GAP_LABELS)
    assert_optimal(ForestAttribution(model, GAPS), GAPS)


def real_columns(dtype):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"income": random.lognormal(3, 1, 300), "trend": random.normal(size=300)})
    return X.astype(dtype), np.log(X.income) - X.trend + random.normal(size=300) / 2


def smallest_on_a_grid(model, X, row, norm, extra=()):
    axes = [np.r_[np.quantile(X[c], np.linspace(0, 1, 300)), row[c], extra] for c in X]
    axes = [axis.clip(X[c].min(), X[c].max()) for axis, c in zip(axes, X, strict=True)]
    grid = pd.MultiIndex.from_product(axes, names=X.columns).to_frame().astype(X.dtypes)
    flips = model.predict(grid) != model.predict(row.to_frame().T)
    return np.linalg.norm((grid - row)[flips] / X.std(ddof=0), norm, axis=1).min()


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("norm", [1, 2])
def test_an_answer_lies_on_the_edge_of_its_bin(norm, dtype):
    X, y = real_columns(dtype)
    model = make_pipeline(bins(6), LogisticRegression()).fit(X, y > 3)
    edges = np.concatenate(model[0].bin_edges_).astype(dtype)
    edges = np.r_[edges, np.nextafter(edges, dtype(np.inf)), np.nextafter(edges, dtype(-np.inf))]
    found = LinearAttribution(model, X).explain(X[:3], norm=norm)
    expected = [smallest_on_a_grid(model, X, row, norm, edges) for _, row in X[:3].iterrows()]
    assert set(found.status) == {"optimal"}
    np.testing.assert_allclose(found.distance, expected, rtol=1e-5)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("bent", [["income"], ["income", "trend"]])
def test_a_smooth_curve_gets_a_close_and_true_bound(bent, norm):
    X, y = real_columns(float)
    columns = make_column_transformer((PowerTransformer(), bent), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(X, y > 3)
    found = LinearAttribution(model, X).explain(X[:4], norm=norm)
    expected = np.array([smallest_on_a_grid(model, X, row, norm) for _, row in X[:4].iterrows()])
    assert found.success.all() and (found.lower_bound <= expected * (1 + 1e-6)).all()
    assert (found.distance <= 1.01 * found.lower_bound).all()


def test_a_logarithm_with_no_data_and_a_log_link():
    X, _ = real_columns(float)
    model = make_pipeline(FunctionTransformer(np.log), PoissonRegressor(alpha=0))
    model.fit(X[["income"]], X.income**0.5)
    found = LinearAttribution(model).explain(X[["income"]][:3], at_most=0.5)
    assert found.success.all()
    np.testing.assert_allclose(found.distance, X.income[:3] - 0.25, rtol=5e-3)


def test_one_hot_columns_behind_a_curve():
    X = pd.get_dummies(TABLE, dtype=int)
    model = make_pipeline(PowerTransformer(), LogisticRegression()).fit(X, LABELS)
    found = LinearAttribution(model, X).explain(X[:6])
    encoded = pipeline(LogisticRegression(), "passthrough", OneHotEncoder(sparse_output=False))
    same = make_pipeline(encoded[0], PowerTransformer(), encoded[1]).fit(TABLE, LABELS)
    expected = assert_optimal(LinearAttribution(same, TABLE), TABLE, rows=6)
    np.testing.assert_allclose(found.lower_bound, expected.distance, rtol=1e-6)


def test_with_many_classes_a_binned_column_must_be_frozen():
    grades = (LABELS == "good") * 1 + (TABLE.Age > 24)
    explainer = LinearAttribution(pipeline(LogisticRegression(), bins()).fit(TABLE, grades), TABLE)
    with pytest.raises(ValueError, match=r"more than two classes.*'Age', 'Amount', 'Price'"):
        explainer.explain(TABLE[:2])

    def allowed(grid, row):
        return (grid[NUMBERS] == row[NUMBERS]).all(axis=1)

    assert_optimal(explainer, TABLE, rows=6, constraints=Frozen(NUMBERS), allowed=allowed)


def test_a_range_on_a_scorecard():
    model = pipeline(PoissonRegressor(alpha=0.01), bins()).fit(TABLE, TABLE.Age * TABLE.Amount)
    found = LinearAttribution(model, TABLE).explain(TABLE[:8], at_least=85, at_most=100)
    for position, (_, row) in enumerate(TABLE[:8].iterrows()):
        fits = pd.Series(model.predict(grid := every_row(TABLE))).between(85, 100)
        smallest = np.linalg.norm(steps(grid, row, TABLE), axis=1)[fits].min()
        np.testing.assert_allclose(
            [found.distance[position], found.lower_bound[position]], smallest
        )
