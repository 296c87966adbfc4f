"""The fewest regions and the fewest pixels, on MNIST digits and on photos.

python -m tests.benchmarks.fewest regions pixels --digits 300 --photos 40
"""

import argparse
import sys
import types

import numpy as np
import torch
from torch import nn

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Bounds, Hide, Keep, Pixels
from tests import shared
from tests.benchmarks.photo_setup import Bench, Metered, add_arguments


def trained_network():
    """A small network, and the test digits between 0 and 1."""
    digits = np.load(shared.DATA / "mnist.npz")
    train, test = (torch.from_numpy(digits[name])[:, None] / 255 for name in ("x_train", "x_test"))
    labels = torch.from_numpy(digits["y_train"]).long()
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 16, 5, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.Flatten()
    model = nn.Sequential(*layers, nn.Linear(800, 64), nn.ReLU(), nn.Linear(64, 10))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    with torch.enable_grad():
        for rows in torch.randperm(len(train)).split(128):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(train[rows]), labels[rows]).backward()
            optimiser.step()
    return model.eval().requires_grad_(False), test


def regions(model, images):
    """How often `Hide()` and `Keep()` succeed with their defaults."""
    for question in (Hide(), Keep()):
        metered = Metered(model)
        found = ConstrainedAttribution(metered).explain(images, constraints=question)
        print(
            f"{question}: {found.success.sum()} of {len(found)}, with a median of "
            f"{np.median(found.distance[found.success]):g} regions and none for "
            f"{(found.distance == 0).sum()}; "
            f"{(metered.forwards + metered.gradients) / len(found):.0f} passes an image"
        )


def pixels(model, images, steps=30):
    """Pixels changed to change the decision, beside sigma-zero with twice the gradients."""
    # adv-lib imports visdom only to plot, and visdom no longer installs.
    sys.modules.setdefault("visdom", types.ModuleType("visdom"))
    from adv_lib.attacks import sigma_zero

    found = ConstrainedAttribution(model.requires_grad_(False)).explain(
        images, constraints=[Pixels(1.0), Bounds(0, 1)], norm=0, max_steps=steps
    )
    labels = torch.tensor(found.target, device=images.device)
    theirs = sigma_zero(model, images, labels, num_steps=2 * steps)
    counts = {}
    for name, changed in {"ours": found.counterfactual, "sigma-zero": theirs}.items():
        is_met = model(changed).argmax(1) != labels
        count = (changed != images).any(1).sum((1, 2)).float().where(is_met, torch.inf)
        counts[name] = count.cpu().numpy()
        print(f"{name}: {is_met.sum()} of {len(images)} met, median {np.median(counts[name]):g}")
    ours, peer = counts.values()
    print(f"ours has fewer on {(ours < peer).sum()} and more on {(ours > peer).sum()}")


def main():
    parts = {"regions": regions, "pixels": pixels}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--digits", type=int, default=300)
    add_arguments(parser, photos=40)
    arguments = parser.parse_args()
    subjects = {}
    if arguments.digits:
        model, digits = trained_network()
        subjects["digits"] = model, digits[: arguments.digits]
    if arguments.photos:
        bench = Bench(arguments)
        subjects[str(bench)] = bench.model, bench.boxed_photos()[0]
    for part in arguments.parts:
        for name, subject in subjects.items():
            print(f"== {part}: {name}", flush=True)
            parts[part](*subject)


if __name__ == "__main__":
    main()
