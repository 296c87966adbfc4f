"""A small network trained on MNIST, for the benchmarks that need many cheap images."""

import numpy as np
import torch
from torch import nn

from tests import shared


def trained_network():
    """The network, and the test digits between 0 and 1."""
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
