"""`summary(by=...)`, on a model whose costs can be worked out by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from captum_constrained import LinearAttribution
from captum_constrained.projectors import Bounds, Frozen

PEOPLE = pd.DataFrame(
    {"income": [9.0, 4, 2, 1, 3, 0, 0], "debt": [0.0, 0, 0, 9, 1, 9, 9]}, index=list("abcdefg")
)
REGION = pd.Series(["north"] * 4 + ["south"] * 2 + [None], PEOPLE.index, name="region")


def explained(rows):
    """Accepted when income - debt > 5, with income at most 10."""
    model = LogisticRegression().fit(rows, [1, 0, 0, 0, 0, 0, 0])
    model.coef_, model.intercept_ = np.array([[1.0, -1]]), np.array([-5.0])
    rules = [Frozen([1]), Bounds(0, 10)]
    return LinearAttribution(model).explain(rows, target=1, constraints=rules, scale=1)


@pytest.fixture(scope="module")
def found():
    return explained(PEOPLE)


def test_share_without_recourse_and_cost_among_the_rest(found):
    groups = found.summary(by=REGION).groups
    assert (
        groups.index.tolist() == ["north", "south", "(missing)"] and groups.index.name == "region"
    )
    assert groups.rows.tolist() == [4, 2, 1] and groups.already_met.tolist() == [1, 0, 0]
    np.testing.assert_allclose(groups.without_recourse, [1 / 3, 1 / 2, 1])
    np.testing.assert_allclose(groups.median_cost, [2, 3, np.nan], rtol=1e-3)
    np.testing.assert_allclose(groups.cost_q3, [2.5, 3, np.nan], rtol=1e-3)


def test_rows_with_one_cause_are_counted_together_whatever_their_best_confidence():
    found = explained(PEOPLE.assign(debt=[0.0, 0, 0, 6, 1, 7, 8]))
    assert len(set(found.reason[~found.success])) == 3 and found.summary().reasons.tolist() == [3]


def test_a_series_is_matched_by_index_and_anything_else_by_position(found):
    expected = found.summary(by=REGION).groups
    longer = pd.concat([REGION[::-1], pd.Series({"z": "east"}, name="region")])
    for by in (longer, REGION.to_numpy(), REGION.tolist(), REGION.to_frame()):
        np.testing.assert_array_equal(found.summary(by=by).groups, expected)
    assert found[4:].summary(by=REGION).groups.rows.tolist() == [2, 1]
    assert found.summary(by=torch.arange(7) % 2).groups.rows.to_dict() == {0: 4, 1: 3}
    unlabelled = explained(PEOPLE.to_numpy()).summary(by=REGION)
    np.testing.assert_array_equal(unlabelled.groups, expected)


def test_columns_combinations_and_the_order_of_categories(found):
    assert found.summary(by="debt").groups.rows.to_dict() == {0: 3, 1: 1, 9: 3}
    both = found.summary(by=["debt", "income"])
    assert both.groups.rows[9, 0] == 2 == both[9, 0].counts["infeasible"]
    bands = pd.cut(PEOPLE.income, [-1, 2, 5, 6, 9], labels=["low", "middle", "unused", "high"])
    assert found.summary(by=bands).groups.index.tolist() == ["low", "middle", "high"]


def test_it_prints_plots_and_pickles(found):
    summary = pickle.loads(pickle.dumps(found.summary(by=REGION.replace("south", "<b>$x$"))))
    assert "33.3%" in repr(summary) and "<b>" not in summary._repr_html_()
    assert summary["north"].features.changed["income"] == 2
    shares = summary.plot().axes[0]
    assert [text.get_text() for text in shares.texts][1:] == ["33% (1 of 3)", "100% (1 of 1)"]
    assert summary.plot(top=1).get_suptitle() == "The 1 largest of 3 groups"
    assert found[:1].summary(by="predicted").plot()._repr_png_()


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        ("incme", "Did you mean 'income'"),
        ("labels", "not a column"),
        ([1, 2], "each of the 7 rows, got 2"),
        (REGION[1:], "has no row 'a'"),
        (len, "one value for each row"),
    ],
)
def test_bad_groups_are_refused(found, by, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        found.summary(by=by)
