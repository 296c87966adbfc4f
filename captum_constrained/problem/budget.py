"""How much work a search may do, and how it is shared out."""

from __future__ import annotations

import math
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass, replace
from numbers import Integral
from threading import Event
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from ..errors import non_negative, whole_number

LONG_RUN = 3  # Seconds.

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# On a worker thread: whether the call that it works for has ended.
_call_ended: ContextVar[Event | None] = ContextVar("call_ended", default=None)


def clock() -> float:
    """The time in seconds, which every search reads between its steps.

    Ctrl-C and errors reach only one thread of a call, so this is also where the others stop.
    """
    if (ended := _call_ended.get()) and ended.is_set():
        raise CancelledError
    return perf_counter()


@dataclass(frozen=True)
class Budget:
    """Steps and seconds for each row, and the workers to spread rows over.

    With `show_progress` None, a bar appears once a run is long. `is_default` says that the user
    gave no `max_steps`, so that a search may choose its own.
    """

    max_steps: int
    time_limit: float | None = None
    n_jobs: int | None = None
    show_progress: bool | None = False
    is_default: bool = False

    @classmethod
    def parse(
        cls,
        max_steps: Any,
        time_limit: Any,
        n_jobs: Any,
        show_progress: bool | None,
        *,
        default: int,
    ) -> Budget:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ValueError(f"n_jobs must be a count of workers, or -1 for all, got {n_jobs!r}.")
        return cls(
            default if max_steps is None else whole_number("max_steps", max_steps, minimum=1),
            None if time_limit is None else non_negative("time_limit", time_limit),
            None if n_jobs is None else int(n_jobs),
            show_progress if _is_watched() else bool(show_progress),
            max_steps is None,
        )

    @property
    def workers(self) -> int:
        """How many joblib will run; without `n_jobs`, as many as its active settings say."""
        from joblib.parallel import get_active_backend

        backend = get_active_backend(prefer="threads")[0]
        count = self.n_jobs or get_active_backend()[1] or backend.default_n_jobs
        return int(backend.effective_n_jobs(count))

    def share(self, fraction: float) -> Budget:
        """A part of this budget, for extra work that shows no progress of its own."""
        seconds = None if self.time_limit is None else self.time_limit * fraction
        return Budget(math.ceil(self.max_steps * fraction), seconds, self.n_jobs)

    def for_one_of(self, directions: int) -> Budget:
        """The budget of one direction: a row's directions share its seconds, but not its steps."""
        if self.time_limit is None:
            return self
        return replace(self, time_limit=self.time_limit / directions)

    def deadline(self) -> float:
        """The `clock` reading at which a row that starts now has to stop."""
        return clock() + (math.inf if self.time_limit is None else self.time_limit)

    def map(
        self, work: Callable[[Piece], Result], pieces: Sequence[Piece], sizes: Sequence[int]
    ) -> list[Result]:
        """`work` on each piece of the batch, in order. `sizes` are their row counts."""
        if len(pieces) == 1 and not self.show_progress:
            return [work(pieces[0])]
        finished = []
        with (
            _shared_out(work, pieces, self.workers if len(pieces) > 1 else 1) as results,
            progress_bar(self.show_progress, sum(sizes)) as advance,
        ):
            for result, size in zip(results, sizes, strict=True):
                finished.append(result)
                advance(size)
        return finished


@contextmanager
def progress_bar(show: bool | None, rows: int | None) -> Iterator[Callable[[int], Any]]:
    """A function to call with each count of finished rows. With None, only a long run shows it."""
    if not (_is_watched() if show is None else show):
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=rows, desc="Explaining", unit="row", delay=0 if show else LONG_RUN) as bar:
        yield bar.update


def _is_watched() -> bool:
    """Whether a progress bar would go to a terminal or a notebook, and not to a log."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def _shared_out(
    work: Callable[[Piece], Result], pieces: Sequence[Piece], workers: int
) -> Iterator[Iterator[Result]]:
    """The results as they arrive. However the context is left, no thread goes on working."""
    if workers == 1:
        yield map(work, pieces)
        return
    from joblib import Parallel, delayed, wrap_non_picklable_objects
    from joblib.parallel import get_active_backend

    run = Parallel(workers, prefer="threads", return_as="generator")
    if not getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False):
        # joblib sends a large array to each worker once, but anything else with every piece.
        packed = pickle.dumps(wrap_non_picklable_objects(work, keep_wrapper=False))
        parcel = np.frombuffer(packed, np.uint8)
        yield run(delayed(_unpacked)(parcel, piece) for piece in pieces)
        return
    call_ended, started = Event(), []

    def on_thread(piece: Piece) -> Result:
        started.append(finished := Event())
        _call_ended.set(call_ended)
        try:
            clock()
            return work(piece)
        finally:
            finished.set()

    try:
        yield run(delayed(Context().run)(on_thread, piece) for piece in pieces)
    finally:
        call_ended.set()
        for finished in started:  # A thread puts the user's model back as it stops.
            finished.wait()


def _unpacked(parcel: np.ndarray, piece: Any) -> Any:
    return pickle.loads(parcel.data)(piece)
