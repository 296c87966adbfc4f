"""Removal explanations of Yelp reviews, beside a plain greedy search and the lime package.

python -m tests.benchmarks.reviews forest|opaque|lime|distilbert [--reviews N] [--cpu]

`--cpu` counts processor time, for a busy machine. LIME's time is that of its explanation alone.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import time

import numpy as np
from scipy import sparse

from captum_constrained import RemovalAttribution, best_threshold
from tests import real_text

MAX_SIZE, LIME_REVIEWS = 5, 100
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
clock = time.perf_counter


def timed(work, *arguments, **options):
    start = clock()
    result = work(*arguments, **options)
    return result, clock() - start


def plain_greedy(score, rows, threshold):
    """Set sizes, or 0, from removing the best word up to MAX_SIZE times: one call for each step."""
    positive = score(rows) >= threshold
    sizes, going = np.zeros(len(positive), int), np.arange(len(positive))
    for size in range(1, MAX_SIZE + 1):
        going, rows = going[np.diff(rows.indptr) > 0], rows[np.diff(rows.indptr) > 0]
        counts = np.diff(rows.indptr)
        owner = np.repeat(np.arange(len(going)), counts)
        candidates = rows[owner]
        candidates.data[candidates.indptr[:-1] + np.arange(len(owner)) - rows.indptr[owner]] = 0
        candidates.eliminate_zeros()
        scores = score(candidates)
        best = np.lexsort((np.where(positive[going][owner], scores, -scores), owner))[
            rows.indptr[:-1]
        ]
        flipped = (scores[best] >= threshold) != positive[going]
        sizes[going[flipped]] = size
        going, rows = going[~flipped], candidates[best[~flipped]]
    return sizes


def described(sizes):
    return f"{(sizes > 0).sum()} explained, mean size {sizes[sizes > 0].mean():.3f}"


def sizes_of(found):
    return np.where(found.success, found.distance, 0).astype(int)


def paper_setting(count):
    texts, labels, _, _ = real_text.reviews()
    words, forest = real_text.forest()
    rows = sparse.csr_matrix(words.transform(texts), dtype=np.float32)
    return rows[:count], forest, best_threshold(forest.predict_proba(rows), labels)


def forest(count):
    rows, model, threshold = paper_setting(count)
    RemovalAttribution(model, threshold).explain(rows[:2])  # Loads the kernels.
    for _ in range(3):
        found, ours = timed(lambda: RemovalAttribution(model, threshold).explain(rows))
        sizes, plain = timed(plain_greedy, lambda x: model.predict_proba(x)[:, 1], rows, threshold)
        print(f"exact {ours:.2f} s, greedy {plain:.2f} s: {plain / ours:.1f} times faster")
    decided = np.isin(found.status, ["optimal", "infeasible"]).sum()
    print(f"threshold {threshold:.3f}; {decided} of {len(found)} decided with proof")
    print(f"exact: {described(sizes_of(found))}\ngreedy: {described(sizes)}")


def opaque(count):
    rows, model, threshold = paper_setting(count)
    exact = sizes_of(RemovalAttribution(model, threshold).explain(rows))
    blind = RemovalAttribution(lambda x: model.predict_proba(x)[:, 1], threshold)
    found, seconds = timed(blind.explain, rows)
    sizes, plain = timed(plain_greedy, blind.model, rows, threshold)
    print(f"exact: {described(exact)}")
    for name, own, took in ("ours", sizes_of(found), seconds), ("greedy", sizes, plain):
        share, excess = (own > 0).sum() / (exact > 0).sum(), own.sum() / exact[own > 0].sum() - 1
        print(f"{name}: {share:.1%} of its coverage, {excess:.2%} larger, {took:.1f} s")
    print(f"{found.iterations.mean():.0f} candidates a review")


def lime_size(score, text, samples):
    """How many words in LIME's order change the decision (0 if none do), and LIME's seconds."""
    from lime.lime_text import LimeTextExplainer

    label, explainer = (
        int(score([text]).argmax()),
        LimeTextExplainer(random_state=0, feature_selection="none"),
    )
    result, seconds = timed(explainer.explain_instance, text, score, [label], num_samples=samples)
    ranked = [word for word, _ in sorted(result.local_exp[label], key=lambda pair: -pair[1])]
    without = result.domain_mapper.indexed_string.inverse_removing
    sizes = range(1, len(ranked) + 1)
    return next((k for k in sizes if score([without(ranked[:k])]).argmax() != label), 0), seconds


def beside_lime(ours, theirs):
    both = (ours > 0) & (theirs > 0)
    return (
        f"explained {(ours > 0).sum()}, LIME {(theirs > 0).sum()}; on the {both.sum()} that both "
        f"explain, mean size {ours[both].mean():.2f}, LIME {theirs[both].mean():.2f}, "
        f"larger on {(ours > theirs)[both].sum()}"
    )


def lime(count):
    texts = real_text.reviews()[0][: count or LIME_REVIEWS]
    for name, model in ("forest", real_text.forest()), ("logistic", real_text.logistic()):
        theirs, seconds = np.array([lime_size(model.predict_proba, t, 5000) for t in texts]).T
        print(f"{name}: LIME {seconds.mean() * 1e3:.0f} ms a review")
        for kind, given in ("Pipeline", model), ("function", model.predict_proba):
            explain = RemovalAttribution(given).explain
            explain(texts[:2])
            for most in MAX_SIZE, None:
                found, batch = timed(explain, texts, max_size=most)
                single = sum(timed(explain, [text], max_size=most)[1] for text in texts)
                print(
                    f"  {kind}, max_size={most}: {seconds.sum() / batch:.0f} times faster, "
                    f"{seconds.sum() / single:.0f} with one review a call;",
                    beside_lime(sizes_of(found), theirs * (theirs <= (most or np.inf))),
                )


def distilbert(count):
    """Counts passes, not seconds. A backward pass counts as two forward ones."""
    import torch
    from transformers import pipeline

    from captum_constrained.models.classifier.hugging_face import TextPipeline

    texts, classifier = (
        real_text.reviews()[0][: count or 12],
        pipeline("text-classification", DISTILBERT),
    )
    passes = []
    classifier.model.register_forward_hook(
        lambda _, __, output: passes.append(
            len(output.logits) * (3 if torch.is_grad_enabled() else 1)
        )
    )
    sizes = {}
    for most in MAX_SIZE, None:
        passes.clear()
        sizes[most] = sizes_of(RemovalAttribution(classifier).explain(texts, max_size=most))
        print(
            f"max_size={most}: {sum(passes) / len(texts):.0f} passes a review, sizes",
            sizes[most],
            flush=True,
        )
    theirs = []
    for text in texts:
        theirs.append(lime_size(TextPipeline(classifier).predict_proba, text, 1000)[0])
        print("LIME's sizes", theirs, flush=True)
    print(beside_lime(sizes[None], np.array(theirs)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (forest, opaque, lime, distilbert)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--reviews", type=int, help="how many of the first reviews to explain")
    parser.add_argument("--cpu", action="store_true", help="count processor time")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else clock
    parts[options.part](options.reviews)
