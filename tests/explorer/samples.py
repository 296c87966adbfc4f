"""Explanations of made-up and bundled data, each with its true labels."""

import re
import string
from functools import cache

import numpy as np
import pandas as pd
import torch
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import captum_constrained as cc
from captum_constrained.projectors import Bounds, Frozen, MaxChanged, Removal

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
def review_model():
    words = CountVectorizer(binary=True, stop_words="english")
    return make_pipeline(words, LogisticRegression()).fit(*made_up_reviews(600, seed=1))


@cache
def reviews(count=150):
    texts, labels = made_up_reviews(count)
    return cc.RemovalAttribution(review_model()).explain(texts, max_size=3), labels


@cache
def letters(count=260):
    """A poor forest of 26 classes, with its explanation and the true classes."""
    random = np.random.default_rng(0)
    centres, classes = random.normal(8, 3, (26, 6)), random.integers(26, size=1500 + count)
    cells = (centres[classes] + random.normal(0, 1.5, (len(classes), 6))).round().astype(int)
    rows = pd.DataFrame(cells, columns=["width", "height", "ink", "slant", "loops", "edges"])
    labels = np.array(list(string.ascii_uppercase))[classes]
    forest = RandomForestClassifier(4, max_depth=7, random_state=0).fit(
        rows[count:], labels[count:]
    )
    found = cc.ForestAttribution(forest, data=rows).explain(rows[:count], norm=1)
    return found, labels[:count], forest


@cache
def loans(count=200):
    """Loans of which some cannot be turned: the explanation, labels, other columns and model."""
    random = np.random.default_rng(0)
    size, long = 600 + count, "average_balance_of_current_account_last_{}_months"
    rows = pd.DataFrame(
        {
            "age": random.integers(19, 70, size),
            long.format(3): random.gamma(2, 900, size).round(2),
            long.format(6): random.gamma(2, 900, size).round(2),
            "reason": random.choice(["car", "house", "study"], size),
            "arrears": random.choice(["no", "yes"], size, p=[0.85, 0.15]),
        },
        index=[f"A{1000 + number}" for number in range(size)],
    )
    odds = (rows.iloc[:, 1] + rows.iloc[:, 2]) / 900 + rows.age / 20 + 2 * (rows.reason == "house")
    odds += random.normal(0, 1, size) - 12 * (rows.arrears == "yes")
    labels = pd.Series(np.where(odds > 6, "repaid on time", "repaid late or never"), rows.index)
    encode = make_column_transformer(
        (OneHotEncoder(), ["reason", "arrears"]), remainder="passthrough"
    )
    model = make_pipeline(encode, RandomForestClassifier(6, max_depth=4, random_state=0))
    model.fit(rows[count:], labels[count:])
    rules = [Frozen("age", "arrears"), MaxChanged(2)]
    found = cc.ForestAttribution(model, data=rows).explain(rows[:count], norm=1, constraints=rules)
    others = pd.DataFrame(
        {
            "region": random.choice(["North", "South", "Isles", None], count),
            "customer": [f"C-{7 * number:05}" for number in range(count)],
            "applied": pd.date_range("2024-01-01", periods=count),
            "status": random.integers(3, size=count),
        },
        index=rows.index[:count],
    )
    return found, labels[:count], others, model


def spike_detector(batch):
    peak = torch.nn.functional.avg_pool1d(batch, 3, 1).amax((1, 2))
    return 3 * torch.stack([1 - peak, peak - 1], 1)


@cache
def signals():
    """Three leads of a wave. The first four have a spike, in lead 1 or 2."""
    noise = torch.randn(6, 3, 200, generator=torch.Generator().manual_seed(0))
    batch = 0.05 * noise + 0.3 * torch.arange(200).div(5).sin()
    batch[:3, 1, 44:48] += 3
    batch[3, 2, 150:154] += 3
    method = cc.ConstrainedAttribution(spike_detector, class_names=["calm", "spike"])
    windows = (torch.arange(200) // 20).reshape(1, 1, 200)
    found = method.explain(batch, feature_mask=windows, constraints=Removal("mean"), norm=0)
    return found, ["spike", "spike", "calm", "spike", "calm", "calm"]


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
