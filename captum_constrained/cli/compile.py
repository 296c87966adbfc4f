"""`captum-constrained compile`: make small calls of every kind, so that numba compiles them all."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from time import perf_counter
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

from ..compiled import notice
from ..errors import NotMetWarning
from ..explainers.forest import ForestAttribution
from ..explainers.removal import RemovalAttribution
from ..explainers.table import TableAttribution
from ..models.trees.traversal import sum_leaves
from ..projectors import Ball, Convex, Derived, Linear, MaxChanged

ROWS = 6
RULES: list[Any] = [
    [],
    [Linear("a + d <= 2 * c + b"), Linear("change(a) + change(c) <= 3"), MaxChanged(3)],
    [Ball(8.0), Ball(9.0, norm=1)],
    Convex(lambda change: change.square().sum(1) - 40, change=True),
    Derived("ratio = a / b"),
]


def compile_all(options: Namespace) -> None:
    if (folder := sum_leaves.stats.cache_path) is None:
        raise ValueError("There is no folder that can be written to. Name one in NUMBA_CACHE_DIR.")
    notice.is_due = False
    for name, rehearse in REHEARSALS.items():
        print(f"Compiling for {name}: ", end="", flush=True)
        start = perf_counter()
        rehearse()
        print(f"{perf_counter() - start:.1f} s")
    # Below the folder that it chose, numba makes one for each of the package's.
    is_beside = os.path.basename(folder) == "__pycache__"
    place = os.path.dirname(os.path.dirname(__file__) if is_beside else folder)
    print(f"Saved under {place}, for this kind of processor.")


def _table() -> tuple[pd.DataFrame, pd.Series]:
    """Whole numbers, real numbers, and a column that follows from two others."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(1, 30, (200, 3)), columns=["a", "b", "c"])
    rows = rows.assign(d=random.normal(15, 8, len(rows)), ratio=(rows.a / rows.b).round(1))
    return rows, rows.a + rows.c + rows.d + 3 * rows.ratio > 50


def _under_rules(model: Any) -> None:
    rows, labels = _table()
    explainer = TableAttribution(model.fit(rows, labels), rows)
    explainer.explain(rows[:ROWS], max_steps=1)
    for rules in RULES:
        explainer.explain(rows[:ROWS], constraints=rules, max_steps=200, ranges=True)


def _forests() -> None:
    _under_rules(forest := RandomForestClassifier(10, max_depth=4, random_state=0))
    rows, explainer = _table()[0][:ROWS], ForestAttribution(forest)
    explainer.explain(rows, method="greedy")
    with catch_warnings(action="ignore", category=NotMetWarning):
        explainer.attribute(rows)


def _linear_models() -> None:
    _under_rules(linear := LogisticRegression(max_iter=1000))
    rows, labels = _table()
    typical = Ball(10.0, center=rows.mean().to_numpy())
    TableAttribution(linear).explain(rows[:ROWS].astype(float), constraints=typical)
    steps = (KBinsDiscretizer(3, strategy="uniform"), ["d"]), (OneHotEncoder(), ["a"])
    for step in steps:
        columns = make_column_transformer(step, remainder="passthrough")
        model = make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(rows, labels)
        TableAttribution(model).explain(rows[:ROWS])


def _other_models() -> None:
    rows, _ = _table()
    TableAttribution(lambda table: table.a * table.d > 200, rows).explain(rows[:1])


def _texts() -> None:
    texts, labels = ["good fine film", "bad dull film", "fine plot", "dull plot"], [1, 0, 1, 0]
    for classifier in (RandomForestClassifier(10, random_state=0), LogisticRegression()):
        model = make_pipeline(CountVectorizer(), classifier).fit(texts, labels)
        RemovalAttribution(model).explain(texts)


REHEARSALS: dict[str, Callable[[], None]] = {
    "forests": _forests,
    "linear models": _linear_models,
    "other models of tables": _other_models,
    "texts and sparse rows": _texts,
}
