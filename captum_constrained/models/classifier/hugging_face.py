"""Hugging Face pipelines that classify or score a text or a pair."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...problem.documents import PAIR_KEYS, as_document, is_chat, is_pair, parts_of
from ...problem.goal import Goal
from ..network.outputs import NetworkLink
from ..pipelines import settings_of
from .pipelines import PipelineAdapter, lock

CPU_BATCH, GPU_BATCH = 8, 64


class TextPipeline(PipelineAdapter):
    """The pipeline's scores in the order of its labels, under the settings it was made with."""

    def __init__(self, pipeline: Any) -> None:
        super().__init__(pipeline)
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
        if is_multi_label and len(labels) > 1:
            self.label_cutoff = {"sigmoid": 0.5, "none": 0.0}.get(function)
        # As in scikit-learn, the method's name says what kind of score it gives.
        if function != "none":
            self.predict_proba = self.__call__
        elif len(labels) == 1 and not self.is_regression:
            self.decision_function = self.__call__
        self._batch_size = _batch_size(pipeline)

    def __call__(self, texts: list[Any]) -> np.ndarray:
        if any(map(is_chat, texts)):
            raise TypeError("inputs holds chats, but this pipeline classifies texts or pairs.")
        order = np.argsort(
            [len(as_document(text)) for text in texts], kind="stable"
        )  # Less padding.
        batch = [texts[row] for row in order]
        batch = [
            dict(zip(PAIR_KEYS, parts_of(x), strict=False)) if is_pair(x) else x for x in batch
        ]
        with lock:
            answers = self._pipeline(
                batch, top_k=None, batch_size=self._batch_size, **self._tokenizing
            )
        by_label = [{entry["label"]: entry["score"] for entry in answer} for answer in answers]
        scores = np.array([[row[label] for label in self._labels] for row in by_label])
        return scores[np.argsort(order)]

    def _graded(
        self, value: Any, row: int, goal: Goal
    ) -> tuple[dict[str, Any], np.ndarray, Callable[[Tensor], Tensor]]:
        is_contest = self._is_softmax if goal.threshold is not None else self.label_cutoff is None
        link = NetworkLink("logits", has_labels=not is_contest and len(self._labels) > 1)

        def margin(logits: Tensor) -> Tensor:
            if logits.shape[1] == 1:  # The label is the second of two classes.
                logits = torch.cat([0 * logits, logits], 1)
            return goal.sign * link.strength(logits.cpu(), goal)

        return *self._encoded(parts_of(value), 2, **self._tokenizing), margin


class ZeroShotPipeline(PipelineAdapter):
    """Its scores for the `candidate_labels` that it was made with."""

    def __init__(self, pipeline: Any) -> None:
        super().__init__(pipeline)
        preparing, finishing = settings_of(pipeline)
        if not (labels := preparing.get("candidate_labels")):
            raise ValueError(
                "This zero-shot pipeline has no labels. Make it with "
                'pipeline("zero-shot-classification", model, candidate_labels=[...]).'
            )
        self._labels = labels
        self._template = preparing.get("hypothesis_template", "This example is {}.")
        self.classes_ = np.array(
            labels if len(labels) > 1 else [f"not {labels[0]}", *labels], object
        )
        self.label_cutoff = 0.5 if finishing.get("multi_label") and len(labels) > 1 else None

    def predict_proba(self, texts: list[Any]) -> np.ndarray:
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("A zero-shot pipeline classifies single texts, not pairs or chats.")
        with lock:  # It refuses a text of no characters, which removal can leave.
            batch = [text or " " for text in texts]
            answers = self._pipeline(batch, batch_size=_batch_size(self._pipeline))
        by_label = [dict(zip(each["labels"], each["scores"], strict=True)) for each in answers]
        return np.array([[row[label] for label in self._labels] for row in by_label])

    def _graded(
        self, value: Any, row: int, goal: Goal
    ) -> tuple[dict[str, Any], np.ndarray, Callable[[Tensor], Tensor]]:
        """Each label takes a pass of its own, so only the target's is followed."""
        is_single, entailment = len(self._labels) == 1, self._pipeline.entailment_id
        sign = goal.sign * (2 * goal.target - 1 if is_single else 1)
        hypothesis = self._template.format(self._labels[0 if is_single else int(goal.target)])

        def margin(logits: Tensor) -> Tensor:
            return sign * (logits[:, entailment] - logits[:, -1 if entailment == 0 else 0]).cpu()

        return *self._encoded([value, hypothesis], 1, truncation="only_first"), margin


def _batch_size(pipeline: Any) -> int:
    paddings = pipeline.tokenizer.pad_token_id, getattr(pipeline.model.config, "pad_token_id", None)
    return 1 if None in paddings else CPU_BATCH if pipeline.device.type == "cpu" else GPU_BATCH


def _settings(pipeline: Any) -> tuple[dict[str, Any], str]:
    """The pipeline's options for its tokenizer, and the function that it applies to logits."""
    (tokenizing, scoring), config = settings_of(pipeline, top_k=None), pipeline.model.config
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
