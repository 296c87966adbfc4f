"""Times, ids and large float32 values, checked in Python's exact arithmetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.projectors import Bounds, Frozen, Linear

from ..hardening.cases import logistic

NANO, MICRO, SECONDS = 17 * 10**17, 17 * 10**14, 17 * 10**8
COLUMNS = [
    (SECONDS, 10**5, "int64"),
    (SECONDS, 10**5, "float32"),
    (MICRO, 10**3, "int64"),
    (MICRO, 10**3, "float64"),
    (NANO, 10**5, "int64"),
    (-NANO, 10**16, "Int64"),
    (10**19, 10**16, "uint64"),
]


def fitted(kind, base, span, dtype):
    random = np.random.default_rng(0)
    offsets = random.integers(0, span, (200, 2))
    X = pd.DataFrame([[base + int(v) for v in row] for row in offsets], columns=["start", "end"])
    X = X.astype(dtype).assign(k=random.integers(0, 9, 200).astype(np.float32))
    last = DecisionTreeClassifier(max_depth=3, random_state=0) if kind == "tree" else None
    model = make_pipeline(StandardScaler(), last or LogisticRegression())
    model.fit(X, offsets[:, 0] / span + X.k / 20 > 0.7)
    return X, model, (ForestAttribution if last else LinearAttribution)(model, data=X)


@pytest.mark.parametrize(("base", "span", "dtype"), COLUMNS)
@pytest.mark.parametrize("kind", ["tree", "linear"])
def test_answers_exist_and_obey_their_rule_exactly(kind, base, span, dtype):
    X, model, explainer = fitted(kind, base, span, dtype)
    rows = X[:6]
    found = explainer.explain(rows, constraints=Frozen("end"))
    assert found.success.all()
    assert found.counterfactual.end.equals(rows.end)
    for norm in (1, 2):
        found = explainer.explain(rows, constraints=Linear("start + 3 <= end"), norm=norm)
        new = found.counterfactual
        assert found.success.all()
        assert new.dtypes.equals(rows.dtypes)
        assert all(int(a) + 3 <= int(b) for a, b in zip(new.start, new.end, strict=True))
        assert (model.predict(new) != model.predict(rows)).all()


@pytest.mark.parametrize("base", [SECONDS, MICRO, NANO])
@pytest.mark.parametrize("kind", ["tree", "linear"])
def test_one_unit_decides_a_rule(kind, base):
    _, model, explainer = fitted(kind, base, 10**5, "int64")
    rows = pd.DataFrame({"start": [base + 9, base + 10, base + 11], "end": base + 10})
    rows["k"] = np.float32(0)
    assert not model.predict(rows).any()
    for rule, holds in [("start <= end", [1, 1, 0]), ("start == end", [0, 1, 0])]:
        rules = [Linear(rule), Frozen("start", "end")]
        found = explainer.explain(rows, False, at_least=0.5, constraints=rules)
        assert found.success.tolist() == holds


def test_a_bound_is_not_excused_by_a_float32_neighbour():
    X, _, explainer = fitted("tree", SECONDS, 10**5, "int64")
    floor = int(X.end[0]) + 5
    found = explainer.explain(X[:1], constraints=Bounds({"end": (floor, None)}))
    assert found.counterfactual.end[0] == floor


def test_a_bound_between_two_floats_is_kept():
    X, _, explainer = fitted("tree", NANO, 10**5, "int64")
    floor = NANO + 256 * 400 + 100
    found = explainer.explain(X[:1], constraints=Bounds({"end": (floor, floor + 10**4)}))
    assert found.success[0]
    assert found.counterfactual.end[0] >= floor


def test_no_proof_skips_the_integers_between_floats():
    X = pd.DataFrame({"id": NANO + 256 * np.arange(40)})
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X, np.arange(40) > 20)
    found = ForestAttribution(model, data=X).explain(X[15:16], scale=[1.0])
    every = pd.DataFrame({"id": X.id[15] + np.arange(3000)})
    assert found.status[0] == "found"
    assert found.lower_bound[0] <= model.predict(every).argmax() < found.distance[0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_margin_for_rounding_is_not_called_optimal(dtype):
    base = 10**6 if dtype == "float32" else 10**12
    line = LinearRegression().fit([[0.0], [1.0]], [0.0, 1.0])
    found = LinearAttribution(line).explain(np.array([[base + 0.5]], dtype), at_least=base + 10.5)
    assert found.lower_bound[0] <= 10.001
    assert found.distance[0] == pytest.approx(10, abs=0.25)  # Four steps of float32.


def test_long_ids_stay_distinct_as_categories():
    X = pd.DataFrame({"id": NANO + np.arange(30) % 3})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, X.id == NANO + 2)
    assert ForestAttribution(model, data=X).explain(X[:1]).counterfactual.id[0] == NANO + 2


def test_a_float32_column_does_not_loosen_the_bounds_of_another():
    X = pd.DataFrame(
        {"time": 1.7e9 + np.arange(20) + 0.5, "rate": np.linspace(0, 1, 20, dtype="f4")}
    )
    forest = ForestAttribution(DecisionTreeClassifier().fit(X, X.rate > 0.5))
    found = forest.explain(X[:1], constraints=Bounds({"time": (1.7e9 + 5, None)}))
    assert found.success[0] and found.counterfactual.time[0] >= 1.7e9 + 5


@pytest.mark.parametrize(
    "rule", [Linear("change(a) + change(b) <= 0"), Linear([[1, 1]], 0, change=True)]
)
def test_a_rule_on_changes_holds_on_long_ids(rule):
    X = pd.DataFrame(
        2**60 + np.random.default_rng(0).integers(10**13, size=(40, 2)), columns=["a", "b"]
    )
    is_high = X.a > X.a.median()
    found = ForestAttribution(DecisionTreeClassifier().fit(X, is_high)).explain(
        X[~is_high], constraints=rule, norm=1
    )
    change = found.counterfactual - X[~is_high]
    assert found.success.all() and not found.forced.any() and (change.a + change.b <= 0).all()
    assert (found.delta == change).all(axis=None)
    assert list(found.distance) == list(change.abs().sum(axis=1))


def test_a_long_id_is_not_set_near_its_only_allowed_value():
    X = pd.DataFrame({"id": 2**60 + 1 + 10**13 * np.arange(20)})
    forest = ForestAttribution(DecisionTreeClassifier().fit(X, np.arange(20) > 9), data=X)
    found = forest.explain(X[:1], constraints=Bounds({"id": (X.id.max(), X.id.max())}))
    assert found.status[0] == "not_found" or found.counterfactual.id[0] == X.id.max()


@pytest.mark.parametrize("rules", [[], [Linear("time <= 2000000000")]])
def test_a_coarse_float32_is_not_moved_for_nothing(rules):
    row = pd.DataFrame({"assets": np.float32([5e9]), "time": 0.0})
    model = logistic([1e-9, 1e-3], -6)
    model.feature_names_in_ = row.columns.to_numpy()
    found = LinearAttribution(model).explain(row, constraints=rules)
    # One float32 step of assets is 512, and gains next to nothing.
    assert list(found.changed[0]) == ["time"] and found.distance[0] == pytest.approx(1000, 1e-2)


def test_two_ids_that_cost_the_same_to_move_are_proved_at_once():
    X = pd.DataFrame({"start": 10**9 + np.arange(0, 6400, 64), "end": 10**9})
    forest = ForestAttribution(DecisionTreeClassifier().fit(X, np.arange(100) > 50))
    found = forest.explain(X[-1:], norm=1, constraints=Linear("start <= end"), max_steps=100)
    assert found.status[0] == "optimal" and found.distance[0] == X.start[99] - X.end[99]


def test_a_float32_row_is_found_between_a_rule_and_the_goal():
    X = np.random.default_rng(0).normal(size=(60, 3)).astype("float32")
    model = LinearRegression().fit(X, X @ np.float32([1, 1.2, 0.1]))
    rule, levels = Linear([[1, 1, 0]], 0.3, change=True), model.predict(X) + 1.0
    found = LinearAttribution(model).explain(X, at_least=levels, constraints=rule)
    assert found.success.all()


def test_nothing_is_proved_where_only_rounding_tells_classes_apart():
    model = logistic([[0.14], [0.14 + 2e-16], [0.14]], [2, 0, 0])
    assert LinearAttribution(model).explain([[0.0]], target=1).status[0] in ("found", "not_found")
