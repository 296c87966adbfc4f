"""The explorer with 20,000 documents: time until it is usable, and from each click to its paint.

    python -m tests.benchmarks.explorer

The 10,000 Yelp reviews are each used twice, the second time joined to half of another, so that
their explanations differ. Times are Chromium's own: the Event Timing API's for clicks, which
rounds to 8 ms and reports nothing under 16 ms. The page is loaded afresh for every round. "Work"
is the processor time of the page's main thread, which other programs hardly affect.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from captum_constrained import Explorer, RemovalAttribution
from tests import real_text
from tests.explorer.browser import chromium
from tests.shared import DATA

WATCH = """
window.durations = [];
new PerformanceObserver((seen) => {
  for (const event of seen.getEntries()) if (event.interactionId) durations.push(event.duration);
}).observe({ type: "event", durationThreshold: 16 });
window.painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
window.usable = new Promise((done) => {
  new MutationObserver(() => painted().then(() => done(performance.now())))
    .observe(document, { subtree: true, attributeFilter: ["data-ready"] });
});
"""
SETTLE = """async () => {
  for (let frame = 0; frame < 12; frame++) await painted();
  return Math.max(16, ...durations.splice(0));
}"""
# In order: each step starts from the selection that the earlier ones left.
CLICKS = [
    ("sort by ratio", ".by-ratio"),
    ("sort by name", ".by-name"),
    ("sort by errors", ".by-errors"),
    ("sort by count", ".by-count"),
    ("pick the largest explanation", ".group .head"),
    ("let go of it", ".group .head"),
    ("pick a cell", ".cells svg >> nth=1"),
    ("clear", "#query .link"),
    ("pick a descriptor", ".descriptor >> nth=2"),
    ("pick a word in a document", ".document strong"),
    ("remove a chip", "#query .chip"),
    ("pick an underlined word", ".document mark"),
    ("clear", "#query .link"),
    ("pick the commonest feature", ".feature"),
    ("add a second feature", '.feature[aria-selected="false"]:not(.greyed)'),
    ("clear", "#query .link"),
    ("correct", "#outcomes button >> nth=1"),
    ("errors", "#outcomes button >> nth=2"),
    ("false positives", "#outcomes button >> nth=3"),
    ("false negatives", "#outcomes button >> nth=4"),
    ("a class in the legend", "#legend button"),
    ("open statistics", "#open-statistics"),
    ("a confusion cell", ".matrix button >> nth=3"),
    ("open the column filter", "#open-slicer"),
    ("apply it", "[name=apply]"),
    ("clear", "#query .link"),
    ("open the question", "#question summary"),
    ("close it", "#question summary"),
    ("unexplained", "#views button >> nth=2"),
    ("unfold a reason", ".more"),
    ("explained", "#views button >> nth=1"),
    ("all", "#views button"),
    ("open help", "#open-help"),
    ("close help", "#help .close"),
]
KEYS = [
    ("type in the search box", "#search", "e"),
    ("empty it", "#search", "Backspace"),
    ("find a letter in the texts", "#lookup", "z"),
    ("and a second", "#lookup", "z"),
    ("stop finding", "#lookup", "Escape"),
    ("pick the commonest feature", "#features .list", "Enter"),
    ("end of the features", "#features .list", "End"),
    ("pick a grey feature", "#features .list", "Enter"),
    ("widen", "#features .list", "Escape"),
    ("end of the explanations", "#explanations .list", "End"),
    ("end of the descriptors", "#descriptors .list", "End"),
]


def documents(count):
    table = pd.read_csv(DATA / "text/yelp_reviews.csv.gz")
    texts = table.text.tolist()
    others = np.roll(table.text.to_numpy(), 1)
    texts += [f"{a} {b[: len(b) // 2]}" for a, b in zip(texts, others, strict=True)]
    return texts[:count], np.tile(table.stars > 3, 2)[:count].astype(int)


def write_page(path, count, model, jobs):
    texts, labels = documents(count)
    found = RemovalAttribution(getattr(real_text, model)()).explain(texts, max_size=5, n_jobs=jobs)
    start = time.perf_counter()
    columns = {
        "batch": [f"batch {row % 8}" for row in range(count)],
        "id": np.arange(count) + 10**6,
    }
    Explorer(found, labels, columns=columns).save(path)
    print(f"{len(found):,} documents, {found.success.sum():,} explained")
    print(
        f"page written in {time.perf_counter() - start:.1f} s, {path.stat().st_size / 1e6:.1f} MB"
    )


def one_round(browser, path, times, pause):
    """Adds each step's time to paint and work to `times`, and returns those of opening."""
    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    page.add_init_script(WATCH)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def work():
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    def timed(name, action, *arguments):
        start = work()
        action(*arguments)
        times[name].append((page.evaluate(SETTLE), work() - start))

    page.goto(path.as_uri())
    usable = page.evaluate("usable"), work()
    page.wait_for_timeout(pause)
    for name, selector in CLICKS:
        timed(name, page.locator(selector).first.click)
    for name, selector, key in KEYS:
        timed(name, page.locator(selector).press, key)
    with page.expect_download():
        timed("export everything", page.locator("#export").click)
    page.close()
    return usable


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model", choices=["forest", "logistic"], default="logistic")
    parser.add_argument("--jobs", type=int, default=-1, help="for explaining the documents")
    parser.add_argument("--pause", type=int, default=0, help="ms before the first click")
    parser.add_argument("--page", type=Path, help="keep the page here; reuse it if it exists")
    options = parser.parse_args()
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        path = (options.page or Path(scratch, "page.html")).resolve()
        if not path.exists():
            write_page(path, options.documents, options.model, options.jobs)
        with chromium() as browser:
            usable = [one_round(browser, path, times, options.pause) for _ in range(options.rounds)]
    figures = {name: (*np.median(ms, 0), np.max(ms, 0)[0]) for name, ms in times.items()}
    table = pd.DataFrame(figures, ["median ms", "work ms", "worst ms"]).T
    print(table.astype(int).to_string())
    (median, work), worst = np.median(usable, 0), np.max(usable, 0)[0]
    print(f"usable after {median:.0f} ms (work {work:.0f}, worst {worst:.0f}; target 2,000)")
    slowest = table["worst ms"]
    print(f"worst click to paint {slowest.max():.0f} ms ({slowest.idxmax()}; target 100)")


if __name__ == "__main__":
    main()
