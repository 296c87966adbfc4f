"""Growing a box around one answer, a side at a time, for as long as it passes a test."""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from ..program.features import SINGLE, legalise
from ..program.instance import RowProblem

FAR = float(np.finfo(np.float32).max)  # No input is larger, so it stands for no limit.
FIRST_STEP, FINEST_STEP = 1 / 8, 1 / 1000  # As shares of the change.
DIGITS = 3  # Of the distance from the answer to the end of a range, in a column with no decimals.
STEPS_BEFORE_LEAP = 6

# Yields the corners of a part to add to the box, and is sent whether every point of it works.
Growth = Generator[tuple[np.ndarray, np.ndarray], bool, None]


@dataclass
class _Side:
    """One end of one column's range: the last value allowed, and the nearest known to fail."""

    column: int
    sign: int
    limit: float
    step: float
    finest: float
    failed: float | None = None
    successes: int = 0


class Box:
    """The values around `point` that are known to work.

    Args:
        columns: Those that may get a range.
        reach: How many times its change a column with no bound may extend.
    """

    def __init__(
        self, row: RowProblem, point: np.ndarray, columns: list[int], reach: float
    ) -> None:
        self.row, self.point, self.columns = row, point, columns
        self.low, self.high, self._sides = point.copy(), point.copy(), list[_Side]()
        for column in columns:
            feature, value = row.features[column], point[column]
            start = feature["typical"] if math.isnan(feature["origin"]) else feature["origin"]
            change = abs(value - start) or 1 / feature["weight"]
            for sign, bound in ((-1, feature["low"]), (1, feature["high"])):
                if abs(bound) > 2**62:  # The limit of int64 is none to speak of.
                    bound = sign * min(sign * bound, FAR, sign * value + reach * change)
                if sign * (feature["origin"] - value) > 0:  # A range is of changed values.
                    bound = sign * min(sign * bound, np.nextafter(sign * start, -np.inf))
                self._sides.append(
                    _Side(column, sign, bound, FIRST_STEP * change, FINEST_STEP * change)
                )

    def grow(self) -> Growth:
        """Sides take turns, with steps that double, so that no column takes all of the room."""
        sides = self._sides
        while sides:
            moves = [(side, value) for side in sides if (value := self._next(side)) is not None]
            for side, value in moves:
                low, high = self.low.copy(), self.high.copy()
                end = self.high if side.sign > 0 else self.low
                low[side.column], high[side.column] = sorted((end[side.column], value))
                if (yield low, high):
                    end[side.column], side.successes = value, side.successes + 1
                    side.step *= 2 if side.successes < STEPS_BEFORE_LEAP else 8
                else:
                    side.failed = value
            sides = [side for side, _ in moves]

    def halve(self) -> None:
        for end, toward in ((self.low, 1.0), (self.high, -1.0)):
            for column in self.columns:
                end[column] = self._snapped(column, (end[column] + self.point[column]) / 2, toward)

    def halves(
        self, low: np.ndarray, high: np.ndarray, column: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Two parts that between them hold every legal point of this one."""
        lower_end, upper_start = high.copy(), low.copy()
        middle = max(self._legal(column, low[column] / 2 + high[column] / 2, -1), low[column])
        lower_end[column] = middle
        upper_start[column] = min(
            self._legal(column, np.nextafter(middle, np.inf), 1), high[column]
        )
        return [(low.copy(), lower_end), (upper_start, high.copy())]

    def samples(self, shares: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Legal points that lie at these (M, columns) shares of the way from `low` to `high`."""
        points, columns = np.tile(self.point, (len(shares), 1)), self.columns
        features = np.tile(self.row.features[columns], len(shares))
        values = (low[columns] * (1 - shares) + high[columns] * shares).ravel()
        values = legalise(features, self.row.choices, values, np.zeros(len(values)))
        points[:, columns] = values.reshape(shares.shape).clip(low[columns], high[columns])
        return points

    def _next(self, side: _Side) -> float | None:
        """The value to try on this side, unless it has gone as far as it can."""
        column, sign = side.column, side.sign
        end = (self.high if sign > 0 else self.low)[column]
        room = sign * ((side.limit if side.failed is None else side.failed) - end)
        is_smooth = self.row.features["kind"][column] <= SINGLE
        if room <= 0 or (is_smooth and side.failed is not None and room <= side.finest):
            return None
        if side.failed is None and (room <= side.step or side.successes >= STEPS_BEFORE_LEAP):
            value = self._snapped(column, side.limit, -sign, is_limit=True)
        else:
            value = self._snapped(column, end + sign * min(side.step, room / 2), -sign)
        if sign * (value - end) <= 0 and not is_smooth:
            value = self._snapped(column, np.nextafter(end, sign * np.inf), sign)
        is_new = side.failed is None or sign * (side.failed - value) > 0
        return (
            value
            if is_new and sign * (value - end) > 0 and sign * value <= sign * side.limit
            else None
        )

    def _snapped(self, column: int, value: float, toward: float, is_limit: bool = False) -> float:
        """The next legal value in a direction, with few digits if any would be legal."""
        features, apart = self.row.features[[column]], abs(value - self.point[column])
        is_own = is_limit and (value in (features["low"], features["high"]) or abs(value) == FAR)
        if features["kind"] <= SINGLE and apart > 0 and not is_own:
            decimals = DIGITS - 1 - math.floor(math.log10(apart))
            value = round(
                toward * math.ceil(toward * value * 10.0**decimals) / 10.0**decimals, decimals
            )
            if features["kind"] == SINGLE:
                value = float(np.float32(value))
            return toward * min(toward * value, toward * self.point[column])
        return self._legal(column, value, toward)

    def _legal(self, column: int, value: float, toward: float) -> float:
        features, values = self.row.features[[column]], np.array([value])
        return float(legalise(features, self.row.choices, values, np.array([toward * 1.0]))[0])
