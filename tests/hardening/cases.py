"""One random model, goal and mix of constraints for each seed, with its answer by brute force."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logit, logsumexp
from sklearn import ensemble, linear_model, tree

from captum_constrained import ForestAttribution, LinearAttribution
from captum_constrained.projectors import Bounds, Fill, Integer

from ..forest import brute_force
from ..forest.random_problems import is_allowed, random_constraints, random_goal
from ..tables import loans

TREES = [
    lambda: tree.DecisionTreeClassifier(max_depth=5),
    lambda: ensemble.RandomForestClassifier(6, max_depth=3),
    lambda: ensemble.RandomForestClassifier(4, max_samples=10),  # Pure leaves, so ties abound.
    lambda: ensemble.ExtraTreesClassifier(5, max_depth=3),
    lambda: ensemble.GradientBoostingClassifier(n_estimators=5, max_depth=2, learning_rate=0.6),
    lambda: tree.DecisionTreeRegressor(max_depth=4),
    lambda: ensemble.RandomForestRegressor(5, max_depth=3),
    lambda: ensemble.GradientBoostingRegressor(n_estimators=6, max_depth=2, learning_rate=0.5),
]


@dataclass(frozen=True)
class Case:
    """A call of `explain` on one row, and how to judge its result without the library.

    Attributes:
        smallest: The least distance that meets the goal, or inf.
        meets, is_allowed, size: Functions of a counterfactual batch of one row.
        is_provable: Whether the default budget should end in a proof.
    """

    explainer: ForestAttribution | LinearAttribution
    row: object
    options: dict
    smallest: float
    meets: Callable
    is_allowed: Callable
    size: Callable
    is_provable: bool = True


def logistic(weights, intercept):
    model = linear_model.LogisticRegression()
    model.coef_, model.intercept_ = np.atleast_2d(weights) * 1.0, np.atleast_1d(intercept) * 1.0
    model.classes_, model.n_features_in_ = np.arange(max(2, len(model.coef_))), model.coef_.shape[1]
    return model


def trees(random):
    X = (2 * random.normal(size=(80, 3))).round(random.choice([0, 1, 6]))
    labels = np.sin(X @ random.normal(size=3) / 2) + 0.3 * random.normal(size=80)
    model = random.choice(TREES)().set_params(random_state=random.integers(2**31))
    if "Classifier" in type(model).__name__:
        edges = np.quantile(labels, [0.5] if random.random() < 0.5 else [0.3, 0.6])
        labels = np.array([2, 1, 5])[np.digitize(labels, edges)]
    x = _near_thresholds(random, X[random.integers(len(X))].copy(), model.fit(X, labels))
    goal = random_goal(random, model, x)
    options, plain = random_constraints(random, x, with_rows=random.random() < 0.25)
    smallest = brute_force.smallest(model, x, goal, **plain)
    return _on_an_array(ForestAttribution(model), x, goal, options, plain, smallest)


def _near_thresholds(random, x, model):
    """`x` with some values moved onto a threshold, or to a neighbour of one."""
    fitted = np.ravel(getattr(model, "estimators_", [model]))[0].tree_
    splits = np.flatnonzero(fitted.feature >= 0)
    for node in random.choice(splits, min(len(splits), random.integers(3))):
        kind = random.choice([np.float32, np.float64])
        value = kind(fitted.threshold[node])
        x[fitted.feature[node]] = np.nextafter(value, value + kind(random.integers(-1, 2)))
    return x


def linear(random):
    classes = int(random.integers(2, 5))
    weights, intercept = random.normal(size=(classes, 4)), random.normal(size=classes)
    x, target = random.normal(size=4).round(random.choice([0, 3])), int(random.integers(classes))
    options, plain = random_constraints(random, x, with_rows=random.random() < 0.5)
    goal, scores, others = {"target": target}, weights @ x + intercept, np.arange(classes) != target
    A, b = weights[others] - weights[target], scores[target] - scores[others]
    ways = [(A, b)]
    if classes == 2 and random.random() < 0.7:
        goal["at_least"] = random.choice([0.3, 0.9, 0.999])
        ways = [(A, b - logit(goal["at_least"]))]
    elif scores.argmax() == target:
        goal, ways = {}, [(-A[[rival]], -b[[rival]]) for rival in range(len(b))]
    rows = plain["rows"] or (np.zeros((0, 4)), np.zeros(0))
    steps = np.array([plain["low"], plain["high"]]) - x
    rest = [plain[name] for name in ("norm", "scale", "whole", "groups", "most", "ball")]
    smallest = min(
        brute_force.smallest_in_box(x, steps, *rest, (np.vstack([rows[0], A]), np.r_[rows[1], b]))
        for A, b in ways
    )
    if classes == 2:
        weights, intercept = weights[1] - weights[0], intercept[1] - intercept[0]
    explainer = LinearAttribution(logistic(weights, intercept))
    return _on_an_array(explainer, x, goal, options, plain, smallest)


def softmax(random):
    """A multiclass probability, over whole numbers so that every point can be tried."""
    classes = int(random.integers(3, 9))
    model = logistic(random.normal(size=(classes, 3)), random.normal(size=classes))
    x, target = random.integers(-3, 4, 3) * 1.0, int(random.integers(classes))
    options, plain = random_constraints(random, x, with_rows=random.random() < 0.3)
    options["constraints"] += [Integer(), Bounds(-6, 6)]
    plain.update(low=plain["low"].clip(-6), high=plain["high"].clip(max=6), whole=np.ones(3, bool))
    grid = np.indices([13] * 3).reshape(3, -1).T - 6.0
    scores = model.decision_function(grid)
    chances, level = np.exp(scores[:, target] - logsumexp(scores, axis=1)), random.uniform(0, 1)
    side = random.choice(["at_least", "at_most"])
    fine = ((chances >= level) == (side == "at_least")) & is_allowed(grid, x, **plain)
    sizes = brute_force.size(grid[fine] - x, plain["norm"], plain["scale"], plain["groups"])
    goal, smallest = {"target": target, side: level}, np.min(sizes, initial=np.inf)
    # A softmax falls on a set that is not convex, where the search claims little.
    provable = side == "at_least"
    return _on_an_array(LinearAttribution(model), x, goal, options, plain, smallest, provable)


def _on_an_array(explainer, x, goal, options, plain, smallest, is_provable=True):
    return Case(
        explainer,
        x[None],
        {**goal, **options},
        smallest,
        lambda found: brute_force.meets(explainer.model, x, found, goal).all(),
        lambda found: is_allowed(found, x, **plain).all(),
        lambda found: brute_force.size(
            found[0] - x, plain["norm"], plain["scale"], plain["groups"]
        ),
        is_provable,
    )


def pipeline(random):
    """A Pipeline on a table of strings and whole numbers, with either named rules or gaps."""
    has_gaps = random.random() < 0.3
    table, labels, grid = _loans(has_gaps)
    kind, model = ForestAttribution, loans.forest().set_params(n_estimators=5, max_depth=4)
    if random.random() < 0.5:
        kind, model = LinearAttribution, linear_model.LogisticRegression()
    some = random.choice(len(table), 400, replace=False)
    model = loans.pipeline(model).fit(table.iloc[some], labels[some])
    row = table.iloc[[random.integers(len(table))]]
    names = [] if has_gaps else random.choice(list(loans.RULES), random.integers(4), replace=False)
    fill, norm, level = random.random() < 0.5, int(random.integers(3)), random.uniform(0.4, 0.95)
    rules = [*(loans.RULES[name][0] for name in names), *[Fill()] * fill]

    def size(rows):
        return np.linalg.norm(loans.steps(rows, row.iloc[0], table, fill), norm, axis=1)

    def allowed(rows):
        legal = np.isfinite(loans.steps(rows, row.iloc[0], table, fill)).all(1)
        return np.all([legal, *(loans.RULES[name][1](rows, row.iloc[0]) for name in names)], 0)

    def meets(rows):
        return model.predict_proba(rows)[:, 1] >= level

    return Case(
        kind(model, table),
        row,
        {"target": "good", "at_least": level, "norm": norm, "constraints": rules},
        size(grid)[meets(grid) & allowed(grid)].min(initial=np.inf),
        lambda found: meets(found).all(),
        lambda found: allowed(found).all() and len(grid.merge(found)) == 1,
        lambda found: size(found)[0],
    )


@cache
def _loans(gaps):
    table, labels = loans.loans(gaps)
    return table, labels, loans.every_row(table)
