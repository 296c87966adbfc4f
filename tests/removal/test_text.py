"""Units, spans and edited strings."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from captum_constrained import Explanation, NotMetWarning, RemovalAttribution

TEXTS = ["very good food", "good", "not very good", "bad food", "loved it", "loves cats", "bad dog"]
LABELS = ["up", "up", "down", "down", "up", "up", "down"]


def while_there_is(pattern):
    return RemovalAttribution(lambda texts: [float(bool(re.search(pattern, t))) for t in texts])


def marked(found):
    return [found.inputs[0][start:end] for start, end in found.spans[0]]


def fitted(vectorizer):
    return make_pipeline(vectorizer, LogisticRegression(C=100)).fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    ("text", "pattern", "removed", "left"),
    [
        ("Cat, concatenate\r\ncat", r"(?i)\bcat\b", ["Cat", "cat"], ", concatenate\r\n"),
        ("😀 ok 👩‍👩‍👧 x", "👩", ["👩‍👩‍👧"], "😀 ok  x"),
        ("这家店很好吃", "好", ["好"], "这家店很吃"),
        ("a cafe\u0301 b", "caf", ["cafe\u0301"], "a  b"),
        ("I don't know", "n't", ["don't"], "I  know"),
        ("lone \ud800 half", "half", ["half"], "lone \ud800 "),
    ],
)
def test_exactly_the_word_goes(text, pattern, removed, left):
    found = while_there_is(pattern).explain([text])
    assert marked(found) == removed and found.counterfactual == [left]
    assert found.distance[0] == 1 and found.status[0] == "optimal"


def test_occurrences_sentences_and_masks():
    text = 'Ask Dr. Lee. It was "good!" So good \n很好。 bye'
    one = while_there_is("So good").explain([text], unit="occurrence", protect="SO", mask="_")
    assert one.counterfactual == [text.replace("So good", "So _")]
    both = while_there_is("good").explain([text], unit="occurrence")
    assert both.changed == [["good", "good"]]
    found = while_there_is("Lee|good|好").explain([text], unit="sentence")
    assert marked(found) == ["Ask Dr. Lee.", 'It was "good!"', "So good", "很好。"]
    kept = while_there_is("Lee").explain([text], unit="sentence", protect=["ask"])
    assert kept.status[0] == "infeasible"


@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(ngram_range=(1, 2)),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3)),
        HashingVectorizer(n_features=64),
        CountVectorizer(analyzer=lambda text: [text[at : at + 6] for at in range(len(text))]),
        CountVectorizer(tokenizer=str.split, token_pattern=None),
        CountVectorizer(token_pattern="[a-z]+"),
    ],
)
@pytest.mark.parametrize("mask", [None, "good"])
def test_the_text_shown_has_the_score_shown(vectorizer, mask):
    model, texts = fitted(vectorizer), ["Good, not very good", "bad2food bad dog", *TEXTS]
    found = RemovalAttribution(model).explain(texts, mask=mask)
    column = np.searchsorted(model.classes_, found.target)
    scores = model.predict_proba(found.counterfactual)[np.arange(len(texts)), column]
    assert scores == pytest.approx(found.confidence) and found.success.any()
    assert (found.success == (model.predict(found.counterfactual) != found.predicted)).all()
    for text, spans, edited in zip(texts, found.spans, found.counterfactual, strict=True):
        for start, end in spans[::-1]:
            text = text[:start] + (mask or "") + text[end:]
        assert text == edited


def stem(word):
    return re.sub("(ed|es|ing)$", "", word)


class Stemming(CountVectorizer):
    def build_analyzer(self):
        words = super().build_analyzer()
        return lambda text: [stem(word) for word in words(text)]


def stems(text):
    return [stem(word) for word in re.findall(r"\w+", text)]


@pytest.mark.parametrize(
    "vectorizer", [Stemming(), CountVectorizer(tokenizer=stems, token_pattern=None)]
)
def test_a_word_is_the_vectorizers_stem(vectorizer):
    explainer, text = RemovalAttribution(fitted(vectorizer)), "Loved the very dog, loving, loves"
    found = explainer.explain([text], method="exact")
    assert found.changed == [["lov"]] and marked(found) == ["Loved", "loving", "loves"]
    assert "lov" not in explainer.explain([text], protect="LOVES").changed[0]


def test_empty_and_unchangeable_texts_are_counted():
    found = while_there_is("^").explain(
        ["", " ?! ", "a b", "keep", "a b c d"], protect="keep", max_size=3
    )
    assert found.summary().counts["infeasible"] == 5
    assert found.summary().reasons.to_dict() == {
        "There is nothing to remove.": 2,
        "Nothing can be removed to change this.": 1,
        "All that could be removed is protected.": 1,
        "No removal of up to 3 words changes this.": 1,
    }
    assert "Nothing can be removed" in repr(found.summary())


@pytest.mark.parametrize(
    "kind", [list, tuple, np.array, lambda t: pd.Series(t, range(9, 2, -1), name="text")]
)
def test_results_keep_their_type_and_can_be_cut_joined_and_pickled(kind):
    found = RemovalAttribution(fitted(CountVectorizer())).explain(kind(TEXTS))
    assert isinstance(found.counterfactual, list if kind is tuple else type(kind(TEXTS)))
    again = pickle.loads(pickle.dumps(Explanation.joined([found[:2], found[2:]])))
    assert list(again.inputs) == TEXTS and list(again.counterfactual) == list(found.counterfactual)
    assert repr(again) == repr(found) and again.to_frame().equals(found.to_frame())
    assert (again.present != found.present).nnz == 0 and again._repr_html_() == found._repr_html_()


def test_a_notebook_shows_the_marked_text_escaped():
    page = while_there_is("good").explain(["</script><!-- good & 'x'"])._repr_html_()
    assert "&lt;/script&gt;&lt;!-- <mark><del>good</del></mark> &amp; &#x27;x&#x27;" in page


def test_attribute_marks_characters():
    with pytest.warns(NotMetWarning, match="1 of 2 rows"):
        marks = while_there_is("ok").attribute(["a ok", "b"])
    assert marks.to_dense().tolist() == [[0, 0, 1, 1], [0, 0, 0, 0]]
