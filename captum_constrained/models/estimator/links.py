"""How a model's summed outputs become confidences, and a goal becomes conditions on the outputs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import expit, softmax
from sklearn.base import OutlierMixin, is_classifier
from sklearn.linear_model import GammaRegressor, PoissonRegressor, SGDClassifier, TweedieRegressor

from ...errors import UnreadableError
from ...problem.containers import join_rows
from ...problem.goal import Goal, Scores
from ...problem.memo import Memo
from ...problem.tolerances import DOUBLE_TINY, PROBABILITY_NOISE
from .floats import FARTHEST, last_where
from .target_steps import InverseStep
from .wrappers import Calibration, Cutoff, Unwrapped

# How a goal's contrasts combine: all must reach zero; or a softmax must rise, or fall.
ALL, SOFTMAX_UP, SOFTMAX_DOWN = range(3)
# A contrast's value is outputs[plus] - outputs[minus] - level. To compare one output with a
# constant, an extra output that is always zero follows the model's own.
CONTRAST = np.dtype(
    [("level", "f8"), ("plus", "i4"), ("minus", "i4"), ("strict", "?"), ("value", "f8")], align=True
)
LARGEST_SCORE = 1e6
SCORES_AT_ONCE = 512  # A calibrator takes about as long for so many scores as for one.
GOALS_KEPT = 64
PLATEAU = 1e4  # Scores that give one confidence over this many rounding errors form a plateau.


@dataclass(frozen=True)
class Condition:
    """One way to meet a goal: `CONTRAST` records, and how they combine.

    `noise` is how near zero a margin must be for rounding to decide it. A calibrator may give the
    threshold's confidence, to within rounding, over a whole plateau of scores. This condition then
    includes the plateau, and `surer` excludes it.
    """

    contrasts: np.ndarray
    mode: int
    noise: float
    surer: Condition | None = None

    def loosened(self, amount: float) -> Condition:
        """A condition with no noise that also admits margins down to `-amount`."""
        contrasts = self.contrasts.copy()
        contrasts["level"] -= amount
        contrasts["strict"] = False
        return Condition(contrasts, self.mode, 0.0)


@dataclass(frozen=True)
class Link:
    """The link function: the last stage of a model, from summed outputs to confidences.

    Attributes:
        function: "mean" (the outputs are probabilities), "sigmoid", "softmax", "one_vs_rest"
            (sigmoids, normalised), "margin" (a classifier with no probabilities) or "value".
        outputs: How many outputs there are.
        slope: A sigmoid's factor.
        eps: Relative rounding error of the model's own arithmetic.
        noise: How far its outputs may be from ours; zero if we repeat its arithmetic exactly.
        calibrate, cutoff: From the wrappers around a two-class model.
        inverse_links: Monotone functions, such as the exponential, that a single output passes in
            turn before it is the value or the margin.
    """

    function: str
    outputs: int
    slope: float = 1.0
    eps: float = float(np.finfo(float).eps)
    noise: float = 0.0
    calibrate: Calibration | None = None
    cutoff: Cutoff | None = None
    inverse_links: tuple[Callable[[np.ndarray], np.ndarray], ...] = ()
    _bisected: Memo = field(default_factory=partial(Memo, GOALS_KEPT), init=False, compare=False)

    @property
    def is_probability(self) -> bool:
        return self.function not in ("margin", "value") or self.calibrate is not None

    def inside(self, parts: Unwrapped) -> Link:
        """The same link, with what the wrappers around its estimator add."""
        return replace(
            self,
            calibrate=parts.calibrate,
            cutoff=parts.cutoff or (None if parts.calibrate else self.cutoff),
            inverse_links=(*self.inverse_links, *map(InverseStep, parts.target_steps)),
        )

    def confidence(self, outputs: np.ndarray) -> np.ndarray:
        """(N, classes) from (N, outputs)."""
        for inverse_link in self.inverse_links if len(outputs) else ():
            with np.errstate(over="ignore"):
                outputs = inverse_link(outputs[:, 0])[:, None]
        confidence, score = outputs, outputs[:, -1]
        if self.function == "sigmoid":
            confidence = _pair(expit(self.slope * score))
        elif self.function == "softmax":
            confidence = softmax(outputs, axis=1)
        elif self.function == "one_vs_rest":
            confidence = expit(outputs) / expit(outputs).sum(1, keepdims=True)
        elif self.function == "margin" and self.outputs == 1:
            confidence = np.c_[-score, score]
        if self.calibrate is None or len(outputs) == 0:
            return confidence
        return self.calibrate(np.c_[score, confidence[:, 1]])

    def scores(self, outputs: np.ndarray) -> Scores:
        confidence, cutoff = self.confidence(outputs), self.cutoff
        if self.function == "value":
            return Scores.of_values(torch.from_numpy(confidence))
        winner = confidence.argmax(1)
        if cutoff is not None:
            raw = outputs[:, -1] * (1 if cutoff.column else -1)
            reached = (raw if cutoff.on_raw_score else confidence[:, cutoff.column]) >= cutoff.level
            winner = np.where(reached, cutoff.column, 1 - cutoff.column)
        return Scores.with_winner(torch.from_numpy(confidence), torch.from_numpy(winner))

    def conditions(self, goal: Goal) -> list[list[Condition]]:
        """For each row, conditions of which any one meets the goal."""
        thresholds = (
            [None] * len(goal.target) if goal.threshold is None else goal.threshold.tolist()
        )
        asked = list(zip(goal.target.tolist(), goal.rising.tolist(), thresholds, strict=True))
        if self.calibrate or self.inverse_links or (self.cutoff and goal.threshold is None):
            if len(set(asked)) != 1:
                return self._by_bisection(goal)
            first = goal.take(torch.arange(1))
            return self._bisected.get(asked[0], lambda: self._by_bisection(first)) * len(asked)
        answers = {
            (target, up, level): self._to_decide(target, up)
            if level is None
            else self._to_reach(target, up, level)
            for target, up, level in set(asked)
        }
        return [answers[key] for key in asked]

    def _to_decide(self, target: int, rising: bool) -> list[Condition]:
        if self.outputs == 1:
            positive = rising == (target == 1)
            return [self._on_output(0, 0.0, positive, self.noise, strict=positive)]
        rivals = [rival for rival in range(self.outputs) if rival != target]
        # A tie goes to the class that comes first.
        if rising:
            return [_condition([(0, target, r, r < target) for r in rivals], ALL, self.noise)]
        return [_condition([(0, r, target, r > target)], ALL, self.noise) for r in rivals]

    def _to_reach(self, target: int, rising: bool, threshold: float) -> list[Condition]:
        if self.function in ("mean", "value") or (self.function == "margin" and self.outputs > 1):
            return [self._on_output(target, threshold, rising, self.noise)]
        sign = 1 if target == 1 else -1
        if self.function == "margin":
            return [self._on_output(0, sign * threshold, rising == (sign > 0), self.noise)]
        if threshold == (0 if rising else 1):
            return [self._always()]
        chance = min(max(threshold, DOUBLE_TINY), 1 - self.eps / 2)
        odds = math.log(chance / (1 - chance))
        # Probabilities near 1, and those computed as 1 - p, fix their log-odds only coarsely.
        coarse = min(chance, 1 - chance) if self.outputs == 1 and sign < 0 else 1 - chance
        noise = self.noise + min(2 * self.eps / coarse, 1.0 if coarse >= self.eps / 4 else 700.0)
        noise = (noise + 4 * self.eps * abs(odds)) / min(self.slope, 1)
        if self.outputs == 1:
            return [self._on_output(0, sign * odds / self.slope, rising == (sign > 0), noise)]
        rivals = [rival for rival in range(self.outputs) if rival != target]
        if rising:
            return [_condition([(odds, target, r, False) for r in rivals], SOFTMAX_UP, noise)]
        return [_condition([(-odds, r, target, False) for r in rivals], SOFTMAX_DOWN, noise)]

    def _by_bisection(self, goal: Goal) -> list[list[Condition]]:
        """Find where a model's single score starts or stops meeting the goal, by trying it.

        A calibrator or an inverse link is monotone only to within its last bits, and may round
        unlike our copy. So a threshold is also tried a little looser, and only the looser one may
        rule a score out.
        """
        count, asked = len(goal.target), goal
        if goal.threshold is not None:
            size = goal.threshold.abs() if self.function == "value" else 1.0
            looser = goal.threshold - 4 * self.eps * size * goal.sign.double()
            goal = join_rows([asked, replace(asked, threshold=looser)])

        def meets(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
            outputs = _pair(scores) if self.function == "mean" else scores[:, None]
            return goal.take(torch.from_numpy(rows)).met(self.scores(outputs)).numpy()

        rows = np.arange(len(goal.target))
        largest = FARTHEST if self.function == "value" else LARGEST_SCORE
        ends = (0.0, 1.0) if self.function == "mean" else (-largest, largest)
        low, high = (np.full(len(rows), end) for end in ends)
        at_low, at_high = meets(low, rows), meets(high, rows)
        edges = last_where(
            lambda scores, some: meets(scores, some) == at_low[some], low, high, SCORES_AT_ONCE
        )
        noise = self.noise + PROBABILITY_NOISE * bool(self.cutoff and self.cutoff.column == 0)
        found = [
            [self._always()] * int(below)
            if below == above
            else [self._on_output(self.outputs - 1, edge, above, noise, strict=above)]
            for edge, below, above in zip(edges.tolist(), at_low, at_high, strict=True)
        ]
        return found if goal is asked else list(map(self._spanning, found[:count], found[count:]))

    def _spanning(self, exact: list[Condition], loose: list[Condition]) -> list[Condition]:
        """One row's conditions, from those for its threshold and for a looser one."""
        if not exact or not loose:
            return loose or exact
        (near,), (far,) = exact[0].contrasts, loose[0].contrasts
        plateau = abs(near["level"] - far["level"])
        is_alike = (near["plus"], near["minus"]) == (far["plus"], far["minus"])
        if is_alike and plateau <= PLATEAU * self.eps * max(1, abs(near["level"])):
            return [replace(exact[0], noise=exact[0].noise + plateau)]
        return [replace(loose[0], surer=exact[0])]

    def _on_output(
        self, output: int, level: float, above: bool, noise: float, strict: bool = False
    ) -> Condition:
        contrast = (level, output, self.outputs) if above else (-level, self.outputs, output)
        return _condition([(*contrast, strict)], ALL, noise)

    def _always(self) -> Condition:
        return _condition([(-1.0, self.outputs, self.outputs, False)], ALL, 0.0)


def linear_link(estimator: Any, outputs: int) -> Link:
    """The last stage of a scikit-learn linear model with this many rows of `coef_`."""
    name, classes = type(estimator).__name__, len(getattr(estimator, "classes_", [0]))
    if outputs != (classes if classes > 2 else 1) or (classes > 2 and hasattr(estimator, "kernel")):
        raise UnreadableError(
            f"This {name} does not have one row of coef_ for each class or target."
        )
    if isinstance(estimator, OutlierMixin):
        return Link("margin", 1)
    if not is_classifier(estimator):
        return Link("value", 1, inverse_links=(np.exp,) * _has_log_link(estimator))
    if not hasattr(estimator, "predict_proba"):
        return Link("margin", outputs)
    if outputs == 1:
        return Link("sigmoid", 1)
    by_class = (
        isinstance(estimator, SGDClassifier) or getattr(estimator, "solver", "") == "liblinear"
    )
    return Link("one_vs_rest" if by_class else "softmax", outputs)


def _has_log_link(estimator: Any) -> bool:
    if isinstance(estimator, TweedieRegressor):
        return estimator.link == "log" or (estimator.link == "auto" and bool(estimator.power > 0))
    return isinstance(estimator, PoissonRegressor | GammaRegressor)


def _condition(contrasts: list[tuple[float, int, int, bool]], mode: int, noise: float) -> Condition:
    return Condition(np.array([(*contrast, 0.0) for contrast in contrasts], CONTRAST), mode, noise)


def _pair(second: np.ndarray) -> np.ndarray:
    return np.stack([1 - second, second], axis=1)
