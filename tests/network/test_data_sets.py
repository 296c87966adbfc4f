"""`explain` on a DataLoader or a Dataset gives what it gives on the tensors."""

import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

from captum_constrained import ConstrainedAttribution
from captum_constrained.problem import budget
from captum_constrained.projectors import Bounds

RANDOM = torch.Generator().manual_seed(0)
ROWS, WEIGHTS = torch.randn(10, 4, generator=RANDOM), torch.randn(4, 3, generator=RANDOM)
LABELS = torch.arange(10) % 3
PAIRS = TensorDataset(ROWS, LABELS)
METHOD = ConstrainedAttribution(lambda rows, more=0: (rows + more) @ WEIGHTS)


class Stream(IterableDataset):
    def __iter__(self):
        return iter(PAIRS)


@pytest.mark.parametrize(
    "data",
    [
        PAIRS,
        Stream(),
        DataLoader(PAIRS, 3),
        DataLoader([{"label": label, "image": row} for row, label in PAIRS], 4),
        DataLoader([((row, 0 * row), label) for row, label in PAIRS], 4),
    ],
)
def test_rows_and_labels_come_back_in_order(data):
    found = METHOD.explain(data, 1, at_least=0.9, norm=1)
    expected = METHOD.explain(ROWS, 1, at_least=0.9, norm=1)
    assert found.labels.tolist() == LABELS.tolist() and found.index.tolist() == list(range(10))
    assert found.status.tolist() == expected.status.tolist()
    np.testing.assert_allclose(found.distance, expected.distance, rtol=1e-3)
    assert torch.equal(found.inputs[0] if isinstance(found.inputs, tuple) else found.inputs, ROWS)
    assert found[::3].summary(by="labels").groups.rows.to_dict() == {0: 4}


def test_labels_follow_a_shuffle_and_can_be_the_target():
    found = METHOD.explain(DataLoader(PAIRS, 4, shuffle=True), target="labels")
    order = torch.cdist(found.inputs, ROWS).argmin(1)
    assert found.target.tolist() == found.labels.tolist() == LABELS[order].tolist()
    assert METHOD.explain(DataLoader(ROWS, 4)).labels is None
    assert METHOD.explain(DataLoader([(ROWS[0], "cat")])).labels.tolist() == ["cat"]


def test_one_batch_is_read_at_a_time_and_global_randomness_stays():
    events = []

    class Logged(TensorDataset):
        def __getitem__(self, row):
            events.append("read")
            return super().__getitem__(row)

    method = ConstrainedAttribution(lambda rows: events.append(len(rows)) or rows @ WEIGHTS)
    state = torch.get_rng_state()
    method.explain(Logged(ROWS), internal_batch_size=4)
    assert events[:5] == ["read"] * 4 + [4] and set(events) <= {"read", 1, 2, 3, 4}
    assert torch.equal(state, torch.get_rng_state())


def test_one_bar_counts_all_rows_once_a_watched_run_is_long(capsys, monkeypatch):
    monkeypatch.setattr(budget, "LONG_RUN", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    loader = DataLoader(PAIRS, 4, drop_last=True)
    METHOD.explain(loader)
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    METHOD.explain(loader, show_progress=False)
    assert not capsys.readouterr().err
    METHOD.explain(loader)
    shown = capsys.readouterr().err
    assert "8/8" in shown and "4/4" not in shown


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (DataLoader(PAIRS, 5), {"target": [0, 1, 2, 0, 1]}, "target has a value for each row"),
        (PAIRS, {"constraints": Bounds(ROWS - 1, ROWS + 1)}, "a value for each row"),
        (DataLoader(PAIRS, 5), {"additional_forward_args": ROWS[:5]}, "a value for each row"),
        (DataLoader(ROWS), {"target": "labels"}, "These have none"),
        (TensorDataset(ROWS, ROWS, LABELS), {}, "batch of 3 entries"),
        (DataLoader([{"a": "text", "b": "text"}]), {}, "keys"),
        (DataLoader(["a text"]), {}, "not of tensors"),
        (DataLoader([ROWS[0], ROWS[0, :3]]), {}, r"shape \(4,\) and of shape \(3,\)"),
        (TensorDataset(ROWS[:0]), {}, "gave no rows"),
    ],
)
def test_what_cannot_be_matched_is_refused(data, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        METHOD.explain(data, **options)


def test_a_data_set_of_pil_images_is_refused_with_a_remedy():
    photos = torch.utils.data.StackDataset([Image.new("RGB", (8, 8))] * 2, [0, 1])
    with pytest.raises(TypeError, match=r"ends in ToTensor\(\)"):
        ConstrainedAttribution(torch.nn.Flatten()).explain(photos)
