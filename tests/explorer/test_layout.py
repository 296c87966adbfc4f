"""Whether each kind of page can be read in a small window and in a large one."""

from dataclasses import replace

import pytest

from captum_constrained import Explorer

from . import samples

# What sticks out of the panel or the bar that holds it.
OVERHANGING = """() => [
  ...document.querySelectorAll(".chip, .class, .segments, .score, .mends, img"),
]
  .filter((part) => {
    const frame = part.closest("section, #toolbar, #query, #legend")?.getBoundingClientRect();
    return frame && part.getBoundingClientRect().right > Math.min(frame.right, innerWidth) + 1;
  })
  .map((part) => part.textContent)"""
IS_WHOLE = "(parts) => parts.map((part) => part.scrollWidth <= part.clientWidth)"
WIDTHS = "(parts) => parts.map((part) => part.getBoundingClientRect().width)"


def at_each_width(tab):
    for width, height in [(900, 720), (1280, 720), (1920, 1080)]:
        tab.set_viewport_size({"width": width, "height": height})
        tab.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        assert tab.evaluate(OVERHANGING) == []
        yield width


def test_long_names_stay_apart_and_chips_stay_in(explore, tab):
    found, labels, others, _ = samples.loans()
    analyst = explore(Explorer(found, labels, columns=others))
    for column in found.inputs.columns[:3]:
        analyst.filter_by(column, ">", "20")
    for _ in at_each_width(tab):
        telling = tab.locator("body :is(.own, .way, .wrapped > div)").evaluate_all(IS_WHOLE)
        assert len(telling) > 4 and all(telling)
        assert min(tab.locator(".descriptor .class").evaluate_all(WIDTHS)) > 80


def test_a_short_name_leaves_its_values_whole(explore, tab):
    explore(Explorer(*samples.letters()[:2])).filter_by("ink", "≠", "1234.5678")
    for _ in at_each_width(tab):
        assert all(tab.locator(".way").evaluate_all(IS_WHOLE))


def test_pictures_are_large(explore, tab):
    explore(Explorer(*samples.photos()))
    for _ in at_each_width(tab):
        assert min(tab.locator(".pictures img").evaluate_all(WIDTHS)) > 140


@pytest.mark.parametrize("form", ["{}", "the capital letter {}"])
def test_the_headers_of_a_large_matrix_stay_in_view(explore, tab, form):
    found, labels, _ = samples.letters()
    named = replace(found, class_names={label: form.format(label) for label in found.classes})
    explore(Explorer(named, labels)).press("Statistics")
    matrix = tab.locator(".matrix")
    for _ in at_each_width(tab):
        matrix.locator("button").last.scroll_into_view_if_needed()
        dialog, title = (
            tab.locator(f"#statistics{part}").bounding_box() for part in ("", " header")
        )
        column, row = (matrix.locator(f"[scope={it}]").last.bounding_box() for it in ("col", "row"))
        assert column["y"] >= title["y"] + title["height"] and row["x"] >= dialog["x"]
        assert column["x"] + column["width"] <= dialog["x"] + dialog["width"]


def test_each_key_that_help_names_works(explore, tab):
    analyst = explore(Explorer(*samples.reviews()))
    targets = {"/": "#search:focus", "f": "#lookup:focus", "s": "#statistics", "?": "#help"}
    assert {key for key in analyst.texts("kbd") if key.isascii() and len(key) == 1} == set(targets)
    for key, target in targets.items():
        tab.keyboard.press(key)
        assert tab.locator(target).is_visible()
        tab.keyboard.press("Escape")
        tab.evaluate("document.activeElement.blur()")
