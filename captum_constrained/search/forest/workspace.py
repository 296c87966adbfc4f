"""Python's handle on a compiled search."""

from __future__ import annotations

import math

import numpy as np

from ...models.estimator.links import CONTRAST, Condition
from ...models.trees.ensemble import Ensemble
from ...problem.budget import clock
from ...problem.tolerances import SCORE_SAFETY
from ..program.features import FEATURE
from ..program.instance import RowProblem
from .kernel import state as layout
from .kernel.search import advance
from .kernel.state import BINS, PAUSED

# Work is counted in roughly the cost of visiting one tree node.
WORK_PER_STEP = 1000
SLICE = 100 * WORK_PER_STEP  # Work between checks of the clock, when Ctrl-C can also act.


class Workspace:
    """The arrays for searching one forest, reused from row to row by one thread."""

    def __init__(self, ensemble: Ensemble, like: RowProblem) -> None:
        width, trees, outputs = ensemble.width, len(ensemble.roots), len(ensemble.bases) + 1
        self.ensemble = ensemble
        self._goal: Condition | None = None
        self.features = np.zeros(width, FEATURE)
        self._feature_bytes = self.features.view(np.uint8).data
        self.best, self.outputs = np.zeros(width), np.zeros(outputs)
        self.contrasts = np.zeros(outputs, CONTRAST)
        self._run = np.zeros(1, layout.RUN)
        self.run = self._run[0]
        self.run["divisor"], self.run["tree_depth"] = ensemble.divisor, ensemble.depth
        self._own = {name: np.array(getattr(like, name)) for name in _PER_ROW}
        self.choices = self._own["choices"]
        self._formulas = like.derived.records.copy()
        arrays = {
            **{name: getattr(ensemble, name) for name in layout.FIELDS[:5]},
            **self._own,
            "formulas": self._formulas,
            "program": like.derived.program,
            "reach": np.zeros((2, width)),
            **{name: np.zeros(width) for name in ("point", "totals")},
            "run": self._run,
            "features": self.features,
            "best": self.best,
            "contrasts": self.contrasts,
            "in_group": np.zeros(width, np.int32),
            "marks": np.zeros(width, bool),
            "outputs": self.outputs,
            "mix": np.zeros(outputs),
            **{name: np.zeros(trees) for name in ("floors", "current")},
            "conditions": np.empty(16384, layout.CONDITION),
            "leaves": np.empty(8192, layout.LEAF),
            "trail": np.empty(256, layout.UNDO),
            "frames": np.empty(256, layout.FRAME),
            **{
                name: np.zeros((2 * width, BINS), np.float32)
                for name in ("gains", "tree_gains", "edge_gains")
            },
            "spare": np.empty((3, BINS), np.float32),
            "dearest": np.empty(2 * width, np.int32),
            "moves": np.empty(32768, layout.MOVE),
            "edges": np.empty((2 * width, BINS)),
            "slots": np.empty((2, 2 * width), np.int32),
            "table": np.empty((width + 1, BINS), np.float32),
        }
        self.state = layout.new_state(tuple(arrays[name] for name in layout.FIELDS))

    def load(self, row: RowProblem) -> None:
        """Take up a row, with no incumbent and no work done."""
        self._feature_bytes[:] = row.features.tobytes()  # NumPy copies records field by field.
        if row.derived.formulas:
            self._formulas[:] = row.derived.records
        for name, array in self._own.items():
            if array.size:
                array[...] = getattr(row, name)
        run = self.run
        run["norm"], run["most"], run["opaque"] = row.norm, row.most, row.repair is not None
        # The kernel cannot read tables. It prunes as if each added its least, and then asks.
        for _, amounts in row.tables.values():
            self._own["inequality_bounds"] -= amounts.min(1)
            run["opaque"] = True
        run["best"] = run["doubt"] = run["most_gathering"] = math.inf
        run["work"] = 0

    def aim(self, goal: Condition) -> None:
        if goal is self._goal:
            return
        self._goal, run, count = goal, self.run, len(goal.contrasts)
        self.contrasts[:count] = goal.contrasts
        run["contrasts"], run["mode"], run["noise"] = count, goal.mode, goal.noise
        run["slack"] = goal.noise + SCORE_SAFETY * self.ensemble.magnitude + 1e-200

    def advance(self, until: int, deadline: float) -> int:
        """Search on, and return the status. It is `PAUSED` once work or time has run out."""
        while (status := advance(self.state, min(until, self.run["work"] + SLICE))) == PAUSED:
            if self.run["work"] >= until or clock() > deadline:
                break
        return status

    @property
    def steps(self) -> int:
        return math.ceil(self.run["work"] / WORK_PER_STEP)


_PER_ROW = (
    "choices",
    "inequalities",
    "inequality_bounds",
    "inequality_columns",
    "centers",
    "radii",
)
