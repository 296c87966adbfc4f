"""Arguments with labels are matched by them, not by position."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from captum_constrained import ConstrainedAttribution, LinearAttribution, RemovalAttribution
from captum_constrained.projectors import Ball, Bounds, Linear, MaxChanged

from .loans import loans, pipeline

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), range(100, 160), list("abc"))
MODEL = LogisticRegression().fit(TABLE, (TABLE.sum(axis=1) > 0) * 1)
ROWS = TABLE.iloc[[7, 2, 30, 11]]
SHARES = pd.Series(np.linspace(0.05, 0.95, 60), TABLE.index)
CLASSES = pd.Series(np.arange(60) % 2, TABLE.index)


def network(rows):
    return rows.float() @ torch.tensor([[0.0, 1]] * 3)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (SHARES, lambda v: {"target": 1, "at_least": v}),
        (CLASSES, lambda v: {"target": v, "at_least": 0.99}),
        (CLASSES, lambda v: {"constraints": MaxChanged(v)}),
        (SHARES * 3, lambda v: {"constraints": Ball(v)}),
        (TABLE.a, lambda v: {"constraints": Bounds({"a": (v, v)})}),
        (TABLE.a, lambda v: {"constraints": Linear([[1.0, 0, 0]], v, equality=True)}),
        (TABLE - 0.5, lambda v: {"constraints": Bounds(v)}),
        (-TABLE, lambda v: {"baselines": v}),
        (TABLE.abs(), lambda v: {"constraints": Ball(9, center=v)}),
    ],
)
@pytest.mark.parametrize(
    "make", [lambda: LinearAttribution(MODEL), lambda: ConstrainedAttribution(network)]
)
def test_per_row_arguments_are_matched_by_index(make, values, options):
    method, own = make(), values.loc[ROWS.index]
    expected = method.explain(ROWS, **options(own.to_numpy())).counterfactual
    for given in (values, own[::-1]):
        assert method.explain(ROWS, **options(given)).counterfactual.equals(expected)


def test_removal_matches_by_index():
    found = RemovalAttribution(MODEL).explain(ROWS, CLASSES, at_most=SHARES[::-1])
    assert list(found.target) == CLASSES[ROWS.index].tolist()
    assert list(found.threshold) == SHARES[ROWS.index].tolist()


@pytest.mark.parametrize(
    ("rows", "values", "message"),
    [
        (ROWS, SHARES[:4].reset_index(drop=True), "has no row 107"),
        (ROWS, pd.concat([SHARES, SHARES[2:3]]), "has row 102 twice"),
        (ROWS.set_axis([100, 101, 100, 101]), SHARES[:4], "inputs has 100 twice"),
    ],
)
def test_missing_and_ambiguous_labels_are_refused(rows, values, message):
    with pytest.raises(ValueError, match=f"at_least is matched by index, but {message}.*to_numpy"):
        LinearAttribution(MODEL).explain(rows, 1, at_least=values)


def test_repeated_rows_and_shared_values():
    method = LinearAttribution(MODEL)
    found = method.alternatives(ROWS.iloc[0], target=0, at_least=0.99 + SHARES / 1000)
    assert list(found.threshold) == [0.99 + SHARES[107] / 1000] * 3
    one_row = method.explain(ROWS, baselines=TABLE[:1]).counterfactual
    assert one_row.equals(method.explain(ROWS, baselines=TABLE.iloc[0]).counterfactual)


def test_polars_frames_are_matched_by_name():
    polars = pytest.importorskip("polars")
    table, labels = loans(gaps=True)
    model = pipeline(LogisticRegression()).fit(table, labels)
    cells = table.astype(object).where(table.notna(), None).to_dict("list")
    backwards = polars.DataFrame(cells).select(list(table.columns[::-1]))
    expected = LinearAttribution(model, table).explain(table[:9])
    for frame in (backwards, backwards.cast({"Home": polars.Categorical})):
        found = LinearAttribution(model, frame).explain(frame[:9])
        np.testing.assert_allclose(found.distance, expected.distance)
        assert list(found.counterfactual.columns) == frame.columns
    with pytest.raises(ValueError, match="inputs has no column 'Age'"):
        LinearAttribution(model, table).explain(backwards.rename({"Age": "Years"}))
