"""On a device without float64, the model stays there and the answers are those of the CPU."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from captum_constrained import (
    ConstrainedAttribution,
    LayerConstrainedAttribution,
    RemovalAttribution,
)
from captum_constrained.problem.containers import as_matrix, each_input, map_inputs
from captum_constrained.projectors import Ball, Bounds, Hide

from .models import cnn, images, mlp, rows
from .single_device import DEVICE, SingleDevice

X = rows(2, dtype=torch.float32)
TABLE = pd.DataFrame(rows(9).numpy(), columns=list("abcdef"))


def dense():
    return mlp(dtype=torch.float32)


class Embedded(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.table = dense(), nn.Embedding(5, 6, padding_idx=0)

    def forward(self, ids, numbers=0):
        return self.layers(self.table(ids).sum(1) + numbers)


IDS = torch.tensor([[1, 2, 3], [4, 2, 1]])
Net = ConstrainedAttribution
# A model, its explainer, the inputs, and options whose tensors are put on the device.
CALLS = {
    "rows": (dense, Net, X, lambda to: {"target": to(IDS[0, :2]), "constraints": Ball(9)}),
    "bounds": (dense, Net, X, lambda to: {"constraints": Bounds(to(X - 3)), "scale": to(X.abs())}),
    "image": (cnn, Net, images(side=12), lambda to: {}),
    "hide": (cnn, Net, images(side=12), lambda to: {"constraints": Hide()}),
    "tokens": (Embedded, Net, IDS, lambda to: {}),
    "codes": (Embedded, Net, (IDS[:, :1], X), lambda to: {}),
    "table": (dense, lambda model: Net(model, data=TABLE), X, lambda to: {}),
    "frame": (dense, lambda model: Net(model, data=TABLE), TABLE[:2], lambda to: {}),
    "layer": (dense, lambda model: LayerConstrainedAttribution(model, model[1]), X, lambda to: {}),
    "removal": (lambda: dense().append(nn.Softmax(1)), RemovalAttribution, X, lambda to: {}),
}


@pytest.mark.parametrize(("make", "explainer", "inputs", "options"), CALLS.values(), ids=CALLS)
@pytest.mark.filterwarnings("ignore::captum_constrained.errors.NotMetWarning")
def test_the_answers_are_those_of_the_cpu(make, explainer, inputs, options):
    def answers(device):
        def moved(values):
            return values.to(device) if isinstance(values, torch.Tensor) else values

        method, given = explainer(make().to(device)), map_inputs(moved, inputs)
        arguments = {"max_steps": 4, **options(moved)}
        return method.explain(given, **arguments), method.attribute(given, **arguments)

    expected, expected_heat = answers("cpu")
    with SingleDevice():
        found, heat = answers(DEVICE)
        assert repr(found) == repr(expected) and repr(found.summary()) == repr(expected.summary())
        np.testing.assert_allclose(as_matrix(heat), as_matrix(expected_heat), atol=1e-5)
        for part in each_input(found.counterfactual):
            assert getattr(part, "device", DEVICE) == DEVICE
        assert found.plot(0).axes


def test_the_stand_in_refuses_float64_and_mixing():
    with SingleDevice():
        with pytest.raises(TypeError, match="float64"):
            X.to(DEVICE).double()
        with pytest.raises(RuntimeError, match="two devices"):
            X.to(DEVICE) + X
