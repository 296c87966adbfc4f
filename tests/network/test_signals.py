"""Signals get windows and volumes supervoxels. Each model here looks for one planted thing."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Hide, Keep, MaxChanged, Removal
from captum_constrained.projectors.segmentation import supervoxels


def two_classes(evidence):
    return torch.stack([0 * evidence, 6 * evidence], 1)


def spike(signals):
    return two_classes(F.avg_pool1d(signals, 3, 1).amax((1, 2)) - 1)


def lesion(volumes):
    return two_classes(F.avg_pool3d(volumes, 3, 1).flatten(1).amax(1) - 1)


def signals(channels=3):
    values = 0.1 * torch.randn(2, channels, 200, generator=torch.Generator().manual_seed(0))
    values[0, 1, 46:49] += 3
    values[1, 2, 151:154] += 3
    return values


def volumes():
    values = 0.02 * torch.randn(1, 1, 16, 20, 20, generator=torch.Generator().manual_seed(0))
    values[..., 9:13, 4:8, 12:16] += 2
    return values


@pytest.mark.parametrize("time_is_last", [True, False])
def test_the_window_with_the_spike_is_hidden_kept_and_ranked_first(time_is_last):
    turned = (lambda x: x) if time_is_last else (lambda x: x.mT)
    method, x = ConstrainedAttribution(lambda x: spike(turned(x))), signals()
    hidden, kept = (method.explain(turned(x), constraints=each) for each in (Hide(), Keep()))
    assert hidden.changed == kept.kept == [[9], [30]]
    assert "hide 1 window, at 45-49;" in repr(hidden) and "of 40 windows, at 150-154" in repr(kept)
    fill = turned(hidden.counterfactual)[0, :, 47]
    np.testing.assert_allclose(fill, np.median(x[0], 1), atol=0.01)
    heat = turned(method.attribute(turned(x)))
    assert (heat[0] == heat[0].max()).nonzero().tolist() == [[1, at] for at in range(45, 50)]
    assert hidden.summary().features.empty and hidden.summary().mean_change.shape == (3, 200)


def test_a_mean_is_taken_in_each_channel_and_a_limit_counts_windows():
    x = signals() - torch.tensor([[5.0], [0], [0]])
    method = ConstrainedAttribution(spike)
    found = method.explain(x, feature_mask=torch.arange(200) // 20, constraints=Removal("mean"))
    np.testing.assert_allclose(found.counterfactual[0, :, 47], x[0, :, 40:60].mean(1), atol=1e-6)
    x[0, 1, 101:104] += 3
    assert method.explain(x, constraints=[Hide(), MaxChanged(1)]).success.tolist() == [False, True]


def test_a_signal_beside_other_inputs():
    method = ConstrainedAttribution(lambda age, x: spike(x) + 0 * age)
    found = method.explain((torch.ones(2, 1), signals()), constraints=Hide())
    assert "at 45-49" in repr(found) and len(found.plot().axes) == 2


def test_a_plot_has_the_traces_and_shades_the_windows():
    method, x = ConstrainedAttribution(spike), signals()
    axes = method.explain(x, constraints=Hide()).plot(0).axes[0]
    assert np.corrcoef(axes.lines[1].get_ydata(), x[0, 1])[0, 1] == pytest.approx(1)
    assert np.flatnonzero(np.isfinite(axes.lines[4].get_ydata())).tolist() == list(range(44, 51))
    spans = [each.get_patch_transform().transform_path(each.get_path()) for each in axes.patches]
    assert {tuple(each.get_extents().intervalx) for each in spans[1:]} == {(44.5, 49.5)}
    free = method.explain(x)
    assert "changed most" in [each.get_text() for each in free.plot().legends[0].texts]
    assert len(free.summary().plot().axes[0].lines) == 3
    picture = method.explain(signals(20), constraints=Keep()).plot(1).axes[0].images[1]
    assert np.flatnonzero(~picture.get_array().mask[0]).tolist() == list(range(150, 155))


def test_the_supervoxels_on_the_lesion_are_hidden_and_drawn():
    method, x = ConstrainedAttribution(lesion), volumes()
    found, inside = method.explain(x, constraints=Hide()), x > 1
    assert found.success[0] and found.distance[0] <= 4 < 40 < len(found.feature_mask.unique())
    assert inside[found.delta != 0].float().mean() > 0.5
    heat = method.attribute(x)
    assert inside[heat == heat.max()].float().mean() > 0.5
    outlined = [axes.get_xlabel() for axes in found.plot().axes if axes.collections]
    assert outlined == [f"slice {depth}" for depth in found.delta.nonzero()[:, 2].unique()]
    assert "slice" in found.summary().plot().axes[0].get_title()


def test_a_small_faint_lesion_gets_a_supervoxel_of_its_own():
    grid = torch.cartesian_prod(*[torch.linspace(-1, 1, 40)] * 3).view(1, 1, 40, 40, 40, 3)
    inside = (grid - torch.tensor([0.2, -0.3, 0.3])).norm(dim=-1) < 0.17
    noise = 0.03 * torch.randn(inside.shape, generator=torch.Generator().manual_seed(0))
    ids = supervoxels(0.5 * (grid.norm(dim=-1) < 0.95) + 0.3 * inside + noise)
    own = ids == ids[inside].mode().values
    assert (own & inside).sum() / (own | inside).sum() > 0.6
