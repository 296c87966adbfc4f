"""What a removal asks of the model, what comes back, and what is refused."""

import tracemalloc
from itertools import count

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from captum_constrained import RemovalAttribution, best_threshold
from tests import real_text

from .corpus import WORDS, as_texts, check_claims, counts, smallest

X, Y = counts(0)
LOGISTIC = LogisticRegression().fit(X, Y)
FOREST = RandomForestClassifier(10, random_state=0).fit(X, Y)


class Counting:
    def __init__(self):
        self.batches = []

    def __call__(self, rows):
        assert sparse.issparse(rows)
        self.batches.append(rows.toarray())
        return LOGISTIC.predict_proba(rows)[:, 1]


@pytest.mark.parametrize("method", ["beam", "greedy"])
def test_candidates_are_batched_and_never_repeated(method):
    model = Counting()
    rows = sparse.csr_array(np.unique(X.toarray(), axis=0))
    RemovalAttribution(model).explain(rows, method=method)
    seen = np.concatenate(model.batches)
    assert len(np.unique(seen, axis=0)) == len(seen) > 5 * len(Y)
    assert len(model.batches) < 60


def test_batches_and_budgets_are_kept():
    model = Counting()
    found = RemovalAttribution(model).explain(X, max_steps=12, internal_batch_size=50)
    assert max(map(len, model.batches)) == 50 and found.iterations.max() <= 12
    assert sum(map(len, model.batches)) <= 13 * len(Y) and found.success.any()
    assert RemovalAttribution(model).explain(X, time_limit=0).iterations.max() == 0


@pytest.mark.parametrize("method", ["beam", "greedy"])
def test_a_time_limit_cuts_into_a_round(method, monkeypatch):
    scored = []  # The clock: each row takes a second.
    monkeypatch.setattr("captum_constrained.problem.budget.perf_counter", lambda: sum(scored))

    def model(rows):
        scored.append(len(rows))
        return rows.mean(1)

    explain = RemovalAttribution(model, 0.995).explain
    found = explain(np.ones((1, 500)), time_limit=50, method=method)
    assert 50 <= found.iterations[0] == sum(scored) - 1 < 70 and found.status[0] == "not_found"
    ample = explain(np.ones((1, 500)), time_limit=np.inf, method=method)
    assert ample.changed == explain(np.ones((1, 500)), method=method).changed == [[0, 1, 2]]


KINDS = {
    "array": lambda rows: rows.astype(np.int32),
    "frame": lambda rows: pd.DataFrame(rows, range(5, 25), WORDS).astype({"cat": int}),
    "tensor": lambda rows: torch.tensor(rows, dtype=torch.float32),
    "coo": sparse.coo_matrix,
    "csc": sparse.csc_array,
}


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else np.asarray(rows, float)


@pytest.mark.parametrize("kind", KINDS)
def test_rows_come_back_in_their_own_type(kind):
    rows = X[:20].toarray()
    given = KINDS[kind](rows)
    explainer = RemovalAttribution(lambda batch: LOGISTIC.predict_proba(dense(batch)))
    found = explainer.explain(given)
    assert type(found.counterfactual) is type(given) and (dense(given) == rows).all()
    assert str(getattr(given, "dtypes", 0)) == str(getattr(found.counterfactual, "dtypes", 0))
    assert (dense(found.counterfactual) == rows + dense(found.delta)).all()
    assert (dense(found.present) == (rows != 0)).all()
    assert (found.success == (LOGISTIC.predict(dense(found.counterfactual)) != found.target)).all()
    assert set(found.target[found.success]) == {0, 1} and "remove " in repr(found[2:])
    explained = KINDS[kind](rows) if found.success.all() else found[found.success].inputs
    sizes = explainer.attribute(explained).to_dense().numpy()
    assert (sizes == -dense(found[found.success].delta)).all()


def test_names_come_from_the_columns_or_the_call():
    found = RemovalAttribution(LOGISTIC).explain(X, feature_names=WORDS, protect=["good", 1])
    assert set(found.summary().features.index) <= set(WORDS[2:]) and found.success.any()


def test_a_gap_stays():
    rows = X[:20].toarray()
    rows[:, 0] = np.nan
    found = RemovalAttribution(FOREST).explain(rows, max_size=2)
    assert np.isnan(found.counterfactual[:, 0]).all()
    labels = FOREST.predict(rows)
    meets = [lambda edits, was=was: FOREST.predict(edits) != was for was in labels]
    assert found.lower_bound.tolist() == [
        smallest(*pair, 2, [0]) for pair in zip(meets, rows, strict=True)
    ]


class OwnDecision(LogisticRegression):
    def predict(self, rows):
        return (self.predict_proba(rows)[:, 1] > 0.8).astype(int)


class OwnScores(RandomForestClassifier):
    def predict_proba(self, rows):
        return np.where(dense(rows)[:, :1] == 0, [[0.9, 0.1]], super().predict_proba(rows))


@pytest.mark.parametrize("model", [OwnDecision(), OwnScores(5, random_state=0)])
def test_a_subclass_is_judged_by_its_own_answers(model):
    rows = X[:25].toarray()
    labels = model.fit(X, Y).predict(rows)
    found = RemovalAttribution(model).explain(rows, max_size=2)
    meets = [lambda edits, was=was: model.predict(edits) != was for was in labels]
    check_claims(found, [smallest(*pair, 2) for pair in zip(meets, rows, strict=True)])
    assert (found.success == (model.predict(found.counterfactual) != labels)).all()


def test_a_new_threshold_is_obeyed():
    explainer = RemovalAttribution(LOGISTIC, 0.9)
    explainer.threshold = 0.3
    expected = RemovalAttribution(LOGISTIC, 0.3).explain(X).lower_bound
    assert (explainer.explain(X).lower_bound == expected).all()


def test_clipped_probabilities_are_not_read_as_logistic():
    model = SGDClassifier("modified_huber").fit(np.eye(2), [0, 1])
    model.coef_[0], model.intercept_[0] = [20, 0], -0.6
    found = RemovalAttribution(model).explain(np.ones((1, 2)), at_most=0.3)
    assert found.changed == [[0]] and found.confidence[0] == pytest.approx(0.2)


def test_a_models_error_comes_through_and_leaves_no_trace():
    calls = count()

    def flaky(rows):
        return LOGISTIC.predict_proba(rows) if next(calls) != 2 else 1 / 0

    explainer = RemovalAttribution(flaky)
    with pytest.raises(ZeroDivisionError):
        explainer.explain(X)
    steady = RemovalAttribution(LOGISTIC.predict_proba)
    assert explainer.explain(X).changed == steady.explain(X).changed


def test_a_wide_corpus_stays_sparse():
    random = np.random.default_rng(0)
    rows = sparse.random(1000, 50_000, 4e-4, "csr", random_state=random)
    model = RandomForestClassifier(5, random_state=0).fit(rows, random.integers(2, size=1000))
    RemovalAttribution(model).explain(rows[:2])
    tracemalloc.start()
    found = RemovalAttribution(model).explain(rows)
    found.summary(), repr(found)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 50_000 / 2 and set(found.status) == {"optimal", "infeasible"}


@pytest.mark.parametrize("inputs", [[], X[:0], np.zeros((0, 12))])
def test_no_rows(inputs):
    found = RemovalAttribution(lambda _: 1 / 0).explain(inputs)
    assert len(found) == 0 and found.summary().counts.sum() == 0


def test_margins_need_a_threshold():
    with pytest.raises(ValueError, match="Give the threshold"):
        RemovalAttribution(LOGISTIC.decision_function).explain(X)
    found = RemovalAttribution(LOGISTIC.decision_function, 0).explain(X)
    assert (found.success == RemovalAttribution(LOGISTIC).explain(X).success).all()


@pytest.mark.parametrize("threshold", [None, 0.1, -3])
@pytest.mark.parametrize("rising", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(0.01, 0.2), (0.01, 0.8), (0.1, 0), (30, -5)])
def test_a_level_is_on_a_single_score_itself(scale, shift, rising, threshold):
    weights, rows = scale * np.linspace(-1, 1, 12), X[:20].toarray()
    level, sign = shift + 0.31 * scale, 1 if rising else -1

    def score(batch):
        return batch @ weights + shift

    explain = RemovalAttribution(score, threshold).explain
    options = {"at_least" if rising else "at_most": level, "max_size": 2}
    found = explain(rows, **options)
    optimum = [smallest(lambda e: sign * (score(e) - level) >= 0, row, 2) for row in rows]
    assert found.confidence == pytest.approx(score(found.counterfactual))
    assert found.lower_bound.tolist() == optimum
    assert explain(rows, 1, **options).changed == found.changed
    assert (found.task == "regression") == (threshold is None and scale > 0.01)


def test_the_first_class_of_a_single_score_is_its_complement():
    explain = RemovalAttribution(lambda rows: rows @ [0.1, 0.3]).explain
    found = explain(np.ones((1, 2)), 0, at_least=0.8)
    assert found.changed == [[1]] and found.confidence[0] == pytest.approx(0.9)
    with pytest.raises(ValueError, match="Give the threshold"):
        explain(np.full((1, 2), 9), 0, at_least=0.8)


ONE_VS_REST = SGDClassifier("log_loss", random_state=0).fit(*counts(0, classes=3))
TEXT_MODEL = make_pipeline(CountVectorizer(), MultinomialNB()).fit(as_texts(X), Y)


@pytest.mark.parametrize(
    ("model", "inputs", "options", "message"),
    [
        (lambda rows: np.zeros(3), X, {}, r"shape \(3,\) for 150 rows"),
        (lambda rows: np.full(rows.shape[0], np.nan), X, {}, "NaN"),
        (lambda texts: ["up"] * len(texts), ["a"], {}, "must return numbers"),
        ("model.joblib", X, {}, "model must be"),
        (LogisticRegression(), X, {}, "not fitted"),
        (RandomForestClassifier(2).fit(X, 0 * Y), X, {}, "one class"),
        (LOGISTIC, X, {"max_size": 0}, "max_size"),
        (LOGISTIC, X, {"maxsize": 3}, "Did you mean 'max_size'"),
        (LOGISTIC, X, {"unit": "sentence"}, "belong to text"),
        (LOGISTIC, X, {"compact": False}, "greedy"),
        (LOGISTIC, X, {"random_state": 1}, "greedy"),
        (ONE_VS_REST, X, {"method": "exact", "at_most": 0.1}, "normalised sigmoids"),
        (SVC(decision_function_shape="ovo").fit(*counts(0, classes=3)), X, {}, "class pairs"),
        (OneVsRestClassifier(MultinomialNB()).fit(X, np.c_[Y, Y]), X, {}, "several outputs"),
        (LOGISTIC, ["good"], {}, "reads columns"),
        (TEXT_MODEL, [b"good"], {}, "row 0 is b'good'"),
        (LOGISTIC, X, {"method": "gradient"}, "Hugging Face"),
        (LOGISTIC, X, {"feature_names": ["a"]}, "1 names for 12"),
        (LOGISTIC, X[:, :5], {}, "5 features"),
        (LOGISTIC, np.ones(12), {}, r"shape \(12,\)"),
        (LOGISTIC, pd.DataFrame({"text": ["a"]}), {}, "column of strings"),
        (TEXT_MODEL, "good dog", {}, r"Pass \[text\]"),
        (TEXT_MODEL, ["good", None], {}, "row 1 is None"),
        (TEXT_MODEL, ["a " * 600_000], {}, "the limit is 1,000,000"),
        (TEXT_MODEL, X, {}, "reads text"),
        (TEXT_MODEL, ["good"], {"unit": "words"}, "Did you mean 'word'"),
        (TEXT_MODEL, ["good"], {"method": "exact"}, "neither a tree ensemble nor linear"),
    ],
)
def test_errors_name_the_cause(model, inputs, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RemovalAttribution(model).explain(inputs, **options)


@pytest.mark.parametrize("seed", range(20))
def test_best_threshold_has_the_fewest_mistakes(seed):
    random = np.random.default_rng(seed)
    scores, labels = random.integers(0, 6, 12) / 5, np.r_[0, 1, random.integers(2, size=10)]
    fewest = min(((scores >= level) != labels).sum() for level in np.arange(-0.1, 1.2, 0.2))
    level = best_threshold(np.c_[1 - scores, scores], np.array(["no", "yes"])[labels])
    assert ((scores >= level) != labels).sum() == fewest


def test_yelp_reviews_are_all_decided(data):
    texts, model = real_text.reviews()[0][:300], real_text.forest()
    found = RemovalAttribution(model).explain(texts)
    assert set(found.status) == {"optimal", "infeasible"}
    assert (found.success == (model.predict(found.counterfactual) != model.predict(texts))).all()
    check_claims(RemovalAttribution(model).explain(texts, method="greedy"), found.lower_bound)
