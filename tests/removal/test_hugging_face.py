"""Text-classification pipelines: small random ones, and DistilBERT."""

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from captum_constrained import RemovalAttribution
from tests.conftest import unavailable

from .corpus import WORDS, as_texts, counts


def small_pipeline(family, labels, problem=None, **settings):
    words = models.WordLevel({w: n for n, w in enumerate(["[PAD]", "[UNK]", *WORDS])}, "[UNK]")
    backend = Tokenizer(words)
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="[PAD]", model_max_length=32
    )
    sizes = {"vocab_size": 14, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes.update(max_position_embeddings=64, problem_type=problem)
    config = transformers.AutoConfig.for_model(
        family, **sizes, num_labels=labels, initializer_range=0.5, pad_token_id=0
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    return transformers.pipeline(
        "text-classification", model, tokenizer=tokenizer, device="cpu", **settings
    )


TEXTS = [text + " ." for text in as_texts(counts(0)[0][:6])]


def scores_of(pipeline, texts, labels):
    answers = zip(pipeline(list(texts), top_k=None), labels, strict=True)
    return np.array([{e["label"]: e["score"] for e in answer}[label] for answer, label in answers])


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize("method", [None, "greedy"])
def test_the_pipeline_confirms_each_answer(family, method):
    pipeline = small_pipeline(family, 3)
    texts = [text + " ." for text in as_texts(counts(0)[0][:8])] + ["good cat . " * 40]
    pipeline.model.train()
    found = RemovalAttribution(pipeline).explain(texts, method=method, max_size=3)
    assert pipeline.model.training and all(p.grad is None for p in pipeline.model.parameters())
    pipeline.model.eval()
    before, after = (
        np.array([answer["label"] for answer in pipeline(each, max_length=64)])
        for each in (texts, found.counterfactual)
    )
    assert (found.predicted == before).all() and (found.success == (after != before)).all()
    assert found.success.sum() >= 4


@pytest.mark.parametrize(
    ("labels", "problem", "settings"),
    [
        (1, None, {}),
        (1, None, {"function_to_apply": "none"}),
        (1, "regression", {}),
        (2, "regression", {}),
        (3, None, {"function_to_apply": "none"}),
        (3, "multi_label_classification", {}),
        (3, None, {"truncation": False}),
        (3, None, {"max_length": 48, "padding": "max_length", "truncation": True}),
    ],
)
def test_a_level_is_on_the_pipelines_own_score(labels, problem, settings):
    pipeline, texts = small_pipeline("bert", labels, problem, **settings), [*TEXTS, "sun . " * 20]
    names = [answer["label"] for answer in pipeline(texts)]
    before = scores_of(pipeline, texts, names)
    level = before - 0.05 * np.abs(before)
    found = RemovalAttribution(pipeline).explain(texts, at_most=level, max_size=2)
    after = scores_of(pipeline, found.counterfactual, names)
    assert found.target.tolist() == names and found.success.any()
    assert (found.task == "regression") == (problem == "regression")
    assert np.c_[found.confidence_before, found.confidence] == pytest.approx(
        np.c_[before, after], abs=1e-4
    )
    assert (found.success == (after <= level)).all()


@pytest.mark.parametrize(
    ("labels", "problem", "function", "cutoff"),
    [
        (3, "multi_label_classification", None, 0.5),
        (3, "multi_label_classification", "none", 0),
        (3, None, "sigmoid", 0.5),
        (1, None, "none", 0),
    ],
)
def test_an_independent_label_is_decided_by_itself(labels, problem, function, cutoff):
    pipeline = small_pipeline("bert", labels, problem, function_to_apply=function)
    label = f"LABEL_{labels - 1}"
    pipeline.model.classifier.bias.data -= torch.stack(
        [pipeline.model(**pipeline.preprocess(text)).logits[0] for text in TEXTS]
    ).mean(0)
    found = RemovalAttribution(pipeline).explain(TEXTS, label, max_size=2)
    before, after = (
        scores_of(pipeline, each, [label] * len(TEXTS)) > cutoff
        for each in (TEXTS, found.counterfactual)
    )
    assert (found.rising != before).all() and (found.success == (after != before)).all()
    assert found.success.any() and (labels == 1 or (found.predicted_after == after).all())


def test_a_regression_needs_a_level_or_a_threshold():
    pipeline = small_pipeline("bert", 1, "regression")
    with pytest.raises(ValueError, match="Give at_least or at_most"):
        RemovalAttribution(pipeline).explain(TEXTS)
    before = scores_of(pipeline, TEXTS, ["LABEL_0"] * len(TEXTS))
    found = RemovalAttribution(pipeline, before.mean()).explain(TEXTS)
    assert ((found.predicted == "LABEL_0") == (before >= before.mean())).all()


def test_gradients_stop_where_the_pipeline_cuts():
    pipeline = small_pipeline("bert", 2, max_length=4, truncation=True)
    lengths = []
    pipeline.model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: lengths.append(ids[0].shape[1])
    )
    RemovalAttribution(pipeline).explain(TEXTS)
    assert max(lengths) == 4


def test_distilbert():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    try:
        pipeline = transformers.pipeline("text-classification", name, device="cpu")
    except Exception as error:
        unavailable(f"needs DistilBERT from the model hub ({type(error).__name__})")
    texts = ["We waited an hour for a table on Tuesday, but the soup was wonderful.", ""]
    found = RemovalAttribution(pipeline).explain(texts)
    assert found.changed[0] == ["wonderful"] and found.status.tolist() == ["optimal", "infeasible"]
    assert found.iterations[0] < 8 and pipeline(found.counterfactual[0])[0]["label"] == "NEGATIVE"
