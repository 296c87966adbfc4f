"""Reading a Pipeline moves no warning filter, and takes memory in proportion to its levels."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from captum_constrained import LinearAttribution
from captum_constrained.inputs.table.inputs import TableInputs
from captum_constrained.inputs.table.schema import Schema
from captum_constrained.models.estimator import probing
from captum_constrained.models.estimator.hidden import Hidden
from captum_constrained.models.estimator.lineage import Signal, trace
from captum_constrained.problem.blocks import Block


def prober_of(step, table):
    signals = trace(
        [step], [Signal(position) for position in range(table.shape[1])], branches := []
    )
    rows = TableInputs(table[:1], Schema.learn(table, None, None, {}))
    hidden = Hidden.of(signals, branches, np.ones(len(signals), bool))
    return probing.Prober(rows, signals, hidden, step.transform, True, False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("func", [np.log, lambda values: np.log(values - 0.5)])
def test_probes_outside_a_domain_neither_warn_nor_filter(func):
    table = pd.DataFrame({"a": [1.0, 2, 3], "b": [1.0, 5, 9]})
    filters = []
    step = make_column_transformer((pre.FunctionTransformer(func), ["a"]), remainder="passthrough")
    prober = prober_of(step.fit(table), table)
    prober._transform = lambda rows: filters.append(warnings.filters) or step.transform(rows)
    (cut,), _ = prober.raw_cuts(np.array([0]), np.array([-5.0]))
    assert func(cut) == pytest.approx(-5)
    assert filters and all(seen is warnings.filters for seen in filters)


def test_levels_probed_in_pieces_match_the_encoders_own_values(monkeypatch):
    monkeypatch.setattr(probing, "PROBE_CELLS", 100)
    table = pd.DataFrame({"shop": [f"z{n:02}" for n in range(20)], "kind": list("abcd") * 5})
    step = make_pipeline(pre.OneHotEncoder(sparse_output=False), pre.StandardScaler()).fit(table)
    expected, tables = step.transform(table), prober_of(step, table).tables()
    assert len(tables) == 24
    for position, (codes, values) in tables.items():
        assert values.tolist() == expected[: len(codes), position].tolist()


def test_memory_is_far_below_the_square_of_the_levels(monkeypatch):
    monkeypatch.setattr(probing, "PROBE_CELLS", 100_000)
    count = 1500
    table = pd.DataFrame({"shop": [f"z{n}" for n in range(count)]})
    model = make_pipeline(pre.OneHotEncoder(), LogisticRegression())
    model.fit(table, np.arange(count) % 2)
    tracemalloc.start()
    try:
        LinearAttribution(model, table)
        assert Block(tuple(range(count)), True).level_of(np.zeros(count)) == count
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * count**2 / 3


@pytest.mark.parametrize("may_be_zero", [False, True])
def test_a_blocks_levels_agree_with_its_patterns(may_be_zero):
    block, patterns = Block((0, 1, 2), may_be_zero), np.eye(3 + may_be_zero, 3)
    off, on = np.random.default_rng(0).normal(size=(2, 5, 3))
    np.testing.assert_allclose(block.sums(off, on), on @ patterns.T + off @ (1 - patterns.T))
    assert block.level_of(patterns).tolist() == block.levels.tolist()
    others = np.array([[1, 1, 0], [0.5, 0, 0], [-1, 0, 0], [0, 0, 0]])
    assert block.level_of(others).tolist() == [-1, -1, -1, 3 if may_be_zero else -1]
