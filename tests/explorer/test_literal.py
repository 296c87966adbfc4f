"""The user's texts, names and labels stay text, in the page and in the CSV."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import Explorer, ForestAttribution, RemovalAttribution

MARKUP = '</script><!-- <b class="made">"$title" &amp; \'é\'</b>'
CLASSES = ["=1+1 <i class=made>", "好 😀"]
TEXTS = [
    f"😀👩‍👩‍👧 cat concatenate {MARKUP} cat",
    "我喜欢 cat 咖啡\r\ncafe\u0301 \t𝒳 cat, \u2028 end",  # noqa: RUF001
    '=HYPERLINK("x") cat',
    "😀 " * 3000 + "cat\n" + "long " * 900,
    "",
]


class CatSpotter:
    classes_ = np.array(CLASSES)

    def predict_proba(self, texts):
        has_cat = np.array(["cat" in text.replace(",", " ").split() for text in texts])
        return np.c_[0.9 - 0.8 * has_cat, 0.1 + 0.8 * has_cat]


def test_texts(explore):
    texts = pd.Series(TEXTS, [f"@<u class=made>{n}" for n in range(len(TEXTS))])
    found = RemovalAttribution(CatSpotter()).explain(texts)
    analyst = explore(Explorer(found, [CLASSES[0]] * len(TEXTS), title=MARKUP))
    assert analyst.text("h1") == analyst.page.title() == MARKUP
    for row, cats in enumerate([2, 2, 1, 1]):
        analyst.show(texts.index[row])
        assert analyst.text(".document") == TEXTS[row]
        assert [word.strip() for word in analyst.texts(".document strong")] == ["cat"] * cats
        assert analyst.texts('[aria-selected="true"] .glance strong')[0].strip() == "cat"
        assert analyst.texts(".facts .class") == [*CLASSES[::-1], CLASSES[0]]
        assert analyst.text("#raw-name") == f"#{texts.index[row]}"
        assert analyst.page.locator(".made").count() == 0

    saved = analyst.export().sort_values("row")
    assert saved.text.tolist() == [TEXTS[0], TEXTS[1], f"'{TEXTS[2]}", *TEXTS[3:]]
    assert saved.row.tolist() == [f"'{name}" for name in texts.index]
    assert set(saved.predicted[:4]) == {CLASSES[1]} and set(saved.true) == {f"'{CLASSES[0]}"}
    analyst.press("Unexplained")
    assert analyst.selected_rows() == [4] and analyst.text(".document") == ""


def test_tables(explore):
    rows = pd.DataFrame({MARKUP: [-5.0, 5.0], "-价格 😀": [-1.5, -1.5]})
    tree = DecisionTreeClassifier().fit(rows, CLASSES)
    found = ForestAttribution(tree).explain(rows.assign(note=["+cmd", MARKUP]))
    analyst = explore(
        Explorer(found, CLASSES, raw=[MARKUP, "@x"], columns={"=x": ["+cmd", MARKUP]})
    )
    assert set(analyst.features().index) == {f"{MARKUP} ↑", f"{MARKUP} ↓"}
    analyst.show(0)
    assert analyst.texts(".row tbody th") == [*rows, "note", "=x"]
    assert analyst.text(".caption") == MARKUP
    saved = analyst.export().sort_values("row")
    assert saved["before:-价格 😀"].tolist() == [-1.5, -1.5]
    assert saved[f"before:{MARKUP}"].tolist() == [-5, 5]
    assert saved["before:note"].tolist() == saved["other:=x"].tolist() == ["'+cmd", MARKUP]
    assert saved.caption.tolist() == [MARKUP, "'@x"]
    analyst.filter_by("=x", "=", MARKUP)
    assert analyst.texts("#query .name") == [f"=x = {MARKUP}"] and analyst.selected_rows() == [1]
    analyst.press("Statistics")
    assert analyst.texts(".matrix th") == CLASSES * 2
    assert analyst.page.locator(".made").count() == 0


@pytest.mark.parametrize("as_sparse", [False, True])
def test_feature_names_are_found_in_raw_documents_as_whole_words(explore, as_sparse):
    names = ["cat", "not good", "咖啡", "c++", "cafe", "dog"]
    document = "İ😀 Cat concatenate cats, NOT GOOD 我喜欢咖啡吗 c++! cafe\u0301 dog cat"
    rows = np.array([[1.0, 1, 1, 1, 1, 0]])
    method = RemovalAttribution(lambda x: 0.1 + 0.8 * (sparse.csr_array(x)[:, [0]].toarray()[:, 0]))
    if as_sparse:
        found = method.explain(sparse.csr_array(rows), feature_names=names)
    else:
        found = method.explain(pd.DataFrame(rows, columns=names))
    analyst = explore(Explorer(found, raw=[document]))
    assert analyst.text(".document") == document
    assert analyst.texts(".document strong") == ["Cat", "cat"]
    assert analyst.texts(".document mark") == ["NOT GOOD", "咖啡", "c++"]

    analyst = explore(Explorer(found))
    assert analyst.texts(".document :is(strong, mark)") == names[:5]
