"""Categories with many levels, against trying every level."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from captum_constrained import ForestAttribution
from captum_constrained.projectors import Ball, Bounds, Categories, Linear

LEVELS = 150
SCALE = {"shop": 0.4, "visits": 1.0}


def fitted(encoder, classes=2):
    random = np.random.default_rng(0)
    shop = np.arange(1500) % LEVELS
    X = pd.DataFrame({"shop": 3 * shop, "visits": random.integers(0, 8, len(shop))})
    score = random.normal(size=LEVELS)[shop] + X.visits / 4
    columns = make_column_transformer((encoder, ["shop"]), remainder="passthrough")
    model = make_pipeline(columns, RandomForestClassifier(5, max_depth=5, random_state=0))
    return X, model.fit(X, np.digitize(score, [0.8, 1.6][: classes - 1]))


@pytest.mark.parametrize(
    ("encoder", "classes"),
    [(TargetEncoder, 2), (TargetEncoder, 3), (OrdinalEncoder, 2), (OneHotEncoder, 2)],
)
def test_the_cheapest_level_is_found(encoder, classes):
    X, model = fitted(encoder(), classes)
    grid = pd.MultiIndex.from_product([X.shop.unique(), range(8)], names=X.columns)
    grid, rows = grid.to_frame(index=False), X[:6]
    explainer, labels = ForestAttribution(model, data=X), model.predict(grid)
    for rule, allowed, is_proved in [
        (None, grid.shop >= 0, True),
        (Bounds({"shop": (0, 20)}), grid.shop <= 20, True),
        (Categories({"shop": [0, 3, 6, 9, 12, 15]}), grid.shop <= 15, True),
        (Linear("shop + visits <= 24"), grid.shop + grid.visits <= 24, True),
        (Ball(1e4), grid.shop >= 0, False),
    ]:
        found = explainer.explain(rows, constraints=rule, scale=SCALE, norm=1)
        for row, label in enumerate(model.predict(rows)):
            flips, (shop, visits) = grid[allowed & (labels != label)], rows.iloc[row]
            costs = (flips.shop != shop) / SCALE["shop"] + (flips.visits - visits).abs()
            if len(costs) == 0:
                assert found.status[row] == "infeasible"
                continue
            assert found.status[row] == ("optimal" if is_proved else "found")
            assert found.distance[row] == pytest.approx(costs.min())


def test_target_encoding_adds_no_nodes_to_the_search():
    X, model = fitted(TargetEncoder())
    (reading,) = ForestAttribution(model, data=X)._current()._forms.values()
    nodes = sum(tree.tree_.node_count for tree in model[-1].estimators_)
    assert len(reading.with_blocks((), ranked=True).nodes) == nodes
    assert reading.ensemble.depth <= 5 * LEVELS.bit_length()
