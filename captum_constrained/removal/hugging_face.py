"""A Hugging Face text-classification pipeline as a classifier, and its gradients as a guide."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..core.goal import Goal
from ..network.modes import EvaluationMode
from .texts import Texts
from .token_gains import TokenGains
from .units import Removed

CPU_BATCH, GPU_BATCH = 8, 64
# A fast tokenizer changes its own settings as it runs, so threads must take turns.
_lock = threading.Lock()


def is_pipeline(model: Any) -> bool:
    return any(parent.__module__ == "transformers.pipelines.base" for parent in type(model).__mro__)


class TextPipeline:
    """The pipeline's scores in the order of its labels. Long texts are cut to the model's limit."""

    def __init__(self, pipeline: Any) -> None:
        if not any(
            parent.__name__ == "TextClassificationPipeline" for parent in type(pipeline).__mro__
        ):
            raise TypeError(
                f"model is a {type(pipeline).__name__}, but only text-classification pipelines "
                "work as they are. Wrap it in a function that gives scores."
            )
        self._pipeline = pipeline
        self._labels = labels = [name for _, name in sorted(pipeline.model.config.id2label.items())]
        self.classes_ = np.array(
            labels if len(labels) > 1 else [f"not {labels[0]}", *labels], object
        )
        self.has_gradients = bool(pipeline.tokenizer.is_fast)
        self._gains = TokenGains(pipeline.model, pipeline.tokenizer)
        self._batch_size = CPU_BATCH if pipeline.device.type == "cpu" else GPU_BATCH
        if None in (
            pipeline.tokenizer.pad_token_id,
            getattr(pipeline.model.config, "pad_token_id", None),
        ):
            self._batch_size = 1

    def predict_proba(self, texts: list[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts], kind="stable")  # For less padding.
        with _lock, EvaluationMode(self._pipeline.model):
            answers = self._pipeline(
                [texts[row] for row in order],
                top_k=None,
                truncation=True,
                batch_size=self._batch_size,
            )
        by_label = [{entry["label"]: entry["score"] for entry in answer} for answer in answers]
        scores = np.array([[row[label] for label in self._labels] for row in by_label])
        return scores[np.argsort(order)]

    def guide(self, texts: Texts, row: int, goal: Goal) -> Callable[[Removed], np.ndarray]:
        """Estimates, once some units are gone, what removing each other one gains."""
        target, rising = int(goal.target[row]), bool(goal.rising[row])
        count = len(texts.features[texts.of(row)])

        def gains(removed: Removed) -> np.ndarray:
            (text,) = texts.edit(np.array([row]), [removed])
            unit_at = texts.units_by_character(row, removed)
            ends, by_token = self._token_gains(text, target, rising)
            owners = unit_at[ends - 1]
            return np.bincount(owners[owners >= 0], by_token[owners >= 0], count)

        return gains

    def _token_gains(self, text: str, target: int, rising: bool) -> tuple[np.ndarray, np.ndarray]:
        """Where each token of the text ends, and what removing it would gain."""
        pipeline = self._pipeline
        with _lock, EvaluationMode(pipeline.model), torch.enable_grad():
            encoded = pipeline.tokenizer(
                text, truncation=True, return_offsets_mapping=True, return_tensors="pt"
            )
            starts, ends = encoded.pop("offset_mapping")[0].numpy().T
            if len(ends) == 0:
                return ends, ends
            gains = self._gains(encoded.to(pipeline.device), target).nan_to_num(0, 0, 0).numpy()
        return ends[ends > starts], gains[ends > starts] * (-1 if rising else 1)
