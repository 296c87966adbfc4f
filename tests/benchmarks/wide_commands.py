"""The wide benchmark's cells that need a new process: imports and the commands."""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
from torchvision.utils import save_image

from tests.benchmarks import wide_media, wide_tables

COMMAND = ("-m", "captum_constrained")
POLICY = 'frozen = ["x3"]\nmax_changed = 2\n'
# What the import adds once its libraries are loaded, which is the case for anyone with a model.
IMPORT = """
import time, {libraries}
start = time.perf_counter()
{statement}
print(time.perf_counter() - start)
"""


def python(*arguments, cap, folder=None):
    """Seconds that a new interpreter takes, which are inf past the cap, and what it printed."""
    start = time.perf_counter()
    try:
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, timeout=cap, capture_output=True, text=True
        )
    except subprocess.TimeoutExpired:
        return math.inf, "inf"
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, done.stdout


def start_up(timer):
    timer.heading("Start-up, least of 2", "Time")
    tabular = "captum.attr, pandas, sklearn.ensemble"
    for label, libraries, statement in (
        ("import, after captum", "captum.attr", "import captum_constrained"),
        ("ConstrainedAttribution, after captum", "captum.attr", "ConstrainedAttribution"),
        ("ForestAttribution, after scikit-learn", tabular, "ForestAttribution"),
    ):
        if timer.wants(label):
            if statement.isidentifier():
                statement = f"from captum_constrained import {statement}"
            script = IMPORT.format(libraries=libraries, statement=statement)
            times = [float(python("-c", script, cap=60)[1]) for _ in range(2)]
            timer.show(label, timer.written(min(times)))
    if timer.wants("--help"):
        times = [python(*COMMAND, "--help", cap=timer.cap)[0] for _ in range(2)]
        timer.show("--help", timer.written(min(times)))


def commands(timer):
    timer.heading("Commands, start-up included", "Time")
    timer = timer.times(4)
    train, labels, rows = wide_tables.friedman()
    model = wide_tables.forest(train, labels).model
    runs = {
        "image": ["image"],
        "image, 1,024 pixels": ["image", "large.png"],
        "explore": ["explore"],
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_image(wide_media.photos(1024)[0], folder / "large.png")
        joblib.dump(model, folder / "model.joblib")
        train.assign(label=labels).to_csv(folder / "train.csv", index=False)
        (folder / "policy.toml").write_text(POLICY)
        for size in (2, timer.rows):
            rows[:size].assign(label=model.predict(rows[:size])).to_csv(
                folder / f"{size}.csv", index=False
            )
            options = [f"{size}.csv", "--model", "model.joblib", "--label", "label"]
            runs[f"explore, {size:,} rows"] = ["explore", *options]
            options += ["--train", "train.csv", "--rules", "policy.toml", "--target", "1"]
            runs[f"explain, {size:,} rows"] = ["explain", *options]
        for label, arguments in runs.items():
            if timer.wants(label):
                seconds, _ = python(*COMMAND, *arguments, cap=timer.cap, folder=folder)
                timer.show(label, timer.written(seconds))
