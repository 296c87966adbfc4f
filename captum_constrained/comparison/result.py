"""The result of `compare`."""

from __future__ import annotations

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from torch import Tensor

from ..errors import refuse_unknown
from ..problem.containers import as_array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LOWER_IS_BETTER = {
    "seconds": True,
    "confidence_left": True,
    "deletion": True,
    "insertion": False,
    "deletion_second_fill": True,
    "insertion_second_fill": False,
    "in_box": False,
    "agreement": False,
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several methods' explanations of the same images, and how each of them measures up.

    Attributes:
        images: (N, C, H, W) what was explained.
        target: (N,) the class explained in each image.
        confidence: (N,) the model's confidence in it.
        regions: (N, H, W) superpixel ids.
        heat: For each method, its (N, H, W) attribution, summed over channels.
        chosen: For each method, the (N, H, W) mask of its top regions.
        rows: The measures, with a line for each method and image; see `table`.
        curves: For each method, image and number of top regions, the share of confidence left with
            those hidden (`deletion`) and with only those shown (`insertion`), under both fills.
        class_names: Readable names of classes, if there are any.
    """

    images: Tensor
    target: np.ndarray
    confidence: np.ndarray
    regions: Tensor
    heat: dict[str, Tensor]
    chosen: dict[str, Tensor]
    rows: pd.DataFrame
    curves: pd.DataFrame
    class_names: Mapping[int, str] | None = None

    @property
    def table(self) -> pd.DataFrame:
        """Each method's mean over the images.

        The columns are `seconds`, `forward_passes` and `gradients` for one image; the number of
        top `regions`; `confidence_left`, the share of confidence that remains with those hidden;
        the mean of each of the four `curves`; `in_box`, the share of the top regions' area inside
        the boxes; and `agreement`, the intersection over union of two runs' top regions.
        """
        return self.rows.groupby("method", sort=False).mean()

    @property
    def best(self) -> dict[str, list[str]]:
        """For each measure, the methods that did best."""
        table = self.table
        scores = {
            measure: table[measure] * (-1 if lower else 1)
            for measure, lower in LOWER_IS_BETTER.items()
            if measure in table
        }
        return {name: list(each.index[each == each.max()]) for name, each in scores.items()}

    def plot(
        self,
        row: int | None = None,
        *,
        mean: Any = None,
        std: Any = None,
        ax: Any = None,
        **unknown: Any,
    ) -> Figure:
        """Draw each image beside each method's top regions, for up to 8 images or for one `row`.

        `mean` and `std` are those that the images were normalised with, if not ImageNet's. `ax` is
        as for `Explanation.plot`.
        """
        from ..result.plots.canvas import Canvas
        from ..result.plots.images import MOST_ROWS, displayable
        from .figures import plot_side_by_side

        refuse_unknown(unknown, self.plot)
        count, names = len(self.images), self.class_names or {}
        titles = [names.get(target, f"class {target}") for target in self.target.tolist()]
        shown = range(count)[:MOST_ROWS] if row is None else [range(count)[row]]
        pictures = {at: displayable(as_array(self.images[at]), mean, std) for at in shown}
        left, canvas = self.rows.confidence_left, Canvas(ax)
        figure = plot_side_by_side(canvas, pictures, titles, self.confidence, self.chosen, left)
        if row is None and count > MOST_ROWS:
            canvas.heading(f"The first {MOST_ROWS} of {count:,} images")
        return figure

    def plot_measures(self, *, ax: Any = None) -> Figure:
        """Draw `table` as bars, with a dot for each image."""
        from ..result.plots.canvas import Canvas
        from .figures import plot_measures

        return plot_measures(Canvas(ax), self.rows)

    def plot_curves(self, *, ax: Any = None) -> Figure:
        """Draw each method's mean deletion and insertion curves, under both fills."""
        from ..result.plots.canvas import Canvas
        from .figures import plot_curves

        return plot_curves(Canvas(ax), self.curves)

    def _verdicts(self) -> list[str]:
        return [f"best {measure}: {', '.join(names)}" for measure, names in self.best.items()]

    def __repr__(self) -> str:
        return "\n".join([self.table.to_string(float_format=_short), *self._verdicts()])

    def _repr_html_(self) -> str:
        verdicts = "<br>".join(map(html.escape, self._verdicts()))
        return f"{self.table.to_html(float_format=_short)}<p>{verdicts}</p>"


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
