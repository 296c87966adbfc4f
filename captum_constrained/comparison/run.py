"""Running each method on each image, and measuring the results."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.nn import Module
from tqdm.auto import tqdm

from ..errors import one_of, refuse_unknown, whole_number
from ..explainers.network import ConstrainedAttribution
from ..inputs.tensors import TensorInputs
from ..models.network.kinds import read
from ..models.network.model import Network
from ..models.network.outputs import KINDS
from ..models.network.targets import parse_target
from ..problem.containers import is_image
from ..projectors import Hide, Superpixels
from ..search.network import default_batch_size
from ..torch_modules.modes import EvaluationMode
from .curves import curves
from .grad_cam import grad_cam
from .meter import Function, metered, seeded
from .methods import Case, Run, Setting, prepare
from .regions import as_heat, box_masks, top_regions
from .result import Comparison


def compare(
    model: Callable[..., Any],
    inputs: Tensor,
    target: Any = None,
    methods: Any = None,
    *,
    boxes: Any = None,
    top: int = 10,
    fill: Any = None,
    feature_mask: Any = None,
    output: str | None = None,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    repeat: bool = True,
    seed: int = 0,
    internal_batch_size: int | None = None,
    show_progress: bool = False,
    **unknown: Any,
) -> Comparison:
    """Explain images by several methods, on the same superpixels, and measure each.

    Args:
        model: A PyTorch classifier of images.
        inputs: (N, C, H, W) images, on the model's device.
        target: A class index, or one for each image. None is each image's predicted class.
        methods: A list to run beside `ConstrainedAttribution`, or a dict by name of all that are
            to run. An entry is a Captum attribution or its class, a function of
            `(image, target, feature_mask)`, or one of the defaults: "Constrained", "Removal",
            "Grad-CAM", "LIME", "Saliency" and "Integrated Gradients". A pair `(entry, {...})` adds
            options.
        boxes: Where the objects are. For each image, one or more (left, top, right, bottom) in
            pixels, or a boolean (H, W) mask.
        top: How many of each method's regions are measured.
        fill: What hides a region, as for `Hide`. It is also the methods' `baselines`. The curves
            are measured again with a blur; or, if this is "blur", with the usual fill.
        feature_mask: Region ids, in place of SLIC's superpixels.
        output: What the model returns, as for `ConstrainedAttribution`; not "score".
        class_names: Names to show for classes, as for `ConstrainedAttribution`.
        repeat: Whether to run everything again with another seed, to measure agreement.
        seed: Seeds the methods that sample. The global generators are left as they were.
        internal_batch_size: The most rows in a forward pass, for methods that take such a limit.
        show_progress: Whether to show a progress bar.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 4))
        >>> compare(model, torch.rand(1, 3, 32, 32), methods=["Saliency"]).table.index.tolist()
        ['Constrained', 'Saliency']
    """
    refuse_unknown(unknown, compare)
    if output is not None:
        one_of("output", output, [kind for kind in KINDS if kind != "score"])
    top, seed = whole_number("top", top, minimum=1), whole_number("seed", seed, minimum=0)
    if not callable(model):
        raise TypeError(f"model must be a PyTorch module or function, got {type(model).__name__}.")
    if not isinstance(inputs, Tensor) or not is_image(inputs) or len(inputs) == 0:
        found = getattr(inputs, "shape", type(inputs).__name__)
        raise ValueError(f"inputs must be a tensor of one or more (C, H, W) images, got {found}.")
    # TorchScript modules take no hooks.
    is_plain = isinstance(model, Module) and not isinstance(model, torch.jit.ScriptModule)
    module = model if isinstance(model, Module) and is_plain else Function(model)
    with EvaluationMode(model) as mode:
        given = TensorInputs(inputs)
        batch_size = default_batch_size(given.layout)
        if internal_batch_size is not None:
            batch_size = whole_number("internal_batch_size", internal_batch_size, minimum=1)
        images = given.restore(given.origin)
        inside = None if boxes is None else box_masks(boxes, images)
        regions, fills = _regions_and_fills(given, images, feature_mask, fill)
        other = None if isinstance(fill, str) and fill == "blur" else "blur"
        second_fills = _regions_and_fills(given, images, regions[:, None], other)[1]
        targets = parse_target(target, given.layout)
        network = Network(model, output, None, given.feed, len(images), (), targets)
        with mode.watching():
            network = _with_link(network, given.origin, mode.modules)
            classes, before = _targets(network, given.origin, batch_size)
        has_map = grad_cam(module, network.link, images[:1], classes[0]) is not None
        runs = prepare(methods, Setting(module, output, network.link, top, batch_size, has_map))

        heats: dict[str, list[Tensor]] = {name: [] for name in runs}
        masks: dict[str, list[Tensor]] = {name: [] for name in runs}
        measures, all_curves = {}, {}
        jobs = [(name, row) for name in runs for row in range(len(images))]
        seeds = range(seed, seed + 1 + bool(repeat))
        for name, row in tqdm(jobs, desc="Comparing", disable=not show_progress):
            case = Case(images[row, None], classes[row], regions[row, None, None], fills[row, None])
            heat, mask, measured = _measure(name, runs[name], case, module, top, seeds)
            share_left = partial(_share_left, network, case.target, before[row], batch_size)
            both_fills = [case.fill, second_fills[row]]
            all_curves[name, row] = curves(share_left, case.image, both_fills, heat, regions[row])
            measured["confidence_left"] = float(
                share_left(torch.where(mask, case.fill, case.image))
            )
            measured |= all_curves[name, row].mean().to_dict()
            if inside is not None:
                measured["in_box"] = float(inside[row][mask].double().mean())
            if repeat:
                measured["agreement"] = measured.pop("agreement")
            measures[name, row] = measured
            heats[name].append(heat)
            masks[name].append(mask)
    return Comparison(
        images=images,
        target=torch.tensor(classes).numpy(),
        confidence=before.cpu().numpy(),
        regions=regions,
        heat={name: torch.stack(each) for name, each in heats.items()},
        chosen={name: torch.stack(each) for name, each in masks.items()},
        rows=pd.DataFrame.from_dict(measures, orient="index").rename_axis(["method", "image"]),
        curves=pd.concat(all_curves, names=["method", "image"]),
        class_names=ConstrainedAttribution(model, class_names=class_names).class_names,
    )


def _regions_and_fills(
    given: TensorInputs, images: Tensor, feature_mask: Any, fill: Any
) -> tuple[Tensor, Tensor]:
    """(N, H, W) ids that count from 0 in each image, and the images with every region hidden."""
    allowed = given.pose(
        constraints=Hide(fill),
        norm=0,
        scale=None,
        feature_mask=Superpixels().segment(images) if feature_mask is None else feature_mask,
        baselines=None,
    ).allowed
    assert allowed.replacement is not None
    ids = allowed.groups.of_features(images.device).expand_as(given.origin).reshape(images.shape)
    if (ids != ids[:, :1]).any():
        raise ValueError("feature_mask must give all channels of a pixel the same id.")
    regions = torch.stack([each.unique(return_inverse=True)[1] for each in ids[:, 0]])
    return regions, given.restore(allowed.replacement.expand_as(given.origin))


def _with_link(network: Network, origin: Tensor, modules: list[Module]) -> Network:
    if network.target is not None and network.target.shape[1] != 1:
        raise ValueError("target must be a class index, or a list with one for each image.")
    one = network.take(torch.arange(1, device=origin.device))
    link = read(one, one.forward(origin[:1]), modules)
    if link.kind == "score":
        raise ValueError("compare measures confidence, so it needs a classifier, not a regressor.")
    return replace(network, link=link)


def _targets(network: Network, origin: Tensor, batch_size: int) -> tuple[list[int], Tensor]:
    """Each image's class, and the confidence in it."""
    scores = network.score(origin, batch_size)
    classes = scores.predicted if network.target is None else network.target[:, 0]
    classes = classes % scores.confidence.shape[1]
    return classes.tolist(), scores.confidence.gather(1, classes[:, None])[:, 0]


def _share_left(
    network: Network, target: int, before: Tensor, batch_size: int, versions: Tensor
) -> Tensor:
    """The confidence on each version of an image, over that on the image itself."""
    any_rows = replace(network, target=None, count=len(versions))
    return any_rows.score(versions.flatten(1), batch_size).confidence[:, target] / before


def _measure(
    name: str, run: Run, case: Case, model: Module, top: int, seeds: range
) -> tuple[Tensor, Tensor, dict[str, float]]:
    """The first run's heat and top regions, and the measures that need no further pass."""
    device, regions = case.image.device, case.regions[0, 0]
    heats, costs = [], []
    for seed in seeds:
        with seeded(seed, device), torch.enable_grad(), metered(model, case.image) as cost:
            attribution = run(case)
        heats.append(as_heat(name, attribution, case.image))
        costs.append(cost)
    chosen = [top_regions(heat, regions, top) for heat in heats]
    # The faster run, because the first may pay for loading code.
    measured = {**asdict(costs[0]), "seconds": min(cost.seconds for cost in costs)}
    if not costs[0].forward_passes:  # The method called the model in a way that skips the hooks.
        measured |= {"forward_passes": math.nan, "gradients": math.nan}
    measured["regions"] = len(chosen[0])
    if len(chosen) > 1:
        first, second = (set(each.tolist()) for each in chosen)
        measured["agreement"] = len(first & second) / len(first | second) if first | second else 1
    return heats[0], torch.isin(regions, chosen[0]), measured
