"""Text-classification pipelines: small random ones, and DistilBERT."""

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from captum_constrained import RemovalAttribution
from tests.conftest import unavailable

from .corpus import WORDS, as_texts, counts


def small_pipeline(family, labels):
    words = models.WordLevel({w: n for n, w in enumerate(["[PAD]", "[UNK]", *WORDS])}, "[UNK]")
    backend = Tokenizer(words)
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="[PAD]", model_max_length=32
    )
    sizes = {"vocab_size": 14, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        family, **sizes, num_labels=labels, initializer_range=0.5, pad_token_id=0
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    return transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")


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
        np.array([answer["label"] for answer in pipeline(each, truncation=True)])
        for each in (texts, found.counterfactual)
    )
    assert (found.predicted == before).all() and (found.success == (after != before)).all()
    assert found.success.sum() >= 4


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
