"""Loading a pretrained timm network, its preprocessing and the names of its classes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from timm.data import (
    ImageNetInfo,
    create_transform,
    infer_imagenet_subset,
    resolve_model_data_config,
)
from torchvision.transforms import Compose

from ..errors import suggestion


def load_network(name: str, weights: Path | None) -> Any:
    """The named network, with weights from the model hub or from a local file."""
    if ":" not in name.removeprefix("timm/"):
        name = name.removeprefix("timm/")
        if not timm.is_model(name):
            known = timm.list_models(pretrained=True)
            raise ValueError(f"timm has no model {name!r}. {suggestion(name, known, most=3)}")
    if weights is not None and not weights.is_file():
        raise ValueError(f"--weights: there is no file {weights}.")
    source = {} if weights is None else {"file": str(weights)}
    try:
        model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source)
    except Exception as error:  # The hub client and the weight readers raise many kinds.
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
        if weights is not None:
            raise ValueError(f"{weights} does not hold weights for {name} ({cause}).") from error
        raise ValueError(
            f"Could not download the weights of {name} ({cause}).\nTo use a local copy, fetch "
            f"model.safetensors from https://huggingface.co/timm/{name} and pass --weights FILE."
        ) from error
    if model.num_classes == 0:
        raise ValueError(f"{name} has no classifier, so it has no confidence to explain.")
    return model.eval()


def on_pixels(model: Any, photo: Image.Image) -> tuple[torch.nn.Module, torch.Tensor]:
    """The model behind its normalisation, and the photo from 0 to 1 as its transform crops it."""
    config = resolve_model_data_config(model)
    *to_pixels, normalise = create_transform(**config).transforms
    pixels = Compose(to_pixels)(photo.convert("RGB" if config["input_size"][0] == 3 else "L"))
    return torch.nn.Sequential(normalise, model).eval(), pixels[None]


def class_names(model: Any) -> list[str]:
    """A short name for each class: the model's own, or else ImageNet's if it has that many."""
    numbers, config = range(model.num_classes), model.pretrained_cfg
    own, subset = config.get("label_names"), infer_imagenet_subset(model)
    if not own and subset is not None:
        info = ImageNetInfo(subset)
        return [info.index_to_description(number).partition(",")[0] for number in numbers]
    # A model whose class numbers skip some keeps a mapping, and JSON makes its keys text.
    pairs = own.items() if isinstance(own, dict) else enumerate(own or ())
    described = config.get("label_descriptions") or {}
    names = {int(number): str(described.get(name, name)) for number, name in pairs}
    return [names.get(number, f"class {number}") for number in numbers]
