"""Forests against treecf, DiCE and shap: one thread and the same cost.

    python -m tests.benchmarks.forests peers
    python -m tests.benchmarks.forests attribute rare
    python -m tests.benchmarks.forests large

The cost is the 1-norm of change / standard deviation, and the goal a confidence of 0.5.
"""

import os

os.environ.setdefault("RAYON_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import gc
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from captum_constrained import ForestAttribution
from captum_constrained.projectors import Bounds, DecreaseOnly, MaxChanged
from tests.benchmarks.forests_under_test import (
    CASES,
    HARD_CASES,
    fitted,
    load,
    paper_data,
    paper_forest,
)
from tests.benchmarks.peers import by_row, dice_costs, each_timed, timed
from tests.shared import DATA

# On deeper trees treecf's exact search runs for minutes past its time limit.
DEEPEST_FOR_TREECF = 20
WARM_UP = 5  # Rows, so that every stage of our search has been loaded.
LARGE_FORESTS = ["paper", "12 features", "Adult, depth 8", "German credit, boosted"]


def treecf_for(model, rows, scale):
    import treecf

    peer = treecf.Explainer(model, normalizers=scale)
    is_boosted = hasattr(model, "learning_rate")
    target = (treecf.Target.probability if is_boosted else treecf.Target.raw)(op=">=", value=0.5)
    peer.explain(rows[0], target, seed=0)
    return peer, target


def treecf_runs(model, rows, scale, slow_rows, exact_seconds):
    """Its heuristic on every row, and its exact search on the first `slow_rows`."""
    peer, target = treecf_for(model, rows, scale)
    heuristic = each_timed(lambda row: peer.explain(row, target, seed=0), rows)
    in_batch = timed(peer.explain_batch, rows, target)[1] / len(rows)
    rows = rows[:slow_rows]
    if max(each.tree_.max_depth for each in np.ravel(model.estimators_)) > DEEPEST_FOR_TREECF:
        return heuristic, in_batch, ([None] * len(rows), np.full(len(rows), np.nan))
    options = {"backend": "exact", "time_budget_s": exact_seconds, "node_budget": 10**12, "seed": 0}
    exact = each_timed(lambda row: peer.explain(row, target, **options), rows)
    return heuristic, in_batch, exact


def confirmed_costs(model, rows, scale, answers):
    """A peer's costs, recomputed; inf where it found nothing, or the model rejects its answer."""
    points = np.array(
        [getattr(answer, "x_cf", row) for answer, row in zip(answers, rows, strict=True)]
    )
    return np.where(
        model.predict_proba(points)[:, 1] >= 0.5, np.abs((points - rows) / scale).sum(1), np.inf
    )


def compare_one(name, count, slow_rows, exact_seconds, times=1):
    model, train, rows = load(name, count, times)
    few = slice(slow_rows)
    scale, explainer = train.std(0), ForestAttribution(model)

    def explain(rows, **options):
        return explainer.explain(rows, 1, at_least=0.5, norm=1, scale=scale, **options)

    explain(rows[:WARM_UP])
    found, ours = by_row(explain, rows)
    proved = found.status == "optimal"
    (guesses, guess_time), in_batch, (proofs, proof_time) = treecf_runs(
        model, rows, scale, slow_rows, exact_seconds
    )
    guess_cost = confirmed_costs(model, rows, scale, guesses)
    proof_cost = confirmed_costs(model, rows[few], scale, proofs)
    both = proved[few] & np.array(
        [getattr(answer, "proof", None) == "optimal" for answer in proofs]
    )
    speed_ups = (proof_time / ours[few])[both]
    # Every row gets a little less than the heuristic took on its quickest.
    hurried, hurried_time = by_row(explain, rows, time_limit=0.85 * min(guess_time.min(), in_batch))
    hurried_cost = np.where(hurried.success, hurried.distance, np.inf)
    no_higher, solved = (
        hurried_cost <= guess_cost * (1 + 1e-5),
        np.isfinite(guess_cost + hurried_cost),
    )
    saving = 1 - (hurried_cost / guess_cost)[solved]
    dice_cost, dice_time = dice_costs(
        model, train, rows[few], lambda new, row: np.abs((new - row) / scale).sum()
    )
    print(
        f"| {name} | {proved.sum()}/{len(rows)} | {1e3 * np.median(ours):.2f} "
        f"| {1e3 * np.median(guess_time):.1f} | {1e3 * in_batch:.1f} "
        f"| {both.sum()} | {geometric_mean(speed_ups):.0f} | {no_higher.sum()} "
        f"| {saving.mean():.0%} | {1e3 * np.median(dice_time):.0f} "
        f"| {np.nanmedian(dice_cost / found.distance[few]):.1f} |",
        flush=True,
    )
    optima = (found.distance[few] / proof_cost)[both]
    print(
        f"  our optimum over treecf's: {optima.min(initial=1):.6f} to {optima.max(initial=1):.6f}"
    )
    return {
        "proved": proved,
        "speed-up": speed_ups,
        "no higher": no_higher,
        "saving": saving,
        "time used": hurried_time / guess_time,
    }


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean()) if len(ratios) else np.nan


def peers(arguments):
    compare(arguments.forests, arguments.rows, arguments.slow_rows, arguments.exact_seconds)


def large(_):
    """The same with ten times the trees, on few rows."""
    compare(LARGE_FORESTS, 10, slow_rows=3, exact_seconds=10, times=10)


def compare(forests, *sizes, **options):
    print(
        "| forest | proved | ms a row "
        "| treecf heuristic ms | its batch call, ms a row | both prove | proof speed-up "
        "| no higher in its time | lower by | DiCE ms | DiCE cost ratio |"
    )
    results = [compare_one(name, *sizes, **options) for name in forests]
    pooled = {key: np.concatenate([result[key] for result in results]) for key in results[0]}
    print(
        f"proved {pooled['proved'].mean():.1%}; "
        f"proofs {geometric_mean(pooled['speed-up']):.0f} times faster"
    )
    print(
        f"in equal time: no higher on {pooled['no higher'].mean():.1%}, "
        f"{pooled['saving'].mean():.1%} "
        f"lower on average; time used, median {np.median(pooled['time used']):.2f} and most "
        f"{pooled['time used'].max():.2f} of treecf's"
    )


def rare_one(name, count):
    model, train, rows = load(name, count)
    scale, explainer = train.std(0), ForestAttribution(model)
    explain = partial(explainer.explain, target=1, at_least=0.5, norm=1, scale=scale)
    explain(rows[:WARM_UP])
    found, ours = by_row(explain, rows)
    peer, target = treecf_for(model, rows, scale)
    guesses, theirs = each_timed(lambda row: peer.explain(row, target, seed=0), rows)
    dearer = confirmed_costs(model, rows, scale, guesses) / found.distance
    return (
        f"| {name} | {(found.status == 'optimal').sum()}/{len(rows)} "
        f"| {1e3 * np.median(ours):.1f} | {1e3 * np.median(theirs):.1f} "
        f"| {np.median(theirs) / np.median(ours):.1f} | {np.median(dearer):.2f} |"
    )


def rare(arguments):
    """The forests on which many correlated columns have to move, against treecf's heuristic."""
    print("| forest | proved | ms a row | treecf heuristic ms | times faster | its cost ratio |")
    for name in ["breast cancer", "rare class", *HARD_CASES]:
        print(rare_one(name, arguments.rows), flush=True)


def attribute_one(name, count, slow_rows):
    import shap

    model, train, unseen = fitted(name)
    rows, scale, explainer = unseen[:count], train.std(0), ForestAttribution(model)
    ours, theirs = partial(explainer.attribute, scale=scale), shap.TreeExplainer(model).shap_values
    ours(rows[:WARM_UP])
    is_slow = timed(theirs, rows[:1])[1] > 0.05
    gc.collect()
    found, our_time = timed(ours, rows)
    their_rows = rows[:slow_rows] if is_slow else rows
    our_time, their_time = our_time / len(rows), timed(theirs, their_rows)[1] / len(their_rows)
    thorough = ours(rows[:slow_rows], max_steps=3000)
    sizes = [np.linalg.norm(each.numpy() / scale, axis=1) for each in (found[:slow_rows], thorough)]
    return (
        f"| {name} | {1e3 * our_time:.2f} | {1e3 * their_time:.2f} | {our_time / their_time:.1f} "
        f"| {np.nanmedian(sizes[0] / sizes[1]):.3f} |"
    )


def attribute(arguments):
    """The standard tensor against shap's, and its size against that of a far longer search."""
    print("| forest | ms a row | TreeExplainer ms | our time over its | size over 3,000 steps' |")
    for name in arguments.forests:
        print(attribute_one(name, 4 * arguments.rows, 2 * arguments.slow_rows), flush=True)


def one_call_each(name, count):
    model, train, rows = load(name, count)
    scale, explainer = train.std(0), ForestAttribution(model)
    peer, target = treecf_for(model, rows, scale)
    calls = [
        lambda row: explainer.explain(row, 1, at_least=0.5, norm=1, scale=scale),
        lambda row: model.predict_proba([row]),
        lambda row: peer.explain(row, target, seed=0),
    ]
    return [f"{1e3 * np.median(each_timed(call, rows)[1]):.1f}" for call in calls]


def single(arguments):
    """One call for each row, so that each pays for its own check by the model."""
    print("| forest | ms a call | one predict_proba | treecf heuristic |")
    for name in arguments.forests:
        print("|", " | ".join([name, *one_call_each(name, arguments.rows)]), "|", flush=True)


def paper(_):
    """The paper's 300 mistakes, with two changes allowed."""
    X, y, unseen, truth = paper_data()
    model = paper_forest().fit(X, y)
    explainer, wrong = (
        ForestAttribution(model),
        np.flatnonzero(model.predict(unseen) != truth)[:300],
    )
    for beta in np.arange(55, 100, 5) / 100:
        found, seconds = timed(
            explainer.explain, unseen[wrong], truth[wrong], at_least=beta, constraints=MaxChanged(2)
        )
        decided = np.isin(found.status, ["optimal", "infeasible"]).sum()
        print(
            f"beta {beta:.2f}: {decided} proved, {found.success.mean():.0%} reached, "
            f"{seconds:.2f} s"
        )


def mnist(_):
    """Every test 4 taken for a 9, by deletions only."""
    digits = np.load(DATA / "mnist.npz")
    train, test = (digits[f"x_{part}"].reshape(-1, 784) for part in ("train", "test"))
    model = RandomForestClassifier(50, max_depth=6, random_state=0).fit(train, digits["y_train"])
    fours = test[(digits["y_test"] == 4) & (model.predict(test) == 9)]
    explainer, rules = ForestAttribution(model), [DecreaseOnly(), Bounds(0, 255)]
    found, seconds = each_timed(lambda row: explainer.explain(row, 4, constraints=rules), fours)
    statuses = np.unique([one.status[0] for one in found], return_counts=True)
    print(
        dict(zip(*(part.tolist() for part in statuses), strict=True)),
        f"median {np.median(seconds):.3f} s, most {seconds.max():.2f} s",
    )


NEW_PROCESS = """
import sys, time
import joblib
model, rows = joblib.load(sys.argv[1])
from captum_constrained import ForestAttribution
start = time.perf_counter()
explainer = ForestAttribution(model)
explainer.explain(rows[:1])
first = time.perf_counter() - start
explainer.explain(rows)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"load and first explanation {first:.2f} s, peak {int(peak.split()[1]) // 1024} MB")
"""


def start_up(_):
    """Loading the full-depth Adult forest, and the first explanation in a new process."""
    import joblib
    import treecf

    model, train, rows = load("Adult, full depth", 50)
    ForestAttribution(model)
    print(
        f"load: ours {timed(ForestAttribution, model)[1]:.2f} s, "
        f"treecf {timed(treecf.Explainer, model, train)[1]:.2f} s"
    )
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump((model, rows), f"{folder}/model")
        for state in ("compiling", "cached"):
            command = [sys.executable, "-c", NEW_PROCESS, f"{folder}/model"]
            printed = subprocess.check_output(
                command, env={**os.environ, "NUMBA_CACHE_DIR": folder}
            )
            print(state, printed.decode().strip())


def main():
    named = peers, large, rare, attribute, single, paper, mnist, start_up
    parts = {part.__name__.replace("_", "-"): part for part in named}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--forests", nargs="+", default=list(CASES), choices=CASES | HARD_CASES)
    parser.add_argument("--rows", type=int, default=50)
    parser.add_argument("--slow-rows", type=int, default=10, help="for treecf's proofs and DiCE")
    parser.add_argument("--exact-seconds", type=float, default=2, help="treecf's limit for a proof")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
