"""`explore` hands the model the rows that it would get in Python, however the file was saved."""

from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from captum_constrained.cli import explore, main

LEVELS = {
    "text": ["west", "east", "Total", "north"],
    "numbers": [30, 2, 100, 7],
    "digits": ["10", "02", "3", "007"],
    "flags": [True, False],
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command. Returns its explanation, if any, and what it said on stderr."""
    monkeypatch.chdir(tmp_path)

    def command(model, content, *options):
        shown = [None]

        def page(found, *_, **__):
            return SimpleNamespace(save=lambda _: shown.append(found))

        monkeypatch.setattr(explore, "Explorer", page)
        joblib.dump(model, "model.joblib")
        Path("rows.csv").write_text(content, "utf-8")
        main(["explore", "rows.csv", "--model", "model.joblib", *options])
        return shown[-1], capsys.readouterr().err

    return command


def customers(levels, gaps=False):
    random = np.random.default_rng(0)
    codes = random.integers(-gaps, len(levels), 300)
    rows = pd.DataFrame({"age": random.integers(18, 70, 300), "cars": random.integers(0, 2, 300)})
    rows["kind"] = pd.Categorical.from_codes(codes, levels)
    return rows, ((codes % 2 == 1) | (rows.age > 60)) * 1


def lightgbm():
    return LGBMClassifier(
        n_estimators=5, learning_rate=0.5, min_data_per_group=3, verbose=-1, n_jobs=1
    )


def encoded(encoder):
    columns = make_column_transformer((encoder, ["kind"]), remainder="passthrough")
    return make_pipeline(columns, DecisionTreeClassifier(max_depth=4, random_state=0))


def behind_a_scaler(booster):
    columns = make_column_transformer((StandardScaler(), ["age"]), remainder="passthrough")
    return make_pipeline(columns.set_output(transform="pandas"), booster)


MODELS = {
    "lightgbm": lightgbm,
    "scaled lightgbm": lambda: behind_a_scaler(lightgbm()),
    "xgboost": lambda: XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=5, categorical_features=["kind"]),
    "one-hot": lambda: encoded(OneHotEncoder()),
    "ordinal": lambda: encoded(OrdinalEncoder()),
    "target": lambda: encoded(TargetEncoder()),
}


def assert_agrees(run, model, rows, shown=lambda rows: rows):
    found, said = run(model, rows.to_csv(index=False))
    assert found is not None, said
    assert list(found.predicted) == list(model.predict(shown(rows)))
    expected = model.predict_proba(shown(rows)).max(1)
    np.testing.assert_allclose(found.confidence_before, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "gaps"),
    [
        ("text", True),
        ("digits", False),
        ("numbers", False),
        ("numbers", True),
        ("flags", False),
        ("flags", True),
    ],
)
@pytest.mark.parametrize("name", MODELS)
def test_categories_reach_the_model_as_it_learned_them(run, name, kind, gaps):
    if (name, kind) == ("xgboost", "flags"):
        pytest.skip("XGBoost cannot be fitted on boolean categories")
    rows, labels = customers(LEVELS[kind], gaps)
    model = MODELS[name]().fit(rows, labels)
    assert_agrees(run, model, rows[rows.kind != LEVELS[kind][0]][:12])


@pytest.mark.parametrize("kind", ["text", "numbers"])
def test_lightgbm_with_ordered_and_constant_categories(run, kind):
    rows, labels = customers(LEVELS[kind])
    rows["kind"] = rows.kind.cat.as_ordered()
    rows.insert(0, "country", pd.Categorical(["fr"] * len(rows)))
    assert_agrees(run, lightgbm().fit(rows, labels), rows[:12])


@pytest.mark.parametrize("shown", [lambda rows: rows, np.asarray], ids=["names", "array"])
@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "histogram"])
def test_categories_that_are_declared_codes(run, name, shown):
    rows, labels = customers(LEVELS["numbers"])
    rows, model = rows.astype(int), MODELS[name]()
    if name == "lightgbm":
        model.fit(shown(rows), labels, categorical_feature=[2])
    elif name == "xgboost":
        model.set_params(feature_types=["q", "q", "c"]).fit(shown(rows), labels)
    else:
        model.set_params(categorical_features=[2]).fit(shown(rows), labels)
    assert_agrees(run, model, rows[rows.kind != 2][:12], shown)


@pytest.mark.parametrize("levels", [["bar", "café", "zoo"], ["z", "zz", "é", "ü"], ["北", "南"]])
def test_xgboost_with_categories_that_are_not_ascii(run, levels):
    rows, labels = customers(levels)
    model = MODELS["xgboost"]().fit(rows, labels)
    assert_agrees(run, model, rows[:20].sort_values("kind", ascending=False))
    # XGBoost's own answer for part of its list may be an error, or wrong.
    found, said = run(model, rows[rows.kind != levels[0]][:20].to_csv(index=False))
    if found is None:
        assert f"only if the file has all {len(levels)}" in said
    else:
        assert list(found.predicted) == list(model.predict(rows[rows.kind != levels[0]][:20]))


def test_a_new_number_and_a_gap_learned_as_none(run):
    rows, labels = customers(LEVELS["numbers"])
    model = encoded(OneHotEncoder(handle_unknown="ignore")).fit(rows.astype(int), labels)
    assert_agrees(run, model, rows.astype(int).replace({"kind": {7: 8}})[:12])
    rows, labels = customers(LEVELS["text"], gaps=True)
    rows["kind"] = rows.kind.astype(object).where(rows.kind.notna(), None)
    assert_agrees(run, encoded(OneHotEncoder()).fit(rows, labels), rows[:20])


def test_lightgbm_columns_that_cannot_be_told_apart_are_named(run):
    rows, labels = customers([1, 2])
    rows["kind"] = rows.kind.cat.as_ordered()
    found, said = run(lightgbm().fit(rows, labels), rows[:12].to_csv(index=False))
    assert found is None and "which of ['cars', 'kind'] were pandas categories" in said


SHOPS = pd.DataFrame({"sales": [12.5, 40, 7, 22, 31, 9], "staff": [3, 8, 2, 4, 9, 1]})
SHOP_MODEL = LogisticRegression().fit(SHOPS, SHOPS.sales > 20)
HEADER, *LINES = SHOPS.set_axis(list("abcdef")).to_csv(index_label="shop").splitlines()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("lines", "left_out"),
    [
        (['"Shops" of May; all | 2024', "", HEADER, *LINES], [1]),
        (["Sales,,", ",,", HEADER.upper(), *LINES], [1]),
        ([HEADER, *LINES, "", "Total,121.5,27"], [9]),
        ([HEADER, *LINES, "TOTAL:,121.5,"], [8]),
        ([HEADER, *LINES, "Yhteensä,121.5,27"], [8]),
        ([HEADER, *LINES, "Total,121.5,27", "Source: the tills,,"], [8, 9]),
        ([HEADER, "Total,121.5,27", *LINES], [2]),
        (
            [HEADER, *LINES[:3], "N total,59.5,13", *LINES[3:], "S total,62,14", ",121.5,27"],
            [5, 9, 10],
        ),
        ([HEADER, *LINES[:3], HEADER, *LINES[3:]], [5]),
        ([HEADER, *LINES[:2], "Total,7,2", *LINES[3:]], []),
    ],
)
def test_rows_that_are_not_cases_are_left_out_and_named(run, lines, left_out, separator):
    clean, _ = run(SHOP_MODEL, "\n".join([HEADER, *LINES]))
    found, said = run(SHOP_MODEL, "\n".join(lines).replace(",", separator))
    np.testing.assert_array_equal(found.counterfactual, clean.counterfactual)
    assert said.count("left out") == len(left_out)
    assert all(f"left out row {row} " in said for row in left_out)


def test_a_last_case_named_total_is_kept_only_if_the_model_knows_the_name(run):
    found, said = run(SHOP_MODEL, "\n".join([HEADER, *LINES, "Total,15,4"]))
    assert found is None and "row 8 says 'Total'" in said
    rows, labels = customers(LEVELS["text"])
    last = pd.concat([rows[rows.kind != "Total"][:5], rows[rows.kind == "Total"][:1]])
    assert_agrees(run, encoded(OneHotEncoder()).fit(rows, labels), last)


def test_a_model_with_no_names_loses_no_case_to_the_header(run):
    model = LogisticRegression().fit(SHOPS.to_numpy(), SHOPS.sales > 20)
    assert len(run(model, "Shops of May\n" + SHOPS.to_csv(index=False))[0]) == len(SHOPS)
    assert "Add a header row" in run(model, SHOPS.to_csv(index=False, header=False))[1]


def test_texts_under_a_title(run):
    texts = ["good", "review", "total rubbish", "average"]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, [1, 1, 0, 0])
    found, _ = run(model, "Review\n" + pd.DataFrame({"review": texts}).to_csv(), "--text", "review")
    assert list(found.inputs) == texts
