"""A proof needs grounds: code that we know, and learned rules that are named."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import ForestAttribution, LinearAttribution, monotone
from captum_constrained.inputs.table.defaults import learned_rules
from captum_constrained.inputs.table.inputs import TableInputs
from captum_constrained.inputs.table.schema import Schema
from captum_constrained.projectors import Bounds, DecreaseOnly, Frozen, OneHot

from .loans import forest, loans, pipeline

DAYS = pd.DataFrame({"days": np.arange(30)})
LATE = DAYS.days > 12
ROW = DAYS[5:6]


def recoded(days):
    """Day 2 is a code for "long ago", which no sample of other values shows."""
    return np.where(days == 2, 25, days)


class Recoding(VarianceThreshold):
    def transform(self, X):
        return recoded(super().transform(X))


class RecodingPipeline(Pipeline):
    def predict_proba(self, X):
        return super().predict_proba(X.replace(2, 25))

    def predict(self, X):
        return super().predict(X.replace(2, 25))


class Named(DecisionTreeClassifier):
    def describe(self):
        return "a tree"


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        (make_pipeline(FunctionTransformer(recoded), DecisionTreeClassifier()), "recoded"),
        (make_pipeline(Recoding(), DecisionTreeClassifier()), "Recoding has its own transform"),
        (RecodingPipeline([("tree", DecisionTreeClassifier())]), "RecodingPipeline has its own"),
    ],
)
def test_nothing_is_proved_behind_the_users_code(model, culprit):
    model.fit(DAYS[3:], LATE[3:])
    assert model.predict(ROW - 3)[0]
    method = ForestAttribution(model, DAYS)
    down, up = method.explain(ROW, True, constraints=DecreaseOnly()), method.explain(ROW, True)
    assert (down.status[0], up.status[0]) == ("not_found", "found")
    for found in (down, up):
        assert found.lower_bound[0] == 0 and culprit in found.reason[0]
    assert method.explain(ROW, True, constraints=Frozen()).status[0] == "infeasible"


def test_a_linear_model_with_its_own_predict_is_not_proved():
    model = RecodingPipeline([("line", LogisticRegression())]).fit(DAYS[3:], LATE[3:])
    assert LinearAttribution(model, DAYS).explain(DAYS[25:26]).status[0] == "found"


@pytest.mark.parametrize("func", [None, np.log1p, np.negative, monotone(partial(np.add, 3))])
def test_known_and_vouched_functions_keep_their_proofs(func):
    model = make_pipeline(FunctionTransformer(func), Named()).fit(DAYS, LATE)
    found = ForestAttribution(pickle.loads(pickle.dumps(model)), DAYS).explain(ROW)
    assert (found.status[0], found.reason[0]) == ("optimal", "")
    assert found.counterfactual.days.item() == 13


def test_a_fitted_model_is_vouched_for_in_place():
    table, labels = loans()
    numbers = make_pipeline(SimpleImputer(), FunctionTransformer(lambda values: values / 7))
    model = pipeline(forest(), numbers).fit(table, labels)
    before = ForestAttribution(model, table).explain(table[:4])
    assert monotone(model) is model
    after = ForestAttribution(model, table).explain(table[:4])
    assert set(before.status) == {"found"} and set(after.status) == {"optimal"}
    assert after.counterfactual.equals(before.counterfactual)


def test_a_promise_that_a_sample_refutes_is_refused():
    model = make_pipeline(FunctionTransformer(monotone(np.sin)), Named()).fit(DAYS, LATE)
    with pytest.raises(ValueError, match="Cannot see through"):
        ForestAttribution(model)
    with pytest.raises(TypeError, match="a function or a scikit-learn model"):
        monotone("log")


def flags(prefix, counts):
    """Columns that are on in that many rows each, never together; the first count is of none."""
    levels = np.repeat(range(len(counts)), counts)
    return pd.DataFrame({f"{prefix}{n}": levels == n for n in range(1, len(counts))}).astype(int)


@pytest.mark.parametrize(
    ("prefix", "counts", "is_block"),
    [
        ("job_", (50, 50, 50), True),
        ("job_", (0, 98, 2), True),
        ("job_", (0, 7, 7), True),  # One way in 3,432.
        ("job_", (0, 6, 6), False),  # One in 924.
        ("symptom_", (190, 3, 4, 3), False),
        ("has_", (50, 50, 50), False),
        ("is_", (0, 50, 50), True),
    ],
)
def test_a_block_is_inferred_only_beyond_chance(prefix, counts, is_block):
    assert bool(Schema.learn(flags(prefix, counts), None, None, {}).blocks) == is_block


JOBS = flags("job_", (30, 30, 30))
BOTH_JOBS = pd.DataFrame({"job_1": [1], "job_2": [1]})
HOMES = pd.DataFrame({"home": ["rent", "other", "owner"]})
HALVES = pd.DataFrame({"days": [0, 0.5, 1]})


@pytest.mark.parametrize(
    ("train", "step", "words"),
    [
        (DAYS[:14], None, "'days' is at least 0 and at most 12"),
        (HALVES.iloc[[0, 2, 1]], None, "'days' is a whole number"),
        (HOMES, OneHotEncoder(), "'home' is one of 'other', 'rent'"),
        (pd.concat([JOBS, BOTH_JOBS]), None, "at most one of 'job_1', 'job_2' is on"),
    ],
)
def test_infeasible_names_the_learned_rule_and_more_data_lifts_it(train, step, words):
    """Only the last row is accepted."""
    model = make_pipeline(step, DecisionTreeClassifier())
    model.fit(train, np.arange(len(train)) == len(train) - 1)
    found = ForestAttribution(model, train[:-1]).explain(train[:1], True)
    assert found.status[0] == "infeasible" and words in found.reason[0]
    assert ForestAttribution(model, train).explain(train[:1], True).success[0]


def test_rules_that_play_no_part_are_not_blamed():
    table = DAYS.assign(age=np.arange(30) % 7 + 20.5)
    method = ForestAttribution(DecisionTreeClassifier().fit(table, LATE), table[:10])
    (reason,) = method.explain(table[:1], True, constraints=Frozen("age")).reason
    assert "'days' is at least 0 and at most 9" in reason and "'age'" not in reason
    assert method.explain(table[:1], True, constraints=Bounds({"days": (0, 20)})).success[0]
    assert "data=" not in method.explain(table[:1], True, constraints=Frozen()).reason[0]


def test_learned_rules_in_words():
    data = JOBS.assign(pay=np.linspace(0.5, 9, 90), home="rent")
    table = TableInputs(data[:2], Schema.learn(data, None, None, {}))
    assert learned_rules(table, None) == [
        "at most one of 'job_1', 'job_2' is on",
        "'pay' is at least 0.5 and at most 9",
        "'home' is one of 'rent'",
    ]
    stated = [OneHot("job_1", "job_2", drop=True), Bounds({"pay": (None, 20)})]
    assert learned_rules(table, stated) == ["'pay' is at least 0.5", "'home' is one of 'rent'"]
