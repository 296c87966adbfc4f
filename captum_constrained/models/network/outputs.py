"""What a network's output means: confidences for the user, log-odds for the search."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...problem.goal import Goal, Request, Scores, Task
from ...problem.tolerances import DOUBLE_TINY, SINGLE_EPS

KINDS = ("logits", "probabilities", "log_probabilities", "sigmoid", "label_probabilities", "score")
SCORE_KEYS = ("logits", "out")  # Those of Hugging Face, and of torchvision's segmenters.
TF32_NOISE = 2.0**-11  # By default, CUDA rounds the operands of float32 convolutions to 10 bits.
NO_GRADIENT = (
    "forward_func has no gradient with respect to its inputs. ConstrainedAttribution needs a "
    "differentiable PyTorch function, without detach(), no_grad() or NumPy. For a tree ensemble "
    "use ForestAttribution."
)


def scores_in(returned: Any) -> Tensor:
    """The scores in a model's return value, which may be a Hugging Face output or a dict."""
    if isinstance(returned, Mapping):
        keys = [key for key in SCORE_KEYS if key in returned][:1] or list(returned)
        if len(keys) != 1:
            raise TypeError(
                f'forward_func returned the keys {keys}, and neither "logits" nor "out". Wrap it '
                "in a function that returns the scores to explain."
            )
        returned = returned[keys[0]]
    elif hasattr(returned, "logits"):
        returned = returned.logits
    elif isinstance(returned, tuple | list) and returned:
        returned = returned[0]
    if not isinstance(returned, Tensor):
        raise TypeError(
            f"forward_func returned {type(returned).__name__}, not a tensor or an object with "
            f"logits. {NO_GRADIENT}"
        )
    return returned


def rounding_noise(outputs: Tensor) -> float:
    """Relative amount by which the same row's outputs may differ from one batch to another."""
    eps = torch.finfo(outputs.dtype).eps
    if outputs.is_cuda and outputs.dtype == torch.float32:
        return TF32_NOISE
    return max(eps, 32 * min(eps, SINGLE_EPS), 1e-10)


@dataclass(frozen=True)
class NetworkLink:
    """Reads (N, classes) outputs.

    Attributes:
        kind: "logits", "probabilities", "log_probabilities" or "score".
        has_labels: Whether the columns are labels, any number of which may be on.
    """

    kind: str
    has_labels: bool = False

    @classmethod
    def named(cls, output: str | None) -> NetworkLink:
        """The link that one of `KINDS` stands for; logits for None."""
        labelled = {"sigmoid": "logits", "label_probabilities": "probabilities"}
        return cls(labelled[output], True) if output in labelled else cls(output or "logits")

    def is_independent(self, outputs: Tensor) -> bool:
        """Whether each column is decided by itself, rather than by being the largest."""
        return self.has_labels or outputs.shape[1] == 1

    def scores(self, outputs: Tensor) -> Scores:
        values, independent = outputs.detach().double(), self.is_independent(outputs)
        if self.kind in ("probabilities", "score"):
            confidence = values
        elif self.kind == "log_probabilities":
            confidence = values.exp()
        else:
            confidence = values.sigmoid() if independent else values.softmax(1)
        if independent:
            task: Task = "regression" if self.kind == "score" else "multilabel"
            is_lone_logit = self.kind == "logits" and values.shape[1] == 1
            raw = values[:, 0] if is_lone_logit else None
            return Scores(confidence, self.logits(values) > 0, task, raw)
        return Scores.with_winner(confidence, values.argmax(1))

    def logits(self, outputs: Tensor) -> Tensor:
        """The outputs in float64 on a scale that does not saturate."""
        values = outputs.double()
        if self.kind == "log_probabilities" and self.is_independent(outputs):
            return values - (-values.expm1()).clamp(min=DOUBLE_TINY).log()
        if self.kind != "probabilities":
            return values
        floor = torch.finfo(outputs.dtype).tiny
        logits = values.clamp(min=floor).log()
        if self.is_independent(outputs):
            return logits - (1 - values).clamp(min=floor).log()
        return logits

    def strength(self, outputs: Tensor, goal: Goal) -> Tensor:
        """(N,) the differentiable quantity that the search moves: the target's log-odds or lead."""
        logits = self.logits(outputs)
        own = goal.of_target(logits)
        if goal.versus is not None:
            return own - logits.gather(1, goal.versus[:, None])[:, 0]
        if self.is_independent(outputs) or (self.kind == "score" and goal.threshold is not None):
            return own
        others = logits.scatter(1, goal.target[:, None], -math.inf)
        return own - (others.amax(1) if goal.threshold is None else others.logsumexp(1))

    def level(self, outputs: Tensor, goal: Goal) -> Tensor:
        """(N,) the strength to reach: the goal's, plus room for another batch's rounding."""
        eps = torch.finfo(outputs.dtype).eps
        noise = rounding_noise(outputs)
        size = self.logits(outputs.detach()).nan_to_num(0, 0, 0).abs()
        if self.kind == "score":
            exact = size.new_zeros(()) if goal.threshold is None else goal.threshold
            return exact + goal.sign * noise * (goal.of_target(size) + abs(exact) + 1e-3)
        # A masked class, at a huge negative logit, adds no rounding error.
        safety = noise * (1 + size.amax(1).minimum(goal.of_target(size) + 10))
        if goal.threshold is None:
            return goal.sign * safety
        rest = (1 - goal.threshold).clamp(min=1e-17)
        exact = goal.threshold.clamp(min=DOUBLE_TINY).log() - rest.log()
        return exact + goal.sign * (safety + (eps / rest).clamp(max=1))

    def check(self, outputs: Tensor) -> None:
        """Refuse outputs that cannot be of this kind."""
        values = outputs.detach().double()
        if values.shape[1] == 0:
            raise ValueError(f"forward_func returned no scores: shape {tuple(values.shape)}.")
        if values.isnan().any() or (values == math.inf).any():
            raise ValueError("forward_func gives NaN or infinite outputs on these inputs.")
        if self.kind not in ("probabilities", "log_probabilities"):
            return
        confidence, slack = self.scores(outputs).confidence, probability_slack(outputs)
        if ((confidence < 0) | (confidence > 1 + slack)).any():
            raise ValueError(
                f"The outputs run from {values.min():.3g} to {values.max():.3g}, so they are not "
                f'{self.kind}. If they are logits, pass output="logits"; for other numbers, pass '
                'output="score".'
            )
        if not self.is_independent(outputs) and ((confidence.sum(1) - 1).abs() > slack).any():
            first = "return their exp() and " * (self.kind == "log_probabilities")
            raise ValueError(
                "The probabilities of a row do not sum to 1. Return every class along class_dim; "
                f"or, if each column is a label of its own, {first}pass "
                'output="label_probabilities".'
            )

    def check_request(self, request: Request, outputs: Tensor) -> None:
        """Refuse a goal that makes no sense for this kind, which may not have been known before."""
        if request.versus is not None and (self.kind == "score" or self.is_independent(outputs)):
            raise ValueError(
                "versus needs classes that compete, but this model's outputs are scores or labels "
                "of their own. Leave it out, or explain a function that returns their difference."
            )
        if self.kind == "score" and request.both_ways:
            raise ValueError(
                "This model's output is not a probability, so there is no default threshold. "
                "Give at_least or at_most."
            )
        if self.kind == "score" or request.threshold is None:
            return
        for wrong in request.threshold[(request.threshold < 0) | (request.threshold > 1)][:1]:
            subject = "its one output" if outputs.shape[1] == 1 else "an output"
            raise ValueError(
                f"{'at_least' if request.rising else 'at_most'} must be a probability between 0 "
                f"and 1, got {wrong.item()}. For a regressor, or a threshold on {subject} itself, "
                'pass output="score" with the model.'
            )


def probability_slack(outputs: Tensor) -> float:
    """How far rounding can take a sum of probabilities from 1."""
    return max(1e-3, 4 * torch.finfo(outputs.dtype).eps)
