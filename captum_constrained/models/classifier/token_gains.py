"""What a transformer's lead for a class would lose without each token, from one gradient."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ...problem.tolerances import SINGLE_NOISE

# At full strength a confident model is saturated, and its gradients say little.
FADED = 0.3


class TokenGains:
    """Call it in evaluation mode, with gradients on."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer

    def __call__(self, encoded: Mapping[str, Tensor], target: int, has_rivals: bool) -> Tensor:
        """(tokens,) for a batch of one text. Without rivals, the lead is the class's own logit."""
        gated = self._gating_attention if self._takes_attention_bias else self._gating_embeddings
        logits, gates = gated(encoded)
        logits = logits[0].float() if logits.shape[1] > 1 else torch.cat([0 * logits[0], logits[0]])
        others = logits[torch.arange(len(logits), device=logits.device) != target]
        lead = logits[target] - others.logsumexp(0) if has_rivals else logits[target]
        return torch.autograd.grad(lead, gates)[0].float().cpu()

    def _gating_attention(self, encoded: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Attending less to a token is the nearest thing to deleting it."""
        gates = self._gates(encoded, 0.0)
        bias = gates.expand(1, 1, len(gates), -1)
        return self._model(**{**encoded, "attention_mask": bias}).logits, gates

    def _gating_embeddings(self, encoded: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        gates, table = self._gates(encoded, FADED), self._model.get_input_embeddings()
        with table.register_forward_hook(lambda _, __, vectors: vectors * gates[:, None]):
            return self._model(**encoded).logits, gates

    def _gates(self, encoded: Mapping[str, Tensor], value: float) -> Tensor:
        ids = encoded["input_ids"][0]
        return torch.full_like(ids, value, dtype=self._model.dtype).requires_grad_()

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
