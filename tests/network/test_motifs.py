"""Motifs, on networks written by hand, so that what each decision rests on is known."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.data import TensorDataset

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Hide, Keep
from captum_constrained.result.motifs import find_motifs

CROSS = (torch.eye(5) + torch.eye(5).flip(0)).clamp(max=1)
RING = F.pad(torch.zeros(3, 3), [1] * 4, value=1)
COUNT = 36


def scenes():
    """The first 24 hold a ring on the right, and the first 12 a cross on the left too."""
    random = torch.Generator().manual_seed(0)
    images = 0.1 * torch.rand(COUNT, 3, 32, 32, generator=random)
    corners = torch.randint(1, 10, (COUNT, 2), generator=random) * torch.tensor([2, 1])
    for image, (top, left) in zip(images[:12], corners, strict=False):
        image[:, top : top + 5, left : left + 5] += 0.9 * CROSS
    for image, (top, left) in zip(images[:24], corners.flip(0), strict=False):
        image[:, top : top + 5, 16 + left : 21 + left] += 0.9 * RING
    return images, corners[:12] + 2


IMAGES, CENTRES = scenes()


def sees(mark, zoom=1):
    kernel = (mark - mark.mean()).expand(1, 3, 5, 5)

    def model(images):
        match = F.conv2d(F.avg_pool2d(images, zoom), kernel / kernel.square().sum()).amax((1, 2, 3))
        return torch.stack([0 * match, 20 * (match - 0.6)], 1)

    return ConstrainedAttribution(model, class_names=["plain", "marked"])


@pytest.fixture(scope="module")
def found():
    labels = torch.tensor([0] * 2 + [1] * 10 + [0] * 24)
    return sees(CROSS).explain(TensorDataset(IMAGES, labels))


def assert_is_the_cross(motifs, zoom=1):
    (number,) = motifs.of_class("marked").index
    boxes = motifs.places[motifs.places.motif == number]
    assert boxes.row.tolist() == motifs.rows(number).tolist() == list(range(12))
    centres = np.c_[boxes.top + boxes.bottom, boxes.left + boxes.right] / (2 * zoom) - 0.5
    assert np.abs(centres - CENTRES.numpy()).max() <= 2


def test_the_mark_that_the_model_uses_is_found_and_the_other_is_not(found):
    motifs = found.summary().motifs
    assert_is_the_cross(motifs)
    assert motifs.table.loc[1].tolist() == ["pattern", 12, 2, "marked", 12, 1.0]
    assert motifs.of_class(1).equals(motifs.of_class("marked"))
    look = torch.tensor(np.nan_to_num(motifs.pictures[1]).mean(2))[None]
    assert F.conv2d(look, (2 * CROSS - 1)[None, None]).max() > 6  # Only if the crops line up.
    assert len(sees(RING).explain(IMAGES).summary().motifs.rows(1)) == 24


@pytest.mark.parametrize("constraints", [Hide(), Keep()], ids=repr)
def test_hidden_and_kept_regions_give_it_too(constraints):
    assert_is_the_cross(sees(CROSS).explain(IMAGES[:12], constraints=constraints).summary().motifs)


def test_large_normalised_images_beside_another_input():
    images, model = F.interpolate(IMAGES[:12], scale_factor=3), sees(CROSS, 3).forward_func
    method = ConstrainedAttribution(
        lambda _, pixels: model(pixels / 2 + 0.5), class_names=["plain", "marked"]
    )
    motifs = method.explain((torch.zeros(12, 2), 2 * images - 1), max_steps=4).summary().motifs
    assert_is_the_cross(motifs, zoom=3)
    assert np.nanmedian(motifs.pictures[1]) == pytest.approx(0.05, abs=0.03)


def test_a_data_set_shows_the_mark_even_where_the_smallest_change_lies_elsewhere():
    noise = torch.randn(3, 32, 8, generator=torch.Generator().manual_seed(1))

    def model(images):
        """It is far more sensitive to faint noise on the right, but no image has any."""
        nudge = (images[..., 24:] * noise).sum((1, 2, 3))
        return sees(CROSS).forward_func(images) + 50 * torch.stack([nudge, 0 * nudge], 1)

    method, images = (
        ConstrainedAttribution(model, class_names=["plain", "marked"]),
        IMAGES[:12].clone(),
    )
    images[..., 16:] = 0
    images[:, :, 0], images[:, :, -1] = 0, 0
    found, alone = method.explain(TensorDataset(images)), method.explain(images)
    assert torch.equal(found.counterfactual, alone.counterfactual) and not alone.summary().motifs
    assert_is_the_cross(found.summary().motifs)
    assert (model(images * ~torch.tensor(found.needed[:, None])).argmax(1) == 0).all()
    assert method.explain(TensorDataset(images), constraints=Hide()).needed is None


def test_a_mark_is_kept_if_it_is_rare_and_dropped_if_it_is_rarely_used(found):
    """Three of 36 explanations rub out a mark: one that only they show, or one that 24 do."""
    everything = {"predicted": np.zeros(COUNT, int), "needed": None}
    ring, cross, noise = IMAGES.clone(), IMAGES.clone(), torch.zeros(1, 3, 32, 32)
    noise[..., -1, -1], cross[3:, ..., :16] = torch.tensor([1.0, -1, 0]), 0
    for images, side, count in [(cross, slice(16), 1), (ring, slice(16, None), 0)]:
        delta = noise.repeat(COUNT, 1, 1, 1)
        delta[:3, ..., side] = -images[:3, ..., side] * (images[:3, ..., side] > 0.5)
        table = replace(found, inputs=images, delta=delta, **everything).summary().motifs.table
        assert ((table.images == 3) & (table.kind == "pattern")).sum() == count


def test_a_tint_is_a_colour_motif():
    def model(images):
        green = (images[:, 1] - images[:, ::2].mean(1)).mean((1, 2))
        return torch.stack([0 * green, 500 * (green - 0.015)], 1)

    tinted = IMAGES.clone()
    tinted[::2, 1] += 0.03
    motifs = ConstrainedAttribution(model).explain(TensorDataset(tinted)).summary().motifs
    (number,) = motifs.of_class(1).index
    assert motifs.table.kind[number].endswith("made less green")
    assert motifs.rows(number).tolist() == list(range(0, COUNT, 2))


def test_motifs_are_repeatable_plain_data_and_keep_their_numbers_in_groups(found):
    state, motifs = torch.get_rng_state(), found.summary().motifs
    again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(found)).summary().motifs))
    assert again.places.equals(motifs.places) and torch.equal(state, torch.get_rng_state())
    by_label = found.summary(by="labels")
    assert by_label[0].motifs.table.loc[1, ["images", "errors"]].tolist() == [2, 2]
    assert by_label[1].motifs.rows(1).tolist() == list(range(10))
    flat = replace(
        found, inputs=found.inputs.flatten(1).numpy(), delta=found.delta.flatten(1).numpy()
    )
    assert find_motifs(flat, (3, 32, 32)).places.equals(motifs.places)


def test_labels_may_be_names_or_one_hot_and_are_otherwise_not_counted(found):
    def errors(labels):
        return replace(found, labels=labels).summary().motifs.table.loc[1].get("errors")

    assert errors(np.array(["plain", "marked"])[found.labels]) == 2
    assert errors(np.eye(2)[found.labels]) == 2
    assert errors(np.array(["a.png"] * COUNT)) is None and errors(None) is None


def test_the_summary_prints_and_draws_them(found):
    summary = found.summary()
    assert "marked" in repr(summary).splitlines()[5] and "pattern" in summary._repr_html_()
    words = [text.get_text() for text in summary.plot(top=1).axes[0].texts]
    assert words[1] == "12 images, 2 predicted wrongly\n12 of the 12 predicted marked"
    assert summary.plot(motifs=False).axes[0].get_title() == "Mean change"
    for few in (found[:0], found[:2]):
        assert not few.summary().motifs and few.summary().motifs.plot().axes[0].texts
    with pytest.raises(ValueError, match="Did you mean 'marked'"):
        summary.motifs.of_class("markd")
