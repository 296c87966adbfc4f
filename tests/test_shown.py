"""What is printed, plotted and asked is the answer itself."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from captum_constrained import (
    ConstrainedAttribution,
    ForestAttribution,
    LinearAttribution,
    RemovalAttribution,
)
from captum_constrained.explorer.outcomes import Outcomes
from captum_constrained.projectors import Bounds, Frozen, IncreaseOnly, Linear, MaxChanged

UNITS = np.array([1e-4, 1, 500])
TABLE = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 3)) * UNITS, columns=list("abc"))
LABELS = np.where((TABLE / UNITS).sum(axis=1) > 0, "good", "bad")
KINDS = {
    "forest": (ForestAttribution, RandomForestClassifier(30, random_state=0)),
    "linear": (LinearAttribution, LogisticRegression()),
}


@pytest.fixture(params=KINDS, scope="module")
def fitted(request):
    explainer, estimator = KINDS[request.param]
    model = make_pipeline(StandardScaler(), estimator).fit(TABLE, LABELS)
    return explainer(model, TABLE), model


@pytest.mark.parametrize("rule", [None, "change(b) <= 0.001 * change(c)"])
def test_printed_values_typed_back_in_are_an_answer(fitted, rule):
    method, model = fitted
    found = method.explain(TABLE[:20], "good", at_least=0.8, constraints=rule and Linear(rule))
    digits = []
    for line, row in zip(repr(found).splitlines(), found, strict=True):
        start, exact, typed = row.inputs.iloc[0], row.counterfactual.iloc[0], row.inputs.copy()
        for name, old, new in re.findall(r"\b([abc]) (\S+) -> ([^,;]+)", line):
            assert float(old) == start[name]
            assert 1 <= (float(new) - start[name]) / (exact[name] - start[name]) <= 1.001 + 1e-12
            typed[name] = float(new)
            digits.append(len(re.sub(r"e.*|\D", "", new).strip("0")))
        assert model.predict_proba(typed)[0, 1] >= 0.8
        change = typed.iloc[0] - start
        assert rule is None or change.b <= 0.001 * change.c + 1e-12
    assert rule or np.median(digits) <= 5


def test_a_named_target_is_the_class_wanted(fitted):
    method, model = fitted
    found, has_it = method.explain(TABLE[:30], "good"), model.predict(TABLE[:30]) == "good"
    assert ((found.status == "already_met") == has_it).all() and found.success.all()
    assert (found.predicted_after == "good").all()
    assert (model.predict(found.counterfactual) == "good").all()
    leaving = method.explain(TABLE[:30])
    assert (leaving.predicted_after == model.predict(leaving.counterfactual)).all()
    assert (leaving.predicted_after != leaving.predicted).all()


def test_the_question_names_goal_cut_off_and_rules():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.7).fit(TABLE, LABELS)
    rules = [Frozen("a"), IncreaseOnly("b", "c"), MaxChanged(1), Bounds({"c": (None, 9000)})]
    found = LinearAttribution(model).explain(TABLE[:3], "good", constraints=rules)
    for words in (
        "makes the model predict good?",
        "predicts good from a confidence of 0.7.",
        "a may not change; b and c may only rise; at most 1 features may change",
        "c is at most 9000",
    ):
        assert words in found.question and words in found._repr_html_()
        assert words in repr(found.summary())


def test_a_regressor_has_a_question_and_no_class():
    method = LinearAttribution(LinearRegression().fit(TABLE, TABLE.b))
    found = method.explain(TABLE[:2], at_least=[5, 6])
    assert "raises the prediction to at least each row's threshold" in found.question
    assert "to at least 6?" in found[1].question and "now" not in repr(found)


def test_a_removal_names_the_class_afterwards():
    def score(texts):
        return [[0.1, 0.2, 0.7] if "red" in text else [0.1, 0.6, 0.3] for text in texts]

    found = RemovalAttribution(score).explain(["a red hat"])
    assert found.predicted_after.tolist() == [1] and "now class 1" in repr(found)
    assert "stop predicting class 2" in found.question and "at most 5" in found.question


def test_with_several_labels_the_one_explained_is_judged():
    torch.manual_seed(0)
    model, x = torch.nn.Linear(4, 3), 3 * torch.randn(40, 4)
    found = ConstrainedAttribution(model, "sigmoid").explain(x, target=2)
    is_on = (model(x) > 0).numpy()
    assert (found.predicted == is_on[:, 2]).all()
    assert (found.predicted_after == (model(found.counterfactual)[:, 2] > 0).numpy()).all()
    for labels in (is_on, is_on[:, 2].astype(int)):
        outcomes = Outcomes.of(found, labels)
        assert (outcomes.truth == outcomes.predicted).all() and outcomes.is_binary


def test_a_regressor_read_as_a_logit_shows_its_output():
    found = ConstrainedAttribution(lambda x: 200 + x.sum(1, True)).explain(torch.ones(1, 2))
    assert found.raw_output[0, 0] == 202 and "raw output 202 -> " in repr(found)


def test_a_failure_does_not_look_free(fitted):
    found = fitted[0].explain(TABLE[:2], constraints=Frozen())
    assert (found.distance == np.inf).all() and (found.to_frame().distance == np.inf).all()
    assert "No row was changed with success" in found.summary().plot().axes[0].texts[0].get_text()
    assert found.reason[0].split(".")[0] in found.plot().get_suptitle()


def test_bounds_that_the_input_lies_outside_are_blamed_on_its_range():
    images = torch.linspace(-2, 2.5, 3 * 8 * 8).reshape(1, 3, 8, 8)
    method = ConstrainedAttribution(lambda x: x.mean((2, 3)))
    for rules in ([Bounds(0, 1)], [Bounds(0, 1), MaxChanged(3)]):
        reason = method.explain(images, constraints=rules).reason[0]
        assert reason.startswith(
            "The input lies outside Bounds(0, 1): its values run from -2 to 2.5"
        )
