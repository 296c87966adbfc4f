"""Timing the wide benchmark's cells under a cap, and printing them as they finish."""

import signal
import statistics
import threading
import time
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

import numpy as np
import psutil

LABEL, CELL = 40, 15
REPEAT_BELOW = 0.1  # Seconds; a quicker call is repeated, and the median taken.


class OverCap(BaseException):
    """Like Ctrl-C, it is not an Exception, so nothing on the way out catches it."""


@dataclass(frozen=True)
class Timer:
    cap: float
    only: str
    cpu: bool
    rows: int  # In the largest batch.

    def times(self, factor):
        return replace(self, cap=factor * self.cap)

    def heading(self, title, *columns):
        print(f"\n{title:<{LABEL}}" + "".join(f"{column:>{CELL}}" for column in columns))

    def heading_by_size(self, title, *columns):
        """The heading of lines that time `explain` and `attribute`; returns their sizes."""
        sizes = 1, 100, self.rows
        titles = [f"explain {size:,}" for size in sizes] + [f"attr. {size}" for size in sizes[:2]]
        self.heading(title, *titles, *columns)
        return sizes

    def wants(self, *labels):
        return any(self.only in label for label in labels)

    def show(self, label, *cells):
        print(f"{label:<{LABEL}}" + "".join(f"{cell:>{CELL}}" for cell in cells), flush=True)

    def line(self, label, calls, rows, sizes, memory=False, first=False, **options):
        """Time each of `calls` on the first rows, for each size; then the memory that they took.

        With `first`, a call on one row comes before those, and is not repeated.
        """
        if not self.wants(label):
            return
        cells = []
        if first:
            patient = self.times(2)
            seconds, _ = patient.measure(lambda: calls[0](rows[:1], **options), most=1)
            cells.append(patient.written(seconds))
        with _peak_memory() if memory else nullcontext([]) as peak:
            for place, call in enumerate(calls):
                own = sizes[:2] if place else sizes  # The largest batch is for the first call only.
                cells += self._by_size(lambda n, call=call: call(rows[:n], **options), own)
        self.show(label, *cells, *peak)

    def once(self, label, call):
        """Show the time and the memory of a call, and return its result."""
        if not self.wants(label):
            return None
        with _peak_memory() as peak:
            seconds, result = self.measure(call)
        self.show(label, self.written(seconds) + _share_decided(result), *peak)
        return result

    def _by_size(self, call, sizes):
        cells, fixed, per_row = [], 0.0, 0.0
        for size in sizes:
            # A large batch can cost far less a row, so only a hopeless one is left out.
            if per_row * size > 5 * self.cap:
                cells.append(f"(> {self.cap:g} s)")
                continue
            seconds, result = self.measure(lambda size=size: call(size))
            cells.append(self.written(seconds) + _share_decided(result))
            if size > 1 or seconds == np.inf:
                per_row = (seconds - fixed) / size
            else:
                fixed = seconds
        return cells

    def measure(self, call, most=5):
        """Seconds, which are inf past the cap, and the call's result."""
        clock, times = time.thread_time if self.cpu else time.perf_counter, []
        while len(times) < most and (not times or min(times) < REPEAT_BELOW):
            try:
                with self._capped():
                    start = clock()
                    result = call()
                    times.append(clock() - start)
            except OverCap:
                return np.inf, None
        return statistics.median(times), result

    def written(self, seconds):
        if seconds == np.inf:
            return f"> {self.cap:g} s"
        return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"

    @contextmanager
    def _capped(self):
        def stop(*_):
            raise OverCap

        kind = signal.ITIMER_PROF if self.cpu else signal.ITIMER_REAL
        signal.signal(signal.SIGPROF if self.cpu else signal.SIGALRM, stop)
        signal.setitimer(kind, self.cap)
        try:
            yield
        finally:
            signal.setitimer(kind, 0)


def _share_decided(result):
    status = getattr(result, "status", None)
    if status is None or not (status == "not_found").any():
        return ""
    return f" {np.floor(100 * np.mean(status != 'not_found')):.0f}%"


@contextmanager
def _peak_memory():
    """Yields a list that ends up holding the most that the process grew, sampled every 5 ms."""
    process, done, result = psutil.Process(), threading.Event(), []
    seen = [process.memory_info().rss]

    def sample():
        while not done.wait(0.005):
            seen.append(process.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield result
    finally:
        done.set()
        sampler.join()
    result.append(f"+{(max(seen) - seen[0]) / 1e6:.0f} MB")
