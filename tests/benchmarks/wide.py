"""Every explainer with every family of projectors, at every size, on one thread.

    python -m tests.benchmarks.wide [PART ...] [--cap SECONDS] [--rows N] [--only TEXT] [--cpu]

A cell is the time of one call. "> 5 s" means that the call was stopped at the cap, and "(> 5 s)"
that it was not started, since the smaller batch before it implies as much. A percentage is the
share of rows that `explain` answered or proved infeasible, where that is not all of them.
Lines that are long by nature have a few times the cap, and say so when they reach it.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import time
import warnings

from tests.benchmarks import (
    wide_advice,
    wide_commands,
    wide_media,
    wide_memory,
    wide_regions,
    wide_tables,
)
from tests.benchmarks.wide_timer import Timer

PARTS = {
    "start-up": wide_commands.start_up,
    "tables": wide_tables.families,
    "large": wide_tables.ten_times,
    "advice": wide_advice.advice,
    "threads": wide_tables.threads,
    "images": wide_media.images,
    "regions": wide_regions.regions,
    "text": wide_media.text,
    "memory": wide_memory.largest,
    "commands": wide_commands.commands,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--cap", type=float, default=5, help="seconds for a cell (default: 5)")
    parser.add_argument("--rows", type=int, default=2000, help="the largest batch (default: 2000)")
    parser.add_argument("--only", default="", help="run the lines whose label holds this text")
    parser.add_argument("--cpu", action="store_true", help="count the main thread's CPU time")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    timer, start = Timer(options.cap, options.only, options.cpu, options.rows), time.perf_counter()
    for part in options.parts or PARTS:
        began = time.perf_counter()
        PARTS[part](timer)
        print(f"({part}: {time.perf_counter() - began:.0f} s)")
    print(f"\nAll parts: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
