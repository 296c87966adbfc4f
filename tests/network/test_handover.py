"""Dicts in and out, image pipelines, classes by name, and tokens as words."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from captum_constrained import ConstrainedAttribution, Explorer
from captum_constrained.projectors import Hide, Keep

from .models import images, mlp, rows, tiny_bert, transformer

WORDS = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "<b>", "##ing", *(f"w{n}" for n in range(6, 30))]


@pytest.fixture(scope="module")
def tokenizer():
    transformers = pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers

    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special = {f"{word[1:-1].lower()}_token": word for word in WORDS[:4]}
    names = ["input_ids", "attention_mask"]
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, model_input_names=names, **special
    )


def photos():
    return [Image.fromarray((255 * x).byte().permute(1, 2, 0).numpy()) for x in images(side=30)]


def test_a_dict_goes_by_keyword_or_whole_and_comes_back_as_one():
    model, x = mlp(), rows()
    mask, lengths = torch.rand(5, 2).double(), torch.arange(5)

    def by_keyword(late, early, input_mask, lengths):
        return model(torch.cat([early * input_mask, late], 1)) + lengths[:, None] % 3 * x[0, :3]

    batch = {"early": x[:, :2], "lengths": lengths, "late": x[:, 2:], "input_mask": mask}
    expected = ConstrainedAttribution(lambda a, b, *rest: by_keyword(b, a, *rest)).explain(
        (x[:, :2], x[:, 2:]), additional_forward_args=(mask, lengths), scale=(2, 1)
    )
    for function in (by_keyword, lambda whole: by_keyword(**whole)):
        method = ConstrainedAttribution(function)
        found = method.explain(batch, scale={"late": 1, "early": 2}, internal_batch_size=2)
        assert list(found.counterfactual) == list(method.attribute(batch)) == ["early", "late"]
        np.testing.assert_allclose(found.distance, expected.distance, rtol=1e-5)
        after = by_keyword(**{**batch, **found.counterfactual}).argmax(1)
        assert (after.numpy() != found.predicted).all()
    assert "Held fixed: lengths, input_mask." in found.question and found.plot().axes
    assert Explorer(found).to_html()
    assert len(method.alternatives({key: each[:1] for key, each in batch.items()}, 2)) == 2
    with pytest.raises(ValueError, match="scale has no entry for 'early'"):
        method.explain(batch, scale={"late": 1})
    with pytest.raises(TypeError, match='return_tensors="pt"'):
        method.explain({"input_ids": [[1, 2]]})


def test_a_wrapper_passes_a_dict_on_as_its_module_takes_it():
    class Whole(torch.nn.Module):
        def forward(self, batch):
            return batch["x"].sum(1)

    for model in (torch.nn.DataParallel(Whole()), torch.compile(Whole(), backend="eager")):
        assert ConstrainedAttribution(model).explain({"x": rows()}).success.all()


def test_a_tokenizers_batch_shows_words(tokenizer):
    from transformers import BatchEncoding

    model, ids, attention = tiny_bert()
    plain = ConstrainedAttribution(model).explain(ids, additional_forward_args=attention)
    method = ConstrainedAttribution(model, tokenizer=tokenizer)
    batch = BatchEncoding({"attention_mask": attention, "input_ids": ids})
    found = method.explain(batch)
    assert torch.equal(found.counterfactual["input_ids"], plain.counterfactual)
    words = [
        [WORDS[own[at]] for at in places] for own, places in zip(ids, plain.changed, strict=True)
    ]
    assert found.changed == words and found.success.any()
    row = int(found.success.argmax())
    assert f'row {row}: remove "{words[row][0]}"' in repr(found)
    assert words[row][0] in found.plot(row).axes[0].get_title()
    counts = pd.Series([w for n in np.flatnonzero(found.success) for w in set(words[n])])
    assert found.summary().features.removed.to_dict() == counts.value_counts().to_dict()
    assert "&lt;b&gt;" in found._repr_html_() and "<mark><del>" in found._repr_html_()
    kept = method.explain(batch, constraints=Keep())
    assert kept.kept == [
        [WORDS[own[n]] for n in at] for own, at in zip(ids, kept.kept_ids, strict=True)
    ]
    items = [{**{key: each[n] for key, each in batch.items()}, "labels": 1} for n in range(8)]
    loaded = method.explain(DataLoader(items, 3))
    assert loaded.changed == words and loaded.labels.tolist() == [1] * 8


def test_a_segmenters_dict_is_read():
    torch.manual_seed(0)
    layer, x = torch.nn.Conv2d(3, 2, 3, padding=1), images(side=12)
    method = ConstrainedAttribution(
        lambda x: {"aux": -layer(x), "out": layer(x)}, class_names=["sky", "dog"]
    )
    found = method.explain(x, target=("dog", 4, 5), at_least=0.9)
    assert (layer(found.counterfactual).softmax(1)[:, 1, 4, 5] >= 0.9).all()
    with pytest.raises(TypeError, match=r"keys \['boxes', 'masks'\].*Wrap it"):
        ConstrainedAttribution(lambda x: {"boxes": x, "masks": x}).explain(x)


def test_classes_by_name():
    method, x = ConstrainedAttribution(mlp(), class_names=["Cat, puss", "crane", "crane"]), rows(2)
    for name in ("Cat, puss", "cat", ["puss", 0], np.array(["cat"] * 2), pd.Series(["cat"] * 2)):
        assert method.explain(x, name, max_steps=1).target.tolist() == [0, 0]
    assert method.explain(x, 1, versus="cat", max_steps=1).versus.tolist() == [0, 0]
    for name, message in (("crane", r"classes \[1, 2\]"), ("cats", "Did you mean 'Cat'")):
        with pytest.raises(ValueError, match=message):
            method.explain(x, name)
    with pytest.raises(ValueError, match="class_names"):
        ConstrainedAttribution(mlp()).explain(x, "cat")


def scores_of(answers, label):
    return [next(each["score"] for each in own if each["label"] == label) for own in answers]


@pytest.mark.parametrize("settings", [{}, {"function_to_apply": "sigmoid"}])
def test_an_image_pipeline_takes_photos_and_agrees_with_itself(settings):
    transformers = pytest.importorskip("transformers")
    processor = transformers.ViTImageProcessor(size={"height": 24, "width": 24})
    pipeline = transformers.pipeline(
        "image-classification", transformer().eval(), image_processor=processor, **settings
    )
    method = ConstrainedAttribution(pipeline)
    found = method.explain(photos(), target="LABEL_1", constraints=Hide(), max_steps=2)
    expected = scores_of(pipeline(photos()), "LABEL_1")
    np.testing.assert_allclose(found.confidence_before, expected, atol=1e-6)
    features = processor(photos()[0], return_tensors="pt")
    heat = method.attribute(features, max_steps=3)["pixel_values"]
    assert torch.equal(method.attribute(photos()[0], max_steps=3), heat) and heat.max() > 0.99
    keyed = method.explain(features, max_steps=2)
    assert "<img" in keyed._repr_html_() and keyed.summary().is_image and Explorer(keyed).to_html()


def test_a_zero_shot_pipeline_takes_its_labels_from_class_names(tokenizer):
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    sizes["num_hidden_layers"] = 1
    config = transformers.CLIPConfig(
        text_config={**sizes, "vocab_size": 30, "bos_token_id": 1, "eos_token_id": 2},
        vision_config={**sizes, "image_size": 24, "patch_size": 6},
    )
    pipeline = transformers.pipeline(
        "zero-shot-image-classification",
        transformers.CLIPModel(config).eval(),
        tokenizer=tokenizer,
        image_processor=transformers.ViTImageProcessor(size={"height": 24, "width": 24}),
        hypothesis_template="w9 {}",
    )
    labels = ["w12", "w20 w10"]
    found = ConstrainedAttribution(pipeline, class_names=labels).explain(
        photos(), "w12", max_steps=2
    )
    expected = scores_of(pipeline(photos(), candidate_labels=labels), "w12")
    np.testing.assert_allclose(found.confidence_before, expected, atol=1e-5)
    with pytest.raises(ValueError, match="Give class_names"):
        ConstrainedAttribution(pipeline)
