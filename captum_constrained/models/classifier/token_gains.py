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

    def __call__(self, encoded: Mapping[str, Tensor], score: Callable[[Tensor], Tensor]) -> Tensor:
        """(tokens,) for a batch of one text. `score` turns the model's logits into one number."""
        gated = self._gating_attention if self._takes_attention_bias else self._gating_embeddings
        logits, gates = gated(encoded)
        return torch.autograd.grad(score(logits), gates, materialize_grads=True)[0][0].float().cpu()

    def _gating_attention(self, encoded: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Attending less to a token is nearer to deleting it than fading is, and guides better."""
        gates = self._gates(encoded, 0.0)
        bias = gates.expand(1, 1, gates.shape[1], -1)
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
    def _takes_attention_bias(self) -> bool:
        """Encoders do. A decoder would lose its causal mask, and so give other logits."""
        encoded = self._tokenizer("one two three four", return_tensors="pt").to(self._model.device)
        try:
            logits, gates = self._gating_attention(encoded)
            (slopes,) = torch.autograd.grad(logits[0, 0], gates)
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        tolerance = max(SINGLE_NOISE, 4 * torch.finfo(logits.dtype).eps)
        is_same = logits.allclose(self._model(**encoded).logits, tolerance, tolerance)
        return is_same and bool(slopes.any())
