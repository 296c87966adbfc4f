"""After `captum-constrained compile`, no call has anything left to compile."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from captum_constrained import RemovalAttribution, TableAttribution
from captum_constrained.cli import main
from captum_constrained.projectors import (
    Ball,
    Categories,
    Convex,
    Derived,
    Linear,
    MaxChanged,
    Removal,
)

from .entry_kernels import entry_kernels


def other_calls():
    """Calls that hand over arrays unlike the command's: in type, order, stride and protection."""
    random = np.random.default_rng(1)
    wide = random.integers(1, 9, (90, 8))
    labels, locked = wide[:, 0] // 3, wide[:, ::2].astype(float)
    locked.flags.writeable = False
    tables = wide[:, ::2], locked, np.asfortranarray(locked, np.float32)
    models = [
        RandomForestClassifier(5, random_state=0).fit(locked, labels),
        GradientBoostingClassifier(n_estimators=3, random_state=0).fit(locked, labels),
        LogisticRegression(max_iter=1000).fit(locked.astype(np.float32), labels),
    ]
    for model, table in product(models, tables):
        explainer, rows = TableAttribution(model, table), table[:3]
        rules = [Linear(np.ones((1, 4)), [25]), MaxChanged(2), Categories({1: [1, 2, 8]})]
        for norm in (0, 1):
            explainer.explain(rows, constraints=rules, norm=norm, max_steps=50, ranges=True)
        near = Convex(lambda change: change.square().sum(1) - 9, change=True)
        explainer.explain(rows[:1], constraints=[near, Ball(4.0)], max_steps=50)
        explainer.explain(rows, constraints=Removal(), baselines=1, max_steps=50)
        explainer.explain(rows[:1], method="scores", max_steps=1)
        for index_type in (np.int32, np.int64)[: 1 + hasattr(model, "coef_")]:  # Trees take one.
            entries = sparse.csr_array(rows)
            entries.indices, entries.indptr = (
                each.astype(index_type) for each in (entries.indices, entries.indptr)
            )
            RemovalAttribution(model).explain(entries)
    frame = pd.DataFrame(tables[2] + 0.5, columns=list("abcd")).eval("d = a * b")
    for model in models[::2]:
        explainer = TableAttribution(model.fit(frame, labels), frame)
        explainer.explain(frame[:3], constraints=Derived("d = a * b"), max_steps=50, ranges=True)


def signatures():
    return {name: list(map(str, each.signatures)) for name, each in entry_kernels().items()}


@pytest.fixture(scope="module")
def compiled():
    """Each kernel's signatures after the command, and after other calls, in a new process."""
    command = [sys.executable, "-m", __name__]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert "Saved under" in printed
    return json.loads(printed.splitlines()[-1])


def test_the_command_compiles_each_kernel_once(compiled):
    assert len(compiled[0]) > 20
    assert {name: found for name, found in compiled[0].items() if len(found) != 1} == {}


def test_other_calls_compile_nothing_more(compiled):
    assert compiled[1] == compiled[0]


if __name__ == "__main__":
    assert main(["compile"]) == 0
    before = signatures()
    other_calls()
    print(json.dumps([before, signatures()]))
