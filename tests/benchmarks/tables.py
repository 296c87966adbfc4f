"""Real tables against DiCE and treecf, on one thread.

    python -m tests.benchmarks.tables

The cost is the 1-norm of change / standard deviation, with 1 for a changed category.
"""

import os

os.environ.setdefault("RAYON_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import itertools
import warnings

import numpy as np
import pandas as pd
from xgboost import XGBClassifier

from captum_constrained import ForestAttribution
from captum_constrained.projectors import OneHot
from tests.benchmarks.peers import by_row, dice_answers, each_timed, timed
from tests.real_tables import TABLES, deployed, is_legal, read_table

GOAL = {"target": 1, "at_least": 0.5, "norm": 1}


class Typed:
    """Gives a booster the dtypes that DiCE's candidates lose."""

    def __init__(self, model, dtypes):
        self.model, self.dtypes = model, dtypes

    def predict_proba(self, rows):
        return self.model.predict_proba(rows.astype(self.dtypes))

    def predict(self, rows):
        return self.model.predict(rows.astype(self.dtypes))


def cost(train, old, new):
    numbers = train.select_dtypes("number")
    moved = (
        (
            (new[numbers.columns].astype(float) - old[numbers.columns].astype(float))
            / numbers.std(ddof=0)
        )
        .abs()
        .sum()
    )
    return moved + sum(
        str(new[name]) != str(old[name]) for name in train.columns.difference(numbers.columns)
    )


def beside(peer_seconds, our_seconds, cost_share):
    peer = np.median(peer_seconds)
    return f"{1e3 * peer:.0f} ms | {peer / np.median(our_seconds):.0f} | {cost_share:.0%}"


def against_dice(explainer, model, train, rows):
    """DiCE takes no gaps, so both get complete rows. Three of them pick its fastest method."""
    train, rows = train.dropna(), rows.dropna()
    text = dict.fromkeys(train.columns.difference(train.select_dtypes("number").columns), object)
    found, ours = by_row(explainer.explain, rows, **GOAL)
    trials = {}
    for method in ("random", "kdtree", "genetic"):
        try:
            answers, seconds = dice_answers(
                model, train.astype(text), rows[:3].astype(text), method
            )
            trials[method] = np.median(seconds) if any(a is not None for a in answers) else np.inf
        except (ValueError, TypeError, KeyError, IndexError) as error:
            print(f"(DiCE's {method} failed: {type(error).__name__})")
    method = min(trials, key=trials.get)
    answers, seconds = dice_answers(model, train.astype(text), rows.astype(text), method)
    pairs = zip(answers, rows.iterrows(), strict=True)
    costs = np.array([np.nan if new is None else cost(train, old, new) for new, (_, old) in pairs])
    share = found.distance[~np.isnan(costs)].mean() / np.nanmean(costs)
    return f"{method} {beside(seconds, ours, share)}"


def against_treecf(explainer, model, train, rows):
    import treecf

    def coded(frame):
        codes = {
            name: column.cat.codes.where(column.notna())
            for name, column in frame.select_dtypes("category").items()
        }
        return frame.assign(**codes).to_numpy(float)

    numbers = train.select_dtypes("number")
    peer = treecf.Explainer(
        model,
        normalizers={name: numbers[name].std(ddof=0) if name in numbers else 1.0 for name in train},
        categories={
            name: list(train[name].cat.categories) for name in train if name not in numbers
        },
    )
    target, points = treecf.Target.probability(op=">=", value=0.5), coded(rows)
    peer.explain(points[0], target, seed=0)
    answers, seconds = each_timed(lambda row: peer.explain(row, target, seed=0), points)
    costs = np.array([getattr(answer, "distance", np.nan) for answer in answers])
    # treecf is not held to whole numbers or ranges, so the same problem leaves `data` out.
    loose, bare = rows.astype(dict.fromkeys(numbers, float)), ForestAttribution(model)
    options = {**GOAL, "scale": numbers.std(ddof=0).to_dict()}
    bare.explain(loose, max_steps=1)
    found, ours = by_row(bare.explain, loose, **options)
    same, legal = (
        each.distance[~np.isnan(costs)].mean() / np.nanmean(costs)
        for each in (found, explainer.explain(rows, **GOAL))
    )
    return f"{beside(seconds, ours, same)} ({legal:.0%} in legal rows)"


def pipeline_overhead(model, train, unseen):
    """1,000 rows through the Pipeline, and the same problem on the transformed array."""
    rows = unseen.dropna().sample(1000, replace=True, random_state=0)
    columns, numbers = model[0], train.select_dtypes("number").shape[1]
    ends = numbers + np.cumsum([0, *map(len, columns.transformers_[1][1].categories_)])
    blocks = [OneHot(range(start, end)) for start, end in itertools.pairwise(ends)]
    wrapped, bare = (
        ForestAttribution(model, train),
        ForestAttribution(model[1], columns.transform(train)),
    )
    array = columns.transform(rows)
    calls = (
        lambda: wrapped.explain(rows, norm=1),
        lambda: bare.explain(array, norm=1, constraints=blocks),
    )
    wrapped.explain(rows[:1]), bare.explain(array[:1], constraints=blocks)
    through, direct = (timed(call)[1] for call in calls)
    return f"{through:.2f} s wrapped, {direct:.2f} s bare: {through / direct - 1:+.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        "| table | model | ms a row | proved | with rules: ms | confirmed and legal "
        "| DiCE | times faster | our cost | treecf | times faster | our cost |"
    )
    for name, (*_, rules, obeyed) in TABLES.items():
        train, labels, unseen = read_table(name)
        text = train.columns.difference(train.select_dtypes("number").columns)
        dtypes = pd.concat([train, unseen])[text].astype("category").dtypes.to_dict()
        forest = deployed(train).fit(train, labels)
        booster = XGBClassifier(
            n_estimators=100, max_depth=5, learning_rate=0.1, enable_categorical=True
        )
        booster.fit(train.astype(dtypes), labels)
        for kind, model, types in (("forest", forest, {}), ("XGBoost", booster, dtypes)):
            data, rows = train.astype(types), unseen.astype(types)
            rows = rows[model.predict_proba(rows)[:, 1] < 0.5][: arguments.rows]
            explainer = ForestAttribution(model, data)
            explainer.explain(rows, **GOAL, max_steps=1)
            found, seconds = by_row(explainer.explain, rows, **GOAL)
            ruled, ruled_seconds = by_row(explainer.explain, rows, constraints=rules, **GOAL)
            new = ruled.counterfactual
            good = (
                (model.predict_proba(new)[:, 1] >= 0.5)
                & obeyed(rows, new)
                & is_legal(data, rows, new)
            )
            cells = [
                f"{name} | {kind} | {1e3 * np.median(seconds):.1f}",
                f"{(found.status == 'optimal').sum()}/{len(rows)}",
                f"{1e3 * np.median(ruled_seconds):.1f}",
                f"{good[ruled.success].sum()}/{ruled.success.sum()}",
            ]
            if not arguments.no_peers:
                cells.append(
                    against_dice(
                        explainer,
                        Typed(model, {**dict.fromkeys(data, float), **types} if types else {}),
                        data,
                        rows,
                    )
                )
                cells.append(against_treecf(explainer, model, data, rows) if types else "| |")
            print("|", " | ".join(cells), "|", flush=True)
        print(f"  {name}:", pipeline_overhead(forest, train, unseen), flush=True)


if __name__ == "__main__":
    main()
