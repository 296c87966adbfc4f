"""`Removal` on networks, against brute force and the model's own predictions."""

import itertools

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch import nn

from captum_constrained import ConstrainedAttribution, NotMetWarning
from captum_constrained.projectors import (
    Ball,
    Bounds,
    Frozen,
    Linear,
    MaxChanged,
    OneHot,
    Pixels,
    Removal,
    Superpixels,
)
from captum_constrained.result.plots.images import IMAGENET_MEAN, IMAGENET_STD
from tests.shared import boxed_photos

from .models import cnn, images, linear, mlp, rows

SUBSETS = torch.tensor(list(itertools.product([False, True], repeat=10)))


def assert_all_are_needed(found, is_met):
    """`is_met(points, row)` holds for each success, and fails with any one group put back."""
    for row in np.flatnonzero(found.success):
        before, after = found.inputs[row], found.counterfactual[row]
        ids = torch.arange(len(before)) if found.feature_mask is None else found.feature_mask[row]
        assert is_met(after[None], row)
        for group in found.changed[row]:
            assert not is_met(torch.where(ids == group, before, after)[None], row)


def test_sets_are_irreducible_and_nearly_always_the_smallest():
    model, x = mlp(10, activation=nn.ReLU), rows(150, 10)
    labels = model(x).argmax(1)
    flips = model(x[:, None] * ~SUBSETS).argmax(2) != labels[:, None]
    fewest = SUBSETS.sum(1).masked_fill(~flips, 99).amin(1).numpy()
    found = ConstrainedAttribution(model).explain(x, constraints=Removal(), norm=0)
    assert_all_are_needed(found, lambda z, row: model(z).argmax() != labels[row])
    assert found.success.sum() >= 0.97 * (fewest < 99).sum()
    assert found.distance[found.success].mean() <= 1.03 * fewest[found.success].mean()


@pytest.mark.parametrize("norm", [1, 2])
def test_other_norms_prefer_several_small_removals_to_one_large(norm):
    x = torch.tensor([[9.0, 1, 1, 1]], dtype=torch.float64)
    method = ConstrainedAttribution(linear([[0.5, 1, 1, 0.1]]), "score")
    assert method.explain(x, at_most=4.7, constraints=Removal(), norm=0).changed == [[0]]
    assert method.explain(x, at_most=4.7, constraints=Removal(), norm=norm).changed == [[1, 2]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"refine": False},
        {"max_steps": 2},
        {"norm": 2},
        {"constraints": [Removal(), MaxChanged(2), Frozen(0)]},
        {"constraints": [Removal(), Ball(3.0)]},
        {"method": "gradient", "step_size": 2.5, "norm": 2},
        {"feature_mask": torch.tensor([5, 5, -1, -1, 2, 2, 9, 8, 7, 7])},
    ],
    ids=str,
)
@pytest.mark.parametrize("goal", [{"at_most": 0.2}, {"at_least": 0.6}], ids=str)
def test_nothing_can_be_put_back_whatever_the_options(options, goal):
    model, x = mlp(10), rows(25, 10)
    found = ConstrainedAttribution(model).explain(
        x, 1, **{"constraints": Removal(), "norm": 0, **goal, **options}
    )

    def is_met(points, _):
        return goal.get("at_least", 0) <= model(points).softmax(1)[0, 1] <= goal.get("at_most", 1)

    assert (found.status == "found").sum() >= 3
    assert found.iterations.max() <= options.get("max_steps", 30)
    assert_all_are_needed(found, is_met)


def test_a_group_that_helped_at_first_is_put_back():
    # The first feature gains most alone, but the other two are enough and it needs both.
    def score(x):
        gone = 1 - x
        return 0.9 * gone[:, 0] + 0.1 * gone[:, 1:].sum(1) + 0.8 * gone[:, 1] * gone[:, 2]

    method = ConstrainedAttribution(score, "score")
    rules = [Removal(), MaxChanged(2)]
    found = method.explain(torch.ones(1, 3), at_least=1, constraints=rules, norm=0)
    assert found.success[0] and found.distance[0] == 2
    assert_all_are_needed(found, lambda z, _: score(z) >= 1)


def test_a_plateau_is_crossed():
    method = ConstrainedAttribution(lambda x: x[:, :5].amax(1), "score")
    found = method.explain(torch.ones(1, 12), at_most=0.5, constraints=Removal(), norm=0)
    assert found.changed == [[0, 1, 2, 3, 4]]


def test_hundreds_of_pixels_take_few_steps():
    weights = torch.rand(40, 40, generator=torch.Generator().manual_seed(0)).double()
    method = ConstrainedAttribution(lambda x: (x * weights).sum((1, 2, 3)), "score")
    goal = weights.sum() / 2
    fewest = (weights.flatten().sort(descending=True).values.cumsum(0) < goal).sum() + 1
    rules = [Pixels(0.5), Removal()]
    found = method.explain(
        torch.ones(1, 1, 40, 40).double(), at_most=goal, constraints=rules, norm=0
    )
    assert found.success[0] and 400 < fewest <= found.distance[0] <= 1.01 * fewest


def test_failures_hold_the_best_allowed_attempt_and_forced_groups_go():
    method = ConstrainedAttribution(linear([[1.0, 4, 2, 3, -1]]), "score")
    x = torch.tensor([[1.0, 1, 1, 1, 1], [1, 1, 1, 1, 9]], dtype=torch.float64)
    rules = [Removal(), MaxChanged(2), Bounds(upper=5)]
    found = method.explain(x, at_most=[1, 6], constraints=rules, norm=0)
    assert found.status.tolist() == ["not_found", "found"] and found.forced[1]
    assert found.changed == [[1, 3], [1, 4]]


def test_a_category_is_hidden_only_by_another():
    method, x = (
        ConstrainedAttribution(linear([[9.0, 0, 1, 1]]), "score"),
        torch.tensor([[1, 0, 1, 1]]),
    )
    for fill, expected in [(0, [1, 0, 0, 0]), ([0, 1, 0, 0], [0, 1, 1, 1])]:
        rules = [Removal(fill), OneHot(0, 1)]
        found = method.explain(x.double(), at_most=9, constraints=rules, norm=0)
        assert found.counterfactual.tolist() == [expected]


def test_putting_back_breaks_no_linear_row():
    method = ConstrainedAttribution(linear([[3.0, 0.1, 0.1]]), "score")
    rules = [Removal(), Linear([[1, -1, 0]], 0, equality=True)]
    found = method.explain(torch.ones(1, 3).double(), at_most=1, constraints=rules)
    assert found.success[0] and found.changed == [[0, 1]]


@pytest.mark.parametrize("fill", ["black", "mean", "blur"])
@pytest.mark.parametrize("order", [1, -1])
def test_fills_on_normalised_images(fill, order):
    mean, std = (torch.tensor(each).view(3, 1, 1) for each in (IMAGENET_MEAN, IMAGENET_STD))
    photos = (3 * images(1, side=40) - 1).clamp(0, 1)
    regions = Superpixels().segment(photos)[0, 0]
    expected = torch.zeros_like(photos[0])
    if fill == "mean":
        for region in regions.unique():
            expected[:, regions == region] = photos[0][:, regions == region].mean(1, keepdim=True)
    if fill == "blur":
        blurs = (
            gaussian_filter(each, (0, 2, 2), mode="constant", truncate=9)
            for each in (photos[0], torch.ones(1, 40, 40))
        )
        expected = torch.from_numpy(np.divide(*blurs))
    rules = [Superpixels(6), Removal(-mean / std if fill == "black" else fill)][::order]
    rules.append(Bounds(-mean / std, (1 - mean) / std))
    found = ConstrainedAttribution(cnn()).explain(
        (photos - mean) / std, at_most=0, constraints=rules, norm=0
    )
    hidden = torch.isin(regions, torch.tensor(found.changed[0]))
    assert len(found.changed[0]) == 6 and found.confidence[0] < found.confidence_before[0]
    result = torch.where(hidden, expected, photos[0])
    torch.testing.assert_close(found.counterfactual[0] * std + mean, result)
    _, without, lit = (axes.images[0].get_array() for axes in found[0].plot().axes)
    np.testing.assert_allclose(without, result.permute(1, 2, 0), atol=1e-5)
    assert np.array_equal(np.isclose(lit, photos[0].permute(1, 2, 0), atol=1e-5).all(2), hidden)


def test_a_named_fill_brings_superpixels_and_works_on_other_groups():
    x = images(1)
    assert torch.equal(
        Removal("mean").project(x.mean() + 0 * x, x),
        (Removal("mean") & Superpixels(999)).project(x.mean() + 0 * x, x),
    )
    method = ConstrainedAttribution(lambda x: x[:, 0] + x[:, 3], "score")
    found = method.explain(
        torch.tensor([[8.0, 0, 1, 3]]),
        at_most=7,
        constraints=Removal("mean"),
        feature_mask=[0, 0, 1, 1],
    )
    assert found.counterfactual.tolist() == [[4, 4, 1, 3]]


def test_attribute_lights_the_hidden_groups():
    method, x = ConstrainedAttribution(linear([[3.0, 3, -4, 0.1]]), "sigmoid"), torch.ones(1, 4)
    options = {"constraints": Removal(), "norm": 0, "feature_mask": torch.tensor([0, 0, 1, 2])}
    heat = method.attribute(x.double(), abs=False, **options)
    assert heat.sign().tolist() == [[1, 1, -1, 0]]
    with pytest.warns(NotMetWarning):
        assert method.attribute(x.double(), at_most=0, **options).sign().tolist() == [[1, 1, 0, 1]]


def test_rows_are_independent_and_batches_are_capped():
    inner, sizes = cnn().double(), []

    def model(x):
        sizes.append(len(x))
        return inner(x)

    x, method = images(4).double(), ConstrainedAttribution(model)
    options = {"constraints": [Superpixels(12), Removal(0)], "norm": 0}
    together = method.explain(x, internal_batch_size=3, **options)
    assert max(sizes) == 3 and together.success.any()
    assert together.changed == [method.explain(row[None], **options).changed[0] for row in x]
    assert len(method.explain(x[:0], constraints=Removal("blur"))) == 0
    assert len(method.explain(x[:0], constraints=Removal("mean"))) == 0


def test_the_time_limit_ends_the_search(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr("captum_constrained.problem.budget.perf_counter", lambda: next(ticks))
    method = ConstrainedAttribution(lambda x: x.sum(1), "score")
    found = method.explain(torch.ones(1, 200), at_most=0, constraints=Removal(), time_limit=5)
    assert found.status[0] == "not_found" and found.iterations[0] <= 2 and found.distance[0] > 0


@pytest.mark.parametrize(
    ("x", "rules", "message"),
    [
        (images(), lambda: Removal("blurred"), "Did you mean 'blur'"),
        (images(), lambda: Removal(torch.nan), "must be finite"),
        (images(), lambda: Removal(torch.zeros(3)), "does not broadcast"),
        (images(), lambda: [Removal("mean"), Pixels(3)], "its own mean"),
        (images(), lambda: [Removal("mean"), Removal(0)], "two Removal"),
        (rows(), lambda: Removal("mean"), "needs superpixels or a feature_mask"),
        (rows(), lambda: Removal("blur"), "needs images"),
    ],
)
def test_mistakes_are_named(x, rules, message):
    with pytest.raises(ValueError, match=message):
        ConstrainedAttribution(cnn()).explain(x, constraints=rules())


def test_a_few_superpixels_change_the_decision_on_photos(data, resnet18):
    photos = boxed_photos(224)[0][:2]
    rules = [Superpixels(10), Removal("mean")]
    found = ConstrainedAttribution(resnet18).explain(photos, constraints=rules, norm=0)
    assert found.success.all() and found.distance.max() <= 3
    with torch.no_grad():
        assert_all_are_needed(found, lambda z, row: resnet18(z).argmax() != found.predicted[row])
