"""Random models, goals and constraints against brute force. Every seed has a model of its own.

python -m tests.hardening.sweep [--seeds FIRST STOP] [--jobs N]
"""

import argparse
import math
from collections import Counter

import numpy as np
from joblib import Parallel, delayed

from . import cases

KINDS = [cases.trees] * 12 + [cases.linear] * 5 + [cases.softmax] * 2 + [cases.pipeline]
FAULTS = (
    "false success",
    "broken constraint",
    "false optimal",
    "false infeasible",
    "false lower bound",
    "wrong distance",
    "exception",
)
UNPROVED = "unproved"  # Honest, but the default budget should have been enough.


def check(seed):
    """The status with the default budget, and what is amiss with that or with a tiny budget."""
    random = np.random.default_rng(seed)
    case = KINDS[seed % len(KINDS)](random)
    found = case.explainer.explain(case.row, **case.options)
    hurried = case.explainer.explain(case.row, **case.options, max_steps=int(random.integers(1, 6)))
    status = str(found.status[0])
    unproved = [UNPROVED] * (case.is_provable and status in ("found", "not_found"))
    return status, sorted({*_faults(case, found), *_faults(case, hurried), *unproved})


def _faults(case, found):
    status, point, smallest = found.status[0], found.counterfactual, case.smallest
    most = smallest * (1 + 1e-4) + 1e-5  # Brute force solves its convex parts to about this.
    if found.success[0]:
        if not case.meets(point):
            yield "false success"
        if not case.is_allowed(point):
            yield "broken constraint"
        size = case.size(point)
        if not math.isclose(found.distance[0], size, rel_tol=1e-9, abs_tol=1e-12):
            yield "wrong distance"
        if size * (1 + 1e-4) + 1e-5 < smallest:
            yield "wrong distance"
        if status in ("optimal", "already_met") and size > most:
            yield "false optimal"
    elif not found.forced[0] and not case.is_allowed(point):
        yield "broken constraint"
    if found.lower_bound[0] > most:
        yield "false infeasible" if status == "infeasible" else "false lower bound"


def _check_or_report(seed):
    try:
        return check(seed)
    except Exception as error:
        print(f"seed {seed}: {error!r}", flush=True)
        return "no answer", ["exception"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=[0, 10_000], metavar=("FIRST", "STOP")
    )
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one a core)")
    options = parser.parse_args()
    seeds, statuses, amiss = range(*options.seeds), Counter(), Counter()
    results = Parallel(options.jobs, return_as="generator")(map(delayed(_check_or_report), seeds))
    for seed, (status, faults) in zip(seeds, results, strict=True):
        statuses[status] += 1
        amiss.update(faults)
        if faults:
            kind = KINDS[seed % len(KINDS)].__name__
            print(f"seed {seed} ({kind}, {status}): {', '.join(faults)}", flush=True)
        if statuses.total() % 1000 == 0:
            print(f"{statuses.total():,} of {len(seeds):,} done", flush=True)
    print(f"\n{len(seeds):,} cases:", ", ".join(f"{n:,} {s}" for s, n in statuses.most_common()))
    for name in (*FAULTS, UNPROVED):
        print(f"{name:<20}{amiss[name]:>6}")
    return int(any(amiss[name] for name in FAULTS))


if __name__ == "__main__":
    raise SystemExit(main())
