"""Answers and rules read as the person whom they concern would take them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from captum_constrained import TableAttribution
from captum_constrained.projectors import Bounds, Categories, Derived, Frozen, Implies
from captum_constrained.projectors.words import rule_in_words

LOANS = pd.DataFrame({"Amount": [2, 8, 4, 10], "Price": [10, 10, 20, 10]})
LOANS["ltv"] = LOANS.Amount / LOANS.Price
TABLE = TableAttribution(LinearRegression().fit(LOANS, LOANS.Amount), LOANS)
RULES = [Derived("ltv = Amount / Price"), Frozen("Price")]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (Frozen(["Age", "Job"], "Sex"), "Age, Job and Sex may not change"),
        (Frozen(LOANS.columns[:2]), "Amount and Price may not change"),
        (Frozen([0, 2]), "x[0] and x[2] may not change"),
        (Frozen([True, False]), "the features [True, False] may not change"),
        (Frozen([]), ""),
        (Categories({"Term": [12, 24, 36]}), "Term is 12, 24 or 36"),
        (Implies({"Home": "owner"}, "Age >= 21"), "if Home is owner, then Age >= 21"),
    ],
)
def test_a_rule_names_its_columns(rule, words):
    assert rule_in_words(rule) == words


def test_a_long_list_is_cut_short():
    assert rule_in_words(Frozen(list(range(1000)))).endswith("x[49] and 950 more may not change")


def test_changes_mark_the_columns_that_only_follow():
    found = TABLE.explain(LOANS[1:2], at_most=5.5, constraints=RULES)
    expected = [[1, "Amount", 8, 5, False], [1, "ltv", 0.8, 0.5, True]]
    assert found.changes().to_numpy().tolist() == expected
    assert [x["derived"] for x in json.loads(found.to_json())["rows"][0]["changes"]] == [
        False,
        True,
    ]


def test_a_derived_column_gets_no_single_value_beside_a_range():
    found = TABLE.explain(LOANS[1:2], at_most=5.5, constraints=RULES, ranges=True)
    assert "Amount 8 -> 2 to 5 (ltv to match);" in str(found)
    assert found.changes()[["low", "high"]].to_numpy().tolist() == [[2, 5], [None, None]]


def test_a_failed_attempt_does_not_read_as_advice():
    found = TABLE.explain(LOANS[3:], at_most=1, constraints=Bounds({"Amount": (3, 6)}))
    assert found.status[0] == "infeasible" and found.counterfactual.Amount.tolist() == [6]
    assert str(found).startswith("row 3: tried in vain: Amount 10 -> 6;")


def test_a_refusal_is_not_rounded_up_to_an_acceptance():
    def scores(rows):
        return np.where(rows.Amount > 5, 0.498, 0.7)

    found = TableAttribution(scores, LOANS).explain(LOANS[1:2], target=1)
    assert "0.498 -> 0.70, now class 1" in str(found)
