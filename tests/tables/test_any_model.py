"""TableAttribution on models that cannot be read, against enumeration and closed forms."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, OneClassSVM
from torch import nn

from captum_constrained import ForestAttribution, LinearAttribution, TableAttribution
from captum_constrained import projectors as P

random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": random.integers(18, 70, 300),
        "income": random.normal(50, 12, 300),
        "debt": random.normal(20, 6, 300),
    }
)
Y = (X.income - X.debt + random.normal(0, 3, 300) > 36).to_numpy() * 1
MIXED = X.assign(
    job=random.choice(["clerk", "cook", "pilot"], 300), zone=random.choice([1, 5, 9], 300)
)
MIXED.loc[::7, "debt"] = np.nan
GOOD = np.where(Y | (MIXED.job == "pilot") & (MIXED.zone == 9), "good", "bad")
SMALL = pd.DataFrame(itertools.product(range(8), range(9), "abc"), columns=["n", "m", "kind"])


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def encoded(model):
    levels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return make_pipeline(
        make_column_transformer((levels, ["job", "zone"]), remainder=numbers), model
    )


def with_ratio(rows):
    return rows.assign(ratio=rows.debt / rows.income)


def trees():
    return RandomForestClassifier(10, max_depth=4, random_state=0)


class Rule(BaseEstimator):
    def fit(self, *_):
        return self

    def predict(self, rows):
        return (rows.income - rows.debt > 36).to_numpy() * 1


UNREADABLE = {
    "svm": scaled(SVC()),
    "calibrated": CalibratedClassifierCV(scaled(LogisticRegression()), cv=2),
    "hard_vote": VotingClassifier([("a", GaussianNB()), ("b", KNeighborsClassifier())]),
    "ratio": make_pipeline(FunctionTransformer(with_ratio), scaled(LogisticRegression())),
    "cutoff": FixedThresholdClassifier(GaussianNB(), threshold=0.2),
    "own_class": Rule(),
    "novelty": scaled(OneClassSVM(nu=0.2)),
    "clusters": KMeans(2, random_state=0),
}


def assert_no_change_can_go(predict, rows, changed, wanted):
    for name in rows:
        moved = (changed[name] != rows[name]) & rows[name].notna()
        if moved.any():
            assert (predict(changed.assign(**{name: rows[name]})[moved]) != wanted).all()


@pytest.mark.parametrize("model", UNREADABLE.values(), ids=UNREADABLE)
def test_every_kind_of_model_gets_a_lean_answer(model):
    rows = X[model.fit(X, Y).predict(X) != 1][:4]
    found = TableAttribution(model, X).explain(rows, target=1)
    assert (model.predict(found.counterfactual) == 1).all()
    assert set(found.status) == {"found"} and set(found.method) == {"scores"}
    assert found.why_not_exact[0] and found.why_not_exact[0] in str(found)
    assert_no_change_can_go(model.predict, rows, found.counterfactual, 1)


@pytest.mark.parametrize("norm", [0, 1, 2])
@pytest.mark.parametrize("last", [trees(), LogisticRegression()], ids=["forest", "linear"])
def test_scores_come_close_to_the_proved_optimum(last, norm):
    model = encoded(last).fit(MIXED, GOOD)
    table, rows = TableAttribution(model, MIXED), MIXED[model.predict(MIXED) == "bad"][:12]
    rules = [P.Frozen("age"), P.Linear("change(income) <= 15")] * (norm == 1)
    exact, found = (
        table.explain(rows, "good", norm=norm, constraints=rules, method=method)
        for method in (None, "scores")
    )
    assert set(exact.method) == {"exact"} and set(exact.why_not_exact) == {""}
    assert set(exact.status) <= {"optimal", "infeasible"}
    assert (found.success == exact.success).all()
    ratios = found.distance[exact.success] / exact.distance[exact.success]
    assert ratios.min() > 1 - 1e-6 and np.median(ratios) < 1.01 and ratios.mean() < 1.1
    assert found.counterfactual.debt.isna().equals(rows.debt.isna())


def test_a_category_of_numbers_stays_one():
    model = encoded(SVC()).fit(MIXED, GOOD)
    rows = MIXED[(model.predict(MIXED) == "bad") & (MIXED.job == "pilot")]
    frozen = P.Frozen("age", "income", "debt")
    found = TableAttribution(model, MIXED).explain(rows, "good", constraints=frozen)
    assert set(found.status) == {"optimal", "infeasible"}
    assert set(found.counterfactual.zone) <= {1, 5, 9}
    assert set(found.distance[found.success]) == {1}


@pytest.mark.parametrize("norm", [0, 1, 2])
def test_a_small_set_is_covered(norm):
    """The answers are needles, which nothing but trying every point would find for sure."""
    needles = SMALL.iloc[[50, 137]]

    def model(rows):
        return pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(needles))

    rows, rules = SMALL[3::11], [P.IncreaseOnly("n"), P.MaxChanged(2)]
    found = TableAttribution(model, SMALL).explain(rows, True, norm=norm, constraints=rules)
    for row, answer in zip(rows.itertuples(), found, strict=True):
        steps = np.c_[
            (needles.n - row.n) / SMALL.n.std(ddof=0),
            (needles.m - row.m) / SMALL.m.std(ddof=0),
            needles.kind != row.kind,
        ]
        sizes = np.linalg.norm(steps, norm, axis=1)[(steps[:, 0] >= 0) & (steps == 0).any(1)]
        assert answer.distance[0] == pytest.approx(sizes.min(initial=np.inf))
        assert answer.status[0] == ("optimal" if len(sizes) else "infeasible")


@pytest.mark.parametrize(
    "options",
    [
        {"constraints": P.Steps({"income": 5, "debt": 2.5})},
        {"constraints": [P.Ordered({"job": ["cook", "clerk", "pilot"]}), P.IncreaseOnly("job")]},
        {"scale": {"income": {"up": 1, "down": 9}, "debt": {"down": 30, "up": 1}}},
        {"constraints": [P.Implies({"job": "pilot"}, "age >= 60"), P.MaxChanged(2)]},
    ],
    ids=["steps", "ordered", "uneven", "implies"],
)
def test_rules_and_costs_mean_the_same_to_both_searches(options):
    data = MIXED.round(2)
    model = encoded(trees()).fit(data, GOOD)
    table, rows = TableAttribution(model, data), data[model.predict(data) == "bad"][:8]
    exact, found = (
        table.explain(rows, "good", norm=1, method=method, **options) for method in (None, "scores")
    )
    ratios = found.distance / exact.distance
    assert found.success.all() and ratios.min() > 1 - 1e-6 and np.median(ratios) < 1.01
    assert found.counterfactual.equals(found.counterfactual.round(2))


def test_steps_make_a_set_small_enough_to_prove():
    table = TableAttribution(lambda rows: np.sin(rows.income) + np.cos(rows.debt), X)
    rules = [P.Frozen("age"), P.Steps({"income": 2.5, "debt": 2})]
    found = table.explain(X[:4], at_least=1.9, norm=1, constraints=rules)
    for row, answer in zip(X[:4].itertuples(), found, strict=True):
        up, across = np.mgrid[-40:41, -40:41] * np.array([2.5, 2])[:, None, None]
        income, debt = row.income + up, row.debt + across
        works = np.sin(income) + np.cos(debt) >= 1.9
        works &= (income.clip(X.income.min(), X.income.max()) == income) & (
            debt.clip(X.debt.min(), X.debt.max()) == debt
        )
        sizes = np.abs(up) / X.income.std(ddof=0) + np.abs(across) / X.debt.std(ddof=0)
        assert answer.distance[0] == pytest.approx(sizes[works].min(initial=np.inf))
        assert answer.status[0] in ("optimal", "infeasible", "already_met")


def test_a_goal_out_of_reach_is_not_called_infeasible():
    model = KNeighborsRegressor().fit(X, X.income)
    found = TableAttribution(model, X).explain(X[:2], at_least=500)
    assert set(found.status) == {"not_found"} and (found.lower_bound == 0).all()
    assert (found.confidence > found.confidence_before).all()


@pytest.mark.parametrize(
    ("function", "goal"),
    [
        (lambda x: x @ [3.0, 4.0], {"at_least": 5}),
        (lambda x: 1 / (1 + np.exp(5 - x @ [3, 4])), {"at_least": 0.5}),
        (lambda x: 1 / (1 + np.exp(5 - x @ [3, 4])), {"at_least": 0.5, "at_most": 0.51}),
        (lambda x: 1 / (1 + np.exp(5 - x @ [3, 4])), {}),
        (lambda x: np.c_[0 * x[:, 0] + 5, x @ [3, 4]], {"target": 1}),
        (lambda x: np.where(x @ [3, 4] > 5, "yes", "no"), {"target": "yes"}),
    ],
    ids=["number", "probability", "range", "decision", "margins", "labels"],
)
def test_a_function_is_read_by_what_it_returns(function, goal):
    data = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    found = TableAttribution(function, data).explain([[0.0, 0.0]], scale=1, **goal)
    assert found.success[0] and 1 <= found.distance[0] < 1.02


def test_a_method_stands_for_its_estimator():
    model = make_pipeline(StandardScaler(), trees()).fit(X, GOOD)
    for method in (model.predict_proba, trees().fit(X, GOOD).predict):
        assert TableAttribution(method, X).explain(X[:1]).status[0] == "optimal"


def test_a_cutoff_that_the_data_does_not_show_is_obeyed():
    class Strict(GaussianNB):
        def predict(self, rows):
            return (self.predict_proba(rows)[:, 1] > 0.6) * 1

    model = Strict().fit(X, Y)
    data = X[np.abs(model.predict_proba(X)[:, 1] - 0.55) > 0.06]
    found = TableAttribution(model, data).explain(data[model.predict(data) == 0][:3], 1)
    assert found.success.all() and found.confidence == pytest.approx(0.6, abs=0.01)


def test_points_that_the_model_refuses_are_passed_over():
    def picky(rows):
        if (rows.income > 70).any():
            raise ValueError("Input contains infinity")
        return rows.income - rows.debt

    table, wider = TableAttribution(picky, X[X.income < 70]), P.Bounds({"income": (0, 90)})
    with pytest.warns(RuntimeWarning, match="contains infinity"):
        found = table.explain(X[X.income < 50][:2], at_least=60, constraints=wider)
    assert found.success.all() and (found.counterfactual.income <= 70).all()


def test_removals_one_hot_blocks_and_filled_gaps():
    data = pd.get_dummies(MIXED, columns=["job"], dtype=int)

    def score(rows):
        return 3.0 * rows.job_pilot + rows.debt.notna() + rows.income / 1000

    table, row = TableAttribution(score, data), data[(data.job_cook == 1) & data.debt.isna()][:1]
    found = table.explain(row, at_least=4, norm=1, constraints=P.Fill("debt"))
    assert found.changed == [["debt", "job_cook", "job_pilot"]] and found.distance[0] == 2
    table = TableAttribution(lambda x: x @ [1.0, 2, 4, 8], 2 * np.eye(4))
    groups = {"feature_mask": [0, 0, 1, 2], "constraints": P.Removal(), "baselines": 0}
    found = table.explain(np.ones((1, 4)), at_most=4, norm=0, **groups)
    assert found.status[0] == "optimal" and found.distance[0] == 2
    assert found.counterfactual[0] @ [1, 2, 4, 8] <= 4


def test_free_text_is_carried_along():
    data = X.assign(note=np.where(Y, "pays on time", "often late"))
    columns = make_column_transformer((CountVectorizer(), "note"), remainder=StandardScaler())
    model = make_pipeline(columns, LogisticRegression(C=0.1)).fit(data, Y)
    found = TableAttribution(model, data).explain(data[Y == 0][:3], 1)
    assert found.success.all() and set(found.counterfactual.note) == {"often late"}


def test_a_wide_table_is_searched_closely():
    weights, *data = np.random.default_rng(0).normal(size=(50, 120))
    table = TableAttribution(lambda rows: rows @ weights, np.array(data))
    found = table.explain(np.zeros((1, 120)), at_least=5, scale=1)
    assert 1 <= found.distance[0] * np.linalg.norm(weights) / 5 < 1.03


def test_thousands_of_levels():
    data = pd.DataFrame({"town": [f"t{n}" for n in range(3000)], "income": np.arange(3000) % 50})
    rows = pd.DataFrame({"town": ["t1", "new", None], "income": [3, 4, 5]})
    table = TableAttribution(lambda rows: rows.town.str.endswith("77").fillna(False) * 1, data)
    found = table.explain(rows, 1)
    assert found.changed == [["town"], ["town"], []] and found.success.tolist() == [1, 1, 0]


def test_alternatives_and_pickling():
    model = scaled(SVC()).fit(X, Y)
    table = pickle.loads(pickle.dumps(TableAttribution(model, X)))
    near = X.iloc[[np.abs(model.decision_function(X) + 0.5).argmin()]]
    found = pickle.loads(pickle.dumps(table.alternatives(near, 2, target=1)))
    first, second = map(set, found.changed)
    assert first - second and second - first and set(found.method) == {"scores"}
    assert (model.predict(found.counterfactual) == 1).all()


def test_a_model_that_is_misread_falls_back():
    class Moody(LogisticRegression):
        def predict_proba(self, rows):
            return super().predict_proba(rows.assign(debt=rows.debt.clip(upper=25)))

        def predict(self, rows):
            return self.predict_proba(rows).argmax(1)

    model = Moody(max_iter=500).fit(X, Y)
    rows = X[(X.debt > 27) & (model.predict(X) == 0)][:2]
    found = TableAttribution(model, X).explain(rows, 1)
    assert (model.predict(found.counterfactual) == 1).all() and "differs" in found.why_not_exact[0]


@pytest.mark.parametrize("explainer", [ForestAttribution, LinearAttribution])
def test_refusals_point_to_it(explainer):
    for name in ("svm", "ratio", "calibrated"):
        with pytest.raises(ValueError, match="TableAttribution"):
            explainer(UNREADABLE[name].fit(X, Y), X)


def broken(rows):
    raise KeyError("a bug of the user's")


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (SVC(), {}, ValueError, "not fitted"),
        ("model.joblib", {}, TypeError, "fitted estimator"),
        (nn.Linear(3, 2), {}, TypeError, "ConstrainedAttribution"),
        (broken, {}, KeyError, "a bug"),
        (lambda rows: np.zeros(3), {}, ValueError, "for each row"),
        (lambda rows: rows.age * np.nan, {}, ValueError, "NaN"),
        (lambda rows: rows.age > 40, {"at_least": 0.9}, ValueError, "no confidence"),
        (lambda rows: rows.age / 2, {}, ValueError, "at_least"),
        (lambda rows: rows.age > 40, {"method": "exact"}, ValueError, "is a function"),
        (lambda rows: rows.age > 40, {"method": "greedy"}, ValueError, "scores"),
        (KNeighborsRegressor().fit(X, X), {"at_least": 1}, ValueError, "several outputs"),
    ],
)
def test_mistakes_are_named(model, options, error, message):
    with pytest.raises(error, match=message):
        TableAttribution(model, X).explain(X[:2], **options)
