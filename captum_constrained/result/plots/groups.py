"""Groups of rows side by side: who has no recourse, and what it costs the rest."""

from __future__ import annotations

import textwrap

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .canvas import DOWN, OTHER, UP, Canvas, literal


def plot_groups(canvas: Canvas, table: pd.DataFrame, top: int) -> Figure:
    """The `groups` of a summary, or the `top` largest of them."""
    shown = table[table.rows.rank(method="first", ascending=False) <= top]
    places, failed = range(len(shown)), shown.infeasible + shown.not_found
    needed = failed + shown.changed
    ((shares, costs),) = canvas.panels(9, 1.7 + 0.34 * max(len(shown), 2), 1, 2, sharey=True)

    proved, unproved = shown.infeasible / needed, shown.not_found / needed
    shares.barh(places, proved.fillna(0), color=DOWN, label="proved impossible")
    bars = shares.barh(places, unproved.fillna(0), left=proved.fillna(0), color=OTHER)
    bars.set_label("no change found")
    counts = [
        f"{some / all_:.0%} ({some:,} of {all_:,})" if all_ else "none needs a change"
        for some, all_ in zip(failed, needed, strict=True)
    ]
    shares.bar_label(bars, counts, padding=3, fontsize=9)
    widest = shown.without_recourse.fillna(0).max() or 1
    shares.set(title="Without recourse", xlabel="of the rows that need a change")
    shares.set_xlim(0, 1.6 * widest)  # Room for the counts.
    shares.set_xticks([tick for tick in shares.get_xticks() if tick <= min(1, 1.6 * widest)])
    shares.xaxis.set_major_formatter(PercentFormatter(1))
    shares.set_yticks(places, list(map(_name, shown.index)))
    shares.set_ylim(len(shown) - 0.4, -0.6)

    costs.hlines(places, shown.cost_q1, shown.cost_q3, color=UP, linewidth=5, alpha=0.35)
    costs.plot(shown.median_cost, places, "o", color=UP)
    for place, median in enumerate(shown.median_cost):
        costs.annotate(
            f"{median:.3g}",
            (median, place),
            (0, 5),
            textcoords="offset points",
            ha="center",
            fontsize=9,
        )
    costs.set(title="Cost among the rest", xlabel="distance: median and middle half")
    costs.set_xlim(left=0)
    for axes in (shares, costs):
        axes.tick_params(left=False)
        axes.spines[["top", "right"]].set_visible(False)
    canvas.legend("outside lower left", 2)
    if len(shown) < len(table):
        canvas.heading(f"The {len(shown)} largest of {len(table):,} groups")
    return canvas.figure


def _name(group: object) -> str:
    text = ", ".join(map(str, group)) if isinstance(group, tuple) else str(group)
    return literal(textwrap.shorten(text, 40, placeholder="...") if " " in text else text[:40])
