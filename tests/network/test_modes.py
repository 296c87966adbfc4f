"""Evaluation mode is the module's own, and the module comes back as it was."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from captum_constrained import ConstrainedAttribution
from captum_constrained.torch_modules.modes import EvaluationMode

from .models import rows


class Merging(nn.Linear):
    """Adds an update to its weight for evaluation, as low-rank adapters do."""

    def __init__(self):
        super().__init__(6, 6)
        self.update, self.merged = torch.randn(6, 6), False

    def train(self, mode=True):
        if self.merged == mode:
            self.weight.data += -self.update if mode else self.update
            self.merged = not mode
        return super().train(mode)


class Moody(nn.Sequential):
    gain = 1.0
    fails = False

    def __init__(self):
        torch.manual_seed(0)
        super().__init__(Merging(), nn.Dropout(), nn.Linear(6, 3))
        self.register_buffer("shift", torch.zeros(3))
        self.settings = {"sharp": False}

    def train(self, mode=True):
        super().train(mode)
        self.gain, self.settings["sharp"] = 0.5 if mode else 3.0, not mode
        self.shift = torch.tensor([0.1 if mode else 1.0, 0, 0])
        self[2].requires_grad_(mode)
        if self.fails and not mode:
            raise OSError("no evaluation")
        return self

    def forward(self, x):
        return self.gain * super().forward(x) * (1 + self.settings["sharp"]) + self.shift


def state(model):
    return (
        [module.training for module in model.modules()],
        [weight.requires_grad for weight in model.parameters()],
        {name: value.tolist() for name, value in model.state_dict().items()},
        (vars(model).get("gain"), model[0].merged, dict(model.settings)),
    )


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: lambda x: m(x), nn.Sequential])
@pytest.mark.parametrize("mixed", [False, True])
def test_the_modules_own_mode_is_used_and_undone(wrap, mixed):
    model, x = Moody(), rows(dtype=torch.float32)
    if mixed:
        model[1].eval()
        model[2].bias.requires_grad_(False)
    found_as, expected = state(model), copy.deepcopy(model).eval()(x).softmax(1).amax(1).detach()
    method = ConstrainedAttribution(wrap(model))
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(lambda x: method.explain(x, max_steps=3), [x] * 6):
            np.testing.assert_allclose(found.confidence_before, expected, atol=1e-6)
    assert state(model) == found_as


def test_a_model_in_evaluation_keeps_later_settings():
    model, x = Moody().eval(), rows(dtype=torch.float32)
    model.gain = 0.1
    found = ConstrainedAttribution(model).explain(x, max_steps=1)
    expected = model(x).softmax(1).amax(1).detach()
    np.testing.assert_allclose(found.confidence_before, expected, atol=1e-6)


def test_a_train_that_raises_is_undone():
    model = Moody()
    model.fails, found_as = True, state(model)
    with pytest.raises(OSError, match="no evaluation"):
        ConstrainedAttribution(model).explain(rows(dtype=torch.float32))
    assert state(model) == found_as and torch.is_grad_enabled()


@pytest.mark.parametrize("part_first", [False, True])
def test_overlapping_calls_on_a_model_and_its_part(part_first):
    model = Moody()
    found_as = state(model)
    first, second = (EvaluationMode(m) for m in [model, model[0]][:: -1 if part_first else 1])
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        with second:
            other.submit(first.__exit__).result()
            assert model[0].merged and not model[0].training
    assert state(model) == found_as


def test_an_exported_module_has_no_modes():
    model, x = nn.Linear(6, 3), rows(1, dtype=torch.float32)
    found = ConstrainedAttribution(torch.export.export(model, (x,)).module()).explain(x)
    assert model(found.counterfactual).argmax() != model(x).argmax()
