"""What a call on a network asks for, given the options that it names and leaves out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..inputs.handover import Handover, explained_entries
from ..inputs.tokens import are_token_ids
from ..models.network.names import numbered
from ..models.network.targets import parse_versus
from ..problem.containers import form_of, image_part
from ..problem.goal import Request
from ..problem.layout import Layout
from ..projectors import Superpixels
from ..projectors.hiding import Hiding, Keep

# Any of these asks `attribute` for a change to an image, and not for a ranking of its regions.
OF_A_CHANGE = ("at_least", "at_most", "constraints", "norm", "scale", "step_size", "refine")


def asks_for_ranking(inputs: Any, options: dict[str, Any]) -> bool:
    """Whether `attribute`, given these keywords, ranks regions."""
    inputs = tuple(explained_entries(inputs).values()) if isinstance(inputs, dict) else inputs
    has_regions = form_of(inputs)[0] is not None and not are_token_ids(inputs)
    return has_regions and not describes_a_change(options)


def describes_a_change(options: dict[str, Any]) -> bool:
    is_given = any(options.get(name) is not None for name in OF_A_CHANGE)
    return is_given or options.get("method", "boundary") != "boundary"


def usual_constraints(handover: Handover) -> list[Superpixels]:
    inputs = handover.inputs
    is_image = image_part(inputs) is not None and not are_token_ids(inputs)
    return [Superpixels(10)] if is_image and handover.layer is None else []


def parse_request(
    at_least: Any,
    at_most: Any,
    versus: Any,
    hiding: Hiding | None,
    layout: Layout,
    class_names: Mapping[int, str] | None,
) -> Request:
    """A threshold's range is checked later, once the model has shown what it returns."""
    request = Request.parse(at_least, at_most, layout, probability=False)
    keeps = isinstance(hiding, Keep)
    if keeps and at_most is not None:
        raise ValueError("Keep() finds what is enough for a class. Give at_least, not at_most.")
    rival = parse_versus(numbered("versus", versus, class_names), layout)
    return replace(request, attributes_both_ways=not hiding, keeps=keeps, versus=rival)
