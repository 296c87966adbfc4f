"""The forms that `methods` takes, each turned into a function from one image to its heat map."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from captum.attr import Attribution, GradientAttribution, IntegratedGradients, Lime, Saliency
from torch import Tensor
from torch.nn import Module

from ..errors import one_of
from ..explainers.network import ConstrainedAttribution
from ..explainers.network_questions import asks_for_ranking
from ..models.network.outputs import NetworkLink, scores_in
from ..projectors import Removal, Superpixels
from .grad_cam import NO_FEATURE_MAP, grad_cam
from .lime import SAMPLES, image_lime

USUAL = ("Constrained", "Removal", "Grad-CAM", "LIME", "Saliency", "Integrated Gradients")


@dataclass(frozen=True)
class Case:
    """One image as a batch of one, with its class, its superpixels and what hides them."""

    image: Tensor
    target: int
    regions: Tensor
    fill: Tensor


Run = Callable[[Case], Tensor]


@dataclass(frozen=True)
class Setting:
    """What all methods share."""

    model: Module
    output: str | None
    link: NetworkLink
    top: int
    batch_size: int
    has_feature_map: bool


def prepare(methods: Any, setting: Setting) -> dict[str, Run]:
    """A dict is taken as it is; a list gets names, and `ConstrainedAttribution` if it has none."""
    if isinstance(methods, Mapping):
        named = [(str(name), *_split(entry)) for name, entry in methods.items()]
    elif methods is None or isinstance(methods, list | tuple):
        usual = [name for name in USUAL if name != "Grad-CAM" or setting.has_feature_map]
        entries = [_split(entry) for entry in (usual if methods is None else methods)]
        if not any(_is_ours(method) for method, _ in entries):
            entries.insert(0, (USUAL[0], {}))
        named = [(_name(method), method, options) for method, options in entries]
    else:
        raise TypeError(f"methods must be a list, or a dict by name, got {methods!r}.")
    runs = {name: _as_run(method, options, setting) for name, method, options in named}
    if not runs or len(runs) < len(named):
        raise ValueError(
            f"methods needs one or more entries with different names, got "
            f"{[name for name, *_ in named]}. Use a dict to name them."
        )
    return runs


def _split(entry: Any) -> tuple[Any, dict[str, Any]]:
    if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], Mapping):
        return entry[0], dict(entry[1])
    return entry, {}


def _is_ours(method: Any) -> bool:
    ours = (*USUAL[:2], ConstrainedAttribution)
    return isinstance(method, ConstrainedAttribution) or method in ours


def _name(method: Any) -> str:
    if isinstance(method, str):
        return method
    kind: Any = method if isinstance(method, type) else type(method)
    if issubclass(kind, Attribution):
        return {ConstrainedAttribution: USUAL[0], Lime: "LIME"}.get(kind) or kind.get_name()
    return getattr(method, "__name__", kind.__name__)


def _as_run(method: Any, options: dict[str, Any], setting: Setting) -> Run:
    if isinstance(method, str):
        one_of("methods", method, USUAL)
        if method == "Removal":
            return partial(_removal, setting, options)
        if method == "Grad-CAM":
            if options or not setting.has_feature_map:
                raise ValueError("Grad-CAM takes no options." if options else NO_FEATURE_MAP)
            return partial(_grad_cam, setting)
        classes = ConstrainedAttribution, None, None, Lime, Saliency, IntegratedGradients
        method = classes[USUAL.index(method)]
    if isinstance(method, type) and issubclass(method, Attribution):
        method = _construct(method, setting)
    if isinstance(method, Attribution):
        return partial(_attribute, method, setting, options)
    if not callable(method):
        raise TypeError(
            f"methods holds {method!r}. Give a Captum attribution or its class, a function of "
            f"(image, target, feature_mask), or one of {USUAL}."
        )
    return lambda case: method(case.image.clone(), case.target, case.regions, **options)


def _construct(kind: type[Attribution], setting: Setting) -> Attribution:
    if issubclass(kind, ConstrainedAttribution):
        return kind(setting.model, setting.output)
    confidence = _Confidence(setting)
    return image_lime(confidence) if kind is Lime else kind(confidence)


def _attribute(method: Any, setting: Setting, options: dict[str, Any], case: Case) -> Tensor:
    shared: dict[str, Any] = {
        "feature_mask": case.regions,
        "internal_batch_size": setting.batch_size,
    }
    if isinstance(method, ConstrainedAttribution) and asks_for_ranking(case.image, options):
        shared |= {"baselines": case.fill, "abs": False}
    elif isinstance(method, ConstrainedAttribution):
        shared["constraints"] = Superpixels(setting.top)
    else:
        shared |= {"baselines": case.fill, "perturbations_per_eval": setting.batch_size}
        shared |= {"n_samples": SAMPLES} if isinstance(method, Lime) else {}
        accepted = inspect.signature(method.attribute).parameters
        shared = {name: value for name, value in shared.items() if name in accepted}
    image = case.image.clone().requires_grad_(isinstance(method, GradientAttribution))
    return method.attribute(image, target=case.target, **{**shared, **options})


def _grad_cam(setting: Setting, case: Case) -> Tensor:
    heat = grad_cam(setting.model, setting.link, case.image, case.target)
    return torch.zeros_like(case.image) if heat is None else heat


def _removal(setting: Setting, options: dict[str, Any], case: Case) -> Tensor:
    """The regions whose hiding lowers confidence most, as far as the search can tell."""
    shared = {
        "at_most": 0.0,
        "constraints": [Superpixels(setting.top), Removal(case.fill)],
        "norm": 0,
        "feature_mask": case.regions,
        "internal_batch_size": setting.batch_size,
    }
    method = ConstrainedAttribution(setting.model, setting.output)
    return method.explain(case.image, case.target, **{**shared, **options}).attribution


class _Confidence(Module):
    """The model's probabilities, so that every method explains the number that is measured."""

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.model, self.link = setting.model, setting.link

    def forward(self, images: Tensor) -> Tensor:
        outputs = scores_in(self.model(images)).reshape(len(images), -1)
        logits = self.link.logits(outputs).to(torch.promote_types(outputs.dtype, torch.float32))
        return logits.sigmoid() if self.link.is_independent(outputs) else logits.softmax(1)
