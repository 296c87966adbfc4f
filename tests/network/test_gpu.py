"""Every kind of network search on a CUDA device, against the model's own predictions."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import NoiseTunnel
from torch import nn

from captum_constrained import ConstrainedAttribution, compare
from captum_constrained.projectors import (
    Ball,
    Bounds,
    Categories,
    Convex,
    DecreaseOnly,
    Frozen,
    Implies,
    IncreaseOnly,
    Integer,
    Linear,
    MaxChanged,
    OneHot,
    Pixels,
    Projector,
    Removal,
    Superpixels,
)

from .models import cnn, images, mlp, rows, tiny_bert


@pytest.fixture
def device():
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device("cuda")


@pytest.fixture(params=[torch.float32, torch.bfloat16], ids=["float32", "bfloat16"])
def dtype(request):
    return request.param


class Capped(Projector):
    def project(self, candidate, origin):
        return candidate.minimum(origin + 1)


# Arguments stay on the CPU, as users write them. Each test reads the new point z and the change d.
ON_ROWS = {
    "none": ([], lambda z, d: True),
    "frozen": (Frozen(0, torch.arange(6) == 4), lambda z, d: not d[:, [0, 4]].any()),
    "limit": (MaxChanged([3] * 16), lambda z, d: ((d != 0).sum(1) <= 3).all()),
    "box": (Bounds(-2, torch.full((6,), 2.0)), lambda z, d: z.abs().max() <= 2),
    "named box": (Bounds({3: (-0.5, 0.5)}), lambda z, d: z[:, 3].abs().max() <= 0.5),
    "one way": (
        [IncreaseOnly(3), DecreaseOnly(4)],
        lambda z, d: d[:, 3].min() >= 0 >= d[:, 4].max(),
    ),
    "ball": (Ball(2.0), lambda z, d: d.norm(dim=1).max() <= 2.0001),
    "diamond": (Ball([3.0] * 16, norm=1), lambda z, d: d.abs().sum(1).max() <= 3.0001),
    "cube": (Ball(1.0, norm=np.inf), lambda z, d: d.abs().max() <= 1.0001),
    "rows": (Linear([[1] * 6], 0, change=True), lambda z, d: d.sum(1).max() <= 1e-4),
    "solver": (
        Linear([[1] * 6], 0, change=True, solver="quadprog"),
        lambda z, d: d.sum(1).max() <= 1e-4,
    ),
    "convex": (
        Convex(lambda d: d.float().square().sum(1) - 4, change=True),
        lambda z, d: d.norm(dim=1).max() <= 2.02,
    ),
    "integer": (Integer(0, 1), lambda z, d: (z[:, :2] % 1 == 0).all()),
    "categories": (Categories({0: [-2, 1, 3]}), lambda z, d: set(z[:, 0].tolist()) <= {-2, 1, 3}),
    "one-hot": (OneHot(0, 1, 2), lambda z, d: (z[:, :3].square().sum(1) == 1).all()),
    "implies": (
        [OneHot(0, 1, 2), Implies({0: 1}, Bounds({4: (0, None)}))],
        lambda z, d: ((z[:, 0] == 0) | (z[:, 4] >= 0)).all(),
    ),
    "removal": (Removal(-2), lambda z, d: ((z == -2) | (d == 0)).all()),
    "removal in a ball": ([Removal(), Ball(3.0)], lambda z, d: ((z == 0) | (d == 0)).all()),
    "a user's own": (Capped(), lambda z, d: d.max() <= 1.02),
}


def assert_decisions_changed(found, model, x, share):
    """The result is where the inputs are, and its successes are the model's own."""
    for part in (found.counterfactual, found.delta, found.attribution):
        assert (part.device, part.shape) == (x.device, x.shape)
    assert found.counterfactual.dtype == x.dtype
    with torch.no_grad():
        flipped = model(found.counterfactual).argmax(1) != model(x).argmax(1)
    assert flipped.cpu().numpy()[found.success].all()
    assert found.success.mean() >= share


@pytest.mark.parametrize("name", ON_ROWS)
@pytest.mark.parametrize("norm", [0, 1, 2])
def test_every_projector_family(device, dtype, name, norm):
    constraints, holds = ON_ROWS[name]
    x = rows(16, dtype=dtype)
    x[:, :3] = torch.tensor([1.0, 0, 0])
    model, x = mlp(dtype=dtype).to(device), x.to(device)
    found = ConstrainedAttribution(model).explain(
        x, constraints=constraints, norm=norm, max_steps=12
    )
    assert_decisions_changed(found, model, x, share=0.3)
    after = found.counterfactual.cpu().double()[found.success.tolist()]
    assert holds(after, after - x.cpu().double()[found.success.tolist()])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"constraints": [Pixels(0.3), Bounds(0, 1)], "scale": torch.ones(3, 1, 1)},
        {"baselines": torch.zeros(3, 1, 1), "constraints": [], "internal_batch_size": 3},
        {"method": "gradient", "constraints": []},
        {"constraints": [Superpixels(20), Removal(torch.zeros(3, 1, 1))], "norm": 0},
        {"constraints": [Removal(0.0), MaxChanged(9)], "feature_mask": torch.arange(24) // 2},
    ],
    ids=["superpixels", "pixels", "baselines", "paper", "removal", "groups"],
)
def test_images(device, dtype, options):
    model, x = cnn().to(device, dtype), images(8).to(device, dtype)
    found = ConstrainedAttribution(model).explain(x, **options)
    assert_decisions_changed(found, model, x, share=0.5)
    assert len(found[0].plot().axes) == 3 and found.summary().counts.sum() == 8
    assert len(repr(found).splitlines()) == len(found.to_frame()) == 8


@pytest.mark.parametrize("fill", ["mean", "blur"])
def test_named_fills_match_the_cpu(device, dtype, fill):
    x = images(4).to(dtype)
    tiles = torch.arange(4).view(2, 2).repeat_interleave(12, 0).repeat_interleave(12, 1)
    method = ConstrainedAttribution(lambda x: x.float().square().sum((1, 2, 3)), "score")
    options = {"at_most": 0, "constraints": Removal(fill), "feature_mask": tiles, "norm": 0}
    here, there = (method.explain(each, **options) for each in (x, x.to(device)))
    assert here.changed == there.changed and all(here.changed)
    torch.testing.assert_close(there.counterfactual.cpu(), here.counterfactual)


def test_thresholds_targets_and_attribute(device, dtype):
    model, x = mlp(dtype=dtype).to(device), rows(8, dtype=dtype).to(device)
    method, targets = ConstrainedAttribution(model), [0, 1, 2, 0, 1, 2, 0, 1]
    found = method.explain(x, targets, at_least=np.full(8, 0.8), n_jobs=2, internal_batch_size=4)
    after = model(found.counterfactual).detach().cpu().double().softmax(1)[range(8), targets]
    assert found.success.all() and (after >= 0.8).all()
    assert "->" in repr(pickle.loads(pickle.dumps(found))) and found.plot().axes
    assert method.alternatives(x[:1], 2).success.all()
    options = {"target": torch.tensor(targets).to(device), "at_least": 0.8}
    heat = method.attribute(x, **options)
    assert (heat.device, heat.dtype) == (x.device, dtype) and heat.any()
    if dtype == torch.float32:
        smooth = NoiseTunnel(method).attribute(x, nt_samples=2, stdevs=0.01, **options)
        assert smooth.device == x.device and smooth.isfinite().all()


def test_a_conflict_is_named(device, dtype):
    model, x = mlp(dtype=dtype).to(device), rows(3, dtype=dtype).to(device)
    rules = [Frozen(0), Linear([[1, 0, 0, 0, 0, 0]], -9)]
    found = ConstrainedAttribution(model).explain(x, constraints=rules)
    assert set(found.status) == {"infeasible"} and "Frozen(0)" in found.reason[0]


def test_a_data_frame_reaches_a_model_on_the_device(device, dtype):
    model, frame = mlp(dtype=dtype).to(device), pd.DataFrame(rows(30).numpy(), columns=[*"abcdef"])
    found = ConstrainedAttribution(model, data=frame).explain(frame, constraints=Frozen("a"))
    before, after = (
        model(torch.tensor(each.to_numpy()).to(device, dtype)).argmax(1).cpu().numpy()
        for each in (frame, found.counterfactual)
    )
    assert found.success.mean() > 0.8 and (before != after)[found.success].all()


def test_token_ids(device, dtype):
    model, ids, attention = tiny_bert()
    model, ids, attention = model.to(device, dtype).eval(), ids.to(device), attention.to(device)
    found = ConstrainedAttribution(model).explain(ids, additional_forward_args=attention)
    assert_decisions_changed(found, lambda ids: model(ids, attention).logits, ids, share=0.4)
    assert torch.equal(found.counterfactual[ids <= 2], ids[ids <= 2])


class Recurrent(nn.Module):
    def __init__(self, first):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.lstm = first(), nn.LSTM(4, 8, 2, dropout=0.5, batch_first=True)
        for name, weight in self.lstm.named_parameters():
            weight.data *= 0 if name.startswith("bias") else 4

    def forward(self, x):
        return 20 * self.lstm(self.first(x))[0].mean(1)[:, :3]


@pytest.mark.parametrize("tokens", [False, True])
def test_a_cudnn_lstm_left_in_training(device, dtype, tokens):
    first = (lambda: nn.Embedding(20, 4, padding_idx=0)) if tokens else nn.Identity
    model = Recurrent(first).to(device, dtype)
    x = torch.randint(1, 20, (8, 6)) if tokens else rows(8, 24, dtype).view(8, 6, 4)
    x = x.to(device)
    method = ConstrainedAttribution(model)
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(method.explain, [x] * 3))
    with torch.inference_mode():
        results.append(ConstrainedAttribution(lambda x: model(x)).explain(x))
    assert model.lstm.training and model.lstm.dropout == 0.5 and torch.backends.cudnn.enabled
    for found in results:
        assert_decisions_changed(found, model.eval(), x, share=0.5)


def test_compare(device, dtype):
    model, x = cnn().to(device, dtype), images().to(device, dtype)
    methods = ["Constrained", "Removal", ("LIME", {"n_samples": 100}), "Saliency"]
    methods.append("Integrated Gradients")
    found = compare(model, x, None, methods, boxes=[(0, 0, 24, 24)] * 2, fill=0)
    assert (found.table.in_box == 1).all() and (found.table.forward_passes > 0).all()
    before = model(x).detach().cpu().double().softmax(1)[range(2), found.target.tolist()]
    for name, hidden in found.chosen.items():
        after = model(x * ~hidden[:, None]).detach().cpu().double().softmax(1)
        left = after[range(2), found.target.tolist()] / before
        np.testing.assert_allclose(found.rows.confidence_left[name], left, rtol=0.1, atol=0.01)
    assert len(found.plot().axes) == 12
