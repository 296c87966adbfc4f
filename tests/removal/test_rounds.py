"""How often, and about how much, a function of texts is asked."""

import numpy as np
import pytest
from scipy.special import expit

from captum_constrained import RemovalAttribution

WORDS = [f"w{number}" for number in range(80)]
TEXT = " ".join(WORDS)


class Summing:
    """A score whose log-odds lose each absent word's weight."""

    def __init__(self, weights, lead):
        self.weights, self.lead, self.batches = weights, lead, []

    def __call__(self, texts):
        self.batches.append(texts)
        absent = np.array([np.isin(WORDS, text.split(), invert=True) for text in texts])
        return expit(self.lead - absent @ self.weights)


@pytest.mark.parametrize("size", [1, 2, 4, 5, 12, 30])
def test_effects_that_add_up_take_few_calls(size):
    weights = np.random.default_rng(size).normal(0, 0.1, len(WORDS))
    order = np.argsort(-weights)
    model = Summing(weights, weights[order[:size]].sum() - weights[order[size - 1]] / 2)
    found = RemovalAttribution(model).explain([TEXT], max_size=None)
    assert set(found.changed[0]) == {WORDS[place] for place in order[:size]}
    assert len(model.batches) <= min(size, 3)
    texts = [text for batch in model.batches for text in batch]
    assert len(set(texts)) == len(texts) <= len(WORDS) + 2 * size + 12


def test_a_goal_far_out_of_reach_is_left_after_two_calls():
    model = Summing(np.full(len(WORDS), 0.01), 3)
    assert RemovalAttribution(model).explain([TEXT]).status[0] == "not_found"
    assert len(model.batches) == 2


@pytest.mark.parametrize("options", [{"internal_batch_size": 7}, {"max_steps": 6}])
def test_a_lone_text_keeps_to_the_batch_and_the_budget(options):
    model = Summing(np.full(len(WORDS), 0.1), 0.25)
    RemovalAttribution(model).explain([TEXT], **options)
    assert max(map(len, model.batches)) <= 7


def test_a_text_has_the_same_answer_alone():
    random = np.random.default_rng(0)
    explain = RemovalAttribution(Summing(random.normal(0, 0.2, len(WORDS)), 1)).explain
    texts = [" ".join(random.choice(WORDS, 150)) for _ in range(5)]
    together = explain(texts)
    for row, text in zip(together, texts, strict=True):
        alone = explain([text])
        assert (alone.changed, alone.iterations[0]) == (row.changed, row.iterations[0])
