"""Named constraints, column types, alternatives and readable results."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from captum_constrained import ConstrainedAttribution, ForestAttribution, LinearAttribution
from captum_constrained.projectors import (
    Ball,
    Bounds,
    Categories,
    Fill,
    Frozen,
    Implies,
    IncreaseOnly,
    Linear,
    MaxChanged,
)

from .loans import RULES, assert_optimal, every_row, forest, loans, pipeline, steps

TABLE, LABELS = loans()
GOAL = {"target": "good", "at_least": 0.8}


@pytest.fixture(scope="module", params=["forest", "linear"])
def kind(request):
    return {
        "forest": (ForestAttribution, forest),
        "linear": (LinearAttribution, LogisticRegression),
    }[request.param]


@pytest.fixture(scope="module")
def explainer(kind):
    return kind[0](pipeline(kind[1]()).fit(TABLE, LABELS), TABLE)


@pytest.mark.parametrize("norm", [0, 1, 2])
@pytest.mark.parametrize("name", RULES)
def test_named_constraints(explainer, name, norm):
    constraints, allowed = RULES[name]
    assert_optimal(explainer, TABLE, 8, norm, allowed, constraints=constraints, **GOAL)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("fill", [False, True])
def test_a_rule_on_a_gap_applies_once_it_is_filled(kind, fill, norm):
    table, _ = loans(gaps=True)
    table = table.sort_values("Price", na_position="first")
    method = kind[0](pipeline(kind[1]()).fit(table, LABELS[(table.index - 100) // 3]), table)
    rules = [Linear("Price <= Amount + 2"), *[Fill("Price")] * fill]

    def allowed(grid, row):
        return ~(grid.Price > grid.Amount + 2) & (grid.Job.isna() == pd.isna(row.Job))

    assert_optimal(method, table, 8, norm, allowed, fill, constraints=rules, **GOAL)


def test_columns_are_matched_by_name_and_kept_as_given(explainer):
    rows = TABLE[:8].astype({"Age": "Int64", "Amount": "uint8", "Home": "category", "Job": object})
    rows = rows.assign(id=2**60 + np.arange(8), seen=pd.Timestamp("2020-01-01")).iloc[:, ::-1]
    before = rows.copy()
    found, expected = explainer.explain(rows, **GOAL), explainer.explain(TABLE[:8], **GOAL)
    np.testing.assert_allclose(found.distance, expected.distance)
    assert rows.equals(before) and found.inputs.equals(rows)
    assert found.counterfactual.dtypes.astype(str).equals(rows.dtypes.astype(str))
    assert found.counterfactual[["id", "seen"]].equals(rows[["id", "seen"]])
    assert explainer.explain(TABLE.iloc[3], **GOAL).changed == expected.changed[3:4]
    assert explainer.attribute(rows, **GOAL).shape == (8, 7)


def test_results_do_not_depend_on_units(kind):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 3)), columns=list("abc"))
    labels, units = table.sum(axis=1) + random.normal(size=300) > 0, np.array([1e-5, 1, 1e6])
    first, second = (
        kind[0](make_pipeline(StandardScaler(), kind[1]()).fit(data, labels), data).explain(
            data[:10]
        )
        for data in (table, table * units)
    )
    np.testing.assert_allclose(first.distance, second.distance, rtol=1e-5)
    np.testing.assert_allclose(first.delta, second.delta / units, atol=1e-5)


def test_unusual_rows_are_not_forced_and_do_not_affect_others(explainer):
    rows = TABLE[:4].astype({"Amount": float})
    rows.iloc[0] = [60, "castle", 2.5, "fixed", 1]
    found = explainer.explain(rows, constraints=Frozen("Age", "Home", "Amount"), at_least=0)
    assert set(found.status) == {"already_met"} and not found.forced.any()
    together, apart = explainer.explain(rows), explainer.explain(rows[1:])
    assert together.counterfactual[1:].equals(apart.counterfactual)
    wider = explainer.explain(rows, constraints=Bounds({"Age": (70, 80)}), **GOAL)
    assert (wider.counterfactual.Age >= 70).all()


def test_dummy_columns_come_back_legal(kind):
    for drop in (False, True):
        dummies = pd.get_dummies(TABLE, drop_first=drop)
        model = kind[1]().set_params(**{"max_iter": 999} if kind[0] is LinearAttribution else {})
        found = kind[0](model.fit(dummies, LABELS), dummies).explain(dummies[:10], norm=1, **GOAL)
        grid = every_row(TABLE)
        enough = model.predict_proba(pd.get_dummies(grid, drop_first=drop))[:, 1] >= 0.8
        expected = [
            steps(grid, row, TABLE)[enough].sum(1).min() for _, row in TABLE[:10].iterrows()
        ]
        np.testing.assert_allclose(found.distance, expected)
        assert found.counterfactual.dtypes.equals(dummies.dtypes)


def test_a_network_on_a_table():
    dummies = pd.get_dummies(TABLE)
    X = torch.tensor(dummies.to_numpy(float), dtype=torch.float32)
    network = torch.nn.Sequential(
        torch.nn.BatchNorm1d(10), torch.nn.Linear(10, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2)
    )
    optimiser = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(80):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            network(X), torch.tensor(LABELS == "good").long()
        ).backward()
        optimiser.step()
    method = ConstrainedAttribution(network.eval(), data=dummies)
    rules = [Frozen("Age"), Linear("Amount <= Price + 7"), MaxChanged(2)]
    found = method.explain(dummies[:30], constraints=rules)
    after = found.counterfactual
    flipped = network(torch.tensor(after.to_numpy(float)).float()).argmax(1) != network(
        X[:30]
    ).argmax(1)
    assert flipped.tolist() == found.success.tolist() and flipped.sum() >= 28
    assert after.dtypes.equals(dummies.dtypes) and after.Age.equals(dummies.Age[:30])
    assert all((after.filter(like=name).sum(axis=1) == 1).all() for name in ("Home", "Job"))
    assert any("Home_owner" in names for names in found.changed)
    as_tensor = method.explain(X[:30], constraints=rules)
    assert np.array_equal(as_tensor.counterfactual, after.to_numpy(float))
    assert method.attribute(X[:3], at_most=0.5).shape == (3, 10)
    assert len(method.alternatives(dummies.iloc[0], 2, norm=0)) == 2


def test_printing_and_summary(explainer):
    found = explainer.explain(TABLE[:40], constraints=MaxChanged(1), scale={"Home": 9}, **GOAL)
    assert re.search(
        r"^row 1\d\d: Home \w+ -> owner; good 0\.\d+ -> [01]\.\d+, \w+ good \(optimal\)$",
        repr(found),
        re.M,
    )
    features, moved = found.summary().features, found[found.status == "optimal"]
    assert (
        features.changed.to_dict()
        == pd.Series([n for (n,) in moved.changed]).value_counts().to_dict()
    )
    assert features.loc["Home", ["increased", "decreased"]].tolist() == [0, 0]
    assert (
        "→ owner"
        in moved[[n == ["Home"] for n in moved.changed]]
        .plot()
        .axes[0]
        .get_yticklabels()[0]
        .get_text()
    )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda: Linear("Amont <= 3"), "no column 'Amont'. Did you mean 'Amount'"),
        (lambda: Linear("Amount * Price <= 3"), "is not linear"),
        (lambda: Linear("Amount / Price <= 3"), "is not linear"),
        (lambda: Linear("log(Amount) <= 3"), "is not linear: it calls 'log'"),
        (lambda: Linear("Amount < 3"), "must use <="),
        (lambda: Linear("Amount + 3"), "no comparison"),
        (lambda: Linear("Amount <= "), "cannot be read"),
        (lambda: Linear("__import__('os').system('x') <= 1"), "stray character"),
        (lambda: Linear("(" * 5000 + "Age" + ")" * 5000 + "<= 1"), "cannot be read"),
        (lambda: Linear("Home <= 3"), "'Home' holds categories"),
        (lambda: IncreaseOnly("Job"), "'Job' holds categories"),
        (lambda: Ball(1), "holds categories"),
        (lambda: Frozen("age"), "Did you mean 'Age'"),
        (lambda: Categories({"Home": ["Owner"]}), "Did you mean 'owner'"),
        (lambda: Implies({"Age": 20.5}, "Price >= 2"), "needs a category"),
        (lambda: Implies({"Home": "rent"}, MaxChanged(1)), "then may only hold"),
        (lambda: [Linear("Age >= 30"), Linear("Age <= 25")], "contradict"),
    ],
)
def test_bad_rules_are_named(explainer, rule, message):
    with pytest.raises(ValueError, match=message):
        explainer.explain(TABLE[:2], constraints=rule())


def test_odd_names_need_backticks(kind):
    table = TABLE[["Age", "Amount"]].set_axis(["hours-per-week", "class"], axis=1)
    method = kind[0](kind[1]().fit(table, LABELS), table)
    found = method.explain(
        table[:5], constraints=Linear("22 <= `hours-per-week` - class/2 <= 2.3e1"), at_least=0
    )
    assert (found.counterfactual @ [1, -0.5]).between(22, 23).all()
    with pytest.raises(ValueError, match="backticks around the name: `hours-per-week`"):
        method.explain(table[:5], constraints=Linear("hours-per-week <= 40"))


def test_bad_frames_are_named(explainer):
    with pytest.raises(ValueError, match=r"no column 'Age'.*Did you mean 'age'"):
        explainer.explain(TABLE.rename(columns={"Age": "age"}))
    with pytest.raises(ValueError, match="Column 'Age' of inputs should hold numbers"):
        explainer.explain(TABLE[:2].assign(Age=["20", "?"]))
    assert len(explainer.explain(TABLE[:0]).summary().features) == 0
