"""A pretrained network on real photographs."""

import torch

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Bounds, Superpixels
from tests.shared import boxed_photos, read_photos


def test_the_default_attribution_lies_on_the_object(data, resnet18):
    photos, classes, boxes = (part[:5] for part in boxed_photos(224))
    heat = ConstrainedAttribution(resnet18).attribute(photos, classes).sum(1)
    assert (heat * boxes).sum() / heat.sum() > 2 * boxes.float().mean()


def test_example_3_4(data, resnet18):
    meerkats = read_photos(sorted(data.glob("images/299_*")), 224)
    method = ConstrainedAttribution(resnet18)
    options = {"target": 299, "at_most": 0.15, "constraints": [Superpixels(10), Bounds(0, 1)]}
    found = method.explain(meerkats, max_steps=15, **options)
    with torch.no_grad():
        assert (resnet18(found.counterfactual).softmax(1)[:, 299] <= 0.15).all()
    assert found.counterfactual.min() >= 0 and found.counterfactual.max() <= 1
    moved = (found.counterfactual != meerkats).any(1, keepdim=True).expand_as(found.feature_mask)
    for regions, labels, pixels in zip(found.changed, found.feature_mask, moved, strict=True):
        assert labels[pixels].unique().tolist() == sorted(regions) and len(regions) <= 10
        assert pixels.float().mean() < 0.5
    assert (found.distance < method.explain(meerkats, refine=False, **options).distance).all()
