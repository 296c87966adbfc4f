"""What `Explorer` refuses, and how it saves. No browser is needed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import Explorer, ForestAttribution, RemovalAttribution
from captum_constrained.explorer import explorer

from . import samples

ROWS = pd.DataFrame({"a": [1.0, 5.0], "b": [0.0, 0.0]}, index=[10, 20])


@pytest.fixture(scope="module")
def found():
    return ForestAttribution(DecisionTreeClassifier().fit(ROWS, ["no", "yes"])).explain(ROWS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["no"]}, "labels must have one value for each of the 2 rows"),
        ({"labels": "no"}, "labels must have one value"),
        ({"labels": np.eye(2)}, r"got shape \(2, 2\)"),
        ({"labels": ["no", "Yes"]}, "'Yes', which is not one of .* Did you mean 'yes'"),
        ({"labels": pd.Series(["yes", "no"], [20, 10])}, "labels has .* in another order"),
        ({"raw": [1, 2]}, "raw must hold a string for each row, got 1"),
        ({"columns": ["a"]}, "columns must be a DataFrame or a dict"),
        ({"columns": {"id": [1]}}, r"columns\['id'\] must have one value for each of the 2 rows"),
        ({"columns": pd.DataFrame({"id": [1, 2]}, [20, 10])}, "columns has .* in another order"),
        ({"shape": (3, 3)}, r"shape must .* got \(3, 3\)"),
        ({"height": 10}, "height must be at least"),
    ],
)
def test_bad_arguments_are_named(found, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Explorer(found, **options)


def test_what_cannot_be_shown_is_refused(found, monkeypatch):
    with pytest.raises(TypeError, match="result of explain"):
        Explorer(found.attribution)
    with pytest.raises(ValueError, match="raw is not needed"):
        Explorer(samples.reviews()[0][:1], raw=["text"])
    with pytest.raises(ValueError, match="raw needs feature names"):
        Explorer(RemovalAttribution(lambda x: x[:, 0]).explain(np.ones((1, 2))), raw=["text"])
    with pytest.raises(ValueError, match="is for flat rows"):
        Explorer(samples.photos()[0], shape=(96, 96))
    monkeypatch.setattr(explorer, "MOST_ROWS", 1)
    with pytest.raises(ValueError, match="has 2 rows, and a page holds 1"):
        Explorer(found)


def test_labels_in_any_container_give_the_same_page(found):
    labels = pd.Series(["no", "no"], ROWS.index)
    forms = [labels, labels.tolist(), labels.to_frame(), labels.astype("category"), labels.values]
    assert len({Explorer(found, form).to_html() for form in forms}) == 1
    assert Explorer(found, labels).to_html() != Explorer(found, ["no", "yes"]).to_html()


def test_a_failed_save_leaves_the_old_page(found, tmp_path, monkeypatch):
    page = Explorer(found).save(tmp_path / "page.html")
    page.chmod(0o600)
    old = Explorer(found, title="old").save(page).read_bytes()
    assert page.stat().st_mode & 0o777 == 0o600

    def fill_the_disk(path, text, **_):
        path.write_bytes(text[:100].encode())
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        Explorer(found, title="new").save(page)
    assert page.read_bytes() == old and list(tmp_path.iterdir()) == [page]
    with pytest.raises(OSError, match="there is no folder"):
        Explorer(found).save(tmp_path / "absent/page.html")
