"""Pickled results of this release and of earlier ones."""

import io
import json
import pickle

import numpy as np
import pytest

from captum_constrained import Explanation, Explorer
from captum_constrained.projectors import Frozen
from captum_constrained.result import stored

from .conftest import unavailable
from .contract.case import assert_same, cells
from .contract.cases import CASES

FORMAT_1_FIELDS = """
    inputs counterfactual delta attribution target predicted rising threshold confidence_before
    confidence distance lower_bound iterations success status forced reason index feature_mask
    changed_ids shortened present tokens spans feature_names classes decision_threshold class_names
    one_hot is_removal
""".split()  # noqa: SIM905


def check_usable(found, tmp_path):
    assert all(status in repr(found) for status in found.status[:8])
    assert "<table" in found._repr_html_() and "not stored" in found.question
    assert len(found.to_frame()) == found.summary().counts.sum() == len(found)
    assert found.plot(0).axes and found[1:].changed == found.changed[1:]
    assert repr(Explanation.joined([found[:1], found[1:]])) == repr(found)
    Explorer(found).save(tmp_path / "page.html")
    assert "<html" in (tmp_path / "page.html").read_text(encoding="utf-8")
    again = pickle.loads(pickle.dumps(found))
    assert_same(again, found)
    assert repr(again) == repr(found)


@pytest.mark.parametrize("name", ["images", "sparse", "table", "texts"])
def test_what_the_first_release_stored_opens_whole(name, data, tmp_path):
    path = data.parent / f"stored/f756c61/{name}.pickle"
    if not path.exists():
        unavailable(f"needs {path}")
    if name == "table":
        pytest.importorskip("pyarrow", reason="pandas stored its text columns with pyarrow")
    found = pickle.loads(path.read_bytes())
    expected = json.loads(path.with_suffix(".json").read_text())
    assert type(found) is Explanation and found.status.tolist() == expected["status"]
    assert [list(map(str, names)) for names in found.changed] == expected["changed"]
    np.testing.assert_allclose(found.confidence, expected["confidence"], atol=1e-6)
    values = list(map(str, cells(found.counterfactual).flat))
    assert values[: len(expected["counterfactual"])] == expected["counterfactual"]
    check_usable(found, tmp_path)


def with_state(state, module=b"captum_constrained"):
    """Open a pickle of an `Explanation` that has this state, and whose class is in this module."""
    body = pickle.dumps(state, 2)[2:-1]
    stream = b"\x80\x02c" + module + b"\nExplanation\n)\x81" + body + pickle.BUILD + pickle.STOP
    return pickle.load(io.BytesIO(stream))


def as_format_1(found, **changes):
    state = {name: getattr(found, name) for name in FORMAT_1_FIELDS} | changes
    return with_state(state, b"captum_constrained.core.explanation")


@pytest.mark.parametrize("name", ["forest_frame", "network_image", "removal_text"])
def test_format_1_is_migrated(name, tmp_path):
    found = as_format_1(CASES[name].found)
    assert_same(found, CASES[name].found)
    check_usable(found, tmp_path)


def test_what_format_1_lacked_or_got_wrong_is_not_made_up():
    frozen = np.array([[True] * 4] + [[False] * 4] * 3)
    new = CASES["linear"].explain(constraints=Frozen(frozen))
    # It gave an infeasible row a distance of 0, and could print a value far from the answer.
    old = as_format_1(new, distance=np.r_[0, new.distance[1:]], shortened=new.shortened + 7)
    assert old.distance[0] == np.inf and old.status[0] == "infeasible"
    assert old.predicted_after.tolist() == [new.predicted[0], None, None, None]
    assert repr(float(new.counterfactual[1, 0])) in repr(old[1]) and "now" not in repr(old)


def test_a_field_that_came_later_has_its_default():
    state = CASES["forest"].found.__getstate__()
    del state["raw_output"]
    assert state["format"] == stored.FORMAT and with_state(state)[1:].raw_output is None


def test_a_newer_format_is_refused():
    state = CASES["forest"].found.__getstate__() | {"format": stored.FORMAT + 1}
    with pytest.raises(ValueError, match=f"stored in format {stored.FORMAT + 1}.*Upgrade"):
        with_state(state)
