"""The page's content for signals. A feature is a stretch of time, in one channel or in several."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..problem.containers import as_array
from ..result.explanation import Explanation
from ..result.parts import drawn_batch
from .bundle import ragged
from .outcomes import Outcomes

STRETCHES = 10  # A change that is not made in windows is named by the tenths that it touches.

Stretch = tuple[int, int, int | None]  # The first step, the last, and the channel if only one.


def signal_content(explanation: Explanation, outcomes: Outcomes) -> dict[str, Any]:
    signals = as_array(drawn_batch(explanation, explanation.inputs)).astype("f4")
    deltas = np.nan_to_num(as_array(drawn_batch(explanation, explanation.delta))).astype("f4")
    deltas *= outcomes.explained[:, None, None]
    marks, steps = deltas, signals.shape[2]
    if explanation.kept_ids is not None:
        marks = as_array(drawn_batch(explanation, explanation.attribution))
        marks = marks * outcomes.explained[:, None, None]
    windows = np.arange(steps) // math.ceil(steps / STRETCHES)
    if explanation.feature_mask is not None:
        windows = as_array(drawn_batch(explanation, explanation.feature_mask))
    features: dict[Stretch, int] = {}
    terms = [
        [features.setdefault(each, len(features)) for each in _stretches(marked, own)]
        for marked, own in zip(marks, np.broadcast_to(windows, deltas.shape), strict=True)
    ]
    return {
        "kind": "signals",
        "features": [_name(*stretch, signals.shape[1]) for stretch in features],
        "stretches": list(features),
        "terms": ragged(terms),
        "signalShape": signals.shape[1:],
        "signals": signals.ravel(),
        "deltas": deltas.ravel(),
    }


def _stretches(marked: np.ndarray, windows: np.ndarray) -> Iterator[Stretch]:
    found = set()
    for window in np.unique(windows[marked != 0]):
        is_inside = windows == window
        first, last = np.flatnonzero(is_inside.any(0))[[0, -1]].tolist()
        channels = np.flatnonzero((is_inside & (marked != 0)).any(1)).tolist()
        stretch = first, last, channels[0] if len(channels) == 1 else None
        if stretch not in found:
            found.add(stretch)
            yield stretch


def _name(first: int, last: int, channel: int | None, channels: int) -> str:
    steps = f"step {first}" if first == last else f"steps {first} to {last}"
    return steps if channel is None or channels == 1 else f"channel {channel}, {steps}"
