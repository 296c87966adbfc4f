"""What a number made from a transformer's logits would lose without each token, by one gradient."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ...problem.tolerances import SINGLE_NOISE
from ...torch_modules.lookups import FadedTokens

# At full strength a confident model is saturated, and its gradients say little.
FADED = 0.3


class TokenGains:
    """Call it in evaluation mode, with gradients on."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer

    def __call__(self, encoded: Mapping[str, Any], score: Callable[[Tensor], Tensor]) -> Tensor:
        """(tokens,) for a batch of one text. `score` turns the model's logits into one number."""
        if self._is_causal is None:
            logits, gates = self._gating_embeddings(encoded)
        else:
            logits, gates = self._gating_attention(encoded, self._is_causal)
        return torch.autograd.grad(score(logits), gates, materialize_grads=True)[0][0].float().cpu()

    def _gating_attention(
        self, encoded: Mapping[str, Any], is_causal: bool
    ) -> tuple[Tensor, Tensor]:
        """Attending less to a token is nearer to deleting it than fading is, and guides better."""
        gates = self._gates(encoded, 0.0)
        bias = gates.expand(1, 1, gates.shape[1], -1)
        if is_causal:
            bias = bias.masked_fill(torch.ones_like(bias).triu(1) > 0, torch.finfo(bias.dtype).min)
        return self._model(**{**encoded, "attention_mask": bias}).logits, gates

    def _gating_embeddings(self, encoded: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        gates, ids = self._gates(encoded, FADED), encoded["input_ids"]
        with FadedTokens(ids, gates, ids, None):
            return self._model(**encoded).logits, gates

    def _gates(self, encoded: Mapping[str, Tensor], value: float) -> Tensor:
        return torch.full_like(
            encoded["input_ids"], value, dtype=self._model.dtype
        ).requires_grad_()

    @cached_property
    def _is_causal(self) -> bool | None:
        """Whether the model's own attention mask is causal; None if it takes no mask of ours."""
        return next(filter(self._takes_attention_bias, (False, True)), None)

    def _takes_attention_bias(self, is_causal: bool) -> bool:
        encoded = self._tokenizer("one two three four", return_tensors="pt").to(self._model.device)
        try:
            logits, gates = self._gating_attention(encoded, is_causal)
            (slopes,) = torch.autograd.grad(logits[0, -1].flatten()[0], gates)
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        return are_same_logits(logits, self._model(**encoded).logits) and bool(slopes.any())


def are_same_logits(ours: Tensor, theirs: Tensor) -> bool:
    tolerance = max(SINGLE_NOISE, 8 * torch.finfo(ours.dtype).eps) * (1 + ours.abs().max())
    return bool((ours - theirs).abs().max() <= tolerance)
