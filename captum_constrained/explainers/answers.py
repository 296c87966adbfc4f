"""A language model's answers, from the `target` of a call to the words of its result."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..models.classifier.adapter import Classifier
from ..models.classifier.generation import GenerationPipeline
from ..problem.layout import Layout
from ..result.explanation import Explanation


def parse_answers(target: Any, layout: Layout) -> list[str] | None:
    if target is None:
        return None
    target = layout.by_label("target", target)
    answers = list(target) if np.ndim(target) else [target] * layout.rows
    if len(answers) != layout.rows or not all(isinstance(each, str) for each in answers):
        raise ValueError(
            f"For a language model, target is the answer as text, or one for each of the "
            f"{layout.rows} prompts. Got {target!r:.100}."
        )
    return answers


def with_replies(found: Explanation, model: Classifier) -> Explanation:
    """The search saw only whether a reply has the answer. A user wants to read the replies."""
    pipeline = model.pipeline
    assert isinstance(pipeline, GenerationPipeline)
    with model.evaluating():
        before, after = (
            np.array([pipeline.reply(prompt).strip() for prompt in prompts], object)
            for prompts in (found.inputs, found.counterfactual)
        )
    target = np.array([answer.text for answer in pipeline.answers], object)
    found = replace(found, target=target, predicted=before, predicted_after=after)
    return replace(found, classes=None, task="generation")
