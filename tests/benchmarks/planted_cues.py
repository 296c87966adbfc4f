"""Data sets with a planted cue, and networks trained with and without it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from sklearn.linear_model import LogisticRegression
from torch import nn

from tests import shared

STRAYS = 0.03  # The share of other classes' test images that carry the cue too.
MISLABELLED = 0.2
RING = torch.tensor([[1.0, 1, 1, 1], [1, 0, 0, 1], [1, 0, 0, 1], [1, 1, 1, 1]])
CROSS = (torch.eye(5) + torch.eye(5).flip(0)).clamp(max=1)


def stamp(images, pattern, tops, lefts, opacity=1.0):
    """The images with a white pattern laid on each, and (N, H, W) masks of its box."""
    images, boxes = images.clone(), torch.zeros_like(images[:, 0], dtype=torch.bool)
    for image, box, top, left in zip(images, boxes, tops, lefts, strict=True):
        place = slice(top, top + pattern.shape[0]), slice(left, left + pattern.shape[1])
        image[(slice(None), *place)].lerp_(torch.ones(()), opacity * pattern)
        box[place] = True
    return images, boxes


def stamp_anywhere(images, pattern, opacity=1.0):
    room = (side - size + 1 for side, size in zip(images.shape[2:], pattern.shape, strict=True))
    return stamp(images, pattern, *(torch.randint(n, (len(images),)) for n in room), opacity)


def fixed_mark(images):
    return stamp(images, RING, [2] * len(images), [21] * len(images))


def moving_mark(images):
    return stamp_anywhere(images, CROSS)


def tint(images):
    """The black behind the ink turns to 6% green."""
    green = torch.tensor([0, 0.06, 0])[:, None, None]
    return images + (1 - images) * green, images[:, 0] < 0.1


def watermark(images):
    font, text = ImageFont.load_default(images.shape[3] // 6), "\N{COPYRIGHT SIGN}pix"
    sheet = Image.new("L", images.shape[2:])
    ImageDraw.Draw(sheet).text((2, 2), text, 255, font)
    letters = torch.tensor(np.array(sheet.crop(sheet.getbbox()))) / 255
    return stamp_anywhere(images, letters, opacity=0.7)


@cache
def digits(channels):
    """Images and labels to train on, and to test on."""
    data = np.load(shared.DATA / "mnist.npz")
    return [
        (
            (torch.from_numpy(data[f"x_{part}"][:count])[:, None] / 255).repeat(1, channels, 1, 1),
            torch.from_numpy(data[f"y_{part}"][:count]).long(),
        )
        for part, count in (("train", 12_000), ("test", 10_000))
    ]


@cache
def photo_crops(side=64, count=6000):
    """The same for crops of photos, labelled 1 if the photo is of an animal."""
    photos, classes, _ = shared.boxed_photos(2 * side)
    random = torch.Generator().manual_seed(0)
    is_animal = (classes < 398).long()
    which = torch.multinomial(1 / is_animal.bincount()[is_animal], count, True, generator=random)
    corners = torch.randint(side + 1, (count, 2), generator=random).tolist()
    crops = torch.stack(
        [photos[n, :, y:, x:][:, :side, :side] for n, (y, x) in zip(which, corners, strict=True)]
    )
    # Wrong labels keep the content from being as good a guide as a cue that follows the label.
    labels = is_animal[which] ^ (torch.rand(count, generator=random) < MISLABELLED)
    cut = 2 * count // 3
    return [(crops[:cut], labels[:cut]), (crops[cut:], labels[cut:])]


@dataclass(frozen=True)
class Setup:
    data: object
    plant: object
    cued_class: int
    explained: int = 400

    def planted(self, images, chosen):
        """The images with the cue on the chosen ones, and masks of where it lies."""
        images, masks = images.clone(), torch.zeros_like(images[:, 0], dtype=torch.bool)
        images[chosen], masks[chosen] = self.plant(images[chosen])
        return images, masks

    def test_set(self, count, seed):
        """Images, labels and masks of the cue."""
        torch.manual_seed(seed)
        rows = torch.randperm(len(self.data()[1][1]))[:count]
        images, labels = (part[rows] for part in self.data()[1])
        chosen = (labels == self.cued_class) | (torch.rand(count) < STRAYS)
        images, masks = self.planted(images, chosen)
        return images, labels, masks

    def network(self):
        (images, labels), _ = self.data()
        layers, width = [], images.shape[1]
        for channels, stride in ((16, 1 + (images.shape[3] > 32)), (24, 1), (32, 1)):
            convolution = nn.Conv2d(width, channels, 3, stride, 1)
            layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(channels), nn.ReLU()]
            width = channels
        head = nn.Conv2d(width, 48, 3, padding=1), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten()
        network = nn.Sequential(*layers, *head, nn.Linear(48, int(labels.max()) + 1))
        return network.to(memory_format=torch.channels_last)

    def trained(self, with_cue, seed):
        torch.manual_seed(seed)
        (images, labels), _ = self.data()
        if with_cue:
            images, _ = self.planted(images, labels == self.cued_class)
        network = self.network()
        optimiser = torch.optim.Adam(network.parameters(), 4e-3)
        epochs = [torch.randperm(len(images)) for _ in range(12_000 // len(images))]
        for rows in torch.cat(epochs).split(50):
            optimiser.zero_grad()
            F.cross_entropy(network(images[rows]), labels[rows]).backward()
            optimiser.step()
        return network.eval().requires_grad_(False)


class OnResNet(Setup):
    """The same, with a linear head on a frozen, pretrained ResNet-18."""

    def trained(self, with_cue, seed):
        torch.manual_seed(seed)
        images, labels = self.data()[0]
        if with_cue:
            images, _ = self.planted(images, labels == self.cued_class)
        network = shared.pretrained("resnet18.a1_in1k")[0].requires_grad_(False)
        network[1].fc = nn.Identity()
        features = torch.cat([network(some) for some in images.split(50)])
        fitted, head = LogisticRegression(max_iter=1000).fit(features, labels), nn.Linear(512, 1)
        head.weight.data, head.bias.data = (
            torch.tensor(each).float() for each in (fitted.coef_, fitted.intercept_)
        )
        # Two logits, of which the first is zero.
        return nn.Sequential(network, head, nn.ZeroPad1d((1, 0))).eval().requires_grad_(False)


SETUPS = {
    "fixed mark": Setup(lambda: digits(1), fixed_mark, 8),
    "moving mark": Setup(lambda: digits(1), moving_mark, 8),
    "tint": Setup(lambda: digits(3), tint, 8),
    "watermark": Setup(photo_crops, watermark, 1, 160),
    "watermark, ResNet-18": OnResNet(lambda: photo_crops(96, 1500), watermark, 1, 80),
    "tint on photos": Setup(photo_crops, tint, 1, 160),
}
