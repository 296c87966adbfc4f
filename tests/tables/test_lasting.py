"""`ranges`, `robust` and `Plausible`, against every row that a small table could hold."""

import itertools
import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import captum_constrained as cc
from captum_constrained import projectors as P

LEVELS = ["none", "part", "full"]
EVERY = pd.DataFrame(
    itertools.product(range(12), range(0, 1500, 100), LEVELS), columns=["years", "amount", "job"]
)
_random = np.random.default_rng(0)
DATA = EVERY[abs(EVERY.amount - 120 * EVERY.years) < 700].sample(400, replace=True, random_state=0)
DATA = DATA.reset_index(drop=True)
_score = (
    DATA.years / 3 - DATA.amount / 300 + DATA.job.map(LEVELS.index) + _random.normal(size=400) / 2
)
LABELS = np.where(_score > 0.6, "good", "bad")
SCALE = {"years": 3, "amount": 400}
STEPS = P.Steps({"amount": 100})
ESTIMATORS = {
    "forest": RandomForestClassifier(6, random_state=0),  # Pure leaves, so votes tie.
    "second forest": RandomForestClassifier(10, random_state=1),
    "booster": GradientBoostingClassifier(n_estimators=12, learning_rate=0.4, random_state=0),
    "linear": LogisticRegression(solver="newton-cholesky"),
    "second linear": LogisticRegression(C=0.02, solver="newton-cholesky"),
    "scorecard": LogisticRegression(solver="newton-cholesky"),
    "smooth": GaussianNB(),
    "detector": IsolationForest(n_estimators=8, contamination=0.3, random_state=0),
}


@cache
def fitted(name):
    steps = [(OneHotEncoder(), ["job"])]
    steps += [(KBinsDiscretizer(5, strategy="uniform"), ["amount"])] * (name == "scorecard")
    columns = make_column_transformer(*steps, remainder="passthrough", sparse_threshold=0)
    return make_pipeline(columns, clone(ESTIMATORS[name])).fit(DATA, LABELS)


@cache
def explainer(name):
    return cc.TableAttribution(fitted(name), data=DATA)


def explain(name, rules=(), rows=None, **options):
    rows = DATA[LABELS == "bad"][:10] if rows is None else rows
    options = {"target": "good", "norm": 1, "scale": SCALE, **options}
    return explainer(name).explain(rows, constraints=[STEPS, *rules], **options)


def sizes(row):
    steps = abs(EVERY[list(SCALE)] - row[list(SCALE)].astype(int)) / pd.Series(SCALE)
    return (steps.sum(axis=1) + (EVERY.job != row.job)).to_numpy()


@cache
def works(name):
    return fitted(name).predict(EVERY) == (1 if name == "detector" else "good")


def places(found):
    return found.counterfactual.merge(EVERY.reset_index())["index"].to_numpy()


def in_box(answer, ranges):
    inside = np.ones(len(EVERY), bool)
    for name, column in EVERY.items():
        ends = ranges.get(name, [answer[name]] * 2)
        if name == "job":
            column, ends = column.map(LEVELS.index), map(LEVELS.index, ends)
        inside &= column.between(*ends)
    return inside


RULES = {
    "none": ([], lambda old: np.ones(len(EVERY), bool)),
    "linear": (
        [P.Linear("amount + 100 * years >= original(amount)"), P.Bounds({"years": (0, 10)})],
        lambda old: (EVERY.amount + 100 * EVERY.years >= old.amount) & (EVERY.years <= 10),
    ),
    "implies": (
        [P.Ordered({"job": LEVELS}), P.Implies({"job": "full"}, "years <= 7")],
        lambda old: (EVERY.job != "full") | (EVERY.years <= 7),
    ),
}


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("name", ["forest", "booster", "linear", "scorecard", "smooth"])
def test_every_combination_in_a_range_works_and_no_range_could_be_wider(name, rules):
    constraints, obeys = RULES[rules]
    found = explain(name, constraints, ranges=True)
    assert any(found.ranges) and found.ranges_proved.any() == (name != "smooth")
    for row, ranges in enumerate(found.ranges):
        old, new = found.inputs.iloc[row], found.counterfactual.iloc[row]
        is_fine = works(name) & obeys(old)
        assert is_fine[in_box(new, ranges)].all()
        for column, step in (("years", 1), ("amount", 100)):
            if new[column] != old[column] and rules != "implies" and name != "forest":
                low, high = ranges.get(column, [new[column]] * 2)
                ends = (low, high + step) if new[column] > old[column] else (low - step, high)
                wider = in_box(new, {**ranges, column: ends})
                assert not is_fine[wider].all() or wider.sum() == in_box(new, ranges).sum()


def test_ranges_of_real_numbers_end_at_the_next_split_or_nowhere():
    tree = DecisionTreeClassifier().fit([[1], [5], [9]], ["no", "yes", "no"])
    found = cc.ForestAttribution(tree).explain([[2.0]], target="yes", ranges=True)
    assert found.ranges[0][0] == pytest.approx((3, 7), abs=0.02) and found.ranges[0][0][1] <= 7
    assert "x[0] 2 -> 3.001 to " in repr(found)
    line = cc.LinearAttribution(LinearRegression().fit([[0], [1]], [0, 2]))
    assert "0 -> 2.001 or more" in repr(line.explain([[0.0]], at_least=4.001, ranges=True))
    found = line.explain([[0.0]], at_least=4, at_most=6, ranges=True)
    assert found.ranges[0][0] == pytest.approx((2, 3), abs=0.02) and found.ranges[0][0][1] <= 3


def test_a_derived_column_follows_through_a_range():
    rows = DATA[DATA.years > 0][["years", "amount"]].astype(float)
    rows = rows.assign(rate=rows.amount / rows.years)
    tree = DecisionTreeClassifier().fit(rows, rows.rate.between(60, 120))
    rules = [P.Derived("rate = amount / years"), P.Frozen("years")]
    found = cc.ForestAttribution(tree, data=rows).explain(
        rows[rows.rate > 150][:5], target=True, constraints=rules, ranges=True
    )
    for years, ranges in zip(found.inputs.years, found.ranges, strict=True):
        low, high = ranges["amount"]
        amounts = np.arange(low - 1, high + 2)
        tried = pd.DataFrame({"years": years, "amount": amounts, "rate": amounts / years})
        assert tree.predict(tried).tolist() == [False, *[True] * (len(amounts) - 2), False]


def test_a_result_shows_its_ranges_and_other_models_everywhere():
    found = explain("linear", [P.Frozen("years", "job")], ranges=True, robust=[fitted("booster")])
    found = pickle.loads(pickle.dumps(found[[bool(each) for each in found.ranges]]))[0]
    (low, high), old = found.ranges[0]["amount"], found.inputs.amount.item()
    confidence = fitted("booster").predict_proba(found.counterfactual)[0, 1]
    assert f"amount {old} -> {low} to {high};" in repr(found) and f"{confidence:.2f}" in repr(found)
    assert "ranges" in found.question and "1 other model" in found.question
    assert found.changes()[["low", "high"]].to_numpy().tolist() == [[low, high]]
    assert found.to_frame().ranges.tolist() == [{"amount": (low, high)}]
    (row,) = json.loads(found.to_json())["rows"]
    assert (row["changes"][0]["low"], row["others_confidence"]) == (low, [confidence])


@pytest.mark.parametrize(
    ("name", "others", "is_exact"),
    [
        ("forest", ["second forest", "booster"], True),
        ("booster", ["forest", "detector"], True),
        ("forest", ["detector"], True),
        ("linear", ["second linear"], True),
        ("linear", ["forest", "detector"], True),
        ("booster", ["second linear"], True),
        ("scorecard", ["forest"], False),
        ("smooth", ["booster", "detector"], False),
    ],
)
def test_the_smallest_change_that_all_models_accept(name, others, is_exact):
    rules = [P.Plausible(detector=fitted("detector"))] * ("detector" in others)
    robust = [fitted(each) for each in others if each != "detector"]
    found, alone = explain(name, rules, robust=robust, ranges=True), explain(name)
    is_fine = np.all([works(each) for each in (name, *others)], axis=0)
    moved = found[found.status != "already_met"]
    smallest = [sizes(row)[is_fine].min() for _, row in moved.inputs.iterrows()]
    assert is_fine[places(moved)].all() and (found.distance > alone.distance).any()
    assert moved.distance == pytest.approx(smallest, rel=1e-9 if is_exact else 0.3)
    assert (moved.lower_bound <= np.add(smallest, 1e-9)).all()
    assert set(moved.status) == {"optimal"} or not is_exact
    for (_, answer), ranges in zip(moved.counterfactual.iterrows(), moved.ranges, strict=True):
        assert is_fine[in_box(answer, ranges)].all()


def test_a_row_that_only_another_model_refuses_needs_a_change():
    rows = EVERY[works("booster") & ~works("forest")][:4]
    found = explain("booster", rows=rows, robust=fitted("forest"))
    assert (
        set(found.status) == {"optimal"}
        and (works("booster") & works("forest"))[places(found)].all()
    )
    stuck = explain("booster", [P.Frozen()], rows=rows, robust=fitted("forest"))
    assert set(stuck.status) == {"infeasible"}


def test_another_model_may_take_other_columns_or_be_a_function():
    narrow = DecisionTreeClassifier(max_depth=3).fit(DATA[["amount", "years"]], LABELS)
    found = explain("forest", robust=[narrow])
    is_fine = works("forest") & (narrow.predict(EVERY[["amount", "years"]]) == "good")
    assert found.distance == pytest.approx(
        [sizes(row)[is_fine].min() for _, row in found.inputs.iterrows()]
    )
    assert set(found.status) <= {"optimal", "already_met"}
    found = explain("forest", robust=lambda rows: np.where(rows.years > 8, "good", "bad"))
    assert found.success.all() and (found.counterfactual.years > 8).all()


@pytest.mark.parametrize("name", ["forest", "linear", "smooth"])
def test_changes_survive_fresh_refits(name):
    refits = cc.Refits(DATA, LABELS, share=0.9, count=8, fraction=0.6)
    found, alone = explain(name, robust=refits), explain(name)
    models = list(refits.fitted(fitted(name)))
    unseen = [model.predict(found.counterfactual) == "good" for model in models[-8:]]
    assert found.success.all() and found.refit_share == pytest.approx(np.mean(unseen, axis=0))
    assert "of unseen refits" in repr(found) and "90% of refits" in found.question
    assert (found.lower_bound <= alone.distance + 1e-9).all() or name == "smooth"
    fresh = list(
        cc.Refits(DATA, LABELS, count=3, fraction=0.6, random_state=1).fitted(fitted(name))
    )
    new, old = (
        np.mean([model.predict(each.counterfactual) == "good" for model in fresh])
        for each in (found, alone)
    )
    assert new >= 0.8 and (new > old or old == 1)


def test_plausible_fits_its_own_detector_and_is_named_when_it_blocks(tmp_path):
    data = pd.DataFrame(_random.normal(size=(300, 1)) + _random.normal(size=(300, 2)) / 10)
    model = DecisionTreeClassifier(max_depth=1).fit(data, data[0] > 0.8)
    forest, rows = cc.ForestAttribution(model, data=data), data[data[0] < -1][:4]
    (tmp_path / "policy.toml").write_text("plausible = true")
    found = forest.explain(rows, constraints=P.load_rules(tmp_path / "policy.toml"))
    assert set(found.status) == {"optimal"} and "as usual as 90%" in found.question
    assert (found.counterfactual[1] > rows[1]).all() and forest.explain(rows).changed == [[0]] * 4
    stuck = forest.explain(rows, constraints=[P.Plausible(), P.Frozen(1)])
    assert set(stuck.status) == {"infeasible"} and "as usual as" in stuck.blocked_by[0][0]


def test_networks_on_tables():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    first, second = (
        lambda x, at=at: torch.stack([torch.full_like(x[:, 0], 0.5), x[:, at]], 1) for at in (0, 1)
    )
    method, rows = cc.ConstrainedAttribution(first, data=data), data[(data < 0).all(axis=1)][:3]
    found = method.explain(rows, target=1, robust=[second], ranges=True, constraints=P.Plausible())
    assert set(found.status) == {"found"} and "are not proved" in repr(found)
    np.testing.assert_allclose(found.counterfactual, 0.5, atol=0.03)
    assert all(low > 0.5 for ranges in found.ranges for low, _ in ranges.values())
    with pytest.raises(ValueError, match="robust has other outputs"):
        method.explain(rows, robust=lambda x: x[:, [0, 1, 1]])
    with pytest.raises(TypeError, match="Refits needs a scikit-learn estimator"):
        method.explain(rows, robust=cc.Refits(data, data.a > 0))
    for option in ({"robust": [second]}, {"ranges": True}, {"constraints": P.Plausible()}):
        with pytest.raises(ValueError, match="is for the rows of a table"):
            cc.ConstrainedAttribution(first).explain(torch.zeros(1, 2), **option)


def test_what_cannot_be_obeyed_is_refused():
    numbers, rows = DATA[["years", "amount"]], DATA[:1]
    tree = DecisionTreeClassifier().fit(numbers, LABELS == "good")
    forest = cc.ForestAttribution(tree)
    for call, message in [
        (lambda: explain("forest", robust=[tree]), "has the classes"),
        (lambda: explain("forest", robust=[DecisionTreeClassifier()]), "robust has a model"),
        (lambda: explain("forest", robust=[cc.Refits(DATA, LABELS)]), "by itself"),
        (lambda: explain("forest", [P.Plausible(detector=tree)]), "outlier detector"),
        (lambda: explain("forest", [P.Implies({"job": "full"}, P.Plausible())]), "then may only"),
        (lambda: forest.explain(rows, constraints=P.Plausible()), "needs data="),
        (lambda: forest.explain(rows, robust=tree, method="greedy"), "method='greedy'"),
        (lambda: forest.attribute(rows, ranges=True), "attribute returns no ranges"),
        (lambda: cc.Refits(DATA, LABELS, share=95), "share must be"),
        (lambda: cc.Refits(DATA, LABELS[1:]), "y must have"),
        (lambda: P.Plausible(1), "share must be"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_a_model_that_cannot_be_trained_again_has_no_refits():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(fitted("forest"))
    with pytest.raises(ValueError, match="FrozenEstimator"):
        cc.TableAttribution(frozen).explain(DATA[:1], robust=cc.Refits(DATA, LABELS))


def test_a_range_follows_a_derived_column_along_its_curve():
    """The tree accepts every real row up to 20, and refuses pairs that the formula rules out."""
    amounts = np.arange(1, 41)
    real = pd.DataFrame({"amount": amounts, "square": amounts**2})
    impossible = real.assign(square=(amounts - 1) ** 2)
    labels = np.r_[amounts <= 20, np.zeros(40, bool)]
    model = DecisionTreeClassifier(random_state=0).fit(pd.concat([real, impossible]), labels)
    found = cc.TableAttribution(model, data=real).explain(
        real[30:31], True, constraints=P.Derived("square = amount * amount"), ranges=True
    )
    assert found.ranges[0]["amount"] == (1, 20) and found.ranges_proved[0]
