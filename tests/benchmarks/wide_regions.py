"""The wide benchmark's regions: of photos, signals, volumes, a layer and a data set."""

from functools import partial

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from captum_constrained import ConstrainedAttribution, LayerConstrainedAttribution
from captum_constrained.projectors import Hide, Keep
from tests import shared
from tests.benchmarks.wide_media import photos

LAYERS = {
    1: (nn.Conv1d, nn.AdaptiveMaxPool1d),
    2: (nn.Conv2d, nn.AdaptiveMaxPool2d),
    3: (nn.Conv3d, nn.AdaptiveMaxPool3d),
}


def planted(count, shape, side):
    """Noise, in every second row of which is a bright block; and a small network trained on it."""
    torch.manual_seed(0)
    rows, labels = 0.2 * torch.rand(count, *shape), torch.arange(count) % 2
    for row in rows[1::2]:
        corner = [int(torch.randint(length - side, ())) for length in shape[1:]]
        row[(0, *(slice(start, start + side) for start in corner))] += 1
    convolution, pool = LAYERS[len(shape) - 1]
    layers = [convolution(shape[0], 8, 3, 2), nn.ReLU(), convolution(8, 16, 3, 2), nn.ReLU()]
    model = nn.Sequential(*layers, pool(1), nn.Flatten(), nn.Linear(16, 2))
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(25):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(rows[:8]), labels[:8]).backward()
        optimiser.step()
    return model.eval(), rows, labels


def regions(timer):
    timer.heading("Regions", "attribute", "Hide", "Keep", "Memory")
    if timer.wants(photo := "a photo, ResNet-18", layer := "its third stage, a layer"):
        resnet, slow = shared.pretrained("resnet18.a1_in1k")[0], timer.times(2)
        ConstrainedAttribution(resnet).attribute(photos(64)[:1], max_steps=1)
        _line(slow, photo, ConstrainedAttribution(resnet), photos(224)[:1])
        _line(slow, layer, LayerConstrainedAttribution(resnet, resnet[1].layer3), photos(224)[:1])
    for label, count, shape, side in (
        ("20 signals of 12 by 5,000", 40, (12, 5000), 20),
        ("4 volumes of 48 cubed", 8, (1, 48, 48, 48), 6),
    ):
        if timer.wants(label):
            model, rows, _ = planted(count, shape, side)
            _line(timer, label, ConstrainedAttribution(model), rows[1::2])

    timer.heading("A DataLoader of 200 images of 64 pixels", "Time", "Memory")
    if timer.wants(label := "a DataLoader, explain"):
        model, rows, labels = planted(200, (3, 64, 64), 6)
        loader = DataLoader(TensorDataset(rows, labels), batch_size=50)
        if found := timer.times(4).once(
            label, partial(ConstrainedAttribution(model).explain, loader)
        ):
            timer.once(f"{label}, its motifs", lambda: found.summary().motifs)


def _line(timer, label, method, rows):
    hide, keep = (partial(method.explain, constraints=each) for each in (Hide(), Keep()))
    timer.line(label, (method.attribute, hide, keep), rows, [len(rows)], memory=True)
