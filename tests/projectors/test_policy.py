"""Policy files."""

import re

import pytest
import torch
from sklearn.linear_model import LogisticRegression

from captum_constrained import ConstrainedAttribution, TableAttribution
from captum_constrained import projectors as P
from captum_constrained.projectors.policy import READERS

from ..tables.loans import forest, loans, pipeline

TABLE, LABELS = loans()
POLICY = """
frozen = ["Job"]
increase_only = "Age"
decrease_only = []
integer = []
fill = []
max_changed = 3
linear = ["Amount <= Price + 4"]
norm = 1

[bounds]
Age = { max = 26, force = false }
Price = [1, 7]

[steps]
Amount = 2
Price = { step = 1, start = 0 }

[ordered]
Home = ["boat", "rent", "parents", "owner"]

[categories]
Job = ["fixed", "partime", "freelance"]

[scale]
Amount = { up = 1, down = 4 }
Age = 0.5

[[implies]]
when = { Home = "owner" }
then = "Age >= 22"

[[implies]]
when = { Home = ["boat"] }
then = { bounds = { Amount = { min = 2 } } }
"""
RULES = [
    P.Frozen("Job"),
    P.IncreaseOnly("Age"),
    P.MaxChanged(3),
    P.Linear("Amount <= Price + 4"),
    P.Bounds({"Age": (None, 26)}, force=False),
    P.Bounds({"Price": (1, 7)}),
    P.Steps({"Amount": 2}),
    P.Steps({"Price": 1}, start=0),
    P.Ordered({"Home": ["boat", "rent", "parents", "owner"]}),
    P.Categories({"Job": ["fixed", "partime", "freelance"]}),
    P.Implies({"Home": "owner"}, "Age >= 22"),
    P.Implies({"Home": "boat"}, P.Bounds({"Amount": (2, None)})),
]


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "policy.toml").write_bytes(text.encode(encoding))
        return P.load_rules(tmp_path / "policy.toml")

    return load


@pytest.fixture(scope="module")
def explainer():
    return TableAttribution(pipeline(forest()).fit(TABLE, LABELS), TABLE)


def test_a_policy_is_its_rules_and_costs(load, explainer):
    scale = {"Amount": {"up": 1, "down": 4}, "Age": 0.5}
    expected = explainer.explain(TABLE[:12], "good", constraints=RULES, norm=1, scale=scale)
    found = explainer.explain(TABLE[:12], "good", constraints=load(POLICY))
    assert (found.status == "optimal").sum() > 4 and found.question == expected.question
    assert found.to_frame().equals(expected.to_frame())


def test_as_people_save_it(load):
    typed = POLICY.replace("max_changed", "Max-Changed").replace("[bounds]", "\n\n[BOUNDS] # ok")
    assert repr(load(typed.replace("\n", "\r\n"), "utf-8-sig")) == repr(load(POLICY))
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        load(POLICY, "utf-16")


def test_an_empty_list_means_no_columns(load):
    rules = load("frozen = []\nincrease_only = []\n[[one_hot]]\ncolumns = []")
    assert rules.contains(torch.zeros(1, 2), torch.ones(1, 2)).all()


def test_every_table_rule_has_a_key():
    not_for_files = {"convex", "hide", "keep", "pixels", "removal", "superpixels"}
    built_in = {n for n in P.list_projectors() if P.get_projector(n).__name__ in P.__all__}
    assert set(READERS) == built_in - not_for_files


def test_a_network_takes_one_too(load):
    model = torch.nn.Linear(3, 1)
    model.weight.data, model.bias.data = torch.tensor([[3.0, 2, 1]]), torch.zeros(1)
    rules = load("frozen = [0]\nnorm = 1\n[[ball]]\nradius = 5")
    found = ConstrainedAttribution(model, "score").explain(
        torch.zeros(1, 3), at_least=4, constraints=rules
    )
    torch.testing.assert_close(found.delta, torch.tensor([[0.0, 2, 0]]), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frozn = []", "no key 'frozn'. Did you mean 'frozen'"),
        ("frozen = [true]", "frozen: Expected a list of column names"),
        ("frozen = []\nFrozen = []", "'frozen' is there twice"),
        ("frozen = [Age]", "line 1"),
        ("norm = 1\nmax_changed =\xa03", r"line 2, column 14): 'max_changed =\xa03'"),
        ("```toml\nnorm = 1\n```", "not TOML. Invalid statement (at line 1, column 1): '```toml'"),
        ("frozen = ['Age'\n", "end of document): \"frozen = ['Age'\""),
        ("", "It is empty"),
        ("# Rules to come\n", "It is empty"),
        ("max_changed = 1.5", "max_changed: k must be a whole number"),
        ("linear = ['Age <']", "linear: "),
        ("linear = [3]", "linear: Expected rules in quotes"),
        ("norm = 3", "norm=3"),
        ("bounds = 3", "bounds: Expected a table"),
        ("[bounds]\nAge = { low = 3 }", "bounds: Age: There is no key 'low'"),
        ("[steps]\nAge = -1", "steps: Age: "),
        ("[steps]\nAge = 1\nfrozen = ['Job']", "goes above the first [table]"),
        ("[steps]\nAge = 1\nmax_changed = 2", "goes above the first [table]"),
        ("[scale]\nAge = 1\nnorm = 2", "goes above the first [table]"),
        ("[ordered]\nHome = 'rent'", "ordered: Home: Expected a list"),
        ("[scale]\nAge = { up = 0 }", "scale: Age: up: Expected a positive number"),
        ("[[implies]]\nwhen = { Home = 'rent' }", "implies: The key 'then' is missing"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_names_its_key(load, text, message):
    with pytest.raises(ValueError, match=rf"policy\.toml.*{re.escape(message)}"):
        load(text)


def test_costs_are_given_once(load):
    explainer = TableAttribution(pipeline(LogisticRegression()).fit(TABLE, LABELS), TABLE)
    rules = load("norm = 0\n[scale]\nAge = 2")
    for options, message in (({"norm": 2}, "norm=2"), ({"scale": {"Age": 1}}, "scale for 'Age'")):
        with pytest.raises(ValueError, match=message):
            explainer.explain(TABLE[:1], constraints=rules, **options)
    assert "number of changed" in explainer.alternatives(TABLE[:1], constraints=rules).question
