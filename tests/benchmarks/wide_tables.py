"""The wide benchmark's tables: Friedman's first function, on which no search was tuned."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from captum_constrained import ConstrainedAttribution, ForestAttribution, LinearAttribution
from captum_constrained.projectors import (
    Ball,
    Bounds,
    Categories,
    Convex,
    Frozen,
    Implies,
    IncreaseOnly,
    Integer,
    Linear,
    MaxChanged,
    Removal,
)

TRAINING_ROWS = 3000
FAMILIES = {
    "none": [],
    "box": [Bounds(-1, 11), IncreaseOnly("x0")],
    "mask": [Frozen("x3"), MaxChanged(2)],
    "ball": [Ball(4.0)],
    "rows": [Linear("change(x3) <= change(x4)"), Linear("x0 + x1 <= original(x0 + x1) + 1")],
    "convex": [Convex(lambda change: change.square().sum(1) - 16, change=True)],
    "domain": [
        Integer("x4"),
        Categories({"flag": [0, 1]}),
        Implies({"flag": 1}, "change(x3) <= 1"),
    ],
    "removal": [Removal(5.0)],
}


def friedman(columns=10):
    """Training rows, their labels, and 10,000 unseen rows."""
    X, value = make_friedman1(TRAINING_ROWS + 10_000, columns - 1, noise=1, random_state=17)
    table = pd.DataFrame(10 * X).add_prefix("x")
    table["x4"], table["flag"] = table.x4.round(), np.arange(len(X)) % 2 * 1.0
    return _split(table, (value + 2 * table.flag > 15.5).to_numpy(int))


def letters():
    X, labels = make_classification(
        TRAINING_ROWS + 10_000, 16, n_informative=12, n_classes=26, class_sep=2, random_state=17
    )
    return _split(pd.DataFrame(X).add_prefix("x"), labels)


def _split(table, labels):
    return table[:TRAINING_ROWS], labels[:TRAINING_ROWS], table[TRAINING_ROWS:]


def forest(train, labels, trees=100):
    model = RandomForestClassifier(trees, max_depth=6, random_state=0, n_jobs=-1).fit(train, labels)
    return ForestAttribution(model.set_params(n_jobs=None), train)


def linear(train, labels):
    return LinearAttribution(LogisticRegression(max_iter=300).fit(train, labels), train)


def network(train, labels):
    torch.manual_seed(0)
    rows, width = torch.tensor(train.to_numpy(), dtype=torch.float32), train.shape[1]
    layers = [torch.nn.BatchNorm1d(width), torch.nn.Linear(width, 64), torch.nn.GELU()]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(64, labels.max() + 1))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(rows), torch.tensor(labels)).backward()
        optimiser.step()
    return ConstrainedAttribution(model.eval(), data=train)


def warmed(make, train, *arguments):
    """An explainer whose kernels and libraries are loaded."""
    explainer = make(train, *arguments)
    explainer.explain(train[:3], constraints=FAMILIES["rows"])
    return explainer


def families(timer):
    sizes = timer.heading_by_size("10 columns, by call and rows")
    train, labels, rows = friedman()
    for make in (linear, forest, network):
        explainer = warmed(make, train, labels)
        calls = explainer.explain, explainer.attribute
        for name, rules in FAMILIES.items():
            patient = timer if rules else timer.times(2)
            patient.line(f"{make.__name__}, {name}", calls, rows, sizes, constraints=rules)
        for norm in (0, 1):
            timer.line(f"{make.__name__}, norm={norm}", calls, rows, sizes, norm=norm)


def ten_times(timer):
    timer.heading("Ten times the size, 20 rows", "explain", "attribute", "Memory")
    cases = [("1,000 trees", friedman(), forest, 1000)]
    for name, data in (("1,000 columns", friedman(1000)), ("26 classes", letters())):
        cases += [(name, data, make) for make in (linear, forest, network)]
    for name, (train, labels, rows), make, *settings in cases:
        lines = {f"{make.__name__}, {name}, {f}": FAMILIES[f] for f in ("none", "mask", "rows")}
        if any(map(timer.wants, lines)):
            explainer = warmed(make, train, labels, *settings)
            calls = explainer.explain, explainer.attribute
            for label, rules in lines.items():
                timer.line(label, calls, rows, [20], memory=True, constraints=rules)


def threads(timer):
    timer = replace(timer.times(2), cpu=False)  # The main thread only waits.
    timer.heading("Tree searches", "One thread", "Two threads", "Speed-up")
    train, labels, rows = friedman()
    explainer = warmed(forest, train, labels)
    for label, count, options in (
        ("1,000 decisions", 1000, {}),
        ("3,000 decisions, mask", 3000, {"constraints": FAMILIES["mask"]}),
        ("100 rows to 0.8", 100, {"target": 1, "at_least": 0.8}),
    ):
        if timer.wants(label):
            one, two = (
                timer.measure(partial(explainer.explain, rows[:count], n_jobs=jobs, **options))[0]
                for jobs in (1, 2)
            )
            timer.show(label, timer.written(one), timer.written(two), f"{one / two:.2f}")
