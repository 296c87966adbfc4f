"""Polars frames come back as they went in, and dates are carried along."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from captum_constrained import ConstrainedAttribution, Explanation, Explorer, TableAttribution
from captum_constrained.projectors import Frozen

pl = pytest.importorskip("polars")
random = np.random.default_rng(0)
DATA = pl.DataFrame(
    {
        "age": pl.Series(random.integers(18, 70, 100), dtype=pl.UInt8),
        "income": pl.Series(random.normal(50, 12, 100), dtype=pl.Float32),
        "job": pl.Series(random.choice(["cook", "pilot"], 100), dtype=pl.Enum(["pilot", "cook"])),
        "city": random.choice(["Ely", "Rye"], 100).tolist(),
        "id": [None, *range(2**60, 2**60 + 99)],
        "opened": [datetime.date(2020 + n % 3, 1, 1 + n % 28) for n in range(100)],
    }
)
POINTS = (
    pl.col("age")
    + pl.col("income")
    + 60 * (pl.col("job") == "pilot")
    + 60 * (pl.col("city") == "Rye")
)


def fitted():
    columns = (OneHotEncoder(), ["job", "city"]), ("passthrough", ["age", "income"])
    model = make_pipeline(make_column_transformer(*columns), LogisticRegression(max_iter=999))
    return model.fit(DATA, DATA.select(POINTS > 170).to_series())


def in_polars(rows):
    return rows.select(POINTS + (pl.col("opened").dt.year() - 2020) > 170).to_series()


@pytest.mark.parametrize("make", [fitted, lambda: in_polars], ids=["exact", "scores"])
def test_polars_in_gives_polars_out(make, tmp_path):
    model, rows = make(), DATA[:12]
    table = TableAttribution(model, DATA)
    found = table.explain(rows, True, norm=1, constraints=Frozen("age"))
    assert np.all(np.asarray(getattr(model, "predict", model)(found.counterfactual)))
    assert found.inputs.equals(rows) and found.counterfactual.schema == rows.schema
    assert found.counterfactual["age", "id", "opened"].equals(rows["age", "id", "opened"])
    assert {"job", "city", "income"} == {name for names in found.changed for name in names}
    assert found.delta.columns == rows.columns and found.attribution.shape == rows.shape
    again = Explanation.joined([found[:5], pickle.loads(pickle.dumps(found[5:]))])
    assert again.counterfactual.equals(found.counterfactual) and "cook -> pilot" in str(again)
    assert "job" in str(found.summary()) and found.plot(0).axes
    Explorer(found).save(tmp_path / "page.html")
    other = table.alternatives(found[found.status != "already_met"].inputs[:1], 2, target=True)
    assert other.success.all() and other.counterfactual.schema == rows.schema


def test_a_network_gives_polars_back():
    rows, network = DATA["age", "income"], torch.nn.Linear(2, 2)
    network.weight.data, network.bias.data = torch.eye(2), torch.zeros(2)
    found = ConstrainedAttribution(network, data=rows).explain(rows[:3])
    assert found.success.all() and found.counterfactual.schema == rows.schema


@pytest.mark.parametrize(
    "days",
    [
        pd.date_range("2020", periods=60, tz="UTC"),
        pd.date_range("2020", periods=60).date,
        pd.period_range("2020", periods=60, freq="M"),
        pd.to_timedelta(range(60), "D"),
    ],
    ids=["times", "dates", "periods", "durations"],
)
def test_dates_are_carried_along(days):
    data = pd.DataFrame({"income": np.arange(60.0), "opened": days})

    def score(rows):
        return rows.income + 100 * (rows.opened > days[30])

    found = TableAttribution(score, data).explain(data[:3], at_least=50)
    assert found.counterfactual.equals(data[:3].assign(income=50.0))
