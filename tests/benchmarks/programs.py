"""Linear rules, balls and convex functions, on each kind of model. Times are processor times.

python -m tests.benchmarks.programs [whole] [convex] [network] [ellipse] [--seed 0]
"""

import argparse
import time
import warnings

import numpy as np
import torch
from scipy import optimize

from captum_constrained import ConstrainedAttribution, LinearAttribution
from captum_constrained.projectors import Bounds, Convex, Integer, Linear, MaxChanged

from ..hardening.cases import logistic
from . import wide_tables

WIDTH, TOP, MOST = 20, 10, 4
STRETCH = torch.tensor([6, 0.2, 3, 4, 0.3, 1, 1, 1, 1, 1], dtype=torch.float64)
CONVEX = {
    "ball": wide_tables.FAMILIES["convex"],
    "ellipse": [Convex(lambda change: (change.square() * STRETCH).sum(1) - 9, change=True)],
}


def timed(call, *arguments, **options):
    start = time.process_time()
    result = call(*arguments, **options)
    return result, time.process_time() - start


def show(label, found, seconds, extra=""):
    proved = np.isin(found.status, ["optimal", "infeasible"]).sum()
    print(
        f"{label:<34}{1000 * seconds / len(found):8.2f} ms a row, {found.success.sum()} met and "
        f"{proved} proved of {len(found)}, mean distance {found.distance[found.success].mean():.5f}"
        f"{extra}",
        flush=True,
    )


def highs(row, matrix, room, scale, most):
    """The least 1-norm of whole steps with `matrix @ steps <= room`: rises, falls and switches."""
    eye, zeros = np.eye(WIDTH), np.zeros((WIDTH, WIDTH))
    rules = [
        optimize.LinearConstraint(np.hstack([matrix, -matrix, 0 * matrix]), ub=room),
        optimize.LinearConstraint(np.hstack([eye, zeros, -np.diag(TOP - row)]), ub=0),
        optimize.LinearConstraint(np.hstack([zeros, eye, -np.diag(row)]), ub=0),
        optimize.LinearConstraint(np.repeat([0, 0, 1], WIDTH), ub=most),
    ]
    result = optimize.milp(
        np.r_[1 / scale, 1 / scale, np.zeros(WIDTH)],
        constraints=rules,
        integrality=1,
        bounds=optimize.Bounds(0, np.r_[TOP - row, row, np.ones(WIDTH)]),
    )
    return result.fun if result.success else np.inf


def whole(seed, count=30):
    """A linear model of 20 columns under four rules, each of which reads every column."""
    random = np.random.default_rng(seed)
    weights, scale = random.normal(size=WIDTH), random.uniform(1, 3, WIDTH)
    matrix, rows = random.normal(size=(4, WIDTH)), random.uniform(0, TOP, (1000, WIDTH))
    matrix += 0.3 * weights  # The rules stand in the way.
    model = logistic(weights, -weights.sum() * TOP / 2)
    rules = [Bounds(0, TOP), Linear(matrix, 1.0, change=True)]
    for name, data in (("whole numbers", rows.round()), ("two decimals", rows.round(2))):
        explain, scores = LinearAttribution(model, data).explain, model.decision_function(data)
        denied, gaps = (part[scores < 0][:count] for part in (data, scores))
        for norm, most in ((1, MOST), (1, WIDTH), (2, MOST), (2, WIDTH)):
            constraints = [*rules, MaxChanged(most), *[Integer()] * (name == "whole numbers")]
            options = {"constraints": constraints, "norm": norm, "scale": scale}
            explain(denied[:1], **options)
            found, seconds = timed(explain, denied, **options)
            extra = ""
            if norm == 1 and name == "whole numbers":
                posed = [
                    (row, np.vstack([matrix, -weights]), np.r_[np.ones(4), gap], scale, most)
                    for row, gap in zip(denied, gaps, strict=True)
                ]
                best, theirs = timed(lambda posed=posed: np.array([highs(*p) for p in posed]))
                ours, is_met = np.where(found.success, found.distance, np.inf), best < np.inf
                above = (ours[is_met] / best[is_met]).max() - 1
                extra = f"; HiGHS {1000 * theirs / count:.2f} ms, at most {above:.2%} above it"
            show(f"{name}, norm {norm}, {most} changes", found, seconds, extra)


def _friedman(make, seed, count):
    train, labels, rows = wide_tables.friedman()
    return wide_tables.warmed(make, train, labels).explain, rows[seed * count :][:count]


def convex(seed):
    for make, count in ((wide_tables.linear, 100), (wide_tables.forest, 30)):
        explain, rows = _friedman(make, seed, count)
        for name, rules in CONVEX.items():
            explain(rows[:1], constraints=rules)
            show(f"{make.__name__}, Convex {name}", *timed(explain, rows, constraints=rules))


def network(seed):
    explain, rows = _friedman(wide_tables.network, 0, 10_000)
    for name in ("none", "ball", "rows"):
        show(f"network, {name}", *timed(explain, rows, constraints=wide_tables.FAMILIES[name]))


def ellipse(seed, count=100):
    """A linear network, whose optimum SLSQP finds, in an ellipse that is in the way."""
    random = np.random.default_rng(seed)
    weights, stretch = random.normal(size=len(STRETCH)), STRETCH.numpy()
    model = torch.nn.Linear(len(weights), 2, bias=False).double()
    model.weight.data = torch.tensor(np.array([0 * weights, weights]))
    # Each row needs between 70% and 99% of the most that the ellipse lets it gain.
    gaps = random.uniform(0.7, 0.99, count) * 3 * np.linalg.norm(weights / stretch**0.5)
    rows = torch.tensor(-np.outer(gaps, weights) / (weights @ weights))
    found, seconds = timed(
        ConstrainedAttribution(model).explain, rows, constraints=CONVEX["ellipse"]
    )

    def shortest(gap):
        rules = {"type": "ineq", "fun": lambda z: [weights @ z - gap, 9 - stretch @ z**2]}
        return optimize.minimize(lambda z: z @ z, 0 * weights, constraints=rules).fun ** 0.5

    further = found.distance > 1.01 * np.array([shortest(gap) for gap in gaps])
    extra = f"; {(further & found.success).mean():.0%} over 1% above the optimum"
    show("network, Convex ellipse", found, seconds, extra)


def main():
    parts = {part.__name__: part for part in (whole, convex, network, ellipse)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0, help="Chooses other problems and rows.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for name in options.parts:
        parts[name](options.seed)


if __name__ == "__main__":
    main()
