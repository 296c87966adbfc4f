"""The forests that the benchmarks explain, each with rows that it classifies as negative."""

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import clone
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
)

from tests.shared import DATA


def paper_data():
    X, y = datasets.make_classification(
        10000,
        5,
        n_informative=3,
        n_redundant=2,
        n_clusters_per_class=1,
        class_sep=0.5,
        random_state=44,
    )
    return X[:1000], y[:1000], X[1000:], y[1000:]


def paper_forest():
    return RandomForestClassifier(50, max_depth=5, random_state=32)


def synthetic(width):
    X, y = datasets.make_classification(4000, width, n_informative=width // 2, random_state=0)
    return X[:2000], y[:2000], X[2000:], y[2000:]


def rare_class(copies):
    """A tenth are positive. Each of four factors has several noisy columns."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(6000, 4))
    X = factors.repeat(copies, 1) + 0.6 * random.normal(size=(6000, 4 * copies))
    merit = factors @ [1, 0.8, 0.6, 0] + 0.5 * random.normal(size=6000)
    return halves(X, (merit > np.quantile(merit, 0.9)).astype(int))


def halves(X, y):
    order = np.random.default_rng(0).permutation(len(X))
    train, test = order[: len(X) * 2 // 3], order[len(X) * 2 // 3 :]
    return X[train], y[train], X[test], y[test]


def as_codes(frame):
    """Strings as their rank, so that every peer sees the same numeric problem."""
    text = frame.select_dtypes(exclude="number")
    return frame.assign(**{name: pd.factorize(text[name], sort=True)[0] for name in text}).to_numpy(
        float
    )


def adult():
    train, test = (pd.read_csv(DATA / f"tabular/adult_{part}.csv.gz") for part in ("train", "test"))
    table = as_codes(pd.concat([train, test]))
    X, y = table[:, :-1], table[:, -1].astype(int)
    return X[: len(train)], y[: len(train)], X[len(train) :], y[len(train) :]


def credit(name, label):
    frame = pd.read_csv(DATA / f"tabular/{name}.csv").dropna()
    return halves(as_codes(frame.drop(columns=label)), (frame[label] == "good").to_numpy(int))


def forest(depth):
    return RandomForestClassifier(100, max_depth=depth, random_state=0)


CASES = {
    "paper": (paper_data, paper_forest()),
    "12 features": (lambda: synthetic(12), forest(6)),
    "20 features": (lambda: synthetic(20), forest(8)),
    "breast cancer": (lambda: halves(*datasets.load_breast_cancer(return_X_y=True)), forest(5)),
    "rare class": (lambda: rare_class(3), forest(6)),
    "Adult, depth 8": (adult, forest(8)),
    "Adult, full depth": (adult, forest(None)),
    "German credit, boosted": (
        lambda: credit("german_credit", "credit_risk"),
        GradientBoostingClassifier(random_state=0),
    ),
    "credit scoring, depth 10": (lambda: credit("credit_scoring", "Status"), forest(10)),
}
# Many rows of this one take more than the default budget to prove.
HARD_CASES = {"rare class, 20 columns": (lambda: rare_class(5), forest(8))}


def fitted(name, times=1):
    """The model with `times` its usual count of trees, its training rows, and unseen rows."""
    data, model = (CASES | HARD_CASES)[name]
    X, y, unseen, _ = data()
    return clone(model).set_params(n_estimators=times * model.n_estimators).fit(X, y), X, unseen


def load(name, count, times=1):
    """The fitted model, its training rows, and `count` unseen rows that it scores below 0.5."""
    model, X, unseen = fitted(name, times)
    return model, X, unseen[model.predict_proba(unseen)[:, 1] < 0.5][:count]
