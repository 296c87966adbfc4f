"""Loading a pretrained timm network and the names of its classes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import timm
from timm.data import ImageNetInfo, infer_imagenet_subset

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


def class_names(model: Any) -> list[str]:
    """A short name for each of the model's classes."""
    subset = infer_imagenet_subset(model)
    if subset is None:
        numbered = [f"class {number}" for number in range(model.num_classes)]
        return list(model.pretrained_cfg.get("label_names") or numbered)
    info = ImageNetInfo(subset)
    return [info.index_to_description(n).partition(",")[0] for n in range(model.num_classes)]
