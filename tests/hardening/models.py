"""A random model of any supported family, fitted and wrapped as it might be deployed.

To add a family, list it in `BOOSTERS` if it takes gaps and categories by itself, in `LINEAR` if
`LinearAttribution` reads it, and otherwise in `FORESTS`.
"""

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectPercentile, f_classif, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline, make_union
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

SMALL = {"n_estimators": 6, "max_depth": 3}
HIST = {"max_iter": 6, "max_depth": 3, "learning_rate": 0.5, "categorical_features": "from_dtype"}
XGB = {**SMALL, "enable_categorical": True, "n_jobs": 1}
LGBM = {**SMALL, "learning_rate": 0.5, "min_data_per_group": 3, "n_jobs": 1, "verbose": -1}
CAT = {**SMALL, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
BOOSTERS = [
    lambda: ensemble.HistGradientBoostingClassifier(**HIST),
    lambda: ensemble.HistGradientBoostingRegressor(**HIST),
    lambda: XGBClassifier(**XGB),
    lambda: XGBClassifier(**XGB, tree_method="approx", max_cat_to_onehot=1),
    lambda: XGBClassifier(**XGB, booster="dart", rate_drop=0.3),
    lambda: XGBRFClassifier(**XGB),
    lambda: XGBRegressor(**XGB),
    lambda: LGBMClassifier(**LGBM),
    lambda: LGBMClassifier(**LGBM, zero_as_missing=True),
    lambda: LGBMClassifier(**LGBM, use_missing=False, extra_trees=True),
    lambda: LGBMClassifier(**LGBM, boosting_type="rf", subsample=0.7, subsample_freq=1),
    lambda: LGBMClassifier(**LGBM, boosting_type="dart", sigmoid=2),
    lambda: LGBMRegressor(**LGBM),
]
FORESTS = [
    lambda: tree.DecisionTreeClassifier(max_depth=5),
    lambda: tree.DecisionTreeRegressor(max_depth=4),
    lambda: ensemble.RandomForestClassifier(**SMALL),
    lambda: ensemble.RandomForestClassifier(4, max_samples=20),  # Pure leaves, so ties abound.
    lambda: ensemble.RandomForestRegressor(**SMALL),
    lambda: ensemble.ExtraTreesClassifier(**SMALL),
    lambda: ensemble.GradientBoostingClassifier(**SMALL, learning_rate=0.5),
    lambda: ensemble.ExtraTreesRegressor(**SMALL),
    lambda: ensemble.BaggingClassifier(
        tree.DecisionTreeClassifier(max_depth=3), 4, max_features=0.7
    ),
    lambda: ensemble.AdaBoostClassifier(n_estimators=8),
    lambda: CatBoostClassifier(**CAT),
    lambda: CatBoostRegressor(**CAT),
    lambda: ensemble.GradientBoostingClassifier(**SMALL, n_iter_no_change=1, tol=0.03),
    lambda: ensemble.GradientBoostingRegressor(**SMALL, learning_rate=0.5),
]
LINEAR = [
    linear_model.LogisticRegression,
    lambda: linear_model.LogisticRegression(C=100, class_weight="balanced"),
    linear_model.Perceptron,
    lambda: LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
    linear_model.RidgeClassifier,
    lambda: linear_model.SGDClassifier(loss="log_loss", alpha=0.01),
    svm.LinearSVC,
    linear_model.LinearRegression,
    linear_model.Ridge,
    lambda: linear_model.Lasso(0.01),
]
AFFINE = [preprocessing.StandardScaler, preprocessing.MinMaxScaler, preprocessing.RobustScaler]
MONOTONE = [
    *[lambda: "passthrough"] * 4,
    *AFFINE,
    lambda: preprocessing.QuantileTransformer(n_quantiles=20),
    preprocessing.MaxAbsScaler,
    lambda: make_pipeline(preprocessing.StandardScaler(), preprocessing.PowerTransformer()),
    lambda: make_union(preprocessing.MinMaxScaler(), preprocessing.RobustScaler()),
    lambda: preprocessing.FunctionTransformer(np.arcsinh),
]
WITHOUT_GAPS = [
    preprocessing.Binarizer,
    lambda: preprocessing.KBinsDiscretizer(4, encode="ordinal", strategy="uniform"),
]
ENCODERS = [
    lambda: preprocessing.OneHotEncoder(handle_unknown="ignore", drop="first"),
    lambda: preprocessing.OneHotEncoder(handle_unknown="ignore"),
    lambda: preprocessing.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=4),
    lambda: preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    lambda: preprocessing.TargetEncoder(cv=2),
]


def random_model(random, columns, table, scores):
    """A fitted model, its table with the dtypes that it takes, and whether it is linear."""
    make = random.choice(BOOSTERS + FORESTS + LINEAR)
    model, is_linear = make(), make in LINEAR
    labels = _labels(random, model, scores)
    categories = [column.name for column in columns if column.is_category]
    has_gaps = any(column.cells.hasnans for column in columns if not column.is_category)
    takes_gaps = make in BOOSTERS
    if make in BOOSTERS and random.random() < 0.6:
        table = table.astype(dict.fromkeys(categories, "category")) if categories else table
    elif is_linear or categories or has_gaps or random.random() < 0.4:
        numbers = random.choice(AFFINE if is_linear else MONOTONE + WITHOUT_GAPS * (not has_gaps))()
        if has_gaps and not (takes_gaps and random.random() < 0.5):
            numbers = make_pipeline(SimpleImputer(add_indicator=random.random() < 0.5), numbers)
        is_dense = type(model).__name__.startswith(("Hist", "LinearDisc")) or random.random() < 0.5
        step = make_column_transformer(
            (random.choice(ENCODERS)(), categories),
            remainder=numbers,
            sparse_threshold=0 if is_dense else 1,
        )
        selector = SelectPercentile(
            f_classif if is_classifier(model) else f_regression, percentile=75
        )
        model = make_pipeline(step, *[selector] * (not has_gaps and random.random() < 0.15), model)
    seeds = [name for name in model.get_params() if name.endswith("random_state")]
    model.set_params(**dict.fromkeys(seeds, int(random.integers(2**31))))
    deployed = _wrapped(random, model, table, labels)
    try:
        return deployed.fit(table, labels), table, is_linear
    except ValueError as error:
        if "constant predictions" not in str(error):
            raise
        return deployed.estimator.fit(table, labels), table, is_linear  # No threshold to tune.


def _labels(random, model, scores):
    if not is_classifier(model):
        return scores * random.choice([1, 1000])
    edges = np.quantile(scores, [0.5] if random.random() < 0.7 else [0.3, 0.6])
    names = np.arange(3) if isinstance(model, XGBClassifier) else np.array(["good", "bad", "fair"])
    return names[np.digitize(scores, edges)]


def _wrapped(random, model, table, labels):
    if random.random() < 0.1:
        model = GridSearchCV(model, {}, cv=2)
    if not is_classifier(model) or len(set(labels)) > 2:
        return model
    if random.random() < 0.3:
        method = random.choice(["sigmoid", "isotonic", "temperature"])
        if random.random() < 0.3:
            model = FrozenEstimator(model.fit(table, labels))
        model = CalibratedClassifierCV(model, method=str(method), cv=2, ensemble=False)
    positive, draw = random.choice(labels).item(), random.random()
    if draw < 0.15:
        return FixedThresholdClassifier(
            model, threshold=random.choice([0.3, 0.5, 0.75]), pos_label=positive
        )
    if draw < 0.3:
        scorer = make_scorer(f1_score, pos_label=positive)
        return TunedThresholdClassifierCV(
            model, scoring=scorer, thresholds=8, cv=0.3, random_state=0
        )
    return model
