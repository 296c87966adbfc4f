"""The rules that block a row, and its best confidence, against enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LinearRegression, LogisticRegression

from captum_constrained import ConstrainedAttribution, LinearAttribution, TableAttribution
from captum_constrained.explainers import why_not
from captum_constrained.projectors import Bounds, Frozen, Implies, Linear, MaxChanged, Ordered

from .loans import every_row, forest, loans, pipeline

TABLE, LABELS = loans()
GRID = every_row(TABLE)
RULES = [
    Frozen("Home", "Job", "Age"),
    Linear("Amount >= 0.7 * original(Amount)"),
    Bounds({"Price": (None, 4)}, force=False),
    MaxChanged(2),
]
CLAUSES = {
    "Home may not change": lambda row: GRID.Home == row.Home,
    "Job may not change": lambda row: GRID.Job == row.Job,
    "Age may not change": lambda row: GRID.Age == row.Age,
    "Amount >= 0.7 * original(Amount)": lambda row: GRID.Amount >= 0.7 * row.Amount,
    "Price is at most 4": lambda row: GRID.Price <= max(4, row.Price),
    "at most 2 features may change": lambda row: (row != GRID).sum(axis=1) <= 2,
}


@pytest.mark.parametrize("at_least", [None, 0.9])
@pytest.mark.parametrize("model", [forest, LogisticRegression])
def test_blockers_and_best_confidence_match_enumeration(model, at_least):
    model = pipeline(model()).fit(TABLE, LABELS)
    found = TableAttribution(model, TABLE).explain(
        TABLE[:30], "good", at_least=at_least, constraints=RULES
    )
    confidence = model.predict_proba(GRID)[:, 1]
    met = confidence > 0.5 if at_least is None else confidence >= at_least
    stuck = found[found.status == "infeasible"]
    assert len(stuck) >= 5
    for result, (_, row) in zip(stuck, stuck.inputs.iterrows(), strict=True):
        obeys = {words: holds(row).to_numpy() for words, holds in CLAUSES.items()}

        def allowed(lifted, obeys=obeys):
            return np.all([GRID.Age > 0, *(obeys[w] for w in obeys if w not in lifted)], axis=0)

        sets = (each for size in range(7) for each in itertools.combinations(CLAUSES, size))
        smallest = next(each for each in sets if (met & allowed(each)).any())
        (blockers,) = result.blocked_by
        assert len(blockers) == len(smallest) and (met & allowed(blockers)).any()
        assert result.best_confidence[0] == pytest.approx(confidence[allowed(())].max(), abs=0.004)
        assert all(words in result.reason[0] for words in (*blockers, "best confidence"))
    others = found[found.status != "infeasible"]
    assert not any(others.blocked_by) and np.isnan(others.best_confidence).all()


def test_a_regressor_with_per_row_limits():
    rows = pd.DataFrame(np.eye(3, 2), columns=["a", "b"], index=list("xyz"))
    explainer = LinearAttribution(LinearRegression().fit(rows, [3, 4, 0]))
    rules = [Frozen("b"), Bounds({"a": (None, pd.Series([9, 1, 2], list("xyz")))})]
    found = explainer.explain(rows, at_least=10, constraints=rules)
    assert found.status.tolist() == ["optimal", "infeasible", "infeasible"]
    np.testing.assert_allclose(found.best_confidence, [np.nan, 7, 6], atol=0.04)
    # Either rule would do, and a limit is named before a frozen column.
    assert "a way: a is at most" in found.reason[1] and ". The best prediction" in found.reason[1]
    assert [len(each) for each in found.blocked_by] == [0, 1, 1]


def test_no_rule_is_blamed_if_lifting_all_would_not_help():
    model = pipeline(LogisticRegression()).fit(TABLE, LABELS)
    rules = [Frozen("Age"), Ordered({"Job": ["partime", "freelance", "fixed"]})]
    found = LinearAttribution(model, TABLE).explain(
        TABLE[:2], "good", at_least=1 - 1e-12, constraints=rules
    )
    assert found.status.tolist() == ["infeasible"] * 2 and not any(found.blocked_by)
    assert "Lifting" not in found.reason[0] and "learned from data=" in found.reason[0]


def test_a_named_rule_is_not_buried_under_the_learned_ones():
    explainer = TableAttribution(pipeline(LogisticRegression()).fit(TABLE, LABELS), TABLE)
    found = explainer.explain(TABLE[:30], "good", constraints=RULES)
    for reason in found.reason[found.status == "infeasible"]:
        assert reason.endswith("learned from data= were kept too.") and "'Price'" not in reason
    assert "'Amount' is at least 1" in found.question and "infeasible" in found.status


def test_a_forced_row_names_the_rule_that_it_breaks():
    explainer = TableAttribution(pipeline(LogisticRegression()).fit(TABLE, LABELS), TABLE)
    rules, rows = [Implies({"Home": "owner"}, "Age >= 24"), Linear("Amount <= Price")], TABLE[:20]
    found = explainer.explain(rows, "good", constraints=rules)
    broken = {
        "if Home is owner, then Age >= 24": (rows.Home == "owner") & (rows.Age < 24),
        "Amount <= Price": rows.Amount > rows.Price,
    }
    for clause, expected in broken.items():
        assert [clause in reason for reason in found.reason] == expected.tolist() and expected.any()


def test_a_network_on_a_table_names_its_blockers_too():
    data = pd.DataFrame({"pay": [0.0, 2.5, 10.0], "age": [0.0, 0.5, 1.0]})
    model = torch.nn.Linear(2, 1, bias=False).requires_grad_(False)
    model.weight.copy_(torch.tensor([[1.0, 1.0]]))
    found = ConstrainedAttribution(model, "score", data=data).explain(
        data, at_least=6, constraints=Frozen("pay", "age")
    )
    assert found.status.tolist() == ["infeasible", "infeasible", "already_met"]
    assert found.blocked_by.tolist() == [("pay may not change",)] * 2 + [()]
    np.testing.assert_allclose(found.best_confidence, [0, 3, np.nan])


def test_blockers_are_named_even_if_the_search_without_any_rule_gives_up(monkeypatch):
    explainer = TableAttribution(pipeline(LogisticRegression()).fit(TABLE, LABELS), TABLE)
    expected, probe = explainer.explain(TABLE[:30], "good", constraints=RULES), why_not._probe

    def gives_up_without_rules(call, rows):
        call, outcome = probe(call, rows)
        has_rules = len(call.problem.projectors) > 1
        return call, replace(outcome, legal=outcome.legal & has_rules)

    monkeypatch.setattr(why_not, "_probe", gives_up_without_rules)
    found = explainer.explain(TABLE[:30], "good", constraints=RULES)
    assert [*map(len, found.blocked_by)] == [*map(len, expected.blocked_by)] != [0] * 30
