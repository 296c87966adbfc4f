"""Texts with more words than the default budget could try one at a time."""

import tracemalloc

import numpy as np
import pytest

from captum_constrained import RemovalAttribution

RANDOM = np.random.default_rng(0)
WORDS = [f"{'w' * 30}{number}" for number in range(1500)]
TEXT = " ".join(RANDOM.permutation(WORDS + WORDS[:20] * 70))
NOISE = dict(zip(WORDS, RANDOM.normal(0, 0.01, len(WORDS)).tolist(), strict=True))
KEYS = [WORDS[77], WORDS[801], WORDS[1403]]


def weighed(text):
    words = set(text.split())
    return sum(NOISE[word] for word in WORDS if word in words) + len(words.intersection(KEYS))


SCORES = {
    "one word": (lambda text: float(f"{KEYS[0]} " in text), 0.5, KEYS[:1]),
    "any of three": (lambda text: float(any(f"{key} " in text for key in KEYS)), 0.5, KEYS),
    "a noisy sum": (weighed, weighed(TEXT) - 2.7, KEYS),
    "nothing": (lambda text: 1.0, 0.5, []),
}


@pytest.mark.parametrize("unit", ["word", "occurrence"])
@pytest.mark.parametrize("name", SCORES)
def test_an_easy_answer_is_found_in_bounded_work(name, unit):
    (score, level, keys), lengths = SCORES[name], []

    def model(texts):
        lengths.extend(map(len, texts))
        return [score(text) for text in texts]

    found = RemovalAttribution(model).explain([TEXT], at_most=level, unit=unit)
    assert sum(lengths[1:]) <= 20_000_000 and sorted(found.changed[0]) == sorted(keys)
    assert found.status[0] == {0: "not_found", 1: "optimal", 3: "found"}[len(keys)]


def test_max_steps_lifts_the_limit():
    explain = RemovalAttribution(lambda texts: np.ones(len(texts))).explain
    assert explain([TEXT[:40_000]], max_size=1).status[0] == "not_found"
    assert explain([TEXT[:40_000]], max_size=1, max_steps=3000).status[0] == "infeasible"


def test_a_plateau_of_many_sentences_keeps_no_large_sets():
    count = 20_000
    explain = RemovalAttribution(lambda texts: [float("." in text) for text in texts]).explain
    explain(["A."], unit="sentence")
    tracemalloc.start()
    found = explain(["A. " * count], unit="sentence", max_steps=60)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.status[0] == "not_found" and peak < 1000 * count
