"""`captum-constrained explore`."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from captum_constrained.cli import main

from . import samples
from .browser import Analyst

LOANS = pd.DataFrame(
    {
        "net income": [1200.5, 800.25, np.nan, 3100.0, 450.75, 2200.0],
        "job": ["café", "None", "café", "office", "None", "office"],
        "zone": ["01", "02", "01", "02", "02", "01"],
        "paid": [1, 0, 0, 1, 0, 1],
    }
)
CSV = LOANS.to_csv(index=False, lineterminator="\n")
ROWS, LABELS = LOANS.drop(columns="paid"), LOANS.paid


def loan_model(estimator):
    encode = make_column_transformer((OneHotEncoder(), ["job", "zone"]), remainder=SimpleImputer())
    return make_pipeline(encode, estimator).fit(ROWS, LABELS)


FOREST = loan_model(RandomForestClassifier(3, random_state=0))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command. Returns the page, or else the error, once the old page is seen to stand."""
    monkeypatch.chdir(tmp_path)

    def command(content=CSV, options="", model=FOREST):
        page = Path("explorer.html")
        page.write_text("old")
        Path("data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        joblib.dump(model, "model.joblib")
        status = main(f"explore data.csv --model model.joblib --label paid {options}".split())
        assert (page.read_text("utf-8") == "old") == bool(status)
        return capsys.readouterr().err if status else page.read_text("utf-8")

    return command


def open_result(tab):
    tab.goto(Path("explorer.html").resolve().as_uri())
    return Analyst(tab)


@pytest.mark.parametrize(
    "model",
    [
        loan_model(KNeighborsClassifier(1)),
        loan_model(make_pipeline(PCA(3), LogisticRegression())),
        VotingClassifier([("a", FOREST), ("b", loan_model(LogisticRegression()))]).fit(
            ROWS, LABELS
        ),
    ],
    ids=["neighbours", "mixing", "vote"],
)
def test_a_model_that_cannot_be_read(run, capsys, model):
    run(model=model)
    # The row whose income is missing may have no way to another neighbour.
    assert capsys.readouterr().out.startswith(("Explained 5 of 6", "Explained 6 of 6"))


def test_with_no_arguments(run, tab, capsys):
    assert main(["explore"]) == 0
    printed = capsys.readouterr()
    assert "100%" in printed.err and "Saved explorer.html" in printed.out
    saved = open_result(tab).export()
    assert len(saved) == 399 and (saved.predicted == saved.true).mean() > 0.9


@pytest.mark.parametrize("model", [FOREST, loan_model(LogisticRegression())])
def test_a_table(run, tab, model):
    run(options="--max-size 1", model=model)
    saved = open_result(tab).export().set_index("row").sort_index()
    assert len(saved) == len(ROWS) and not saved.explanation.str.contains(";").any()
    np.testing.assert_allclose(saved.score_before, model.predict_proba(ROWS).max(1))
    assert saved["before:job"].tolist() == ROWS.job.tolist()


def test_columns_that_the_model_does_not_take_are_kept(run, tab):
    others = {"id": [f"00{n}" for n in range(6)], "area": ["NA", "EU"] * 3, "fee": [1.5, "n/a"] * 3}
    run(LOANS.assign(**others).to_csv())
    analyst = open_result(tab)
    assert analyst.export().filter(like="other:").columns.tolist() == [f"other:{n}" for n in others]
    for name, operator, value in [("area", "=", "NA"), ("fee", "<", "2")]:
        analyst.filter_by(name, operator, value)
        assert set(analyst.selected_rows()) == {0, 2, 4}
    analyst.look_up("004")
    assert analyst.text("#raw-name") == "#6"


def test_a_booster_with_its_own_categories(run, tab):
    rows = ROWS.astype({"job": "category", "zone": "category"})
    settings = {"max_iter": 5, "min_samples_leaf": 1, "categorical_features": "from_dtype"}
    model = HistGradientBoostingClassifier(**settings).fit(rows, LABELS)
    run(model=model)
    saved = open_result(tab).export()
    assert len(saved) > 3
    assert saved.predicted.tolist() == [f"class {n}" for n in model.predict(rows)[saved.row - 2]]


def test_an_empty_column_of_categories_is_a_column_of_gaps(run, tab):
    encoder = OneHotEncoder(handle_unknown="ignore")
    encode = make_column_transformer((encoder, ["job", "zone"]), remainder=SimpleImputer())
    model = make_pipeline(encode, LogisticRegression()).fit(ROWS, LABELS)
    run(LOANS.assign(job="").to_csv(), model=model)
    assert set(open_result(tab).export()["before:job"]) == {""}


def test_text(run, tab):
    texts, labels = samples.made_up_reviews(40)
    texts[:3] = ['Great, "really"\ngreat; rude', "NA", ""]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)
    content = pd.DataFrame({"review": texts, "paid": labels}).to_csv(index=False)
    assert "Name its column with --text" in run(content, model=model)
    run(content, "--text review --threshold 0.7", model)
    saved = open_result(tab).export().sort_values("row")
    assert saved.text.tolist() == texts and saved.true.tolist() == labels.tolist()
    assert ((saved.predicted == "positive") == (model.predict_proba(texts)[:, 1] > 0.7)).all()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CSV.replace("\n", "\r\n").encode("utf-8-sig"), ""),
        (CSV.replace(",", "\t").encode("utf-16"), "--encoding utf-16"),
        (CSV.replace(",", ";").replace(".", ",").encode("cp1252"), "--decimal , --encoding cp1252"),
        (CSV.replace(",", " , ").upper(), ""),
        (CSV.replace("\n", ",,\n") + ",,,,,\n\n", ""),
        (CSV.replace("\n,", "\n#N/A,").replace("é", "e\u0301"), ""),
        (LOANS.iloc[:, ::-1].astype({"paid": float}).to_csv(quoting=1), ""),
    ],
)
def test_files_as_people_save_them_give_the_same_page(run, content, options):
    page = run()
    assert page.startswith("<!doctype") and run(content, options) == page


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CSV, "--label pain", "Did you mean 'paid'? Its columns are 'net income', 'job', 'zone',"),
        (CSV.replace("job", "work"), "", "no column 'job', for the model"),
        (CSV.replace("zone", "job"), "", "2 columns named 'job'"),
        (CSV.encode("cp1252"), "", "not utf-8 text"),
        (CSV, "--encoding klingon", "--encoding klingon is not known"),
        (CSV.replace(",", ";").replace(".", ","), "", "row 2 of column 'net income' has '1200,5'"),
        (CSV, "--decimal ,", "has '1200.5'"),
        (CSV.replace("3100.0", "$3100"), "", "row 5 of column 'net income' has '$3100'"),
        (CSV.replace(",0\n", ",no\n"), "", "row 3 of column 'paid' has 'no'"),
        (CSV + "1550.3,Average,,\n", "", "row 8 says 'Average', so it may be a summary"),
        ("net income,job,zone,paid\n1.200,café,01,1", "", "has '1.200'. If \".\" is the decimal"),
        (CSV + "7751.5,,,\n", "", "row 8 is the sum of the rows above it"),
        (CSV + "Source: the bank\n", "", "row 8 has 1 cells"),
        ("".join(sorted(CSV.splitlines(True))) + "9,office,01,1", "", "above it look like cases"),
        (CSV.replace("office", "", 1), "", "row 5 has no value for 'job'"),
        (CSV[:-8], "", "row 7 has 2 cells"),
        (CSV.replace("office", '"office', 1), "", "a quote is misplaced"),
        ("", "", "needs a header row"),
        (CSV, "--text job", "--text needs a model that reads strings"),
        (CSV, "--threshold 0.3", "--threshold needs --text"),
        (CSV, "--max-size 0", "--max-size must be at least 1"),
        (CSV, "-o data.csv", "would overwrite data.csv"),
        (CSV, "-o absent/page.html", "no folder absent"),
        (CSV, "--model absent.joblib", "no file absent.joblib"),
        (CSV, "--model data.csv", "cannot load data.csv"),
    ],
)
def test_the_cause_is_named(run, content, options, message):
    assert message in run(content, options)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (loan_model(LinearRegression()), "not a scikit-learn classifier"),
        ({"model": FOREST}, "holds a dict"),
        (LogisticRegression(), "is not fitted"),
        (LogisticRegression().fit([[0], [1]], [0, 1]), "takes 1 columns, but the file has 3"),
    ],
)
def test_other_models_are_refused(run, model, message):
    assert message in run(model=model)


@pytest.mark.parametrize("shown", [lambda rows: rows, np.asarray], ids=["names", "array"])
def test_a_gap_that_the_model_refuses_is_located(run, shown):
    model = LogisticRegression().fit(shown(ROWS[["net income"]].fillna(0)), LABELS)
    content = LOANS[["net income", "paid"]].to_csv(index=False)
    assert "row 4 has no value for 'net income'" in run(content, model=model)


def test_help_warns_that_a_model_file_runs_code(capsys):
    with pytest.raises(SystemExit):
        main(["explore", "--help"])
    assert "runs code, so use only one that you trust" in " ".join(capsys.readouterr().out.split())
