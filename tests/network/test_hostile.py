"""Models and calls that go wrong, under each kind of network search."""

import copy
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from captum_constrained import ConstrainedAttribution, compare
from captum_constrained.projectors import Ball, Bounds, Linear, MaxChanged, Removal, Superpixels
from captum_constrained.torch_modules import modes

from .models import cnn, images, mlp, rows

SEARCHES = {
    "boundary": {},
    "counting": {"norm": 0},
    "paper": {"method": "gradient"},
    "removal": {"constraints": Removal(), "norm": 0},
}
each_search = pytest.mark.parametrize("options", SEARCHES.values(), ids=SEARCHES)


def spoiled(model, value, columns):
    """The model, with `value` in those columns of its gradient."""

    def forward(x):
        if x.requires_grad:
            x.register_hook(lambda gradient: gradient.index_fill(1, columns, value))
        return model(x)

    return forward


@each_search
@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e300])
@pytest.mark.parametrize("columns", [1, 6])
def test_gradients_that_are_not_finite(options, value, columns):
    model, x = mlp(), rows(8)
    method = ConstrainedAttribution(spoiled(model, value, torch.arange(columns)))
    found = method.explain(x, max_steps=10, **options)
    assert found.counterfactual.isfinite().all() and found.attribution.isfinite().all()
    flipped = model(found.counterfactual).argmax(1) != model(x).argmax(1)
    assert found.success.tolist() == flipped.tolist() and "infeasible" not in found.status
    # Plain steps have nothing but the gradient to follow. The other searches also try points.
    is_lost = options == SEARCHES["paper"] and (columns == 6 or value == 1e300)
    assert set(found.status) == {"not_found"} if is_lost else found.success.sum() >= 6


@each_search
def test_outputs_that_turn_nan_are_never_a_success(options):
    model, x = mlp(), rows(8)
    method = ConstrainedAttribution(
        lambda z, start: model(z) * torch.where(z[:, :1] == start, 1, torch.nan)
    )
    found = method.explain(x, additional_forward_args=x[:, :1], **options)
    assert not found.delta[:, 0].any() and found.counterfactual.isfinite().all()
    flipped = model(found.counterfactual).argmax(1) != model(x).argmax(1)
    assert found.success.tolist() == flipped.tolist()


@each_search
def test_no_rows_and_wrong_shapes(options):
    method = ConstrainedAttribution(mlp())
    assert method.attribute(rows(0), [], **options).shape == (0, 6)
    assert method.explain(rows(0), **options).summary().counts.sum() == 0
    for inputs, message in [
        (rows(3, 0), "no features"),
        (rows()[0, 0], "batch as the first axis"),
        ((rows(2), rows(3)), "share a batch size"),
    ]:
        with pytest.raises(ValueError, match=message):
            method.explain(inputs, **options)
    with pytest.raises(ValueError, match="one output per row"):
        ConstrainedAttribution(lambda x: mlp()(x)[:1]).explain(rows(), **options)
    with pytest.raises(ValueError, match="no scores"):
        ConstrainedAttribution(lambda x: x[:, :0]).explain(rows(), **options)


def with_state(first):
    torch.manual_seed(0)
    return nn.Sequential(first, nn.Flatten(), nn.BatchNorm1d(192), nn.Dropout(), nn.Linear(192, 2))


TINY = images(2, side=8)
CALLS = {
    "boundary": (nn.Identity(), lambda m: ConstrainedAttribution(m).explain(TINY, max_steps=3)),
    "removal": (
        nn.Identity(),
        lambda m: ConstrainedAttribution(m).explain(TINY, constraints=Removal("blur"), max_steps=2),
    ),
    "tokens": (
        nn.Embedding(9, 32),
        lambda m: ConstrainedAttribution(m).explain(torch.arange(12).view(2, 6) % 9),
    ),
    "compare": (nn.Identity(), lambda m: compare(m, TINY[:1], methods={"it": "Saliency"})),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_model_that_raises_at_any_call_is_left_as_found(name):
    first, call = CALLS[name]
    model, calls = with_state(first), []
    state, seed = copy.deepcopy(model.state_dict()), torch.get_rng_state()

    def count_down(*_):
        calls.append(None)
        if len(calls) == failing:
            raise OSError("halfway")

    model[4].register_forward_hook(count_down)
    failing = 0
    call(model)
    for failing in range(1, len(calls) + 1):  # noqa: B007
        calls.clear()
        with pytest.raises(OSError, match="halfway"):
            call(model)
        assert all(module.training for module in model.modules()) and torch.is_grad_enabled()
        assert not (model._forward_hooks or model._forward_pre_hooks)
    assert all(torch.equal(value, state[key]) for key, value in model.state_dict().items())
    assert all(weight.grad is None for weight in model.parameters())
    assert torch.equal(seed, torch.get_rng_state())
    assert not torch._C._is_torch_function_mode_enabled()


@pytest.mark.parametrize("name", ["removal", "tokens"])
def test_threads_share_a_model(name):
    first, call = CALLS[name]
    model = with_state(first)
    expected = call(model)
    with ThreadPoolExecutor(4) as threads:
        for found in threads.map(call, [model, lambda x: model(x)] * 3):
            assert torch.equal(found.counterfactual, expected.counterfactual)
    assert any(expected.changed) and all(module.training for module in model.modules())


class OwnLSTM(nn.LSTM):
    def forward(self, x):
        return super().forward(nn.functional.dropout(x, 0.5, self.training))


@pytest.mark.parametrize("kind", [nn.LSTM, OwnLSTM])
@pytest.mark.parametrize("training", [True, False])
def test_recurrent_layers_are_readied_for_cudnn_without_dropout(monkeypatch, kind, training):
    lstm, x = kind(2, 3, 2, dropout=0.5, batch_first=True).double(), rows().view(5, 3, 2)
    method = ConstrainedAttribution(lambda x: 30 * lstm(x)[0][:, -1])
    expected, ready = method.explain(x, max_steps=3).counterfactual, []
    monkeypatch.setattr(modes, "_on_cuda", lambda _: True)
    lstm.train(training).register_forward_hook(
        lambda *_: ready.append(lstm.training or not torch.backends.cudnn.enabled)
    )
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(lambda x: method.explain(x, max_steps=3), [x] * 3):
            assert torch.equal(found.counterfactual, expected)
    assert all(ready) and torch.backends.cudnn.enabled
    assert (lstm.training, lstm.dropout) == (training, 0.5)


@each_search
def test_graphs_do_not_pile_up_with_steps(options):
    inner, outputs, most = mlp(40), [], [0]

    def model(x):
        most[0] = max(most[0], sum(each() is not None for each in outputs))
        hidden = inner[:2](x)
        outputs.append(weakref.ref(hidden))
        return inner[2](hidden)

    ConstrainedAttribution(model).explain(rows(4, 40), at_most=1e-30, max_steps=40, **options)
    assert len(outputs) > 10 and most[0] <= 2


class Waits(TorchFunctionMode):
    """Counts the operations that would make Python wait for a GPU."""

    NAMES = "item tolist cpu numpy nonzero equal unique __bool__ __int__ __float__ __index__"
    count = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.count += getattr(func, "__name__", "") in self.NAMES.split()
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "options",
    [
        *SEARCHES.values(),
        {"constraints": [MaxChanged(2), Bounds(-3, 3)]},
        {"constraints": Ball(2.0)},
        {"constraints": Linear([[1] * 6], 0, change=True)},
    ],
    ids=[*SEARCHES, "limit", "ball", "rows"],
)
def test_waits_for_the_device_do_not_grow_with_the_rows(options):
    method, counts = ConstrainedAttribution(mlp()), []
    for copies in (1, 100):
        with Waits() as waits:
            method.explain(rows(3).repeat(copies, 1), max_steps=6, **options)
        counts.append(waits.count)
    assert 0 < counts[1] < counts[0] + 100


def test_a_small_grey_image_gets_useful_superpixels():
    x = images(1, channels=1, side=20)
    sizes = Superpixels().segment(x).flatten().bincount()
    assert len(sizes) > 20 and sizes.max() < 40
    lit = ConstrainedAttribution(cnn(1)).attribute(x, at_most=0.3) != 0
    assert 0 < lit.float().mean() < 0.5


@pytest.mark.parametrize("shape", [(1, 20, 20), (3, 32, 32), (3, 112, 112)])
def test_noise_is_not_one_superpixel(shape):
    x = torch.rand(1, *shape, generator=torch.Generator().manual_seed(0)).round()
    sizes = Superpixels().segment(x).flatten().bincount()
    assert len(sizes) >= 15 and sizes.max() < sizes.sum() / 3


def test_a_vision_transformer():
    from timm.models import VisionTransformer

    torch.manual_seed(0)
    model = VisionTransformer(32, 8, num_classes=3, embed_dim=16, depth=1, num_heads=2)
    nn.init.normal_(model.blocks[0].attn.proj.weight)
    x, method = images(2, side=32), ConstrainedAttribution(model)
    goal = model(x).softmax(1).amax(1).detach() - 1e-3
    for rules in (Superpixels(10), [Superpixels(30), Removal(-1.0)]):
        found = method.explain(x, at_most=goal, constraints=rules, max_steps=8)
        after = model(found.counterfactual).softmax(1)[range(2), found.target.tolist()]
        assert found.success.all() and (after <= goal).all()
