"""Optimal changes by trying every cell of a small forest, judged by the model's own predictions."""

import itertools

import numpy as np
from scipy.optimize import linprog, minimize


def cells(model, column):
    """The (first, last) float32 values of each interval between a column's thresholds."""
    trees = [each.tree_ for each in np.ravel(getattr(model, "estimators_", [model]))]
    thresholds = np.unique(np.concatenate([t.threshold[t.feature == column] for t in trees]))
    last = thresholds.astype(np.float32)
    last = np.unique(np.where(last > thresholds, np.nextafter(last, np.float32(-np.inf)), last))
    first = np.nextafter(last, np.float32(np.inf))
    return list(zip([-np.inf, *first.tolist()], [*last.tolist(), np.inf], strict=True))


def cell_boxes(model, x, low, high, whole):
    """(cells, 2, D) the allowed part of every cell; the input's is stretched to hold it."""
    per_column = []
    for column, value in enumerate(x):
        ranges = []
        for first, last in cells(model, column):
            if first <= float(np.float32(value)) <= last:
                first, last = min(first, value), max(last, value)
            first, last = max(first, low[column]), min(last, high[column])
            first, last = (np.ceil(first), np.floor(last)) if whole[column] else (first, last)
            ranges += [(first, last)] * bool(first <= last)
        per_column.append(ranges)
    return np.array(list(itertools.product(*per_column))).reshape(-1, len(x), 2).transpose(0, 2, 1)


def meets(model, x, points, goal):
    if not hasattr(model, "classes_"):
        confidence = model.predict(points)
    elif not goal:
        return model.predict(points) != model.predict([x])
    elif len(goal) == 1:
        return model.predict(points) == goal["target"]
    else:
        confidence = model.predict_proba(points)[:, list(model.classes_).index(goal["target"])]
    return confidence >= goal["at_least"] if "at_least" in goal else confidence <= goal["at_most"]


def size(change, norm, scale, groups):
    if norm == 0:
        return sum((change[..., groups == group] != 0).any(-1) * 1.0 for group in set(groups))
    return np.linalg.norm(change / scale, norm, axis=-1)


def smallest(model, x, goal, norm, scale, low, high, whole, groups, most, ball=None, rows=None):
    """The least distance that meets the goal, or inf. `rows` is (A, b) over the change."""
    boxes = cell_boxes(model, x, low, high, whole)
    if len(boxes) == 0:
        return np.inf
    points = np.clip(np.where(whole, np.round(x), x), boxes[:, 0], boxes[:, 1])
    fine = meets(model, x, points, goal) & (size(points - x, 0, 1, groups) <= most)
    if ball is not None:
        fine &= np.linalg.norm(points - x, ball[1], axis=1) <= ball[0]
    sizes = np.where(fine, size(points - x, norm, scale, groups), np.inf)
    if rows is None:
        return sizes.min()
    best = np.inf
    for cell in np.argsort(sizes):
        if sizes[cell] >= best:
            break
        steps = boxes[cell] - x
        best = min(best, smallest_in_box(x, steps, norm, scale, whole, groups, most, ball, rows))
    return best


def smallest_in_box(x, steps, norm, scale, whole, groups, most, ball, rows):
    """Try every set of groups and every whole value, and solve for the rest with SciPy."""
    best, names = np.inf, sorted(set(groups))
    counts = range(len(names) + 1) if norm == 0 else [min(most, len(names))]
    for chosen in (c for n in counts if n <= most for c in itertools.combinations(names, n)):
        free = np.isin(groups, chosen)
        low, high = np.where(free, steps, [steps[0].clip(min=0), steps[1].clip(max=0)])
        if (low > high).any():
            continue
        options = [
            [(v, v) for v in np.arange(-12, 13) - x[c] if low[c] - 1e-9 <= v <= high[c] + 1e-9]
            if whole[c]
            else [(low[c], high[c])]
            for c in range(len(x))
        ]
        for bounds in itertools.product(*options):
            change = _convex(np.array(bounds), norm, scale, ball, *rows)
            if change is not None:
                best = min(best, len(chosen) if norm == 0 else size(change, norm, scale, groups))
        if norm == 0 and best < np.inf:
            break
    return best


def _convex(bounds, norm, scale, ball, A, b):
    width = len(bounds)
    if (
        np.where(A > 0, A * bounds[:, 0].clip(-1e9), A * bounds[:, 1].clip(max=1e9)).sum(1)
        > b + 1e-9
    ).any():
        return None
    sides = np.c_[np.r_[bounds[:, 0], -bounds[:, 1]], np.r_[bounds[:, 1], -bounds[:, 0]]].clip(0)
    weights = np.tile(1 / (scale * np.ones(width)), 2)
    G, h = np.c_[A, -A], b
    if ball is not None and ball[1] == 1:
        G, h = np.vstack([G, np.ones(2 * width)]), np.r_[b, ball[0]]
    result = linprog(weights, G, h, bounds=sides)
    if not result.success:
        return None
    is_round = ball is not None and ball[1] == 2
    if norm == 2 or is_round:
        conditions = [lambda z: h - G @ z] + [lambda z: ball[0] ** 2 - z @ z] * is_round
        result = minimize(
            lambda z: ((weights * z) ** (norm or 1)).sum(),
            result.x,
            bounds=sides,
            constraints=[{"type": "ineq", "fun": condition} for condition in conditions],
            method="SLSQP",
            options={"ftol": 1e-12, "maxiter": 300},
        )
        if min(np.min(condition(result.x)) for condition in conditions) < -1e-6:
            return None
    return result.x[:width] - result.x[width:]
