"""Every result as a table of changes, and as JSON."""

import json

import numpy as np
import pytest

from captum_constrained import __version__

from .case import cells, differ
from .cases import every_case


@every_case
def test_the_changes_are_the_cells_that_differ(case):
    found = case.found
    table, moved = found.changes(), found[found.success]
    assert table.columns.tolist() == [
        "row",
        "column",
        "old",
        "new",
        *["low", "high"] * bool(case.ranges),
        *["derived"] * bool(found.derived),
    ]
    if found.tokens is not None or found.words is not None:
        assert set(table.old) == {word for words in moved.changed for word in words}
        return
    old, new = cells(moved.inputs), cells(moved.counterfactual)
    rows, columns = differ(old, new).nonzero()
    names = found.feature_names or [f"x[{column}]" for column in range(old.shape[1])]
    listed = table.set_index(["row", "column"]).new.to_dict()
    expected = {
        (moved.index[row], str(names[column])): new[row, column]
        for row, column in zip(rows, columns, strict=True)
    }
    assert len(table) == len(rows) and listed == expected


@every_case
def test_the_json_is_strict_and_whole(case):
    found = case.found
    read = json.loads(found.to_json(), parse_constant=pytest.fail)
    assert (read["version"], read["question"]) == (__version__, found.question)
    assert all(rules in found.question for rules in read["rules"])
    assert [row["status"] for row in read["rows"]] == found.status.tolist()
    distances = [np.inf if row["distance"] is None else row["distance"] for row in read["rows"]]
    assert distances == np.nan_to_num(found.distance, nan=np.inf, posinf=np.inf).tolist()
    assert sum(len(row["changes"]) for row in read["rows"]) == len(found.changes())
    assert json.loads(found[:0].to_json())["rows"] == []
