"""Photos that the model shrinks are searched in a small basis, and drawn at a small size."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from matplotlib import pyplot
from skimage import data

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Bounds, Pixels, Superpixels
from captum_constrained.search import shrunk

RESIZES = {
    "area": lambda images: F.interpolate(images, 8, mode="area"),
    "sampled": lambda images: F.interpolate(images, 8, mode="bilinear"),
    "smooth crop": lambda images: F.interpolate(
        images[..., 20:, :150], 8, mode="bilinear", antialias=True
    ),
}
TILES = (torch.arange(160)[:, None] // 37) * 5 + torch.arange(200) // 45
WEIGHTS = torch.randn(192, 4, generator=torch.Generator().manual_seed(0))


def photos(size=(160, 200)):
    both = [torch.tensor(each()).permute(2, 0, 1)[None] / 255 for each in (data.cat, data.coffee)]
    return torch.cat([F.interpolate(photo, size) for photo in both])


def network(resize):
    return lambda images: resize(images).tanh().flatten(1) @ WEIGHTS


@pytest.fixture
def shapes(monkeypatch):
    """The shapes of the bases in which changes were made."""
    seen, points = [], shrunk.Basis.points
    monkeypatch.setattr(
        shrunk.Basis, "points", lambda self, at: seen.append(self.shape) or points(self, at)
    )
    return seen


@pytest.mark.parametrize("resize", RESIZES.values(), ids=RESIZES)
@pytest.mark.parametrize(
    "options", [{"constraints": []}, {"constraints": Superpixels(6), "feature_mask": TILES}]
)
def test_the_small_basis_loses_nothing(resize, options, shapes, monkeypatch):
    model, images = network(resize), photos()
    method = ConstrainedAttribution(model)
    whole, both_ways = method.explain(images, **options), method.attribute(images, **options)
    monkeypatch.setattr(shrunk, "LEAST_VALUES", 0)
    found = method.explain(images, **options)
    assert shapes and max(map(np.prod, shapes)) < images[0].numel() / 20
    assert (
        found.success.all()
        and (model(found.counterfactual).argmax(1).numpy() != found.target).all()
    )
    assert found.distance == pytest.approx(whole.distance, rel=0.01)
    if "feature_mask" in options:
        for row, changed in zip(found.delta, found.changed, strict=True):
            assert TILES[row.any(0)].unique().tolist() == changed and len(changed) <= 6
    assert torch.dist(method.attribute(images, **options), both_ways) < 0.02 * both_ways.norm()


@pytest.mark.parametrize(
    ("resize", "constraints"),
    [
        (lambda images: RESIZES["area"](images.sin()), []),
        (RESIZES["area"], Bounds(0, 1)),
        (RESIZES["sampled"], Pixels(100)),
    ],
)
def test_other_models_and_constraints_are_searched_whole(resize, constraints, shapes, monkeypatch):
    explain = ConstrainedAttribution(network(resize)).explain
    whole = explain(photos()[:1], constraints=constraints)
    monkeypatch.setattr(shrunk, "LEAST_VALUES", 0)
    found = explain(photos()[:1], constraints=constraints)
    assert not shapes and torch.equal(found.counterfactual, whole.counterfactual)


def test_a_large_plot_keeps_its_coordinates_and_a_single_changed_pixel():
    images = photos((300, 2100))[:1]
    found = ConstrainedAttribution(lambda x: x[:, :2, 101, 1001]).explain(images, constraints=[])
    figure = found.plot()
    pyplot.close(figure)
    change = figure.axes[1].images[0]
    assert change.get_extent() == [-0.5, 2099.5, 299.5, -0.5]
    assert np.argwhere(change.get_array().any(2)).tolist() == [[101 // 3, 1001 // 3]]
