"""Deployed models against enumeration of every row that could exist."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from captum_constrained import ForestAttribution, LinearAttribution, monotone
from captum_constrained.projectors import Fill, Implies, MaxChanged

from .loans import CATEGORIES, NUMBERS, assert_optimal, forest, loans, pipeline

TABLE, LABELS = loans()
GAPPY, _ = loans(gaps=True)
MODELS = [(ForestAttribution, forest), (LinearAttribution, LogisticRegression)]
both = pytest.mark.parametrize(("explainer", "model"), MODELS)


def reciprocal(values):
    return np.exp(-values.clip(-50, 50) / 10)


@pytest.mark.parametrize(
    "step",
    [
        "passthrough",
        pre.MinMaxScaler(clip=True),
        pre.RobustScaler(),
        pre.QuantileTransformer(n_quantiles=20),
        pre.PowerTransformer("box-cox"),
        pre.KBinsDiscretizer(4, encode="ordinal", strategy="uniform"),
        pre.FunctionTransformer(monotone(reciprocal)),
        make_pipeline(pre.FunctionTransformer(np.log), pre.StandardScaler()),
    ],
    ids=lambda step: type(step).__name__,
)
def test_numeric_steps(step):
    model = pipeline(forest(), numbers=step).fit(TABLE, LABELS)
    with_data = assert_optimal(ForestAttribution(model, TABLE), TABLE)
    without = ForestAttribution(model).explain(TABLE[:12], scale=TABLE[NUMBERS].std(ddof=0))
    np.testing.assert_allclose(without.distance, with_data.distance)


@both
@pytest.mark.parametrize(
    "encoder",
    [
        pre.OneHotEncoder(drop="first"),
        pre.OneHotEncoder(min_frequency=0.27, sparse_output=False),
        pre.OneHotEncoder(max_categories=2, drop="if_binary"),
        pre.OrdinalEncoder(),
        make_pipeline(pre.TargetEncoder(), pre.StandardScaler()),
    ],
    ids=str,
)
def test_encoders(explainer, model, encoder):
    fitted = pipeline(model(), categories=encoder).fit(TABLE, LABELS)
    assert_optimal(explainer(fitted, TABLE), TABLE, target="good", at_least=0.9, norm=1)


@both
def test_remainder_selection_and_pandas_output(explainer, model):
    columns = make_column_transformer(
        (pre.OneHotEncoder(sparse_output=False), [False, True, False, True, False]),
        ("drop", slice(0, 1)),
        remainder="passthrough",
    )
    fitted = make_pipeline(columns, SelectKBest(k=6), model()).set_output(transform="pandas")
    found = assert_optimal(explainer(fitted.fit(TABLE, LABELS), TABLE), TABLE)
    assert not found.delta.Age.any()


@both
@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: GridSearchCV(m, {}, cv=2),
        lambda m: FixedThresholdClassifier(m, threshold=0.8),
        lambda m: FixedThresholdClassifier(m, threshold=0.7, pos_label="bad"),
        lambda m: TunedThresholdClassifierCV(m, cv=2),
        lambda m: CalibratedClassifierCV(m, ensemble=False, cv=2),
        lambda m: CalibratedClassifierCV(m, ensemble=False, cv=2, method="isotonic"),
        pytest.param(
            lambda m: CalibratedClassifierCV(m, ensemble=False, cv=2, method="temperature"),
            marks=pytest.mark.skipif(
                "temperature" not in CalibratedClassifierCV.__doc__, reason="needs scikit-learn 1.8"
            ),
        ),
        lambda m: FixedThresholdClassifier(
            CalibratedClassifierCV(m, ensemble=False, cv=2), threshold=0.2
        ),
    ],
)
def test_wrappers(explainer, model, wrap):
    method = explainer(wrap(pipeline(model())).fit(TABLE, LABELS), TABLE)
    assert_optimal(method, TABLE, rows=6)
    assert_optimal(method, TABLE, rows=6, target="bad", at_least=0.85)


GAP_MODELS = [
    (ForestAttribution, pipeline(forest())),
    (ForestAttribution, pipeline(forest(), "passthrough", pre.OrdinalEncoder())),
    (
        ForestAttribution,
        pipeline(GradientBoostingClassifier(n_estimators=20), SimpleImputer(add_indicator=True)),
    ),
    (
        ForestAttribution,
        pipeline(HistGradientBoostingClassifier(max_iter=15), pre.StandardScaler()),
    ),
    (
        LinearAttribution,
        pipeline(LogisticRegression(max_iter=999), SimpleImputer(add_indicator=True)),
    ),
]


@pytest.mark.parametrize("norm", [0, 1, 2])
@pytest.mark.parametrize(("explainer", "model"), GAP_MODELS)
def test_gaps_stay_unless_they_may_be_filled(explainer, model, norm):
    method = explainer(model.fit(GAPPY, LABELS), GAPPY)
    table = GAPPY.iloc[np.argsort(-GAPPY.isna().sum(axis=1).to_numpy(), kind="stable")]
    table = table.iloc[np.r_[0:600:12, np.setdiff1d(range(600), range(0, 600, 12))]]
    options = {"target": "good", "at_least": 0.8, "norm": norm}
    kept = assert_optimal(method, table, **options)
    assert kept.counterfactual.isna().equals(table[:12].isna())

    def two_changes(grid, row):
        return ((grid != row) & ~(grid.isna() & row.isna())).sum(axis=1) <= 2

    rules = [Fill(), MaxChanged(2)]
    filled = assert_optimal(
        method, table, fill=True, constraints=rules, allowed=two_changes, **options
    )
    assert (
        norm == 0
        or filled.counterfactual.isna().sum().sum() < kept.counterfactual.isna().sum().sum()
    )


@pytest.mark.parametrize("method", ["greedy", "alternating"])
def test_the_papers_methods_on_a_pipeline_with_gaps(method):
    model = pipeline(forest(), "passthrough").fit(GAPPY, LABELS)
    found = ForestAttribution(model, GAPPY).explain(GAPPY[:20], method=method)
    flipped = model.predict(found.counterfactual) != model.predict(GAPPY[:20])
    assert flipped.tolist() == found.success.tolist() and flipped.sum() >= 15
    assert found.counterfactual.isna().equals(GAPPY[:20].isna())


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (PCA(), "PCA"),
        (KNNImputer(), "KNNImputer"),
        (pre.Normalizer(), "Normalizer"),
        (pre.FunctionTransformer(np.sin), "FunctionTransformer"),
        (pre.FunctionTransformer(lambda x: np.cumsum(x, axis=1)), "FunctionTransformer"),
        (make_pipeline(pre.StandardScaler(), pre.OneHotEncoder()), "OneHotEncoder that follows"),
    ],
)
def test_steps_that_cannot_be_seen_through_are_refused_by_name(step, name):
    with pytest.raises(ValueError, match=f"Cannot see through .*{name}"):
        ForestAttribution(pipeline(forest(), step).fit(TABLE, LABELS)).explain(TABLE[:1])


def test_other_refusals():
    with pytest.raises(ValueError, match="Cannot see through the step PCA"):
        LinearAttribution(make_pipeline(PCA(), LogisticRegression()).fit(TABLE[NUMBERS], LABELS))
    with pytest.raises(ValueError, match="ensemble=False"):
        ForestAttribution(
            CalibratedClassifierCV(forest()).fit(TABLE.drop(columns=CATEGORIES), LABELS)
        )


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_small_integers_are_transformed_in_their_own_precision(dtype):
    X = pd.DataFrame({"visits": np.arange(250, dtype=dtype)})
    model = make_pipeline(pre.FunctionTransformer(np.log1p), DecisionTreeRegressor()).fit(
        X, X.visits
    )
    levels = np.arange(100, 250)
    found = ForestAttribution(model, data=X).explain(X.loc[0 * levels], at_least=levels)
    expected = [X.visits[model.predict(X) >= level].min() for level in levels]
    assert list(found.counterfactual.visits) == expected


def test_a_scaled_timestamp_is_read_from_a_row_that_lacks_it():
    X = pd.DataFrame({"time": np.r_[np.nan, 1.7e9 + np.linspace(0, 1e4, 50)]})
    model = make_pipeline(SimpleImputer(), pre.MinMaxScaler(), LinearRegression())
    found = LinearAttribution(model.fit(X, np.arange(51) * 100)).explain(X[:3], at_least=4000)
    assert list(found.status) == ["infeasible", "optimal", "optimal"]


@pytest.mark.parametrize("levels", [[10, 300], ["north", "south"]])
def test_a_category_that_a_selector_drops_is_still_a_category(levels):
    X = pd.DataFrame({"age": np.arange(20, 60), "region": levels * 20})
    columns = make_column_transformer((pre.OrdinalEncoder(), ["region"]), remainder="passthrough")
    model = make_pipeline(columns, SelectKBest(k=1), DecisionTreeClassifier()).fit(X, X.age > 30)
    rule = Implies({"region": levels[1]}, "age <= 25")
    found = ForestAttribution(model, data=X).explain(X[:1], constraints=rule)
    assert found.counterfactual.values.tolist() == [[31, levels[0]]]
    found = ForestAttribution(model, data=X).explain(X[1:2], constraints=rule)
    assert found.counterfactual.values.tolist() == [[31, levels[0]]]


def test_a_rule_on_a_carried_column_does_not_need_its_value_in_the_batch():
    X = pd.DataFrame({"age": np.arange(20, 60), "tier": ["gold", "plain"] * 20})
    forest = ForestAttribution(DecisionTreeClassifier().fit(X[["age"]], X.age > 30))
    rule = Implies({"tier": "gold"}, "age <= 25")
    assert list(forest.explain(X[:2], constraints=rule).status) == ["infeasible", "optimal"]
    assert forest.explain(X[1:2], constraints=rule).counterfactual.age[1] == 31
