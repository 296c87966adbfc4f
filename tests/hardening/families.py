"""Studies of models that need more than a line in `models`: each seed has one of `FAMILIES`."""

from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.projectors import Frozen

from .models import CAT, ENCODERS, HIST, LGBM, SMALL, XGB
from .rules import Rule, differs
from .tables import Study


class Judge(BaseEstimator):
    """What a model that is no estimator predicts."""

    def __init__(self, predict):
        self.predict = predict


class ClassJudge(ClassifierMixin, BaseEstimator):
    def __init__(self, classes, **methods):
        vars(self).update(methods, classes_=np.array(classes))


class FamilyStudy(Study):
    """`explained` is given to the library, and `model` predicts as it does."""

    def __init__(self, seed):
        self.family, self.frozen = FAMILIES[seed % len(FAMILIES)], []
        super().__init__(seed)

    def fitted(self, table, scores):
        self.table, self.is_linear, self.explained = table, False, None
        self.categories = [column.name for column in self.columns if column.is_category]
        model = self.family(self, scores)
        self.explained = model if self.explained is None else self.explained
        return model, self.table, self.is_linear

    def explainer(self):
        kind = LinearAttribution if self.is_linear else ForestAttribution
        return kind(self.explained, self.table if self.has_data else None)

    def question(self):
        question = super().question()
        rules = [
            Rule(Frozen(self.keys[at]), lambda new, old, at=at: ~differs(new[at], old[at]))
            for at in self.frozen
        ]
        question.options["constraints"] += [rule.projector for rule in rules]
        return replace(question, rules=question.rules + rules)

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def labels(self, scores, most=3):
        edges = np.quantile(scores, self.pick([0.5], [0.5] if most == 2 else [0.3, 0.6]))
        return np.digitize(scores, edges)

    def in_pipeline(self, model, labels, *steps, branches=()):
        """Fitted behind an encoder for categories, and an imputer and `steps` for numbers."""
        numbers = [at for at, column in enumerate(self.columns) if not column.is_category]
        columns = make_column_transformer(
            (self.pick(*ENCODERS)(), self.categories),
            (make_pipeline(SimpleImputer(), *steps), numbers),
            *branches,
            sparse_threshold=0,
        )
        self.is_linear = type(model).__module__.startswith("sklearn.linear_model")
        model = make_pipeline(columns, model)
        seeds = [name for name in model.get_params() if name.endswith("random_state")]
        return model.set_params(**dict.fromkeys(seeds, 0)).fit(self.table, labels)

    def with_category_dtypes(self):
        if self.categories:
            self.table = self.table.astype(dict.fromkeys(self.categories, "category"))
        return self.table


def isolation_forest(study, scores):
    forest = ensemble.IsolationForest(
        n_estimators=5,
        max_samples=16,
        contamination=study.pick("auto", 0.3),
        max_features=study.pick(1.0, 0.7),
        random_state=0,
    )
    model = study.in_pipeline(forest, scores) if study.categories else forest.fit(study.table)
    study.explained = model
    return ClassJudge([-1, 1], predict=model.predict, decision_function=model.decision_function)


def bagging_or_adaboost(study, scores):
    member = tree.DecisionTreeClassifier(max_depth=2)
    model = study.pick(
        ensemble.BaggingClassifier(member, 5, max_samples=20, bootstrap_features=True),
        ensemble.BaggingRegressor(n_estimators=4, max_samples=12, max_features=0.7),
        ensemble.AdaBoostClassifier(member, n_estimators=6),
    )
    return study.in_pipeline(model, study.labels(scores) if is_classifier(model) else scores)


def native_booster(study, scores):
    table, labels = (
        study.with_category_dtypes(),
        study.pick(study.labels(scores), np.exp(scores / 3)),
    )
    classes = len(set(labels)) if labels.dtype.kind == "i" else 0
    settings = {"max_depth": 3, "nthread": 1, "learning_rate": 0.5}
    settings |= {"num_class": 3} if classes == 3 else {}
    if study.pick(True, False):
        rows = xgboost.DMatrix(table, labels, enable_categorical=True)
        objective = {0: "count:poisson", 2: "binary:logistic", 3: "multi:softprob"}[classes]
        booster = xgboost.train({**settings, "objective": objective}, rows, 6)

        def output(rows):
            return booster.predict(xgboost.DMatrix(rows, enable_categorical=True))

    else:
        settings |= {"objective": {0: "tweedie", 2: "binary", 3: "multiclass"}[classes]}
        booster = lightgbm.train({**settings, "verbose": -1}, lightgbm.Dataset(table, labels), 6)
        output = booster.predict

    def chances(rows):
        found = output(rows)
        return np.c_[1 - found, found] if classes == 2 else found

    study.explained = booster
    methods = {"predict": lambda rows: chances(rows).argmax(1), "predict_proba": chances}
    return ClassJudge(range(classes), **methods) if classes else Judge(output)


def catboost(study, scores):
    settings = {**CAT, "learning_rate": 0.5, "nan_mode": study.pick("Min", "Max")}
    settings["grow_policy"] = study.pick("SymmetricTree", "Depthwise")
    model, labels = study.pick(
        (CatBoostClassifier(**settings), study.labels(scores)),
        (CatBoostRegressor(**settings, loss_function="Poisson"), np.exp(scores / 3)),
    )
    if study.categories and study.table[study.categories].isna().any(axis=None):
        return study.in_pipeline(model, labels)  # It takes no missing category.
    study.has_data |= bool(study.categories)
    model.set_params(one_hot_max_size=255)
    return model.fit(study.table, labels, cat_features=study.categories)


def log_link(study, scores):
    model = study.pick(
        linear_model.PoissonRegressor(alpha=0.01),
        linear_model.TweedieRegressor(power=1.5, alpha=0.01),
        ensemble.HistGradientBoostingRegressor(**HIST, loss="gamma"),
        xgboost.XGBRegressor(**XGB, objective="reg:gamma"),
        lightgbm.LGBMRegressor(**LGBM, objective="poisson"),
    )
    amounts = np.exp(scores / 3) * study.pick(0.01, 1, 1000)
    return study.in_pipeline(model, amounts, preprocessing.StandardScaler())


def transformed_target(study, scores):
    inner = study.pick(
        linear_model.Ridge(), ensemble.RandomForestRegressor(**SMALL), xgboost.XGBRegressor(**XGB)
    )
    settings = study.pick(
        {"func": np.log1p, "inverse_func": np.expm1},
        {"transformer": preprocessing.StandardScaler()},
        {"transformer": preprocessing.QuantileTransformer(n_quantiles=20)},
    )
    model = TransformedTargetRegressor(inner, **settings)
    amounts = np.exp(scores / 3) * study.pick(1, 1e5)
    model = study.in_pipeline(model, amounts, preprocessing.StandardScaler())
    study.is_linear = isinstance(inner, linear_model.Ridge)
    return model


def _linear(study, scores, *steps, **options):
    model, labels = study.pick(
        (linear_model.LogisticRegression(), study.labels(scores, most=2)),
        (linear_model.Ridge(), scores),
    )
    return study.in_pipeline(model, labels, *steps, **options)


def scorecard(study, scores):
    def bins(encode):
        strategy = study.pick("uniform", "quantile")
        return preprocessing.KBinsDiscretizer(4, encode=encode, strategy=strategy)

    steps = study.pick(
        [bins("onehot")],
        [preprocessing.StandardScaler(), bins("onehot-dense")],
        [bins("ordinal"), preprocessing.TargetEncoder(cv=2)],
        [make_union(bins("onehot-dense"), preprocessing.StandardScaler())],
    )
    if study.pick(True, True, True, False):
        return _linear(study, scores, *steps)
    return study.in_pipeline(ensemble.RandomForestClassifier(**SMALL), study.labels(scores), *steps)


def smooth_curve(study, scores):
    steps = study.pick(
        [preprocessing.FunctionTransformer(np.arcsinh), preprocessing.StandardScaler()],
        [preprocessing.StandardScaler(), preprocessing.PowerTransformer()],
        [preprocessing.QuantileTransformer(n_quantiles=20)],
    )
    return _linear(study, scores, *steps)


def _mixed(rows):
    """Any function of a row will do."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows).astype(str), index=False)
    return (hashes.to_numpy() % 5)[:, None] * 1.0


def hidden_step(study, scores):
    study.frozen = study.pick([0], [0, 1], [len(study.columns) - 1])
    branches = [(preprocessing.FunctionTransformer(_mixed), study.frozen)]
    scores = scores + _mixed(pd.DataFrame(study.table).iloc[:, study.frozen])[:, 0]
    if study.pick(True, False):
        return _linear(study, scores, preprocessing.StandardScaler(), branches=branches)
    model = study.pick(ensemble.RandomForestClassifier(**SMALL), xgboost.XGBClassifier(**XGB))
    return study.in_pipeline(model, study.labels(scores), branches=branches)


FAMILIES = [
    *(isolation_forest, bagging_or_adaboost, native_booster, catboost, log_link),
    *(transformed_target, scorecard, smooth_curve, hidden_step),
]
