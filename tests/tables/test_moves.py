"""Decimals, steps, ordered levels and uneven costs. The sweep holds them to brute force."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from captum_constrained import ConstrainedAttribution, LinearAttribution, TableAttribution
from captum_constrained.inputs.table.schema import Schema
from captum_constrained.projectors import (
    Bounds,
    Categories,
    Fill,
    Frozen,
    Implies,
    IncreaseOnly,
    Integer,
    Linear,
    Ordered,
    Steps,
)

RANDOM = np.random.default_rng(0)
MONEY = pd.DataFrame(RANDOM.lognormal(5, 0.5, (300, 3)).round(2), columns=["pay", "debt", "rent"])
GOOD = (MONEY.pay - MONEY.debt > 0.2 * MONEY.rent) * 1
LADDER = ["school", "college", "master", "doctorate"]


class Margin(torch.nn.Module):
    def forward(self, rows):
        lead = (rows @ rows.new_tensor([1, -1, -0.2])) / 50
        return torch.stack([-lead, lead], 1)


def explainer_and_decisions(kind, data):
    if kind == "network":
        method = ConstrainedAttribution(Margin(), data=data)
        return method, lambda rows: Margin()(torch.tensor(rows.to_numpy("f4"))).argmax(1).numpy()
    last = {"forest": RandomForestClassifier(10), "linear": LogisticRegression(), "scores": SVC()}
    model = make_pipeline(StandardScaler(), last[kind].set_params(random_state=0)).fit(data, GOOD)
    return TableAttribution(model, data), model.predict


every_kind = pytest.mark.parametrize("kind", ["forest", "linear", "scores", "network"])


@every_kind
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_answers_still_work_once_stored_as_cents(kind, dtype):
    data = MONEY.astype(dtype)
    explainer, decide = explainer_and_decisions(kind, data)
    found = explainer.explain(data[:12])
    text = found.counterfactual.to_csv(float_format="%.2f", index=False)
    stored = pd.read_csv(io.StringIO(text), dtype=dtype)
    assert stored.equals(found.counterfactual)
    assert (decide(stored) != decide(data[:12])).all()
    assert "'pay' has at most 2 decimals" in found.question
    if kind in ("forest", "linear") and dtype == "float64":
        assert (found.status == "optimal").all()
    smooth = explainer.explain(data[:12], constraints=Steps(0))
    assert not smooth.counterfactual.round(2).equals(smooth.counterfactual)
    assert np.median(found.distance / smooth.distance) < 1.01


@every_kind
def test_steps_count_from_the_input_or_from_a_start(kind):
    explainer, _ = explainer_and_decisions(kind, MONEY)
    rules = [Steps({"pay": 25}), Steps({"debt": 10}, start=0), Frozen("rent")]
    found = explainer.explain(MONEY[:12], constraints=rules)
    old, new = MONEY[:12], found.counterfactual
    assert found.success.all()
    assert ((new.pay - old.pay).round(6) % 25 == 0).all() and new.pay.equals(new.pay.round(2))
    assert ((new.debt % 10 == 0) | (new.debt == old.debt)).all()
    assert "pay moves in steps of 25; debt moves in steps of 10 counted from 0" in found.question


@pytest.mark.parametrize("kind", ["linear", "scores", "network"])
def test_the_cheaper_direction_is_taken(kind):
    explainer, decide = explainer_and_decisions(kind, MONEY)
    rows = MONEY[(decide(MONEY) == 0) & (MONEY.debt < 200)][:6]
    scale = {"pay": {"up": 10, "down": 1000}, "debt": {"up": 1, "down": 100}}
    found = explainer.explain(rows, scale=scale, constraints=Frozen("rent"))
    rise, fall = found.delta.pay, -found.delta.debt
    assert found.success.all() and fall.sum() > 20 * rise.sum()
    steps = np.maximum(rise / 10, -rise / 1000), np.maximum(fall / 100, -fall)
    np.testing.assert_allclose(found.distance, np.hypot(*steps))


@pytest.mark.parametrize(
    ("values", "decimals"),
    [
        ([0.1 + 0.2, 7.25], 2),
        ([1.5, 2, np.nan], 1),
        ([1e-7, 3.2e-6], 7),
        (np.float32([19.99, 0.07, 81_234.56, 5.1]), 2),
        ([3, 4e6], 0),
        (RANDOM.normal(size=5), None),
        (1e-9 * RANDOM.normal(size=5), None),
        (RANDOM.normal(size=50).astype("f4"), None),
        (1.7e9 + RANDOM.random(50), None),
    ],
)
def test_decimals_are_learned_unless_they_could_be_chance(values, decimals):
    assert (
        Schema.learn(pd.DataFrame({"x": values}), None, None, {}).numbers["x"].decimals == decimals
    )


def adder(data):
    return LinearAttribution(LinearRegression().fit(data, data.sum(axis=1)), data)


TENTHS = pd.DataFrame({"a": [0, 0.1, 9.5, 3], "b": [0, 9.0, 1, 4]})


def test_a_cell_between_decimals_stays_or_moves_onto_them():
    row = pd.DataFrame({"a": [1.234], "b": [2.5]})
    for frozen, expected in (("a", [1.234, 4]), ("b", [2.1, 2.5])):
        found = adder(TENTHS).explain(row, at_least=4.55, constraints=Frozen(frozen))
        assert found.counterfactual.to_numpy().tolist() == [expected]


def test_an_infeasible_row_names_the_decimals_and_how_to_lift_them():
    rules, row = [Bounds({"a": (None, 1.08)}), Frozen("b")], pd.DataFrame({"a": [1.0], "b": [2.0]})
    found = adder(TENTHS).explain(row, at_least=3.05, constraints=rules)
    assert found.status[0] == "infeasible"
    assert "'a' has at most 1 decimal (Steps({column: 0}) lifts this)" in found.reason[0]
    lifted = adder(TENTHS).explain(row, at_least=3.05, constraints=[rules, Steps({"a": 0})])
    assert lifted.status[0] == "optimal"


def test_an_equality_keeps_decimals_only_if_they_can_solve_it():
    explainer, _ = explainer_and_decisions("linear", MONEY)
    even = explainer.explain(MONEY[:5], constraints=Linear("change(pay) == -change(debt)"))
    assert even.success.all() and even.counterfactual.equals(even.counterfactual.round(2))
    uneven = explainer.explain(
        MONEY[:4], constraints=Linear("change(pay) == 0.3719 * change(debt)")
    )
    assert (uneven.status == "optimal").all() and "'pay' has at most" not in uneven.question


def schooling(ordered):
    """A model that pays 0, 1, 2 and 10 for the levels, and 1 for each hour."""
    data = pd.DataFrame({"education": [*LADDER, None] * 2, "hours": [0] * 5 + [9] * 5})
    pay = np.array([0, 1, 2, 10, 0] * 2) + data.hours
    if ordered:
        data["education"] = pd.Categorical(data.education, LADDER, ordered=True)
    columns = make_column_transformer((OneHotEncoder(), ["education"]), remainder="passthrough")
    return LinearAttribution(make_pipeline(columns, LinearRegression()).fit(data, pay), data), data


@pytest.mark.parametrize("ordered", [False, True])
def test_levels_cost_more_the_further_they_are(ordered):
    explainer, data = schooling(ordered)
    rules = [Frozen("hours"), *([] if ordered else [Ordered({"education": LADDER})])]
    found = explainer.explain(data[:5], at_least=[0.5, 5, 1, 1, 5], constraints=[rules, Fill()])
    reached = ["college", "doctorate", "master", "doctorate", "doctorate"]
    assert found.counterfactual.education.tolist() == reached
    assert found.counterfactual.dtypes.equals(data.dtypes)
    assert found.distance.tolist() == [1, 2, 0, 0, 1]
    assert "ordered school < college < master < doctorate" in found.question
    capped = Bounds({"education": (None, "college")})
    found = explainer.explain(data[2:3], at_least=5, constraints=[rules, capped])
    assert found.status[0] == "infeasible" and "'education' is 'master'" in found.reason[0]


def test_a_network_climbs_levels_that_are_numbers():
    data = pd.DataFrame({"term": [12, 24, 60] * 2, "amount": [0, 0.5, 1, 1, 0.5, 0]})
    method = ConstrainedAttribution(lambda rows: rows[:, 0], "score", data=data)
    rules = Ordered({"term": [12, 24, 60]}), IncreaseOnly("term")
    found = method.explain(data[:2], at_least=30, constraints=rules, scale={"term": {60: 0.25}})
    assert found.counterfactual.term.tolist() == [60, 60] and found.distance.tolist() == [5, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": Ordered({"education": LADDER[1:]})}, r"\['school'\], which its order"),
        ({"constraints": IncreaseOnly("education")}, "list its levels with Ordered"),
        ({"constraints": Steps({"education": 1})}, "Steps needs numbers"),
        ({"constraints": Steps({"hours": 0.5})}, "holds whole numbers"),
        ({"constraints": [Steps({"hours": 2}), Steps(3)]}, "Two Steps name 'hours'"),
        ({"constraints": Implies({"education": "school"}, Steps({"hours": 2}))}, "then may only"),
        ({"scale": {"education": {"up": 2}}}, "has the key 'up'"),
        ({"scale": {"hours": {"upp": 2}}}, "Did you mean 'up'"),
        ({"scale": {"hours": {"up": 0}}}, "To forbid a move"),
    ],
)
def test_mistakes_are_named(options, message):
    explainer, data = schooling(ordered=False)
    with pytest.raises(ValueError, match=message):
        explainer.explain(data[:1], at_least=5, **options)


def test_constructors_refuse_what_is_no_step_or_order():
    for make in (
        lambda: Steps({"a": -1}),
        lambda: Steps({"a": [1, 2]}),
        lambda: Steps(1, start="zero"),
        lambda: Ordered({"a": "abc"}),
        lambda: Ordered({"a": [1, 1]}),
        lambda: Ordered({"a": [1, None]}),
    ):
        with pytest.raises(ValueError, match=r"Steps|start|Ordered|order"):
            make()


def test_steps_intersect_with_whole_numbers_and_listed_values():
    origin, wanted = torch.tensor([[1.0, 1.5]]).double(), torch.tensor([[5.8, 3.9]]).double()
    both = Steps({0: 2}) & Categories({0: [1, 5, 6]}) & Steps({1: 3}, start=0) & Integer(1)
    assert both.project(wanted, origin).tolist() == [[5, 3]]
    with pytest.raises(ValueError, match="contradict"):
        (Steps({1: 1}) & Integer(1)).project(wanted, origin)
