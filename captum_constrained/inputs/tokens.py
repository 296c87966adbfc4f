"""Integer token ids as inputs.

The search sees each token's presence: 1 where it is kept, and 0 where the fill stands for it. A
presence in between fades the token's embedding toward the fill's, which gives it a gradient.
"""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import whole_number
from ..problem.devices import workable
from ..projectors import Frozen, Hide, Keep, MaxChanged, Removal
from ..projectors.base import as_projectors
from ..torch_modules.extras import take_batched
from ..torch_modules.lookups import FadedTokens, Lookups
from ..torch_modules.modes import EvaluationMode
from .flat import FlatProblem
from .handover import Handover
from .tensors import TensorInputs

EDGE_TOKENS = ("bos", "eos", "cls", "sep")
NO_EMBEDDING = (
    "inputs has dtype {}, which has no gradient, and forward_func does not look it up in an "
    "nn.Embedding as token ids. Convert it to float, or for a black box use RemovalAttribution."
)


def are_token_ids(inputs: Any) -> bool:
    ids = inputs[0] if isinstance(inputs, tuple) and len(inputs) == 1 else inputs
    return isinstance(ids, Tensor) and ids.dtype in (torch.int64, torch.int32)


def parse_special_tokens(given: Any, tokenizer: Any) -> list[int] | None:
    if tokenizer is not None and not hasattr(tokenizer, "decode"):
        raise TypeError(f"tokenizer must have a decode method, got {tokenizer!r:.80}.")
    if given is None and hasattr(tokenizer, "all_special_ids"):
        # An unknown word is a word of the text like any other.
        unknown = getattr(tokenizer, "unk_token_id", None)
        is_own_token = unknown not in (tokenizer.eos_token_id, tokenizer.pad_token_id)
        return [each for each in tokenizer.all_special_ids if each != unknown or not is_own_token]
    if given is None:
        return None
    if not isinstance(given, Iterable):
        raise TypeError(f"special_tokens must be a list of token ids, got {given!r}.")
    ids = given.tolist() if hasattr(given, "tolist") else given
    return [whole_number("Each of special_tokens", token, minimum=0) for token in ids]


class TokenInputs(TensorInputs):
    """Token ids as a flat (N, D) `origin` of ones, and the way back."""

    def __init__(self, handover: Handover, special: list[int] | None) -> None:
        inputs, model, extras = handover.inputs, handover.forward, handover.extras
        ids = inputs[0] if isinstance(inputs, tuple) else inputs
        present = torch.ones_like(ids, dtype=torch.float32)
        super().__init__((present,) if isinstance(inputs, tuple) else present, handover.keys)
        self._ids = workable(ids).clone(memory_format=torch.contiguous_format)
        self._vocabulary: int | None = None
        self._padding: int | None = None
        config = self._probe(model, extras) if len(ids) else None
        self._padding = next(iter(_named_ids(config, "pad")), self._padding)
        self._protected = self._special(config, special)
        self._fill = self._ids

    def _probe(self, model: Any, extras: tuple[Any, ...]) -> Any:
        """Run one row to find the embedding, and return a Hugging Face model's config."""
        ids, first = self._ids[:1].to(self.home, copy=True), torch.arange(1)
        with EvaluationMode(model) as mode, mode.watching(), Lookups() as lookups:
            try:
                model(ids, *take_batched(extras, first, len(self._ids)))
            except RuntimeError as error:
                if not lookups.embedding_of(ids) and "dtype" in str(error):
                    raise TypeError(NO_EMBEDDING.format(ids.dtype)) from error
                raise
        if not (embedding := lookups.embedding_of(ids)):
            raise TypeError(NO_EMBEDDING.format(ids.dtype))
        self._vocabulary, self._padding = len(embedding.table), embedding.padding
        self._check_ids("inputs", self._ids)
        return next((each.config for each in mode.modules if hasattr(each, "config")), None)

    def _special(self, config: Any, given: list[int] | None) -> Tensor:
        """Mask of the tokens that are never removed."""
        ids = self._ids
        if given is not None:
            return torch.isin(ids, ids.new_tensor(given))
        padding = [] if self._padding is None else [self._padding]
        edges = [token for kind in EDGE_TOKENS for token in _named_ids(config, kind)]
        special = torch.isin(ids, ids.new_tensor(padding + edges))
        if edges or not hasattr(config, "pad_token_id"):
            return special
        # BERT's config does not name [CLS] and [SEP], but they start and end every text.
        place = (~special).cumsum(-1)
        last = ids.gather(-1, place.argmax(-1, keepdim=True))
        return special | (place == 1) | (ids == last)

    def pose(self, **arguments: Any) -> FlatProblem:
        constraints, norm, scale = (arguments[name] for name in ("constraints", "norm", "scale"))
        projectors = as_projectors(constraints)
        for projector in projectors:
            if type(projector) not in (Frozen, MaxChanged, Removal, Hide, Keep):
                raise ValueError(
                    f"{projector!r} needs continuous inputs, but these are token ids, which are "
                    "kept or removed whole. Use Hide, Keep, Removal, Frozen or MaxChanged."
                )
        if norm != 0 or scale is not None:
            option = "scale" if norm == 0 else f"norm={norm!r}"
            raise ValueError(
                f"Removed tokens are counted, so {option} does not apply. Leave it out."
            )
        removals = [projector for projector in projectors if isinstance(projector, Removal)]
        if len(removals) > 1:
            raise ValueError("constraints holds two Removal, Hide or Keep projectors. Give one.")
        self._choose_fill([removal.baseline for removal in removals] + [arguments["baselines"]])
        others = [projector for projector in projectors if not isinstance(projector, Removal)]
        # Filling a protected token with itself lets the rest of its group go.
        kept = (self._protected | (self._ids == self._fill)).float()
        removal = (type(removals[0]) if removals else Removal)(kept)
        return super().pose(**{**arguments, "constraints": [*others, removal], "baselines": None})

    def _choose_fill(self, offered: list[Any]) -> None:
        fills = [fill for fill in offered if fill is not None] or [self._padding or 0]
        if len(fills) > 1:
            raise ValueError("Two of Removal and baselines say what to fill with. Keep one.")
        if isinstance(fills[0], str):
            raise ValueError(f"Removal({fills[0]!r}) is not for token ids. Give a token's id.")
        fill = self.layout.spread("baselines", fills[0])
        self._check_ids("The baseline", fill)
        self._fill = fill.expand_as(self.origin).to(self._ids.dtype).reshape(self._ids.shape)

    def _check_ids(self, name: str, ids: Tensor) -> None:
        wrong = ids[(ids % 1 != 0) | (ids < 0) | (ids >= (self._vocabulary or torch.inf))]
        if len(wrong):
            raise ValueError(
                f"{name} holds {wrong[0]:g}, which is not among the model's {self._vocabulary} "
                "token ids."
            )

    def words(self, tokenizer: Any) -> np.ndarray:
        """(N, tokens) the text of each token."""
        distinct, places = self._ids.flatten(1).unique(return_inverse=True)
        texts = [tokenizer.decode([token]) for token in distinct.tolist()]
        # A space or a line break is a token too.
        words = np.array([text.strip() or text for text in texts], object)
        return words[places.cpu().numpy()]

    def feed(self, model: Any, points: Tensor, rows: Tensor, extras: tuple[Any, ...]) -> Any:
        original, fill = self._ids[rows].to(self.home), self._fill[rows].to(self.home)
        presence = points.reshape(original.shape).to(self.home)
        ids = torch.where(presence > 0, original, fill)
        if not presence.requires_grad:
            return model(ids, *extras)
        with FadedTokens(ids, presence, original, fill):
            return model(ids, *extras)

    def restore(self, points: Tensor) -> Any:
        kept = points.reshape(self._ids.shape) > 0
        return self._structured((torch.where(kept, self._ids, self._fill),))

    def like(self, values: Tensor) -> Any:
        return self._structured(self.layout.pieces(values))

    as_tensors = like


def _named_ids(config: Any, kind: str) -> list[int]:
    named = getattr(config, f"{kind}_token_id", None)
    return [int(named)] if isinstance(named, Integral) else list(named or ())
