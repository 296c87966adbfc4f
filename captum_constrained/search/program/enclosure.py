"""One box of a problem with formulas, as linear problems on the features that are not derived."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...problem.formula import LOG, LOG1P, SQRT, Formula, evaluated
from ...problem.tolerances import DERIVED_MARGIN, DOUBLE_EPS, INTEGER_SLACK, LARGE, SINGLE_EPS
from .affine import Affine, Quotient
from .features import GRID, LISTED, REAL, WHOLE
from .instance import RowProblem, copied
from .intervals import raw_range, value_range

INVERSES: dict[int, Callable[[float], float]] = {LOG: np.exp, LOG1P: np.expm1, SQRT: np.square}

# The first and last band of a formula; or, if it has none, the ends of its values.
Span = tuple[float, float]


@dataclass(frozen=True)
class Enclosed:
    """What is known of one formula in the box.

    Attributes:
        levels: The least and the greatest value; or the value of each band that is left.
        value: The value in terms of the sources, if that says more than `levels` do.
        curved, stepped: The parts of its error that a smaller box, and a smaller span, remove.
        sides: Forms that are at most zero wherever the value is within its span.
    """

    span: Span
    levels: np.ndarray
    value: Affine | None
    curved: float
    stepped: float
    sides: list[Affine]


class Enclosure:
    """Narrows `features` to the spans' values, and encloses each active formula over them.

    Attributes:
        parts: By the formula's place. Short of some if the box turned out to be empty.
        is_empty: Whether it did.
    """

    def __init__(self, row: RowProblem, features: np.ndarray, spans: dict[int, Span]) -> None:
        self._row, self.features, self.parts = row, features, dict[int, Enclosed]()
        self._box = features["low"].copy(), features["high"].copy()
        self._values: dict[int, Affine] = {}
        self.is_empty = not all(self._enclose(place, span) for place, span in spans.items())

    def _enclose(self, place: int, span: Span) -> bool:
        derived, (lows, highs) = self._row.derived, self._box
        formula, record = derived.formulas[place], derived.records[place]
        at, raws = formula.column, raw_range(record, derived.program, lows, highs)
        if formula.starts:
            bands = self._open_bands(formula, span, raws)
            if not bands:
                return False
            span, levels = (bands[0], bands[-1]), np.array(formula.codes)[bands]
            after = (*formula.starts, math.inf)[bands[-1] + 1]
            ends = (
                formula.starts[bands[0]],
                math.nextafter(after, -math.inf) if after < math.inf else after,
            )
        else:
            low, high = value_range(record, derived.program, self.features, lows, highs)
            span = max(span[0], low), min(span[1], high)
            if span[0] > span[1] or raws[0] > raws[1]:
                return False
            levels, ends = np.array(span), self._raw_ends(formula, span)
        lows[at], highs[at] = levels.min(), levels.max()
        ends = (
            -math.inf if ends[0] <= raws[0] else ends[0],
            math.inf if ends[1] >= raws[1] else ends[1],
        )
        sides = self._sides(formula, *ends)
        if lows[formula.sources[0]] > highs[formula.sources[0]]:
            return False
        value, curved, stepped = self._value(formula, lows[at], highs[at])
        self._values[at] = value or Affine.between(lows[at], highs[at], self._box)
        self.parts[place] = Enclosed(span, levels, value, curved, stepped, sides)
        return True

    def _open_bands(self, formula: Formula, span: Span, raws: tuple[float, float]) -> list[int]:
        starts, feature = (*formula.starts, math.inf), self.features[formula.column]
        listed = self._row.choices[feature["first_choice"] : feature["stop_choice"]]
        return [
            band
            for band in range(int(span[0]), int(span[1]) + 1)
            if starts[band] <= raws[1] and raws[0] < starts[band + 1]
            if feature["low"] <= formula.codes[band] <= feature["high"]
            if feature["kind"] != LISTED or formula.codes[band] in listed
        ]

    def _raw_ends(self, formula: Formula, span: Span) -> tuple[float, float]:
        """The raw results that round to the span's values, ties included."""
        if unit := formula.denominator:
            first, last = np.rint(np.multiply(span, unit)).tolist()
            below, above = (0, 1) if formula.is_floor else (0.5, 0.5)
            return (first - below) / unit, (last + above) / unit
        if not self.features["is_single"][formula.column]:
            return span
        beyond = np.nextafter(np.array(span, np.float32), np.array([-np.inf, np.inf], np.float32))
        return (span[0] + float(beyond[0])) / 2, (span[1] + float(beyond[1])) / 2

    def _source(self, column: int) -> Quotient:
        low, high = (float(side[column]) for side in self._box)
        own = (
            Affine({}, low, 0.0, self._box)
            if low == high
            else Affine({column: 1.0}, 0, 0, self._box)
        )
        return Quotient.of(self._values.get(column, own))

    def _sides(self, formula: Formula, low: float, high: float) -> list[Affine]:
        if low == -math.inf and high == math.inf:
            return []
        program, source = formula.program, formula.sources[0]
        if len(program) == 1 and source not in self._values:  # Then the box can say it exactly.
            self._box[0][source] = max(self._box[0][source], low)
            self._box[1][source] = min(self._box[1][source], high)
            return []
        while inverse := INVERSES.get(program[-1][0]):
            is_open = low == -math.inf or (program[-1][0] == SQRT and low < 0)
            with np.errstate(over="ignore"):
                low, high = -math.inf if is_open else float(inverse(low)), float(inverse(high))
            program = program[:-1]
        quotient = evaluated(program, self._source)
        least, most = quotient.below.span()
        if least < 0 < most:
            return [Affine.between(-math.inf, math.inf, self._box)]
        sign = 1.0 if least >= 0 else -1.0
        return [
            quotient.above.plus(quotient.below, -end).scaled(side * sign)
            for side, end in ((-1, low), (1, high))
            if math.isfinite(end)
        ]

    def _value(
        self, formula: Formula, low: float, high: float
    ) -> tuple[Affine | None, float, float]:
        """The column in terms of its sources, and its errors as in `Enclosed`."""
        row, at = self._row, formula.column
        is_read = at in row.tables or row.inequalities[:, row.inequality_columns == at].any()
        if low == high or not (is_read or any(at in each.sources for each in row.derived.formulas)):
            return None, 0.0, 0.0
        if formula.starts:
            return None, 0.0, (high - low) / 2
        raw = evaluated(formula.program, self._source).as_affine()
        stepped, shift = 0.0, 0.0
        if formula.denominator and not self._is_round(raw, formula.denominator):
            stepped = 0.5 / formula.denominator
            shift = -stepped * formula.is_floor
        rounding = SINGLE_EPS / 2 * max(-low, high) if self.features["is_single"][at] else 0.0
        value = raw.scaled(1.0, shift, stepped + rounding)
        return value if value.error < (high - low) / 2 else None, raw.error + rounding, stepped

    def _is_round(self, raw: Affine, denominator: float) -> bool:
        """Whether rounding changes nothing, as for a sum of cents."""
        amounts = [raw.constant]
        for column, slope in raw.slopes.items():
            feature = self.features[column]
            if feature["kind"] == GRID:
                amounts += [
                    slope * feature[part] / feature["denominator"] for part in ("offset", "stride")
                ]
                amounts.append(slope * np.nan_to_num(feature["kept"]))
            elif feature["kind"] == LISTED:
                listed = self._row.choices[feature["first_choice"] : feature["stop_choice"]]
                amounts += (slope * listed).tolist()
            else:
                amounts.append(slope if feature["kind"] == WHOLE else math.nan)
        units = np.array(amounts) * denominator
        errors = np.abs(units - units.round())
        return raw.error == 0 and bool(
            (errors <= INTEGER_SLACK * np.abs(units).clip(max=LARGE)).all()
        )

    def problem(self, near: np.ndarray | None = None) -> RowProblem | None:
        """A problem that has every true point. With `near`, one that has only true points, if any.

        Args:
            near: A point with the size of the answer, which sets the margin for rounding errors.
        """
        row, features, sign = self._row, copied(self.features), -1 if near is None else 1
        features["low"], features["high"] = self._box
        matrix, bounds = row.dense_inequalities(), row.inequality_bounds.copy()
        is_read = np.zeros(len(bounds), bool)
        sides = [side for part in self.parts.values() for side in part.sides]
        for place, part in self.parts.items():
            at = row.derived.formulas[place].column
            factors, matrix[:, at] = matrix[:, at].copy(), 0
            if part.value:
                for column, slope in part.value.slopes.items():
                    matrix[:, column] += factors * slope
                bounds -= factors * part.value.constant + sign * np.abs(factors) * part.value.error
                is_read |= factors != 0
            else:
                with np.errstate(invalid="ignore"):
                    effects = np.nan_to_num(row.effects(at, part.levels), False, 0, np.inf, -np.inf)
                bounds -= effects.min(1) if near is None else effects.max(1)
            feature = features[at]
            feature["kind"], feature["low"], feature["high"] = (
                REAL,
                feature["origin"],
                feature["origin"],
            )
        added = np.zeros((len(sides), len(features)))
        for slopes, side in zip(added, sides, strict=True):
            slopes[list(side.slopes)] = list(side.slopes.values())
        matrix = np.vstack([matrix, added])
        bounds = np.concatenate([bounds, [-side.constant - sign * side.error for side in sides]])
        if (bounds == -math.inf).any():
            return None
        kept = bounds < math.inf
        if near is not None:
            sizes = np.abs(matrix) @ np.abs(near) + np.abs(bounds.clip(max=0))
            margins = DERIVED_MARGIN * np.minimum(sizes, LARGE) + 8 * DOUBLE_EPS * sizes
            bounds -= margins * np.concatenate([is_read, np.ones(len(sides))])
        tables = {
            at: (codes, np.vstack([amounts, np.zeros((len(sides), len(codes)))])[kept])
            for at, (codes, amounts) in row.tables.items()
            if at not in self._values
        }
        return replace(
            row,
            features=features,
            inequalities=matrix[kept],
            inequality_bounds=bounds[kept],
            inequality_columns=np.arange(len(features)),
            tables=tables,
        )
