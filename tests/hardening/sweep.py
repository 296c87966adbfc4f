"""Random models, goals and constraints against enumeration. Every seed has a model of its own.

python -m tests.hardening.sweep [--kind KIND] [--seeds FIRST STOP] [--jobs N]

A case is one row under one question. A seed of "tables" is 200 cases on a deployed model with
realistic columns, and one of "families" is the same on models such as native Boosters and
scorecards. A seed of "rows" is one case, with balls, groups and a tiny budget as well. One
of "moves" is 60 cases with decimals, steps, ordered levels, uneven costs and derived columns.
"lasting" is "tables" with a second model that must agree, `Plausible` and ranges.
"""

import argparse
import math
import time
import warnings
from collections import Counter

import numpy as np
from joblib import Parallel, delayed

from . import cases, families, lasting, moves, tables

STUDIES = {
    "tables": tables.Study,
    "families": families.FamilyStudy,
    "lasting": lasting.LastingStudy,
}
KINDS = [cases.trees] * 12 + [cases.linear] * 5 + [cases.softmax] * 2 + [cases.pipeline]
FAULTS = (
    "false success",
    "broken constraint",
    "false optimal",
    "false infeasible",
    "false lower bound",
    "wrong distance",
    "wrong class",
    "false range",
    "changed untouched cell",
    "refused",
    "exception",
)
MISSED = "missed"  # Honest, but enumeration has an answer where the search found none.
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


def report(kind, seed):
    """Each case's status, what is amiss with it and where; and the processor time taken."""
    start = time.process_time()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Such as those of fits that do not converge.
            if kind in STUDIES:
                results = tables.check(seed, STUDIES[kind])
            else:
                results = moves.check(seed) if kind == "moves" else [(*check(seed), "its row")]
    except Exception as error:
        results = [("no answer", ["exception"], repr(error))]
    return results, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kind", choices=[*STUDIES, "moves", "rows"], default="tables")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 500], metavar=("FIRST", "STOP"))
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one a core)")
    options = parser.parse_args()
    seeds, statuses, amiss, seconds = range(*options.seeds), Counter(), Counter(), 0.0
    work = (delayed(report)(options.kind, seed) for seed in seeds)
    reports = Parallel(options.jobs, return_as="generator")(work)
    for done, (seed, (results, spent)) in enumerate(zip(seeds, reports, strict=True), 1):
        seconds += spent
        statuses.update(status for status, _, _ in results)
        amiss.update(fault for _, faults, _ in results for fault in faults)
        places = Counter((fault, where) for _, faults, where in results for fault in faults)
        for (fault, where), count in places.items():
            print(f"seed {seed}: {count} {fault} ({where})", flush=True)
        if done % max(len(seeds) // 10, 50) == 0:
            print(f"{done:,} of {len(seeds):,} seeds done", flush=True)
    counts = ", ".join(f"{n:,} {status}" for status, n in statuses.most_common())
    print(f"\n{statuses.total():,} cases in {seconds:.0f} processor seconds: {counts}")
    for name in (*FAULTS, MISSED, UNPROVED):
        print(f"{name:<24}{amiss[name]:>6}")
    return int(any(amiss[name] for name in FAULTS))


if __name__ == "__main__":
    raise SystemExit(main())
