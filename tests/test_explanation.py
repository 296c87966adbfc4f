"""The result object, its text and its figures."""

import dataclasses
import pickle

import numpy as np
import pytest
import torch

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import DecreaseOnly, Frozen, MaxChanged, Superpixels
from captum_constrained.result.plots.images import IMAGENET_MEAN, IMAGENET_STD, displayable

from .network.models import cnn, images, linear


@pytest.fixture
def found():
    method = ConstrainedAttribution(linear([[2.0, -1.0, 0.0]]), "sigmoid", class_names=["<b>$ok$"])
    x = torch.tensor([[0.0, 0, 5], [3, 0, 5], [-1, 0, 5]], dtype=torch.float64)
    return method.explain(x, at_least=0.8)


def test_it_is_frozen_picklable_and_indexable(found):
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.status = None
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    assert found[-1].status == "found" and found[1].status == "already_met"
    moved = found[found.status == "found"]
    assert moved.index.tolist() == [0, 2] and moved.changed == [[0, 1], [0, 1]]
    assert torch.equal(moved.counterfactual, found.counterfactual[::2])
    assert [len(row) for row in found] == [1, 1, 1]
    with pytest.raises(IndexError):
        found[3]


def test_text_frame_and_html(found):
    assert repr(found).splitlines()[:2] == [
        "row 0: x[0] 0 -> 0.5546, x[1] 0 -> -0.2773; <b>$ok$ 0.50 -> 0.80, "
        "now on, raw output 0 -> 1.386 (found)",
        "row 1: no change; <b>$ok$ 0.998 -> 0.998, raw output 6 -> 6 (already_met)",
    ]
    assert "&lt;b&gt;" in found._repr_html_() and "<b>" not in found._repr_html_()
    assert found.to_frame().loc[1, "changed"] == []


def test_summary(found):
    summary = found.summary()
    assert summary.counts[["found", "already_met", "infeasible"]].tolist() == [2, 1, 0]
    assert summary.features[["increased", "decreased"]].to_numpy().tolist() == [[2, 0], [0, 2]]
    np.testing.assert_allclose(summary.mean_change, found.delta[::2].mean(0))
    assert [bar.get_width() for bar in summary.plot().axes[0].patches] == [0, -2, 2, 0]


def test_a_table_row_is_drawn_as_signed_bars(found):
    widths = [bar.get_width() for bar in found.plot(2).axes[0].patches]
    np.testing.assert_allclose(widths, found.delta[2, :2], atol=0.02)
    assert found.plot(1)._repr_png_().startswith(b"\x89PNG")


def panels(figure):
    return [np.asarray(axes.images[0].get_array()) for axes in figure.axes]


def test_the_lit_regions_are_the_changed_ones():
    x = images(1)
    found = ConstrainedAttribution(cnn()).explain(x, constraints=Superpixels(3))
    original, change, regions = panels(found.plot())
    changed = (found.delta[0] != 0).any(0).numpy()
    np.testing.assert_allclose(original, x[0].permute(1, 2, 0))
    assert np.array_equal((regions == original).all(2), changed)
    assert not change[~changed].any()


def test_opposite_channels_deletions_and_no_change_are_drawn_truthfully():
    method = ConstrainedAttribution(
        lambda x: x[:, 0, 3, 4] - x[:, -2 % x.shape[1], 3, 4] * (x.shape[1] > 1), "score"
    )
    colour = method.explain(torch.full((1, 3, 8, 8), 0.5), at_least=0.2, constraints=[])
    assert panels(colour.plot())[1][3, 4].tolist() == pytest.approx([1, 1, 0], abs=1e-3)
    grey = method.explain(
        torch.ones(1, 1, 8, 8), at_most=0.5, constraints=[DecreaseOnly(), MaxChanged(1)]
    )
    assert panels(grey.plot())[1][3, 4] < 0
    still = method.explain(images(1), at_least=9, constraints=Frozen())
    assert not panels(still.plot())[1].any() and still.plot().axes[2].get_title() == "No change"


def test_normalised_images_are_shown_in_their_own_colours():
    photo = images(1)[0].numpy()
    normalised = (photo - np.reshape(IMAGENET_MEAN, (3, 1, 1))) / np.reshape(
        IMAGENET_STD, (3, 1, 1)
    )
    for given in (displayable(normalised), displayable(photo * 255), displayable(photo * 2 - 1)):
        np.testing.assert_allclose(given, photo.transpose(1, 2, 0), atol=1e-6)
