"""Section 5 of the Rivelo paper, on real reviews."""

import pandas as pd
import pytest

from captum_constrained import Explorer, RemovalAttribution
from tests import real_text

from .counts import check_explanations, check_features, holding, instances

REVIEWS = 600


@pytest.fixture(scope="module")
def yelp(data):
    texts, labels = (part[:REVIEWS] for part in real_text.reviews()[:2])
    found = RemovalAttribution(real_text.forest(), threshold=0.6).explain(texts, max_size=5)
    return found, labels, Explorer(found, labels)


def test_from_a_frequent_word_to_the_reviews_that_it_misleads(yelp, explore):
    found, labels, explorer = yelp
    analyst, table = explore(explorer), instances(found, labels)
    features = check_features(analyst, table)
    assert features["count"].is_monotonic_decreasing and "great" in features.index[:5]
    great = holding(table, "great")
    assert f"{great.predicted.mean():.0%} predicted class 1" in features.title["great"]

    analyst.pick_feature("great")
    groups = check_explanations(analyst, great)
    features = analyst.features()
    assert set(features.index[~features.greyed]) == set(great.terms.explode())
    analyst.page.locator(".group .head").first.click()
    assert analyst.selected_rows() == groups[0]["rows"]

    analyst.press("False positives")
    misled = great[great.wrong & (great.predicted == 1)]
    assert len(misled) and set(analyst.selected_rows()) == set(misled.index)
    row = analyst.explanations()[1]["rows"][0]
    analyst.pick_cell(1, 0)
    assert analyst.selected_rows() == [row]
    assert analyst.text(".document") == found.inputs[row]
    assert {word.lower() for word in analyst.texts(".document strong")} == set(misled.terms[row])
    read = real_text.forest()[0]
    marked = {word.lower() for word in analyst.texts(".document :is(mark, strong)")}
    assert marked == set(read.inverse_transform(read.transform([found.inputs[row]]))[0])
    scores = real_text.forest().predict_proba([found.inputs[row], found.counterfactual[row]])[:, 1]
    shown = [float(score) for score in analyst.text("#detail .score").split("→")]
    assert shown == pytest.approx(scores, abs=0.005) and shown[0] > 0.6 >= shown[1]


def test_statistics_and_the_unexplained(yelp, explore):
    found, labels, explorer = yelp
    analyst, explained = explore(explorer), len(instances(found, labels))
    analyst.press("Unexplained")
    shown = {group["reason"]: set(group["rows"]) for group in analyst.explanations()}
    reasons = pd.Series(found.reason)[~found.success]
    assert shown == {reason: set(rows.index) for reason, rows in reasons.groupby(reasons)}
    analyst.page.locator(".more").first.click()
    assert len(analyst.explanations()[0]["cells"]) == reasons.value_counts().max()

    analyst.press("Statistics")
    tiles = dict(zip(analyst.texts(".tiles dt"), analyst.texts(".tiles b"), strict=True))
    assert (tiles["Instances"], tiles["Features"], tiles["Cut-off"]) == ("600", "2,965", "0.6")
    assert tiles["Explained"] == f"{explained / REVIEWS:.0%}"
    confusion = pd.crosstab(labels, found.predicted).to_numpy().ravel()
    assert analyst.texts(".matrix button") == [f"{count:,}" for count in confusion]
