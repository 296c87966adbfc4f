"""Which of the things that a network is given are explained, and how it is called on them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import MethodType
from typing import Any

from torch import Tensor
from torch.nn import Module

from ..errors import one_of

HELD_ENDINGS = ("mask", "masks", "label", "labels")


@dataclass(frozen=True)
class Handover:
    """The model is run as `forward(*parts of inputs, *extras)`.

    Attributes:
        keys: The parts' names, if they came in a dict. Results are then dicts too.
        note: What a result has to say about this.
        layer: The name of the hidden layer whose values `inputs` are.
        channels: For those, each value's channel, shaped to broadcast.
        group_name: What the groups of features are called.
        batch_size: The most rows to run by default, where the size of `inputs` does not tell.
    """

    forward: Callable[..., Any]
    inputs: Any
    extras: tuple[Any, ...]
    keys: tuple[Any, ...] | None = None
    note: str = ""
    layer: str | None = None
    channels: Tensor | None = None
    batch_size: int | None = None
    group_name: str = "group"

    def in_order(self, name: str, value: Any) -> Any:
        """An argument that is a dict like the inputs as a tuple; any other as it is."""
        if self.keys is None or not isinstance(value, Mapping):
            return value
        for key in value:
            one_of(f"The key of {name}", key, self.keys)
        for key in self.keys:
            if key not in value:
                raise ValueError(f"{name} has no entry for {key!r}. Give one for each input.")
        return tuple(value[key] for key in self.keys)


def explained_entries(batch: Mapping[Any, Any]) -> dict[Any, Tensor]:
    """A dict's float tensors, or else its token ids. Masks and labels are never explained."""
    tensors = {
        key: value
        for key, value in batch.items()
        if isinstance(value, Tensor) and value.dim() and not str(key).endswith(HELD_ENDINGS)
    }
    if floats := {key: value for key, value in tensors.items() if value.is_floating_point()}:
        return floats
    if "input_ids" in tensors:
        return {"input_ids": tensors["input_ids"]}
    if len(tensors) != 1:
        raise TypeError(
            f'inputs has the keys {list(batch)}, but no float tensor and no tensor of "input_ids" '
            'to explain. Give a tokenizer or a processor return_tensors="pt".'
        )
    return tensors


def from_dict(model: Any, batch: Mapping[Any, Any], extras: tuple[Any, ...]) -> Handover:
    explained = explained_entries(batch)
    held = {key: value for key, value in batch.items() if key not in explained}
    by_keyword = _takes_keywords(model, batch)
    if by_keyword and extras:
        raise ValueError(
            "The entries of inputs go to the model as keywords, so additional_forward_args has no "
            "place. Put those arguments in inputs, or bind them with functools.partial."
        )
    # As a method of the model, so that its modules are known without watching for them.
    forward = MethodType(partial(_call_with_dict, tuple(explained), by_keyword), model)
    note = f"Held fixed: {', '.join(map(str, held))}." if held else ""
    return Handover(forward, tuple(explained.values()), (held, *extras), tuple(explained), note)


def _takes_keywords(model: Any, batch: Mapping[Any, Any]) -> bool:
    """Whether it is `model(**batch)`. A first parameter that no key names takes the whole dict."""
    function = getattr(model, "forward", model)
    if schema := getattr(function, "schema", None):  # TorchScript has no Python signature.
        return any(argument.name in batch for argument in schema.arguments)
    parameters = list(inspect.signature(function).parameters.values())
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    is_open = takes_any and parameters[0].kind is not parameters[0].POSITIONAL_OR_KEYWORD
    only_passes_on = is_open and parameters[0].kind is parameters[0].VAR_POSITIONAL
    if only_passes_on and isinstance(model, Module) and len(inner := [*model.children()]) == 1:
        return _takes_keywords(inner[0], batch)  # A wrapper, as of DataParallel or torch.compile.
    return is_open or any(each.name in batch for each in parameters)


def _call_with_dict(keys: tuple[Any, ...], by_keyword: bool, model: Any, *arguments: Any) -> Any:
    held, *extras = arguments[len(keys) :]
    batch = dict(zip(keys, arguments, strict=False)) | held
    return model(**batch) if by_keyword else model(batch, *extras)
