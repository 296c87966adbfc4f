"""Random constraints, each with a test of its own in plain Python arithmetic.

A test takes the new and the old cells by column position. New cells are object arrays that
broadcast, so it serves for a whole grid and for a list of points. Rules pass over gaps.
"""

import numpy as np
import pandas as pd

from captum_constrained import projectors


def differs(new, old):
    return pd.notna(new) if pd.isna(old) else new != old


def random_rules(random, columns, by_name):
    """Up to three pairs of a projector and its test."""
    keys = [column.name if by_name else at for at, column in enumerate(columns)]
    kinds = [_frozen, _one_way, _bounds, _most_changed, _ordered, _budget, _listed]
    chosen = random.choice(kinds, random.integers(4), replace=False)
    return [rule for kind in chosen if (rule := kind(random, columns, keys))]


def _frozen(random, columns, keys):
    at = random.integers(len(columns))
    return projectors.Frozen(keys[at]), lambda new, old: ~differs(new[at], old[at])


def _one_way(random, columns, keys):
    at = random.integers(2)
    if random.random() < 0.5:
        return projectors.IncreaseOnly(keys[at]), lambda new, old: ~(new[at] < old[at])
    return projectors.DecreaseOnly(keys[at]), lambda new, old: ~(new[at] > old[at])


def _bounds(random, columns, keys):
    at = random.integers(2)
    low, high = sorted(random.choice(columns[at].known, 2))
    rule = projectors.Bounds({keys[at]: (low, high)})
    return rule, lambda new, old: ~((new[at] < low) | (new[at] > high))


def _most_changed(random, columns, keys):
    most = int(random.integers(1, 3))
    return projectors.MaxChanged(most), lambda new, old: sum(map(differs, new, old)) <= most


def _ordered(random, columns, keys):
    if columns[0].kind != columns[1].kind:
        return None
    rule = (
        projectors.Linear([[1, -1, 0]], [0])
        if keys[0] == 0
        else projectors.Linear(f"{keys[0]} <= {keys[1]}")
    )
    return rule, _at_most(columns, lambda new, old: new[0] - new[1], 0)


def _budget(random, columns, keys):
    if columns[0].kind != columns[1].kind or keys[0] == 0:
        return None
    first, second = random.choice(columns[0].known, 2)
    most = abs(first - second)
    rule = projectors.Linear(f"change({keys[0]}) + change({keys[1]}) <= {most!r}")
    return rule, _at_most(columns, lambda new, old: (new[0] - old[0]) + (new[1] - old[1]), most)


def _at_most(columns, left_side, most):
    """Exact on integers. On floats, a returned row may be off by the rounding of their dtype."""
    dtype = columns[0].cells.dtype
    size = max(np.abs(column.known).max() for column in columns[:2])
    slack = 16 * float(np.finfo(dtype).eps) * size if dtype.kind == "f" else 0

    def test(new, old):
        return ~(left_side(new, old) > most)

    test.leniently = lambda new, old: ~(left_side(new, old) > most + slack)
    return test


def _listed(random, columns, keys):
    if not columns[-1].is_category or columns[-1].cells.hasnans:
        return None
    known = columns[-1].known
    listed = random.choice(known, len(known) // 2 + 1, replace=False).tolist()
    is_listed = np.vectorize(set(listed).__contains__)
    return projectors.Categories({keys[-1]: listed}), lambda new, old: is_listed(new[-1])
