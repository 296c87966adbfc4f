"""An explanation in words, for terminals and notebooks."""

from __future__ import annotations

import html
import math
import re
from itertools import pairwise
from typing import Any

import numpy as np

from ..problem.containers import as_cells, as_matrix
from ..problem.documents import as_document
from .parts import drawn_part, found_names, runs_of
from .question import in_words
from .record import Record

MOST_ROWS = 20
MOST_CHANGES = 8
LONGEST_NAME = 60
LONG_FRACTION = r"-?\d+\.\d{5,}(e-\d+)?"
# Keeps a notebook from reading dollar signs as mathematics.
NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'


def as_text(explanation: Record) -> str:
    lines = [
        f"row {label}: {change}; {outcome} ({status}){' ' + reason if reason else ''}"
        for label, change, outcome, status, reason in _lines(explanation)
    ]
    return "\n".join([*lines, *_remainder(explanation)])


def as_html(explanation: Record) -> str:
    def line(cells: Any, tag: str) -> str:
        texts = (html.escape(str(cell)).replace(" -&gt; ", " &rarr; ") for cell in cells)
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{t}</{tag}>' for t in texts) + "</tr>"
        )

    header = line(("row", "change", "confidence", "status", ""), "th")
    body = "".join(
        line(cells, "td") + _document(explanation, row)
        for row, cells in enumerate(_lines(explanation))
    )
    note = "".join(f"<p>{html.escape(text)}</p>" for text in _remainder(explanation))
    caption = f'<caption style="text-align:left">{html.escape(in_words(explanation))}</caption>'
    return f"<table {NO_MATHS}>{caption}<thead>{header}</thead><tbody>{body}</tbody></table>{note}"


def _document(explanation: Record, row: int) -> str:
    """A table line with the row's text, if it is one, in which the removed parts are marked."""
    style = 'style="text-align:left;white-space:pre-wrap"'
    if explanation.words is not None:
        return f"<tr><td></td><td colspan=4 {style}>{_marked_tokens(explanation[row])}</td></tr>"
    if explanation.spans is None:
        return ""
    text = as_document(getattr(explanation.inputs, "iloc", explanation.inputs)[row])
    cuts = [0, *explanation.spans[row].ravel().tolist(), len(text)]
    parts = [html.escape(text[start:end]) for start, end in pairwise(cuts)]
    parts[1::2] = [f"<mark><del>{part}</del></mark>" for part in parts[1::2]]
    return f"<tr><td></td><td colspan=4 {style}>{''.join(parts)}</td></tr>"


def _marked_tokens(row: Record) -> str:
    assert row.words is not None
    mark = "<mark><del>{}</del></mark>" if row.kept_ids is None else "<mark>{}</mark>"
    pairs = zip(map(html.escape, row.words[0]), as_matrix(row.attribution)[0], strict=True)
    return " ".join(mark.format(word) if is_found else word for word, is_found in pairs)


def _remainder(explanation: Record) -> list[str]:
    hidden = len(explanation) - MOST_ROWS
    if len(explanation) == 0:
        return ["An explanation of no rows."]
    lines = [f"... and {hidden:,} more rows; see to_frame() and summary()."] * (hidden > 0)
    ranges, proved = explanation.ranges, explanation.ranges_proved
    if ranges is not None and proved is not None and any(ranges[~proved]):
        lines.append("Ranges were tried at sampled points, and are not proved.")
    reasons = () if explanation.why_not_exact is None else explanation.why_not_exact.tolist()
    return lines + [f"Searched by scores alone. {why}" for why in dict.fromkeys(reasons) if why]


def _lines(explanation: Record) -> list[tuple[Any, str, str, str, str]]:
    return [
        (row.index[0], _as_advice(row), describe_outcome(row), row.status[0], row.reason[0])
        for row in explanation[:MOST_ROWS]
    ]


def _as_advice(row: Record) -> str:
    """A failed row holds an attempt, which must not be read as the answer."""
    is_attempt = not row.success[0] and len(row.changed_ids[0]) > 0
    return "tried in vain: " * bool(is_attempt) + describe_change(row)


def describe_outcome(row: Record) -> str:
    """For example "good 0.41 -> 0.70, now good"."""
    parts = [f"{row.target_name()} {describe_confidence(row)}", describe_class(row)]
    if row.raw_output is not None:
        parts.append("raw output {:.4g} -> {:.4g}".format(*row.raw_output[0]))
    if row.others_confidence is not None:
        shown = (stated_confidence(row, value) for value in row.others_confidence[0])
        parts.append(
            f"by the other model{'s' * (row.others_confidence.size > 1)} {_listed([*shown])}"
        )
    if row.refit_share is not None and row.success[0]:
        parts.append(f"accepted by {row.refit_share[0]:.0%} of unseen refits")
    return ", ".join(filter(None, parts))


def describe_class(row: Record) -> str:
    """For example "now Cardigan"; empty if nothing changed or the model has no classes."""
    after = row.predicted_after[0]
    if row.task == "regression" or len(row.changed_ids[0]) == 0 or after is None:
        return ""
    return f"{'still' if after == row.predicted[0] else 'now'} {row.decision_name(after)}"


def describe_confidence(row: Record) -> str:
    before, after = (stated_confidence(row, x[0]) for x in (row.confidence_before, row.confidence))
    return f"{before} -> {after}"


def stated_confidence(found: Record, value: float, row: int = 0) -> str:
    """A confidence with the fewest digits that keep it on its own side of the row's threshold."""
    threshold, sign = found.threshold[row], 1 if found.rising[row] else -1
    if math.isnan(threshold) and len(found.classes or ()) == 2:
        threshold = 0.5  # Where most decisions between two classes turn.
    for digits in range(2, 9):
        shown = round(value, digits)
        same_side = (sign * shown >= sign * threshold) == (sign * value >= sign * threshold)
        looks_certain = shown in (0, 1) and abs(shown - value) > 1e-6
        if same_side and not looks_certain:
            break
    return f"{value:.{digits}f}"


def describe_change(row: Record) -> str:
    """For example "Amount 1500 -> 1100"."""
    count = len(row.changed_ids[0])
    if names := found_names(row):
        names = names if row.words is None else [*map(_quoted, names)]
        return f"{'remove' if row.kept_ids is None else 'keep only'} {_listed(names)}"
    if row.kept_ids is not None:
        return _describe_kept(row, row.kept_ids[0].tolist())
    if row.derived and row.shortened is not None:
        return _describe_with_derived(row)
    if count == 0:
        return "no change"
    if row.present is not None:
        names = removed_names(row) if row.spans is None else [*map(_quoted, removed_names(row))]
        return f"remove {_listed(names)}"
    if row.shortened is None:
        if row.is_removal and row.distance[0] == count:
            return f"hide {_counted(row, count)}{_times(row, row.changed_ids[0])}"
        return f"{_counted(row, count)} changed, distance {row.distance[0]:.3g}"
    return _listed(
        [f"{name} {before} -> {after}" for _, name, before, after in feature_changes(row)]
    )


def _describe_with_derived(row: Record) -> str:
    """For example "Amount 1500 -> 1100 (so ltv 0.9 -> 0.66)"."""
    changes = feature_changes(row)
    own = [f"{name} {old} -> {new}" for at, name, old, new in changes if at not in row.derived]
    following = {name: _briefly(old, new) for at, name, old, new in changes if at in row.derived}
    text = _listed(own) or "no change"
    if following and has_ranges(row, 0):  # Their new values hold at only one point of the ranges.
        return f"{text} ({_listed([*following])} to match)"
    moves = [f"{name} {old} -> {new}" for name, (old, new) in following.items()]
    return text + (f" (so {_listed(moves)})" if moves else "")


def has_ranges(found: Record, row: int) -> bool:
    return found.ranges is not None and bool(found.ranges[row])


def _briefly(old: str, new: str) -> tuple[str, str]:
    """Two values with long fractions cut short, as far as they stay distinct."""
    for digits in range(4, 17):
        first, second = (
            f"{float(text):.{digits}g}" if re.fullmatch(LONG_FRACTION, text) else text
            for text in (old, new)
        )
        if first != second and "e+" not in first + second:
            return first, second
    return old, new


def _describe_kept(row: Record, kept: list[int]) -> str:
    if not kept:
        return "keep nothing"
    if row.shortened is not None and row.feature_mask is None:
        return f"keep only {_listed([feature_name(row, feature) for feature in kept])}"
    total = _counted(row, len(kept) + len(row.changed_ids[0]))
    return f"keep {len(kept):,} of {total}{_times(row, kept)}"


def _counted(row: Record, count: int) -> str:
    region = {None: row.group_name, "signal": "window"}.get(row.form, "region")
    return f"{count:,} {'value' if row.feature_mask is None else region}{'s' * (count != 1)}"


def _times(row: Record, ids: Any) -> str:
    """For a signal, the samples that these windows cover, such as ", at 40-59"."""
    if row.form != "signal" or row.feature_mask is None:
        return ""
    runs = runs_of(np.isin(drawn_part(row, row.feature_mask), ids).max(0))
    return f", at {_listed([f'{start}-{end - 1}' for start, end in runs])}" if len(runs) else ""


def removed_names(row: Record) -> list[str]:
    return [feature_name(row, feature) for feature in row.changed_ids[0].tolist()]


def _listed(changes: list[str]) -> str:
    hidden = len(changes) - MOST_CHANGES
    return ", ".join(changes[:MOST_CHANGES]) + (f" and {hidden:,} more" if hidden > 0 else "")


def _quoted(name: str) -> str:
    return '"' + (name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "...") + '"'


def feature_changes(row: Record) -> list[tuple[int, str, str, str]]:
    """Position, name, old and new value of each changed feature, the largest change first."""
    before, after = as_cells(row.inputs), as_cells(row.counterfactual)
    short = None if row.shortened is None else row.shortened[0]
    sizes = abs(as_matrix(row.attribution)[0])
    changes = []
    for column in sorted(as_matrix(row.delta)[0].nonzero()[0], key=lambda column: -sizes[column]):
        new = after[column]
        is_fraction = isinstance(new, float | np.floating) and new != round(new)
        if is_fraction and short is not None and not np.isnan(short[column]):
            new = type(new)(short[column])
        ends = row.range_of(0, column)
        text = _exact(new) if ends is None else _interval(ends, after[column], new)
        changes.append((column, feature_name(row, column), _exact(before[column]), text))
    return changes


def _interval(ends: tuple[Any, Any], exact: Any, short: Any) -> str:
    """For example "900 to 1100". An end at the answer is shown short, if that is inside."""
    low, high = ends
    if short != exact and low <= short <= high:
        low, high = (short if end == exact else end for end in ends)
    if low == -math.inf or high == math.inf:
        if low == -math.inf and high == math.inf:
            return "any value"
        return f"{_exact(low)} or more" if high == math.inf else f"{_exact(high)} or less"
    return _exact(low) if low == high else f"{_exact(low)} to {_exact(high)}"


def feature_name(explanation: Record, column: int) -> str:
    names = explanation.feature_names
    return f"x[{column}]" if names is None else str(names[column])


def _exact(value: Any) -> str:
    """Text that reads back as the same value."""
    if value is None or type(value).__name__ == "NAType" or value != value:
        return "missing"
    if not isinstance(value, float | np.floating):
        return str(value)
    return "0" if value == 0 else str(value).removesuffix(".0")
