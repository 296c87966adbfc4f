"""`Hide` and `Keep`, against brute force and the model's own predictions."""

import itertools

import pandas as pd
import pytest
import torch
from sklearn.tree import DecisionTreeClassifier

from captum_constrained import ConstrainedAttribution, Explanation, ForestAttribution
from captum_constrained.projectors import (
    Ball,
    Frozen,
    Hide,
    Keep,
    MaxChanged,
    Pixels,
    Removal,
    Superpixels,
)

from .models import cnn, images, linear, mlp, rows

# The lead of class 1 is the sum of the features, less 4.5.
SUM = ConstrainedAttribution(linear([[0] * 6, [1] * 6], [0, -4.5]))
ROW = torch.tensor([[1.0, 3, -1, 2, 0, 1]]).double()


def test_the_fewest_features_of_a_sum():
    hidden, kept = (SUM.explain(ROW, constraints=each) for each in (Hide(), Keep()))
    assert hidden.changed in ([[1]], [[3]]) and hidden.predicted_after == 0
    assert kept.kept == [[1, 3]] and kept.changed == [[0, 2, 5]] and hidden.kept is None
    assert kept.counterfactual.tolist() == [[0, 3, 0, 2, 0, 0]]
    assert (kept.status[0], kept.distance[0], kept.predicted_after[0]) == ("found", 2, 1)
    assert SUM.attribute(ROW, constraints=Keep()).tolist() == [[0, 1, 0, 1, 0, 0]]
    assert SUM.explain(ROW, at_least=0.9, constraints=Keep()).kept == [[0, 1, 3, 5]]


def test_keep_matches_brute_force():
    model, inputs = mlp(), rows(20)
    subsets = torch.tensor(list(itertools.product([0.0, 1.0], repeat=6)))
    enough = model(inputs[:, None] * subsets).argmax(2) == model(inputs).argmax(1, keepdim=True)
    fewest = subsets.sum(1).where(enough, 9).amin(1)
    found = ConstrainedAttribution(model).explain(inputs, constraints=Keep())
    assert found.success.all() and (found.distance == fewest.numpy()).mean() >= 0.9


def test_keeping_all_and_keeping_nothing_are_answers():
    everything = SUM.explain(torch.full((1, 6), 0.8).double(), constraints=Keep())
    assert (everything.status[0], everything.distance[0]) == ("found", 6)
    nothing = SUM.explain(ROW, target=0, constraints=Keep())
    assert nothing.kept == [[]] and "nothing has to be kept" in nothing.reason[0]


def test_other_constraints_limit_what_is_kept():
    assert SUM.explain(ROW, constraints=[Keep(), MaxChanged(2)]).success.all()
    short = SUM.explain(ROW, constraints=[MaxChanged(1), Keep()])
    assert (short.status[0], short.kept, short.forced[0]) == ("not_found", [[1]], False)
    assert "at most 1 features may be kept" in short.question
    frozen = SUM.explain(ROW, constraints=[Keep(), Frozen(2)])
    assert frozen.counterfactual[0, 2] == -1 and frozen.distance == 3
    near = SUM.explain(ROW, constraints=[Keep(), Ball(1.2)])
    assert near.success.all() and (near.counterfactual - ROW).norm() <= 1.2


@pytest.mark.parametrize("limit", [Superpixels(30, segments=40), MaxChanged(30), Pixels(200)])
@pytest.mark.parametrize("ask", [Hide(), Keep()])
def test_a_limit_counts_the_regions_of_an_image(ask, limit):
    found = ConstrainedAttribution(cnn()).explain(images(), constraints=[ask, limit])
    assert found.success.any() and (found.distance <= limit.k).all()
    marked = found.changed if found.kept is None else found.kept
    for ids, heat, regions in zip(marked, found.attribution, found.feature_mask, strict=True):
        assert torch.equal(heat, torch.isin(regions, torch.tensor(ids)).float())


def test_the_fill_suits_the_image():
    photo, thumbnail, drawing = images(1, side=96), images(1), torch.ones(1, 3, 96, 96)
    drawing[..., 30:60, 40:50] = 0
    hidden = [
        Hide().project(torch.full_like(each, each[0, 0, 0, 0]), each)
        for each in (drawing, thumbnail)
    ]
    assert (hidden[0] == 1).all()
    assert len(hidden[1][hidden[1] != thumbnail].unique()) == 3
    blank = ConstrainedAttribution(cnn()).explain(photo, constraints=[Keep(), MaxChanged(0)])
    region = blank.feature_mask[0, 0] == 7
    assert torch.allclose(blank.counterfactual[0][:, region].T, photo[0][:, region].mean(1))


def test_an_image_beside_other_features():
    model = cnn()
    method = ConstrainedAttribution(lambda image, extra: model(image) + extra)
    extra = 50 * torch.eye(4)[[2, 3]]
    found = method.explain((images(), extra), constraints=Hide())
    assert torch.equal(found.attribution[1], extra / 50) and (found.distance == 1).all()


def test_a_result_says_what_is_kept():
    found = SUM.explain(ROW, constraints=Keep())
    assert "keep only x[1], x[3]; class 1 0.82 -> 0.62, still class 1" in repr(found)
    assert (
        "by itself, makes the model predict class 1? Size is the number of kept" in found.question
    )
    assert found.to_frame().kept.tolist() == [[1, 3]]
    assert found.summary().features.to_dict() == {"kept": {"x[1]": 1, "x[3]": 1}}
    assert found.plot().axes[0].get_title() == "Kept: feature 1, feature 3"
    assert found.summary().plot().legends[0].texts[0].get_text() == "kept"
    photo = ConstrainedAttribution(cnn()).explain(images(1), at_least=0.9, constraints=Keep())
    assert f"keep {len(photo.kept[0])} of " in repr(photo)
    assert photo.plot().axes[2].get_title().endswith(" kept")
    with pytest.raises(ValueError, match="differ in kept_ids"):
        Explanation.joined([found, SUM.explain(ROW, constraints=Hide())])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": Keep(), "at_most": 0.1}, "Give at_least"),
        ({"constraints": Keep(), "norm": 2}, "Keep.. counts regions, so norm=2"),
        ({"constraints": Hide(), "scale": 2.0}, "Hide.. counts regions, so scale"),
        ({"constraints": [Hide(), Keep()]}, "two Removal, Hide or Keep"),
        ({"constraints": [Hide(), Removal()]}, "two Removal, Hide or Keep"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SUM.explain(ROW, **options)


def test_tables_and_alternatives_refuse_by_name():
    tree = ForestAttribution(DecisionTreeClassifier().fit([[1], [5]], [0, 1]))
    with pytest.raises(ValueError, match=r"Hide\(\) is for the tensors of a network"):
        tree.explain([[2.0]], constraints=Hide())
    with pytest.raises(ValueError, match=r"Keep\(\) is for the tensors of a network"):
        SUM.explain(pd.DataFrame(ROW.numpy()), constraints=Keep())
    with pytest.raises(ValueError, match="cannot take Keep"):
        SUM.alternatives(ROW, constraints=Keep())
    assert sorted(SUM.alternatives(ROW, 2, constraints=Hide()).changed) == [[1], [3]]
