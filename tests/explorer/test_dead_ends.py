"""No count, word, key or address leads nowhere."""

from pathlib import Path

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from captum_constrained import Explorer, RemovalAttribution

from . import samples
from .browser import Analyst

WALK = (Path(__file__).parent / "walk.js").read_text(encoding="utf-8")
PAGES = {
    "reviews": lambda: (Explorer(*samples.reviews()), ["great", "co", "rude", "risotto", "#7"]),
    "letters": lambda: (Explorer(*samples.letters()[:2]), ["8", "ink", "h", "12", "width ↑"]),
    "loans": lambda: (
        Explorer(*samples.loans()[:2], columns=samples.loans()[2]),
        ["26", "north", "reason", "2024-03", "A1007", "1500"],
    ),
    "digits": lambda: (Explorer(*samples.digits(), shape=(8, 8)), ["3", "true", "class 8"]),
}


@pytest.mark.parametrize("kind", PAGES)
def test_random_clicks_and_keys_give_the_rows_that_each_count_promises(explore, tab, kind):
    explorer, words = PAGES[kind]()
    explore(explorer)
    for seed in range(1, 11):
        walk = tab.evaluate(WALK, {"seed": 7919 * seed, "steps": 40, "words": words})
        assert walk["fault"] is None and len(set(walk["taken"])) > 8
        tab.evaluate("document.querySelector('#query .link')?.click()")


def explain(texts):
    known = ["fun", "unfunny", "funky", "dull", "fund", "plot"]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(known, [1, 1, 1, 0, 0, 0])
    model[-1].coef_[0], model[-1].intercept_[0] = [-2, 2, 0, 2, 0, 2], -1
    return RemovalAttribution(model).explain(texts, max_size=2)


def test_enter_picks_the_word_that_was_typed_and_no_other(explore):
    found = explain(["unfunny", "unfunny", "fun plot", "funky fund", "dull"])
    analyst = explore(Explorer(found, [0, 0, 1, 1, 0]))
    for typed, picked in [("FUN", ["fun"]), ("unf", ["unfunny"]), ("funn", []), ("fund", [])]:
        analyst.pick_feature(typed)
        assert analyst.texts("#query .name") == picked
        if picked:
            analyst.press("Clear")
    assert "No explanation uses “fund”" in analyst.text("#search-note")
    analyst.press("Find it in 1 document")
    assert analyst.selected_rows() == [3] and analyst.texts(".document .sought") == ["fund"]

    analyst.press("Clear")
    analyst.press("Errors")
    analyst.page.locator("#search").fill("fun")
    assert "outside the filters" in analyst.text("#search-note")
    analyst.pick_feature("fun")
    assert analyst.selected_rows() == [2]


def test_a_word_keeps_its_review_open_and_is_scrolled_to(explore):
    filler = "and so on\n" * 400
    analyst = explore(Explorer(explain(["plot fun", f"fun {filler} plot funky {filler}", "dull"])))

    def is_in_view(word):
        box = analyst.page.locator(".document").get_by_text(word, exact=True).bounding_box()
        top = analyst.page.locator("#detail .summary").bounding_box()
        return top["y"] + top["height"] <= box["y"] < 640

    analyst.show(1)
    assert is_in_view("fun") and not is_in_view("funky")
    analyst.pick_feature("funky")
    assert is_in_view("funky")
    analyst.page.locator(".document mark").click()
    assert analyst.text("#raw-name") == "#1" and set(analyst.selected_rows()) == {0, 1}
    assert is_in_view("plot")


def test_a_page_with_nothing_explained_opens_on_its_rows(explore):
    found, labels = samples.reviews()
    analyst = explore(Explorer(found[~found.success], labels[~found.success]))
    assert len(analyst.selected_rows()) == (~found.success).sum() > 0
    assert "No removal of up to 3 words" in analyst.facts()["Why not"]


def test_back_undoes_each_key(explore, tab):
    analyst = explore(Explorer(*samples.reviews()))
    rows = analyst.selected_rows()
    for _ in range(2):
        tab.locator("#descriptors .list").press("ArrowDown")
    tab.locator("#lookup").press_sequentially("soup")
    for row in rows[2::-1]:
        tab.go_back()
        assert analyst.text("#raw-name") == f"#{row}"


def test_an_address_keeps_its_meaning_when_the_page_is_built_again(explore, tab):
    analyst = explore(Explorer(explain(["fun", "unfunny"])))
    analyst.pick_feature("unfunny")
    address = tab.url

    def reopen(texts):
        explore(Explorer(explain(texts)))
        tab.goto("about:blank")
        tab.goto(address)
        return Analyst(tab).selected_rows()

    assert reopen(["fun", "unfunny"]) == [1] and analyst.text("#notice") == ""
    assert reopen(["dull", "funky", "unfunny", "fun"]) == [2]
    assert "another build" in analyst.text("#notice")
    assert len(reopen(["fun", "funky"])) == 2 and "“unfunny”" in analyst.text("#notice")
