"""Explanations of made-up and bundled data, each with its true labels."""

import re
from functools import cache

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import captum_constrained as cc
from captum_constrained.projectors import Bounds, MaxChanged

OPINIONS = """The {dish} was {taste}.|Our {staff} was {manner} throughout.|The {place} is {room}.
I thought the {drink} was {taste}.|Both the {dish} and the {dish} were {taste}.
The {staff} who served us was {manner}.|All in all, a place to {advice}.""".replace("\n", "|")
FILLER = """We came on a {day} with my {company}.|I ordered the {dish} and some {drink}.
They seated us near the {place}.|It is a short walk from the {area}.
My {company} chose the {dish}.|Parking by the {area} takes a while on a {day}.
The menu runs from {dish} to {dish}.|The {staff} brought {drink} while we read the specials.
We had booked for {day}, after a morning at the {area}.""".replace("\n", "|")
NEUTRAL = {
    "dish": "risotto, ramen, curry, salmon, pizza, brisket, falafel, gnocchi, paella, omelette, "
    "soup, steak, lasagne, chowder, burger, salad, tiramisu, cheesecake, biryani, goulash, trout",
    "drink": "coffee, wine, lemonade, cider, tea, beer, espresso, sangria, juice, cocoa",
    "staff": "waiter, waitress, server, manager, host, bartender",
    "place": "terrace, bar, garden, lounge, courtyard, balcony",
    "area": "harbour, market, station, museum, beach, cathedral",
    "day": "Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday",
    "company": "sister, brother, neighbour, colleague, mother, father, cousin, partner",
}
PRAISE = {
    "taste": "great, great, great, great, delicious, delicious, excellent, amazing, perfect, fresh",
    "manner": "friendly, friendly, great, helpful, attentive",
    "room": "cosy, great, lovely, spotless",
    "advice": "recommend, recommend, love",
}
BLAME = {
    "taste": "bland, bland, bland, cold, cold, greasy, stale, burnt, soggy, awful, not great",
    "manner": "rude, rude, slow, careless",
    "room": "noisy, dirty, cramped",
    "advice": "avoid, avoid, forget",
}


def made_up_reviews(count, seed=0):
    """Restaurant reviews put together from stock sentences, and their labels."""
    random = np.random.default_rng(seed)

    def sentences(stock, number, words):
        def fill(blank):
            return random.choice((NEUTRAL | words)[blank[1]].split(", "))

        chosen = random.choice(stock.split("|"), number, replace=False)
        return [re.sub(r"{(\w+)}", fill, sentence) for sentence in chosen]

    def review(is_positive):
        own, other = (PRAISE, BLAME) if is_positive else (BLAME, PRAISE)
        first, *rest = sentences(FILLER, random.integers(4, 9), {})
        rest += sentences(OPINIONS, random.integers(1, 5), own)
        rest += sentences(OPINIONS, int(random.random() < 0.45), other)
        return " ".join([first, *random.permutation(rest)])

    positive = random.random(count) < 0.5
    return [review(each) for each in positive], np.where(positive, "positive", "negative")


@cache
def reviews(count=150):
    words = CountVectorizer(binary=True, stop_words="english")
    model = make_pipeline(words, LogisticRegression())
    model.fit(*made_up_reviews(600, seed=1))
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
    tiles = torch.arange(9).reshape(1, 1, 3, 3).repeat_interleave(32, 2).repeat_interleave(32, 3)
    return method.explain(images, feature_mask=tiles, constraints=MaxChanged(2)), torch.tensor(
        [0, 0, 1, 1, 1, 1]
    )
