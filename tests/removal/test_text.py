"""Units, spans and edited strings."""

import pickle
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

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


def negated(text):
    return re.sub(r"not\s+good", "not_good", text)


def words_and_pairs(text):
    return [*text.split(), *map(" ".join, pairwise(text.split()))]


@pytest.mark.parametrize(
    ("options", "joined"),
    [
        ({"preprocessor": negated}, "not_good"),
        ({"analyzer": words_and_pairs}, "not good"),
        ({"token_pattern": r"not  ?good|\w+"}, "not  good"),
    ],
)
def test_words_that_a_removal_joins_are_seen(options, joined):
    vectorizer = CountVectorizer(vocabulary=["not", "very", "good", joined], **options)
    model = fitted(vectorizer)
    model[-1].coef_[0], model[-1].intercept_[0] = [0, 0, 0, -2], 1
    found = RemovalAttribution(model).explain(["not very good"])
    assert found.changed == [["very"]] and found.status[0] == "optimal"


def test_halves_that_a_removal_joins_are_seen():
    model = fitted(CountVectorizer(token_pattern=r"\w+|-", vocabulary=["-", "email"]))
    model[-1].coef_[0], model[-1].intercept_[0] = [0, -2], 1
    assert RemovalAttribution(model).explain(["e-mail"]).counterfactual == ["email"]


def test_a_protected_word_stays_inside_a_longer_one():
    explain = RemovalAttribution(fitted(CountVectorizer(token_pattern="[a-z]+"))).explain
    assert explain(["bad2dog good"]).counterfactual == [" good"]
    assert "bad" in explain(["bad2dog good"], protect="bad").counterfactual[0]


def test_a_nested_pipeline_is_seen_through():
    nested = fitted(make_pipeline("passthrough", CountVectorizer(), TfidfTransformer()))
    found = RemovalAttribution(nested).explain(TEXTS, method="exact")
    assert found.changed == RemovalAttribution(fitted(TfidfVectorizer())).explain(TEXTS).changed


@pytest.mark.parametrize("texts", [[], ["", ""]])
@pytest.mark.parametrize("reader", [CountVectorizer(), make_union(CountVectorizer())])
def test_a_batch_may_hold_no_words(reader, texts):
    found = RemovalAttribution(fitted(reader)).explain(texts)
    assert found.status.tolist() == ["infeasible"] * len(texts)


def test_a_column_transformer_is_explained_through_a_function():
    table = pd.DataFrame({"review": TEXTS})
    model = make_pipeline(
        make_column_transformer((CountVectorizer(), "review")), LogisticRegression(C=100)
    ).fit(table, LABELS)
    for inputs in (table, table.review):
        with pytest.raises(TypeError, match="a function that builds"):
            RemovalAttribution(model).explain(inputs)
    explainer = RemovalAttribution(lambda some: model.predict_proba(pd.DataFrame({"review": some})))
    direct = RemovalAttribution(fitted(CountVectorizer())).explain(TEXTS)
    assert (explainer.explain(table.review).distance == direct.distance).all()


def test_a_used_explainer_pickles_if_its_model_does():
    explainer = RemovalAttribution(fitted(Stemming()), 0.6)
    found = explainer.explain(TEXTS)
    assert repr(pickle.loads(pickle.dumps(explainer)).explain(TEXTS)) == repr(found)


@pytest.mark.parametrize("dtype", ["string", object])
def test_a_series_keeps_its_dtype(dtype):
    texts = pd.Series(TEXTS, dtype=dtype)
    assert while_there_is("good").explain(texts).inputs.equals(texts)


def test_a_long_run_of_dots_is_one_sentence():
    found = while_there_is("a").explain(["." * 500_000 + "a... b"], unit="sentence")
    assert found.counterfactual == [" b"]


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
