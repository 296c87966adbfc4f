"""The scores-only search against the proved optimum, and against NICE, CFNOW and DiCE.

    python -m tests.benchmarks.any_model [--part hidden|peers] [--rows 250] [--kinds SVM MLP]

Times are processor seconds on one thread, without setting up. The cost is the 1-norm of change /
standard deviation, with 1 for a changed category. Peers take no missing values, so they and we get
complete rows. Their answers are kept in --cache; delete that folder to time them afresh.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from captum_constrained import TableAttribution
from tests.benchmarks import any_model_peers as peers
from tests.benchmarks.any_model_setups import HIDDEN, OPAQUE, fitted
from tests.benchmarks.tables import cost
from tests.real_tables import TABLES, is_legal

GOAL = {"target": 1, "norm": 1}
SEED = 1  # The search was tuned on the models and rows of seed 0.


def clocked(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def hidden(table, kind, options):
    """A model behind a function, beside the same model as it is; without and with rules."""
    model, train, rows = fitted(table, kind, SEED)
    rows, counts, cells = rows[: options.rows], [], []

    def function(frame):
        counts.append(len(frame))
        return model.predict_proba(frame)

    blind, (*_, rules, obeyed) = TableAttribution(function, train), TABLES[table]
    for constraints in (None, rules):
        exact = TableAttribution(model, train).explain(rows, constraints=constraints, **GOAL)
        counts.clear()
        found = blind.explain(rows, constraints=constraints, **GOAL)
        new, known = found.counterfactual, exact.status == "optimal"
        good = (model.predict(new) == 1) & is_legal(train, rows, new)
        good &= constraints is None or obeyed(rows, new)
        assert good[found.success].all()
        ratios = (found.distance / exact.distance)[known & found.success]
        cells.append(
            f"{found.success[exact.success].sum()}/{exact.success.sum()} | {np.median(ratios):.3f} "
            f"| {np.quantile(ratios, 0.9):.2f} | {sum(counts) / len(rows):.0f}"
        )
    return cells


def peer_results(name, make, model, train, rows, cache):
    """A peer's cost on each row, NaN where the model does not confirm it, and its seconds."""
    path = cache / f"{name} {len(rows)}.csv"
    if not path.exists():
        explain, lines = make(model, train, rows), []
        for position, (_, old) in enumerate(rows.iterrows()):
            new, seconds = clocked(explain, position)
            works = new is not None and model.predict(new.to_frame().T.infer_objects())[0] == 1
            lines.append({"cost": cost(train, old, new) if works else np.nan, "seconds": seconds})
        cache.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(lines).to_csv(path, index=False)
    return pd.read_csv(path)


def against_peers(table, kind, options):
    model, train, rows = fitted(table, kind, SEED)
    train, rows = train.dropna(), rows.dropna()[: options.rows]
    explainer = TableAttribution(model, train)
    explainer.explain(rows[:1], **GOAL)
    found, seconds = clocked(explainer.explain, rows, **GOAL)
    alone = np.median([clocked(explainer.explain, rows[n : n + 1], **GOAL)[1] for n in range(3)])
    new, ours = found.counterfactual, seconds / len(rows)
    good = found.success & (model.predict(new) == 1) & is_legal(train, rows, new)
    cells = [f"{good.sum()}/{len(rows)} | {1e3 * ours:.1f} | {1e3 * alone:.0f}"]
    for name, make, count in (
        ("NICE", peers.nice, options.nice_rows),
        (f"CFNOW {options.limit}", partial(peers.cfnow, seconds=options.limit), options.cfnow_rows),
        ("DiCE", peers.dice, options.dice_rows),
    ):
        name = f"{table} {kind} {name}"
        theirs = peer_results(name, make, model, train, rows[:count], options.cache)
        solved = theirs.cost.notna().to_numpy()
        share = found.distance[: len(solved)][solved].mean() / theirs.cost.mean()
        cells.append(
            f"{solved.sum()}/{len(solved)} | {share:.0%} | {theirs.seconds.mean() / ours:.1f}"
        )
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["hidden", "peers"])
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    parser.add_argument("--kinds", nargs="+", default=[*HIDDEN, *OPAQUE])
    parser.add_argument("--rows", type=int, default=250)
    for peer, rows in (("nice", 20), ("cfnow", 10), ("dice", 10)):
        parser.add_argument(f"--{peer}-rows", type=int, default=rows)
    parser.add_argument("--limit", type=int, default=3, help="CFNOW's seconds for each row")
    parser.add_argument("--cache", type=Path, default=Path("build/any_model"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    by_rules = "answered | median cost over optimum | 90th percentile | scores a row"
    by_peer = " | ".join(
        f"{n} answered | our cost | times faster" for n in ("NICE", "CFNOW", "DiCE")
    )
    for part, kinds, measure, head in (
        ("hidden", HIDDEN, hidden, f"{by_rules} | with rules: {by_rules}"),
        ("peers", OPAQUE, against_peers, f"confirmed and legal | ms a row | ms alone | {by_peer}"),
    ):
        if options.part in (None, part):
            print(f"| table | model | {head} |")
            for table in options.tables:
                for kind in (each for each in kinds if each in options.kinds):
                    cells = [table, kind, *measure(table, kind, options)]
                    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
