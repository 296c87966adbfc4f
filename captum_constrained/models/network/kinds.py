"""Deciding what a network returns, from what the user said and what its first pass shows."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...torch_modules.lookups import Lookups
from .endings import ending
from .model import Network, Pass
from .outputs import NetworkLink, probability_slack

PROBLEM_TYPES = {"multi_label_classification": "sigmoid", "regression": "score"}


def read(network: Network, first: Pass, modules: list[Any]) -> NetworkLink:
    """How to read the outputs of `first`, a pass that ran `modules`."""
    said = network.output
    last = None if said == "score" else _ending(network, first, modules)
    if last is None:
        link = NetworkLink.named(said or _problem_type(modules, first.outputs))
    else:
        link = _after(last, said)
    link.check(first.outputs)
    return link


def _after(last: str, said: str | None) -> NetworkLink:
    """The link of a model that ends in the operation `last`."""
    kind = "log_probabilities" if last == "log_sigmoid" else "probabilities"
    if said == "label_probabilities" and kind == "probabilities":
        return NetworkLink.named(said)
    if said not in (None, kind, last):
        raise ValueError(
            f'output="{said}" does not fit a model that ends in a {last.replace("_", "-")}. '
            f'Pass output="{kind}", or leave output out.'
        )
    return NetworkLink(kind, has_labels=last != "softmax")


def _ending(network: Network, first: Pass, modules: list[Any]) -> str | None:
    def again() -> Tensor:
        return network.forward(first.points).returned

    returned = first.returned
    if returned.grad_fn is None:  # Frozen embeddings leave no graph to look at.
        with Lookups():
            returned = again()
    last = ending(returned, [network.forward_func, *modules], again)
    # Two classes are often made from one sigmoid, and a softmax may be averaged or written out.
    if last != "softmax" and _always_sums_to_one(first):
        return "softmax"
    is_unknown = returned.grad_fn is None and network.output is None
    if is_unknown and ((returned >= 0) & (returned <= 1)).all():
        raise ValueError(
            "forward_func has no gradient, so there is no telling whether it ends in a sigmoid. "
            'Pass output="logits" or output="label_probabilities".'
        )
    return last


def _always_sums_to_one(first: Pass) -> bool:
    """Whether each row is a distribution, and stays one when the inputs move."""
    values, slack = first.outputs.detach(), probability_slack(first.outputs)
    if values.shape[1] < 2 or (values < 0).any():
        return False
    if not ((values.double().sum(1) - 1).abs() <= slack).all():
        return False
    with torch.enable_grad():
        total, top = first.outputs.sum(1), first.outputs.max(1).values
    drift, slope = (first.gradient(each, keep_graph=True).abs().amax(1) for each in (total, top))
    rounding = torch.finfo(values.dtype).eps * 1000 * (values.amax(1) > 1 - slack)
    return bool((drift <= 0.1 * slope + rounding).all())


def _problem_type(modules: list[Any], outputs: Tensor) -> str | None:
    """The kind that the config of a Hugging Face model with these outputs names."""
    for module in modules:
        config = vars(module).get("config")
        if getattr(config, "num_labels", None) == outputs.shape[1]:
            return PROBLEM_TYPES.get(getattr(config, "problem_type", ""))
    return None
