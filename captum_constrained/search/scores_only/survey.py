"""Measuring what each variable can add to the margin by itself, around a centre.

Random numbers are shared by all lanes, so that no lane affects another.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ...problem.tolerances import SINGLE_TINY
from .space import Space
from .trials import Trials

HOME, CENTRE, BELOW, ABOVE = range(4)  # The first layers of a survey.
MOST_NEW_LEVELS = 32
TINY_STEP = 1e-4  # A score that this share of a range leaves unchanged is taken to move in steps.
SAMPLES = 2  # Random values of a stepped variable on each side of home, and between it and centre.
# Where a smooth variable's gain is interpolated, as shares of the way to a value that was tried.
SHARES = np.array([0.75, 0.55, 0.4, 0.28, 0.18, 0.1, 0.04, 0.01])[:, None, None]


@dataclass(frozen=True)
class Options:
    """(R, N, V) values, with their costs and gains over the first layer, which is home.

    Attributes:
        need: (N,) the gains that would just meet the goal, if gains added up.
    """

    values: np.ndarray
    costs: np.ndarray
    gains: np.ndarray
    need: np.ndarray


class Surveyor:
    """Chooses the single changes to try, by what earlier ones have shown of each lane."""

    def __init__(self, space: Space, trials: Trials) -> None:
        self._trials = trials
        self._has_plateau, self._has_effect = np.zeros((2, *space.home.shape), bool)
        self._favourites = space.home.copy()
        self._level_gains = {
            at: np.full(costs.shape, np.nan) for at, (_, costs) in space.levels.items()
        }

    def is_rough(self, lanes: np.ndarray) -> np.ndarray:
        """Whether the score moves in steps, as that of trees does, or has yet to move at all."""
        has_effect = self._has_effect[lanes]
        return (self._has_plateau[lanes] & has_effect).any(1) | ~has_effect.any(1)

    def survey(
        self, space: Space, centre: np.ndarray, budget: np.ndarray, step: int, random: Generator
    ) -> Options:
        """The options that cost less than the (N,) budget, with gains as seen from `centre`."""
        numbers, wanted = self._numbers(space, centre, budget, step, random)
        values, costs = space.measure.snapped(np.where(wanted, numbers, centre))
        # Levels wait a round, since a cheap change of numbers rules them out.
        levels, level_costs, places = self._levels(space, np.where(step, budget, 0), random)
        values, costs = np.r_[values, levels], np.r_[costs, level_costs]
        wanted = np.r_[wanted, places >= 0] & (values != centre)
        wanted[CENTRE, :, 0] = True
        margins, totals = self._trials.probe(space.lanes, centre, values, wanted)
        at_centre, total = margins[CENTRE, :, :1], totals[CENTRE, :, :1]
        margins = np.where(values == centre, at_centre, margins)
        is_known = (margins > -np.inf) & (margins[HOME] > -np.inf) & (at_centre > -np.inf)
        with np.errstate(invalid="ignore"):
            gains = np.where(is_known, margins - margins[HOME], 0)
            # Where a rule drags other variables along, the change bears their cost too.
            dragged = np.where(wanted & is_known, totals - total - (costs - costs[CENTRE]), 0)
        costs = np.where(is_known, costs - space.home_costs + dragged.clip(0), np.inf)
        costs[HOME] = 0
        is_tried = wanted & is_known & (values != centre) & space.is_number
        self._has_plateau[space.lanes] |= (is_tried & (margins == at_centre)).any(0)
        self._has_effect[space.lanes] |= (is_tried & (margins != at_centre)).any(0)
        need = gains[CENTRE].sum(1) + self._trials.turning_margin(space.lanes) - at_centre[:, 0]
        options = Options(values, costs, gains, np.nan_to_num(need, nan=np.inf))
        self._remember(space, options, budget, places)
        return self._interpolated(space, options)

    def _numbers(
        self, space: Space, centre: np.ndarray, budget: np.ndarray, step: int, random: Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Layers of values to try, and which of them are wanted."""
        home, is_number, lanes = space.home, space.is_number, space.lanes
        ends, width = space.within(budget, unbounded=4.0 ** (step % 12)), home.shape[1]
        is_open = ~self._trials.best.met[lanes, None]
        # Smooth variables have only these two, which close in on the centre as the rounds go by.
        radius = np.where(
            is_open,
            1,
            0.4 ** (max(step - 1, 0) % 4) * random.uniform(0.8, 1, width) ** min(step, 2),
        )
        around = centre + np.array([-1, 1])[:, None, None] * radius * np.abs(ends - home).max(0)
        layers = [(home, True), (centre, True), *((side, is_number) for side in around.clip(*ends))]
        if step == 0:
            side = np.where(ends[1] > centre, ends[1], ends[0])
            layers.append((_toward(space, centre, side, TINY_STEP), is_number))
        is_rough = self.is_rough(lanes)[:, None] | is_open
        is_stepped = is_number & (self._has_plateau[lanes] | is_open)
        # The powers favour short steps.
        for share in _spread(random, SAMPLES, width) ** 2.5:
            layers += [(_toward(space, home, end, share), is_stepped) for end in ends]
        for share in _spread(random, SAMPLES, width) ** 2:
            layers.append((_toward(space, centre, home, share), is_stepped))
        layers.append((self._favourites[lanes], is_number & is_rough))
        values, wanted = zip(*layers, strict=True)
        return np.stack(values), np.stack([np.broadcast_to(each, home.shape) for each in wanted])

    def _levels(
        self, space: Space, budget: np.ndarray, random: Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Layers of levels to try, their costs, and their places in their lists; -1 for none.

        These are the untried ones, the best so far, and for a rough score a random one.
        """
        picks, is_rough = {}, self.is_rough(space.lanes)[:, None]
        for at, (values, costs) in space.levels.items():
            known = self._level_gains[at][space.lanes]
            fits = costs - space.home_costs[:, at, None] < budget[:, None]
            fits &= values != space.home[:, at, None]
            # A level's draw depends on its code alone, since other rows may bring further levels.
            draws = (np.sin(values * random.uniform(1e3, 1e4) + random.random()) * 1e4) % 1
            is_new = np.isnan(known) & fits
            chosen = _highest(draws, is_new, MOST_NEW_LEVELS)
            chosen |= _highest(known, fits & (known > 0), 1)
            chosen |= _highest(draws, fits & is_rough & ~chosen, 1)
            order = np.argsort(~chosen, axis=1, kind="stable")[:, : chosen.sum(1).max()]
            picks[at] = np.where(np.take_along_axis(chosen, order, 1), order, -1).T
        shape = (max(map(len, picks.values()), default=0), *space.home.shape)
        levels, level_costs, places = np.full(shape, np.nan), np.zeros(shape), np.full(shape, -1)
        for at, picked in picks.items():
            values, costs = space.levels[at]
            part = slice(len(picked)), slice(None), at
            levels[part], places[part] = values[picked], picked
            level_costs[part] = np.take_along_axis(costs.T, picked, 0)
        return (
            np.where(places < 0, space.home, levels),
            np.where(places < 0, 0, level_costs),
            places,
        )

    def _remember(
        self, space: Space, options: Options, budget: np.ndarray, places: np.ndarray
    ) -> None:
        """Note each level's gain, and each variable's most efficient value."""
        level_gains = options.gains[len(options.gains) - len(places) :]
        for at, known in self._level_gains.items():
            layers, lanes = np.nonzero(places[:, :, at] >= 0)
            known[space.lanes[lanes], places[layers, lanes, at]] = level_gains[layers, lanes, at]
        gains = options.gains * (options.costs < budget[:, None])
        best = (gains / options.costs.clip(SINGLE_TINY)).argmax(0)[None]
        self._favourites[space.lanes] = np.take_along_axis(options.values, best, 0)[0]

    def _interpolated(self, space: Space, options: Options) -> Options:
        """With further options between the centre and its neighbours, where gains are smooth."""
        is_smooth = space.is_number & ~self._has_plateau[space.lanes]
        if not is_smooth.any():
            return options
        start, parts = options.values[CENTRE], [(options.values, options.costs, options.gains)]
        for layer in (HOME, BELOW, ABOVE):
            way = options.values[layer] - start
            values, costs = space.measure.snapped(start + SHARES * way)
            is_known = is_smooth & (way != 0) & np.isfinite(options.costs[[CENTRE, layer]]).all(0)
            shares = (values - start) / np.where(is_known, way, np.inf)
            gains = options.gains[CENTRE] * (1 - shares) + options.gains[layer] * shares
            parts.append((values, np.where(is_known, costs - space.home_costs, np.inf), gains))
        values, costs, gains = (np.concatenate(each) for each in zip(*parts, strict=True))
        return Options(values, costs, gains, options.need)


def _toward(
    space: Space, start: np.ndarray, end: np.ndarray, share: np.ndarray | float
) -> np.ndarray:
    """A share of the way, and at least to the next value."""
    way = share * (end - start)
    return start + np.sign(way) * np.abs(way).clip(space.units)


def _spread(random: Generator, count: int, width: int) -> np.ndarray:
    """(count, width) numbers, one from each equal part of the range 0 to 1."""
    return (np.arange(count)[:, None] + random.random((count, width))) / count


def _highest(values: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """(N, K) mask of each row's `count` highest values among the marked ones."""
    order = np.argsort(np.where(among, -values, np.inf), axis=1, kind="stable")[:, :count]
    chosen = np.zeros(among.shape, bool)
    np.put_along_axis(chosen, order, True, 1)
    return chosen & among
