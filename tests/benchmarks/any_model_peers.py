"""NICE, CFNOW and DiCE on a table's raw columns, each as a function from a row to its answer.

NICE and CFNOW pin old versions of NumPy and pandas, but run on current ones:

    pip install --no-deps nicex cfnow counterplots opencv-python-headless nltk regex
"""

import random
from unittest import mock

import numpy as np
import pandas as pd

from tests.benchmarks.peers import dice_explainer


def nice(model, train, rows):
    """With its "proximity" reward and the standard deviation as the unit, which is our cost."""
    from nice import NICE

    numbers = train.select_dtypes("number").columns
    levels = {name: pd.concat([train, rows])[name].unique() for name in train.drop(columns=numbers)}

    def coded(frame):
        codes = {name: pd.Index(known).get_indexer(frame[name]) for name, known in levels.items()}
        return frame.assign(**codes).to_numpy(float)

    def decoded(values):
        cells = zip(train, values.T, strict=True)
        return pd.DataFrame({n: levels[n][v.astype(int)] if n in levels else v for n, v in cells})

    peer = NICE(
        lambda values: model.predict_proba(decoded(values)),
        coded(train),
        [train.columns.get_loc(name) for name in levels],
        optimization="proximity",
        justified_cf=False,
        num_normalization="std",
    )
    points = coded(rows)
    return lambda row: decoded(peer.explain(points[[row]])).iloc[0]


def cfnow(model, train, rows, seconds):
    """Its 1-norm is twice our cost. The model sees its points as whole numbers within range."""
    with mock.patch("nltk.download"):  # Importing it would fetch a dictionary for texts.
        from cfnow import find_tabular

    numbers = train.select_dtypes("number")
    unit, low, high = numbers.std(ddof=0).to_numpy() / 2, *numbers.agg(["min", "max"]).to_numpy()
    levels = {
        name: pd.concat([train, rows])[name].unique() for name in train if name not in numbers
    }
    blocks = [rows[name].to_numpy()[:, None] == np.array(known) for name, known in levels.items()]
    points = np.hstack([rows[numbers.columns] / unit, *blocks])
    kinds = {f"n{at}": "num" for at in range(len(unit))}
    kinds |= {f"c{n}_{k}": "cat" for n, block in enumerate(blocks) for k in range(block.shape[1])}
    starts = np.cumsum([len(unit), *map(len, levels.values())])[:-1]

    def decoded(values):
        amounts, *flags = np.split(np.atleast_2d(np.asarray(values, float)), starts, axis=1)
        cells = dict(zip(numbers, (amounts * unit).round().clip(low, high).T, strict=True))
        cells |= {n: levels[n][on.argmax(1)] for n, on in zip(levels, flags, strict=True)}
        return pd.DataFrame(cells)[train.columns]

    def explain(row):
        np.random.seed(0), random.seed(0)
        found = find_tabular(
            pd.Series(points[row], list(kinds)),
            lambda values: model.predict_proba(decoded(values)),
            feat_types=kinds,
            has_ohe=True,
            cf_strategy="greedy",
            limit_seconds=seconds,
        )
        return decoded(found.cfs[0]).iloc[0] if found.total_cf else None

    return explain


def dice(model, train, rows):
    """Its random search, which is its fastest on these tables."""
    text = dict.fromkeys(train.columns.difference(train.select_dtypes("number").columns), object)
    return dice_explainer(model, train.astype(text), rows.astype(text), "random")
