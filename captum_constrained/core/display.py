"""An explanation in words, for terminals and notebooks."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any

from .containers import as_matrix, image_part

if TYPE_CHECKING:
    from .explanation import Explanation

MOST_ROWS = 20
MOST_CHANGES = 8


def as_text(explanation: Explanation) -> str:
    lines = [
        f"row {label}: {change}; {outcome} ({status}){' ' + reason if reason else ''}"
        for label, change, outcome, status, reason in _lines(explanation)
    ]
    return "\n".join([*lines, *_remainder(explanation)])


def as_html(explanation: Explanation) -> str:
    def line(cells: Any, tag: str) -> str:
        texts = (html.escape(str(cell)).replace(" -&gt; ", " &rarr; ") for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{t}</{tag}>' for t in texts) + "</tr>"

    head = line(("row", "change", "confidence", "status", ""), "th")
    body = "".join(line(cells, "td") for cells in _lines(explanation))
    note = "".join(f"<p>{text}</p>" for text in _remainder(explanation))
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{note}"


def _remainder(explanation: Explanation) -> list[str]:
    hidden = len(explanation) - MOST_ROWS
    if len(explanation) == 0:
        return ["An explanation of no rows."]
    return [f"... and {hidden:,} more rows; see to_frame() and summary()."] if hidden > 0 else []


def _lines(explanation: Explanation) -> list[tuple[Any, str, str, str, str]]:
    return [
        (row.index[0], describe_change(row), describe_outcome(row), row.status[0], row.reason[0])
        for row in explanation[:MOST_ROWS]
    ]


def describe_outcome(row: Explanation) -> str:
    """For example "good 0.41 -> 0.70"."""
    before, after = (
        _confidence(values[0], row.threshold[0], row.rising[0])
        for values in (row.confidence_before, row.confidence)
    )
    return f"{row.class_name(row.target[0])} {before} -> {after}"


def describe_change(row: Explanation) -> str:
    """For example "Amount 1500 -> 1100"."""
    count = len(row.changed_ids[0])
    if count == 0:
        return "no change"
    images = image_part(row.inputs) is not None
    if images or row.feature_mask is not None and row.feature_names is None:
        unit = "value" if row.feature_mask is None else "region" if images else "group"
        return f"{count:,} {unit}{'s' * (count != 1)} changed, distance {row.distance[0]:.3g}"
    changes = feature_changes(row)
    listed = [f"{name} {before} -> {after}" for _, name, before, after in changes[:MOST_CHANGES]]
    hidden = len(changes) - MOST_CHANGES
    return ", ".join(listed) + (f" and {hidden:,} more" if hidden > 0 else "")


def feature_changes(row: Explanation) -> list[tuple[int, str, str, str]]:
    """Position, name, old and new value of each changed feature, the largest change first."""
    before, after = as_matrix(row.inputs)[0], as_matrix(row.counterfactual)[0]
    sizes = abs(as_matrix(row.attribution)[0])
    columns = sorted(as_matrix(row.delta)[0].nonzero()[0], key=lambda column: -sizes[column])
    return [
        (column, feature_name(row, column), *_values(before[column], after[column]))
        for column in columns
    ]


def feature_name(explanation: Explanation, column: int) -> str:
    names = explanation.feature_names
    return f"x[{column}]" if names is None else str(names[column])


def _values(before: float, after: float) -> tuple[str, str]:
    """Two numbers with enough digits to show the step between them."""
    for digits in range(4, 18):
        shown = f"{before:.{digits}g}", f"{after:.{digits}g}"
        if shown[0] != shown[1] and "e+" not in "".join(shown):
            break
    return shown


def _confidence(value: float, threshold: float, rising: bool) -> str:
    """A confidence with the fewest digits that keep it on its own side of the threshold."""
    for digits in range(2, 9):
        shown = round(value, digits)
        sign = 1 if rising else -1
        same_side = (sign * shown >= sign * threshold) == (sign * value >= sign * threshold)
        looks_certain = shown in (0, 1) and abs(shown - value) > 1e-6
        if same_side and not looks_certain:
            break
    return f"{value:.{digits}f}"
