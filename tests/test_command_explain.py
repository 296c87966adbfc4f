"""`captum-constrained explain`, and the options that `explore` shares with it."""

import json
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from captum_constrained import TableAttribution
from captum_constrained.cli import main
from captum_constrained.projectors import load_rules

from .tables.loans import forest, loans, pipeline

TABLE, LABELS = loans()
TABLE = TABLE.replace({"owner": "=owner()"})
MODEL = pipeline(forest()).fit(TABLE, LABELS)
IDS = ["007", "-12", "@é, ok", *map(str, range(20, 37))]
BATCH = TABLE[:20].set_axis(IDS)
POLICY = 'frozen = ["Age", "Job", "Price"]\nincrease_only = ["Amount"]'


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command, and returns its error."""
    monkeypatch.chdir(tmp_path)
    joblib.dump(MODEL, "model.joblib")
    BATCH.to_csv("data.csv", index_label="App ID")
    TABLE.to_csv("train.csv", index=False)
    Path("policy.toml").write_text(POLICY)

    def run(*options, command="explain"):
        usual = [
            "--model",
            "model.joblib",
            "--rules",
            "policy.toml",
            "--target",
            "GOOD",
            "--id",
            "app_id",
        ]
        failed = main([command, "data.csv", *usual, *options])
        return capsys.readouterr().err if failed else None

    return run


def test_the_advice_works_and_text_stays_text(run):
    assert run("--train", "train.csv") is None
    advice = pd.read_csv("advice.csv", dtype=str)
    assert advice.row.unique().tolist() == ["007", "'-12", "'@é, ok", *IDS[3:]]
    assert "'=owner()" in set(advice.new) and "=owner()" not in set(advice.new)
    advice = advice.map(lambda cell: cell.removeprefix("'"), na_action="ignore")
    changed = BATCH.copy()
    for line in advice.dropna(subset="column").itertuples():
        assert str(changed.loc[line.row, line.column]) == line.old
        changed.loc[line.row, line.column] = int(line.new) if line.new.isdigit() else line.new
    outcome = advice.groupby("row", sort=False).first()
    assert set(outcome.status) == {"optimal", "already_met", "infeasible"}
    assert ((MODEL.predict(changed) == "good") == (outcome.status != "infeasible")).all()
    assert outcome.reason[outcome.status == "infeasible"].str.contains("Lifting").all()


def test_json_is_that_of_the_same_call(run):
    assert run("--train", "train.csv", "--at-least", "0.7", "-o", "advice.json") is None
    expected = TableAttribution(MODEL, TABLE).explain(
        BATCH, "good", at_least=0.7, norm=1, constraints=load_rules("policy.toml")
    )
    assert json.loads(Path("advice.json").read_bytes()) == json.loads(expected.to_json())


def test_one_applicant_needs_the_training_rows(run):
    BATCH[:1].to_csv("data.csv", index_label="App ID")
    assert "with --train" in run()
    assert run("--train", "train.csv") is None


def test_a_column_that_only_follows_is_marked(run):
    table = TABLE[["Amount", "Price"]].assign(Rest=TABLE.Price - TABLE.Amount)
    joblib.dump(LogisticRegression().fit(table, LABELS), "model.joblib")
    table[:30].to_csv("data.csv", index_label="App ID")
    Path("policy.toml").write_text('derived = ["Rest = Price - Amount"]')
    assert run() is None
    advice = pd.read_csv("advice.csv").dropna(subset="column")
    assert advice.derived.any() and (advice.derived == (advice.column == "Rest")).all()


def test_explore_takes_the_same_options(run):
    assert run("--train", "train.csv", "--at-least", "0.7", command="explore") is None
    assert Path("explorer.html").stat().st_size > 10_000


def test_a_model_without_names_leaves_the_id_aside(run):
    numbers = BATCH.select_dtypes("number")
    joblib.dump(LogisticRegression().fit(numbers.to_numpy(), LABELS[:20]), "model.joblib")
    numbers.to_csv("data.csv", index_label="app_id")
    Path("policy.toml").write_text('frozen = ["Age"]\nnorm = 0')
    assert run() is None
    assert set(pd.read_csv("advice.csv").column.dropna()) <= {"Amount", "Price"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "god"], "Did you mean 'good'"),
        (["--id", "Age"], "repeats the id"),
        (["--id", "number"], "no column 'number', for --id"),
        (["--rules", "data.csv"], "data.csv: "),
        (["--rules", "none.toml"], "no file none.toml"),
        (["--at-least", "2"], "between 0 and 1"),
        (["--train", "train.csv", "-o", "train.csv"], "would overwrite train.csv"),
        (["-o", "advice.xlsx"], ".csv or a .json"),
    ],
)
def test_a_failed_run_names_its_cause_and_damages_no_file(run, options, message):
    Path("advice.csv").write_text("older advice")
    files = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(*options)
    assert files == {path: path.read_bytes() for path in Path().iterdir()}
