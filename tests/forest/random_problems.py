"""Seeded random constraints, as projectors and as plain numbers for brute force."""

import numpy as np

from captum_constrained.projectors import (
    Ball,
    Bounds,
    DecreaseOnly,
    Frozen,
    IncreaseOnly,
    Integer,
    Linear,
    MaxChanged,
)

from .brute_force import size


def random_constraints(random, x, with_rows):
    """Keyword arguments of `explain`, and the same problem for `brute_force.smallest`."""
    width = len(x)

    def sometimes(chance=0.25):
        return random.random() < chance

    def column():
        return int(random.integers(width))

    low, high, whole = np.full(width, -np.inf), np.full(width, np.inf), np.zeros(width, bool)
    plain = {"groups": np.arange(width), "most": width, "ball": None, "rows": None}
    rules, options = [], {}
    if sometimes(0.4):
        low, high = random.uniform(-6, -1, width), random.uniform(1, 6, width)
        rules.append(Bounds(low, high))
    for rule, holds_low, holds_high in ((Frozen, 1, 1), (IncreaseOnly, 1, 0), (DecreaseOnly, 0, 1)):
        if sometimes(0.2):
            rules.append(rule(at := column()))
            low[at] = max(low[at], x[at]) if holds_low else low[at]
            high[at] = min(high[at], x[at]) if holds_high else high[at]
    if sometimes(0.3):
        whole[at := column()] = True
        rules += [Integer(at), Bounds({at: (-12, 12)})]
        low[at], high[at] = max(low[at], -12), min(high[at], 12)
    if sometimes():
        options["feature_mask"] = plain["groups"] = np.minimum(np.arange(width), width - 2)
    if sometimes(0.3):
        plain["most"] = int(random.integers(1, width))
        rules.append(MaxChanged(plain["most"]))
    if sometimes():
        plain["ball"] = (random.uniform(1, 5), int(random.integers(1, 3)))
        rules.append(Ball(*plain["ball"]))
    if with_rows:
        A = random.normal(size=(random.integers(1, 3), width)).round(1)
        b = random.uniform(-0.2, 1, len(A))
        equal = np.arange(len(A)) < sometimes(0.2)
        rules.append(Linear(A, b, equality=equal, change=True))
        plain["rows"] = np.vstack([A, -A[equal]]), np.r_[b, -b[equal]]
    shared = {"norm": int(random.integers(3)), "scale": random.uniform(0.5, 2, width)}
    plain.update(shared, low=low, high=high, whole=whole)
    return {**options, **shared, "constraints": rules}, plain


def random_goal(random, model, x):
    if not hasattr(model, "classes_"):
        step = random.normal()
        return {"at_least" if step > 0 else "at_most": model.predict([x])[0] + step}
    goal = {"target": random.choice(model.classes_)}
    kind = random.choice(["at_least", "at_most", "decision"])
    level = random.choice([0.25, 0.5, 0.6, 0.75, 0.9])
    if kind == "decision":
        return {} if goal["target"] == model.predict([x])[0] else goal
    return {**goal, kind: level if kind == "at_least" else 1 - level}


def is_allowed(points, x, low, high, whole, groups, most, ball, rows, **_):
    """(N,) whether each point meets the plain constraints."""
    change = points - x
    fine = ((points >= low) & (points <= high) & (~whole | (points % 1 == 0))).all(1)
    fine &= size(change, 0, 1, groups) <= most
    if ball is not None:
        fine &= np.linalg.norm(change, ball[1], axis=1) <= ball[0] + 1e-8
    return fine if rows is None else fine & (change @ rows[0].T <= rows[1] + 1e-8).all(1)
