"""From a batch's allowed set to each row's problem, and from its answer back to a point."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...problem.allowed import AllowedSet
from ...problem.attempt import Attempt
from ...problem.blocks import blocks_of
from ...problem.distance import Distance
from ...problem.formula import Formula
from ...problem.grid import Grid
from ...problem.primitives import MISSING, Inequalities, NormBall
from .features import FEATURE, GRID, LISTED, REAL, SINGLE, WHOLE
from .instance import Answer, Derivations, RowProblem
from .intervals import packed
from .repair import Repair


class RowReader:
    """The rows of a batch in the exact searches' terms.

    A one-hot block becomes one category. A number that stays missing holds `MISSING`. One that is
    to be filled has NaN for its origin, so that every value counts as a change.
    """

    def __init__(self, allowed: AllowedSet, distance: Distance) -> None:
        self._allowed, self._distance, self.blocks = allowed, distance, blocks_of(allowed)
        self._in_blocks = [column for block in self.blocks for column in block.columns]
        self._origin = allowed.origin.numpy()
        count, width = self._origin.shape
        self._features = features = np.zeros((count, width), FEATURE)
        features["origin"] = features["anchor"] = self._origin
        features["low"], features["high"] = (side.numpy() for side in allowed.box())
        features["weight"] = 1.0 if distance.scale is None else 1 / distance.scale.numpy()
        features["down"] = 1.0
        if distance.sides:
            down, up = (side.numpy() for side in distance.sides)
            features["weight"], features["down"] = 1 / up, up / down
        features["is_single"] = is_single = allowed.layout.is_single.numpy()
        features["kind"] = np.where(is_single, SINGLE, REAL)
        if allowed.integer is not None:
            features["kind"][self._each(allowed.integer)] = WHOLE
        if allowed.grid:
            self._set_grid(allowed.grid)
        if distance.flat is not None:
            features["is_category"] = distance.flat.numpy()
        self._set_groups()
        self._choices = self._list_choices()
        self._set_missing()
        self._records, self._program = self._set_derived()
        self._stated_inequalities, self._balls, self._is_left_out = self._statable()
        self._needs_repair = self._is_left_out | bool(allowed.convex)

    @property
    def is_category(self) -> np.ndarray:
        """(D,) mask of the features on which every change costs the same, in each row."""
        return np.asarray(self._features["is_category"].all(0))

    def level_costs(self, row: int) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each category whose levels differ in cost, their sorted codes and those costs."""
        return {
            column: (levels.codes.numpy(), self._each(levels.costs)[row])
            for column, levels in self._distance.levels.items()
        }

    def _statable(self) -> tuple[Inequalities | None, list[NormBall], np.ndarray]:
        """The inequalities and balls that searches can read, and (N,) where any is left out."""
        allowed = self._allowed
        linear, balls = allowed.inequalities, allowed.balls
        whole_groups = allowed.replacement is not None and not allowed.groups.are_features
        left_out = np.full(len(allowed), bool(allowed.opaque or whole_groups))
        # A category's cost is not its distance, and a block's columns have become one number.
        if balls and (allowed.orders or allowed.formulas or self._features["is_category"].any()):
            self._narrow_to(balls)
            balls, left_out[:] = [], True
        if linear and linear.matrix[:, :, self._in_blocks].any():
            linear, left_out[:] = None, True
        if linear and allowed.formulas:
            linear = linear.ignoring(torch.from_numpy(self._features["origin"] == MISSING))
        if linear and allowed.layout.missing_codes is not None:
            # A rule on a missing category holds only once that is filled.
            missing = allowed.origin == allowed.layout.missing_codes
            left_out |= (linear.matrix.any(1) & missing).any(1).numpy()
            linear = linear.ignoring(missing)
        return linear, balls, left_out

    def _narrow_to(self, balls: list[NormBall]) -> None:
        """Keep plain numbers within the box around each ball."""
        features = self._features
        plain = ~features["is_category"] & (features["origin"] != MISSING)
        plain[:, self._in_blocks] = False
        for ball in balls:
            center, reach = ball.center.numpy(), np.where(plain, ball.radius[:, None], np.inf)
            features["low"] = np.maximum(features["low"], center - reach)
            features["high"] = np.minimum(features["high"], center + reach)

    def problems(self) -> Iterator[RowProblem]:
        """Each row's problem, made lazily: holding thousands would trigger garbage collection."""
        allowed, (count, width) = self._allowed, self._origin.shape
        most = np.full(count, width)
        for limit in allowed.limits:
            most = np.minimum(most, limit.most.numpy())
        weights, limits, columns = _inequalities(self._stated_inequalities)
        matrix, bounds = self._each(weights), self._each(limits)
        balls = self._balls
        centers, radii = np.empty((count, len(balls), width)), np.empty((count, len(balls), 2))
        for position, ball in enumerate(balls):
            centers[:, position] = np.where(
                self._features["origin"] == MISSING, MISSING, ball.center
            )
            radii[:, position, 0], radii[:, position, 1] = ball.radius.numpy(), ball.norm
        return (
            RowProblem(
                *(self._features[row], self._choices[row], self._distance.norm, int(most[row])),
                *(matrix[row], bounds[row], columns, centers[row], radii[row]),
                self._repair(row),
                solver=allowed.inequalities.solver if allowed.inequalities else None,
                derived=Derivations(allowed.formulas, self._records[row], self._program),
            )
            for row in range(count)
        )

    def attempt(self, answers: Sequence[Answer]) -> tuple[Attempt, Tensor]:
        """The searches' answers as an attempt, and their distances."""
        points = self._origin.copy()
        if found := [row for row, answer in enumerate(answers) if answer.point is not None]:
            points[found] = self.to_inputs(found, np.array([answers[row].point for row in found]))
        if found and self._allowed.formulas:  # A logarithm may differ in its last bit.
            points[found] = self._allowed.followed(torch.from_numpy(points)).numpy()[found]
        power = 0.5 if self._distance.norm == 2 else 1
        costs, bounds = (
            np.array([(answer.cost, answer.bound) for answer in answers], float).T ** power
        )
        proved = np.array([answer.is_proved for answer in answers]) & ~self._needs_repair
        parts = points, np.array([answer.steps for answer in answers]), bounds, proved
        return Attempt(*map(torch.from_numpy, parts)), torch.from_numpy(costs)

    def to_inputs(self, row: int | list[int], point: np.ndarray) -> np.ndarray:
        """A search's point, or one for each of several rows, in the batch's own terms."""
        result = np.where(point == MISSING, self._origin[row], point)
        for block in self.blocks:
            result[..., block.columns] = block.spelled(point[..., block.columns[0]])
        return result

    def from_inputs(self, row: int, values: np.ndarray) -> np.ndarray:
        point = np.where(self._features["origin"][row] == MISSING, MISSING, values)
        for block in self.blocks:
            point[list(block.columns)] = 0
            point[block.columns[0]] = block.level_of(values)
        return point

    def _each(self, values: Tensor) -> np.ndarray:
        return np.broadcast_to(values.numpy(), (len(self._origin), *values.shape[1:]))

    def _set_grid(self, grid: Grid) -> None:
        features = self._features
        may_stay = (features["kind"] != WHOLE) | (self._origin == self._origin.round())
        if self._allowed.filled is not None:
            may_stay &= ~self._allowed.filled.numpy()
        features["kept"] = np.where(may_stay, self._origin, np.nan)
        features["kind"][self._each(grid.covers)] = GRID
        for field in ("offset", "stride", "denominator"):
            features[field] = getattr(grid, field).numpy()

    def _set_groups(self) -> None:
        features, groups = self._features, self._allowed.groups
        if groups.are_features:
            features["group"], features["share"] = np.arange(features.shape[1]), 1.0
            return
        derived, apart = self._allowed.derived, -1 - torch.arange(features.shape[1])
        ids = torch.where(derived, apart, groups.of_features(torch.device("cpu"))).numpy()
        # Numbered afresh in each row, so that no number exceeds the count of features.
        features["group"] = [np.unique(row, return_inverse=True)[1] for row in ids]
        counted = torch.ones(ids.shape, dtype=torch.float64) * ~derived
        for block in self.blocks:
            counted[:, list(block.columns[1:])] = 0
        features["share"] = 1 / groups.spread(groups.sum(counted)).clamp(min=1).numpy()

    def _list_choices(self) -> np.ndarray:
        """Mark the listed features, and return each row's values for them, padded with inf."""
        allowed, features = self._allowed, self._features
        listed = {
            column: (c.values.numpy(), self._each(c.open)) for column, c in allowed.choices.items()
        }
        if allowed.replacement is not None:
            ends = torch.stack(torch.broadcast_tensors(allowed.origin, allowed.replacement))
            legal = torch.stack([allowed.in_domain(end) for end in ends]).numpy()
            listed = {
                c: (ends[:, :, c].T.numpy(), legal[:, :, c].T) for c in range(features.shape[1])
            }
        for block in self.blocks:
            members, states = features[:, block.columns], np.arange(2)[:, None, None]
            fits = (states >= members["low"]) & (states <= members["high"])  # When off, and on.
            for place, column in enumerate(block.columns):
                if column in listed:
                    values, is_open = listed.pop(column)
                    fits[:, :, place] &= ((values == states) & is_open).any(2)
                features["kind"][:, column], features["is_category"][:, column] = REAL, False
                for field in ("origin", "anchor", "low", "high"):
                    features[field][:, column] = 0
            first = features[:, block.columns[0]]
            first["origin"] = first["anchor"] = block.level_of(self._origin)
            first["high"], first["is_category"] = len(block.levels), True
            listed[block.columns[0]] = block.levels, block.sums(*~fits) == 0
        pieces, start = [np.zeros((len(features), 0))], 0
        for column, (values, is_open) in listed.items():
            pieces.append(np.sort(np.where(is_open, values, np.inf), axis=1))
            feature = features[:, column]
            feature["kind"], feature["first_choice"] = LISTED, start
            feature["stop_choice"] = start + is_open.sum(1)
            start += is_open.shape[1]
        return np.concatenate(pieces, axis=1)

    def _set_missing(self) -> None:
        allowed, features = self._allowed, self._features
        if allowed.missing is not None:
            missing = allowed.missing.numpy().copy()
            for formula in allowed.formulas:  # It is filled along with its sources.
                stays = missing[:, formula.sources].any(1) | ~self._has_filled(formula)
                missing[:, formula.column] &= stays
            features["kind"][missing], features["is_category"][missing] = REAL, False
            for field in ("origin", "anchor", "low", "high"):
                features[field][missing] = MISSING
        if allowed.filled is not None:
            filled = allowed.filled.numpy()
            features["origin"][filled] = np.nan
            features["typical"] = [column.median for column in allowed.layout.columns]
            features["low"][filled] = np.maximum(features["low"][filled], MISSING / 2)

    def _has_filled(self, formula: Formula) -> np.ndarray:
        """(N,) whether a source of the formula started out missing."""
        allowed = self._allowed
        was_missing = allowed.missing_cells(allowed.origin).expand_as(allowed.origin)
        was_missing = was_missing if allowed.filled is None else was_missing | allowed.filled
        return was_missing[:, formula.sources].any(1).numpy()

    def _set_derived(self) -> tuple[np.ndarray, np.ndarray]:
        """Make the derived features free, and return the rows' `FORMULA` records and program."""
        allowed, features = self._allowed, self._features
        shared, program = packed(allowed.formulas)
        records, followed = np.tile(shared, (len(features), 1)), allowed.followed(allowed.origin)
        missing = features["origin"] == MISSING
        if allowed.layout.missing_codes is not None:
            missing |= (allowed.origin == allowed.layout.missing_codes).numpy()
        for formula, record in zip(allowed.formulas, records.T, strict=True):
            at, feature = formula.column, features[:, formula.column]
            feature["is_derived"], feature["is_category"], feature["weight"] = True, False, 0
            missing[:, at] &= missing[:, formula.sources].any(1) | ~self._has_filled(formula)
            record["is_active"] = is_active = ~missing[:, [at, *formula.sources]].any(1)
            record["stays"] = followed[:, at].numpy() == self._origin[:, at]
            for side, inward in (("low", np.maximum), ("high", np.minimum)):
                held = inward(feature[side], feature["origin"])
                feature[side] = np.where(is_active, feature[side], held)
            if formula.denominator:
                feature["kind"][is_active & (feature["kind"] <= SINGLE)] = GRID
                feature["offset"], feature["stride"] = 0, 1
                feature["denominator"], feature["kept"] = formula.denominator, feature["origin"]
        return records, program

    def _repair(self, row: int) -> Repair | None:
        if not self._needs_repair[row]:
            return None
        return Repair(
            *(self._allowed, self._distance, row, self._features[row], self._choices[row]),
            self._in_blocks,
            not (self._is_left_out[row] or self._allowed.formulas),
            partial(self.to_inputs, row),
            partial(self.from_inputs, row),
        )


def _inequalities(linear: Inequalities | None) -> tuple[Tensor, Tensor, np.ndarray]:
    if not linear:
        nothing = torch.zeros(1, 0, 0, dtype=torch.float64)
        return nothing, nothing.sum(2), np.zeros(0, np.int64)
    linear, used = linear.one_sided(), linear.matrix.any(0).any(0)
    return linear.matrix[:, :, used], linear.bound, used.nonzero()[:, 0].numpy()
