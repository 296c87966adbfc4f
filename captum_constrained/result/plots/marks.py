"""What the plot of a signal or a volume marks in one row, and says about it."""

from __future__ import annotations

import textwrap

import numpy as np

from ...problem.containers import channels_first, each_input, form_of
from ...projectors.hiding import kind_of
from ..parts import drawn_part
from ..record import Record
from ..text import describe_change, describe_outcome
from .canvas import literal
from .images import most_changed

USUAL_TOP = 3


def marked(row: Record, top: int | None) -> np.ndarray:
    """A (C, ...) mask of the regions that were hidden or kept, or else that changed most."""
    keeps = row.kept_ids is not None
    sizes = drawn_part(row, row.attribution if keeps else row.delta)
    if row.feature_mask is not None:
        ids = drawn_part(row, row.feature_mask)
    elif row.is_removal and top is None:
        return sizes != 0
    else:
        part = each_input(row.inputs)[form_of(row.inputs)[1]].cpu()
        cut = kind_of(part).cut
        assert cut is not None
        ids = np.broadcast_to(channels_first(cut(part))[0].numpy(), sizes.shape)
    ids = ids - ids.min()
    chosen, _ = most_changed(ids, sizes[None], top or (ids.size if row.is_removal else USUAL_TOP))
    return np.isin(ids, chosen)


def mark_name(row: Record) -> str:
    return "kept" if row.kept_ids is not None else "hidden" if row.is_removal else "changed most"


def row_title(row: Record) -> str:
    outcome = describe_outcome(row).replace("->", "→")
    title = f"row {row.index[0]}: {describe_change(row)}; {outcome} ({row.status[0]})"
    return literal(textwrap.fill(title, 110, max_lines=2, placeholder="..."))
