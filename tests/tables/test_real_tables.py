"""Adult, German credit and credit scoring, as deployed."""

import pytest
from sklearn.linear_model import LogisticRegression

from captum_constrained import ForestAttribution, LinearAttribution
from tests.real_tables import TABLES, deployed, is_legal, read_table


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_answers_are_confirmed_and_legal(data, name, linear):
    train, labels, unseen = read_table(name)
    model = deployed(train, LogisticRegression(max_iter=500) if linear else None).fit(train, labels)
    denied, (*_, rules, obeyed) = unseen[model.predict(unseen) == 0][:12], TABLES[name]
    explainer = (LinearAttribution if linear else ForestAttribution)(model, data=train)
    found = explainer.explain(denied, 1, constraints=rules)
    new = found.counterfactual
    assert (model.predict(new) == 1).all() and found.success.all()
    assert (obeyed(denied, new) & is_legal(train, denied, new)).all()
    assert (found.status == "optimal").mean() >= 0.9
