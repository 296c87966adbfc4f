"""`compare`, against measures worked out by hand."""

import pickle

import numpy as np
import pytest
import torch
from captum.attr import FeatureAblation, LayerGradCam, NoiseTunnel, Occlusion, Saliency
from torch import nn

from captum_constrained import ConstrainedAttribution, compare

from .models import cnn, images, residual_network, transformer

# Sixteen tiles of 4 x 4 pixels, of which the model reads three.
TILES = torch.arange(16).view(4, 4).repeat_interleave(4, 0).repeat_interleave(4, 1)
WEIGHTS = ((TILES == 0) * 3 + (TILES == 1) * 2 + (TILES == 15) * 1) / 16
WHITE = torch.ones(1, 1, 16, 16)
ON_TILES = {"feature_mask": TILES, "fill": 0, "top": 2, "output": "sigmoid", "target": 0}
LITTLE_LIME = ("LIME", {"n_samples": 60})


def reader(x):
    return (x * WEIGHTS).sum((1, 2, 3))[:, None] - 4


def test_the_defaults_find_the_tiles_that_the_model_reads():
    found = compare(reader, WHITE, boxes=[[0, 0, 6, 4]], repeat=False, **ON_TILES)
    table = found.table
    assert list(table.index) == [
        "Constrained",
        "Removal",
        "LIME",
        "Saliency",
        "Integrated Gradients",
    ]
    assert all(torch.equal(mask[0], TILES < 2) for mask in found.chosen.values())
    left = torch.tensor(-3.0).sigmoid() / torch.tensor(2.0).sigmoid()
    np.testing.assert_allclose(table.confidence_left, left, rtol=1e-5)
    assert (table.in_box == 0.75).all() and (table.regions == 2).all() and "agreement" not in table
    passes = table[["forward_passes", "gradients"]].to_numpy()[2:]
    assert passes.tolist() == [[1000, 0], [1, 1], [50, 50]]


def test_wins_and_losses_and_agreement_are_reported():
    picks = iter([(0, 1), (1, 2)])
    methods = {
        "ours": ConstrainedAttribution,
        "<fickle>": lambda x, target, mask: torch.isin(mask, torch.tensor(next(picks))).float(),
        "corner": lambda x, target, mask: (mask == 15).float() - 0.5,
    }
    found = compare(reader, WHITE, methods=methods, boxes=(TILES == 15)[None], **ON_TILES)
    assert found.table.agreement.tolist() == [1, 1 / 3, 1]
    assert found.table.regions.tolist() == [2, 2, 1]
    assert found.table.forward_passes.isna().tolist() == [False, True, True]
    assert found.best["in_box"] == ["corner"] and "best in_box: corner" in repr(found)
    assert found.best["confidence_left"] == ["ours", "<fickle>"]
    assert "<fickle>" not in found._repr_html_()
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    lit = np.asarray(found.plot().axes[3].images[0].get_array())[..., 0] == 1
    assert np.array_equal(lit, TILES == 15)
    bars = found.plot_measures().axes[4].patches
    assert [bar.get_width() for bar in bars] == [0, 0, 1]


def test_the_curves_under_both_fills():
    methods = {"weights": lambda *_: WEIGHTS[None, None]}
    found = compare(reader, WHITE, methods=methods, class_names=["tiles"], **ON_TILES)
    curve, whole = found.curves.loc["weights", 0], torch.tensor(2.0).sigmoid()
    hidden, shown = (
        torch.tensor(z).sigmoid() / whole for z in ([-3.0] + [-4] * 4, [1.0] + [2] * 4)
    )
    assert curve.index.tolist() == [2, 5, 10, 20, 30]
    np.testing.assert_allclose(curve[["deletion", "insertion"]].T, [hidden, shown], rtol=1e-5)
    np.testing.assert_allclose(curve.deletion_second_fill, 1)  # Blurred, white is still white.
    assert found.table.deletion.item() == pytest.approx(hidden.mean().item())
    np.testing.assert_allclose(found.plot_curves().axes[1].lines[0].get_ydata(), shown, rtol=1e-5)
    assert "tiles" in found.plot().axes[0].get_title()


def test_grad_cam_finds_the_layer_that_captum_has_to_be_given():
    model, x = residual_network(), images()
    captum = LayerGradCam(model, model[3]), {"relu_attributions": True}
    found = compare(model, x, methods={"found": "Grad-CAM", "given": captum}, repeat=False)
    assert found.heat["found"].any() and torch.allclose(found.heat["found"], found.heat["given"])
    assert compare(transformer(), x, methods=["Grad-CAM"], repeat=False).heat["Grad-CAM"].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_any_captum_method_and_nothing_is_disturbed(dtype):
    model, x = nn.Sequential(cnn(), nn.Dropout()).to(dtype), images().to(dtype)
    methods = [
        "Removal",
        LITTLE_LIME,
        "Integrated Gradients",
        FeatureAblation,
        (Occlusion, {"sliding_window_shapes": (3, 8, 8), "strides": 8}),
        LayerGradCam(model, model[0][0]),
        (NoiseTunnel(Saliency(model)), {"nt_samples": 2}),
    ]
    state = torch.get_rng_state(), np.random.get_state()[1].copy()
    found = compare(model, x, [1, -1], methods, fill="mean")
    assert torch.equal(state[0], torch.get_rng_state())
    assert np.array_equal(state[1], np.random.get_state()[1])
    assert model.training and model[1].training and not model._forward_hooks
    assert all(weight.grad is None for weight in model.parameters()) and not x.requires_grad
    assert found.target.tolist() == [1, 3] and (found.rows.forward_passes > 0).all()
    assert found.table.agreement["Feature Ablation"] == 1 > found.table.agreement["LIME"]
    assert torch.equal(
        compare(model, x, [1, 3], methods[:2], fill="mean").heat["LIME"], found.heat["LIME"]
    )

    image, regions, hidden = x[1].float().clone(), found.regions[1], found.chosen["Removal"][1]
    for region in regions[hidden].unique():
        image[:, regions == region] = image[:, regions == region].mean(1, keepdim=True)
    before, after = model.eval()(torch.stack([x[1], image.to(dtype)])).float().softmax(1)[:, 3]
    left = found.rows.confidence_left["Removal", 1]
    assert left == pytest.approx((after / before).item(), rel=8 * torch.finfo(dtype).eps + 1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": torch.ones(2, 5)}, "one or more"),
        ({"inputs": WHITE[:0]}, "one or more"),
        ({"inputs": WHITE * torch.nan}, "NaN"),
        ({"target": 4}, "target=4 is outside"),
        ({"methods": ["lime"]}, "Did you mean 'LIME'"),
        ({"methods": ["Grad-CAM"]}, "Grad-CAM found no spatial feature map"),
        ({"methods": Saliency}, "must be a list"),
        ({"methods": [Saliency, "Saliency"]}, "different names"),
        ({"methods": [3]}, "methods holds 3"),
        ({"methods": {"flat": lambda *_: torch.ones(4)}}, "flat must return a tensor shaped"),
        ({"boxes": [[0, 0, 4]]}, "left, top, right, bottom"),
        ({"boxes": [[0.1, 0.1, 0.4, 0.4]]}, "covers no pixel"),
        ({"fill": "blurry"}, "Did you mean 'blur'"),
        ({"box": 1}, "Did you mean 'boxes'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(reader, **{"inputs": WHITE, **ON_TILES, **options})
