"""Whether motifs find a planted cue, beside the class's mean Grad-CAM and Integrated Gradients.

python -m tests.benchmarks.shortcuts [--cues tint ...] [--seeds 1 2] [--hide] [--cache FOLDER]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from captum.attr import IntegratedGradients, LayerAttribution, LayerGradCam
from torch.utils.data import TensorDataset

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Hide

from .planted_cues import SETUPS, tint


def is_cue(setup, motifs, number, masks):
    """Whether most of a motif's images carry the cue, and it is what the motif shows."""
    boxes = motifs.places[motifs.places.motif == number]
    if setup.plant is tint:
        is_tinted = masks[boxes.row.tolist()].flatten(1).any(1)
        return motifs.table.kind[number].endswith("less green") and is_tinted.float().mean() > 0.5
    on_cue = [
        masks[box.row, max(box.top, 0) : box.bottom, max(box.left, 0) : box.right].sum()
        > min(masks[box.row].sum(), (box.bottom - box.top) ** 2) / 2
        for box in boxes.itertuples()
    ]
    return np.mean(on_cue) > 0.5


def mean_maps(network, images, target):
    """The (H, W) mean Grad-CAM, at the last convolution, and the mean Integrated Gradients."""
    layer = [each for each in network.modules() if isinstance(each, torch.nn.Conv2d)][-1]
    images = images.clone().requires_grad_()
    coarse = LayerGradCam(network, layer).attribute(images, target, relu_attributions=True)
    cam = LayerAttribution.interpolate(coarse, images.shape[2:], "bilinear")
    paths = IntegratedGradients(network).attribute(images, 0.0, target, n_steps=12)
    return {"Grad-CAM": cam.mean((0, 1)), "IG": paths.abs().mean((0, 1))}


def trained(name, with_cue, seed, cache):
    path = cache and cache / f"{name} {with_cue} {seed}.pt"
    if path and path.exists():
        return torch.load(path, weights_only=False)
    network = SETUPS[name].trained(with_cue, seed)
    if path:
        torch.save(network, path)
    return network


def measure(name, with_cue, seed, options):
    setup, network = SETUPS[name], trained(name, with_cue, seed, options.cache)
    images, labels, masks = setup.test_set(options.images or setup.explained, seed)
    found = ConstrainedAttribution(network).explain(
        TensorDataset(images, labels), constraints=Hide() if options.hide else None
    )
    start = time.process_time()
    motifs = found.summary().motifs
    line = {"seconds": time.process_time() - start}
    ranked = motifs.of_class(setup.cued_class)
    ranks = [rank for rank, n in enumerate(ranked.index) if is_cue(setup, motifs, n, masks)]
    line["rank"] = ranks[0] + 1 if ranks else np.nan
    line["share"] = ranked.share.iloc[ranks[0]] if ranks else 0.0

    plain = images[~masks.flatten(1).any(1)]
    before, after = (network(each).argmax(1) for each in (plain, setup.plant(plain)[0]))
    line["swayed"] = float((after == setup.cued_class)[before != setup.cued_class].float().mean())
    if not options.no_peers:
        rows = (labels == setup.cued_class).nonzero()[: options.mapped, 0]
        for peer, mean in mean_maps(network, images[rows], setup.cued_class).items():
            line[peer] = float(masks[rows].flatten(1)[:, mean.argmax()].float().mean())
    return {"cue": name, "trained with it": with_cue, "seed": seed, **line}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cues", nargs="+", choices=SETUPS, default=list(SETUPS)[:4])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--images", type=int, help="how many to explain")
    parser.add_argument("--mapped", type=int, default=30, help="how many the peers average")
    parser.add_argument("--hide", action="store_true", help="explain with Hide()")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--cache", type=Path, help="a folder for the trained networks")
    options = parser.parse_args()
    lines = [
        measure(name, with_cue, seed, options)
        for name in options.cues
        for with_cue in (True, False)
        for seed in options.seeds
    ]
    print(pd.DataFrame(lines).round(2).to_string(index=False, na_rep="absent"))


if __name__ == "__main__":
    main()
