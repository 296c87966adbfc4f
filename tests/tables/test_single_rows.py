"""One row a call: what is kept between calls saves work, and changes no answer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier

from captum_constrained import TableAttribution
from tests.real_tables import deployed


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "income": random.normal(50, 15, 300).round(2),
            "age": random.integers(20, 70, 300),
            "home": random.choice(["rent", "own", "other"], 300),
        }
    )
    merit = rows.income + 10 * (rows.home == "own") + random.normal(0, 8, 300)
    return rows, (merit > 53) * 1


def forest_for(rows):
    return deployed(rows, RandomForestClassifier(10, max_depth=3, random_state=0))


def test_a_calibrator_on_a_frozen_pipeline_is_read(loans):
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(forest_for(loans[0]).fit(*loans))
    model, rows = CalibratedClassifierCV(frozen).fit(*loans), loans[0][:6]
    found = TableAttribution(model).explain(rows)
    assert set(found.method) == {"exact"}
    assert set(found.status) == {"optimal"}
    assert (model.predict(found.counterfactual) != model.predict(rows)).all()
