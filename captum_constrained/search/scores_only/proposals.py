"""Whole points that may be better than a lane's best. Each function gives (J, N, V) layers."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from ...problem.tolerances import SINGLE_TINY
from .packing import PLAN, pack
from .space import Space
from .survey import Options

# How far a plan aims past the gain that should just do, since gains do not quite add up.
OVERSHOOTS = np.array([0.002, np.inf, 0.03, 0.15, np.inf, 0.5, 0.05, np.inf])[:, None]
BLENDS = np.array([0.5, 0.25])[:, None, None]
UNDONE_IN_MUTANTS = 0.15


def packed(
    space: Space, options: Options, budget: np.ndarray, slots: np.ndarray, random: Generator
) -> np.ndarray:
    """The best combinations of the options within the (N,) budget and number of groups."""
    count, width = len(OVERSHOOTS), space.home.shape[1]
    plans = np.empty((count, len(budget)), PLAN)
    plans["budget"] = _just_under(space, budget, count, random)
    plans["need"] = options.need.clip(SINGLE_TINY) * (1 + OVERSHOOTS)
    # With few groups to change, a large gain counts for more than an efficient one.
    dearest = np.where(np.isfinite(options.costs), options.costs, 0).max((0, 2))
    fee = np.minimum(budget, dearest) / slots.clip(1) * 4 * random.random((count, 1)) ** 2
    plans["fee"], plans["slots"] = fee * (slots < width), slots
    noise = np.linspace(0, 1, count)[:, None] * random.normal(size=(count, width))
    noise[:2] = 0
    gains, costs = (
        np.ascontiguousarray(np.moveaxis(a, 0, 2)) for a in (options.gains, options.costs)
    )
    chosen = pack(gains, costs, np.ascontiguousarray(space.groups), plans, np.exp(noise))
    return np.take_along_axis(options.values, chosen, 0)


def blended(space: Space, best: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """Numbers part of the way from `best` to the first layers, as far gains are less sure."""
    return np.where(space.is_number, best + BLENDS * (layers[: len(BLENDS)] - best), best)


def mutated(
    space: Space, parents: np.ndarray, options: Options, budget: np.ndarray, random: Generator
) -> np.ndarray:
    """Each of the parents, with an option drawn in and the rest made to fit the budget."""
    count, lanes = len(parents), np.arange(len(budget))
    is_new = (options.costs < budget[:, None]) & (options.values != space.home)
    weights = is_new * np.where(options.gains > 0, 1.0, np.where(options.gains == 0, 0.25, 0.05))
    ends = np.moveaxis(weights, 0, 2).reshape(len(lanes), -1).cumsum(1)
    marks = random.random((count, 1)) * ends[:, -1]
    drawn = (ends < marks[:, :, None]).sum(2)
    variables, layers = np.divmod(drawn, len(weights))
    children = thinned(space, parents, UNDONE_IN_MUTANTS, random)
    children[np.arange(count)[:, None], lanes, variables] = options.values[layers, lanes, variables]
    return resized(space, children, budget, random)


def thinned(
    space: Space, layers: np.ndarray, rate: np.ndarray | float, random: Generator
) -> np.ndarray:
    """The layers, with each group's change undone at the given rate."""
    draws = random.random((len(layers), space.measure.allowed.layout.width))
    return np.where(draws[:, space.groups % draws.shape[1]] < rate, space.home, layers)


def resized(space: Space, layers: np.ndarray, budget: np.ndarray, random: Generator) -> np.ndarray:
    """The layers at just under the budget, by stretching one changed number or all of them."""
    layers, costs = space.measure.snapped(layers)
    costs = costs - space.home_costs
    is_elastic = space.is_number & (costs > 0)
    ranks = np.where(is_elastic, np.sqrt(costs.clip(0)) * random.random(layers[:, :1].shape), -1)
    is_elastic &= (random.random((len(layers), 1, 1)) < 0.5) | (ranks == ranks.max(2)[..., None])
    elastic = (costs * is_elastic).sum(2)
    spare = _just_under(space, budget, len(layers), random) - costs.sum(2) + elastic
    factor = (spare.clip(0) / elastic.clip(SINGLE_TINY)) ** (1 / space.measure.power)
    way = (layers - space.home) * np.where(np.isfinite(factor), factor, 1)[:, :, None]
    excess = np.fmod(way, space.units, out=np.zeros_like(way), where=space.units > 0)
    return np.where(is_elastic, space.home + way - excess, layers)


def _just_under(space: Space, budget: np.ndarray, count: int, random: Generator) -> np.ndarray:
    """(count, N) budgets whose sizes are between a half and a two-hundredth less."""
    return budget * (1 - 0.5 * 0.01 ** random.random((count, 1))) ** space.measure.power
