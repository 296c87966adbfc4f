"""Rivelo's coverage: the reviews explained by a few words, with and without its compaction step.

python -m tests.experiments.rivelo
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_auc_score

from captum_constrained import RemovalAttribution, best_threshold
from tests import real_text

from . import curves

MOST_WORDS = 5
# The greedy searches run to their end, so that their long explanations can be counted too.
UNLIMITED = {"method": "greedy", "max_size": None, "max_steps": 1_000_000}
SEARCHES = {
    "greedy": {**UNLIMITED, "compact": False},
    "greedy, compacted": {**UNLIMITED, "compact": True},
    "exact": {"method": "exact", "max_size": MOST_WORDS},
}
PUBLISHED = {"greedy": 0.64, "greedy, compacted": 0.7652}


def measure(count):
    """The words that each search removes from each review; infinite where it finds none."""
    texts, labels = (part[:count] for part in real_text.reviews()[:2])
    words, forest = real_text.forest()
    rows = words.transform(texts)
    scores = forest.predict_proba(rows)[:, 1]
    threshold = best_threshold(scores, labels)
    print(f"{len(texts)} reviews, AUC {roc_auc_score(labels, scores):.3f}, {threshold=:.3f}")
    explainer, sizes = RemovalAttribution(forest, threshold), {}
    for name, search in SEARCHES.items():
        found = explainer.explain(rows, **search)
        print(name, found.summary().counts.to_dict(), flush=True)
        sizes[name] = np.where(found.success, found.distance, np.inf)
    return pd.DataFrame(sizes), scores >= threshold


def plot(coverage):
    figure = Figure(figsize=(6, 3.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name, colour, marker in zip(coverage, curves.COLOURS, curves.MARKERS, strict=False):
        axes.plot(coverage[name], color=colour, marker=marker, markersize=4, label=name)
        if name in PUBLISHED:
            curves.mark_published(axes, MOST_WORDS, PUBLISHED[name], f"the paper's {name}", colour)
    axes.set(title="Reviews explained", xlabel="most words removed", xticks=coverage.index)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    curves.tidy(axes)
    return figure


def main(arguments=None):
    parser = curves.command_line(__doc__, "docs/images/rivelo.png")
    parser.add_argument("--reviews", type=int, default=real_text.REVIEWS)
    options = parser.parse_args(arguments)
    sizes, positive = measure(options.reviews)
    coverage = pd.DataFrame({most: (sizes <= most).mean() for most in range(1, MOST_WORDS + 1)}).T
    short = sizes <= MOST_WORDS
    long = np.isfinite(sizes.greedy) & ~short.greedy
    print(coverage.round(4).to_string())
    print("by predicted class:", short.groupby(positive).agg(["sum", "mean"]), sep="\n")
    print(
        f"compaction brings {short['greedy, compacted'][long].sum()} of {long.sum()} long ones in"
    )
    print("mean size where all succeed:", sizes[short.all(axis=1)].mean().round(3).to_dict())
    curves.save(plot(coverage), options.output)
    return sizes


if __name__ == "__main__":
    main()
