"""Random tables whose columns are as they really come, with few enough values to try them all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

SEEN = 6  # Distinct values in a numeric column.
YEAR_2024 = 1_704_067_200


def _times(per_second, span):
    return lambda random: YEAR_2024 * per_second + random.integers(span, size=SEEN)


NUMBERS = {
    "count": lambda random: random.choice(12, SEEN, replace=False),
    "flag": lambda random: np.arange(2),
    "small": lambda random: random.integers(-100, 100, SEEN, np.int8),
    "byte": lambda random: random.integers(0, 256, SEEN, np.uint8),
    "short": lambda random: random.integers(-500, 30_000, SEEN, np.int16),
    "signed": lambda random: np.r_[-1, 0, random.integers(-50, 50, SEEN - 2)],
    "real": lambda random: random.normal(size=SEEN),
    "tiny": lambda random: 1e-6 * random.normal(size=SEEN),
    "mostly_zero": lambda random: np.r_[0, random.normal(20, 30, SEEN - 1).round(1)],
    "sentinel": lambda random: np.r_[random.choice([-1, -999, 99999]), random.choice(40, SEEN - 1)],
    "money": lambda random: (random.lognormal(8, 3, SEEN) - 500).round(2),
    "seconds": _times(1, 10**7),
    "float_seconds": lambda random: YEAR_2024 + random.uniform(0, 10**4, SEEN),
    "microseconds": _times(10**6, 10**3),
    "nanoseconds": _times(10**9, 10**16),
    "id": lambda random: 10**9 + random.integers(2000, size=SEEN),
    "long_id": lambda random: 2**60 + random.integers(10**13, size=SEEN),
    "single": lambda random: random.normal(size=SEEN).astype(np.float32),
    "large_single": lambda random: random.uniform(1e7, 1e10, SEEN).astype(np.float32),
}
LEVELS = {
    "plan": lambda random: np.array(["basic", "plus", "pro", "team"], object),
    "region": lambda random: np.array([40, 10, 7, 300, 2], object),
    "shop": lambda random: np.array([f"s{n}" for n in range(random.integers(100, 250))], object),
}


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes:
        cells: The training rows.
        values: What enumeration tries, as Python objects, on which integer arithmetic is exact.
        places: The position of each training row in `values`.
    """

    name: str
    kind: str
    cells: pd.Series
    values: np.ndarray
    places: np.ndarray

    @property
    def is_category(self):
        return self.kind in LEVELS

    @property
    def known(self):
        return self.values[pd.notna(self.values)]

    @property
    def spread(self):
        """The documented default scale."""
        if self.is_category or set(self.cells.dropna()) <= {0, 1}:
            return 1.0
        return float(self.cells.dropna().to_numpy(float).std()) or 1.0


def random_columns(random, is_array):
    """Three or four columns. The first two often share a kind, so that a rule can compare them."""
    kinds = random.choice(list(NUMBERS), 3).tolist()
    if random.random() < 0.4:
        kinds[1] = kinds[0]
    if is_array:
        dtypes = {kind: draw(random).dtype for kind, draw in NUMBERS.items()}
        alike = [kind for kind in NUMBERS if dtypes[kind] == dtypes[kinds[0]]]
        kinds = [kind if kind in alike else str(random.choice(alike)) for kind in kinds]
    elif random.random() < 0.65:
        kinds.append(str(random.choice(list(LEVELS))))
    if "shop" in kinds:
        del kinds[2]
    count = 750 if "shop" in kinds else 240
    return [_column(random, f"{kind}{n}", kind, count) for n, kind in enumerate(kinds)]


def _column(random, name, kind, count):
    seen = pd.unique({**NUMBERS, **LEVELS}[kind](random))
    values = seen if kind in LEVELS else np.r_[seen, _between(random, seen)]
    shares = np.r_[30 if kind == "mostly_zero" else 1, np.ones(len(seen) - 1)]
    places = random.choice(len(seen), count, p=shares / shares.sum())
    places[random.choice(count, len(seen), replace=False)] = np.arange(len(seen))
    if (values.dtype.kind == "f" or kind == "plan") and random.random() < 0.25:
        values = np.append(values, np.array(np.nan, values.dtype))
        is_missing = (random.random(count) < 0.15) & pd.Series(places).duplicated().to_numpy()
        places[is_missing] = len(values) - 1
    cells = pd.Series(values[places], name=name).infer_objects()
    return Column(name, kind, cells, values.astype(object), places)


def _between(random, seen):
    """A value in each gap between those seen, often at or next to its middle, where trees cut."""
    low, high = np.sort(seen)[:-1], np.sort(seen)[1:]
    shares = random.choice([0.01, 0.499, 0.5, 0.501, 0.99], len(low))
    steps = shares * (high.astype(float) - low.astype(float))
    if (seen == seen.round()).all():
        steps = np.floor(steps).astype(np.int64)
    values, decimals = (low + steps).astype(seen.dtype), decimals_of(seen)
    return np.setdiff1d(values.round(decimals) if decimals else values, seen)


def decimals_of(values):
    """How many decimals amounts such as money have, which `data` teaches; else None."""
    values = values.astype(float)
    return next((count for count in range(3) if (values.round(count) == values).all()), None)


def scores(random, columns):
    """A noisy score for each training row, which every column bears on."""
    total = 0.3 * random.normal(size=len(columns[0].places))
    for column in columns:
        effects = random.normal(size=len(column.values))
        if not column.is_category and random.random() < 0.6:
            effects = np.sort(effects)[column.values.astype(float).argsort().argsort()]
        total += random.choice([-1, 1]) * effects[column.places]
    return total
