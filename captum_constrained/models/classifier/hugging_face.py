"""A Hugging Face text-classification pipeline as a classifier, and its gradients as a guide."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...inputs.removal.texts import Texts
from ...inputs.removal.units import Removed
from ...problem.goal import Goal
from ..network.outputs import NetworkLink
from .token_gains import TokenGains

CPU_BATCH, GPU_BATCH = 8, 64
# A fast tokenizer changes its own settings as it runs, so threads must take turns.
_lock = threading.Lock()


def is_pipeline(model: Any) -> bool:
    return any(parent.__module__ == "transformers.pipelines.base" for parent in type(model).__mro__)


class TextPipeline:
    """The pipeline's scores in the order of its labels, under the settings that it was made with.

    Attributes:
        label_cutoff: If it has several independent labels, the score above which each is decided.
    """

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
        self._tokenizing, function = _settings(pipeline)
        problem = pipeline.model.config.problem_type
        self._is_softmax = function == "softmax"
        self.is_regression = problem == "regression" and function == "none"
        is_multi_label = problem == "multi_label_classification" or (
            function == "sigmoid" and problem != "single_label_classification"
        )
        self.label_cutoff = None
        if is_multi_label and len(labels) > 1:
            self.label_cutoff = {"sigmoid": 0.5, "none": 0.0}.get(function)
        # As in scikit-learn, the method's name says what kind of score it gives.
        if function != "none":
            self.predict_proba = self.__call__
        elif len(labels) == 1 and not self.is_regression:
            self.decision_function = self.__call__
        self.has_gradients = bool(pipeline.tokenizer.is_fast)
        self._gains = TokenGains(pipeline.model, pipeline.tokenizer)
        self._batch_size = CPU_BATCH if pipeline.device.type == "cpu" else GPU_BATCH
        if None in (
            pipeline.tokenizer.pad_token_id,
            getattr(pipeline.model.config, "pad_token_id", None),
        ):
            self._batch_size = 1

    def require_decision(self, threshold: float | None) -> None:
        if self.is_regression and threshold is None:
            raise ValueError(
                'This pipeline has problem_type="regression", so it makes no decision to change. '
                "Give at_least or at_most."
            )

    def __call__(self, texts: list[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts], kind="stable")  # For less padding.
        with _lock:
            answers = self._pipeline(
                [texts[row] for row in order],
                top_k=None,
                batch_size=self._batch_size,
                **self._tokenizing,
            )
        by_label = [{entry["label"]: entry["score"] for entry in answer} for answer in answers]
        scores = np.array([[row[label] for label in self._labels] for row in by_label])
        return scores[np.argsort(order)]

    def guide(self, texts: Texts, row: int, goal: Goal) -> Callable[[Removed], np.ndarray]:
        """Estimates, once some units are gone, what removing each other one gains for one goal."""
        is_contest = self._is_softmax if goal.threshold is not None else self.label_cutoff is None
        link = NetworkLink("logits", has_labels=not is_contest and len(self._labels) > 1)
        count = len(texts.features[texts.of(row)])

        def margin(logits: Tensor) -> Tensor:
            if logits.shape[1] == 1:  # The label is the second of two classes.
                logits = torch.cat([0 * logits, logits], 1)
            return goal.sign * link.strength(logits.cpu(), goal)

        def gains(removed: Removed) -> np.ndarray:
            (text,) = texts.edit(np.array([row]), [removed])
            unit_at = texts.units_by_character(row, removed)
            ends, by_token = self._token_gains(text, margin)
            owners = unit_at[ends - 1]
            return -np.bincount(owners[owners >= 0], by_token[owners >= 0], count)

        return gains

    def _token_gains(self, text: str, margin: Callable) -> tuple[np.ndarray, np.ndarray]:
        """Where each token of the text ends, and what the margin would lose without it."""
        pipeline = self._pipeline
        with _lock, torch.enable_grad():
            options = {**self._tokenizing, "padding": False, "return_offsets_mapping": True}
            encoded = pipeline.tokenizer(text, **options, return_tensors="pt")
            starts, ends = encoded.pop("offset_mapping")[0].numpy().T
            if len(ends) == 0:
                return ends, ends
            gains = self._gains(encoded.to(pipeline.device), margin)
        return ends[ends > starts], gains.nan_to_num(0, 0, 0).numpy()[ends > starts]


def _settings(pipeline: Any) -> tuple[dict[str, Any], str]:
    """The pipeline's options for its tokenizer, and the function that it applies to logits."""
    # A pipeline shows its settings only by handing them to its own steps.
    listener, config = copy.copy(pipeline), pipeline.model.config
    listener.run_single = lambda text, tokenizing, forward, scoring: (tokenizing, scoring)
    tokenizing, scoring = listener("", top_k=None)
    if not {"truncation", "max_length"} & set(tokenizing):
        tokenizing = {**tokenizing, "truncation": True, "max_length": _most_tokens(pipeline)}
    if "function_to_apply" in scoring:
        return tokenizing, scoring["function_to_apply"].value
    if config.problem_type == "regression":
        return tokenizing, "none"
    is_sigmoid = config.problem_type == "multi_label_classification" or config.num_labels == 1
    return tokenizing, "sigmoid" if is_sigmoid else "softmax"


def _most_tokens(pipeline: Any) -> int | None:
    """The length past which the model runs out of positions, or None for the tokenizer's limit."""
    positions = getattr(pipeline.model.config, "max_position_embeddings", 0)
    # RoBERTa and its relatives count two positions that no token can have.
    is_limit = positions - 2 <= pipeline.tokenizer.model_max_length <= positions
    return None if is_limit or positions <= 0 else positions
