"""What a model returns is read as the model means it, however it is wrapped."""

import re

import numpy as np
import pytest
import torch
from torch import nn

from captum_constrained import ConstrainedAttribution, compare

from .models import cnn, images, mlp, rows

pytestmark = pytest.mark.filterwarnings("ignore:.*(torch.jit|global hooks)")


def warmed(script):
    """TorchScript hides its operations only once it has run a few times."""
    for _ in range(3):
        script(rows().requires_grad_())
    return script


WRAPPERS = {
    "plain": lambda model: model,
    "function": lambda model: lambda x: model(x)[:, None].squeeze(1),
    "compiled": lambda model: torch.compile(model, backend="aot_eager"),
    "scripted": lambda model: warmed(torch.jit.script(model)),
    "traced": lambda model: warmed(torch.jit.trace(model, rows())),
    "script in a function": lambda model: (lambda s: lambda x: s(x))(WRAPPERS["scripted"](model)),
    "parallel": nn.DataParallel,
}
ENDINGS = {
    "softmax": (3, nn.Softmax(1), lambda y: y),
    "log-softmax": (3, nn.LogSoftmax(1), torch.exp),
    "labels": (3, nn.Sigmoid(), lambda y: y),
    "one sigmoid": (1, nn.Sigmoid(), lambda y: y),
    "log-sigmoid": (3, nn.LogSigmoid(), torch.exp),
    "logits": (3, nn.Identity(), lambda y: y.softmax(1)),
}


def assert_read_as(method, probabilities, x):
    with torch.no_grad():
        found = method.explain(x, 0, at_least=0.6, max_steps=8)
        np.testing.assert_allclose(found.confidence_before, probabilities(x)[:, 0], atol=1e-5)
        after = probabilities(found.counterfactual)[:, 0]
    np.testing.assert_allclose(found.confidence, after, atol=1e-5)
    return found


@pytest.mark.parametrize(
    ("wrapper", "ending"),
    [
        (wrapper, ending)
        for wrapper in WRAPPERS
        for ending in (ENDINGS if wrapper in ("plain", "scripted") else ["softmax", "labels"])
    ],
)
def test_the_last_layer_is_applied_once(wrapper, ending):
    classes, last, as_probabilities = ENDINGS[ending]
    model = nn.Sequential(mlp(classes=classes), last)
    method = ConstrainedAttribution(WRAPPERS[wrapper](model))
    assert assert_read_as(method, lambda x: as_probabilities(model(x)), rows(1)).success.all()


@pytest.mark.parametrize(
    "last",
    [
        lambda y: y.exp() / y.exp().sum(1, keepdim=True),
        lambda y: y.log_softmax(1).exp(),
        lambda y: 0.3 * y.softmax(1) + 0.7 * (2 * y).softmax(1),
        lambda y: y.softmax(1)[:, :1],
        lambda y: torch.stack([y.sigmoid(), (2 * y).sigmoid()]).mean(0),
        lambda y: (y.sigmoid() + (2 * y).sigmoid()) / 2,
        lambda y: 1 - y.sigmoid().clamp(1e-6, 1 - 1e-6),
        lambda y: 1 / (1 + torch.exp(-y)),
        lambda y: y.exp() / (1 + y.exp()),
        lambda y: torch.cat([1 - y[:, :1].sigmoid(), y[:, :1].sigmoid()], 1),
    ],
)
def test_probabilities_made_by_hand(last):
    model = mlp()
    function = lambda x: last(model(x))  # noqa: E731
    assert assert_read_as(ConstrainedAttribution(function), function, rows()).success.all()


def test_logits_that_happen_to_sum_to_one():
    x = torch.tensor([[0.25, 0.75]])
    assert_read_as(ConstrainedAttribution(lambda x: x * 1), lambda x: x.softmax(1), x)


@pytest.mark.parametrize("ending", ["softmax", "labels", "one sigmoid", "log-sigmoid"])
@pytest.mark.parametrize("output", ["logits", "sigmoid", "probabilities", "log_probabilities"])
def test_an_output_is_right_or_its_remedy_is(ending, output):
    classes, last, as_probabilities = ENDINGS[ending]
    model = nn.Sequential(mlp(classes=classes), last)
    try:
        ConstrainedAttribution(model, output).explain(rows(), max_steps=1)
    except ValueError as error:
        output = re.findall(r'ass output="(\w+)"', str(error))[0]
    method = ConstrainedAttribution(model, output)
    assert_read_as(method, lambda x: as_probabilities(model(x)), rows())


def test_labels_behind_an_unknown_function():
    model = mlp()
    function = lambda x: torch.special.ndtr(model(x))  # noqa: E731
    with pytest.raises(ValueError, match='output="label_probabilities"'):
        ConstrainedAttribution(function, "probabilities").explain(rows())
    assert_read_as(ConstrainedAttribution(function, "label_probabilities"), function, rows())


@pytest.mark.parametrize("output", [None, "logits", "sigmoid"])
def test_one_logit_is_shown_raw(output):
    model = lambda x: 250 + x[:, 0]  # noqa: E731
    found = ConstrainedAttribution(model, output).explain(torch.zeros(1, 2))
    assert "raw output 250" in str(found)


def test_a_threshold_beyond_one_points_to_score():
    model = mlp(classes=1)
    with pytest.raises(ValueError, match='output="score"'):
        ConstrainedAttribution(model).explain(rows(), at_least=2.5)
    found = ConstrainedAttribution(model, "score").explain(rows(), at_least=2.5)
    assert (model(found.counterfactual) >= 2.5).all()


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: lambda ids: m(ids).logits])
@pytest.mark.parametrize(
    ("problem_type", "labels", "meaning"),
    [
        ("multi_label_classification", 3, torch.sigmoid),
        ("single_label_classification", 3, lambda y: y.softmax(1)),
        ("regression", 1, lambda y: y),
        ("regression", 2, lambda y: y),
    ],
)
def test_hugging_face_problem_types(wrap, problem_type, labels, meaning):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"vocab_size": 30, "dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 16}
    config = transformers.DistilBertConfig(
        **sizes, initializer_range=0.5, num_labels=labels, problem_type=problem_type
    )
    model = transformers.DistilBertForSequenceClassification(config).eval()
    method, ids = ConstrainedAttribution(wrap(model)), torch.randint(3, 30, (2, 6))
    assert_read_as(method, lambda ids: meaning(model(ids).logits), ids)
    if problem_type == "regression":
        assert method.explain(ids, 0, at_most=250).success.all()
        with pytest.raises(ValueError, match="Give at_least or at_most"):
            method.attribute(ids)


def test_compare_reads_a_final_softmax():
    model, x = nn.Sequential(cnn(), nn.Softmax(1)), images(1)
    result = compare(model, x, methods={"it": "Saliency"}, repeat=False)
    np.testing.assert_allclose(result.confidence, model(x).amax(1).detach(), atol=1e-5)
