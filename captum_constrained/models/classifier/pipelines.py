"""What the adapters of Hugging Face pipelines share."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.removal.texts import Texts
from ...inputs.removal.units import Removed
from ...problem.goal import Goal
from .token_gains import TokenGains

# A fast tokenizer changes its own settings as it runs, so threads must take turns.
lock = threading.RLock()


class PipelineAdapter(ABC):
    """A pipeline as a classifier, and its gradients as a guide.

    Attributes:
        label_cutoff: If it has several independent labels, the score above which each is decided.
        is_costly: Whether a pass takes so long that the search should ask for one set at a time.
    """

    label_cutoff: float | None = None
    is_regression = is_costly = False

    def __init__(self, pipeline: Any) -> None:
        self._pipeline, self.has_gradients = pipeline, bool(pipeline.tokenizer.is_fast)
        self._gains = TokenGains(pipeline.model, pipeline.tokenizer)

    @abstractmethod
    def _graded(
        self, value: Any, row: int, goal: Goal
    ) -> tuple[dict[str, Any], np.ndarray, Callable[[Tensor], Tensor]]:
        """What one gradient takes.

        That is the model's input; for each token the place of its last character in the input's
        document, or -1; and the function from logits to the margin.
        """

    def guide(self, texts: Texts, row: int, goal: Goal) -> Callable[[Removed], np.ndarray]:
        """Estimates, once some units are gone, what removing each other one gains for one goal."""
        count = len(texts.features[texts.of(row)])

        def gains(removed: Removed) -> np.ndarray:
            (value,) = texts.edited(np.array([row]), [removed])
            with lock, torch.enable_grad():
                encoded, places, margin = self._graded(value, row, goal)
                if not (places >= 0).any():
                    return np.zeros(count)
                by_token = self._gains(encoded, margin).nan_to_num(0, 0, 0).numpy()
            owners = np.r_[texts.units_by_character(row, removed), -1][places]
            return -np.bincount(owners[owners >= 0], by_token[owners >= 0], count)

        return gains

    def _encoded(
        self, parts: list[str], own: int, **options: Any
    ) -> tuple[dict[str, Any], np.ndarray]:
        """A text or a pair as tokens, and their places. The first `own` parts are the input's."""
        options.update(padding=False, return_offsets_mapping=True, return_tensors="pt")
        encoded = self._pipeline.tokenizer(*parts, **options)
        starts, ends = encoded.pop("offset_mapping")[0].numpy().T
        part = np.array([own if each is None else each for each in encoded.sequence_ids()], int)
        places = ends - 1 + (part == 1) * (len(parts[0]) + 1)
        places[(part >= own) | (ends <= starts)] = -1
        return dict(encoded.to(self._pipeline.device)), places
