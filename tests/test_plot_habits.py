"""`plot()` behaves as matplotlib's own functions do."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from IPython.core.formatters import DisplayFormatter
from matplotlib import pyplot as plt

from captum_constrained import ConstrainedAttribution, Explorer, compare
from captum_constrained.projectors import Hide
from captum_constrained.result.plots import canvas

from .network.models import cnn, images, mlp, rows
from .network.test_signals import lesion, signals, spike, volumes


@pytest.fixture(scope="module")
def results():
    hide = {"constraints": Hide(), "max_steps": 5}
    return {
        "rows": ConstrainedAttribution(mlp()).explain(rows()),
        "removal": ConstrainedAttribution(mlp()).explain(rows(), **hide),
        "image": ConstrainedAttribution(cnn()).explain(images(side=12), **hide),
        "signal": ConstrainedAttribution(spike).explain(signals(), **hide),
        "volume": ConstrainedAttribution(lesion).explain(volumes(), **hide),
    }


@pytest.fixture(scope="module")
def plots(results):
    compared = compare(cnn(), images(1, side=12), methods=["Saliency"])
    return [
        *(each.plot for each in results.values()),
        *(each.summary().plot for each in results.values()),
        results["rows"][:0].summary().plot,
        results["rows"].summary(by="predicted").plot,
        results["image"].summary().motifs.plot,
        compared.plot,
        compared.plot_curves,
        compared.plot_measures,
    ]


def test_a_plot_is_pyplots_current_figure_or_goes_into_the_given_axes(plots):
    for plot in plots:
        assert plot() is plt.gcf() and len(plt.get_fignums()) == 1
        figure, (given, other) = plt.subplots(2)
        assert plot(ax=given) is figure and len(plt.get_fignums()) == 2
        assert given.has_data() or given.texts or len(figure.axes) > 2
        assert not (other.has_data() or figure.get_suptitle() or figure.legends)
        assert figure.get_figheight() == plt.rcParams["figure.figsize"][1]
        plt.close("all")


def test_an_image_takes_one_axes_or_three(results):
    whole = results["image"].plot(1).axes
    _, (one, *three) = plt.subplots(1, 4)
    results["image"].plot(1, ax=one)
    results["image"].plot(1, ax=three)
    for given, own in zip([one, *three], [whole[2], *whole], strict=True):
        np.testing.assert_array_equal(given.images[0].get_array(), own.images[0].get_array())
    with pytest.raises(ValueError, match="ax has 2 Axes, but this plot has 3"):
        results["image"].plot(1, ax=three[:2])
    with pytest.raises(TypeError, match="ax must be a matplotlib Axes"):
        results["image"].plot(ax=torch.nn)


def test_a_notebook_shows_pictures_and_nothing_stays_open(results):
    for name, found in results.items():
        assert ("<img" in found._repr_html_()) == (name in ("image", "signal", "volume"))
        Explorer(found)
    assert not plt.get_fignums()


@pytest.mark.parametrize(("backend", "stays_open"), [("inline", False), ("widget", True)])
def test_a_cells_last_figure_is_not_shown_again(results, monkeypatch, backend, stays_open):
    _, given = plt.subplots()
    monkeypatch.setattr(canvas, "matplotlib", SimpleNamespace(get_backend=lambda: backend))
    for figure in (results["rows"].plot(ax=given), results["rows"].plot()):
        shown, _ = DisplayFormatter().format(figure)
        assert plt.fignum_exists(figure.number) == stays_open
    assert "image/png" in shown
