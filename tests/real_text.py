"""The Yelp reviews, prepared as in the Rivelo paper."""

from functools import cache

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from .shared import DATA

REVIEWS, WORDS = 4356, 2965


@cache
def reviews():
    """Texts and labels to explain, then the others, to train on. 1 is four or five stars."""
    table = pd.read_csv(DATA / "text/yelp_reviews.csv.gz")
    table = table[table.stars != 3].sample(frac=1, random_state=0)
    texts, labels = table.text.tolist(), (table.stars > 3).to_numpy(int)
    return texts[:REVIEWS], labels[:REVIEWS], texts[REVIEWS:], labels[REVIEWS:]


@cache
def forest():
    words = CountVectorizer(binary=True, stop_words="english", max_features=WORDS)
    return make_pipeline(words, RandomForestClassifier(100, random_state=0)).fit(*reviews()[2:])


@cache
def logistic():
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(*reviews()[2:])
