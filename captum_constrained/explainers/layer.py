"""The Captum attribution method for a hidden layer."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from captum.attr import LayerAttribution
from torch import Tensor

from .. import driver
from ..inputs.handover import Handover
from ..inputs.layers import Tap, at_layer, with_relative_changes
from ..problem.containers import each_input
from ..problem.layout import Layout
from ..result.explanation import Explanation
from ..search.network import default_batch_size
from .network import ConstrainedAttribution
from .network_questions import describes_a_change
from .signatures import with_arguments_of, with_flag, with_options_of

with_layer_side = with_flag("attribute_to_layer_input")


class LayerConstrainedAttribution(LayerAttribution, ConstrainedAttribution):
    """Explains a network by the smallest change, or the fewest channels to remove, at a layer.

    It is `ConstrainedAttribution` on the rest of the network: constraints, masks and results are
    about the layer's values. `Hide` and `Keep` take whole channels, and set them to zero.

    Args:
        forward_func: The whole model, as for `ConstrainedAttribution`.
        layer: A module that it calls once. Of several outputs, the first is explained.
        output, class_dim, class_names: As for `ConstrainedAttribution`.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.Linear(6, 3))
        >>> LayerConstrainedAttribution(model, model[0]).attribute(torch.rand(2, 4), 1).shape
        torch.Size([2, 6])
    """

    def __init__(
        self,
        forward_func: Callable[..., Any],
        layer: torch.nn.Module,
        output: str | None = None,
        *,
        class_dim: int | None = None,
        class_names: Sequence[str] | Mapping[int, str] | None = None,
    ) -> None:
        if not isinstance(layer, torch.nn.Module) or isinstance(layer, torch.jit.ScriptModule):
            raise TypeError(
                f"layer must be one module of the model, and not TorchScript; got {layer!r:.80}. "
                "For a name, give model.get_submodule(name)."
            )
        LayerAttribution.__init__(self, forward_func, layer)
        ConstrainedAttribution.__init__(
            self, forward_func, output, class_dim=class_dim, class_names=class_names
        )
        self._tapped, self._at_input = layer, False

    @with_layer_side
    @with_arguments_of(ConstrainedAttribution._call)
    def explain(self, *arguments: Any, **options: Any) -> Explanation:
        """Find the smallest allowed change to each row's values at the layer.

        It takes the arguments of `ConstrainedAttribution.explain`, and the model's own inputs.
        With `attribute_to_layer_input`, the layer's first input is changed instead of its output.
        """
        return self._on_side(options)._explain(*arguments, **options)

    @with_layer_side
    @with_arguments_of(ConstrainedAttribution._call)
    def attribute(self, *arguments: Any, **options: Any) -> Tensor:
        """The size of the smallest change, shaped like the layer's output.

        It takes the arguments of `explain`. Without a threshold, confidence is both raised and
        lowered, as in `ConstrainedAttribution.attribute`. With no option of a change at all, each
        value's change is measured as a share of that value, so the sum over channels is a map of
        places. `scale=1` measures plain changes.
        """
        with torch.inference_mode(False), torch.no_grad():
            call: Any = self._on_side(options)._call(*arguments, **options)
            if not describes_a_change(options) and options.get("baselines") is None:
                call = replace(call, problem=with_relative_changes(call.problem))
            return driver.attribute(call)

    @with_layer_side
    @with_options_of(ConstrainedAttribution._call)
    def alternatives(self, row: Any, n: int = 3, **options: Any) -> Explanation:
        """Up to `n` changes at the layer for each row; see `ConstrainedAttribution`."""
        return ConstrainedAttribution.alternatives(self._on_side(options), row, n, **options)

    def _on_side(self, options: dict[str, Any]) -> Self:
        """A copy for one call, which takes the choice of side out of its `options`."""
        twin = copy.copy(self)
        twin._at_input = bool(options.pop("attribute_to_layer_input", self._at_input))
        return twin

    def _handover(self, inputs: Any, additional_forward_args: Any, most: int | None) -> Handover:
        whole = super()._handover(inputs, additional_forward_args, most)
        parts = each_input(whole.inputs)
        if not parts or not all(isinstance(part, Tensor) and part.dim() for part in parts):
            raise TypeError(f"inputs must be a batch of tensors, got {type(inputs).__name__}.")
        tap = Tap(whole.forward, self._tapped, self._at_input)
        return at_layer(whole, self.forward_func, tap, most or default_batch_size(Layout.of(parts)))
