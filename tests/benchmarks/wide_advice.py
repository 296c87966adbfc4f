"""The wide benchmark's advice: realistic moves, changes that last, why not, and opaque models."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from captum_constrained import Refits, TableAttribution
from captum_constrained.projectors import Derived, Frozen, IncreaseOnly, Ordered, Plausible, Steps
from tests.benchmarks import wide_tables

GRADES = ["low", "fair", "good", "top"]
MODELS = {
    "linear": lambda: LogisticRegression(max_iter=300),
    "forest": lambda: RandomForestClassifier(50, max_depth=6, random_state=0),
    "scores": lambda: MLPClassifier(32, learning_rate_init=0.01, max_iter=30, random_state=0),
}


def graded(table):
    """Friedman's table with one column as an ordered category, and a ratio of two others."""
    grade = np.array(GRADES, object)[(table.x3 // 2.5).astype(int)]
    return table.assign(x3=grade, ratio=table.x0 / (1 + table.x1))


def fitted(name, train, labels):
    columns = make_column_transformer(
        (OrdinalEncoder(categories=[GRADES]), ["x3"]), remainder=StandardScaler()
    )
    return make_pipeline(columns, MODELS[name]()).fit(train, labels)


def questions(train, labels):
    """Options by name. The first call with `Plausible` or `Refits` also fits their models."""
    second = fitted("linear", train[::2], labels[::2])
    return {
        "none": {},
        "Steps": {"constraints": Steps({"x0": 0.5, "x1": 0.25})},
        "Ordered": {"constraints": [Ordered({"x3": GRADES}), IncreaseOnly("x3")]},
        "Derived": {"constraints": Derived("ratio = x0 / (1 + x1)")},
        "Plausible": {"constraints": Plausible()},
        "robust, a second model": {"robust": [second]},
        "robust, refits": {"robust": Refits(train, labels, 0.8, count=5)},
        "ranges": {"ranges": True},
        "why not": {"constraints": Frozen("x0", "x1", "x3", "x4", "ratio")},
    }


def advice(timer):
    timer.heading("A Pipeline's refused rows, explain", "First call", "1", "20")
    train, labels, rows = wide_tables.friedman()
    train, rows = graded(train), graded(rows[:200])
    asked = questions(train, labels)
    for name in MODELS:
        lines = {f"{name}, {question}": options for question, options in asked.items()}
        if timer.wants(*lines):
            model = fitted(name, train, labels)
            explain, refused = (
                TableAttribution(model, train).explain,
                rows[model.predict(rows) == 0],
            )
            explain(refused[:1], 1)  # Loads the kernels.
            for label, options in lines.items():
                timer.line(label, [explain], refused, [1, 20], first=True, target=1, **options)
