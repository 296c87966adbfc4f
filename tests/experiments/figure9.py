"""Deutch and Frost's Figure 9: three searches on a forest's mistakes, with two changes allowed.

python -m tests.experiments.figure9
"""

import copy

import numpy as np
import pandas as pd

from captum_constrained import ForestAttribution
from captum_constrained.projectors import MaxChanged
from tests.benchmarks.forests_under_test import paper_data, paper_forest

from . import curves

METHODS = ["alternating", "greedy", "exact"]
BETAS = np.arange(55, 100, 5) / 100


def voting(forest):
    """The same trees with pure leaves, so that `predict_proba` is the share of trees that agree."""
    forest = copy.deepcopy(forest)
    for tree in forest.estimators_:
        values = tree.tree_.value
        values[:] = np.eye(forest.n_classes_)[values.argmax(-1)]
    return forest


def measure(model, rows, truth, betas):
    explainer, lines, pairs = ForestAttribution(model), [], []
    for beta in betas:
        goal = {"target": truth, "at_least": beta, "constraints": MaxChanged(2)}
        found = {name: explainer.explain(rows, method=name, **goal) for name in METHODS}
        lines += [curves.outcomes(found[name], name, beta) for name in METHODS]
        # The paper compares distances on the cases that the greedy method solves.
        solved = found["exact"][found["greedy"].success]
        lines.append(curves.outcomes(solved, "exact, on greedy's cases", beta))
        both = found["alternating"].success & found["greedy"].success
        same = np.isclose(found["alternating"].distance, found["greedy"].distance)
        proved = ~np.isin(found["exact"].status, ["found", "not_found"])
        pairs.append([beta, both.sum(), (both & same).sum(), proved.sum()])
    table = curves.means(lines)
    table.loc[table.method == "exact, on greedy's cases", "coverage"] = np.nan
    # The exact search counts leaf visits, which are not the heuristics' iterations.
    table.loc[table.method.str.startswith("exact"), "iterations"] = np.nan
    columns = ["beta", "both heuristics solve", "at the same distance", "exact proves"]
    return table, pd.DataFrame(pairs, columns=columns)


def plot(figure, table):
    panels = curves.three_panels(figure, "Mean L2 distance")
    curves.draw(panels, table)
    for method, share, colour in zip(METHODS, (0.40, 0.72), curves.COLOURS, strict=False):
        curves.mark_published(panels["coverage"], 0.85, share, f"the paper's {method}", colour)
    curves.mark_published_limit(panels["iterations"], 4)


def main(arguments=None):
    parser = curves.command_line(__doc__, "docs/images/figure9.png")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--betas", type=float, nargs="+", default=BETAS)
    options = parser.parse_args(arguments)
    X, y, unseen, truth = paper_data()
    forest = paper_forest().fit(X, y)
    wrong = np.flatnonzero(forest.predict(unseen) != truth)[: options.rows]
    models = {"the share of trees that agree": voting(forest), "predict_proba": forest}

    figure, tables = curves.new_figure(len(models)), {}
    for part, (meaning, model) in zip(figure.subfigures(2), models.items(), strict=True):
        tables[meaning], pairs = measure(model, unseen[wrong], truth[wrong], options.betas)
        title = f"Confidence is {meaning}"
        listed = (table.round(3).to_string(index=False) for table in (tables[meaning], pairs))
        print(title, *listed, sep="\n\n", end="\n\n")
        part.suptitle(title, fontweight="bold")
        plot(part, tables[meaning])
    curves.save(figure, options.output)
    return tables


if __name__ == "__main__":
    main()
