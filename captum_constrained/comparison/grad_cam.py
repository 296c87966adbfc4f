"""Grad-CAM, at the last feature map that the class depends on."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import Module

from ..models.network.feature_maps import as_grid, feature_maps, recorded_outputs
from ..models.network.outputs import NetworkLink, scores_in

NO_FEATURE_MAP = (
    "Grad-CAM found no spatial feature map in this model. Leave it out of methods, or give "
    "LayerGradCam(model, layer)."
)


def grad_cam(model: Module, link: NetworkLink, image: Tensor, target: int) -> Tensor | None:
    """(1, 1, h, w) for a batch of one image; None if the model shows no feature map."""
    sides = tuple(image.shape[2:])
    with torch.enable_grad(), recorded_outputs() as outputs:
        scores = scores_in(model(image.clone().requires_grad_())).reshape(1, -1)
        score = link.logits(scores)[0, target]
    # A transformer's last patch tokens are never read, so their gradient is zero.
    for layer in reversed(feature_maps(outputs, scores, sides)):
        (gradient,) = torch.autograd.grad(score, outputs[layer], retain_graph=True)
        values, slopes = (
            as_grid(each.detach().float(), sides) for each in (outputs[layer], gradient)
        )
        if values is not None and slopes is not None and slopes.any():
            return (slopes.mean((2, 3), keepdim=True) * values).sum(1, keepdim=True).relu()
    return None
