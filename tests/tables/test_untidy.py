"""Tables and arguments as people really pass them."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import ForestAttribution, LinearAttribution, NotMetWarning
from captum_constrained.projectors import (
    Ball,
    Bounds,
    Categories,
    Fill,
    Frozen,
    Implies,
    IncreaseOnly,
    Linear,
)

from .loans import NUMBERS, forest, loans, pipeline

TABLE, LABELS = loans()
GAPPY, _ = loans(gaps=True)
GOAL = {"target": "good", "at_least": 0.8}
both = pytest.mark.parametrize(
    ("explainer", "model"), [(ForestAttribution, forest), (LinearAttribution, LogisticRegression)]
)


@both
def test_numbers_in_object_columns_are_numbers(explainer, model):
    fitted = pipeline(model()).fit(TABLE, LABELS)
    expected = explainer(fitted, TABLE).explain(TABLE[:5], **GOAL)
    loose = TABLE.astype(object).assign(Price=TABLE.Price.map(Decimal))
    found = explainer(fitted, loose).explain(loose[:5], **GOAL)
    np.testing.assert_allclose(found.distance, expected.distance)
    assert explainer(fitted).explain(loose[:1], constraints=Frozen("Home", "Job")).success


@both
def test_ids_and_times_are_carried_cheaply(explainer, model):
    table = pd.concat([TABLE] * 3, ignore_index=True)
    table = table.assign(id=[f"c{n}" for n in range(1800)], at=pd.date_range("2020", periods=1800))
    fitted = pipeline(model()).fit(table, np.tile(LABELS, 3))
    rows = table.assign(note="x", ratio=np.inf)
    found = explainer(fitted, table).explain(rows, "good", at_least=0.001)
    assert found.success.all() and found.counterfactual.iloc[:, 5:].equals(rows.iloc[:, 5:])
    assert explainer(fitted, table).explain(rows[:3], **GOAL).success.all()


@both
def test_a_series_with_a_missing_category(explainer, model):
    fitted = pipeline(model()).fit(GAPPY, LABELS)
    rows = GAPPY[GAPPY.Job.isna()][:1]
    for data in (GAPPY, None):
        method = explainer(fitted, data)
        assert method.explain(rows.iloc[0]).distance == pytest.approx(method.explain(rows).distance)


@both
def test_constraints_on_dummies(explainer, model):
    dummies = pd.get_dummies(TABLE)
    method = explainer(model().fit(dummies / 1, LABELS), dummies)
    rows = dummies[~dummies.Home_owner][:15]
    free = method.explain(rows, norm=1, **GOAL)
    assert free.counterfactual.Home_owner.any()
    for options in (
        {"constraints": Categories({"Home_owner": [False]})},
        {"constraints": Implies({"Home_owner": True}, "Age >= 99")},
        {"scale": {"Home_rent": 0.01}},
    ):
        found = method.explain(rows, norm=1, **GOAL, **options)
        assert not found.counterfactual.Home_owner.any() and "not_found" not in found.status
    sets = [
        {name.partition("_")[0] for name in names}
        for names in method.alternatives(rows[:1], 4).changed
    ]
    assert len(sets) > 1 and not any(a <= b for a in sets for b in sets if a is not b)


def test_dummies_with_overlapping_prefixes():
    table = pd.get_dummies(TABLE.rename(columns={"Job": "Home_type"})).assign(
        Home_old=TABLE.Age > 24
    )
    found = ForestAttribution(forest().fit(table, LABELS), table).explain(table[:30])
    assert found.one_hot == ((3, 4, 5, 6), (7, 8, 9))


@both
@pytest.mark.parametrize("rule", [Frozen("Price"), IncreaseOnly("Price")])
def test_filling_a_continuous_gap(explainer, model, rule):
    table = GAPPY.assign(Price=GAPPY.Price + 0.25)
    method = explainer(pipeline(model()).fit(table, LABELS), table)
    rows = table[table.Price.isna()][:15]
    found = method.explain(rows, constraints=[Fill("Price"), rule], **GOAL)
    same = method.explain(
        rows, constraints=[] if isinstance(rule, Frozen) else Fill("Price"), **GOAL
    )
    np.testing.assert_allclose(found.lower_bound, same.lower_bound)
    assert "not_found" not in found.status


def test_a_rule_does_not_read_a_missing_level_as_a_number():
    table = GAPPY[["Age", "Price"]]
    model = make_pipeline(pre.OneHotEncoder(), forest()).fit(table, LABELS)
    method, rows = ForestAttribution(model, table), table[table.Price.isna()][:5]
    for extra in ([], [Fill()]):
        found = method.explain(rows, constraints=[Linear("Price >= 6"), *extra], at_least=0)
        assert set(found.status) == {"already_met"}
    filled = method.explain(rows, "good", constraints=[Linear("Price <= 7"), Fill()]).counterfactual
    assert filled.Price.notna().any() and not (filled.Price > 7).any()


def test_downcast_frames():
    table = TABLE[NUMBERS].astype({"Age": "int8", "Amount": "int16", "Price": "float32"})
    table["Price"] += np.random.default_rng(0).random(600, np.float32)
    model = make_pipeline(pre.StandardScaler(), forest()).fit(table, LABELS)
    found = ForestAttribution(model, table).explain(table[:80])
    assert set(found.status) == {"optimal"} and found.counterfactual.dtypes.equals(table.dtypes)
    with pytest.raises(ValueError, match="'Price' is float16"):
        ForestAttribution(model).explain(table.astype({"Price": "float16"}))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("scaled", [False, True])
def test_linear_models_in_float32(scaled):
    X, y = load_breast_cancer(return_X_y=True)
    X = X.astype(np.float32)
    model = make_pipeline(*[pre.StandardScaler()] * scaled, LogisticRegression()).fit(X, y)
    found = LinearAttribution(model, X).explain(X[:60])
    assert (model.predict(found.counterfactual) != model.predict(X[:60])).all()


def test_whole_numbers_typed_into_a_continuous_column():
    table = pd.DataFrame({"ratio": np.linspace(0, 0.9, 50)})
    method = ForestAttribution(DecisionTreeClassifier().fit(table, table.ratio > 0.5), table)
    assert 0.49 < method.explain(pd.DataFrame([{"ratio": 0}])).counterfactual.ratio[0] < 0.52
    listed = method.explain(table[:1], constraints=Categories({"ratio": [0, 7]}))
    assert listed.counterfactual.ratio[0] == 7


def test_arguments_are_matched_by_name_and_by_row():
    method = ForestAttribution(pipeline(forest()).fit(TABLE, LABELS), TABLE)
    rows, numbers = TABLE[:10].iloc[:, ::-1], TABLE[NUMBERS]
    found = method.explain(rows, constraints=Bounds(numbers.min() + 2, numbers.max()), at_least=0)
    assert found.counterfactual[NUMBERS].equals(rows[NUMBERS].clip(lower=numbers.min() + 2, axis=1))
    with pytest.raises(ValueError, match="lower has no entry for the column 'Price'"):
        method.explain(rows, constraints=Bounds(numbers.min()[:2]))
    with pytest.raises(ValueError, match="target has 2 rows but the inputs have 10"):
        method.explain(rows, ["good", "bad"])


def test_gaps_in_data_that_the_model_never_saw():
    table = GAPPY[NUMBERS].sort_values("Price", na_position="first")
    model = GradientBoostingClassifier(n_estimators=5).fit(TABLE[NUMBERS], LABELS)
    assert ForestAttribution(model, table).explain(table.dropna()[:3]).success.all()


def test_an_imputers_placeholder_is_no_destination():
    encode = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="gap"), pre.OneHotEncoder()
    )
    model = pipeline(forest(), categories=encode).fit(GAPPY, GAPPY.Job.isna())
    found = ForestAttribution(model).explain(GAPPY.dropna()[:5], constraints=Frozen(NUMBERS))
    assert set(found.status) == {"infeasible"}


def test_an_unreachable_goal_still_gives_an_attribution():
    X = np.repeat(np.arange(4.0), 10)[:, None]
    tree = DecisionTreeClassifier().fit(X, np.tile(np.arange(10), 4) < 1 + 2 * X[:, 0])
    with pytest.warns(NotMetWarning, match="No allowed change"):
        heat = ForestAttribution(tree).attribute([[0.0]], True, at_least=0.9)
    assert heat.item() == pytest.approx(2.5)


def test_the_cases_of_a_row_share_its_budget():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 6))
    method = ForestAttribution(forest().fit(X, X.sum(1) > 0), X)
    found = method.explain(
        np.full((1, 6), np.nan), True, at_least=1, constraints=Fill(), max_steps=10
    )
    assert found.iterations[0] < 25


def test_linear_alternatives_and_a_cheap_pickle():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    method = LinearAttribution(
        make_pipeline(pre.StandardScaler(), LogisticRegression()).fit(X, y), X
    )
    assert len(method.alternatives(X.iloc[40])) == 3
    found = method.explain(X[:30], norm=1)
    assert len(repr(pickle.loads(pickle.dumps(found))[25])) == len(repr(found[25]))


@both
def test_a_ball_beside_gaps_and_flags(explainer, model):
    table = GAPPY[NUMBERS].assign(owner=GAPPY.Home == "owner")
    for columns in (NUMBERS, [*NUMBERS, "owner"]):
        data = table[columns]
        method = explainer(make_pipeline(SimpleImputer(), model()).fit(data, LABELS), data)
        rows = data[data.Price.isna()][:8]
        free, roomy = method.explain(rows), method.explain(rows, constraints=Ball(50))
        np.testing.assert_allclose(roomy.distance, free.distance)
        assert roomy.success.tolist() == free.success.tolist()
        assert (
            np.linalg.norm(method.explain(rows, constraints=Ball(1.5)).delta, axis=1) <= 1.5
        ).all()
