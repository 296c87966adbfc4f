"""`captum-constrained image`: explain one photo."""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from functools import partial
from typing import Any

import torch
from matplotlib.backend_bases import FigureCanvasBase

from ..errors import one_of
from ..explainers.network import ConstrainedAttribution
from ..explorer.saving import save_whole
from ..models.network.names import class_number
from ..projectors import Bounds, DecreaseOnly, Hide, Keep, Pixels, Projector, Removal, Superpixels
from ..result.plots import plot_explanation
from ..result.plots.canvas import Canvas
from ..result.text import describe_change, describe_outcome
from .image_options import LEVELS, OF_A_CHANGE
from .output import check_output
from .overview import plot_overview
from .photo import read_photo
from .pretrained import class_names, load_network, on_pixels


def explain_photo(options: Namespace) -> None:
    check_output(options.output, options.photo, noun="the photo")
    file_type = options.output.suffix[1:].lower()
    one_of("--output file type", file_type, FigureCanvasBase.get_supported_filetypes())
    constraints = _constraints(options)
    photo = read_photo(options.photo)
    model = load_network(options.model, options.weights)
    (network, image), names = on_pixels(model, photo), class_names(model)
    with torch.no_grad():
        confidence = network(image).softmax(1)[0]
    leading = confidence.topk(min(3, len(names))).indices.tolist()
    print(f"{options.model} sees:", ", ".join(f"{names[n]} {confidence[n]:.1%}" for n in leading))

    target = (
        leading[0] if options.target is None else _class_number("--target", options.target, names)
    )
    versus = None if options.versus is None else _class_number("--versus", options.versus, names)
    method = ConstrainedAttribution(network, class_names=names)
    question = {"inputs": image, "target": target, "versus": versus, "max_steps": options.max_steps}
    whole = 1.0 if versus is None else float(confidence[target] + confidence[versus])
    before, start = float(confidence[target]) / whole, time.perf_counter()
    if any(getattr(options, name) is not None for name in OF_A_CHANGE):
        goal = _goal(options, before)
        norm = 2 if options.remove is None else 0
        results = [method.explain(**question, **goal, constraints=constraints, norm=norm)]
        draw = partial(plot_explanation, results[0], Canvas(off_screen=True))
    else:
        # A single region often puts the class first, but with a confidence of a few percent.
        enough = before / 2 if versus is None else max(0.5, (before + 0.5) / 2)
        results = [
            method.explain(**question, at_least=enough, constraints=Keep()),
            method.explain(**question, constraints=Hide()),
        ]
        draw = partial(plot_overview, method.attribute(**question), *results)
    seconds = time.perf_counter() - start
    for found in results:
        outcome = f"{describe_outcome(found)} ({found.status[0]}) {found.reason[0]}"
        print(f"{describe_change(found)}; {outcome}".strip())
    save_whole(options.output, lambda draft: draw().savefig(draft, format=file_type))
    print(f"Saved {options.output}; the search took {seconds:.1f} s")


def _goal(options: Namespace, confidence: float) -> dict[str, Any]:
    if options.at_most is None and options.at_least is None and options.remove is None:
        return {"at_most": confidence / 6}
    return {"at_least": options.at_least, "at_most": options.at_most}


def _constraints(options: Namespace) -> list[Projector]:
    constraints: list[Projector] = [Bounds(0, 1)]
    if options.pixels is not None:
        count = options.pixels >= 1 and options.pixels.is_integer()
        constraints.append(Pixels(int(options.pixels) if count else options.pixels))
    elif options.superpixels is not None:
        constraints.append(Superpixels(options.superpixels))
    elif options.remove is not None:  # Any number of regions, but not single colour values.
        constraints.append(Superpixels(sys.maxsize))
    elif not options.unconstrained:
        constraints.append(Superpixels(10))
    if options.remove is not None:
        if options.remove == "mean" and options.pixels is not None:
            raise ValueError("--remove mean needs superpixels. With --pixels, choose another fill.")
        constraints.append(Removal(LEVELS.get(options.remove, options.remove)))
    if options.deletions_only:
        constraints.append(DecreaseOnly())
    return constraints


def _class_number(option: str, target: str, names: list[str]) -> int:
    if target.isdecimal():
        if int(target) >= len(names):
            raise ValueError(f"{option} {target} is outside the model's {len(names)} classes.")
        return int(target)
    return class_number(option, target, dict(enumerate(names)))
