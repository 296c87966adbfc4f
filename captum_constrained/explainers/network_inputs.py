"""Which kind of input a network was given: tensors, token ids, category codes or a table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..inputs.codes import CodedInputs, has_codes
from ..inputs.handover import Handover, from_dict
from ..inputs.tensors import TensorInputs
from ..inputs.tokens import TokenInputs, are_token_ids
from ..problem.labels import is_polars
from ..torch_modules.extras import as_extras

if TYPE_CHECKING:
    from ..inputs.network_table import NetworkTable
    from ..inputs.table.schema import Schema


@dataclass(frozen=True)
class InputReader:
    """What an explainer knows of its model's inputs. `schema` is learned from its `data`."""

    forward_func: Callable[..., Any]
    schema: Schema | None
    special_tokens: Any
    tokenizer: Any

    def handover(self, inputs: Any, additional_forward_args: Any) -> Handover:
        extras = as_extras(additional_forward_args)
        if isinstance(inputs, dict) and self.schema is None:
            return from_dict(self.forward_func, inputs, extras)
        return Handover(self.forward_func, inputs, extras)

    def has_tokens(self, handover: Handover) -> bool:
        return self.schema is None and are_token_ids(handover.inputs)

    def read(self, handover: Handover) -> TensorInputs | NetworkTable:
        inputs = handover.inputs
        if self.has_tokens(handover):
            return TokenInputs(handover, self.special_tokens)
        for name in ("tokenizer", "special_tokens"):
            if getattr(self, name) is not None:
                raise ValueError(f"{name} is for integer token ids, which these inputs are not.")
        if self.schema is None and has_codes(inputs):
            return CodedInputs(inputs, handover.forward, handover.extras)
        if self.schema is None and not hasattr(inputs, "iloc") and not is_polars(inputs):
            return TensorInputs(inputs, handover.keys)
        from ..inputs.network_table import NetworkTable

        return NetworkTable(inputs, self.schema, self.forward_func)
