"""Columns that follow from others. The sweep holds them to brute force on small tables."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import ConstrainedAttribution, ForestAttribution, TableAttribution
from captum_constrained.projectors import (
    Bounds,
    Derived,
    Fill,
    Frozen,
    Linear,
    MaxChanged,
    Steps,
    check_projector,
    load_rules,
)

RANDOM = np.random.default_rng(0)
LOANS = pd.DataFrame(RANDOM.uniform(500, 2000, (300, 2)), columns=["Amount", "Price"])
LOANS["ltv"] = LOANS.Amount / LOANS.Price
GOOD, LTV = (LOANS.ltv < 0.8) * 1, Derived("ltv = Amount / Price")
DENIED = LOANS[LOANS.ltv.between(0.9, 1.5)][:6]
BANDS = {"young": 18, "middle": 30, "senior": 60}


def explainer_of(kind, data=LOANS):
    if kind == "network":
        return ConstrainedAttribution(lambda rows: 8 - 10 * rows[:, 2:], data=data)
    last = {"forest": RandomForestClassifier(10), "linear": LogisticRegression(), "scores": SVC()}
    steps = SimpleImputer(), StandardScaler(), last[kind].set_params(random_state=0)
    return TableAttribution(make_pipeline(*steps).fit(data, GOOD), data)


@pytest.mark.parametrize("kind", ["forest", "linear", "scores", "network"])
def test_a_ratio_follows_at_no_cost(kind):
    found = explainer_of(kind).explain(DENIED, constraints=[LTV, MaxChanged(1)])
    new = found.counterfactual
    assert found.success.all() and (found.attribution.ltv == 0).all()
    assert (found.status == "optimal").all() == (kind in ("forest", "linear"))
    np.testing.assert_allclose(new.ltv, new.Amount / new.Price, rtol=1e-12)
    np.testing.assert_allclose(
        found.distance, abs(found.delta / LOANS.std(ddof=0)).iloc[:, :2].sum(axis=1)
    )
    assert all(changed in (["Amount"], ["Price"]) for changed in found.changed)
    assert "(so ltv " in str(found[0]) and "ltv = Amount / Price, at no cost" in found.question


@pytest.mark.parametrize("kind", ["tree", "line", "network"])
def test_the_answer_is_the_nearest_point_of_the_line_on_which_the_ratio_is_met(kind):
    """The two estimators take only the ratio, so its sources are mere extra columns to them."""
    level, goal = 0.8, {"at_most": 0.8}
    if kind == "network":
        explainer = ConstrainedAttribution(lambda rows: rows[:, 2], "score", data=LOANS)
    elif kind == "line":
        explainer = TableAttribution(LinearRegression().fit(LOANS[["ltv"]], LOANS.ltv), LOANS)
    else:
        tree = DecisionTreeClassifier().fit(LOANS[["ltv"]], GOOD)
        explainer, level, goal = TableAttribution(tree, LOANS), tree.tree_.threshold[0], {}
    rules = [LTV, Bounds({"Amount": (1, 5000), "Price": (1, 5000)})]
    found = explainer.explain(DENIED, **goal, constraints=rules)
    scale = LOANS.std(ddof=0)
    nearest = (DENIED.Amount - level * DENIED.Price) / np.hypot(scale.Amount, level * scale.Price)
    np.testing.assert_allclose(found.distance, nearest, rtol=1e-2 if kind == "network" else 1e-4)
    assert (found.status == ("found" if kind == "network" else "optimal")).all()


@pytest.mark.parametrize("kind", ["forest", "linear", "scores", "network"])
def test_rules_on_the_derived_column_limit_its_sources(kind):
    rules = [LTV, Bounds({"ltv": (None, 0.6)}), Linear("change(ltv) >= -1.2")]
    found = explainer_of(kind).explain(DENIED, constraints=rules)
    ratio = found.counterfactual.Amount / found.counterfactual.Price
    assert found.success.all() and ratio.between(0.55, 0.6 + 1e-12).all()


def ages():
    data = pd.DataFrame({"Age": np.arange(18, 80)})
    groups = pd.cut(data.Age, [0, 30, 60, 99], labels=list(BANDS))
    return data.assign(group=groups), groups.cat.codes


@pytest.mark.parametrize("last", [LinearRegression(), DecisionTreeClassifier()])
def test_a_band_is_entered_at_its_edge(last):
    data, rank = ages()
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["group"]))
    explainer = TableAttribution(make_pipeline(encoder, last).fit(data, rank), data)
    goal = {"at_least": 1.5} if isinstance(last, LinearRegression) else {"target": 2}
    rule = Derived("group = Age", BANDS, right=True)
    found = explainer.explain(data[5:6], **goal, constraints=rule)
    assert "Age 23 -> 61 (so group young -> senior)" in str(found) and found.status[0] == "optimal"
    assert found.counterfactual.dtypes.equals(data.dtypes)


def test_a_network_crosses_into_one_hot_bands():
    data = pd.get_dummies(ages()[0], dtype=int)
    method = ConstrainedAttribution(lambda rows: rows[:, 3] - rows[:, 0] / 1000, "score", data=data)
    rule = Derived("group = Age", BANDS, right=True)
    found = method.explain(data[5:6], at_least=0.5, constraints=rule)
    assert found.counterfactual.to_numpy().tolist() == [[61, 0, 0, 1]]


def test_the_result_has_the_decimals_of_its_column():
    data = LOANS.round({"Amount": 0, "Price": 0}).eval("ltv = Amount / Price").round(2)
    found = explainer_of("linear", data).explain(data.loc[DENIED.index], constraints=LTV)
    new = found.counterfactual
    assert new.ltv.equals((new.Amount / new.Price).round(2)) and not found.forced.any()
    assert (found.status == "optimal").all()


@pytest.mark.parametrize("kind", ["forest", "linear"])
def test_a_missing_source_holds_the_column_until_it_is_filled(kind):
    row = pd.DataFrame({"Amount": [1500.0], "Price": [np.nan], "ltv": [np.nan]})
    options = {"target": 1, "at_least": 0.9}
    kept = explainer_of(kind).explain(row, **options, constraints=[LTV, Linear("ltv <= 0.9")])
    assert kept.counterfactual[["Price", "ltv"]].isna().all(axis=None)
    filled = explainer_of(kind).explain(row, **options, constraints=[LTV, Fill("Price")])
    new = filled.counterfactual.iloc[0]
    assert filled.status[0] == "optimal" and new.ltv == pytest.approx(new.Amount / new.Price)


@pytest.mark.parametrize("kind", ["forest", "linear"])
def test_an_input_that_is_out_of_step_says_so(kind):
    rows = pd.DataFrame({"Amount": [600.0, 600.0], "Price": [1200.0, 0.0], "ltv": [1.5, 0.1]})
    found = explainer_of(kind).explain(rows, target=1, constraints=[LTV, Frozen("Amount")])
    assert found.forced.tolist() == [True, False] and found.success.all()
    assert "'ltv' is 1.5, but Derived gives 0.5" in found.reason[0]


def test_an_infeasible_row_names_the_learned_range_of_the_derived_column():
    # An amount of 2 at a price of 20 would do, but no row has so low a ratio.
    rows = pd.DataFrame({"Amount": [2, 8, 4, 10, 10], "Price": [10, 10, 20, 10, 20]})
    rows["ltv"] = rows.Amount / rows.Price
    table = TableAttribution(LinearRegression().fit(rows, rows.ltv), rows)
    found = table.explain(rows[:1], at_most=0.15, constraints=LTV)
    assert found.status[0] == "infeasible" and "'ltv' is at least 0.2" in found.reason[0]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Amount / Price", "cannot be read"),
        ("c = __import__(a)", "The functions are"),
        ("c = a.real", "stray character"),
        ("c = a / (1 - 1)", "division by zero"),
        ("c = a ** b", "has a power"),
        ("c = ((((a ** 8) ** 8) ** 8) ** 8) ** 8", "too many terms"),
        ("c = 2 * round(a)", "around the whole"),
        ("c = round(a, 0.5)", "must round to"),
        ("c = 3", "reads no column"),
        ("c = " + "a + " * 600 + "a", "more than 2,000"),
    ],
)
def test_a_formula_that_cannot_be_read_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        Derived(formula)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": Derived("ltv = Amont / Price")}, "Did you mean 'Amount'"),
        ({"constraints": [LTV, Derived("Price = Amount / ltv")]}, "in a circle"),
        ({"constraints": [LTV, Derived("ltv = Amount")]}, "Two Derived"),
        ({"constraints": [LTV, Steps({"ltv": 0.1})]}, "which is Derived"),
        ({"constraints": LTV, "scale": {"ltv": 2}}, "no cost of its own"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        explainer_of("linear").explain(DENIED, **options)


def test_bands_and_chains_are_projectors():
    bands = Derived("`2` = `0` - `1`", {5: -1, 3: 0, 4: 0.5})
    check_projector(bands & Derived("`3` = round(`2` * `4`, 1)"))
    point = bands.project(torch.tensor([[0.9, 0.2, 7.0]]), torch.tensor([[0.0, 0.0, 3.0]]))
    assert point[0, 2] == 4


def test_a_policy_file_holds_formulas_and_bands(tmp_path):
    bands = '{ formula = "group = Age", bands = { young = 18, old = 60 }, right = true }'
    (path := tmp_path / "policy.toml").write_text(f'derived = ["ltv = Amount / Price", {bands}]')
    expected = [LTV, Derived("group = Age", {"young": 18, "old": 60}, right=True)]
    assert repr(load_rules(path).constraints) == repr(expected)


@pytest.mark.parametrize("method", ["greedy", "alternating"])
def test_the_papers_methods_move_the_sources(method):
    forest = RandomForestClassifier(5, max_depth=3, random_state=0).fit(LOANS, GOOD)
    found = ForestAttribution(forest, LOANS).explain(DENIED[:2], constraints=LTV, method=method)
    new = found.counterfactual
    assert found.success.all() and np.allclose(new.ltv, new.Amount / new.Price)
