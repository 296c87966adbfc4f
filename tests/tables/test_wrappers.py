"""Threshold classifiers, and explainers that are saved or whose model changes."""

import copy
import pickle

import joblib
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.models.estimator.wrappers import Fingerprint

from .loans import assert_optimal, forest, loans, pipeline

TABLE, LABELS = loans()


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize(
    ("explainer", "model", "response"),
    [
        (ForestAttribution, forest, "auto"),
        (LinearAttribution, LogisticRegression, "predict_proba"),
        (LinearAttribution, LogisticRegression, "decision_function"),
    ],
)
def test_a_tuned_threshold_is_on_its_scorers_class(explainer, model, response, positive):
    scoring = make_scorer(f1_score, pos_label=positive)
    tuned = TunedThresholdClassifierCV(
        pipeline(model()), scoring=scoring, response_method=response, cv=0.5, random_state=0
    )
    assert_optimal(explainer(tuned.fit(TABLE, LABELS), TABLE), TABLE, rows=6)


def copies(value, folder):
    joblib.dump(value, file := folder / "saved.joblib")
    saved = [joblib.load(file), joblib.load(file, mmap_mode="c")]
    return [*saved, pickle.loads(pickle.dumps(value)), copy.deepcopy(value)]


@pytest.mark.parametrize(
    ("explainer", "model"), [(ForestAttribution, forest), (LinearAttribution, LogisticRegression)]
)
def test_a_saved_explainer_gives_the_same_answers(explainer, model, tmp_path):
    method = explainer(pipeline(model()).fit(TABLE, LABELS), TABLE)
    expected = method.explain(TABLE[:3]).counterfactual
    for saved in copies(method, tmp_path):
        assert saved.explain(TABLE[:3]).counterfactual.equals(expected)


def test_saving_does_not_hide_a_refit(tmp_path):
    model = pipeline(LogisticRegression()).fit(TABLE, LABELS)
    explainer = LinearAttribution(model, TABLE)
    model.fit(TABLE[:200], LABELS[:200])
    expected = LinearAttribution(model, TABLE).explain(TABLE[:3]).counterfactual
    for saved in copies(explainer, tmp_path):
        assert saved.explain(TABLE[:3]).counterfactual.equals(expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda inner: inner[-1].set_params(threshold=0.4),
        lambda inner: inner[-1].set_params(pos_label="bad"),
        lambda inner: inner.set_params(**{inner.steps[-1][0]: inner[-1].estimator_}),
    ],
)
def test_a_moved_cutoff_is_noticed_at_any_depth(change):
    inner = pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.9))
    model = GridSearchCV(inner, {}, cv=2).fit(TABLE, LABELS)
    fingerprint = Fingerprint([model])
    model.predict(TABLE)
    model.best_estimator_[-1].set_params(threshold=np.float64(0.9))
    assert not fingerprint.is_stale()
    change(model.best_estimator_)
    assert fingerprint.is_stale()
