"""Motifs as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...errors import one_of, whole_number
from ..plots.canvas import Canvas
from .plot import plot_motifs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LISTED, MOST_DRAWN = 10, 6


@dataclass(frozen=True, eq=False, repr=False)
class Motifs:
    """What recurs in the regions that decisions rest on, numbered from 1.

    They are in order of how well each tells one predicted class from the rest, so a shortcut
    comes early. Pictures are (height, width, 3) colours from 0 to 1, and NaN past an image's edge.

    Attributes:
        table: A line for each motif. Its `kind` is "pattern", or a colour with the way in which
            the change shifts it. Of the `images` that rest on it, `errors` are predicted wrongly,
            if there are labels, and `in_class` are in its main `class`. `share` is that over all
            of the class's explained images.
        classes: `images`, `errors` and `share` for each motif in each predicted class.
        places: A line for each motif in each image: the `row`'s position in the result, the
            `likeness` up to 1, and a box in pixels, which may pass the image's edge.
        size: The images' height and width.
        class_names: The name of each class that was predicted.
        pictures: Each motif's crops, lined up and averaged.
        changes: The mean change in those crops, on grey.
        examples: For each motif, up to six crops by row, from the likest to the least like.
    """

    table: pd.DataFrame
    classes: pd.DataFrame
    places: pd.DataFrame
    size: tuple[int, ...]
    class_names: dict[Any, str]
    pictures: dict[int, np.ndarray]
    changes: dict[int, np.ndarray]
    examples: dict[int, dict[int, np.ndarray]]

    def __len__(self) -> int:
        return len(self.table)

    def of_class(self, label: Any) -> pd.DataFrame:
        """The motifs of one predicted class, given by number or by name, most telling first."""
        lines = self.classes[self.classes.predicted == self._class(label)]
        lines = lines.drop(columns=["predicted", "class"]).set_index("motif")
        return self.table[["kind"]].join(lines, how="right")

    def rows(self, motif: int) -> np.ndarray:
        """The positions of the images that rest on a motif, to index the result with."""
        if motif not in self.table.index:
            raise ValueError(f"There is no motif {motif!r}. See the index of `table`.")
        return self.places.row[self.places.motif == motif].to_numpy()

    def plot(self, label: Any = None, *, top: int | None = None, ax: Any = None) -> Figure:
        """Draw the first six motifs, or the `top` ones; with a `label`, those of that class."""
        top = MOST_DRAWN if top is None else whole_number("top", top, minimum=1)
        numbers = (self.table if label is None else self.of_class(label)).index
        name = None if label is None else self.class_names[self._class(label)]
        return plot_motifs(Canvas(ax), self, numbers[:top].tolist(), len(numbers), name)

    def shown(self) -> pd.DataFrame:
        """The first lines of `table`, for printing."""
        table = self.table.head(MOST_LISTED)
        return table.assign(share=table.share.map("{:.0%}".format))

    def _class(self, label: Any) -> Any:
        label = label.item() if hasattr(label, "item") else label
        one_of("label", label, [*self.class_names.values(), *self.class_names])
        return {name: number for number, name in self.class_names.items()}.get(label, label)

    def __repr__(self) -> str:
        return self.shown().to_string() if len(self) else "Nothing recurs in three images or more."

    def _repr_html_(self) -> str | None:
        return self.shown().to_html() if len(self) else None
