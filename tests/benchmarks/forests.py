"""Forests against treecf and DiCE: one thread and the same cost.

    python -m tests.benchmarks.forests peers

The cost is the 1-norm of change / standard deviation, and the goal a confidence of 0.5.
"""

import os

os.environ.setdefault("RAYON_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import subprocess
import sys
import tempfile
import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from captum_constrained import ForestAttribution
from captum_constrained.projectors import Bounds, DecreaseOnly, MaxChanged
from tests.benchmarks.forests_under_test import CASES, load, paper_data, paper_forest
from tests.benchmarks.peers import by_row, dice_costs, each_timed, timed
from tests.shared import DATA

# On deeper trees treecf's exact search runs for minutes past its time limit.
DEEPEST_FOR_TREECF = 20


def treecf_for(model, rows, scale):
    import treecf

    peer = treecf.Explainer(model, normalizers=scale)
    is_boosted = hasattr(model, "learning_rate")
    target = (treecf.Target.probability if is_boosted else treecf.Target.raw)(op=">=", value=0.5)
    peer.explain(rows[0], target, seed=0)
    return peer, target


def treecf_runs(model, rows, scale, exact_seconds):
    peer, target = treecf_for(model, rows, scale)
    heuristic = each_timed(lambda row: peer.explain(row, target, seed=0), rows)
    in_batch = timed(peer.explain_batch, rows, target)[1] / len(rows)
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


def compare_one(name, count, exact_seconds):
    model, train, rows = load(name, count)
    scale, explainer = train.std(0), ForestAttribution(model)

    def explain(rows, **options):
        return explainer.explain(rows, 1, at_least=0.5, norm=1, scale=scale, **options)

    explain(rows[:1])
    found, ours = by_row(explain, rows)
    proved = found.status == "optimal"
    (guesses, guess_time), in_batch, (proofs, proof_time) = treecf_runs(
        model, rows, scale, exact_seconds
    )
    guess_cost, proof_cost = (confirmed_costs(model, rows, scale, a) for a in (guesses, proofs))
    both = proved & np.array([getattr(answer, "proof", None) == "optimal" for answer in proofs])
    # Every row gets a little less than the heuristic took on its quickest.
    hurried, hurried_time = by_row(explain, rows, time_limit=0.85 * min(guess_time.min(), in_batch))
    hurried_cost = np.where(hurried.success, hurried.distance, np.inf)
    no_higher, solved = (
        hurried_cost <= guess_cost * (1 + 1e-5),
        np.isfinite(guess_cost + hurried_cost),
    )
    saving = 1 - (hurried_cost / guess_cost)[solved]
    dice_cost, dice_time = dice_costs(
        model, train, rows, lambda new, row: np.abs((new - row) / scale).sum()
    )
    print(
        f"| {name} | {proved.sum()}/{len(rows)} | {1e3 * np.median(ours):.2f} "
        f"| {1e3 * np.median(guess_time):.1f} | {1e3 * in_batch:.1f} "
        f"| {both.sum()} | {geometric_mean((proof_time / ours)[both]):.0f} | {no_higher.sum()} "
        f"| {saving.mean():.0%} | {1e3 * np.median(dice_time):.0f} "
        f"| {np.nanmedian(dice_cost / found.distance):.1f} |",
        flush=True,
    )
    optima = (found.distance / proof_cost)[both]
    print(
        f"  our optimum over treecf's: {optima.min(initial=1):.6f} to {optima.max(initial=1):.6f}"
    )
    return {
        "proved": proved,
        "speed-up": (proof_time / ours)[both],
        "no higher": no_higher,
        "saving": saving,
        "time used": hurried_time / guess_time,
    }


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean()) if len(ratios) else np.nan


def peers(arguments):
    print(
        "| forest | proved | ms a row "
        "| treecf heuristic ms | its batch call, ms a row | both prove | proof speed-up "
        "| no higher in its time | lower by | DiCE ms | DiCE cost ratio |"
    )
    results = [
        compare_one(name, arguments.rows, arguments.exact_seconds) for name in arguments.forests
    ]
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
    parts = {"peers": peers, "single": single, "paper": paper, "mnist": mnist, "start-up": start_up}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--forests", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--rows", type=int, default=50)
    parser.add_argument("--exact-seconds", type=float, default=2, help="treecf's limit for a proof")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
