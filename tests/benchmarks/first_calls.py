"""One row a call, and the first answers after installing.

    python -m tests.benchmarks.first_calls one-row scores cold

Times are processor time on one thread. A row's own time is that of `explain`, less that of the
model's `predict_proba` on the same row just before. The rows are unseen ones that the model
refuses: the easy ones are the half of them that it refuses most narrowly.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import subprocess
import sys
import tempfile
from time import process_time

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from captum_constrained import ForestAttribution, TableAttribution
from captum_constrained.projectors import Frozen, IncreaseOnly, MaxChanged
from tests.real_tables import deployed, read_table


def cancer(model, as_frame):
    rows, labels = load_breast_cancer(return_X_y=True, as_frame=as_frame)
    train, unseen, labels, _ = train_test_split(rows, labels, random_state=0)
    return model.fit(train, labels), train, unseen


def credit(estimator):
    train, labels, unseen = read_table("credit scoring")
    return deployed(train, estimator).fit(train, labels), train, unseen


def calibrated_credit():
    train, labels, unseen = read_table("credit scoring")
    inner = deployed(train, RandomForestClassifier(600, max_depth=5, random_state=0))
    inner.fit(train[:2000], labels[:2000])
    model = CalibratedClassifierCV(FrozenEstimator(inner)).fit(train[2000:], labels[2000:])
    return model, train, unseen


def forest():
    return RandomForestClassifier(100, max_depth=4, random_state=0)


MODELS = {
    "forest, array": lambda: cancer(forest(), False),
    "forest, frame": lambda: cancer(forest(), True),
    "linear, array": lambda: cancer(make_pipeline(StandardScaler(), LogisticRegression()), False),
    "linear, frame": lambda: cancer(make_pipeline(StandardScaler(), LogisticRegression()), True),
    "linear Pipeline, mixed frame": lambda: credit(LogisticRegression()),
    "XGBoost Pipeline, mixed frame": lambda: credit(XGBClassifier(n_estimators=100, max_depth=3)),
    "calibrated 600-tree Pipeline": calibrated_credit,
}
ASKED_ONLY = {
    "forest Pipeline": lambda: credit(forest()),
    "MLP Pipeline": lambda: credit(MLPClassifier((32,), early_stopping=True, random_state=0)),
}


def refused(model, unseen, count):
    """Single rows, from the narrowest refusal on."""
    confidence = model.predict_proba(unseen)[:, 1]
    places = np.flatnonzero(confidence < 0.5)[:count]
    places = places[np.argsort(-confidence[places])]
    return [getattr(unseen, "iloc", unseen)[at : at + 1] for at in places]


def rules_for(train):
    if "Age" in getattr(train, "columns", ()):
        return [Frozen("Age", "Marital"), IncreaseOnly("Seniority"), MaxChanged(4)]
    return [Frozen(0, 1), IncreaseOnly(4), MaxChanged(10)]


def milliseconds(call, *arguments, **options):
    start = process_time()
    call(*arguments, **options)
    return 1e3 * (process_time() - start)


def model_and_own(explainer, model, rows, repeats, **options):
    """For each row, the median milliseconds of the model, and of `explain` beyond those."""
    for row in rows:  # A row with a new pattern of missing values has the model read again.
        explainer.explain(row, 1, **options)
    times = [
        [
            (
                asked := milliseconds(model.predict_proba, row),
                milliseconds(explainer.explain, row, 1, **options) - asked,
            )
            for row in rows
        ]
        for _ in range(repeats)
    ]
    return np.median(times, 0).T


def one_row(arguments):
    print("| Model | Call | The model, ms | Own ms, easy rows | Own ms, all rows |")
    for name in arguments.models:
        model, train, unseen = MODELS[name]()
        rows, with_data = refused(model, unseen, arguments.rows), TableAttribution(model, train)
        plain = ForestAttribution if name.startswith("forest") else TableAttribution
        for call, explainer, rules in (
            ("plain", plain(model), None),
            ("data=", with_data, None),
            ("data=, three rules", with_data, rules_for(train)),
        ):
            asked, own = model_and_own(explainer, model, rows, arguments.repeats, constraints=rules)
            figures = map(np.median, (asked, own[: len(own) // 2], own))
            print(f"| {name} | {call} |", *(f"{figure:.2f} |" for figure in figures), flush=True)


def scores(arguments):
    for name, fitted in ASKED_ONLY.items():
        model, train, unseen = fitted()
        explainer, rows = TableAttribution(model, train), refused(model, unseen, arguments.rows)
        asked, own = model_and_own(explainer, model, rows, 1, method="scores")
        print(
            f"{name}, by scores alone: {np.median(own + asked):.0f} ms a row, "
            f"and one call of the model {np.median(asked):.1f} ms"
        )


FIRST_ANSWER = """
import time
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from captum_constrained import RemovalAttribution, TableAttribution

X, y = load_breast_cancer(return_X_y=True)
X = (X - X.mean(0)) / X.std(0)
texts = ["good fine film", "bad dull film", "fine plot", "dull plot"]
forest = RandomForestClassifier(30, random_state=0).fit(X, y)
linear = LogisticRegression().fit(X, y)
words = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, [1, 0, 1, 0])
calls = {
    "forest": lambda: TableAttribution(forest, X).explain(X[:1]),
    "linear": lambda: TableAttribution(linear, X).explain(X[:1]),
    "scores": lambda: TableAttribution(forest, X).explain(X[:1], method="scores"),
    "text": lambda: RemovalAttribution(words).explain(texts[:1]),
}
for kind in KINDS:
    start = time.process_time()
    calls[kind]()
    print(f"{kind} {time.process_time() - start:.1f} s", end="; ")
"""
COMPILE = """
import time
from captum_constrained.cli import main
main(["compile"])
print(f"{time.process_time():.1f} s")
"""


def cold(_):
    """Each kind of first answer from an empty cache; then the command, and the same after it."""

    def run(program, folder):
        environment = {**os.environ, "NUMBA_CACHE_DIR": folder}
        done = subprocess.run(
            [sys.executable, "-c", program], env=environment, capture_output=True, check=True
        )
        return done.stdout.decode().splitlines()[-1].rstrip("; ")

    kinds = ["forest", "linear", "scores", "text"]
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            print("first answer:", run(f"KINDS = [{kind!r}]{FIRST_ANSWER}", folder), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        print("captum-constrained compile:", run(COMPILE, folder), flush=True)
        print("after it:", run(f"KINDS = {kinds}{FIRST_ANSWER}", folder))


def main():
    parts = {"one-row": one_row, "scores": scores, "cold": cold}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--rows", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
