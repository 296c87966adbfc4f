"""Any classifier or scoring function of texts or sparse rows, as a `Model`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from ...inputs.removal.problem import RemovalProblem
from ...inputs.removal.units import Units
from ...inputs.removal.words import WordFinder
from ...problem.goal import Request, Scores
from ...problem.tolerances import SINGLE_NOISE
from ...torch_modules.modes import EvaluationMode
from ..pipelines import is_pipeline
from ..protocol import Description
from .generation import GenerationPipeline
from .hugging_face import TextPipeline, ZeroShotPipeline
from .oracle import BATCH_ROWS, Oracle
from .pipelines import PipelineAdapter
from .scoring import Responder, are_probabilities
from .whitebox import WhiteBox

ADAPTERS: dict[str, Callable[[Any], PipelineAdapter]] = {
    "TextClassificationPipeline": TextPipeline,
    "ZeroShotClassificationPipeline": ZeroShotPipeline,
    "TextGenerationPipeline": GenerationPipeline,
}


def _adapter(pipeline: Any) -> PipelineAdapter:
    for kind, adapter in ADAPTERS.items():
        if is_pipeline(pipeline, kind):
            return adapter(pipeline)
    raise TypeError(
        f"model is a {type(pipeline).__name__}, but only text-classification, zero-shot and "
        "text-generation pipelines work as they are. Wrap it in a function that gives scores."
    )


@dataclass
class EditScorer:
    """A `Scorer` of removals, which remembers what the searches have asked."""

    oracle: Oracle
    rows: np.ndarray
    before: Scores
    target: Tensor | None

    def score(self, points: np.ndarray, rows: Tensor) -> Scores:
        return self.oracle.scores(self.rows[rows.numpy()], points.tolist())


@dataclass(frozen=True)
class Classifier:
    """A model with whatever is known of its inside.

    Attributes:
        before: Its scores for the inputs of a call, once it has been `asked`.
        gives_one_score: Whether it answered with a single score, and has no classes of its own.
        ahead: What it has already said about the edits of a call's only row.
    """

    model: Any
    box: WhiteBox
    pipeline: PipelineAdapter | None
    responder: Responder
    words: WordFinder
    batch_size: int = BATCH_ROWS
    before: Scores | None = None
    gives_one_score: bool = False
    ahead: Oracle | None = None

    @classmethod
    def read(cls, model: Any, threshold: float | None) -> Classifier:
        box, pipeline = WhiteBox(model, threshold), _adapter(model) if is_pipeline(model) else None
        responder = Responder.of(pipeline or model, threshold, box.doubt)
        if pipeline and threshold is None:
            responder = replace(responder, label_cutoff=pipeline.label_cutoff)
        return cls(model, box, pipeline, responder, WordFinder(box.vectorizer))

    def is_stale(self) -> bool:
        return self.box.fingerprint.is_stale()

    def answering(self, prompts: list[Any], targets: list[str] | None) -> Classifier:
        """A language model that knows the answer to look for in each row's reply."""
        assert isinstance(self.pipeline, GenerationPipeline)
        with self.evaluating():
            pipeline = self.pipeline.asking(prompts, targets)
        responder = Responder.of(pipeline, self.responder.threshold)
        return replace(self, pipeline=pipeline, responder=responder)

    def asked(
        self, units: Units, responder: Responder, batch_size: int, tries_each_move: bool
    ) -> Classifier:
        """The model of one call. Only its first answer shows how many classes a function has.

        If the search is sure to try each move, a lone row's moves share that first call.
        """
        oracle = Oracle(units, responder, batch_size)
        with self.evaluating():
            before = oracle.of_one_input() if tries_each_move and len(units) == 1 else None
            ahead, before = (None, oracle.of_inputs()) if before is None else (oracle, before)
        is_number = oracle.is_single and responder.any_range and not responder.is_margin
        is_number = is_number and not are_probabilities(before).all()
        is_regression = self.pipeline is not None and self.pipeline.is_regression
        if responder.threshold is None and (is_regression or is_number):
            before = replace(before, task="regression")
        asked = replace(self, responder=responder, batch_size=batch_size, ahead=ahead)
        return replace(asked, before=before, gives_one_score=oracle.is_single)

    @property
    def classes(self) -> np.ndarray:
        assert self.before
        return self.responder.labels(self.before)

    def describe(self) -> Description:
        assert self.before
        responder, classes, threshold = self.responder, self.classes, self.responder.threshold
        if threshold is None and len(classes) == 2 and responder.doubt < math.inf:
            sums_to_one = ((self.before.confidence.sum(1) - 1).abs() < SINGLE_NOISE).all()
            threshold = 0.0 if responder.is_margin else 0.5 if sums_to_one else None
        if threshold is None and isinstance(self.pipeline, GenerationPipeline):
            return Description(
                classes, cutoff="An answer is given if the greedy reply contains it."
            )
        if threshold is None:
            own = self.box.cutoff
            return Description(classes, cutoff=own.in_words(classes) if own else "")
        cutoff = f"The model predicts {classes[1]} from a score of {threshold:.6g}."
        return Description(classes, None, cutoff, threshold)

    @contextmanager
    def opened(self, problem: RemovalProblem, request: Request) -> Iterator[EditScorer]:
        assert self.before
        rows, before = problem.rows.numpy(), self.before.take(problem.rows)
        fresh = Oracle(problem.units, self.responder, self.batch_size)
        oracle = self.ahead or fresh.knowing(rows, before)
        with self.evaluating():
            yield EditScorer(oracle, rows, before, request.target)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Any model may be, or may call, a PyTorch module that was left in training mode."""
        root = self.model.model if self.pipeline else self.model
        with EvaluationMode(root) as mode, mode.watching():
            yield
