"""The models of the any-model benchmark, fitted as people deploy them."""

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from xgboost import XGBClassifier

from tests.real_tables import deployed, read_table

# An SVM takes minutes to fit to all of Adult.
TRAINING_ROWS = 3000
HIDDEN = ("forest", "booster")
OPAQUE = ("SVM", "MLP", "kNN", "stack", "ratios")
RATIOS = {
    "Adult": [("capital-gain", "age"), ("hours-per-week", "education-num")],
    "German credit": [("credit_amount", "duration"), ("credit_amount", "age")],
    "credit scoring": [("Amount", "Price"), ("Expenses", "Income"), ("Amount", "Time")],
}


def with_ratios(rows, pairs):
    return rows.assign(**{f"{a} / {b}": rows[a] / rows[b] for a, b in pairs})


def fitted(table, kind, seed):
    """A model, its training rows, and the unseen rows that it turns down. Seeds share no rows."""
    train, labels, unseen = read_table(table)
    chosen = np.random.default_rng(seed).permutation(len(train))[:TRAINING_ROWS]
    train, labels = train.iloc[chosen], labels.iloc[chosen]
    forest = RandomForestClassifier(100, max_depth=8, random_state=seed)
    estimator = {
        "forest": forest,
        "booster": XGBClassifier(n_estimators=100, max_depth=5, learning_rate=0.1),
        "SVM": CalibratedClassifierCV(SVC(), cv=3, ensemble=False),
        "MLP": MLPClassifier((64, 32), early_stopping=True, random_state=seed),
        "kNN": KNeighborsClassifier(15),
        "stack": StackingClassifier([("forest", forest), ("linear", LogisticRegression())], cv=3),
        "ratios": HistGradientBoostingClassifier(max_depth=5, random_state=seed),
    }[kind]
    if kind == "ratios":
        step = FunctionTransformer(with_ratios, kw_args={"pairs": RATIOS[table]})
        model = make_pipeline(step, deployed(step.transform(train), estimator))
    else:
        model = deployed(train, estimator)
    model.fit(train, labels)
    rows = unseen[seed % 2 :: 2][:1000]
    return model, train, rows[model.predict(rows) == 0]
