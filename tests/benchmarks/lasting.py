"""Changes that survive refitting, and changes that stay among the data, on one thread.

    python -m tests.benchmarks.lasting [refits] [plausible] [--rows N] [--tables NAME ...]

The cost is the 1-norm of change / standard deviation, with 1 for a changed category. Times are
processor times. Fitted models and treecf's answers are kept in `--cache`.
"""

import os

os.environ.setdefault("RAYON_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import pickle
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from xgboost import XGBClassifier

from captum_constrained import ForestAttribution, Refits
from captum_constrained.projectors import Plausible
from tests.real_tables import TABLES, deployed, read_table

NAMES, KINDS = [*TABLES, "breast cancer"], ["forest", "XGBoost"]
GOAL = {"target": 1, "norm": 1}
MOST_TRAINING_ROWS = 4000
FRESH, SURVIVAL = 10, 0.93
LEVELS = np.arange(55, 100, 5) / 100


def table_of(name):
    if name in TABLES:
        train, labels, unseen = read_table(name)
        return train[:MOST_TRAINING_ROWS], labels[:MOST_TRAINING_ROWS], unseen
    table, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    table = table.sample(frac=1, random_state=0)
    return table[:380], labels[table.index[:380]], table[380:]


def fitted(name, kind):
    """The model, its training rows and labels, and unseen rows."""
    train, labels, unseen = table_of(name)
    model = deployed(train)
    if kind == "XGBoost":
        text = train.columns.difference(train.select_dtypes("number").columns)
        dtypes = pd.concat([train, unseen])[text].astype("category").dtypes.to_dict()
        train, unseen = train.astype(dtypes), unseen.astype(dtypes)
        model = XGBClassifier(
            n_estimators=100, max_depth=5, learning_rate=0.1, enable_categorical=True
        )
    return model.fit(train, labels), train, labels, unseen


def all_refits(name, kind):
    """Those of `Refits`; and fresh ones, each on nine tenths of the rows and with its own seed."""
    model, train, labels, _ = fitted(name, kind)
    fresh = []
    for seed in range(1000, 1000 + FRESH):
        some, refit = train.sample(frac=0.9, random_state=seed), clone(model)
        (refit[-1] if kind == "forest" else refit).set_params(random_state=seed)
        fresh.append(refit.fit(some, labels[some.index]))
    return pickle.dumps((list(Refits(train, labels).fitted(model)), fresh))  # Quicker than joblib.


def spent(call):
    start = time.process_time()
    return call(), time.process_time() - start


class Setup:
    def __init__(self, name, kind, count, memory):
        self.name, self.kind, self.memory = name, kind, memory
        self.model, self.train, self.labels, self.unseen = memory.cache(fitted)(name, kind)
        self.rows = self.unseen[self.model.predict(self.unseen) == 0][:count]
        self.explain = partial(ForestAttribution(self.model, self.train).explain, **GOAL)

    def timed(self, **options):
        """The result and its seconds, once everything has been read."""
        self.explain(self.rows, **options, max_steps=1)
        return spent(partial(self.explain, self.rows, **options))

    def load_refits(self):
        own, self.fresh = pickle.loads(self.memory.cache(all_refits)(self.name, self.kind))
        self.refits = Refits(self.train, self.labels, share=0.95)
        self.refits.fitted = lambda model: iter(own)

    def survival(self, found):
        """A row with no answer does not survive."""
        accepted = [model.predict(found.counterfactual) == 1 for model in self.fresh]
        return np.mean(np.array(accepted) & found.success)


def ratios(found, plain):
    """The cost over the smallest: as the rows' geometric mean, and as a ratio of their sums."""
    ours, least = (each.distance[found.success & plain.success] for each in (found, plain))
    return gmean(ours / least), ours.sum() / least.sum()


def shown(pair):
    return "{:.2f}, {:.2f}".format(*pair)


def refits(setups):
    print("| table | model | plain survive | survive | reported | cost | time |")
    costs, least = [], LEVELS[0]
    for setup in setups:
        setup.load_refits()
        setup.plain, plain_seconds = setup.timed()
        found, seconds = setup.timed(robust=setup.refits)
        costs.append(ratios(found, setup.plain))
        print(
            f"| {setup.name} | {setup.kind} | {setup.survival(setup.plain):.0%} "
            f"| {setup.survival(found):.1%} | {np.nanmean(found.refit_share):.1%} "
            f"| {shown(costs[-1])} | {seconds / plain_seconds:.1f} |",
            flush=True,
        )
    print(f"Refits cost {shown(gmean(costs))} times the smallest.")
    fixed = {}
    for least in LEVELS:
        for setup in setups:
            fixed[setup] = setup.explain(setup.rows, at_least=least)
            if setup.survival(fixed[setup]) < SURVIVAL:
                setups = [setup, *(each for each in setups if each is not setup)]
                break
        else:
            cost = gmean([ratios(fixed[setup], setup.plain) for setup in setups])
            print(f"at_least={least} is the least that does as well, at {shown(cost)} times.")
            return
    print("No fixed at_least does as well on all of them.")


def coded(frame):
    categories = frame.select_dtypes("category")
    codes = {name: column.cat.codes.where(column.notna()) for name, column in categories.items()}
    return frame.assign(**codes).astype(float)


def on_numbers(name, count):
    """treecf's isolation forest takes plain numbers and no gaps, so both get such a problem."""
    model, train, labels, unseen = fitted(name, "XGBoost")
    train, unseen = coded(train).dropna(), coded(unseen).dropna().to_numpy()
    model = clone(model).fit(train.to_numpy(), labels[train.index])
    detector = IsolationForest(contamination=0.1, random_state=0).fit(train.to_numpy())
    rows = unseen[model.predict(unseen) == 0][:count]
    return model, detector, train.std(ddof=0).to_numpy(), rows


def treecf_answers(name, count):
    import treecf

    model, detector, scale, rows = on_numbers(name, count)
    plausibility = treecf.Plausibility.isolation_forest(detector, -detector.offset_)
    peer = treecf.Explainer(model, normalizers=scale, plausibility=plausibility)
    explain = partial(peer.explain, target=treecf.Target.probability(op=">=", value=0.5), seed=0)
    explain(rows[0])
    answers, seconds = spent(lambda: [explain(row) for row in rows])
    return np.array([getattr(answer, "distance", np.nan) for answer in answers]), seconds


def against_treecf(name, count, memory, steps):
    model, detector, scale, rows = memory.cache(on_numbers)(name, count)
    costs, peer_seconds = memory.cache(treecf_answers)(name, count)
    options = {**GOAL, "at_least": 0.5, "scale": scale, "constraints": Plausible(detector=detector)}
    explain = partial(ForestAttribution(model).explain, rows, **options)
    explain(max_steps=1)
    found, seconds = spent(partial(explain, max_steps=steps))
    both = found.success & ~np.isnan(costs)
    print(
        f"| {name} | {steps} | {1e3 * peer_seconds / len(rows):.0f} | {peer_seconds / seconds:.1f} "
        f"| {found.distance[both].sum() / costs[both].sum():.2f} "
        f"| {np.mean(found.distance[both] <= costs[both] * 1.0001):.0%} "
        f"| {found.success.sum()}, {np.sum(~np.isnan(costs))} "
        f"| {np.mean(found.status == 'optimal'):.0%} |",
        flush=True,
    )


def inliers(setup, *tables):
    """Each table's share of inliers, among all training rows and among the wanted class's."""
    columns, cells = deployed(setup.train)[0].fit(setup.train), []
    for rows in (setup.train, setup.train[setup.labels == 1]):
        judge = LocalOutlierFactor(novelty=True).fit(columns.transform(rows))
        shares = (np.mean(judge.predict(columns.transform(each)) == 1) for each in tables)
        cells.append(", ".join(f"{share:.0%}" for share in shares))
    return " | ".join(cells)


def plausible(setups, count, memory):
    print("Inliers: unseen rows given the wanted class, plain answers, and plausible ones.")
    print("| table | model | among all | among the wanted | found | proved | cost | ms a row |")
    for setup in setups:
        real = setup.unseen[setup.model.predict(setup.unseen) == 1][:500]
        (plain, _), (found, seconds) = setup.timed(), setup.timed(constraints=Plausible())
        print(
            f"| {setup.name} | {setup.kind} "
            f"| {inliers(setup, real, plain.counterfactual, found.counterfactual)} "
            f"| {found.success.mean():.0%} | {np.mean(found.status == 'optimal'):.0%} "
            f"| {ratios(found, plain)[1]:.2f} | {1e3 * seconds / len(found):.0f} |",
            flush=True,
        )
    print("| table | steps | treecf ms | times faster | our cost | no higher | found | proved |")
    for name in dict.fromkeys(setup.name for setup in setups):
        for steps in (30_000, 1_000):
            against_treecf(name, count, memory, steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["refits", "plausible"])
    parser.add_argument("--rows", type=int, default=25)
    parser.add_argument("--tables", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--cache", default="build/lasting")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    memory = Memory(options.cache, verbose=0)
    setups = [Setup(name, kind, options.rows, memory) for name in options.tables for kind in KINDS]
    if "refits" in options.parts:
        refits(setups)
    if "plausible" in options.parts:
        plausible(setups, options.rows, memory)


if __name__ == "__main__":
    main()
