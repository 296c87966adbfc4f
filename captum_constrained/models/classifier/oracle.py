"""Scoring edited rows in batches of bounded size, and none of them twice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import torch

from ...inputs.removal.units import NOTHING, Removed, Units
from ...problem.containers import take_rows
from ...problem.goal import Scores
from .scoring import Responder

BATCH_ROWS = 4096
BATCH_CELLS = 4_000_000


class Oracle:
    """Asks one model about edits of one batch of inputs, and remembers each answer by content.

    Attributes:
        is_single: Whether the model has answered with one score, and is no classifier.
    """

    def __init__(self, units: Units, responder: Responder, batch_size: int) -> None:
        self.units, self.responder, self._batch_size = units, responder, batch_size
        self.is_single = False
        # Where each answer is kept: by content; and for those asked ahead of the search, by edit.
        self._places: dict[bytes, int] = {}
        self._ahead: dict[tuple[int, Removed], int] = {}
        self._confidence: list[np.ndarray] = []
        self._winners: list[np.ndarray] = []

    def knowing(self, rows: np.ndarray, scores: Scores) -> Oracle:
        """Take these rows' own scores as known."""
        for part in self._batches(rows):
            keys = self._keys(self.units.edit(rows[part], [NOTHING] * len(rows[part])))
            self._places.update(zip(keys, range(part.start, part.stop), strict=True))
        self._confidence.append(scores.confidence.numpy())
        self._winners.append(scores.predicted.numpy())
        return self

    def scores(self, rows: np.ndarray, removals: Sequence[Removed]) -> Scores:
        """The model's answer for each row without its units."""
        edits = zip(rows.tolist(), removals, strict=True)
        places = np.array([self._ahead.get(edit, -1) for edit in edits], np.intp)
        unseen = np.flatnonzero(places < 0)
        places[unseen] = self._scored(rows[unseen], [removals[at] for at in unseen.tolist()])
        return self._at(places)

    def _scored(self, rows: np.ndarray, removals: Sequence[Removed]) -> list[int]:
        """The place of each edit's answer, which is asked for unless its content is known."""
        places: list[int] = []
        for part in self._batches(rows):
            batch = self.units.edit(rows[part], removals[part])
            keys = self._keys(batch)
            new = {key: place for place, key in enumerate(keys) if key not in self._places}
            if new:
                fresh = (
                    batch if len(new) == len(keys) else take_rows(batch, np.array([*new.values()]))
                )
                known = sum(map(len, self._winners))
                self._ask(fresh, len(new))
                self._places.update(zip(new, range(known, known + len(new)), strict=True))
            places += map(self._places.__getitem__, keys)
        return places

    def of_one_input(self) -> Scores | None:
        """The answer for a lone row, from a call that also scores its moves, if they all fit."""
        removals = [NOTHING, *self.units.moves(0)]
        rows = np.zeros(len(removals), np.intp)
        if next(self._batches(rows)).stop < len(rows):
            return None
        places = self._scored(rows, removals)
        self._ahead = {(0, each): place for each, place in zip(removals, places, strict=True)}
        return self._at(np.array(places[:1]))

    def of_inputs(self) -> Scores:
        """The model's answer for every row as it is."""
        rows = np.arange(len(self.units))
        for part in self._batches(rows):
            self._ask(self.units.edit(rows[part], [NOTHING] * len(rows[part])), len(rows[part]))
        return self._at(rows)

    def _ask(self, batch: Any, count: int) -> None:
        columns = self._confidence[0].shape[1] if self._confidence else None
        confidence, self.is_single = self.responder.confidence(batch, count, columns)
        self._winners.append(
            self.responder.winners(confidence, lambda some: take_rows(batch, some))
        )
        self._confidence.append(confidence)

    def _at(self, places: np.ndarray) -> Scores:
        if not self._winners:
            columns = 2 if self.responder.classes is None else len(self.responder.classes)
            return Scores.with_winner(torch.zeros(0, columns).double(), torch.zeros(0).long())
        self._confidence = [np.concatenate(self._confidence)]
        self._winners = [np.concatenate(self._winners)]
        return self.responder.scores(self._confidence[0][places], self._winners[0][places])

    def _keys(self, batch: Any) -> list[bytes]:
        return [blake2b(row, digest_size=16).digest() for row in self.units.contents(batch)]

    def _batches(self, rows: np.ndarray) -> Iterator[slice]:
        return runs(self.units.sizes[rows], BATCH_CELLS, self._batch_size)


def runs(sizes: np.ndarray, total: int, most: int) -> Iterator[slice]:
    """Cut a list into runs of at most `most` entries, whose `sizes` add up to at most `total`."""
    ends, start = np.cumsum(sizes), 0
    while start < len(sizes):
        fitting = int(np.searchsorted(ends, ends[start] - sizes[start] + total, "right"))
        stop = min(max(fitting, start + 1), start + most)
        yield slice(start, stop)
        start = stop
