"""One row's problem, with categories of many levels numbered by rank."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...models.trees.ranks import Ranks
from ..program.instance import Answer, RowProblem, copied


def usable_in(ranks: Ranks, row: RowProblem, is_label: np.ndarray) -> Ranks:
    """These ranks, or none if a cost or a rule reads a column's codes as numbers."""
    fits = all(is_label[at] and at not in row.inequality_columns for at in ranks.by_column)
    return ranks if fits else Ranks({})


def restated(ranks: Ranks, row: RowProblem) -> RowProblem:
    if not ranks.by_column:
        return row
    features, choices, given = copied(row.features), row.choices.copy(), row.repair
    features["origin"], features["anchor"] = (
        ranks.ranked(features[field]) for field in ("origin", "anchor")
    )
    for column, (codes, by_code) in ranks.by_column.items():
        feature = features[column]
        first = feature["first_choice"]
        listed = choices[first : feature["stop_choice"]]
        in_box = listed[(listed >= feature["low"]) & (listed <= feature["high"])]
        kept = np.sort(by_code[np.isin(codes, in_box)])
        listed[: len(kept)], feature["stop_choice"] = kept, first + len(kept)
        feature["low"], feature["high"] = 0, len(codes)

    def repair(point: np.ndarray, problem: RowProblem) -> np.ndarray | None:
        found = given and given(ranks.unranked(point), problem)
        return None if found is None else ranks.ranked(found)

    return replace(row, features=features, choices=choices, repair=given and repair)


def restored(ranks: Ranks, answer: Answer) -> Answer:
    if not ranks.by_column or answer.point is None:
        return answer
    return replace(answer, point=ranks.unranked(answer.point))
