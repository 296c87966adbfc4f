"""Sizes and statuses against brute force on the model itself."""

import os

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from captum_constrained import RemovalAttribution

from .corpus import WORDS, as_texts, check_claims, counts, smallest, without

SEEDS = range(int(os.environ.get("SWEEP", 1)))
ROWS = 16


def forest():
    return RandomForestClassifier(8, random_state=0)


EXACT = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "forest": forest,
    "extra trees": lambda: ExtraTreesClassifier(6, min_samples_leaf=2, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=10, random_state=0),
    "xgboost": lambda: XGBClassifier(n_estimators=10, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=10, min_child_samples=4, verbose=-1, n_jobs=1),
    "selected forest": lambda: make_pipeline(SelectKBest(chi2, k=7), forest()),
    "idf forest": lambda: make_pipeline(TfidfTransformer(norm=None), forest()),
    "logistic": LogisticRegression,
    "ridge": RidgeClassifier,
    "svm": lambda: make_pipeline(Normalizer("l1"), LinearSVC()),
    "tf-idf": lambda: make_pipeline(TfidfTransformer(sublinear_tf=True), LogisticRegression(C=30)),
    "tf-idf, selected": lambda: make_pipeline(
        TfidfTransformer(), SelectKBest(chi2, k=7), LogisticRegression(C=30)
    ),
}
TWO_CLASS = {
    "cutoff": lambda: FixedThresholdClassifier(forest(), threshold=0.75),
    "calibrated": lambda: CalibratedClassifierCV(LinearSVC(), ensemble=False),
}
OPAQUE = {
    "bayes": MultinomialNB,
    "kernel": SVC,
    "scaled forest": lambda: make_pipeline(TfidfTransformer(), forest()),
    "one against the rest": lambda: SGDClassifier(loss="log_loss", alpha=0.01, random_state=0),
}
MODELS = {**EXACT, **TWO_CLASS, **OPAQUE}


def goals(model, X, random):
    """Options for each kind of goal, with a test of it for the edits of one row."""
    labels = model.predict(X)
    yield {}, lambda row, edits: model.predict(edits) != labels[row]
    yield {"target": 1}, lambda row, edits: (model.predict(edits) == 1) != (labels[row] == 1)
    if hasattr(model, "predict_proba"):
        level = random.uniform(0.2, 0.8)
        yield {"target": 0, "at_least": level}, lambda _, e: model.predict_proba(e)[:, 0] >= level
        yield {"target": 1, "at_most": level}, lambda _, e: model.predict_proba(e)[:, 1] <= level


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "classes"), [(n, k) for n in MODELS for k in (2, 3) if k == 2 or n not in TWO_CLASS]
)
def test_every_claim_holds(name, classes, seed):
    random = np.random.default_rng([seed, classes, len(name)])
    X, y = counts(random.integers(10**6), classes=classes)
    model, X = MODELS[name]().fit(X, y), X[:ROWS]
    explainer = RemovalAttribution(model)
    for options, meets in goals(model, X, random):
        most, protect = random.choice([2, 4, None]), random.choice(12, 2, replace=False).tolist()
        optimum = [
            smallest(
                lambda e, at=at, meets=meets: meets(at, sparse.csr_matrix(e)),
                row,
                most or 12,
                protect,
            )
            for at, row in enumerate(X.toarray())
        ]
        for method in (None, "beam", "greedy"):
            found = explainer.explain(X, max_size=most, protect=protect, method=method, **options)
            check_claims(found, optimum)
            assert (found.delta[:, protect] != 0).nnz == 0
            if method is None and name not in OPAQUE:
                assert set(found.status) <= {"optimal", "infeasible", "already_met"}


@pytest.mark.parametrize("threshold", [0.25, 0.5, 0.625])
@pytest.mark.parametrize("dense", [False, True])
def test_a_score_on_the_threshold_is_the_second_class(threshold, dense):
    X, y = counts(1)
    model, rows = forest().fit(X, y), X[:40].toarray()
    positive = model.predict_proba(rows)[:, 1] >= threshold
    optimum = [
        smallest(lambda e, was=was: (model.predict_proba(e)[:, 1] >= threshold) != was, row, 3)
        for row, was in zip(rows, positive, strict=True)
    ]
    found = RemovalAttribution(model, threshold).explain(rows if dense else X[:40], max_size=3)
    assert (found.predicted == positive).all() and found.decision_threshold == threshold
    assert found.lower_bound.tolist() == optimum


@pytest.mark.parametrize(
    "steps",
    [
        lambda: (CountVectorizer(binary=True), forest()),
        lambda: (CountVectorizer(stop_words=["sun"], max_features=9), forest()),
        lambda: (TfidfVectorizer(), LogisticRegression(C=30)),
        lambda: (CountVectorizer(), TfidfTransformer(), LinearSVC()),
    ],
)
def test_text_behind_a_vectorizer_is_proved(steps):
    X, y = counts(2)
    model, rows = make_pipeline(*steps()).fit(as_texts(X), y), X[:25]
    labels = model.predict(as_texts(rows))
    optimum = [
        smallest(lambda e, was=was: model.predict(as_texts(sparse.csr_matrix(e))) != was, row, 3)
        for row, was in zip(rows.toarray(), labels, strict=True)
    ]
    found = RemovalAttribution(model).explain(as_texts(rows), max_size=3, method="exact")
    assert found.lower_bound.tolist() == optimum and found.success.any()
    assert (found.success == (model.predict(found.counterfactual) != labels)).all()
    for words, text in zip(found.changed, found.counterfactual, strict=True):
        assert set(words) <= set(WORDS) - set(text.split())


@pytest.mark.parametrize("method", ["beam", "greedy"])
@pytest.mark.parametrize("max_steps", [None, 30])
def test_no_member_can_be_put_back(method, max_steps):
    X, y = counts(3, classes=3)
    model, rows = forest().fit(X, y), X[:60].toarray()
    found = RemovalAttribution(model.predict_proba).explain(
        rows, max_size=None, method=method, max_steps=max_steps
    )
    assert (found.distance[found.success] > 1).any()
    for row in found[found.success]:
        removed = set(row.changed[0])
        smaller = without(row.inputs[0], [removed - {feature} for feature in removed])
        assert (model.predict(smaller) == row.predicted).all()


def test_the_beam_nearly_always_finds_the_optimum():
    X, y = counts(4, rows=400, classes=3)
    model = RandomForestClassifier(20, random_state=0).fit(X, y)
    exact = RemovalAttribution(model).explain(X)
    blind = RemovalAttribution(model.predict_proba).explain(X)
    assert blind.success.sum() >= 0.98 * exact.success.sum()
    assert blind.distance[blind.success].sum() <= 1.03 * exact.distance[blind.success].sum()


def test_a_spent_exact_search_hands_over_and_claims_no_more_than_it_proved():
    X, y = counts(5, rows=400)
    explainer = RemovalAttribution(RandomForestClassifier(60, random_state=0).fit(X, y))
    optimum = explainer.explain(X[:30]).lower_bound
    hurried = explainer.explain(X[:30], max_steps=1)
    check_claims(hurried, optimum)
    assert "not_found" in hurried.status


def any_of_three(rows):
    return (rows[:, [2, 11, 17]] > 0).any(1).astype(float)


@pytest.mark.parametrize("method", ["beam", "greedy"])
def test_plateaus_are_crossed_and_the_limit_comes_after_compaction(method):
    found = RemovalAttribution(any_of_three).explain(np.ones((1, 30)), max_size=3, method=method)
    assert found.changed == [[2, 11, 17]] and found.success.all()


def test_without_compaction_the_random_removals_stay():
    def run(**options):
        return RemovalAttribution(any_of_three).explain(
            np.ones((1, 30)), method="greedy", compact=False, **options
        )

    assert run(max_size=3).reason[0] == "The only removal found is over the limit of 3 features."
    first, again, other = (run(max_size=None, random_state=seed).changed[0] for seed in (0, 0, 1))
    assert first == again != other and {2, 11, 17} < set(first)
