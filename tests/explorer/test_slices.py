"""Finding rows, filtering them by any column, and comparing them with the rest."""

import numpy as np
import pandas as pd
import pytest

from captum_constrained import Explorer

from . import samples


@pytest.fixture
def analyst(explore):
    found, labels, others, _ = samples.loans()
    return explore(Explorer(found, labels, columns=found.inputs.join(others)))


@pytest.fixture
def table():
    found, labels, others, _ = samples.loans()
    results = {"predicted": found.predicted, "cost": found.distance, "explained": found.success}
    return found.inputs.join(others).assign(true=labels, **results).reset_index()


def check_selection(analyst, table, is_in):
    """The count, the list and the export cover these rows, which are compared with the rest."""
    rows = table[is_in]
    assert len(rows) and set(analyst.selected_rows()) == set(rows.index)
    assert analyst.text('#outcomes [aria-pressed="true"] .count') == f"{len(rows)}"
    assert sorted(analyst.export().row) == sorted(rows["index"])
    shown = [float(text.strip("%")) for text in analyst.texts("#comparison b")]
    for figures, side in zip((shown[:4], shown[4:]), (rows, table[~is_in]), strict=True):
        shares = [100 * side.explained.mean(), 100 * (side.true != side.predicted).mean()]
        assert figures[0] == len(side) and figures[1::2] == pytest.approx(shares, abs=0.51)
        assert figures[2] == pytest.approx(side.cost[side.explained].median(), rel=0.005)


def test_filters_narrow_one_another(analyst, table):
    analyst.filter_by("age", "<", "46")
    is_in = table.age < 46
    assert not table.explained[is_in].all()
    check_selection(analyst, table, is_in)
    analyst.filter_by("region", "≠", "South")
    is_in &= table.region.isin(["North", "Isles"])
    analyst.filter_by("applied", "≥", "2024-02")
    is_in &= table.applied >= "2024-02"
    check_selection(analyst, table, is_in)
    analyst.page.locator("#predicted").select_option(index=1)
    analyst.press("Correct")
    check_selection(
        analyst, table, is_in & table.eval("true == predicted == 'repaid late or never'")
    )

    analyst.press("Clear")
    analyst.filter_by("region", "is missing")
    check_selection(analyst, table, table.region.isna())


def test_a_row_is_found_by_its_id_or_any_cell(analyst, table):
    balance = table.iloc[:, 2]
    for typed, row in [("a1017", 17), ("#A1005", 5), ("C-00070", 10), (f"{balance[33]}", 33)]:
        analyst.look_up(typed)
        assert analyst.selected_rows() == [row] and analyst.text("#raw-name") == f"#A{1000 + row}"
    assert analyst.texts(".others th") == ["region", "customer", "applied", "status"]
    analyst.look_up("isle")
    check_selection(analyst, table, table.region == "Isles")

    analyst.press("Errors")
    right = table.index[table.true == table.predicted][0]
    analyst.look_up(table["index"][right])
    analyst.press("Show all 1")
    assert analyst.selected_rows() == [right]


def test_a_document_or_a_picture_is_found_by_its_words(explore):
    found, labels = samples.reviews()
    analyst = explore(Explorer(found, labels))
    analyst.look_up("Not Great")
    rows = [row for row, text in enumerate(found.inputs) if "not great" in text]
    assert sorted(analyst.selected_rows()) == rows
    assert "".join(analyst.texts(".document .sought")).startswith("not great")

    analyst = explore(Explorer(*samples.photos(), raw=[f"photo {n}.jpg" for n in "abcdef"]))
    analyst.look_up("e.jpg")
    assert analyst.selected_rows() == [4]


def test_a_columns_changes_are_totalled_across_directions(analyst):
    found = samples.loans()[0]
    changed = (found.counterfactual != found.inputs)[found.success].sum()
    analyst.press("Column totals")
    assert analyst.features()["count"].to_dict() == changed[changed > 0].to_dict()
    analyst.pick_feature("reason")
    has_changed = (found.counterfactual.reason != found.inputs.reason) & found.success
    assert set(analyst.selected_rows()) == set(np.flatnonzero(has_changed))


def test_headers_cannot_clash(explore):
    found, labels, *_ = samples.loans()
    names = ["status", "row", "before:age", "x", "x"]
    others = pd.DataFrame(np.arange(5) + np.zeros((len(found), 1), int), columns=names)
    saved = explore(Explorer(found, labels, columns=others)).export()
    assert saved.iloc[0, -5:].to_dict() == {
        **{f"other:{name}": value for value, name in enumerate(names[:4])},
        "other:x (2)": 4,
    }
    assert set(saved.status) == set(found.status)
    assert (saved["after:age"] == "").tolist() == (saved.status == "infeasible").tolist()
