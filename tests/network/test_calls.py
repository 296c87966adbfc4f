"""Calls of the network explainer: what the shared contract cannot ask of the others."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from captum_constrained import ConstrainedAttribution, NotMetWarning
from captum_constrained.problem import budget
from captum_constrained.projectors import Bounds, Frozen, Linear, MaxChanged, Superpixels

from .models import cnn, images, linear, mlp, rows


def test_successes_survive_a_round_trip_and_other_batches():
    model, x = mlp(activation=nn.ReLU, dtype=torch.float32), rows(100, dtype=torch.float32)
    found = ConstrainedAttribution(model).explain(x, 1, at_least=0.8)
    typed = torch.tensor(json.loads(json.dumps(found.counterfactual.tolist())))
    assert found.success.all()
    assert all(model(row[None]).softmax(1)[0, 1] >= 0.8 for row in typed)


def test_the_model_has_the_last_word():
    inner = mlp()

    def two_faced(x):
        return inner(x if torch.is_grad_enabled() else rows())

    assert set(ConstrainedAttribution(two_faced).explain(rows()).status) == {"not_found"}


def test_untouched_features_are_bit_identical():
    x = torch.tensor([[0.1, 16777217.0, -0.0, 1.0, 2.0]], dtype=torch.float64)
    rules = [Frozen(0, 1), Linear([[1, 1, 0, 1, -1]], 0, change=True)]
    method = ConstrainedAttribution(linear([[1, 1e-9, 0, 2, 1]]), "score")
    found = method.explain(x, at_least=9, constraints=rules)
    assert found.success[0] and found.changed == [[3, 4]]
    assert torch.equal(found.counterfactual[:, :3].view(torch.long), x[:, :3].view(torch.long))


@pytest.mark.parametrize(("start", "goal"), [(0.05, {"at_least": 0.2}), (0.99, {"at_most": 0.9})])
def test_the_search_stops_at_the_number_given(start, goal):
    x = torch.tensor([[start]], dtype=torch.float64).logit()
    found = ConstrainedAttribution(linear([[1.0]]), "sigmoid").explain(x, **goal)
    assert found.confidence[0] == pytest.approx(*goal.values(), abs=1e-4)


def test_failures_are_told_apart():
    method = ConstrainedAttribution(linear([[1.0, 1.0]]), "score")
    frozen = torch.tensor([[False] * 2, [True] * 2, [False] * 2, [False] * 2])
    found = method.explain(
        torch.zeros(4, 2, dtype=torch.float64),
        at_least=[1, 1, -1, 5],
        constraints=[Frozen(frozen), Bounds(-1, 1)],
    )
    assert found.status.tolist() == ["found", "infeasible", "already_met", "not_found"]
    assert found.success.tolist() == [True, False, True, False]
    assert found.counterfactual[1:].tolist() == [[0, 0], [0, 0], [1, 1]]
    assert found.lower_bound.tolist() == [0, np.inf, 0, 0]
    with pytest.warns(NotMetWarning, match="1 of 1 rows"):
        method.attribute(torch.zeros(1, 2).double(), at_least=1, constraints=MaxChanged(0))


def test_a_bound_normalised_by_other_code_forces_nothing():
    x = (images().round() - 0.456) / 0.224
    rules = [Superpixels(3), Bounds(-0.456 / 0.224, (1 - 0.456) / 0.224)]
    assert not ConstrainedAttribution(cnn()).explain(x, constraints=rules, max_steps=1).forced.any()


@pytest.mark.parametrize("kind", ["logits", "probabilities"])
def test_saturated_confidence(kind):
    model = linear([[20.0], [-20.0]]).float()
    function = model if kind == "logits" else nn.Sequential(model, nn.Softmax(1))
    found = ConstrainedAttribution(function, kind).explain(torch.ones(1, 1), 0, at_most=0.5)
    assert found.confidence_before[0] == 1
    assert found.success[0] and found.distance[0] == pytest.approx(1, abs=1e-3)


def test_plateaus_and_undefined_regions():
    dead = ConstrainedAttribution(lambda x: (x.abs() - 1).relu().sum(1), "score")
    found = dead.explain(torch.zeros(1, 1), at_least=0.5)
    assert found.distance[0] == pytest.approx(1.5, rel=0.01)
    root = ConstrainedAttribution(lambda x: x.sqrt().sum(1), "score")
    found = root.explain(torch.full((1, 1), 9.0), at_most=0.5)
    assert found.success[0] and found.distance[0] == pytest.approx(8.75, rel=0.01)


def training_model():
    torch.manual_seed(0)
    layers = [
        nn.ReLU(inplace=True),
        nn.Linear(6, 9),
        nn.BatchNorm1d(9),
        nn.Dropout(),
        nn.Linear(9, 2),
    ]
    model = nn.Sequential(*layers).double()
    model[1].eval()
    model[4].bias.requires_grad_(False)
    return model


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
def test_a_model_in_training_is_explained_in_eval_mode_and_put_back(wrap):
    model, x = training_model(), rows().requires_grad_()
    state = copy.deepcopy(model.state_dict())
    expected = ConstrainedAttribution(copy.deepcopy(model).eval()).explain(x).counterfactual
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(ConstrainedAttribution(wrap(model)).explain, [x] * 3):
            assert torch.equal(found.counterfactual, expected)
    assert [module.training for module in model] == [True, False, True, True, True]
    assert all(torch.equal(value, state[name]) for name, value in model.state_dict().items())
    assert all(parameter.grad is None for parameter in [x, *model.parameters()])
    assert torch.equal(x, rows()) and x.requires_grad and not model[4].bias.requires_grad


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_any_autograd_context(context):
    lstm = nn.LSTM(2, 3, 2, dropout=0.5, batch_first=True).double()
    method = ConstrainedAttribution(lambda x, gain: gain * lstm(x)[0][:, -1])

    def run():
        gain = torch.full((3,), 30.0)
        return method.explain(rows().view(5, 3, 2), additional_forward_args=gain).counterfactual

    with context():
        inside = run()
    assert torch.equal(inside, run())


@pytest.mark.parametrize("cap", [1, 3, 4])
def test_the_model_never_sees_more_than_the_batch_size(cap):
    model, sizes = mlp(), []
    model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    heat = ConstrainedAttribution(model).attribute(rows(9), internal_batch_size=cap)
    assert cap - 1 <= max(sizes) <= cap  # A row's two directions go together.
    torch.testing.assert_close(heat, ConstrainedAttribution(mlp()).attribute(rows(9)))


def test_max_steps_counts_gradients():
    inner, gradients = mlp(classes=8, activation=nn.ReLU), []

    def counted(x):
        if x.requires_grad:
            x.register_hook(lambda gradient: gradients.append(len(gradient)))
        return inner(x)

    found = ConstrainedAttribution(counted).explain(rows(1), max_steps=18)
    assert sum(gradients) == found.iterations[0] <= 18


def test_a_hard_row_does_not_hold_up_the_rest(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(budget, "perf_counter", lambda: next(ticks))
    method = ConstrainedAttribution(lambda x: x.sum(1), "score")
    goals = [1e9 if row == 3 else 0.05 for row in range(10)]
    found = method.explain(
        torch.zeros(10, 2), at_least=goals, method="gradient", max_steps=10**5, time_limit=5
    )
    assert found.success.tolist() == [row != 3 for row in range(10)]
    assert 1 < found.iterations[3] <= 7 and found.confidence[3] > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_least": 1.5}, "at_least must be a probability"),
        ({"target": 3}, "target=3 is outside"),
        ({"target": "cat"}, "class_names"),
        ({"target": 0.5}, "target must be"),
        ({"target": (0, 1)}, "2 indices per row"),
        ({"norm": 3}, "norm=3"),
        ({"scale": 0}, "scale must be positive"),
        ({"method": "gradients"}, "Did you mean 'gradient'"),
        ({"step_size": 0.1}, "step_size belongs"),
        ({"constraints": Frozen}, "Call it first"),
        ({"constraints": "frozen"}, "must be projectors"),
        ({"feature_mask": torch.zeros(4).long()}, r"feature_mask has shape \(4,\)"),
        ({"inputs": [rows()]}, "tensor or a tuple"),
        ({"inputs": rows().long()}, "no gradient"),
        ({"inputs": rows() / 0}, "NaN or infinite values in row 0"),
    ],
)
def test_user_errors_name_the_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ConstrainedAttribution(mlp()).explain(**{"inputs": rows(), **options})


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (DecisionTreeClassifier(), "logits", "ForestAttribution"),
        (lambda x: x.detach() * 2, "logits", "no gradient.*ForestAttribution"),
        (lambda x: np.asarray(x), "logits", "no gradient"),
        (lambda x: mlp()(x.detach()), "logits", "no gradient"),
        (lambda x: x.softmax(1), "logits", 'output="probabilities"'),
        (lambda x: x, "probabilities", 'output="logits"'),
        (lambda x: x.cos() ** 2, "probabilities", "do not sum to 1"),
        (lambda x: x.sum(), "logits", "one output per row"),
        (lambda x: x * torch.nan, "logits", "NaN"),
        (lambda x: x, "probability", "Did you mean 'probabilities'"),
    ],
)
def test_wrong_models_are_refused(function, kind, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ConstrainedAttribution(function, kind).explain(rows())
