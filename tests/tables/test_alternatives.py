"""Several changes to each row."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.projectors import Bounds, Frozen, MaxChanged

from .loans import every_row, forest, loans, pipeline, steps

TABLE, LABELS = loans()
GOAL = {"target": "good", "at_least": 0.8, "norm": 1}


@pytest.fixture(scope="module", params=["forest", "linear"])
def explainer(request):
    if request.param == "forest":
        return ForestAttribution(pipeline(forest()).fit(TABLE, LABELS), TABLE)
    return LinearAttribution(pipeline(LogisticRegression()).fit(TABLE, LABELS), TABLE)


def is_new(change, earlier):
    """`change` and `earlier` are signed, scaled steps."""
    used, known = set(change.nonzero()[0]), set(earlier.nonzero()[0])
    shared = np.minimum(abs(change), abs(earlier))[change * earlier > 0].sum()
    return not (used <= known or known <= used) and shared < 0.75 * abs(change).sum()


@pytest.mark.parametrize("position", [0, 1, 2])
def test_they_match_enumeration(explainer, position):
    row = TABLE[explainer.model.predict(TABLE) == "bad"].iloc[position]
    found = explainer.alternatives(row, n=3, **GOAL)
    assert len(found) >= 2 and found.success.all()

    def signed(rows):
        signs = [np.sign(rows[n] - row[n]) if n in ("Age", "Amount", "Price") else 1 for n in TABLE]
        return steps(rows, row, TABLE) * np.transpose(np.broadcast_arrays(*signs))

    grid = every_row(TABLE)
    change = signed(grid)[explainer.model.predict_proba(grid)[:, 1] >= 0.8]
    # The candidates are the cheapest change within each set of columns.
    masks = itertools.product([False, True], repeat=5)
    within = [change[(change[:, ~np.array(mask)] == 0).all(1)] for mask in masks]
    cheapest = [some[abs(some).sum(1).argmin()] for some in within if len(some)]
    offered = signed(found.counterfactual)
    for count, distance in enumerate(found.distance):
        new = [one for one in cheapest if all(is_new(one, old) for old in offered[:count])]
        assert distance == pytest.approx(min(abs(one).sum() for one in new))


def test_a_token_variation_is_not_offered():
    """`a` does nearly all the work, and any of the others can top it up."""
    columns = pd.DataFrame(np.eye(5, 4), columns=list("abcd"))
    model = LinearRegression().fit(columns, [10, 2, 1.9, 1.8, 0])
    rules = Bounds({"a": (0, 0.99)})
    found = LinearAttribution(model).alternatives(columns[4:], at_least=10, constraints=rules)
    assert found.changed == [["a", "b"], ["c"], ["d"]]


def test_many_rows_get_what_each_gets_alone(explainer):
    rows = TABLE[:7]
    levels = pd.Series([0.8, 0.7, 0.9, 0.01, 1.0, 0.8, 0.75], rows.index)[::-1]
    options = {"target": "good", "norm": 1, "constraints": MaxChanged(2)}
    found = explainer.alternatives(rows, 2, at_least=levels, **options)
    alone = [
        explainer.alternatives(rows.loc[[label]], 2, at_least=levels[label], **options)
        for label in rows.index
    ]
    assert {"already_met", "optimal"} < set(found.status) and len(found) > len(rows)
    assert found.index.tolist() == [label for each in alone for label in each.index]
    assert found.counterfactual.equals(pd.concat([each.counterfactual for each in alone]))


def test_a_row_with_no_change_says_why(explainer):
    row = TABLE[explainer.model.predict(TABLE) == "bad"][:1]
    found = explainer.alternatives(row, constraints=Frozen(), **GOAL)
    assert found.status.tolist() == ["infeasible"] and "may not change" in found.reason[0]
    assert len(explainer.alternatives(TABLE[:0], **GOAL)) == 0
