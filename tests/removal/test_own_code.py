"""Claims behind the user's own code and a vectorizer's options, against every removal of words."""

import re

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from captum_constrained import RemovalAttribution

from .corpus import WORDS, as_texts, check_claims, counts, smallest, subsets

MOST = 3


def optimum(model, text, mask=""):
    edits = subsets(sorted(set(text.split())), MOST)
    texts = [" ".join(mask if word in gone else word for word in text.split()) for gone in edits]
    labels = model.predict(texts)
    return min((len(edits[at]) for at in np.flatnonzero(labels != labels[0])), default=np.inf)


def phrase(text):
    return re.sub(r"not\s+very\s+good", "bad", text)


def phrase_words(text):
    return phrase(text).split()


class Phrases(CountVectorizer):
    def build_analyzer(self):
        return phrase_words


def patched(**options):
    vectorizer = CountVectorizer(**options)
    vectorizer.build_preprocessor = lambda: phrase
    return vectorizer


READERS = {
    "analyzer": lambda **o: CountVectorizer(analyzer=phrase_words, **o),
    "tokenizer": lambda **o: CountVectorizer(tokenizer=phrase_words, token_pattern=None, **o),
    "preprocessor": lambda **o: CountVectorizer(preprocessor=phrase, stop_words=["so"], **o),
    "accents": lambda **o: CountVectorizer(strip_accents=phrase, **o),
    "pattern": lambda **o: CountVectorizer(token_pattern=r"not\s+very\s+good|\w{3,}", **o),
    "subclass": Phrases,
    "patched": patched,
    "step": lambda **o: make_pipeline(
        FunctionTransformer(np.vectorize(phrase)), CountVectorizer(**o)
    ),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("classifier", [LogisticRegression, MultinomialNB])
def test_a_rule_of_three_words_is_not_proved_away(reader, classifier):
    """Some texts hide the phrase behind words that are in the vocabulary, and some do not."""
    vocabulary = ["bad", "not very good", "not  very good", "not", "very", "good", *WORDS[2:]]
    model = make_pipeline(READERS[reader](vocabulary=vocabulary), classifier())
    plain = ["not", "very", "good", *WORDS[2:], ""]
    model.fit(plain * 9 + ["not very good", "not  very good"] * 50, [1] * 126 + [0] * 100)
    texts = ["not so very good", "not cat very good", "not cat very so good", "cat dog"]
    texts.append("not cat dog very tea good " + " ".join(WORDS[7:]))
    found = RemovalAttribution(model).explain(texts, max_size=MOST)
    truth = [optimum(model, text) for text in texts]
    check_claims(found, truth)
    assert truth[:2] == [1, 1] and found.status[:2].tolist() == ["optimal"] * 2


@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(stop_words=["sun", "cat"]),
        CountVectorizer(stop_words=["sun", "cat"], ngram_range=(1, 2)),
        CountVectorizer(token_pattern=r"[a-z]{4,}", ngram_range=(2, 2)),
        CountVectorizer(token_pattern=r"\w+(?= +good)"),
        CountVectorizer(token_pattern=r"(\w{4}) \w{3}\b"),
        CountVectorizer(analyzer="char", ngram_range=(3, 3)),
        HashingVectorizer(n_features=64, stop_words=["sun", "cat"], ngram_range=(1, 2)),
    ],
)
@pytest.mark.parametrize("mask", ["", "good", "[MASK]"])
def test_claims_hold_for_a_vectorizers_own_options(vectorizer, mask):
    X, y = counts(6)
    texts = as_texts(X)
    model = make_pipeline(vectorizer, LogisticRegression(C=30)).fit(texts, y)
    found = RemovalAttribution(model).explain(texts[:25], max_size=MOST, mask=mask)
    check_claims(found, [optimum(model, text, mask) for text in texts[:25]])
    assert found.success.any()


def test_a_stemmer_has_proposals_but_no_proofs_from_its_vectors():
    words = [f"w{number}" for number in range(40)]
    vectorizer = CountVectorizer(analyzer=str.split, vocabulary=words)
    model = make_pipeline(vectorizer, LogisticRegression()).fit(words[:2], [0, 1])
    model[-1].coef_[0], model[-1].intercept_[0] = np.arange(40) < 3, -0.5
    found = RemovalAttribution(model).explain([" ".join(words), " ".join(words[3:])])
    assert found.status.tolist() == ["found", "not_found"] and found.changed[0] == words[:3]


def rule(rows):
    """Fires on no row that has one of the first three columns."""
    return (rows[:, :3] == 0).all(1)


class OwnThreshold(FixedThresholdClassifier):
    def predict(self, rows):
        return super().predict(rows) ^ rule(rows)


def test_a_subclass_between_stock_parts_is_judged_by_its_own_answers():
    X, y = counts(0)
    model = make_pipeline("passthrough", OwnThreshold(LogisticRegression())).fit(X.toarray(), y)
    rows = X.toarray()[~rule(X.toarray())][:40]
    meets = [lambda edits, was=was: model.predict(edits) != was for was in model.predict(rows)]
    found = RemovalAttribution(model).explain(rows, max_size=2)
    check_claims(found, [smallest(*pair, 2) for pair in zip(meets, rows, strict=True)])


@pytest.mark.parametrize("method", ["score", "fit", "decision_function", "_predict_proba_lr"])
def test_only_a_method_that_may_predict_rules_out_the_exact_search(method):
    X, y = counts(0)
    stock = getattr(LogisticRegression, method)
    own = type("Own", (LogisticRegression,), {method: lambda *given: stock(*given)})
    explain = RemovalAttribution(own().fit(X, y)).explain
    if method in ("score", "fit"):
        assert "optimal" in explain(X[:9], method="exact").status
    else:
        with pytest.raises(ValueError, match="not an unmodified"):
            explain(X[:9], method="exact")
