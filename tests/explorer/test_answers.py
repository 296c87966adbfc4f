"""What the page says that a row becomes, held to the model, and why a row has no change."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import captum_constrained as cc
from captum_constrained import Explorer

from . import samples

# Opens every row in turn, and reads what Descriptors and Raw data show of it.
READ_ROWS = """(count) => Array.from({ length: count }, () => {
  const texts = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent);
  const listed = '.descriptor[aria-selected="true"]';
  const shown = {
    row: Number(document.querySelector(listed).dataset.row),
    listed: texts(`${listed} .class`),
    remark: texts(`${listed} .errors`).join(),
    classes: texts("#detail .facts .class"),
    names: texts(".row:not(.others) tbody th"),
    after: texts(".row:not(.others) tbody td:last-child"),
    left: [...(document.querySelector(".document > div")?.childNodes ?? [])]
      .map((node) => (node.nodeName === "STRONG" ? " " : node.textContent)).join(""),
  };
  const down = new KeyboardEvent("keydown", { key: "ArrowDown" });
  document.querySelector("#descriptors .list").dispatchEvent(down);
  return shown;
})"""


def read_and_rescore(analyst, found, labels, model, as_inputs):
    analyst.press("Explained")
    shown = pd.DataFrame(analyst.page.evaluate(READ_ROWS, int(found.success.sum())))
    assert sorted(shown.row) == np.flatnonzero(found.success).tolist()
    before, truth = model.predict(found.inputs)[shown.row], np.asarray(labels)[shown.row]
    after = model.predict(as_inputs(shown))
    assert shown.listed.tolist() == np.c_[before, after].tolist()
    assert shown.classes.tolist() == np.c_[before, after, truth].tolist()
    assert (shown.remark.str.contains("mended") == (after == truth)).all()
    assert (shown.remark.str.contains("still") == ((before != truth) & (after != truth))).all()
    return shown.assign(becomes=after, mended=after == truth).set_index("row")


@pytest.mark.parametrize("sample", [samples.letters, samples.loans])
def test_each_row_as_shown_and_as_exported_becomes_the_class_that_is_named(explore, sample):
    found, labels, *_, model = sample()
    analyst, columns = explore(Explorer(found, labels)), found.inputs.columns

    def as_rows(shown):
        cells = [dict(zip(*each, strict=True)) for each in shown[["names", "after"]].to_numpy()]
        return pd.DataFrame(cells)[columns].astype(found.inputs.dtypes)

    shown = read_and_rescore(analyst, found, labels, model, as_rows)
    for group in analyst.explanations():
        ends = shown.becomes[group["rows"]].value_counts()
        assert set(group["result"].split("\n")) <= {f"{n} become {to}" for to, n in ends.items()}
        assert group["mends"] == shown.mended[group["rows"]].sum()
    saved = analyst.export()
    for side, named in [("before", saved.predicted), ("after", saved.predicted_after)]:
        rows = saved[[f"{side}:{name}" for name in columns]].set_axis(columns, axis=1)
        assert rows.dtypes.map(pd.api.types.is_numeric_dtype).sum() >= 3
        assert (model.predict(rows) == named).all()


def test_each_review_as_shown_becomes_the_class_that_is_named(explore):
    found, labels = samples.reviews()
    analyst = explore(Explorer(found, labels))
    read_and_rescore(analyst, found, labels, samples.review_model(), lambda shown: shown.left)


def test_a_confusion_leads_to_its_rows_and_to_what_they_become(explore):
    found, labels, _ = samples.letters()
    analyst = explore(Explorer(found, labels))
    table = pd.DataFrame({"true": labels, "start": found.predicted, "end": found.predicted_after})
    counts = table.query("true != start").value_counts(["true", "start"])
    analyst.press("Statistics")
    assert analyst.texts(".pair b")[:5] == counts[:5].astype(str).tolist()
    true, start = analyst.texts(".pair .class")[:2]
    rows = table[(table.true == true) & (table.start == start)]
    assert analyst.texts(".pair .mends")[0] == f"{(rows.end == true).sum()} mended"
    analyst.page.locator(".pair").first.click()
    assert set(analyst.selected_rows()) == set(rows.index)
    end, count = next(rows.end.value_counts().items())
    analyst.page.locator("#becomes").select_option(label=f"{end} ({count})")
    assert set(analyst.selected_rows()) == set(rows.index[rows.end == end])


def test_an_unexplained_row_states_the_goal_the_limits_and_the_obstacle(explore):
    found, labels, *_ = samples.loans()
    analyst, row = explore(Explorer(found, labels)), found[found.status == "infeasible"][0]
    analyst.show(row.index[0])
    facts = analyst.facts()
    assert f"stop predicting {row.predicted[0]}? The score has to cross 0.50" in facts["Goal"]
    assert "age and arrears may not change; at most 2 features" in facts["Limits"]
    assert facts["Why not"].startswith(f"Blocked by: {'; '.join(row.blocked_by[0])}. It is proved")
    assert facts["Best found within the limits"] == f"A score of {row.best_confidence[0]:.2f}."
    assert "Becomes" not in facts
    analyst.press("Unexplained")
    groups = analyst.explanations()
    assert len(groups) == len(set(found.blocked_by[~found.success]))
    assert groups[0]["reason"] == "Blocked by: arrears may not change."


def test_ranges_and_the_verdicts_of_other_models_are_shown(explore):
    rows = pd.DataFrame(np.random.default_rng(0).integers(100, size=(200, 2)), columns=["a", "b"])
    labels = np.where(rows.a + rows.b > 100, "yes", "no")
    model, rival = (LogisticRegression(C=C).fit(rows, labels) for C in (1, 1e-4))
    method, denied = cc.TableAttribution(model, data=rows), rows[labels == "no"][:4]

    analyst = explore(Explorer(method.explain(denied, "yes", ranges=True, norm=1)))
    saved = analyst.export()
    for side in ("low", "after", "high"):
        assert (
            model.predict(saved[[f"{side}:a", f"{side}:b"]].set_axis(["a", "b"], axis=1)) == "yes"
        ).all()
    first = saved.iloc[0]
    ends = [(first[f"low:{name}"], first[f"high:{name}"]) for name in "ab"]
    assert set(analyst.texts(".range")) == {f"{a} to {b}" for a, b in ends if a < b} != set()
    assert "ranges is proved to work" in analyst.text(".status")

    found = method.explain(denied[:1], "yes", robust=[rival])
    score = rival.predict_proba(found.counterfactual)[0, 1]
    assert f"Other models score it {score:.2f}" in explore(Explorer(found)).text(".status")
    found = method.explain(denied[:1], "yes", robust=cc.Refits(rows, labels, share=0.8))
    analyst = explore(Explorer(found))
    assert f"{found.refit_share[0]:.0%} of unseen refits" in analyst.text(".status")
    assert analyst.export().refit_share.tolist() == found.refit_share.tolist()


def test_the_cut_off_and_the_winner_of_a_tie_are_stated(explore):
    rows, labels = np.arange(8.0)[:, None], ["no"] * 4 + ["yes"] * 4
    forest = RandomForestClassifier(2, random_state=1).fit(rows, labels)
    found = cc.ForestAttribution(forest).explain([[7.0]])
    assert forest.predict_proba(found.counterfactual).tolist() == [[0.5, 0.5]]
    analyst = explore(Explorer(found))
    assert "cut-off is 0.5 on the score of yes. A tie goes to no." in analyst.text("#question")
    assert "ends in a tie, which goes to no" in analyst.text(".status")

    for options, stated in [
        ({"threshold": 0.3}, "cut-off is 0.3 on the score of yes."),
        ({"threshold": 0.3, "pos_label": "no"}, "cut-off is 0.7 on the score of yes."),
        ({"threshold": 1.0, "response_method": "decision_function"}, "decision score of 1"),
    ]:
        model = FixedThresholdClassifier(LogisticRegression(), **options).fit(rows, labels)
        question = explore(Explorer(cc.LinearAttribution(model).explain(rows))).text("#question")
        assert stated in question and "cut-off is 0.5" not in question
