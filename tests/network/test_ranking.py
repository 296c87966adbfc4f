"""The default attribution of an image, `versus`, and finding feature maps."""

import warnings

import pytest
import torch
from captum.attr import NoiseTunnel
from captum.metrics import sensitivity_max
from torch import nn

from captum_constrained import ConstrainedAttribution
from captum_constrained.models.network.feature_maps import as_grid, feature_maps, recorded_outputs
from captum_constrained.projectors import Hide, Keep, Superpixels

from .models import cnn, images, linear, residual_network, transformer

TILES = torch.arange(16).view(4, 4).repeat_interleave(4, 0).repeat_interleave(4, 1)
ON_TILES = {"feature_mask": TILES, "baselines": 0.0, "target": 0}
WHITE = torch.ones(1, 1, 16, 16)
WEIGHTS = torch.randperm(16, generator=torch.Generator().manual_seed(0)) - 5.5


def tile_means(images):
    return nn.functional.avg_pool2d(images, 4).flatten(1)


@pytest.mark.parametrize("output", ["sigmoid", "score"])
@pytest.mark.parametrize("max_steps", [1, None, 200])
def test_a_linear_model_is_ranked_by_its_weights(output, max_steps):
    method = ConstrainedAttribution(lambda x: tile_means(x) @ WEIGHTS / 10, output)
    signed = tile_means(method.attribute(WHITE, abs=False, max_steps=max_steps, **ON_TILES))[0]
    assert torch.allclose(signed, WEIGHTS / WEIGHTS.max())
    unsigned = tile_means(method.attribute(WHITE, max_steps=max_steps, **ON_TILES))[0]
    assert (unsigned > 0).all() and torch.equal(unsigned.argsort(), WEIGHTS.argsort())


def test_forward_passes_overrule_a_misleading_gradient():
    def model(images):
        tiles = tile_means(images)
        ripple = torch.sin(2 * torch.pi * tiles[:, 5] + 1)  # The same hidden as shown.
        return 3 * tiles[:, 0] + tiles[:, 1] - ripple - 1

    method = ConstrainedAttribution(model, "sigmoid")
    by_gradient = tile_means(method.attribute(WHITE, max_steps=1, **ON_TILES))[0]
    assert by_gradient.argmax() == 5
    assert tile_means(method.attribute(WHITE, **ON_TILES))[0].topk(2).indices.tolist() == [0, 1]


def test_feature_maps_are_those_that_carry_everything():
    model, x = residual_network(), images().requires_grad_()
    with recorded_outputs() as outputs:
        scores = model(x)
    found = [outputs[position] for position in feature_maps(outputs, scores, (24, 24))]
    assert len(found) == 4
    assert all(torch.equal(each, model[: depth + 1](x)) for depth, each in enumerate(found))


@pytest.mark.parametrize(
    ("shape", "image", "grid"),
    [
        ((1, 197, 768), (224, 224), (1, 768, 14, 14)),
        ((1, 5 + 14 * 28, 64), (224, 448), (1, 64, 14, 28)),
        ((1, 7, 7, 768), (224, 224), (1, 768, 7, 7)),
        ((1, 96, 10, 15), (300, 451), (1, 96, 10, 15)),
        ((1, 512, 1, 1), (224, 224), None),
        ((1, 77, 512), (224, 224), None),
    ],
)
def test_tokens_and_channels_last_are_read_as_grids(shape, image, grid):
    assert getattr(as_grid(torch.zeros(shape), image), "shape", None) == grid


@pytest.mark.parametrize(
    "build",
    [residual_network, transformer, lambda: torch.jit.script(cnn()), lambda: cnn().forward],
)
def test_a_ranking_owes_nothing_to_its_batch_and_never_warns(build):
    with warnings.catch_warnings(action="ignore"):
        method, x = ConstrainedAttribution(build()), images(3)
    with warnings.catch_warnings(action="error"):
        heat = method.attribute(x)
    assert heat.shape == x.shape and (heat >= 0).all() and torch.equal(heat, method.attribute(x))
    assert len(heat[0].unique()) == len(Superpixels().segment(x[:1]).unique())
    assert torch.allclose(heat[1:2], method.attribute(x[1:2], internal_batch_size=1), atol=1e-3)


def test_a_compiled_model_is_ranked_as_the_plain_one_is():
    model, x = residual_network().eval(), images(1)
    compiled = torch.compile(model, backend="aot_eager")
    compiled(x.clone().requires_grad_())
    with warnings.catch_warnings(action="error", category=UserWarning):
        heat = ConstrainedAttribution(compiled).attribute(x, max_steps=3)
    assert torch.allclose(heat, ConstrainedAttribution(model).attribute(x, max_steps=3), atol=1e-4)


def test_regions_that_the_model_crops_away_get_no_credit():
    model = residual_network()
    method = ConstrainedAttribution(lambda x: model(x[..., :8, :8]))
    heat = method.attribute(images(1, side=16), abs=False, max_steps=3, **ON_TILES)
    assert heat[..., :8, :8].all() and not heat[..., 8:].any() and not heat[..., 8:, :].any()


def test_the_cost_of_a_ranking():
    model, sizes = cnn(), []

    def counted(x):
        sizes.append(len(x))
        return model(x)

    ConstrainedAttribution(counted).attribute(images(1), max_steps=3)
    assert sizes == [1, 2, 3]
    sizes.clear()
    ConstrainedAttribution(counted).attribute(images(5), internal_batch_size=4)
    assert max(sizes) == 4


def test_other_inputs_wrappers_and_the_papers_setting():
    model, x = cnn(), images()
    method = ConstrainedAttribution(lambda image, extra: model(image) + extra)
    heat, extra = method.attribute((x, 50 * torch.eye(4)[[2, 3]]))
    assert torch.allclose(extra, torch.eye(4)[[2, 3]]) and 0 < heat.max() < 1
    method = ConstrainedAttribution(model)
    smooth = NoiseTunnel(method).attribute(x, nt_samples=2, stdevs=1e-7, target=1, versus=[0, 2])
    assert torch.allclose(smooth, method.attribute(x, 1, versus=[0, 2]), atol=0.05)
    assert sensitivity_max(method.attribute, x, n_perturb_samples=2, target=1).isfinite().all()
    paper = method.attribute(x, constraints=Superpixels(10))
    assert torch.equal(paper, method.attribute(x, norm=2)) and (paper == 0).any()
    assert method.explain(x).changed == method.explain(x, constraints=Superpixels(10)).changed


def test_versus_ranks_what_tells_two_classes_apart():
    # Tile 0 speaks for classes 0 and 1 alike, and only tile 1 tells them apart.
    weights = torch.zeros(16, 3)
    weights[0], weights[1, 0] = torch.tensor([5.0, 5, 0]), 0.5
    method = ConstrainedAttribution(lambda x: tile_means(x) @ weights + torch.tensor([0, 0, 3]))
    assert tile_means(method.attribute(WHITE, **ON_TILES)).argmax() == 0
    assert tile_means(method.attribute(WHITE, versus=1, **ON_TILES)).argmax() == 1


def test_versus_has_the_closed_form_of_two_classes():
    method = ConstrainedAttribution(linear([[3, 0], [2.9, 0], [0, 4]]), class_names="abc")
    row = torch.tensor([[1.0, 0]]).double()
    found = method.explain(row, versus=-1)
    assert found.distance[0] == pytest.approx(3 / 5, rel=1e-3) and found.versus == [2]
    assert found.confidence_before[0] == pytest.approx(torch.tensor(3.0).sigmoid().item())
    assert "puts c ahead of a?" in found.question and "a against c 0.95 -> 0.50" in repr(found)
    even = method.explain(row, target=2, versus=0, at_least=torch.tensor(2.0).sigmoid().item())
    assert even.distance[0] == pytest.approx(5 / 5, rel=1e-3)
    assert method.explain(row + 0.1, versus=2, constraints=Hide()).changed == [[0]]
    assert method.explain(row + 0.1, 2, versus=0, constraints=Keep()).kept == [[1]]


@pytest.mark.parametrize(
    ("output", "versus", "message"),
    [
        (None, 3, "versus=3 is outside the model's 3 classes"),
        (None, 0, "versus=0 is also the target"),
        (None, 1.0, "versus must be a class index"),
        (None, [1, 2], "versus has 2 rows"),
        ("sigmoid", 1, "versus needs classes that compete"),
    ],
)
def test_a_bad_versus_is_named(output, versus, message):
    method = ConstrainedAttribution(linear([[3], [2], [0]]), output)
    with pytest.raises((ValueError, TypeError), match=message):
        method.explain(torch.ones(1, 1).double(), versus=versus)
