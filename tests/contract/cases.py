"""The table of cases. Every test in this folder runs on each of them.

A new explainer, kind of input, method or constraint is one more entry in `CASES`. Keep it to a few
rows and a small model, as it is explained some thirty times. `pytest tests/contract -k NAME` runs
one entry.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder
from torch import nn

import captum_constrained as cc
from captum_constrained import projectors as P

from ..network.models import cnn, images
from ..removal.corpus import as_texts, counts
from .case import Case
from .subjects import Estimator, Function, Network, NetworkInFunction, NetworkWithDictOutput

_random = np.random.default_rng(0)
X = _random.random((200, 4))
Y = (X @ [3, 3, -2, 1] + _random.normal(size=200) / 2 > 2.5) * 1
NUMBERS = pd.DataFrame({"rate": X[:, 0], "count": (9 * X[:, 1]).astype("int8"), "age": X[:, 2]})
NUMBERS.index = [f"p{row}" for row in range(200)]
FRAME = NUMBERS.assign(home=np.where(X[:, 3] > 0.5, "owner", "renter"))
LABELS = np.array(["bad", "good"])[Y]
COUNTS, TOPICS = counts(0)
TEXTS = as_texts(COUNTS)
TENSOR = torch.tensor(X[:4])
CODES = torch.tensor([[0], [1], [2], [1]])
TOKENS = torch.tensor([[1, 2, 3, 4, 0], [5, 4, 6, 0, 0], [7, 3, 1, 8, 2], [2, 6, 8, 0, 0]])


def encoded(last, *branches):
    branches = (OneHotEncoder(), ["home"]), *branches
    columns = make_column_transformer(*branches, remainder="passthrough")
    return make_pipeline(columns, last)


def dense_layers(width, *ending):
    """With the layers that behave differently in training."""
    layers = nn.Linear(width, 12), nn.BatchNorm1d(12), nn.Dropout(), nn.Tanh(), nn.Linear(12, 2)
    layers[-1].weight.data *= 6
    layers[-1].bias.requires_grad_(False)
    return nn.Sequential(*layers, *ending).double()


class Centred(nn.Module):
    def forward(self, rows):
        return (rows - rows.new_tensor([0.5, 4, 0.5])) / rows.new_tensor([0.3, 3, 0.3])


class TwoInputs(nn.Module):
    """Four numbers, beside three more or beside the code of a category."""

    def __init__(self, embeds):
        super().__init__()
        self.second = nn.Embedding(3, 3).double() if embeds else nn.Identity()
        self.layers = dense_layers(7)

    def forward(self, numbers, second):
        return self.layers(torch.cat([numbers, self.second(second).flatten(1)], 1))


class BagOfTokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.layers = nn.Embedding(9, 5, padding_idx=0).double(), dense_layers(5)

    def forward(self, ids):
        return self.layers(self.words(ids).sum(1))


class Flat(nn.Sequential):
    def __init__(self, width):
        super().__init__(nn.Flatten(), dense_layers(width))


class Vocabulary:
    def decode(self, ids):
        return "abcdefghi"[ids[0]]


def at_first_layer(model):
    """That layer hands the inputs on as they are, so a result can be held against them."""
    return cc.LayerConstrainedAttribution(model, model[0])


_trees, _line = RandomForestClassifier(5, max_depth=4, random_state=0), LogisticRegression(C=10)
FOREST, LOGISTIC = Estimator(_trees, X, Y), Estimator(_line, X, Y)
FRAME_FOREST = Estimator(encoded(_trees), FRAME, LABELS)
FRAME_LOGISTIC = Estimator(encoded(_line), FRAME, LABELS)
_bins = KBinsDiscretizer(4, strategy="uniform"), ["rate"]
SCORECARD = Estimator(encoded(_line, _bins, (FunctionTransformer(np.sqrt), ["age"])), FRAME, LABELS)
WAVY_FOREST = Estimator(encoded(_trees, (FunctionTransformer(np.sin), ["age"])), FRAME, LABELS)
NEIGHBOURS, SMOOTH = Estimator(KNeighborsClassifier(), X, Y), Estimator(GaussianNB(), X, Y)
FRAME_SMOOTH = Estimator(encoded(GaussianNB()), FRAME, LABELS)
WORD_FOREST, WORD_LOGISTIC = Estimator(_trees, COUNTS, TOPICS), Estimator(_line, COUNTS, TOPICS)
TEXT_FOREST = Estimator(make_pipeline(CountVectorizer(), _trees), TEXTS, TOPICS)
TEXT_FUNCTION = Function(make_pipeline(CountVectorizer(), _line), TEXTS, TOPICS)
WORD_FUNCTION = Function(_line, COUNTS, TOPICS)
WORD_MODULE = Network(lambda: dense_layers(12, nn.Softmax(1)), gives_logits=False)
HIDDEN_MODULE = NetworkInFunction(WORD_MODULE.make, gives_logits=False)
MLP = Network(lambda: dense_layers(4))
FRAME_MLP = Network(lambda: nn.Sequential(Centred(), dense_layers(3)))
TAPPED = Network(lambda: nn.Sequential(nn.Identity(), dense_layers(4)))
SIGNALS = torch.tensor(_random.normal(size=(3, 2, 24)))
VOLUMES = torch.tensor(_random.normal(size=(2, 1, 6, 6, 6)))
CNN = Network(lambda: cnn().double())

Net, Forest = cc.ConstrainedAttribution, cc.ForestAttribution
Linear, Removal, Table = cc.LinearAttribution, cc.RemovalAttribution, cc.TableAttribution

# Constraints on four columns, with an independent test of them.
RULES = {
    "constraints": [P.Frozen(0), P.DecreaseOnly(2), P.MaxChanged(2)],
    "holds": lambda old, new: (
        (new[:, 0] == old[:, 0]) & (new[:, 2] <= old[:, 2]) & ((new != old).sum(1) <= 2)
    ),
}
LEVELS = ["renter", "owner"]
MOVES = {
    "constraints": [P.Steps({"rate": 0.05}), P.Ordered({"home": LEVELS})],
    "scale": {"age": {"up": 0.1, "down": 0.5}, "home": {"owner": 0.5}},
}
SUMS, SUM = NUMBERS.assign(both=NUMBERS.rate + NUMBERS.age), P.Derived("both = rate + age")
SUM_FOREST = Estimator(_trees, SUMS, LABELS)
LASTING = {
    "constraints": P.Plausible(0.7),
    "robust": [encoded(clone(_trees)).fit(FRAME[50:], LABELS[50:])],
    "ranges": True,
}
LOGISTIC_TOO = LogisticRegression().fit(X[:60], Y[:60])
# What the manual says of the options that are left out.
NET = {"max_steps": 30, "norm": 2, "method": "boundary", "refine": True}
PHOTO = {"max_steps": 30, "norm": 2, "method": "boundary"}
TREES = {"max_steps": 30_000, "norm": 2, "method": "exact"}
LINE = {"max_steps": 2_000, "norm": 2, "method": "exact"}
SCORES = {"max_steps": 40, "norm": 2, "method": "scores"}
WORDS = {"max_size": 5, "unit": "word", "mask": "", "internal_batch_size": 4096}

CASES = {
    "network": Case(Net, MLP, TENSOR, defaults=NET),
    "network_rules": Case(Net, MLP, TENSOR, **RULES, target=1, at_least=0.7),
    "network_gradient": Case(Net, MLP, TENSOR, defaults={"step_size": 1}, method="gradient"),
    "network_counting": Case(Net, NetworkInFunction(MLP.make), TENSOR, norm=0),
    "network_tuple": Case(Net, Network(lambda: TwoInputs(False)), (TENSOR, TENSOR[:, :3] - 1)),
    "network_codes": Case(Net, Network(lambda: TwoInputs(True)), (TENSOR, CODES)),
    "network_frame": Case(partial(Net, data=NUMBERS), FRAME_MLP, NUMBERS[:4]),
    "network_tokens": Case(Net, Network(BagOfTokens), TOKENS, defaults={"norm": 0}),
    "network_image": Case(
        Net, CNN, images(side=12).double(), defaults=PHOTO, constraints=P.Superpixels(10)
    ),
    "network_removal": Case(Net, MLP, 3 * TENSOR, constraints=P.Removal()),
    "network_hide": Case(Net, CNN, images(side=12).double(), constraints=P.Hide()),
    "network_keep": Case(Net, CNN, images(side=12).double(), constraints=P.Keep(), at_least=0.8),
    "network_keep_tokens": Case(
        Net, Network(BagOfTokens), TOKENS, constraints=P.Keep(), at_least=0.8
    ),
    "network_signal": Case(Net, Network(lambda: Flat(48)), SIGNALS, constraints=P.Hide()),
    "network_volume": Case(Net, Network(lambda: Flat(216)), VOLUMES, constraints=P.Hide()),
    "network_dict": Case(
        Net, Network(lambda: TwoInputs(False)), {"numbers": TENSOR, "second": TENSOR[:, :3] - 1}
    ),
    "network_names": Case(
        partial(Net, class_names=["no", "yes"]),
        NetworkWithDictOutput(MLP.make),
        TENSOR,
        target="yes",
        at_least=0.9,
    ),
    "network_words": Case(partial(Net, tokenizer=Vocabulary()), Network(BagOfTokens), TOKENS),
    "network_layer": Case(at_first_layer, TAPPED, TENSOR),
    "forest": Case(Forest, FOREST, X[:4], defaults=TREES),
    "forest_rules": Case(Forest, FOREST, X[:4], **RULES, target=1, at_least=0.7),
    "forest_frame": Case(partial(Forest, data=FRAME), FRAME_FOREST, FRAME[:4], target="good"),
    "forest_alternating": Case(
        Forest, FOREST, X[:4], None, {"max_steps": 30}, method="alternating"
    ),
    "forest_greedy": Case(Forest, FOREST, X[:4], method="greedy"),
    "linear": Case(Linear, LOGISTIC, X[:4], defaults=LINE),
    "linear_rules": Case(Linear, LOGISTIC, X[:4], **RULES, target=1, at_least=0.7),
    "linear_frame": Case(partial(Linear, data=FRAME), FRAME_LOGISTIC, FRAME[:4], norm=1),
    "linear_scorecard": Case(partial(Linear, data=FRAME), SCORECARD, FRAME[:4]),
    "forest_hidden": Case(
        partial(Forest, data=FRAME), WAVY_FOREST, FRAME[:4], constraints=P.Frozen("age")
    ),
    "table": Case(Table, NEIGHBOURS, X[:4], defaults=SCORES),
    "table_rules": Case(partial(Table, data=X), SMOOTH, X[:4], **RULES, target=1, at_least=0.7),
    "table_frame": Case(partial(Table, data=FRAME), FRAME_SMOOTH, FRAME[:4], target="good"),
    "table_exact": Case(partial(Table, data=FRAME), FRAME_FOREST, FRAME[:4], defaults=TREES),
    "forest_moves": Case(partial(Forest, data=FRAME), FRAME_FOREST, FRAME[:4], **MOVES),
    "linear_moves": Case(partial(Linear, data=FRAME), FRAME_LOGISTIC, FRAME[:4], **MOVES),
    "forest_derived": Case(partial(Forest, data=SUMS), SUM_FOREST, SUMS[:4], constraints=SUM),
    "forest_lasting": Case(partial(Forest, data=FRAME), FRAME_FOREST, FRAME[:4], **LASTING),
    "linear_lasting": Case(Linear, LOGISTIC, X[:4], robust=[LOGISTIC_TOO], ranges=True),
    "linear_refits": Case(Linear, LOGISTIC, X[:4], robust=cc.Refits(X, Y, 0.7, count=3)),
    "removal_sparse": Case(Removal, WORD_FOREST, COUNTS[:4], defaults={"max_steps": 30_000}),
    "removal_array": Case(Removal, WORD_LOGISTIC, COUNTS[:4].toarray(), None, {"method": "exact"}),
    "removal_greedy": Case(Removal, WORD_FUNCTION, sparse.csr_array(COUNTS[:4]), method="greedy"),
    "removal_module": Case(Removal, WORD_MODULE, torch.tensor(COUNTS[:4].toarray())),
    "removal_hidden_module": Case(Removal, HIDDEN_MODULE, torch.tensor(COUNTS[:4].toarray())),
    "removal_text": Case(Removal, TEXT_FOREST, TEXTS[:4], defaults=WORDS),
    "removal_text_function": Case(Removal, TEXT_FUNCTION, TEXTS[:4], None, {"method": "beam"}),
}


def cases(where=lambda case: True):
    """Run a test on each case, or on those of one kind."""
    chosen = {name: case for name, case in CASES.items() if where(case)}
    return pytest.mark.parametrize("case", chosen.values(), ids=chosen)


every_case = cases()
