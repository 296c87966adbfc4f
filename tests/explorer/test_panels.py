"""Selecting, sorting, sharing and exporting, on made-up reviews."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from captum_constrained import Explorer

from . import samples
from .browser import Analyst
from .counts import check_explanations, check_features, holding, instances


@pytest.fixture
def analyst(explore):
    return explore(Explorer(*samples.reviews()))


@pytest.fixture
def table():
    return instances(*samples.reviews())


def test_every_instance_has_a_cell_and_a_descriptor(analyst, table):
    check_features(analyst, table)
    groups = check_explanations(analyst, table)
    rows = [row for group in groups for row in group["rows"]]
    red, _, blue = np.array([cell["colour"] for group in groups for cell in group["cells"]]).T
    is_positive = (table.predicted[rows] == "positive").to_numpy()
    assert ((blue > red) == is_positive).all()
    scores = samples.reviews()[0].confidence_before[rows]
    assert np.corrcoef(scores[is_positive], red[is_positive])[0, 1] < -0.99


def test_several_features_narrow_and_a_grey_one_starts_again(analyst, table):
    pair = table.terms[table.terms.map(len) == 2].value_counts().index[0]
    for name in pair:
        analyst.pick_feature(name)
    check_explanations(analyst, holding(table, *pair))
    check_features(analyst, holding(table, *pair))
    features = analyst.features()
    assert set(features.index[~features.greyed]) == set(holding(table, *pair).terms.explode())
    grey = features.index[features.greyed][0]
    analyst.pick_feature(grey)
    check_explanations(analyst, holding(table, grey))


def test_sorting_and_searching(analyst, table):
    analyst.press("Sort by number of wrong")
    assert analyst.features().errors.is_monotonic_decreasing
    analyst.press("Sort by number of wrong")
    assert analyst.features().errors.is_monotonic_increasing
    analyst.press("Sort by share predicted positive")
    words = table.explode("terms")
    ratios = (words.predicted == "positive").groupby(words.terms).mean()
    assert ratios[analyst.features().index].is_monotonic_decreasing
    analyst.press("Sort by name")
    assert analyst.features().index.tolist() == sorted(ratios.index)
    analyst.page.locator("#search").fill("RE")
    assert set(analyst.features().index) == {name for name in ratios.index if "re" in name}


@pytest.mark.parametrize(
    ("button", "query"),
    [
        ("Errors", "wrong"),
        ("Correct", "not wrong"),
        ("False positives", "wrong and predicted == 'positive'"),
        ("False negatives", "wrong and predicted == 'negative'"),
    ],
)
def test_filters(analyst, table, button, query):
    analyst.press(button)
    assert len(table.query(query))
    check_features(analyst, table.query(query))
    check_explanations(analyst, table.query(query))


def test_cells_are_picked_alone_or_together(analyst):
    groups = analyst.explanations()
    rows = [groups[0]["rows"][3], groups[1]["rows"][1]]
    analyst.pick_cell(0, 3)
    assert analyst.selected_rows() == rows[:1]
    analyst.pick_cell(1, 1, modifiers=["Control"])
    assert analyst.page.locator(".outline").count() == 2
    assert analyst.selected_rows() == rows and analyst.text("#raw-name") == f"#{rows[1]}"


def test_a_strip_has_its_features_in_place(analyst, table):
    found, row = samples.reviews()[0], table.index[table.terms.map(len) == 2][0]
    analyst.show(int(row))
    strip = analyst.page.locator('.descriptor[aria-selected="true"] .strip').bounding_box()
    picture = analyst.page.screenshot(clip={key: int(at + 0.5) for key, at in strip.items()})
    colours = np.array(Image.open(BytesIO(picture)).convert("RGB"), int)[9]
    places = np.arange(len(found.feature_names)) * len(colours) // len(found.feature_names)
    is_green = (colours[places] == (0, 135, 90)).all(1)
    removed, others = found.changed_ids[row], np.arange(len(places))
    others = others[np.abs(others[:, None] - removed).min(1) > 2]
    assert is_green[removed].all() and not is_green[others].any()
    is_dark = colours[places].sum(1) < 300
    assert (is_dark == found.present[[row]].toarray()[0])[others].all()


def test_back_and_a_shared_address(analyst, table, tab):
    word = table.terms.drop_duplicates().explode().mode()[0]
    analyst.pick_feature(word)
    tab.locator(".group .head").nth(1).click()
    picked, address = analyst.selected_rows(), tab.url
    tab.go_back()
    assert set(analyst.selected_rows()) == set(holding(table, word).index) > set(picked)
    tab.goto("about:blank")
    tab.goto(address)
    assert Analyst(tab).selected_rows() == picked
    tab.goto(address.partition("#")[0] + "#features=x&truth=7&sort=<b>&shown=1e9&where=%09")
    tab.reload()
    assert len(Analyst(tab).selected_rows()) == 150
    assert "features “x”, truth “7”, sort “<b>”" in analyst.text("#notice")


def test_the_whole_workflow_by_keyboard(analyst, table, tab):
    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)

    second = analyst.features().index[1]
    press("/", "ArrowDown", "ArrowDown", "Enter")
    groups = check_explanations(analyst, holding(table, second))
    press("Tab", "Tab", "Tab", "Space")
    assert analyst.selected_rows() == groups[0]["rows"]
    press("Tab", "End")
    assert analyst.text(".document") == samples.reviews()[0].inputs[groups[0]["rows"][-1]]
    press("s")
    assert tab.locator("#statistics").is_visible()
    press("Escape", "Escape", "Escape")
    assert len(analyst.selected_rows()) == 150


def test_the_export_is_the_selection(analyst):
    found, labels = samples.reviews()
    analyst.pick_feature("great")
    rows, saved = analyst.selected_rows(), analyst.export()
    assert saved.row.tolist() == rows and saved.true.tolist() == labels[rows].tolist()
    assert saved.text.tolist() == [found.inputs[row] for row in rows]
    assert saved.explanation.str.split("; ").map(set).tolist() == list(
        map(set, found[rows].changed)
    )
    np.testing.assert_allclose(saved.score_before, found.confidence_before[rows])
    np.testing.assert_allclose(saved.score_after, found.confidence[rows])


def test_without_labels(explore, table):
    analyst = explore(Explorer(samples.reviews()[0]))
    check_features(analyst, table.assign(wrong=False))
    assert analyst.texts("#outcomes button") == ["All150"] and "true" not in analyst.export()
    analyst.press("Statistics")
    analyst.page.locator(".pair", has_text="negative").click()
    negative = np.flatnonzero(samples.reviews()[0].predicted == "negative")
    assert set(analyst.selected_rows()) == set(negative)


def test_in_a_notebook_two_pages_keep_apart_and_leave_its_address_alone(tab, tmp_path, table):
    cell = Explorer(*samples.reviews())._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{cell}{cell}", encoding="utf-8")
    tab.goto((tmp_path / "notebook.html").as_uri())
    first, second = (Analyst(tab.locator("iframe").nth(n).content_frame) for n in range(2))
    first.pick_feature("great")
    assert len(first.export(tab)) == len(holding(table, "great"))
    assert len(second.selected_rows()) == 150 and "#" not in tab.url
    first.press("Back")
    assert len(first.selected_rows()) == 150


@pytest.mark.parametrize("size", [(390, 800), (700, 720), (960, 720), (2560, 1400)])
def test_the_layout_holds(analyst, tab, size):
    tab.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    assert tab.evaluate("document.documentElement.scrollWidth") <= size[0]
    for panel in tab.locator("main section").all():
        box = panel.bounding_box()
        assert box["width"] > 240 and box["height"] > 200
        assert panel.evaluate("(panel) => panel.scrollWidth <= panel.clientWidth")
