"""An estimate of every group's effect, from a gradient taken with the groups partly faded.

A layer's gradient, times the difference between its values on the input and on the fill, says to
first order what each place adds to the score. At the input that is sharp but noisy, and at the last
feature map it is steady but coarse. The mean over the layers is better than any one of them.
"""

from __future__ import annotations

from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor

from ...models.network.endings import uncompiled
from ...models.network.feature_maps import as_grid, feature_maps, recorded_outputs
from ...models.network.model import Network, Pass
from ...problem.allowed import AllowedSet
from ...problem.batch import take
from ...problem.containers import is_image
from ...problem.goal import Goal

MOST_LAYERS = 7
SKIPPED_DEPTH = 0.25  # The first layers say little that the input does not.
# The sign of a large effect is often wrong, and such a region more often helps than harms. So the
# sizes of a region's effects count too, with this weight.
SIZE_WEIGHT = 0.3


class Fading:
    """Estimates for a batch of N rows. `batch_size` is at least N."""

    def __init__(
        self, network: Network, allowed: AllowedSet, goal: Goal, batch_size: int, is_compiled: bool
    ) -> None:
        assert allowed.replacement is not None
        self._network, self._allowed, self._goal = network, allowed, goal
        self._plainly = uncompiled if is_compiled else nullcontext
        self._fill = allowed.replacement.expand_as(allowed.origin)
        self._versions_per_pass = batch_size // len(allowed)
        layout, device = allowed.layout, allowed.origin.device
        ids = layout.pieces(allowed.groups.of_features(device).expand_as(allowed.origin))
        images = [part for part in ids if is_image(part)]
        # A feature map cannot tell several images apart, nor the channels of a pixel.
        has_maps = len(images) == 1 and bool((images[0] == images[0][:, :1]).all())
        self._sides = tuple(images[0].shape[2:]) if has_maps else ()
        self._pixel_ids = images[0][:, 0].flatten(1).clone() if has_maps else ids[0]
        del ids, images  # In a large image, they take twice its memory.
        self._differences = self._layer_differences() if has_maps else {}

    def effects(self, shown: Tensor) -> Tensor:
        """(N, G) how much each group supports the target, in no particular unit.

        Args:
            shown: (K, N, G) versions of the batch, by the share of each group that is left.
        """
        return torch.cat(list(map(self._votes, shown.split(self._versions_per_pass)))).mean(0)

    def _forward(self, shown: Tensor) -> tuple[Tensor, Pass, list[Tensor]]:
        """The row of each version, the pass on them all, and its modules' outputs."""
        origin = self._allowed.origin
        rows = torch.arange(len(origin), device=origin.device).repeat(len(shown))
        groups, shares = self._allowed.groups.take(rows), shown.flatten(0, 1).to(origin.dtype)
        points = take(self._fill, rows).lerp(take(origin, rows), groups.spread(shares))
        with self._plainly(), recorded_outputs() as outputs:
            forward = self._network.take(rows).forward(points)
        return rows, forward, outputs

    def _layer_differences(self) -> dict[int, Tensor]:
        """For some feature maps, by position, their values on the input less those on the fill."""
        count = len(self._allowed)
        ends = self._fill.new_tensor([1, 0]).view(2, 1, 1)
        ends = ends.expand(-1, count, self._allowed.groups.count)
        passes = list(map(self._feature_maps, ends.split(self._versions_per_pass)))
        first, last = passes[0], passes[-1]
        return {
            layer: first[layer][:count] - last[layer][-count:]
            for layer in first
            if layer in last and first[layer].shape == last[layer].shape
        }

    def _feature_maps(self, shown: Tensor) -> dict[int, Tensor]:
        _, forward, outputs = self._forward(shown)
        layers = feature_maps(outputs, forward.returned, self._sides)
        depths = torch.linspace(SKIPPED_DEPTH, 1, MOST_LAYERS) * (len(layers) - 1)
        chosen = [layers[depth] for depth in depths.round().long().tolist() if layers]
        return {layer: outputs[layer].detach() for layer in chosen}

    def _votes(self, shown: Tensor) -> Tensor:
        """(K, N, G) the mean of the layers' estimates for each version."""
        rows, forward, outputs = self._forward(shown)
        # A model that branches on its input may have called other modules this time.
        layers = {
            layer: outputs[layer]
            for layer, difference in self._differences.items()
            if layer < len(outputs)
            and outputs[layer].requires_grad
            and outputs[layer].shape == (len(rows), *difference.shape[1:])
        }
        with torch.enable_grad():
            strength = self._network.link.strength(forward.outputs, self._goal.take(rows))
        at_input, *at_layers = forward.gradients(strength, list(layers.values()))
        at_input *= take(self._allowed.origin - self._fill, rows)
        direct = unit(self._allowed.groups.take(rows).sum(at_input))
        if not layers:
            return direct.view(shown.shape)
        ids = take(self._pixel_ids, rows).expand(len(rows), -1)
        totals = [
            self._by_group(gradient * self._differences[layer][rows], ids)
            for layer, gradient in zip(layers, at_layers, strict=True)
        ]
        return self._with_maps(direct, ids, torch.stack(totals, 1)).view(shown.shape)

    def _by_group(self, effects: Tensor, ids: Tensor) -> Tensor:
        """(M, 2, G) a layer's effects and their sizes, enlarged to the image and summed."""
        grid = as_grid(effects, self._sides)
        assert grid is not None
        heat = grid.sum(1, keepdim=True, dtype=torch.float32)
        both = torch.cat([heat, heat.abs()], 1)
        pixels = F.interpolate(both, self._sides, mode="bilinear").flatten(2).to(ids.device)
        totals = pixels.new_zeros(len(ids), 2, self._allowed.groups.count)
        return totals.scatter_add_(2, ids[:, None].expand_as(pixels), pixels)

    def _with_maps(self, direct: Tensor, ids: Tensor, totals: Tensor) -> Tensor:
        """(M, G) the input's estimate, averaged on the image with (M, layers, 2, G) totals."""
        on_image = torch.zeros_like(direct, dtype=torch.bool).scatter_(1, ids, True)
        # A map is blurred, and must not credit a region that the model never reads.
        effects, sizes = unit(totals * (direct != 0)[:, None, None]).sum(1).unbind(1)
        weight = (direct * on_image).norm(dim=1, keepdim=True)
        mean = (direct + weight * (effects + SIZE_WEIGHT * sizes)) / (1 + totals.shape[1])
        return torch.where(on_image, mean, direct)


def unit(votes: Tensor) -> Tensor:
    """The votes at length 1, so that each estimate has the same say."""
    return F.normalize(votes.double().nan_to_num(0.0, 0.0, 0.0), dim=-1, eps=1e-300)
