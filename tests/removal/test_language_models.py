"""Prompts, chats, pairs and zero-shot labels, each checked with the pipeline itself."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from captum_constrained import RemovalAttribution

from .corpus import WORDS
from .test_hugging_face import TEXTS, small_pipeline

A, B, C, D, E, F = WORDS[:6]
PROMPTS = [f"{A} {B} {C} {D}", f"{E} {A} {F}", f"{C} {C} {B} {F} {E}", D]
TEMPLATE = (
    f"{{% for m in messages %}}{WORDS[7]} {{{{ m.content | trim }}}} {{% endfor %}}{WORDS[8]}"
)


def writer(**settings):
    tokenizer = small_pipeline("gpt2", 2).tokenizer
    tokenizer.chat_template, tokenizer.bos_token = TEMPLATE, "[UNK]"
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "bos_token_id": 1, "eos_token_id": None}
    torch.manual_seed(1)
    config = transformers.GPT2Config(vocab_size=14, **sizes, initializer_range=0.8, pad_token_id=0)
    model = transformers.GPT2LMHeadModel(config).eval()
    return transformers.pipeline(
        "text-generation", model, tokenizer=tokenizer, device="cpu", max_new_tokens=3, **settings
    )


def reply(pipeline, prompt):
    return pipeline(prompt, do_sample=False, return_full_text=False)[0]["generated_text"].strip()


@pytest.mark.parametrize("settings", [{}, {"repetition_penalty": 3.0}])
@pytest.mark.parametrize("method", [None, "beam"])
def test_a_prompt_loses_its_answer_as_enumeration_says(method, settings):
    pipeline = writer(**settings)
    found = RemovalAttribution(pipeline).explain(PROMPTS, method=method)
    assert found.success.sum() >= 3 and "stop saying each row's answer" in found.question
    for row, prompt in zip(found, PROMPTS, strict=True):
        answer, words = reply(pipeline, prompt), set(prompt.split())
        assert row.target[0] == row.predicted[0] == answer
        assert row.predicted_after[0] == reply(pipeline, row.counterfactual[0])
        assert row.success[0] == (answer not in row.predicted_after[0])
        smaller = (s for k in range(1, 6) for s in itertools.combinations(words, k))
        for gone in itertools.takewhile(lambda s, row=row: len(s) < row.lower_bound[0], smaller):
            assert answer in reply(pipeline, " ".join(w for w in prompt.split() if w not in gone))


def test_a_named_answer_may_stand_anywhere_in_the_reply():
    pipeline, prompts = writer(), pd.Series(PROMPTS[:3], list("xyz"))
    last = prompts.map(lambda prompt: reply(pipeline, prompt).split()[-1].upper())
    found = RemovalAttribution(pipeline).explain(prompts, last[::-1])
    assert found.target.tolist() == last.tolist() and found.success.any()
    after = [reply(pipeline, prompt).upper().split() for prompt in found.counterfactual]
    assert found.success.tolist() == [a not in words for a, words in zip(last, after, strict=True)]
    assert f'now "{found[found.success].predicted_after[0]}"' in str(
        pickle.loads(pickle.dumps(found))
    )
    with pytest.raises(ValueError, match="target is the answer as text"):
        RemovalAttribution(pipeline).explain(prompts, 1)


def test_a_chat_keeps_its_template_and_its_protected_question():
    pipeline, question = writer(), f"{A} {B}"
    chat = [
        {"role": "system", "content": f" {C} {A}"},
        {"role": "user", "content": f"{E} {question}"},
    ]
    found = RemovalAttribution(pipeline).explain([chat], protect=question, max_size=None)
    (edited,) = found.counterfactual
    assert found.success[0] and found.inputs == [chat] and "passages stay" in found.question
    assert [each["role"] for each in edited] == ["system", "user"]
    assert edited[1]["content"].endswith(question)
    assert found.predicted_after[0] == reply(pipeline, edited) != reply(pipeline, chat)
    assert f"<del>{found.changed[0][0]}</del>" in found._repr_html_()
    with pytest.raises(TypeError, match=r"Pass \[inputs\]"):
        RemovalAttribution(pipeline).explain(chat)


@pytest.mark.parametrize("unit", ["word", "sentence"])
def test_a_passage_protects_only_itself(unit):
    model = make_pipeline(CountVectorizer(), LogisticRegression(C=100))
    model.fit(["good good", "good it is", "is it", "it"], [1, 1, 0, 0])
    found = RemovalAttribution(model).explain(
        ["Good, good, good. Is it good? It is."], protect="is it  GOOD?", unit=unit, at_most=0.99
    )
    assert found.success[0] and "Is it good?" in found.counterfactual[0]
    assert "Good," not in found.counterfactual[0]


@pytest.mark.parametrize("form", [tuple, lambda pair: {"text": pair[0], "text_pair": pair[1]}])
def test_words_are_removed_from_either_text_of_a_pair(form):
    pipeline, pairs = small_pipeline("bert", 3), list(zip(TEXTS, TEXTS[::-1], strict=True))
    found = RemovalAttribution(pipeline).explain(list(map(form, pairs)))

    def labels(pairs):
        texts = (each.values() if isinstance(each, dict) else each for each in pairs)
        return np.array(
            [x["label"] for x in pipeline([{"text": a, "text_pair": b} for a, b in texts])]
        )

    assert type(found.counterfactual[0]) is type(form(pairs[0])) and found.success.sum() >= 3
    assert (found.predicted == labels(pairs)).all()
    assert (found.predicted_after == labels(found.counterfactual)).all()


def test_a_cross_encoder_is_given_pairs():
    class Overlap:
        def predict(self, pairs):
            return [3.0 * len(set(query.split()) & set(text.split())) for query, text in pairs]

    pairs = [("red fox", "a red hen saw a fox")]
    found = RemovalAttribution(Overlap()).explain(pairs, at_most=1, protect="red fox")
    assert found.counterfactual == [("red fox", "a  hen saw a ")]
    assert found.spans[0].tolist() == [[10, 13], [24, 27]] and found.status[0] == "optimal"


@pytest.mark.parametrize("settings", [{}, {"multi_label": True}])
def test_zero_shot(settings):
    classifier = small_pipeline("bert", 3)
    classifier.model.config.label2id = {"contradiction": 0, "neutral": 1, "entailment": 2}
    parts = {"model": classifier.model, "tokenizer": classifier.tokenizer, "device": "cpu"}
    with pytest.raises(ValueError, match="candidate_labels"):
        RemovalAttribution(transformers.pipeline("zero-shot-classification", **parts))
    pipeline = transformers.pipeline(
        "zero-shot-classification",
        **parts,
        candidate_labels=[A, B],
        hypothesis_template="{}",
        **settings,
    )

    def scores(texts):
        return np.array([x["scores"][x["labels"].index(B)] for x in pipeline(list(texts))])

    level = 0.9 * scores(TEXTS)
    found = RemovalAttribution(pipeline).explain(TEXTS, B, at_most=level)
    assert (
        found.success.sum() >= 3
        and (found.success == (scores(found.counterfactual) <= level)).all()
    )


def test_smollm_rests_on_the_sentence_that_has_the_answer(language_models):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    pipeline = transformers.pipeline(
        "text-generation", name, device="cpu", dtype=torch.float32, max_new_tokens=8
    )
    text = "Ben owns a dog. Anna lives in Oslo. It rained on Monday. Where does Anna live?"
    found = RemovalAttribution(pipeline).explain(
        [[{"role": "user", "content": text}]],
        "Oslo",
        unit="sentence",
        protect="Where does Anna live?",
    )
    assert found.changed == [["Anna lives in Oslo."]] and found.iterations[0] == 2
    assert "Oslo" not in reply(pipeline, found.counterfactual[0])


@pytest.mark.parametrize("settings", [{}, {"prefix": f"{F} {E} "}])
def test_a_prompt_is_read_once_unless_the_pipeline_encodes_it_otherwise(settings):
    pipeline, prompt, lengths = writer(**settings), " ".join([A, B, C] * 4), []
    expected = reply(pipeline, prompt)
    pipeline.model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: lengths.append(ids[0].shape[1])
    )
    found = RemovalAttribution(pipeline).explain([prompt], protect=[A, B, C])
    assert found.predicted[0] == expected
    assert sum(length > 10 for length in lengths) == 1 + len(settings)
