"""Small seeded models."""

import pytest
import torch
from torch import nn


def linear(weight, bias=None):
    weight = torch.as_tensor(weight, dtype=torch.float64)
    model = nn.Linear(weight.shape[1], len(weight)).double()
    model.weight.data = weight
    model.bias.data = torch.tensor(bias or [0.0] * len(weight), dtype=torch.float64)
    return model


def mlp(width=6, classes=3, activation=nn.Tanh, dtype=torch.float64):
    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(width, 24), activation(), nn.Linear(24, classes))
    model[2].weight.data *= 6
    return model.to(dtype)


def cnn(channels=3, classes=4):
    torch.manual_seed(2)
    layers = [nn.Conv2d(channels, 6, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(96, classes))
    model[4].weight.data *= 40
    return model


def rows(count=5, width=6, dtype=torch.float64):
    return torch.randn(count, width, generator=torch.Generator().manual_seed(3)).to(dtype)


def images(count=2, channels=3, side=24):
    coarse = torch.rand(count, channels, 5, 5, generator=torch.Generator().manual_seed(4))
    return nn.functional.interpolate(coarse, side, mode="bilinear")


def tiny_bert():
    """An untrained DistilBERT, and texts for it: 1 starts each, 2 ends it, and 0 pads."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.DistilBertConfig(
        vocab_size=30, dim=16, n_layers=1, n_heads=2, hidden_dim=16, initializer_range=0.5
    )
    model = transformers.DistilBertForSequenceClassification(config)
    ids, ends = torch.randint(3, 30, (8, 9)), torch.tensor([8, 8, 7, 7, 6, 6, 5, 8])
    attention = (torch.arange(9) <= ends[:, None]).long()
    ids[:, 0], ids[range(8), ends] = 1, 2
    return model, ids * attention, attention


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch = nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.ReLU(inplace=True))

    def forward(self, maps):
        return maps + self.branch(maps)


def residual_network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3, 2), Residual(), nn.MaxPool2d(2), Residual()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3))


def transformer():
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 12, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=24, patch_size=6, num_hidden_layers=2, **sizes)
    return transformers.ViTForImageClassification(config)
