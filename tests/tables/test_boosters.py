"""XGBoost, LightGBM and HistGradientBoosting, with the cases that treelite gets wrong."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from captum_constrained import ForestAttribution
from captum_constrained.projectors import Frozen

from .loans import CATEGORIES, NUMBERS, assert_optimal, loans, pipeline

pytest.importorskip("treelite")
xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")

TABLE, LABELS = loans(gaps=True)
NATIVE = TABLE.astype(dict.fromkeys(CATEGORIES, "category"))
GOOD = (LABELS == "good") * 1
GRADES = GOOD + (TABLE.Age > 24).to_numpy()


def xgb(**settings):
    return xgboost.XGBClassifier(
        **{"n_estimators": 12, "max_depth": 4, "enable_categorical": True, "n_jobs": 1, **settings}
    )


def lgbm(**settings):
    return lightgbm.LGBMClassifier(
        **{
            "n_estimators": 12,
            "learning_rate": 0.3,
            "min_data_per_group": 5,
            "n_jobs": 1,
            "verbose": -1,
            **settings,
        }
    )


def hist(**settings):
    return HistGradientBoostingClassifier(
        **{"max_iter": 12, "learning_rate": 0.3, "categorical_features": "from_dtype", **settings}
    )


@pytest.mark.parametrize("labels", [GOOD, GRADES], ids=["binary", "multiclass"])
@pytest.mark.parametrize("make", [xgb, lgbm, hist])
def test_native_categories_and_gaps(make, labels):
    explainer = ForestAttribution(make().fit(NATIVE, labels), NATIVE)
    assert_optimal(explainer, NATIVE)
    assert_optimal(explainer, NATIVE, target=1, at_least=0.8, norm=1)
    bare = ForestAttribution(explainer.model).explain(NATIVE[:5])
    assert (
        explainer.model.predict(bare.counterfactual) != explainer.model.predict(NATIVE[:5])
    ).all()


@pytest.mark.parametrize(
    "model",
    [
        xgb(booster="dart"),
        xgb(max_cat_to_onehot=1),
        xgb(num_parallel_tree=3, subsample=0.7),
        lgbm(sigmoid=0.6),
        lgbm(boosting_type="rf", subsample=0.7, subsample_freq=1),
        hist(early_stopping=True, max_iter=200, n_iter_no_change=1, random_state=0),
    ],
)
def test_settings(model):
    assert_optimal(
        ForestAttribution(model.fit(NATIVE, GOOD), NATIVE), NATIVE, rows=6, target=1, at_least=0.7
    )


def test_vector_leaves():
    model = pipeline(xgb(multi_strategy="multi_output_tree")).fit(TABLE, GRADES)
    assert_optimal(ForestAttribution(model, TABLE), TABLE, rows=6)


@pytest.mark.filterwarnings("ignore:The argument .eval_set.")
def test_early_stopping():
    held_out = [(NATIVE[400:], GOOD[400:])]
    stopped = xgb(n_estimators=200, learning_rate=1, early_stopping_rounds=10)
    stopped.fit(NATIVE[:400], GOOD[:400], eval_set=held_out, verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    assert_optimal(ForestAttribution(stopped, NATIVE), NATIVE, rows=6)
    stopped = lgbm(n_estimators=200, learning_rate=1, early_stopping_rounds=10)
    stopped.fit(NATIVE[:400], GOOD[:400], eval_set=held_out)
    assert_optimal(ForestAttribution(stopped, NATIVE), NATIVE, rows=6)


@pytest.mark.parametrize("make", [xgb, lgbm])
def test_a_sparse_pipeline_in_which_zeros_are_absent(make):
    table = TABLE.assign(Amount=TABLE.Amount - 4)
    model = pipeline(make(enable_categorical=False), "passthrough", OneHotEncoder())
    model[0].sparse_threshold = 1
    model.fit(table, GOOD)
    found = ForestAttribution(model, table).explain(table[:40])
    assert (model.predict(found.counterfactual) != model.predict(table[:40])).all()
    assert set(found.status) == {"optimal"}


@pytest.mark.parametrize("names", [[0.5, 1.5, 2.25, 7.0], ["é", "漢", "a", "b"]])
@pytest.mark.parametrize("make", [xgb, lgbm, hist])
def test_unusual_category_values(make, names):
    if make is xgb and isinstance(names[0], float):
        pytest.skip("XGBoost itself refuses fractional categories")
    table = NATIVE.assign(Home=NATIVE.Home.cat.rename_categories(names))
    model = make().fit(table, GOOD)
    expected = ForestAttribution(make().fit(NATIVE, GOOD), NATIVE).explain(NATIVE[:10])
    np.testing.assert_allclose(
        ForestAttribution(model, table).explain(table[:10]).distance, expected.distance
    )


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRegressor(n_estimators=9),
        lightgbm.LGBMRegressor(n_estimators=30, verbose=-1),
        HistGradientBoostingRegressor(max_iter=30),
    ],
)
def test_regressors_on_arrays(model):
    X = TABLE[NUMBERS].to_numpy()
    model.fit(X, 10.0 * TABLE.Age - TABLE.Amount)
    found = ForestAttribution(model).explain(X[:8], at_least=250)
    assert (model.predict(found.counterfactual) >= 250).all()


def test_integer_coded_categories_are_not_ordered():
    X = np.random.default_rng(0).integers(0, 6, (400, 1)).astype(float)
    for model, options in [
        (lgbm(), {"categorical_feature": [0]}),
        (hist(categorical_features=[0]), {}),
    ]:
        found = ForestAttribution(model.fit(X, X[:, 0] == 5, **options)).explain([[0.0], [4.0]])
        assert found.counterfactual.tolist() == [[5], [5]] and found.distance.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (xgb(missing=0), "missing=0"),
        (lgbm(linear_tree=True), "linear_tree"),
        (xgb(objective="binary:hinge"), "objective"),
        (xgb(booster="gblinear", max_depth=None), "gblinear"),
    ],
)
def test_unsupported_settings_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        ForestAttribution(model.fit(TABLE[["Age", "Amount"]], GOOD))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "treelite", None)
    with pytest.raises(ImportError, match='"boosters" extra'):
        ForestAttribution(hist().fit(NATIVE, GOOD))


@pytest.mark.parametrize("make", [xgb, lgbm])
def test_column_names_that_boosters_rewrite(make):
    for names in (["my age", "the amount", "price"], [0, 1, 2]):
        table = TABLE[NUMBERS].set_axis(names, axis=1)
        found = ForestAttribution(make().fit(table, GOOD), table).explain(
            table[:3], constraints=Frozen(names[0])
        )
        assert found.counterfactual.columns.tolist() == names and not found.delta[names[0]].any()


@pytest.mark.parametrize("make", [xgb, lgbm, hist])
def test_a_series_keeps_its_categories(make):
    explainer = ForestAttribution(make().fit(NATIVE, GOOD), NATIVE)
    assert (
        explainer.alternatives(NATIVE.iloc[0]).distance[0] == explainer.explain(NATIVE[:1]).distance
    )


def test_a_scaled_zero_in_a_sparse_pipeline():
    model = pipeline(xgb(enable_categorical=False), MinMaxScaler(), OneHotEncoder())
    model[0].sparse_threshold = 1
    assert_optimal(ForestAttribution(model.fit(TABLE, GOOD), TABLE), TABLE, rows=20)


def assert_nearest_flip(model, table, candidates, data=None):
    """The first column moves to the nearest candidate that the model itself decides apart."""
    found = ForestAttribution(model, data).explain(table, scale=1)
    apart = model.predict(table)[:, None] != model.predict(candidates)
    steps = np.abs(np.asarray(table, float)[:, :1] - np.asarray(candidates, float)[:, 0])
    assert set(found.status) == {"optimal"}
    np.testing.assert_allclose(found.distance, np.where(apart, steps, np.inf).min(1), atol=1e-30)


@pytest.mark.parametrize("zero_as_missing", [False, True])
@pytest.mark.parametrize("rule", [np.signbit, np.logical_not, lambda x: x > 0, lambda x: x % 3 < 1])
@pytest.mark.parametrize("sparse", [False, True])
def test_lightgbm_around_zero(sparse, rule, zero_as_missing):
    X = pd.DataFrame({"x": np.arange(440) % 11 - 5.0})
    model = lgbm(zero_as_missing=zero_as_missing)
    if sparse:
        X["one"], steps = 1, [("passthrough", ["x"]), (OneHotEncoder(), ["one"])]
        model = make_pipeline(make_column_transformer(*steps, sparse_threshold=1), model)
    model.fit(X, rule(X.x))
    tiny = float(np.float32(1e-35))
    edges = np.r_[np.arange(-5, 5.5, 0.5), tiny, -tiny]
    values = np.r_[edges, edges - 1e-34, edges + 1e-34, edges * (1 + 1e-14), edges * (1 - 1e-14)]
    assert_nearest_flip(model, X[:11], X[:1].iloc[[0] * len(values)].assign(x=values))


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_lightgbm_rounds_integers_in_arrays_but_not_in_frames(container):
    ids = 10**9 + np.arange(1000)[:, None]
    model = lgbm().fit(container(ids), ids[:, 0] % 500 > 200)
    assert_nearest_flip(model, container(ids[100:900:37]), container(ids))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("levels", [list("abcd"), [40, 30, 20, 10]])
@pytest.mark.parametrize("make", [xgb, lgbm, hist])
def test_categories_are_the_models_and_not_the_batchs(make, levels, ordered):
    plan = pd.Categorical(levels * 50, levels, ordered)
    X = pd.DataFrame({"unused": pd.Categorical(["u"] * 200), "k": 1, "plan": plan})
    model = make().fit(X, X.plan == levels[2])
    row = X[:1].assign(plan=pd.Categorical(levels[:1], ordered=ordered))
    found = ForestAttribution(model).explain(row)
    assert found.status[0] == "optimal" and found.counterfactual.plan[0] == levels[2]


def test_a_level_that_lightgbm_never_saw_is_no_destination():
    X = pd.DataFrame({"plan": pd.Categorical(list("abcd") * 50)})
    model = lgbm().fit(X, X.plan != "b")
    newer = pd.DataFrame({"plan": pd.Categorical(["b", "new"])})
    assert ForestAttribution(model, newer).explain(newer[:1]).status[0] == "infeasible"


def test_a_code_too_rare_for_lightgbm_to_name_is_taken_from_data():
    X = np.r_[np.arange(400) % 4, 9][:, None] * 1.0
    model = lgbm().fit(X, X[:, 0] != 1, categorical_feature=[0])
    assert ForestAttribution(model, X[[1, 400]]).explain(X[[1]]).counterfactual.tolist() == [[9]]


def test_xgboost_codes_in_an_array_need_no_data():
    X = np.arange(400.0)[:, None] % 4
    model = xgb(feature_types=["c"], max_cat_to_onehot=9).fit(X, X[:, 0] == 2)
    assert ForestAttribution(model).explain(X[:1]).counterfactual.tolist() == [[2]]


@pytest.mark.parametrize("wrap", [CalibratedClassifierCV, FixedThresholdClassifier])
def test_a_lightgbm_forest_behind_a_wrapper_that_reads_its_raw_score(wrap):
    forest = lgbm(boosting_type="rf", subsample=0.7, subsample_freq=1)
    settings = {"cv": 2, "ensemble": False}
    if wrap is FixedThresholdClassifier:
        response = "decision_function" if hasattr(forest, "decision_function") else "predict_proba"
        settings = {"threshold": 0.7, "response_method": response}
    model = wrap(forest, **settings).fit(NATIVE, GOOD)
    assert_optimal(ForestAttribution(model, NATIVE), NATIVE, rows=6)
