"""Changes at a hidden layer, against closed forms and brute force."""

from itertools import combinations

import numpy as np
import pytest
import torch
from captum.attr import LayerActivation, LayerAttribution, LayerGradientXActivation, NoiseTunnel
from torch import nn
from torch.utils.data import DataLoader

from captum_constrained import LayerConstrainedAttribution
from captum_constrained.projectors import Hide, Keep

from .models import cnn, images, mlp, rows, tiny_bert


@pytest.mark.parametrize(("position", "at_input"), [(1, False), (2, True)])
def test_the_change_before_a_linear_head_is_the_distance_to_its_plane(position, at_input):
    model, x = mlp(classes=2), rows()
    method = LayerConstrainedAttribution(model, model[position])
    found = method.explain(x, attribute_to_layer_input=at_input, internal_batch_size=2)
    with torch.no_grad():
        expected = model(x).diff().abs()[:, 0] / model[2].weight.diff(dim=0).norm()
        assert torch.allclose(found.inputs, model[:2](x))
        assert (model[2](found.counterfactual).argmax(1) != model(x).argmax(1)).all()
    np.testing.assert_allclose(found.distance, expected, rtol=1e-3)
    assert f"{'input' if at_input else 'output'} of the layer '{position}'" in found.question


def test_the_fewest_channels_match_brute_force():
    model, x = cnn(), images(4, side=12)
    model[1].inplace = True
    method, maps = LayerConstrainedAttribution(model, model[0]), model[0](x).detach()
    hidden, kept = (method.explain(x, constraints=each) for each in (Hide(), Keep()))
    sets = [list(each) for size in range(7) for each in combinations(range(6), size)]
    gates = torch.tensor([[channel in each for channel in range(6)] for each in sets])
    for row, own in enumerate(maps):
        flips = model[1:](own * ~gates[..., None, None]).argmax(1) != hidden.predicted[row]
        fewest = [each for each, flag in zip(sets, flips, strict=True) if flag][:1]
        assert [len(each) for each in fewest] == [len(hidden.changed[row])] * int(
            hidden.success[row]
        )
        assert not hidden.counterfactual[row, hidden.changed[row]].any()
    assert (model[1:](kept.counterfactual.clone()).argmax(1) == model(x).argmax(1)).all()
    row = int(hidden.success.argmax())
    name = f"channel {hidden.changed[row][0]}"
    assert f"remove {name}" in repr(hidden[row]) and name in hidden.summary().features.index
    assert name in hidden.plot(row).axes[0].get_title()
    assert method.alternatives(x[row, None], constraints=Hide()).changed[0] == hidden.changed[row]


def test_it_stands_where_captums_layer_methods_do():
    model, x = cnn(), images(side=12)
    method = LayerConstrainedAttribution(model, model[1])
    heat = method.attribute(x, target=1)
    assert isinstance(method, LayerAttribution) and method.layer is model[1]
    assert heat.shape == LayerActivation(model, model[1]).attribute(x).shape and heat.any()
    assert NoiseTunnel(method).attribute(x, nt_samples=2, stdevs=0.01, target=1).shape == heat.shape
    whole, by_row = (method.explain(each, max_steps=2) for each in (x, DataLoader(x)))
    np.testing.assert_allclose(by_row.distance, whole.distance, rtol=1e-3)


def test_the_default_map_before_a_pooling_is_gradient_times_activation():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 1)
    model, x = nn.Sequential(*layers), images(1, side=12)
    method = LayerConstrainedAttribution(model, model[1])
    expected = LayerGradientXActivation(model, model[1]).attribute(x, target=0).detach()
    heat, plain = method.attribute(x, abs=False), method.attribute(x, scale=1)
    np.testing.assert_allclose(heat / heat.norm(), expected / expected.norm(), atol=1e-3)
    assert plain.std((2, 3)).max() < 1e-5 < plain.max()


def test_channels_are_last_in_a_transformer_and_first_after_a_convolution():
    model, ids, attention = tiny_bert()
    method = LayerConstrainedAttribution(model, model.distilbert.transformer.layer[0])
    found = method.explain({"input_ids": ids, "attention_mask": attention}, constraints=Hide())
    assert (found.feature_mask == torch.arange(16)).all() and found.success.any()
    model = nn.Sequential(nn.Conv1d(1, 4, 1), nn.ReLU(), nn.Flatten(), nn.Linear(16, 2))
    found = LayerConstrainedAttribution(model, model[1]).explain(
        torch.rand(1, 1, 4), constraints=Hide()
    )
    assert (found.feature_mask == torch.arange(4)[:, None]).all()


def test_a_layer_that_is_not_called_once_is_refused():
    shared = nn.Tanh()
    model = nn.Sequential(nn.Linear(6, 6), shared, nn.Linear(6, 2), shared).double()
    for layer, message in ((shared, "called 2 times"), (nn.ReLU(), "called 0 times")):
        with pytest.raises(ValueError, match=message):
            LayerConstrainedAttribution(model, layer).explain(rows())
        assert not layer._forward_hooks
    with pytest.raises(TypeError, match="get_submodule"):
        LayerConstrainedAttribution(model, "0")
