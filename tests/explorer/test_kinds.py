"""Tables, images, many classes, and the other things that an explainer can return."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.signal import correlate2d
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from torch.utils.data import TensorDataset

import captum_constrained as cc
from captum_constrained import Explorer
from captum_constrained.projectors import Hide, Keep, MaxChanged, Removal
from tests.network.test_motifs import CENTRES, CROSS, IMAGES, sees
from tests.removal.test_language_models import PROMPTS, reply, writer

from . import samples
from .counts import check_explanations, check_features, instances


def picture(locator):
    data = base64.b64decode(locator.get_attribute("src").partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(data)), float)


def test_a_table_of_three_classes_with_categories_and_gaps(explore):
    iris = load_iris(as_frame=True)
    labels = iris.target_names[iris.target]
    rows = iris.data.iloc[:, :2].set_axis(["length", "width"], axis=1).astype({"width": "float32"})
    rows["petal"] = pd.cut(iris.data.iloc[:, 2], 3, labels=["small", "medium", "large"]).astype(str)
    rows.loc[::9, "length"] = np.nan
    encode = make_column_transformer((OneHotEncoder(), ["petal"]), remainder=SimpleImputer())
    model = make_pipeline(encode, RandomForestClassifier(5, max_depth=3, random_state=0))
    found = cc.ForestAttribution(model.fit(rows, labels), data=rows).explain(rows, norm=1)
    after, terms = found.counterfactual, [[] for _ in labels]
    for row, own in enumerate(terms):
        own += [f"{name} ↑" for name in ("length", "width") if after[name][row] > rows[name][row]]
        own += [f"{name} ↓" for name in ("length", "width") if after[name][row] < rows[name][row]]
        own += [f"petal → {after.petal[row]}"] * (after.petal[row] != rows.petal[row])
    analyst, table = explore(Explorer(found, labels)), instances(found, labels, terms)
    check_features(analyst, table)
    check_explanations(analyst, table)

    row = int(next(row for row in table.index if row % 9 == 0))
    analyst.show(row)
    cells = np.reshape(analyst.texts(".row tbody :is(th, td)"), (3, 3))
    shown = pd.DataFrame(cells[:, 1:], cells[:, 0], ["before", "after"])
    assert shown.before[list(rows)].tolist() == ["missing", f"{rows.width[row]:g}", rows.petal[row]]
    changed = shown.assign(length=np.nan, width=np.float32(shown.after.width)).iloc[:1]
    assert (
        model.predict(changed.assign(petal=shown.after.petal)[list(rows)]) != found.predicted[row]
    )

    analyst.press("Statistics")
    analyst.page.locator(".matrix button").nth(5).click()
    wanted = table.query("truth == 'versicolor' and predicted == 'virginica'")
    assert len(wanted) and set(analyst.selected_rows()) == set(wanted.index)


def test_flat_images_are_grouped_by_class_with_their_mean_change(explore):
    found, labels = samples.digits()
    analyst, table = explore(Explorer(found, labels, shape=(8, 8))), instances(found, labels)
    counts = table.groupby(["truth", "predicted"]).size()
    groups = pd.DataFrame(analyst.explanations())
    classes = groups.terms.map(lambda terms: tuple(terms[-2:]))
    assert groups.total.groupby(classes).sum().to_dict() == {
        (f"true class {truth}", f"predicted class {predicted}"): count
        for (truth, predicted), count in counts.items()
    }
    analyst.page.locator(".group .head").first.click()
    rows = analyst.selected_rows()
    assert len(rows) == analyst.page.locator(".group").first.locator(".cell").count() > 5

    original, lit, _, after, mean = map(picture, analyst.page.locator(".pictures img").all())
    np.testing.assert_allclose(
        original[..., 0].ravel() / 255 * 16, found.inputs[rows[0]], atol=0.04
    )
    changed = found.counterfactual[rows[0]]
    np.testing.assert_allclose(after[..., 0].ravel() / 255 * 16, changed, atol=0.04)
    assert (np.sign(lit[..., 2] - lit[..., 0]).ravel() == np.sign(found.delta[rows[0]])).all()
    blueness = (mean[..., 2] - mean[..., 0]).ravel()
    assert np.corrcoef(blueness, found.delta[rows].mean(0))[0, 1] > 0.95


def test_the_regions_of_colour_images_are_lit(explore):
    found, labels = samples.photos()
    analyst = explore(Explorer(found, labels, raw=[f"{n}.jpg" for n in range(6)]))
    assert [group["total"] for group in analyst.explanations()] == [3, 2, 1]
    analyst.press("False negatives")
    assert analyst.selected_rows() == [2] and analyst.text(".caption") == "2.jpg"
    original, lit, *_ = map(picture, analyst.page.locator(".pictures img").all())
    moved = found.delta[2].any(0).numpy()
    assert lit[moved].mean() == pytest.approx(original[moved].mean(), rel=0.05)
    assert np.median(lit[~moved]) < 0.6 * np.median(original[~moved])
    assert analyst.export().changed_pixels.tolist() == [moved.sum()]

    analyst.press("Enlarge: Explanation")
    large = analyst.page.locator("#viewer img")
    assert (picture(large) == lit).all() and large.bounding_box()["height"] > 500
    analyst.page.keyboard.press("ArrowLeft")
    assert (picture(large) == original).all()
    analyst.page.keyboard.press("Escape")
    analyst.press("Statistics")
    assert "96 \N{MULTIPLICATION SIGN} 96" in analyst.texts(".tiles b")
    assert "Features" not in analyst.texts(".tiles dt")


def test_motifs_are_the_features_of_images(explore):
    labels = torch.tensor([0] * 2 + [1] * 10 + [0] * 24)
    found = sees(CROSS).explain(TensorDataset(IMAGES, labels))
    analyst = explore(Explorer(found))
    assert analyst.features().loc["motif 1", ["count", "errors"]].tolist() == [12, 2]
    mean = picture(analyst.page.locator(".feature", has_text="motif 1").locator("img").first)
    assert correlate2d(mean.mean(2) / 255, 2 * CROSS - 1, "valid").max() > 6
    analyst.pick_feature("motif 1")
    assert sorted(analyst.selected_rows()) == list(range(12))
    assert analyst.export().motifs.str.startswith("motif 1").all()

    row = int(analyst.text("#raw-name")[1:])
    image, frame = (
        analyst.page.locator(it).first.bounding_box() for it in (".pictures img", ".frame")
    )
    for axis, side, centre in zip("yx", ("height", "width"), CENTRES[row], strict=True):
        assert 0 < (centre + 0.5) / 32 * image[side] + image[axis] - frame[axis] < frame[side]
    analyst.press("Classes")
    assert analyst.features()["count"]["predicted marked"] == 12


def test_the_texts_of_a_pair_stand_apart(explore):
    class Overlap:
        def predict(self, pairs):
            return [3.0 * len(set(query.split()) & set(text.split())) for query, text in pairs]

    pair = ("😀 red\nfox", "a red hen saw a fox")
    found = cc.RemovalAttribution(Overlap()).explain([pair], at_most=1, protect="red fox")
    analyst = explore(Explorer(found))
    parts = analyst.page.locator(".document .part").all()
    assert [part.get_attribute("data-role") for part in parts] == ["First text", "Second text"]
    assert tuple(analyst.texts(".document .part")) == pair
    assert [part.locator("strong").all_text_contents() for part in parts] == [[], ["red", "fox"]]


def test_a_chat_shows_its_roles_and_both_replies(explore):
    pipeline, roles = writer(), ["system", "user"]
    chat = [{"role": role, "content": text} for role, text in zip(roles, PROMPTS, strict=False)]
    found = cc.RemovalAttribution(pipeline).explain([chat], max_size=None)
    analyst = explore(Explorer(found))
    assert [it.get_attribute("data-role") for it in analyst.page.locator(".part").all()] == roles
    replies = [f'"{reply(pipeline, each)}"' for each in (chat, found.counterfactual[0])]
    assert analyst.texts(".facts .class") == replies and "cut-off" not in analyst.text("#question")


def test_signals_are_traced_with_the_changed_stretch_marked(explore):
    found, labels = samples.signals()
    analyst = explore(Explorer(found, labels))
    assert analyst.features()["count"].to_dict() == {"steps 40 to 59": 3, "steps 140 to 159": 1}
    analyst.show(3)
    assert analyst.page.locator("#detail .trace").count() == 3
    shaded, before = (
        analyst.page.locator(f"#detail .{part}").last for part in ("shaded", "before")
    )
    assert shaded.evaluate("(path) => [path.getBBox().x, path.getBBox().width]") == [420, 60]
    heights = [-float(y) for y in re.findall(r"V([\d.]+)", before.get_attribute("d"))]
    assert np.corrcoef(heights, found.inputs[3, 2])[0, 1] > 0.999

    kept = cc.ConstrainedAttribution(samples.spike_detector).explain(
        found.inputs[3:4], constraints=Keep()
    )
    (name,) = explore(Explorer(kept)).features().index
    first, last = map(int, re.findall(r"\d+", name))
    assert 145 <= first <= 151 <= last < 160 and analyst.text(".caption") == f"Kept: {name}"


def test_a_volume_is_shown_at_the_depth_that_changed(explore):
    volumes = torch.rand(1, 1, 6, 8, 8, generator=torch.Generator().manual_seed(0))
    found = cc.ConstrainedAttribution(lambda x: x[:, 0, 4].sum((1, 2)) - 20).explain(volumes)
    analyst = explore(Explorer(found))
    assert analyst.text(".caption") == "Slice 4 of the volume"
    shown = picture(analyst.page.locator(".pictures img").first)[..., 0]
    assert np.corrcoef(shown.ravel(), volumes[0, 0, 4].ravel())[0, 1] > 0.999


def test_a_layers_channels_are_features(explore):
    network = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Flatten(), torch.nn.Linear(192, 1))
    network[2].weight.data = torch.tensor([0.0, 1, 0]).repeat_interleave(64)[None]
    network[2].bias.data = torch.tensor([-10.0])
    method = cc.LayerConstrainedAttribution(network, network[0])
    found = method.explain(torch.ones(2, 3, 8, 8), constraints=Hide())
    assert explore(Explorer(found)).features()["count"].to_dict() == {"channel 1": 2}


def test_a_network_with_many_classes_and_two_inputs(explore):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(7, 40), (3 * torch.randn(60, 3), 3 * torch.randn(60, 2, 2))
    method = cc.ConstrainedAttribution(lambda a, b: layer(torch.cat([a, b.flatten(1)], 1)))
    found, labels = method.explain(inputs, constraints=MaxChanged(2)), torch.arange(60) % 40
    analyst = explore(Explorer(found, labels))
    assert len(analyst.texts(".row tbody th")) == 7
    analyst.press("Statistics")
    errors = {(a, b) for a, b in zip(labels.tolist(), found.predicted, strict=True) if a != b}
    assert analyst.page.locator(".pair").first.get_attribute("aria-setsize") == f"{len(errors)}"


@pytest.mark.parametrize("unit", ["word", "occurrence", "sentence"])
def test_text_of_three_classes_in_any_unit(explore, unit):
    texts = ["Tea, tea. A good day.", "A good day. Some wine.", "A good day."]
    labels = ["tea", "wine", "none"]
    model = make_pipeline(CountVectorizer(), LogisticRegression(C=100)).fit(texts, labels)
    found = cc.RemovalAttribution(model).explain(texts, unit=unit)
    analyst = explore(Explorer(found, labels))
    check_features(analyst, instances(found, labels))
    analyst.show(0)
    removed = [texts[0][start:end] for start, end in found.spans[0]]
    assert "".join(analyst.texts(".document strong")) == "".join(removed) != ""


def test_token_ids(explore):
    sevens = torch.nn.Embedding.from_pretrained((torch.arange(9) == 7).float()[:, None])

    def network(ids):
        return torch.cat([torch.full((len(ids), 1), 0.5), sevens(ids).sum(1)], 1)

    ids = torch.tensor([[3, 7, 5], [7, 2, 7]])
    found = cc.ConstrainedAttribution(network).explain(ids, constraints=Removal(0), norm=0)
    analyst = explore(Explorer(found, [1, 0]))
    analyst.show(0)
    assert analyst.texts(".changed :is(th, td)") == ["x[1]", "7", "0"]

    words = np.array(["[PAD]", *"ab", "the", "c", "end", "d", "lucky", "e"], object)[ids.numpy()]
    analyst = explore(Explorer(replace(found, words=words), [1, 0]))
    assert analyst.features()["count"].to_dict() == {"lucky": 2}
    analyst.show(0)
    assert analyst.text(".document") == "the lucky end"
    assert analyst.texts(".document strong") == ["lucky"]


def test_a_regressor_and_rows_that_need_no_change(explore):
    line = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, 3, 4])
    found = cc.LinearAttribution(line).explain([[0.0, 0.0], [9.0, 9.0]], at_least=25)
    analyst = explore(Explorer(found))
    assert analyst.text("#detail .score") == "0.00 → 25.00"
    assert analyst.texts("#views .count") == ["2", "1", "0", "1"]
    assert "1 to change · 100% explained" in analyst.text("#headline")
    assert analyst.texts("#comparison b")[:3] == ["2", "1", "100%"]
    analyst.press("Goal met")
    (group,) = analyst.explanations()
    assert group["rows"] == [1] and "already met" in group["reason"]
    with pytest.raises(ValueError, match="predicts a number"):
        Explorer(found, [0, 1])


@pytest.mark.parametrize(
    "sample", [samples.reviews, samples.digits, samples.photos, samples.signals]
)
def test_no_rows(explore, sample):
    analyst = explore(Explorer(sample()[0][:0], []))
    assert analyst.text("#headline").startswith("0 ") and analyst.features().empty
    assert analyst.page.locator("#export").is_disabled()
    analyst.press("Statistics")
    assert "NaN" not in analyst.text("#statistics")


def test_unknown_labels_are_neither_right_nor_wrong(explore):
    found, labels = samples.reviews()
    analyst = explore(Explorer(found, [*labels[:100], *[None] * 25, *[np.nan] * 25]))
    right = (found.predicted == labels)[:100].sum()
    assert analyst.texts("#outcomes .count")[:3] == ["150", f"{right}", f"{100 - right}"]


def test_a_page_of_kept_regions_lights_what_is_kept(explore):
    photos = torch.zeros(1, 1, 8, 8)
    photos[..., 1:3, 1:3], photos[..., 5:7, 5:7] = 1, 1
    method = cc.ConstrainedAttribution(lambda x: x[:, 0, 1:3, 1:3].sum((1, 2)) - 3.5)
    analyst = explore(Explorer(method.explain(photos, constraints=Keep())))
    analyst.show(0)
    lit = picture(analyst.page.locator("#detail img[alt=Explanation]"))
    assert lit[1, 1, 0] == 255 and lit[5, 5, 0] < 150
    assert "What is kept is enough" in analyst.page.locator("#detail").inner_text()

    method = cc.ConstrainedAttribution(lambda x: x.sum(1) - 2.5)
    analyst = explore(Explorer(method.explain(torch.tensor([[1.0, 3.0]]), constraints=Keep())))
    analyst.show(0)
    assert analyst.texts(".row tbody :is(th, td)") == [
        "x[1]",
        "3.0",
        "kept",
        "x[0]",
        "1",
        "not needed",
    ]
