"""Explanations of made-up and bundled data, each with its true labels."""

from functools import cache

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import captum_constrained as cc
from captum_constrained.projectors import Bounds

PRAISE = """The {dish} was {good}, and the {drink} was even better.|Great {dish} at a fair price.
Our {staff} was friendly and knew the menu well.|I love the {place} on a {day} evening.
We would recommend the {dish} to anyone.|Easily the best {dish} in the {area}.
Great {drink}, and the {staff} made us feel at home.|Everything tasted fresh, above all the {dish}.
The {place} is cosy and the {drink} is {good}.|It has become our favourite spot in the {area}."""
BLAME = """The {dish} was {bad}, and so was the {drink}.|Our {staff} was rude when we asked.
We waited forty minutes for the {dish}.|The {place} was noisy and the table was dirty.
The {dish} was not great, to put it kindly.|Frankly overpriced for such {bad} {dish}.
Oh great, they lost our booking again.|The {staff} ignored us and the {drink} never came."""
FILLER = """We came on a {day} with my {company}.|I ordered the {dish} and some {drink}.
They seated us near the {place}.|It is a short walk from the {area}.
My {company} chose the {dish}.|Parking by the {area} takes a while on a {day}.
The menu runs from {dish} to {dish}.|A {staff} brought {drink} while we looked at the specials."""
BLANKS = {
    "dish": "risotto ramen curry salmon pizza brisket falafel gnocchi paella omelette soup steak "
    "lasagne chowder burger salad tiramisu cheesecake biryani ceviche goulash tempura pie trout",
    "drink": "coffee wine lemonade cider tea beer espresso sangria juice cocoa",
    "good": "delicious delicious excellent amazing perfect wonderful superb lovely tasty",
    "bad": "bland bland cold greasy stale burnt soggy awful",
    "staff": "waiter waitress server manager host bartender",
    "place": "terrace bar garden lounge courtyard balcony",
    "area": "harbour market suburbs centre quarter village",
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "company": "sister brother neighbour colleague mother father cousin partner",
}


def made_up_reviews(count, seed=0):
    """Restaurant reviews put together from stock sentences, and their labels."""
    random = np.random.default_rng(seed)
    praise, blame, filler = (p.replace("\n", "|").split("|") for p in (PRAISE, BLAME, FILLER))

    class Words:
        def __getitem__(self, blank):
            return random.choice(BLANKS[blank].split())

    def review(is_positive):
        own, other = (praise, blame) if is_positive else (blame, praise)
        sizes = random.integers(2, 6), random.integers(1, 4), int(random.random() < 0.4)
        neutral, *opinions = (
            random.choice(pool, size, replace=False).tolist()
            for pool, size in zip((filler, own, other), sizes, strict=True)
        )
        rest = random.permutation([*neutral[1:], *opinions[0], *opinions[1]])
        return " ".join([neutral[0], *rest]).format_map(Words())

    positive = random.random(count) < 0.58
    return [review(each) for each in positive], np.where(positive, "positive", "negative")


@cache
def reviews(count=300):
    words = CountVectorizer(binary=True, stop_words="english")
    model = make_pipeline(words, RandomForestClassifier(40, random_state=0))
    model.fit(*made_up_reviews(500, seed=1))
    texts, labels = made_up_reviews(count)
    return cc.RemovalAttribution(model).explain(texts, max_size=3), labels


@cache
def digits(count=200):
    """A linear model of flat rows of 8 by 8 pixels, trained on too few to be good."""
    rows, labels = load_digits(return_X_y=True)
    model = LogisticRegression(C=0.01, max_iter=500).fit(rows[-150:], labels[-150:])
    found = cc.LinearAttribution(model).explain(rows[:count], norm=1, constraints=Bounds(0, 16))
    return found, labels[:count]


@cache
def photos():
    """Colour pictures, and a network that looks for red on the left and blue on the right."""
    images = 0.3 + 0.2 * torch.rand(6, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    images[:3, 0, :, :48] += 0.02
    images[3:, 2, :, 48:] += 0.02

    def network(batch):
        return 50 * torch.stack([batch[:, 0, :, :48], batch[:, 2, :, 48:]], 1).mean((2, 3))

    method = cc.ConstrainedAttribution(network, class_names=["red", "blue"])
    return method.explain(images), torch.tensor([0, 0, 1, 1, 1, 1])
