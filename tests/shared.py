"""Real data and pretrained models, which live outside the repository."""

import os
from pathlib import Path

DATA = Path(os.environ.get("CAPTUM_CONSTRAINED_DATA", Path(__file__).parents[2] / "shared/data"))


def read_photos(paths, size):
    """(N, 3, size, size) between 0 and 1, squeezed rather than cropped so that boxes still fit."""
    import torch
    from PIL import Image
    from torchvision.transforms.functional import to_tensor

    resized = (Image.open(p).convert("RGB").resize((size, size), Image.BICUBIC) for p in paths)
    return torch.stack([to_tensor(image) for image in resized])


def boxed_photos(size):
    """Photos, their classes, and (N, size, size) masks of their object boxes."""
    import pandas as pd
    import torch

    boxes = pd.read_csv(DATA / "images_boxed/boxes.csv")
    classes = boxes.groupby("file").class_index.first()
    masks = torch.zeros(len(classes), size, size, dtype=torch.bool)
    for box in boxes.itertuples():
        left, top, right, bottom = (
            round(edge * size / 227) for edge in (box.x_min, box.y_min, box.x_max, box.y_max)
        )
        masks[classes.index.get_loc(box.file), top:bottom, left:right] = True
    photos = read_photos([DATA / "images_boxed" / name for name in classes.index], size)
    return photos, torch.tensor(classes.tolist()), masks


def pretrained(name):
    """A timm network that takes pixels between 0 and 1, and the side of its input."""
    import timm
    import torch
    from torchvision.transforms import Normalize

    model = timm.create_model(name, pretrained=True)
    config = model.pretrained_cfg
    network = torch.nn.Sequential(Normalize(config["mean"], config["std"]), model)
    return network.eval(), config["input_size"][-1]
