"""Figures of small images, flat rows and removals."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from captum_constrained import ConstrainedAttribution, RemovalAttribution
from captum_constrained.projectors import MaxChanged

from .models import linear


def panels(figure):
    return [np.asarray(axes.images[0].get_array()) for axes in figure.axes]


def test_the_regions_of_a_tiny_image_are_its_pixels():
    weights = torch.arange(64.0).view(8, 8)
    method = ConstrainedAttribution(lambda x: (x * weights).sum((1, 2, 3)), "score")
    for constraints in (None, []):
        found = method.explain(torch.full((1, 1, 8, 8), 0.5), at_most=900, constraints=constraints)
        figure = found.plot()
        original, _, regions = panels(figure)
        assert np.array_equal((regions == original).all(2), weights >= 54)
        assert "10 pixels" in figure.axes[2].get_title()


def test_flat_rows_are_drawn_as_images_of_the_given_shape():
    x = torch.arange(600.0).view(1, -1) % 17
    method = ConstrainedAttribution(lambda x: x[:, 33] - x[:, 95], "score")
    found = method.explain(x, at_least=20, constraints=MaxChanged(2))
    original, change, regions = panels(found.plot(shape=(20, 30)))
    np.testing.assert_allclose(original[..., 0], x.view(20, 30) / 16)
    assert change[1, 3] > 0 > change[3, 5] and np.count_nonzero(change) == 2
    assert np.argwhere((regions == original).all(2)).tolist() == [[1, 3], [3, 5]]
    for plot in (found.plot, found.summary().plot):
        with pytest.raises(ValueError, match=r"600 values in all, got \(28, 28\)"):
            plot(shape=(28, 28))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topp": 3}, "no option 'topp'. Did you mean 'top'.*'shape', 'mean', 'std'"),
        ({"top": 0}, "top must be at least 1"),
        ({"mean": 0.5}, "mean and std are for images"),
    ],
)
def test_plot_options_are_obeyed_or_refused(options, message):
    found = ConstrainedAttribution(linear([[1.0, 2.0]])).explain(torch.ones(1, 2).double())
    with pytest.raises((TypeError, ValueError), match=message):
        found.plot(**options)
    with pytest.raises(TypeError, match=r"no option 'colour'.*'top', 'shape'"):
        found.summary().plot(colour="red")


def test_a_bar_is_as_long_as_its_label_says():
    method, x = ConstrainedAttribution(linear([[2.0, -1.0]]), "score"), torch.zeros(1, 2).double()
    grouped = method.explain(x, at_least=5, feature_mask=torch.tensor([0, 0])).plot().axes[0]
    assert [bar.get_width() for bar in grouped.patches] == pytest.approx([2, -1], abs=1e-3)
    assert [text.get_text() for text in grouped.texts] == ["+2", "-1"]
    rounded = method.explain(x, at_least=1 / 3).plot().axes[0]
    for bar, label in zip(rounded.patches, rounded.get_yticklabels(), strict=True):
        assert bar.get_width() == pytest.approx(float(label.get_text().split("→")[1]), abs=1e-12)
    scaled = method.explain(x, at_least=10, scale=[1, 4]).plot().axes[0]
    assert [bar.get_width() for bar in scaled.patches] == pytest.approx([-2, 1], abs=1e-3)
    assert [text.get_text() for text in scaled.texts] == ["-2 \N{MULTIPLICATION SIGN} 4", "+1"]


def test_a_black_box_removal_shows_what_went_and_both_scores():
    def score(texts):
        return np.array([0.2 + 0.7 * ("good" in text) for text in texts])

    found = RemovalAttribution(score, threshold=0.5).explain(["a good meal", ""])
    axes = found.plot().axes[0]
    assert axes.get_title() == "Removed: good"
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([0.9, 0.2])
    assert found.plot(1).axes[0].get_title() == "Removed: nothing"
    with pytest.raises(ValueError, match="these inputs are text"):
        found.plot(shape=(2, 2))

    method = RemovalAttribution(lambda rows: rows.toarray()[:, 4], threshold=0.5)
    found = method.explain(csr_matrix(np.ones((1, 6))))
    assert found.plot().axes[0].get_title() == "Removed: feature 4"
    assert panels(found.plot(shape=(2, 3)))[1][..., 0].tolist() == [[1, 1, 1], [1, 0, 1]]
