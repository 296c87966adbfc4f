"""How far points are past a goal, for any model that is open for a problem's rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..models.estimator.adapter import ReadableScorer
from ..models.estimator.links import ALL, SOFTMAX_UP, Condition
from ..models.estimator.opaque import OpaqueScorer
from ..models.jury import TableJury, inliers
from ..models.network.adapter import NetworkScorer
from ..models.protocol import Scorer
from ..problem.goal import Goal
from ..problem.tolerances import DOUBLE_TINY, NEAR_TIE
from .program.goals import conditions_of
from .scores_only.margins import margins


def margin_of(values: np.ndarray, mode: int) -> np.ndarray:
    """A condition's margin, from its contrasts' values on the last axis. It rises with each."""
    if mode == ALL:
        return values.min(-1)
    sign = -1 if mode == SOFTMAX_UP else 1
    return sign * np.logaddexp.reduce(sign * values, axis=-1)


def values_of(contrasts: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(M, C) values of (1 or M, C) contrasts at (M, outputs)."""
    padded, rows = np.c_[outputs, np.zeros(len(outputs))], np.arange(len(outputs))[:, None]
    return padded[rows, contrasts["plus"]] - padded[rows, contrasts["minus"]] - contrasts["level"]


@dataclass(eq=False)
class Voter:
    """One model, with its goal for each lane. Lane i is row i % `count`."""

    scorer: Scorer
    goal: Goal
    count: int
    is_detector: bool = False

    @cached_property
    def conditions(self) -> list[list[Condition]] | None:
        """For each lane, ways to meet the goal in our copy of the model, if it can say them."""
        if not isinstance(self.scorer, ReadableScorer):
            return None
        link = self.scorer.deployed.link
        if link.function == "one_vs_rest" and self.goal.threshold is not None:
            return None
        if self.is_detector:
            return conditions_of(link, inliers(1)) * len(self.goal.target)
        return conditions_of(link, self.goal)

    def margins(self, points: Tensor, lanes: np.ndarray) -> np.ndarray:
        """(M,) numbers that pass zero where the goal starts to be met."""
        if self.conditions is None:
            return self._asked(points, lanes)
        assert isinstance(self.scorer, ReadableScorer)
        outputs = self.scorer.outputs(points, torch.from_numpy(lanes % self.count))
        found = np.full(len(lanes), -np.inf)
        for mode, contrasts, places in self._by_shape:
            some = np.flatnonzero(places[lanes] >= 0)
            values = values_of(contrasts[places[lanes[some]]], outputs[some])
            found[some] = np.maximum(found[some], margin_of(values, mode))
        return found

    def votes(self, points: Tensor, lanes: np.ndarray) -> np.ndarray:
        """The same, and at least zero exactly where the model meets the goal."""
        found = self.margins(points, lanes)
        if self.conditions is None:
            return found
        assert isinstance(self.scorer, ReadableScorer)
        if len(near := np.flatnonzero(np.abs(found) <= self._noise[lanes])):
            chosen, link = torch.from_numpy(lanes[near]), self.scorer.deployed.link
            arguments = points[near], chosen % self.count
            # Votes often tie, and our copy of a plain forest repeats its arithmetic.
            if link.function == "mean" and not (link.noise or link.calibrate or link.cutoff):
                scores = link.scores(self.scorer.outputs(*arguments))
            else:
                scores = self.scorer.ask(*arguments)
            found[near] = _signed(found[near], self.goal.take(chosen).met(scores).numpy())
        return found

    @cached_property
    def _by_shape(self) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """Conditions that look alike: their mode, their contrasts, and each lane's place or -1."""
        alike: dict[tuple[int, int, int], dict[int, bytes]] = {}
        for lane, conditions in enumerate(self.conditions or ()):
            for turn, each in enumerate(conditions):
                key = turn, each.mode, len(each.contrasts)
                alike.setdefault(key, {})[lane], dtype = (
                    each.contrasts.tobytes(),
                    each.contrasts.dtype,
                )
        shapes = []
        for (_, mode, size), by_lane in alike.items():
            places = np.full(len(self.goal.target), -1)
            places[list(by_lane)] = np.arange(len(by_lane))
            contrasts = np.frombuffer(b"".join(by_lane.values()), dtype).reshape(-1, size)
            shapes.append((mode, contrasts, places))
        return shapes

    @cached_property
    def _noise(self) -> np.ndarray:
        """For each lane, how near zero a margin must be for only the model to know its sign."""
        noises = (
            max((np.inf if each.surer else 2 * each.noise for each in own), default=0.0)
            for own in self.conditions or ()
        )
        return np.fromiter(noises, float) + NEAR_TIE

    def _asked(self, points: Tensor, lanes: np.ndarray) -> np.ndarray:
        scorer, goal = self.scorer, self.goal.take(chosen := torch.from_numpy(lanes))
        rows = chosen % self.count
        if isinstance(scorer, NetworkScorer):
            network, batches = scorer.network, torch.arange(len(rows)).split(scorer.batch_size)
            outputs = torch.cat([network.take(rows[at]).outputs(points[at]) for at in batches])
            past = network.link.strength(outputs, goal) - network.link.level(outputs, goal)
            return (goal.sign * past).numpy()
        if isinstance(scorer, OpaqueScorer):
            scores = scorer.try_out(points, rows, with_predict=goal.threshold is None)
            is_probability = scorer.model.deployed.is_probability
        else:
            assert isinstance(scorer, ReadableScorer)
            scores, is_probability = scorer.ask(points, rows), scorer.deployed.is_probability
        return _signed(margins(goal, scores, is_probability).numpy(), goal.met(scores).numpy())


def _signed(found: np.ndarray, met: np.ndarray) -> np.ndarray:
    return np.where(met, np.maximum(found, 0), np.minimum(found, -DOUBLE_TINY))


def voters_of(scorer: Scorer, jury: TableJury | None, goal: Goal, count: int) -> list[Voter]:
    """The models that each have to accept a change: the explained one first."""
    if jury is None:
        return [Voter(scorer, goal, count)]
    is_inlier = inliers(len(goal.target))
    return [
        *(Voter(each, goal, count) for each in (scorer, *jury.others)),
        *(Voter(each, is_inlier, count, is_detector=True) for each in jury.detectors),
    ]


def all_accept(voters: Sequence[Voter], points: Tensor, lanes: np.ndarray) -> np.ndarray:
    accepted = np.ones(len(lanes), bool)
    for voter in voters:
        if len(left := np.flatnonzero(accepted)):
            accepted[left] = voter.votes(points[left], lanes[left]) >= 0
    return accepted
