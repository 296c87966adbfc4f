"""Bagging, AdaBoost, isolation forests, native Boosters, CatBoost and links, by enumeration."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline

from captum_constrained import ForestAttribution, LinearAttribution, monotone
from captum_constrained.models.trees.isolation import path_lengths

from .loans import CATEGORIES, NUMBERS, assert_optimal, loans, pipeline

pytest.importorskip("treelite")
xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
catboost = pytest.importorskip("catboost")

TABLE, LABELS = loans(gaps=True)
NATIVE = TABLE.astype(dict.fromkeys(CATEGORIES, "category"))
NAMED = TABLE.fillna({"Job": "fixed"})  # CatBoost takes no gaps in categories.
GOOD = (LABELS == "good") * 1
GRADES = GOOD + (TABLE.Age > 24).to_numpy()
CLAIMS = np.exp(GOOD + TABLE.Age / 4 - TABLE.Amount / 3).to_numpy()
SHALLOW = tree.DecisionTreeClassifier(max_depth=3)


def cat(kind=catboost.CatBoostClassifier, **settings):
    usual = {"iterations": 10, "depth": 3, "learning_rate": 0.4, "one_hot_max_size": 4}
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return kind(**{**usual, **quiet, "cat_features": CATEGORIES, **settings})


def assert_optimal_both_ways(explainer, table, **options):
    for side in ("at_least", "at_most"):
        assert_optimal(explainer, table, rows=5, **{side: float(np.median(CLAIMS))}, **options)


@pytest.mark.parametrize("labels", [LABELS, GRADES], ids=["binary", "multiclass"])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingClassifier(SHALLOW, max_features=0.6, bootstrap_features=True),
        ensemble.BaggingClassifier(max_samples=5),  # Some trees never see one of the classes.
        ensemble.AdaBoostClassifier(SHALLOW, n_estimators=10),
    ],
)
def test_bagging_and_adaboost(model, labels):
    model = pipeline(model.set_params(random_state=0)).fit(TABLE, labels)
    explainer = ForestAttribution(model, TABLE)
    assert_optimal(explainer, TABLE, rows=6)
    assert_optimal(explainer, TABLE, rows=6, target=labels[0], at_least=0.42, norm=1)


@pytest.mark.parametrize("settings", [{}, {"contamination": 0.3, "max_features": 0.5}])
def test_an_outlier_becomes_an_inlier(settings):
    forest = ensemble.IsolationForest(n_estimators=8, random_state=0, **settings)
    explainer = ForestAttribution(pipeline(forest, "passthrough").fit(TABLE), TABLE)
    assert set(assert_optimal(explainer, TABLE).predicted) == {-1, 1}
    assert_optimal(explainer, TABLE, target=1, at_least=0.03)


def test_path_lengths_give_the_isolation_score():
    X = TABLE[NUMBERS].dropna().to_numpy()
    forest = ensemble.IsolationForest(n_estimators=8, max_features=2, random_state=0).fit(X)
    np.testing.assert_allclose(
        -(2 ** -path_lengths(forest).outputs(X)[:, 0]), forest.score_samples(X)
    )
    found = ForestAttribution(forest).explain(X[forest.predict(X) < 0][:5], 1, method="greedy")
    assert (
        found.success.any() and (found.success == (forest.predict(found.counterfactual) > 0)).all()
    )


def test_a_linear_outlier_detector():
    model = pipeline(linear_model.SGDOneClassSVM(random_state=0)).fit(TABLE)
    assert_optimal(LinearAttribution(model, TABLE), TABLE, rows=6)


def train_xgboost(labels, **settings):
    rows = xgboost.DMatrix(NATIVE, labels, enable_categorical=True)
    booster = xgboost.train({"max_depth": 3, "nthread": 1, **settings}, rows, 8)
    return booster, lambda rows: booster.predict(xgboost.DMatrix(rows, enable_categorical=True))


def train_lightgbm(labels, **settings):
    usual = {"learning_rate": 0.4, "num_leaves": 6, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train({**usual, **settings}, lightgbm.Dataset(NATIVE, labels), 8)
    return booster, booster.predict


@pytest.mark.parametrize(
    ("train", "labels", "settings"),
    [
        (train_xgboost, GOOD, {"objective": "binary:logistic"}),
        (train_xgboost, GRADES, {"objective": "multi:softprob", "num_class": 3}),
        (train_lightgbm, GOOD, {"objective": "binary"}),
        (train_lightgbm, GOOD, {"objective": "cross_entropy"}),
        (train_lightgbm, GRADES, {"objective": "multiclass", "num_class": 3}),
    ],
)
def test_native_classifiers(train, labels, settings):
    booster, predict = train(labels, **settings)

    def chances(rows):
        output = predict(rows)
        return np.c_[1 - output, output] if output.ndim == 1 else output

    judge = SimpleNamespace(
        predict=lambda rows: chances(rows).argmax(1), predict_proba=chances, classes_=range(3)
    )
    explainer = ForestAttribution(booster, NATIVE)
    assert_optimal(explainer, NATIVE, rows=6, judge=judge)
    assert_optimal(explainer, NATIVE, rows=6, judge=judge, target=1, at_least=0.7)


def test_a_native_booster_that_gives_only_the_class():
    booster, predict = train_xgboost(GRADES, objective="multi:softmax", num_class=3)
    judge = SimpleNamespace(predict=predict)
    assert_optimal(ForestAttribution(booster, NATIVE), NATIVE, rows=6, judge=judge)


@pytest.mark.parametrize(
    ("train", "settings"),
    [
        (train_xgboost, {}),
        (train_xgboost, {"objective": "count:poisson"}),
        (train_xgboost, {"objective": "reg:tweedie"}),
        (train_lightgbm, {"objective": "gamma"}),
        (train_lightgbm, {"objective": "regression", "reg_sqrt": True}),
    ],
)
def test_native_regressors(train, settings):
    booster, predict = train(CLAIMS, **settings)
    judge = SimpleNamespace(predict=predict)
    assert_optimal_both_ways(ForestAttribution(booster, NATIVE), NATIVE, judge=judge)


def test_a_booster_trained_further_in_place_is_read_again():
    booster, predict = train_xgboost(CLAIMS)
    explainer = ForestAttribution(booster, NATIVE)
    booster.update(xgboost.DMatrix(NATIVE, 2 * CLAIMS, enable_categorical=True), 8)
    assert_optimal_both_ways(explainer, NATIVE, judge=SimpleNamespace(predict=predict))


@pytest.mark.parametrize("labels", [LABELS, GRADES], ids=["binary", "multiclass"])
@pytest.mark.parametrize("settings", [{}, {"nan_mode": "Max"}, {"grow_policy": "Lossguide"}])
def test_catboost(settings, labels):
    explainer = ForestAttribution(cat(**settings).fit(NAMED, labels), NAMED)
    assert_optimal(explainer, NAMED, rows=6)
    assert_optimal(explainer, NAMED, rows=6, target=labels[0], at_least=0.7, norm=1)


def test_catboost_from_a_file_with_its_own_cutoff_and_fitted_again(tmp_path):
    cat().fit(NAMED, GOOD).save_model(tmp_path / "model")
    model = catboost.CatBoostClassifier().load_model(tmp_path / "model")
    explainer = ForestAttribution(model, NAMED)
    model.set_probability_threshold(0.8)
    assert_optimal(explainer, NAMED, rows=6)
    explainer = ForestAttribution(model := cat().fit(NAMED, GOOD), NAMED)
    model.fit(NAMED, NAMED.Age > 24)
    assert_optimal(pickle.loads(pickle.dumps(explainer)), NAMED, rows=6)
    assert_optimal(explainer, NAMED, rows=6)


@pytest.mark.parametrize("values", [[7, -3], [True, False], ["é", "漢"]])
@pytest.mark.parametrize("dtype", [None, "category"])
def test_catboost_categories_of_any_type(values, dtype):
    X = NAMED[["Age"]].assign(plan=np.array(values)[GOOD])
    X = X.astype({"plan": dtype or X.plan.dtype})
    found = ForestAttribution(cat(cat_features=["plan"]).fit(X, GOOD), X).explain(X[:4])
    assert found.counterfactual.plan.tolist() == np.array(values)[1 - GOOD[:4]].tolist()
    assert set(found.status) == {"optimal"}


def test_what_catboost_hides_is_named():
    with pytest.raises(ValueError, match="one_hot_max_size"):
        ForestAttribution(cat(one_hot_max_size=2).fit(NAMED, GOOD), NAMED)
    with pytest.raises(ValueError, match="Give data="):
        ForestAttribution(cat().fit(NAMED, GOOD))


def small_forest():
    return ensemble.RandomForestRegressor(5, max_depth=4, random_state=0)


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        (ForestAttribution, ensemble.BaggingRegressor(max_samples=30, random_state=0)),
        (ForestAttribution, ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=9)),
        (ForestAttribution, xgboost.XGBRegressor(objective="reg:gamma", n_estimators=9)),
        (ForestAttribution, cat(catboost.CatBoostRegressor, cat_features=None)),
        (
            ForestAttribution,
            cat(catboost.CatBoostRegressor, cat_features=None, loss_function="Poisson"),
        ),
        (LinearAttribution, linear_model.PoissonRegressor()),
        (LinearAttribution, linear_model.GammaRegressor(alpha=0.01)),
        (LinearAttribution, linear_model.TweedieRegressor(power=1.5, alpha=0.01)),
        (LinearAttribution, linear_model.TweedieRegressor(power=0, alpha=0.01)),
    ],
)
def test_regressors_and_their_links(kind, model):
    labels = CLAIMS / 50 if "CatBoost" in type(model).__name__ else CLAIMS
    explainer = kind(pipeline(model).fit(TABLE, labels), TABLE)
    for side in ("at_least", "at_most"):
        assert_optimal(explainer, TABLE, rows=5, **{side: float(np.median(labels))})


@pytest.mark.filterwarnings("ignore:.*(inverse-transformed|invalid value)")
@pytest.mark.parametrize(
    "settings",
    [
        {"func": np.log1p, "inverse_func": np.expm1},
        {"func": np.negative, "inverse_func": np.negative},
        {"transformer": preprocessing.PowerTransformer("box-cox")},
        {"transformer": preprocessing.QuantileTransformer(n_quantiles=20)},
        {
            "transformer": make_pipeline(
                preprocessing.MinMaxScaler(), preprocessing.PowerTransformer()
            )
        },
    ],
)
@pytest.mark.parametrize(
    ("kind", "make"), [(ForestAttribution, small_forest), (LinearAttribution, linear_model.Ridge)]
)
def test_a_transformed_target(kind, make, settings):
    model = TransformedTargetRegressor(pipeline(make()), **settings).fit(TABLE, CLAIMS)
    assert_optimal_both_ways(kind(model, TABLE), TABLE)


def test_the_inverse_of_a_target_must_be_known_to_be_monotone():
    own = TransformedTargetRegressor(small_forest(), func=np.log10, inverse_func=lambda y: 10**y)
    model = pipeline(own).fit(TABLE, CLAIMS)
    found = ForestAttribution(model, TABLE).explain(TABLE[:5], at_least=500)
    assert "found" in found.status and "optimal" not in found.status
    assert_optimal_both_ways(ForestAttribution(monotone(model), TABLE), TABLE)
    own.set_params(func=np.sqrt, inverse_func=np.square)
    with pytest.raises(ValueError, match="one direction"):
        ForestAttribution(model.fit(TABLE, CLAIMS), TABLE)
