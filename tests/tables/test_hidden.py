"""A column that is frozen or unused need not be seen through, whatever is done to it."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from captum_constrained import ForestAttribution, LinearAttribution, TableAttribution
from captum_constrained.projectors import Frozen

from .loans import CATEGORIES, assert_optimal, forest, loans

TABLE, LABELS = loans(gaps=True)
KINDS = pytest.mark.parametrize(
    ("kind", "make"), [(ForestAttribution, forest), (LinearAttribution, LogisticRegression)]
)


def ratio(rows):
    return (rows.Amount / rows.Price).to_frame()


def holding(*names):
    def allowed(grid, row):
        return np.all(
            [(grid[n] == row[n]) | (grid[n].isna() & (row[n] != row[n])) for n in names], 0
        )

    return {"constraints": Frozen(list(names)), "allowed": allowed}


def deployed(model, *branches, categories=CATEGORIES):
    plain = ("passthrough", ["Age", "Amount"]), (OneHotEncoder(), categories)
    columns = make_column_transformer(*branches, *plain, sparse_threshold=0)
    return make_pipeline(columns, SimpleImputer(), StandardScaler(), model)


@KINDS
def test_a_ratio_of_frozen_columns(kind, make):
    model = deployed(make(), (FunctionTransformer(ratio), ["Amount", "Price"])).fit(TABLE, LABELS)
    explainer = kind(model, TABLE)
    assert_optimal(explainer, TABLE, **holding("Amount", "Price"))
    assert_optimal(explainer, TABLE, target="good", at_least=0.7, **holding("Amount", "Price"))
    with pytest.raises(ValueError, match=r"FunctionTransformer.*hold 'Price' still"):
        explainer.explain(TABLE[:2], constraints=Frozen("Amount"))


@KINDS
@pytest.mark.parametrize("has_data", [False, True])
def test_a_text_column(kind, make, has_data):
    model = deployed(make(), (TfidfVectorizer(), "Home"), categories=["Job"]).fit(TABLE, LABELS)
    explainer = kind(model, TABLE if has_data else None)
    with pytest.raises(ValueError, match=r"reads text.*'Home'"):
        explainer.explain(TABLE[:2])
    if has_data:
        assert_optimal(explainer, TABLE, **holding("Home"))
    else:
        found = explainer.explain(TABLE[:5], constraints=Frozen("Home"))
        assert set(found.status) == {"optimal"}
        assert (model.predict(found.counterfactual) != model.predict(TABLE[:5])).all()


@KINDS
def test_own_code_that_only_seems_monotone(kind, make):
    recoded = FunctionTransformer(lambda price: price.mask(price == 3, 30))
    explainer = kind(deployed(make(), (recoded, ["Price"])).fit(TABLE, LABELS), TABLE)
    assert_optimal(explainer, TABLE, **holding("Price"))


def test_a_step_that_the_model_makes_no_use_of():
    model = deployed(LogisticRegression(), (PCA(1), ["Age", "Amount"])).fit(TABLE, LABELS)
    model[-1].coef_[:, 0] = 0
    assert_optimal(LinearAttribution(model, TABLE), TABLE)
    level = FunctionTransformer(lambda rows: 0 * rows[["Age"]])
    model = deployed(forest(), (level, ["Age", "Home"])).fit(TABLE, LABELS)
    assert_optimal(ForestAttribution(model, TABLE), TABLE)


def test_hidden_categories_and_gaps_of_a_booster():
    lightgbm = pytest.importorskip("lightgbm")

    def pair(rows):
        home = rows.Home.str.lower().astype(TABLE.Home.astype("category").dtype)
        return ratio(rows).set_axis(["ratio"], axis=1).assign(home=home)

    columns = make_column_transformer(
        (FunctionTransformer(pair), ["Amount", "Price", "Home"]),
        ("passthrough", ["Age"]),
        (OneHotEncoder(sparse_output=False), ["Job"]),
    )
    booster = lightgbm.LGBMClassifier(n_estimators=9, min_data_per_group=5, n_jobs=1, verbose=-1)
    model = make_pipeline(columns, booster).set_output(transform="pandas").fit(TABLE, LABELS)
    assert_optimal(ForestAttribution(model, TABLE), TABLE, **holding("Amount", "Price", "Home"))


def test_the_papers_methods_and_attributions():
    model = deployed(forest(), (FunctionTransformer(ratio), ["Amount", "Price"])).fit(TABLE, LABELS)
    explainer, frozen = ForestAttribution(model, TABLE), Frozen(["Amount", "Price"])
    found = explainer.explain(TABLE[:6], constraints=frozen, method="greedy")
    exact = explainer.explain(TABLE[:6], constraints=frozen)
    assert found.success.any() and (found.distance >= exact.distance)[found.success].all()
    with pytest.warns(UserWarning, match="not met"):
        heat = explainer.attribute(TABLE[:6], "good", at_least=0.99, constraints=frozen)
    assert heat.any() and not heat[:, [2, 4]].any()


def test_a_table_explainer_proves_only_while_the_hidden_columns_are_frozen():
    lookup = FunctionTransformer(lambda rows: rows.Home.str.startswith("own").to_frame())
    model = deployed(forest(), (lookup, ["Home"]), categories=["Job"]).fit(TABLE, LABELS)
    explainer, denied = TableAttribution(model, TABLE), TABLE[model.predict(TABLE) == "bad"][:6]
    assert_optimal(explainer, TABLE, rows=4, **holding("Home"))
    found = explainer.explain(denied, constraints=Frozen(["Age", "Amount", "Job"]))
    assert set(found.method) == {"scores"} and "hold 'Home' still" in found.why_not_exact[0]
    assert found.success.any() and set(found.counterfactual.Home[found.success]) == {"owner"}
