"""Three real tables, with models as people deploy them and rules that make sense for each."""

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from captum_constrained.projectors import Frozen, IncreaseOnly, Linear, MaxChanged

from .shared import DATA

# File, label column, the wanted label, rules, and the same rules as a test on (before, after).
TABLES = {
    "Adult": (
        "adult_train.csv.gz",
        "income",
        ">50K",
        [
            Frozen("sex", "race", "fnlwgt"),
            IncreaseOnly("age"),
            Linear("change(`education-num`) <= change(age)"),
        ],
        lambda old, new: (
            (new[["sex", "race", "fnlwgt"]] == old[["sex", "race", "fnlwgt"]]).all(axis=1)
            & (new.age >= old.age)
            & (new["education-num"] - old["education-num"] <= new.age - old.age)
        ),
    ),
    "German credit": (
        "german_credit.csv",
        "credit_risk",
        "good",
        [Frozen("age"), MaxChanged(3), Linear("credit_amount >= 0.5 * original(credit_amount)")],
        lambda old, new: (
            (new.age == old.age)
            & ((new != old).sum(axis=1) <= 3)
            & (new.credit_amount >= 0.5 * old.credit_amount)
        ),
    ),
    "credit scoring": (
        "credit_scoring.csv",
        "Status",
        "good",
        [
            Frozen("Age"),
            Linear("Amount <= Price"),
            Linear("change(Income) <= 20 * change(Seniority)"),
        ],
        lambda old, new: (
            (new.Age == old.Age)
            & (new.Amount <= new.Price)
            & ~(new.Income - old.Income > 20 * (new.Seniority - old.Seniority))
        ),
    ),
}


def read_table(name):
    """Training rows, their 0/1 labels, and unseen rows."""
    file, label, wanted, *_ = TABLES[name]
    table = pd.read_csv(DATA / "tabular" / file).sample(frac=1, random_state=0)
    labels, table, split = (
        (table[label] == wanted) * 1,
        table.drop(columns=label),
        len(table) * 2 // 3,
    )
    return table[:split], labels[:split], table[split:]


def deployed(train, model=None):
    numbers = list(train.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            list(train.columns.difference(numbers)),
        ),
    )
    if model is None:
        model = RandomForestClassifier(100, max_depth=8, random_state=0)
    return make_pipeline(columns, model)


def is_legal(train, old, new):
    """Whether each changed cell is a value that could be in the table, and gaps have stayed."""
    legal = (new.isna() == old.isna()).all(axis=1)
    for name, column in train.items():
        cells = new[name]
        if pd.api.types.is_numeric_dtype(column):
            low, high = old[name].clip(upper=column.min()), old[name].clip(lower=column.max())
            known = cells.between(low, high) & (cells % 1 == 0)
        else:
            known = cells.isin(column)
        legal &= known | (cells == old[name]) | cells.isna()
    return legal
