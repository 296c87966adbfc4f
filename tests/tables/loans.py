"""A small made-up loan table with strings, whole numbers and gaps, and ways to check answers."""

import itertools

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from captum_constrained.projectors import (
    Bounds,
    Categories,
    DecreaseOnly,
    Frozen,
    Implies,
    IncreaseOnly,
    Linear,
    MaxChanged,
)

NUMBERS, CATEGORIES = ["Age", "Amount", "Price"], ["Home", "Job"]
VALUES = {
    "Age": range(20, 28),
    "Home": ["owner", "parents", "rent", "boat"],
    "Amount": range(1, 9),
    "Job": ["fixed", "partime", "freelance"],
    "Price": range(1, 9),
}
# Named constraints, each with the same condition on (grid, row).
RULES = {
    "cap": (Linear("Amount <= 0.8 * Price"), lambda g, r: g.Amount <= 0.8 * g.Price),
    "change": (
        Linear("change(Price) <= 2 * change(Age)"),
        lambda g, r: g.Price - r.Price <= 2 * (g.Age - r.Age),
    ),
    "original": (
        Linear("Amount >= 0.7 * original(Amount)"),
        lambda g, r: g.Amount >= 0.7 * r.Amount,
    ),
    "equality": (
        Linear("change(Amount + Price) == 0"),
        lambda g, r: g.Amount + g.Price == r.Amount + r.Price,
    ),
    "named": (
        [Frozen("Job"), IncreaseOnly("Amount"), Bounds({"Age": (22, 25)})],
        lambda g, r: (g.Job == r.Job) & (g.Amount >= r.Amount) & g.Age.between(22, 25),
    ),
    "down": (
        DecreaseOnly(),
        lambda g, r: (g.Age <= r.Age) & (g.Amount <= r.Amount) & (g.Price <= r.Price),
    ),
    "categories": (
        Categories({"Home": ["rent", "boat"]}),
        lambda g, r: g.Home.isin(["rent", "boat"]),
    ),
    "one change": (MaxChanged(1), lambda g, r: (g != r).sum(axis=1) <= 1),
    "implies": (
        [
            Implies({"Home": "owner"}, "Age >= 26"),
            Implies({"Job": ["fixed", "freelance"]}, {"Home": ["owner", "rent"]}),
        ],
        lambda g, r: (
            ((g.Home != "owner") | (g.Age >= 26))
            & ((g.Job == "partime") | g.Home.isin(["owner", "rent"]))
        ),
    ),
}


def loans(gaps=False, count=600):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: random.choice(list(values), count) for name, values in VALUES.items()}
    )
    table["Home"] = random.choice(VALUES["Home"], count, p=[0.4, 0.25, 0.3, 0.05])
    table.index = 100 + 3 * np.arange(count)
    score = (table.Age - 23) / 3 + (table.Price - table.Amount) / 2 + random.normal(size=count) / 2
    score += 2.0 * (table.Home == "owner") - 2.0 * (table.Job == "partime")
    if gaps:
        table["Price"] = table.Price.mask((random.random(count) < 0.3) & (score < 0))
        table["Job"] = table.Job.mask(random.random(count) < 0.1)
    return table, np.where(score > 0.5, "good", "bad")


def forest():
    return RandomForestClassifier(12, max_depth=6, random_state=0)


def pipeline(model, numbers=None, categories=None):
    return make_pipeline(
        make_column_transformer(
            (numbers or make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), NUMBERS),
            (categories or preprocessing.OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
        ),
        model,
    )


def every_row(table):
    """All rows that could exist, gaps included, in the table's dtypes."""
    values = [[*VALUES[name], *[np.nan] * int(table[name].isna().any())] for name in table]
    return pd.DataFrame(itertools.product(*values), columns=table.columns).astype(table.dtypes)


def steps(grid, row, table, fill=False):
    """(rows, columns) scaled changes from `row`; inf where a gap appears, or goes without leave."""
    columns = []
    for name in table:
        gaps = grid[name].isna().to_numpy()
        if pd.isna(row[name]):
            columns.append(np.where(gaps, 0, 1 if fill else np.inf))
        elif name in CATEGORIES:
            columns.append(np.where(gaps, np.inf, grid[name].astype(object) != row[name]))
        else:
            columns.append(
                np.where(gaps, np.inf, abs(grid[name] - row[name]) / table[name].std(ddof=0))
            )
    return np.array(columns, float).T


def assert_optimal(explainer, table, rows=12, norm=2, allowed=None, fill=False, **options):
    """Explain the first rows, and compare with the best of every row that could exist."""
    model = options.pop("judge", explainer.model)
    grid, inputs = every_row(table), table.iloc[:rows]
    found = explainer.explain(inputs, norm=norm, **options)
    predicted = confidence = np.ravel(model.predict(grid))
    if "at_least" in options and "target" in options:
        is_probability = hasattr(model, "predict_proba")
        confidence = model.predict_proba(grid) if is_probability else model.decision_function(grid)
        if is_probability:
            confidence = confidence[:, list(model.classes_).index(options["target"])]
    for position, (_, row) in enumerate(inputs.iterrows()):
        if "at_least" in options:
            enough = confidence.astype(float) >= options["at_least"]
        elif "at_most" in options:
            enough = confidence.astype(float) <= options["at_most"]
        else:
            enough = predicted != model.predict(inputs.iloc[[position]])[0]
        change = steps(grid, row, table, fill)
        enough &= np.isfinite(change).all(1) & (
            True if allowed is None else np.asarray(allowed(grid, row))
        )
        expected = np.linalg.norm(change[enough], norm, axis=1).min(initial=np.inf)
        np.testing.assert_allclose(found.lower_bound[position], expected, rtol=1e-6)
        assert found.status[position] in (
            ["infeasible"] if expected == np.inf else ["optimal", "already_met"]
        )
        if found.success[position]:
            match = (steps(grid, found.counterfactual.iloc[position], table) == 0).all(1)
            assert enough[match].tolist() == [True]
    assert found.counterfactual.dtypes.equals(table.dtypes) and found.counterfactual.index.equals(
        inputs.index
    )
    return found
